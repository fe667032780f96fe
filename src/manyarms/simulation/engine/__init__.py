"""Playing runs."""
