"""Continuous-armed bandits: options are points, and the reward is a noisy function of them."""

from manyarms.continuous.environments.class_member import ClassMember
from manyarms.continuous.environments.functions import (
    Ackley,
    DifficultFunction,
    DoubleSine,
    Garland,
    Himmelblau,
    Rastrigin,
)
from manyarms.continuous.environments.instances import RandomShift
from manyarms.continuous.environments.objective import ContextualObjective, Objective
from manyarms.continuous.function_class import FunctionClass
from manyarms.continuous.lower_bound import lipschitz_lower_bound
from manyarms.continuous.metric import MetricSpace
from manyarms.continuous.policies.adaptive_gp import AdaptiveGP
from manyarms.continuous.policies.cab1 import CAB1
from manyarms.continuous.policies.function_class_ucb import FunctionClassUCB
from manyarms.continuous.policies.gp_ucb import GPUCB
from manyarms.continuous.policies.lipschitz.ckl_ucb import CKLUCB
from manyarms.continuous.policies.lipschitz.oslb import OSLB
from manyarms.continuous.policies.lipschitz.ossb import OSSB
from manyarms.continuous.policies.trees.hct import HCT
from manyarms.continuous.policies.trees.hoo import HOO
from manyarms.continuous.policies.trees.poo import POO
from manyarms.continuous.policies.trees.stosoo import StoSOO
from manyarms.continuous.policies.ucbc import UCBC
from manyarms.continuous.policies.zooming.contextual import ContextualZooming
from manyarms.continuous.policies.zooming.policy import Zooming
from manyarms.continuous.recommended import recommended
from manyarms.spaces.axes import Categorical, Integer, Interval, Log
from manyarms.spaces.box import Box, ContextBox

__all__ = [
    "CAB1",
    "CKLUCB",
    "GPUCB",
    "HCT",
    "HOO",
    "OSLB",
    "OSSB",
    "POO",
    "UCBC",
    "Ackley",
    "AdaptiveGP",
    "Box",
    "Categorical",
    "ClassMember",
    "ContextBox",
    "ContextualObjective",
    "ContextualZooming",
    "DifficultFunction",
    "DoubleSine",
    "FunctionClass",
    "FunctionClassUCB",
    "Garland",
    "Himmelblau",
    "Integer",
    "Interval",
    "Log",
    "MetricSpace",
    "Objective",
    "RandomShift",
    "Rastrigin",
    "StoSOO",
    "Zooming",
    "lipschitz_lower_bound",
    "recommended",
]
