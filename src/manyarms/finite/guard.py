"""Tells an arm's index from anything else."""

from typing import NamedTuple

from manyarms.core.jit.compilation import compiled


@compiled
class ArmGuard(NamedTuple):
    arms: int

    def allows(self, arm: int) -> bool:
        return 0 <= arm < self.arms and arm == int(arm)
