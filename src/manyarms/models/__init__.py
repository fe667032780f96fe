"""Beliefs about the means, fitted to results."""
