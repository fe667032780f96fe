"""Compilation: the only place that touches Numba."""
