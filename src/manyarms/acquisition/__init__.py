"""Choosing candidates under a model."""
