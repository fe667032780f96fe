"""Policies that aim at the Lipschitz lower bound."""
