"""Dueling bandits: two items are compared and only the winner is seen."""

from manyarms.dueling.contexts import ContextualItems
from manyarms.dueling.environments.contextual import ContextualPreferences
from manyarms.dueling.environments.identification import Identification
from manyarms.dueling.environments.instances import RandomMatrix
from manyarms.dueling.environments.matrix import PreferenceMatrix
from manyarms.dueling.environments.points import PointPreferences
from manyarms.dueling.environments.switching import Switching
from manyarms.dueling.environments.utilities import from_utilities
from manyarms.dueling.environments.vote_judge import VoteJudge
from manyarms.dueling.outputs_file import read_outputs
from manyarms.dueling.parameters import Parameters
from manyarms.dueling.points import Points
from manyarms.dueling.policies.assumptions import AssumptionWarning as AssumptionWarning
from manyarms.dueling.policies.confidence.ccb import CCB
from manyarms.dueling.policies.confidence.rmed import RMED1, RMED2, RMED2FH
from manyarms.dueling.policies.confidence.rucb import RUCB
from manyarms.dueling.policies.confidence.scb import SCB
from manyarms.dueling.policies.dbgd import DBGD
from manyarms.dueling.policies.elimination.beat_the_mean import BeatTheMean
from manyarms.dueling.policies.elimination.interleaved_filter import InterleavedFilter
from manyarms.dueling.policies.elimination.sparse_borda import SparseBorda
from manyarms.dueling.policies.identify.policy import Identify
from manyarms.dueling.policies.pooled_ucb.policy import PooledUCB
from manyarms.dueling.policies.preference_gp import PreferenceGP
from manyarms.dueling.policies.reductions.doubler import Doubler
from manyarms.dueling.policies.reductions.multi_sbm import MultiSBM
from manyarms.dueling.policies.reductions.sparring import Sparring
from manyarms.dueling.policies.reductions.sparring_exp4 import SparringExp4
from manyarms.dueling.policies.round_robin import RoundRobin
from manyarms.dueling.policies.thompson.double_thompson import DoubleThompson
from manyarms.dueling.policies.thompson.double_thompson_plus import DoubleThompsonPlus
from manyarms.dueling.policies.thompson.merge_dts import MergeDTS
from manyarms.dueling.policies.winner_stays import WinnerStays
from manyarms.dueling.recommended import recommended
from manyarms.dueling.spaces import Items
from manyarms.finite import UCB, Exp3, TsallisINF

__all__ = [
    "CCB",
    "DBGD",
    "RMED1",
    "RMED2",
    "RMED2FH",
    "RUCB",
    "SCB",
    "UCB",
    "BeatTheMean",
    "ContextualItems",
    "ContextualPreferences",
    "DoubleThompson",
    "DoubleThompsonPlus",
    "Doubler",
    "Exp3",
    "Identification",
    "Identify",
    "InterleavedFilter",
    "Items",
    "MergeDTS",
    "MultiSBM",
    "Parameters",
    "PointPreferences",
    "Points",
    "PooledUCB",
    "PreferenceGP",
    "PreferenceMatrix",
    "RandomMatrix",
    "RoundRobin",
    "Sparring",
    "SparringExp4",
    "SparseBorda",
    "Switching",
    "TsallisINF",
    "VoteJudge",
    "WinnerStays",
    "from_utilities",
    "read_outputs",
    "recommended",
]
