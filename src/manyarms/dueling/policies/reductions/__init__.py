"""Duels played by K-armed learners."""
