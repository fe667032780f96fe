"""Finitely many arms."""

from abc import abstractmethod

from manyarms.core.arrays import MAX_NAMES, Names, as_names
from manyarms.core.errors import InputError
from manyarms.core.protocol import Space
from manyarms.core.settings import checked
from manyarms.finite.guard import ArmGuard


class ArmSet(Space):
    """Any fixed, finite set of arms. An action is an arm's index."""

    family = "finite"
    names: tuple[str, ...] | None

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    def action_form(self) -> str:
        return f"an integer from 0 to {len(self) - 1}"

    def guard(self) -> ArmGuard:
        return ArmGuard(len(self))

    def name(self, action: int) -> str | int:
        return self.names[action] if self.names else int(action)


class PlainArms(ArmSet):
    """`count` arms that share nothing and have no features, or one for each of `names`."""

    @checked
    def __init__(self, count: int | None = None, names: Names | None = None) -> None:
        self.names = None if names is None else as_names(names, count)
        self.count = len(self.names) if self.names else count or 0
        if not 0 < self.count <= MAX_NAMES:
            raise InputError(f"PlainArms needs a count or names, of 1 to {MAX_NAMES:,} arms")

    def __len__(self) -> int:
        return self.count

    def __str__(self) -> str:
        return f"{len(self):,} arms"
