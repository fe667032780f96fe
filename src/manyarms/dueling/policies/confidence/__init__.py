"""Policies that choose by confidence bounds or divergences."""
