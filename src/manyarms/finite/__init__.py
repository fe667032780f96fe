"""K-armed bandits: options that share nothing. The other families build on their learners."""

from manyarms.finite.bandit import Bandit
from manyarms.finite.exp3 import Exp3
from manyarms.finite.kl_ucb import KLUCB
from manyarms.finite.recommended import recommended
from manyarms.finite.spaces import PlainArms
from manyarms.finite.thompson import Thompson
from manyarms.finite.tsallis_inf import TsallisINF
from manyarms.finite.ucb import UCB

__all__ = ["KLUCB", "UCB", "Bandit", "Exp3", "PlainArms", "Thompson", "TsallisINF", "recommended"]
