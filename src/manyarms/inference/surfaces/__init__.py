"""The mean as a function of a point."""
