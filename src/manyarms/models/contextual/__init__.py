"""A model of each arm's mean feedback, given a context of numbers and categories."""
