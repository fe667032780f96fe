"""Preference matrices from one number for each arm."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

from manyarms.core.arrays import Names, Numbers, as_finite
from manyarms.core.errors import InputError
from manyarms.core.settings import Fraction, checked
from manyarms.dueling.environments.matrix import PreferenceMatrix, TieChance
from manyarms.dueling.winners import ROUNDING
from manyarms.models.bradley_terry import require_item_count
from manyarms.models.logistic import logistics

Link = Annotated[
    Literal["bradley-terry", "thurstone", "linear"],
    BeforeValidator(lambda link: str(link).lower().replace("_", "-")),
]


@checked
def from_utilities(
    utilities: Numbers,
    link: Link = "bradley-terry",
    names: Names | None = None,
    ties: TieChance = 0.0,
    first_seat: Fraction = 0.5,
) -> PreferenceMatrix:
    """The preference matrix of arms that each have a utility.

    With d the first arm's utility minus the second's, the first wins with chance
    `1 / (1 + exp(-d))` under "bradley-terry", `Phi(d)` under "thurstone", and `(1 + d) / 2` under
    "linear". The other settings are those of `PreferenceMatrix`.
    """
    values = as_finite(utilities, "utilities", 1)
    require_item_count(len(values))
    differences = values[:, None] - values
    if link == "bradley-terry":
        matrix = logistics(differences)
    elif link == "thurstone":
        from scipy.special import ndtr

        matrix = ndtr(differences)
    elif differences.max() <= 1 + ROUNDING:
        matrix = (1 + differences.clip(-1, 1)) / 2
    else:
        raise InputError(
            "the linear link needs utilities within 1 of each other, "
            f"but these run from {values.min():g} to {values.max():g}"
        )
    return PreferenceMatrix(matrix, names, ties=ties, first_seat=first_seat)
