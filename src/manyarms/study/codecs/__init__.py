"""Actions in users' terms and in policies', for each kind of space."""

from typing import Any

from manyarms.study.codecs.arms import ArmChoice
from manyarms.study.codecs.base import Codec
from manyarms.study.codecs.box import ContextParameters, Parameters
from manyarms.study.codecs.contexts import ContextChoice
from manyarms.study.codecs.duels import ItemDuels
from manyarms.study.codecs.parameter_duels import ParameterDuels
from manyarms.study.codecs.vectors import ChangingChoice, PointDuels, Vectors

__all__ = ["Codec", "codec_of"]

_CODECS = (
    ItemDuels,
    ParameterDuels,
    PointDuels,
    ContextParameters,
    Parameters,
    ChangingChoice,
    ContextChoice,
    ArmChoice,
    Vectors,
)


def codec_of(space: Any) -> Codec:
    return next(codec for codec in _CODECS if codec.suits(space))(space)
