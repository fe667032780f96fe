"""The results that a model is refitted to, since its features change as it learns."""

from typing import NamedTuple

import numpy as np

from manyarms.acquisition.schedule import RefitSchedule
from manyarms.core.arrays import Floats, Integers
from manyarms.core.jit.compilation import compiled
from manyarms.data.forgetting import Forgetting
from manyarms.data.results import Results

_MOST_ENTRIES = 2**25


@compiled
class History(NamedTuple):
    """A refit is due when it is full."""

    rows: Floats  # (capacity + 1, C + 2) the context, the arm and the value, or NaN for a failure
    used: Integers  # (1,) rows
    forgetting: Forgetting
    schedule: RefitSchedule

    def add(self, context: Floats, arm: int, value: float) -> None:
        row = self.rows[self.used[0]]
        for column in range(len(context)):
            row[column] = context[column]
        row[-2], row[-1] = arm, value
        self.used[0] += 1

    def is_full(self) -> bool:
        return bool(self.used[0] >= len(self.rows) - 1)

    def results(self) -> Results:
        rows = self.rows[: self.used[0]]
        return Results(
            contexts=rows[:, :-2],
            actions=rows[:, -2].astype(np.int64),
            values=rows[:, -1],
            weights=self.forgetting.weights(len(rows)),
        )

    def renewed(self) -> "History":
        return self.holding(self.rows[: self.used[0]])

    def holding(self, rows: Floats) -> "History":
        """The latest of these rows, with room for those until the next refit."""
        kept = rows[self.forgetting.remembered(len(rows))][-(_MOST_ENTRIES // rows.shape[1]) :]
        spare = np.zeros((max(self.schedule.interval(len(kept)), 2) + 1, rows.shape[1]))
        return self._replace(rows=np.concatenate([kept, spare]), used=np.array([len(kept)]))


def empty_history(columns: int, forgetting: Forgetting, growth: float = 0.5) -> History:
    """For contexts of so many columns."""
    rows, schedule = (
        np.empty((0, columns + 2)),
        RefitSchedule(growth, 0.0, growth * forgetting.half_life),
    )
    return History(rows, np.zeros(1, np.int64), forgetting, schedule).renewed()
