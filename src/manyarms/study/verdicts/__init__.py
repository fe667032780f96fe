"""What a study's results show, for each kind of space."""

from manyarms.study.codecs.arms import ArmChoice
from manyarms.study.codecs.base import Codec
from manyarms.study.codecs.box import ContextParameters, Parameters
from manyarms.study.codecs.contexts import ContextChoice
from manyarms.study.codecs.duels import ItemDuels
from manyarms.study.codecs.parameter_duels import ParameterDuels
from manyarms.study.codecs.vectors import ChangingChoice, PointDuels, Vectors
from manyarms.study.verdicts.arms import BestArm
from manyarms.study.verdicts.base import Assessor
from manyarms.study.verdicts.box import BestParameters
from manyarms.study.verdicts.changing import BestRow
from manyarms.study.verdicts.context_box import BestForContext
from manyarms.study.verdicts.contexts import BestInContext
from manyarms.study.verdicts.duels import BestItem
from manyarms.study.verdicts.preferences import PreferredPoint
from manyarms.study.verdicts.vectors import BestVector

_ASSESSORS: dict[type[Codec], type[Assessor]] = {
    ContextChoice: BestInContext,
    ContextParameters: BestForContext,
    ChangingChoice: BestRow,
    ArmChoice: BestArm,
    Parameters: BestParameters,
    ItemDuels: BestItem,
    PointDuels: PreferredPoint,
    ParameterDuels: PreferredPoint,
    Vectors: BestVector,
}


def assessor_of(codec: Codec) -> Assessor:
    return next(kind for key, kind in _ASSESSORS.items() if isinstance(codec, key))(codec)
