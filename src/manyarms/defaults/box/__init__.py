"""The default on a box: what it remembers, its plan between fits, and its rounds."""
