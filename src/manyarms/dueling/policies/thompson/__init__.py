"""Policies that sample from Beta posteriors."""
