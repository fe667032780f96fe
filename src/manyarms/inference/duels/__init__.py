"""Which item is best, by betting on duels."""
