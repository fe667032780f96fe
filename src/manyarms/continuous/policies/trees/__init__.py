"""Policies that search a hierarchical partition."""
