"""Finitely many arms, with a distance between each two."""

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from manyarms.core.arrays import (
    Floats,
    Names,
    Numbers,
    as_finite,
    as_names,
    read_only,
    rows_and_columns,
)
from manyarms.core.errors import InputError, unknown
from manyarms.core.settings import checked
from manyarms.finite.spaces import ArmSet

MAX_ARMS = 5_000

Metric = str | Callable[[Floats, Floats], float]

# As a share of the largest distance: enough for numbers saved in single precision.
_ROUNDING = 1e-6
_PROVEN_METRICS = {"euclidean", "cityblock", "chebyshev", "hamming"}


def as_points(points: Any, what: str) -> Floats:
    """One point a row. A flat list is taken as points on a line."""
    flat = all(map(np.isscalar, points)) if np.iterable(points) else False
    return as_finite(points, what, 1)[:, None] if flat else as_finite(points, what, 2)


def require_few_arms(count: int) -> None:
    if count > MAX_ARMS:
        raise InputError(f"there are {count:,} arms; the limit is {MAX_ARMS:,}")


def pairwise(points: Floats, metric: Metric) -> Floats:
    from scipy.spatial.distance import cdist

    require_few_arms(len(points))
    try:
        return cdist(points, points, metric)  # type: ignore[arg-type]
    except Exception as error:
        raise InputError(f"the metric failed on the points: {error}") from error


def _require_distinct_and_symmetric(distances: Floats) -> None:
    slack, diagonal = _ROUNDING * np.abs(distances).max(), np.eye(len(distances), dtype=bool)
    faults = {
        "a distance cannot be negative": distances < -slack,
        "an arm is at 0 from itself": diagonal & (distances > slack),
        "two arms cannot be at the same place": ~diagonal & (distances <= 0),
        "distances[{j}][{i}] is {back:g}": np.abs(distances - distances.T) > slack,
    }
    for reason, wrong in faults.items():
        if wrong.any():
            i, j = np.unravel_index(wrong.argmax(), wrong.shape)
            raise InputError(
                f"this is no metric: distances[{i}][{j}] is {distances[i, j]:g}, but "
                + reason.format(i=i, j=j, back=distances[j, i])
            )


def _require_triangle_inequality(distances: Floats) -> None:
    from scipy.spatial.distance import pdist, squareform

    # It holds just when no two rows differ anywhere by more than their arms' distance.
    excess = squareform(pdist(distances, "chebyshev")) - distances
    if excess.max() > _ROUNDING * distances.max():
        pair = np.unravel_index(excess.argmax(), excess.shape)
        end = int(np.abs(distances[pair[0]] - distances[pair[1]]).argmax())
        via, start = sorted(map(int, pair), key=lambda arm: distances[arm, end])
        raise InputError(
            f"this is no metric, as it breaks the triangle inequality: distances[{start}][{end}] "
            f"is {distances[start, end]:g}, but the way through arm {via} is only "
            f"{distances[start, via] + distances[via, end]:g}"
        )


class MetricSpace(ArmSet):
    """Finitely many arms, from a square matrix of `distances`, or from `points` and a `metric`.

    `points` has one row for each arm. `metric` is a name that SciPy's `cdist` knows, or a function
    of two points; it is used only where `distances` is not given. An action is an arm's index.

    Examples:
        >>> len(continuous.MetricSpace(points=[[0, 0], [0, 1], [3, 4]]))
        3
    """

    family = "continuous"

    @checked
    def __init__(
        self,
        distances: Numbers | None = None,
        names: Names | None = None,
        points: Numbers | None = None,
        metric: Metric = "euclidean",
    ) -> None:
        self.points = None if points is None else as_points(points, "points")
        self.metric = metric
        proven = distances is None and metric in _PROVEN_METRICS
        if distances is None:
            if self.points is None:
                raise InputError("a MetricSpace needs distances, or points")
            distances = pairwise(self.points, metric)
        require_few_arms(rows_and_columns(distances)[0])
        given = as_finite(distances, "distances", 2)
        if given.shape[0] != given.shape[1]:
            raise InputError(
                f"distances must be square, but has shape {given.shape}; "
                "for the arms' coordinates, use points="
            )
        if self.points is not None and len(self.points) != len(given):
            raise InputError(f"there are {len(self.points)} points for {len(given)} arms")
        _require_distinct_and_symmetric(given)
        self.distances = read_only((given + given.T) / 2 * (1 - np.eye(len(given))))
        if not proven:
            _require_triangle_inequality(self.distances)
        self.names = None if names is None else as_names(names, len(given))

    def __len__(self) -> int:
        return len(self.distances)

    def __str__(self) -> str:
        return f"{len(self):,} arms in a metric space"

    @property
    def action_form(self) -> str:
        return f"an arm's index, from 0 to {len(self) - 1}"

    def action(self, name: object) -> int:
        """The inverse of `name`."""
        if self.names is not None:
            if str(name) not in self.names:
                raise unknown("arm", name, self.names)
            return self.names.index(str(name))
        if (
            isinstance(name, numbers.Integral)
            and not isinstance(name, bool)
            and 0 <= int(name) < len(self)
        ):
            return int(name)
        raise InputError(f"{name!r} is not {self.action_form}")
