"""One record for each kind of space. A new kind needs a line here, a codec and a model."""

from collections.abc import Callable
from typing import Any, NamedTuple

from manyarms import continuous, dueling, finite, linear
from manyarms.analysis.base import Analysis
from manyarms.analysis.items import BestItem
from manyarms.analysis.members import BestMember
from manyarms.analysis.models.arms import ArmsModel, FeatureArmsModel
from manyarms.analysis.models.base import Model
from manyarms.analysis.models.box import BoxModel, ContextBoxModel
from manyarms.analysis.models.contexts import ContextArmsModel
from manyarms.analysis.models.preferences import PreferenceModel
from manyarms.analysis.models.rows import RowsModel
from manyarms.analysis.models.vectors import VectorsModel
from manyarms.analysis.models.votes import VotesModel
from manyarms.analysis.points import BestPoint
from manyarms.core.errors import InputError
from manyarms.core.protocol import Policy
from manyarms.spaces.box import MAX_AXES
from manyarms.study.avoidance import (
    Avoidance,
    ContextArmAvoidance,
    ContextItemAvoidance,
    ItemAvoidance,
    MemberAvoidance,
    RowAvoidance,
    VectorAvoidance,
)
from manyarms.study.codecs.arms import ArmChoice, FeatureArmChoice
from manyarms.study.codecs.base import Codec
from manyarms.study.codecs.box import ContextParameters, Parameters
from manyarms.study.codecs.contexts import ContextChoice
from manyarms.study.codecs.duels import ContextDuels, ItemDuels
from manyarms.study.codecs.parameter_duels import ParameterDuels
from manyarms.study.codecs.vectors import ChangingChoice, PointDuels, Vectors


class Kind(NamedTuple):
    codec: type[Codec]
    question: type[Analysis[Any]]
    model: type[Model]
    default: Callable[[Any], Policy]
    """The policy for a space, if the user names none."""
    avoidance: type[Avoidance] | None = None
    """How the study keeps the policy from what mostly fails."""


def _finite(space: Any) -> Policy:
    return finite.recommended()


def _linear(space: Any) -> Policy:
    return linear.recommended()


def _continuous(space: Any) -> Policy:
    return continuous.recommended()


def _identify(space: Any) -> Policy:
    return dueling.recommended(identify=True)


def _preferences(space: Any) -> Policy:
    return dueling.PreferenceGP() if space.dimension <= MAX_AXES else dueling.DBGD()


_VECTORS = Kind(Vectors, BestMember, VectorsModel, _linear, VectorAvoidance)
KINDS: dict[type, Kind] = {
    finite.PlainArms: Kind(ArmChoice, BestMember, ArmsModel, _finite, MemberAvoidance),
    continuous.MetricSpace: Kind(ArmChoice, BestMember, ArmsModel, _continuous, MemberAvoidance),
    linear.Arms: Kind(FeatureArmChoice, BestMember, FeatureArmsModel, _linear, MemberAvoidance),
    linear.ContextArms: Kind(
        ContextChoice, BestMember, ContextArmsModel, _linear, ContextArmAvoidance
    ),
    linear.ChangingArms: Kind(ChangingChoice, BestMember, RowsModel, _linear, RowAvoidance),
    linear.Ball: _VECTORS,
    linear.Cube: _VECTORS,
    linear.Augmented: _VECTORS._replace(avoidance=None),
    continuous.Box: Kind(Parameters, BestPoint, BoxModel, _continuous),
    continuous.ContextBox: Kind(ContextParameters, BestPoint, ContextBoxModel, _continuous),
    dueling.Items: Kind(ItemDuels, BestItem, VotesModel, _identify, ItemAvoidance),
    dueling.ContextualItems: Kind(
        ContextDuels, BestItem, VotesModel, _identify, ContextItemAvoidance
    ),
    dueling.Parameters: Kind(ParameterDuels, BestPoint, PreferenceModel, _preferences),
    dueling.Points: Kind(PointDuels, BestPoint, PreferenceModel, _preferences),
}


def kind_of(space: Any) -> Kind:
    for cls in type(space).__mro__:
        if cls in KINDS:
            return KINDS[cls]
    raise InputError(
        f"a study cannot be run on {type(space).__name__}, which is not one of our spaces"
    )


def codec_of(space: Any) -> Codec:
    return kind_of(space).codec(space)


def advice_for(space: Any) -> str:
    """Ends a message about something that a policy cannot do."""
    suits = isinstance(space, kind_of(space).default(space).spaces)
    return f"; {space.family}.recommended() can" if suits else ""
