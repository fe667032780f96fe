"""The default policy on finitely many arms, whether they have features or distances."""
