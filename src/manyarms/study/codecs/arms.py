"""One of finitely many arms."""

import numbers
from typing import Any

import numpy as np

from manyarms.core.arrays import as_finite
from manyarms.core.errors import InputError
from manyarms.linear.spaces import Arms
from manyarms.study.codecs.base import Codec


class ArmChoice(Codec):
    has_members = True

    def __init__(self, space: Any) -> None:
        super().__init__(space)
        self.columns = ["arm"]

    def action(self, name: Any) -> int:
        return self.member(name)

    def additions(self, name: Any, features: Any, retired: set[int]) -> list[list[Any]]:
        if not isinstance(name, str | numbers.Integral) or name == "":
            raise InputError(f"expected the name of one arm, not {name!r}")
        if not self.require_new(name, retired):
            if features is not None:
                raise InputError(f"{name!r} is a retired arm; bring it back without features")
            return [[str(name), None]]
        return self._new_arm(name, features)

    def _new_arm(self, name: Any, features: Any) -> list[list[Any]]:
        return super().additions(name, features, set())


class FeatureArmChoice(ArmChoice):
    """Arms that have features, to which more can be added."""

    def _new_arm(self, name: Any, features: Any) -> list[list[Any]]:
        if self.space.names is None and str(name) != str(len(self.space)):
            raise InputError(f"these arms have no names, so the new one is {len(self.space)}")
        if features is None and self.space.unrelated:
            return [[str(name), []]]
        if features is None:
            raise InputError(f"the new arm {name!r} needs its {self.space.dimension} features")
        row = as_finite(features, "features", 1)
        self.space.require_length(len(row), "features")
        return [[str(name), row.tolist()]]

    def extended(self, additions: list[list[Any]]) -> "FeatureArmChoice":
        ((name, row),) = additions
        if row is None:
            return self
        names = self.space.names and (*self.space.names, name)
        features = np.vstack([self.space.features, row]) if row else np.eye(len(self.space) + 1)
        conditions = self.space.conditions
        if conditions is not None:
            conditions = np.vstack([conditions, np.full(conditions.shape[1], None)])
        kinds = {"feature_names": self.space.feature_names, "one_hot": self.space.one_hot}
        return FeatureArmChoice(
            Arms(features, names, conditions=conditions, **(kinds if row else {}))
        )
