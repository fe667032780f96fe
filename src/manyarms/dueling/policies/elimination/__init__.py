"""Policies that drop items for good."""
