"""A study's events: their rules, how they are committed, and the results that they leave."""
