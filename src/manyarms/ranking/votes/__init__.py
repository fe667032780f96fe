"""Votes as people have them, read into one form."""
