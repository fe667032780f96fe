"""Actions that are, or stand for, bare vectors."""

import json
import math
import numbers
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from manyarms.core.arrays import Floats, as_finite
from manyarms.core.errors import InputError
from manyarms.dueling import DBGD
from manyarms.linear.spaces import ChangingArms
from manyarms.study.estimates import Estimates, linear_means, surest_best
from manyarms.study.events import Event
from manyarms.study.learner import Learner
from manyarms.study.subjects.base import Evidence, Subject, Verdict, cell_number, standings_frame
from manyarms.study.subjects.duels import duel_score, require_pair

if TYPE_CHECKING:
    import pandas as pd


def _numbers(cells: list[Any]) -> list[Any]:
    return [cell_number(cell) for cell in cells]


class Vectors(Subject):
    """Points of a ball or cube. The verdict is on those that were tried."""

    def __init__(self, space: Any) -> None:
        super().__init__(space)
        self.columns = [f"x{axis + 1}" for axis in range(space.dimension)]

    @staticmethod
    def suits(space: Any) -> bool:
        return True

    def action(self, name: Any) -> Any:
        point = as_finite(name, "the action", 1).copy()
        if not self.space.guard().allows(point):
            raise InputError(f"{point.tolist()} is not {self.space.action_form}")
        return point

    def cells(self, name: Any) -> Sequence[Any]:
        return list(name)

    def from_cells(self, cells: list[Any]) -> Any:
        return _numbers(cells)

    def _fitted(self, evidence: Evidence, confidence: float) -> tuple[Floats, Any, Estimates]:
        """The distinct points, their numbers of results and their estimates, best first."""
        rows = evidence.actions.reshape(-1, self.space.dimension)
        points, which, results = np.unique(rows, axis=0, return_inverse=True, return_counts=True)
        estimates = linear_means(points, which.ravel(), evidence.values, confidence)
        order = surest_best(estimates, evidence.sign, [])
        return points[order], results[order], Estimates(*(each[order] for each in estimates))

    def verdict(
        self, evidence: Evidence, learner: Learner, confidence: float, tolerance: float
    ) -> Verdict:
        points, _, (means, half_widths) = self._fitted(evidence, confidence)
        mean, half_width = float(means[0]), float(half_widths[0])
        interval = mean - half_width, mean + half_width
        return Verdict(points[0].tolist(), mean, interval, confidence, len(evidence.values))

    def standings(self, evidence: Evidence) -> "pd.DataFrame":
        points, results, estimates = self._fitted(evidence, 0.95)
        names = [json.dumps(point) for point in points.round(4).tolist()]
        return standings_frame(names, results, *estimates)


class ChangingChoice(Vectors):
    """A row of the context. The verdict is on the features of the rows that were tried."""

    def __init__(self, space: Any) -> None:
        super().__init__(space)
        self.columns = ["arm"]

    @staticmethod
    def suits(space: Any) -> bool:
        return isinstance(space, ChangingArms)

    def action(self, name: Any) -> int:
        if not isinstance(name, numbers.Real) or float(name) % 1 or float(name) < 0:
            raise InputError(f"{name!r} is not {self.space.action_form}")
        return int(float(name))

    def result(self, name: Any, value: Any, winner: Any, context: Any) -> tuple[Any, float, Any]:
        row, value, context = super().result(name, value, winner, context)
        if row >= len(context):
            raise InputError(f"there is no row {row} in a context of {len(context)} rows")
        return row, value, context

    def cells(self, name: Any) -> Sequence[Any]:
        return [name]

    def from_cells(self, cells: list[Any]) -> Any:
        return _numbers(cells)[0]

    def tried(self, result: Event) -> Any:
        return np.array(result.context[result.action], float)


class PointDuels(Subject):
    """Duels between points. They show which is better, but never by how much."""

    goals = ("maximize",)

    def __init__(self, space: Any) -> None:
        super().__init__(space)
        seats = ("first", "second")
        self.columns = [f"{seat}_x{axis + 1}" for seat in seats for axis in range(space.dimension)]

    @staticmethod
    def suits(space: Any) -> bool:
        return space.family == "dueling" and not hasattr(space, "__len__")

    def recommended(self) -> Any:
        return DBGD()

    @property
    def advice(self) -> str:
        return ""

    def action(self, name: Any) -> Any:
        require_pair(name)
        pair = as_finite(name, "the duel", 2).copy()
        if not self.space.guard().allows(pair):
            raise InputError(f"{name!r} is not {self.space.action_form}")
        return pair

    def from_json(self, name: Any) -> tuple[Any, ...]:
        return tuple(name)

    def cells(self, name: Any) -> Sequence[Any]:
        return [*name[0], *name[1]]

    def from_cells(self, cells: list[Any]) -> Any:
        return _numbers(cells[: self.space.dimension]), _numbers(cells[self.space.dimension :])

    def feedback(self, name: Any, value: Any, winner: Any) -> float:
        return duel_score(name, value, winner)

    def verdict(
        self, evidence: Evidence, learner: Learner, confidence: float, tolerance: float
    ) -> Verdict:
        point = evidence.actions[-1, 0 if evidence.values[-1] >= 0.5 else 1]
        best = learner.recommend() if learner.can("recommend") else point
        return Verdict(
            best.tolist(), math.nan, (-math.inf, math.inf), confidence, len(evidence.values)
        )

    def standings(self, evidence: Evidence) -> "pd.DataFrame":
        return standings_frame([], [], np.empty(0), np.empty(0))
