"""The table of results, and the one rule for each thing that real results do."""
