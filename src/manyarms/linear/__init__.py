"""Linear bandits: options have features, and the mean feedback is linear in them."""

from manyarms.linear.augmented import Augmented
from manyarms.linear.context_arms import ContextArms
from manyarms.linear.design import g_optimal_design
from manyarms.linear.environments.adversarial import (
    Adversarial,
    Drifting,
    DriftingOffset,
    Switching,
)
from manyarms.linear.environments.contextual import Contextual
from manyarms.linear.environments.instances import RandomStochastic
from manyarms.linear.environments.labelled import Labelled
from manyarms.linear.environments.lower_bounds import HardBall, HardCube
from manyarms.linear.environments.stochastic import Measured, ParameterNoise, Stochastic
from manyarms.linear.policies.ball_ftrl import BallFTRL
from manyarms.linear.policies.exp2 import Exp2
from manyarms.linear.policies.lints import LinTS
from manyarms.linear.policies.linucb.policy import LinUCB
from manyarms.linear.policies.phased_elimination import PhasedElimination
from manyarms.linear.policies.reduction import Reduction
from manyarms.linear.policies.scrible import SCRiBLe
from manyarms.linear.policies.self_tuning import SelfTuning
from manyarms.linear.recommended import recommended
from manyarms.linear.spaces import Arms, Ball, ChangingArms, Cube

__all__ = [
    "Adversarial",
    "Arms",
    "Augmented",
    "Ball",
    "BallFTRL",
    "ChangingArms",
    "ContextArms",
    "Contextual",
    "Cube",
    "Drifting",
    "DriftingOffset",
    "Exp2",
    "HardBall",
    "HardCube",
    "Labelled",
    "LinTS",
    "LinUCB",
    "Measured",
    "ParameterNoise",
    "PhasedElimination",
    "RandomStochastic",
    "Reduction",
    "SCRiBLe",
    "SelfTuning",
    "Stochastic",
    "Switching",
    "g_optimal_design",
    "recommended",
]
