"""G-optimal design: where to measure so that the worst predicted arm is predicted best."""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from manyarms.core.arrays import Floats, Numbers, as_finite, read_only
from manyarms.core.errors import InputError
from manyarms.core.jit.native import NativeCall
from manyarms.core.settings import checked
from manyarms.models.algebra import (
    combine_rows,
    dot,
    first_largest,
    span_coordinates,
    subtract_outer,
)

_STEPS_PER_PASS = 2_000
_PATIENT_PASSES = 40
_MAX_PASSES = 5_000


class Design(NamedTuple):
    weights: Floats  # (K,)
    coordinates: Floats  # (K, rank) the arms in a well-conditioned basis of their span
    g: float  # the largest a' V^-1 a; the optimum is the rank

    @property
    def rank(self) -> int:
        return int(self.coordinates.shape[1])


def _spanning_start(coordinates: Floats) -> Floats:
    """Equal weights on as many arms as the rank, chosen greedily for volume."""
    arms, rank = coordinates.shape
    weights, basis = np.zeros(arms), np.zeros((rank, rank))
    remaining = np.einsum("ij,ij->i", coordinates, coordinates)
    for step in range(rank):
        # The first of equals, so that rounding does not pick among symmetric arms.
        arm = np.argmax(remaining >= remaining.max() * (1 - 1e-9))
        direction = coordinates[arm] - basis.T @ (basis @ coordinates[arm])
        basis[step] = direction / np.linalg.norm(direction)
        remaining -= (coordinates @ basis[step]) ** 2
        weights[arm] = 1 / rank
    return weights


def _frank_wolfe(
    columns: Floats,
    weights: Floats,
    tilts: Floats,
    target: float,
    scratch: tuple[Floats, Floats, Floats],
) -> None:
    """Wolfe-Atwood steps on arms whose coordinates make the starting V the identity.

    It compiles sooner for making no arrays. `scratch` has that identity, and room for two vectors
    over the axes and four over the arms.
    """
    (rank, arms), (inverse, by_axis, by_arm) = columns.shape, scratch
    features, direction = by_axis[0], by_axis[1]
    variances, overlap, to_raise, to_lower = by_arm[0], by_arm[1], by_arm[2], by_arm[3]
    for axis in range(rank):
        for arm in range(arms):
            variances[arm] += columns[axis, arm] * columns[axis, arm]
    # Weights are left unnormalised, so that a step changes one of them and V by rank one.
    total = 1.0
    for _ in range(_STEPS_PER_PASS):
        for arm in range(arms):
            tilted = variances[arm] * tilts[arm]
            to_raise[arm] = tilted
            to_lower[arm] = -tilted if weights[arm] > 0.0 else -np.inf
        most, least = first_largest(to_raise), first_largest(to_lower)
        highest, lowest = to_raise[most], -to_lower[least]
        if highest * total <= target:
            break
        moved = most if (highest + lowest) * total >= 2 * rank else least
        variance = variances[moved]
        change = max((variance * total - rank) / (variance * (rank - 1)), -weights[moved])
        for axis in range(rank):
            features[axis] = columns[axis, moved]
        combine_rows(inverse, features, direction)
        combine_rows(columns, direction, overlap)
        shrink = change / (1.0 + change * dot(features, direction))
        subtract_outer(inverse, shrink, direction, direction)
        for arm in range(arms):
            variances[arm] -= shrink * overlap[arm] * overlap[arm]
        weights[moved] += change
        total += change


_improve = NativeCall(_frank_wolfe)


def find_design(features: Floats, tolerance: float, acceptable: float) -> Design:
    """A design with `g <= (1 + tolerance) rank`, or within `acceptable` if that comes slowly."""
    coordinates = read_only(span_coordinates(features))
    arms, rank = coordinates.shape
    if rank == 0:
        return Design(read_only(np.full(arms, 1 / arms)), coordinates, 0.0)
    weights = _spanning_start(coordinates)
    priorities = np.random.default_rng(0).random(size=(arms,))
    for passes in range(_MAX_PASSES):
        # Each pass starts from an exact V, and moves weight among the likeliest arms only.
        (support,) = np.nonzero(weights)
        moments = coordinates[support].T * weights[support] @ coordinates[support]
        whitened = coordinates @ np.linalg.inv(np.linalg.cholesky(moments)).T
        variances = np.einsum("ij,ij->i", whitened, whitened)
        excess = variances.max() / rank - 1
        if excess <= (tolerance if passes < _PATIENT_PASSES else acceptable):
            return Design(read_only(weights), coordinates, float(variances.max()))
        # Where many designs are optimal, ties must not be left to rounding: the arms' coordinates
        # would then decide which one is found.
        tilts: Floats = 1 + 1e-3 * min(float(excess), 1.0) * priorities
        left_out = max(arms - 5 * rank, 0)
        likely = weights > 0
        likely[np.argpartition(variances * tilts, left_out)[left_out:]] = True
        (working,) = np.nonzero(likely)
        moved = weights[working]
        target = rank * (1 + max(excess / 10, tolerance / 2))
        scratch = np.eye(rank), np.empty((2, rank)), np.zeros((4, len(working)))
        columns = whitened[working].T.copy()
        _improve(columns, moved, tilts[working], float(target), scratch)
        weights[working] = moved / moved.sum()
    raise InputError(
        f"the design came no closer than a tolerance of {excess:.1e}; ask for a larger tolerance"
    )


@checked
def g_optimal_design(
    features: Numbers, tolerance: Annotated[float, Field(ge=1e-12)] = 1e-6
) -> Floats:
    """Weights on the rows of `features` that minimise `g = max_a a' V^-1 a`, `V = sum w a a'`.

    The optimum is the rank of the features (Kiefer and Wolfowitz, 1960), and the result has
    `g <= (1 + tolerance) * rank`. Arms that do not span the space are handled within their span.
    """
    return find_design(as_finite(features, "features", 2), tolerance, tolerance).weights.copy()
