"""Actions in users' terms and in policies', for each kind of space."""
