"""What runs leave, in memory and on disk."""
