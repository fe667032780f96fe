"""Spaces that more than one family needs."""
