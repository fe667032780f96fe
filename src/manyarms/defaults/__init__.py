"""The states of the recommended policies. Their settings are with their families."""
