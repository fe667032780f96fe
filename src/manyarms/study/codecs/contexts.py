"""One of finitely many arms, for a context."""

from typing import Any

from numpy.random import Generator

from manyarms.core.arrays import Floats
from manyarms.linear.context_arms import ContextArms
from manyarms.linear.spaces import Arms
from manyarms.study.codecs.arms import ArmChoice, FeatureArmChoice


class ContextChoice(ArmChoice):
    space: ContextArms
    is_flat = has_context = True

    def __init__(self, space: ContextArms) -> None:
        super().__init__(space)
        self.context_columns = list(space.columns)
        self.numbers, self.categories = space.numbers, space.categories
        while self.columns[0] in map(str.casefold, space.columns):
            self.columns = [self.columns[0] + "_"]

    def context(self, value: Any) -> Floats:
        return self.space.encoded(value)

    def plain_context(self, value: Any) -> dict[str, Any]:
        return self.space.plain(value)

    def some_context(self, rng: Generator) -> dict[str, Any]:
        return {name: rng.random() for name in self.context_columns}

    @property
    def _arms(self) -> FeatureArmChoice:
        arms = self.space.arms
        return FeatureArmChoice(arms if isinstance(arms, Arms) else Arms(names=arms))

    def additions(self, name: Any, features: Any, retired: set[int]) -> list[list[Any]]:
        return self._arms.additions(name, features, retired)

    def extended(self, additions: list[list[Any]]) -> "ContextChoice":
        ((name, row),) = additions
        space = self.space
        if row is None:
            return self
        by_name = isinstance(space.arms, tuple) and not row
        arms = (*(space.names or ()), name) if by_name else self._arms.extended(additions).space
        return ContextChoice(ContextArms(arms, space.numbers, space.categories))
