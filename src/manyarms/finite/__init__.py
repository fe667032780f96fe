"""K-armed bandits: options that share nothing. The other families build on their learners."""

from manyarms.finite.bandit import Bandit
from manyarms.finite.policies.exp3 import Exp3
from manyarms.finite.policies.kl_ucb import KLUCB
from manyarms.finite.policies.thompson import Thompson
from manyarms.finite.policies.tsallis_inf import TsallisINF
from manyarms.finite.policies.ucb import UCB
from manyarms.finite.recommended import recommended
from manyarms.finite.spaces import PlainArms

__all__ = ["KLUCB", "UCB", "Bandit", "Exp3", "PlainArms", "Thompson", "TsallisINF", "recommended"]
