import manyarms as ma
from manyarms import finite

EASY = [finite.Bandit([0.3, 0.5, 0.7, 0.1], ma.Bernoulli())]
