"""How large a linear problem may be."""

from typing import Annotated

from pydantic import Field

from manyarms.core.arrays import MAX_ENTRIES
from manyarms.core.errors import InputError
from manyarms.core.settings import Count

MAX_ARMS = 1_000_000
MAX_DIMENSION = 2_000

ArmCount = Annotated[Count, Field(le=MAX_ARMS)]
Dimension = Annotated[Count, Field(le=MAX_DIMENSION)]


def require_size(arms: int, dimension: int) -> None:
    if arms > MAX_ARMS or dimension > MAX_DIMENSION or arms * dimension > MAX_ENTRIES:
        raise InputError(
            f"there are {arms:,} arms of {dimension:,} features; the limits are {MAX_ARMS:,} arms, "
            f"{MAX_DIMENSION:,} features and {MAX_ENTRIES:,} numbers"
        )
