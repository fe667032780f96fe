"""Outliers: results so far beyond all the others that they are likely to be typos.

The rule is a fence like Tukey's, on the range in place of the quartiles, since results are often
skewed or zero-inflated. The ordinary range [low, high] grows from the middle results outward. It
takes in each result within 10 (high - low) of it, and any that recur at their size. What it never
reaches is an outlier, and is winsorised: it counts as the nearer end of the range. Of samples from
Student's t with 2 degrees of freedom, about one in 500 has one.
"""

import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Fields, Flags, Floats, fields
from manyarms.core.jit.compilation import compiled, kernel

_REACH = 10.0
# So many results at each end may be outliers, and it takes this many in all to tell.
_ENDS, FEWEST_RESULTS = 3, 10
# Among fewer results, two far ones of a size are no accident. Among more, it takes three.
_MANY_RESULTS = 40
# Penalties lie this many times further below the best than the other options do.
_CLIFF = 300.0


@compiled
class Fence(NamedTuple):
    """Around the range of the ordinary results."""

    low: float = -math.inf
    high: float = math.inf

    def distance(self, value: float) -> float:
        return max(value - self.high, self.low - value)

    def excludes(self, value: float) -> bool:
        return self.distance(value) > _REACH * (self.high - self.low) > 0.0

    def winsorised(self, value: float) -> float:
        return min(max(value, self.low), self.high) if self.excludes(value) else value


@kernel
def _grown(fence: Fence, ends: Floats, results: int) -> Fence:
    """From the range of the middle results to that of all the ordinary ones."""
    recurrences = 2 if results < _MANY_RESULTS else 3
    for _ in range(len(ends)):
        nearest, gap = 0.0, math.inf
        for value in ends:
            if 0.0 < fence.distance(value) < gap and _is_ordinary(value, fence, ends, recurrences):
                nearest, gap = value, fence.distance(value)
        if gap == math.inf:
            break
        fence = Fence(min(fence.low, nearest), max(fence.high, nearest))
    return fence


@kernel
def _is_ordinary(value: float, fence: Fence, ends: Floats, recurrences: int) -> bool:
    gap, alike = fence.distance(value), 0
    for other in ends:
        is_beside = (other > fence.high) == (value > fence.high)
        if is_beside and gap <= fence.distance(other) <= _REACH / 2 * gap:
            alike += 1
    return alike >= recurrences or not fence.excludes(value)


def _ends_and_middle(values: Floats) -> tuple[Floats, Fence]:
    """The highest results and then the lowest, each from the outside in; and the others' range."""
    ordered = np.partition(values, [_ENDS, len(values) - 1 - _ENDS])
    ends = np.append(np.sort(ordered[-_ENDS:])[::-1], np.sort(ordered[:_ENDS]))
    return ends, Fence(float(ordered[_ENDS]), float(ordered[-1 - _ENDS]))


def fence_of(values: Floats) -> Fence:
    """Each of these values that lies outside its range is an outlier."""
    if len(values) < FEWEST_RESULTS:
        return Fence()
    ends, middle = _ends_and_middle(values)
    return Fence(*map(float, _grown(middle, ends, len(values))))


@compiled
class Quarantine(NamedTuple):
    """The fence over a stream of results, for a policy that keeps only their sums.

    It holds each result until it is known to be ordinary, which after the first few is at once.
    """

    ends: Floats  # (2 * _ENDS,) as from `_ends_and_middle`; NaN until there are so many
    values: Floats  # (N,) of the results that are held
    places: Floats  # (N, W) where each was seen
    weights: Floats  # (N,)
    sums: Fields  # the `results` seen and `held`, the middle's range, and the fence's

    def fence(self) -> Fence:
        return Fence(self.sums[0]["low"], self.sums[0]["high"])

    def add(self, place: Floats, value: float, weight: float) -> None:
        """Next, `release` those that are `ready`."""
        sums, slot = self.sums[0], self.sums[0]["held"]
        self.values[slot], self.weights[slot] = value, weight
        for axis in range(self.places.shape[1]):
            self.places[slot, axis] = place[axis]
        sums["held"] += 1
        sums["results"] += 1
        is_middling = sums["middle_low"] <= value <= sums["middle_high"]
        if not is_middling or sums["results"] <= _MANY_RESULTS:
            self._move_fence(value)

    def ready(self) -> int:
        """How many of those held now count."""
        sums, fence, count = self.sums[0], self.fence(), 0
        for slot in range(sums["held"] if sums["results"] >= FEWEST_RESULTS else 0):
            if not fence.excludes(self.values[slot]):
                count += 1
        return count

    def release(self) -> int:
        """The slot of one that is ready, the latest first. `add` reuses it."""
        self.sums[0]["held"] -= 1
        slot = last = int(self.sums[0]["held"])
        while self.fence().excludes(self.values[slot]):
            slot -= 1
        if slot != last:
            self._swap(slot, last)
        return last

    def held(self) -> tuple[Floats, Floats, Floats]:
        """Their places, their winsorised values and their weights."""
        held, fence = int(self.sums[0]["held"]), self.fence()
        values = np.array([fence.winsorised(value) for value in self.values[:held].tolist()])
        return self.places[:held].copy(), values, self.weights[:held].copy()

    def add_all(self, places: Floats, values: Floats, weights: Floats) -> Flags:
        """To an empty quarantine. It returns which of the results count already."""
        if len(values) < FEWEST_RESULTS:
            for result in zip(places, values, weights, strict=True):
                self.add(*result)
            return np.zeros(len(values), bool)
        self.ends[:], middle = _ends_and_middle(values)
        fence = _grown(middle, self.ends, len(values))
        is_ordinary: Flags = (fence.low <= values) & (values <= fence.high)
        rows = np.flatnonzero(~is_ordinary)
        for own, given in (self.places, places), (self.values, values), (self.weights, weights):
            own[: len(rows)] = given[rows]
        self.sums[0] = len(values), len(rows), *middle, *fence
        return is_ordinary

    def _move_fence(self, value: float) -> None:
        sums, ends = self.sums[0], self.ends
        # Each end that the value displaces moves inward in turn, and the last joins the middle.
        for end in range(len(ends)):
            is_further = value > ends[end] if end < _ENDS else value < ends[end]
            if is_further or math.isnan(ends[end]):
                ends[end], value = value, ends[end]
                if math.isnan(value):
                    return
        sums["middle_low"] = min(sums["middle_low"], value)
        sums["middle_high"] = max(sums["middle_high"], value)
        if sums["results"] >= FEWEST_RESULTS:
            fence = _grown(Fence(sums["middle_low"], sums["middle_high"]), ends, sums["results"])
            sums["low"], sums["high"] = fence.low, fence.high

    def _swap(self, one: int, other: int) -> None:
        values, weights, places = self.values, self.weights, self.places
        values[one], values[other] = values[other], values[one]
        weights[one], weights[other] = weights[other], weights[one]
        for axis in range(places.shape[1]):
            places[one, axis], places[other, axis] = places[other, axis], places[one, axis]


def empty_quarantine(width: int) -> Quarantine:
    """For results whose places have so many numbers."""
    return Quarantine(
        ends=np.full(2 * _ENDS, math.nan),
        values=np.zeros(FEWEST_RESULTS),
        places=np.zeros((FEWEST_RESULTS, width)),
        weights=np.zeros(FEWEST_RESULTS),
        sums=fields(
            results=0,
            held=0,
            middle_low=math.inf,
            middle_high=-math.inf,
            low=-math.inf,
            high=math.inf,
        ),
    )


def penalty_floor(means: Floats, rss: Floats, dof: Floats) -> float:
    """The value that stands in for each option's mean below it; minus infinity if none is.

    A penalty, such as 1e9 for a crash, recurs and so is no outlier. But a model that links the
    options would bend to it everywhere, so such options count as merely the worst.
    """
    # The options above the cliff must be enough to show how far ordinary ones reach.
    fewest = max(min(FEWEST_RESULTS, len(means) // 2), 3)
    if len(means) <= fewest:
        return -math.inf
    order = np.argsort(-means)
    gaps = means.max() - means[order]
    noise = rss[order].cumsum() / np.maximum(dof[order].cumsum(), 1.0)
    reaches = (gaps + 2 * np.sqrt(noise))[fewest - 1 : -1]
    (edges,) = np.nonzero((gaps[fewest:] > _CLIFF * reaches) & (reaches > 0))
    return float(means.max() - 2 * reaches[edges[-1]]) if len(edges) else -math.inf
