"""Continuous-armed bandits: options are points, and the reward is a noisy function of them."""

from manyarms.continuous.axes import Categorical, Integer, Interval, Log
from manyarms.continuous.divergence import lipschitz_lower_bound
from manyarms.continuous.function_class import ClassMember, FunctionClass
from manyarms.continuous.functions import (
    Ackley,
    DifficultFunction,
    DoubleSine,
    Garland,
    Himmelblau,
    Rastrigin,
)
from manyarms.continuous.instances import RandomShift
from manyarms.continuous.metric import MetricSpace
from manyarms.continuous.objective import ContextualObjective, Objective
from manyarms.continuous.policies.adaptive_gp import AdaptiveGP
from manyarms.continuous.policies.cab1 import CAB1
from manyarms.continuous.policies.ckl_ucb import CKLUCB
from manyarms.continuous.policies.contextual_zooming import ContextualZooming
from manyarms.continuous.policies.function_class_ucb import FunctionClassUCB
from manyarms.continuous.policies.gp_ucb import GPUCB
from manyarms.continuous.policies.hct import HCT
from manyarms.continuous.policies.hoo import HOO
from manyarms.continuous.policies.oslb import OSLB
from manyarms.continuous.policies.ossb import OSSB
from manyarms.continuous.policies.poo import POO
from manyarms.continuous.policies.stosoo import StoSOO
from manyarms.continuous.policies.ucbc import UCBC
from manyarms.continuous.policies.zooming import Zooming
from manyarms.continuous.recommended import recommended
from manyarms.continuous.spaces import Box, ContextBox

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
