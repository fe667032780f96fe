"""A model for each kind of space, behind the one interface in `base`."""
