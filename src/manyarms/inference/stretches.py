"""Results in the order of time, cut into stretches within which arms can be compared."""

from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.inference.tally import GroupTally, renumbered, tally

# Each stretch gives up one result to its own level, so shorter ones would waste over 3%.
_SHORTEST, _RESULTS_AN_ARM = 32, 4
# A set of arms that is seldom on offer may take so many stretches to fill one of its own.
_PATIENCE = 16


class Timeline(NamedTuple):
    """An entry for each result, oldest first. Higher values are better."""

    arms: Integers
    values: Floats
    moments: Integers  # the place of the first result of the same batch or import
    offers: Integers  # equal where the same arms were on offer
    epochs: Integers  # how often arms had been added
    asked: Flags

    def since(self, place: int) -> "Timeline":
        later = Timeline(*(column[place:] for column in self))  # type: ignore[arg-type]
        return later._replace(moments=later.moments - place)


def first_of_run(keys: Floats | Integers) -> Integers:
    """For each entry, the place at which its run of equal keys began."""
    places = np.arange(len(keys))
    places[1:][keys[1:] == keys[:-1]] = 0
    return np.maximum.accumulate(places)


def with_imports_joined(timeline: Timeline) -> Timeline:
    """Imports in a row that share no arm are parts of one table, such as a file for each arm."""
    moments = timeline.moments.copy()
    sizes = np.bincount(moments[~timeline.asked])
    seen: set[int] = set()
    first = end = 0
    for start in np.flatnonzero(sizes > 1).tolist():
        follows = start == end and timeline.epochs[start] == timeline.epochs[first]
        end = start + int(sizes[start])
        arms = set(np.flatnonzero(np.bincount(timeline.arms[start:end])).tolist())
        if follows and seen.isdisjoint(arms):
            moments[start:end], seen = first, seen | arms
        else:
            first, seen = start, arms
    return timeline._replace(moments=moments)


class Cells(NamedTuple):
    """An entry for each arm that was tried in each stretch."""

    stretches: Integers
    arms: Integers
    results: GroupTally
    starts: Integers  # the place in the timeline at which the stretch began
    unseen: float  # where results often tie: how far the next may yet differ from a run of them


def cells(timeline: Timeline, arms: int, unseen: float = 0.0) -> Cells:
    """A stretch is a few dozen results in a row under one offer. No batch or import is split."""
    length = max(_SHORTEST, _RESULTS_AN_ARM * arms)
    settings = timeline.offers * (timeline.epochs.max() + 1) + timeline.epochs
    settings = renumbered(2 * settings + timeline.asked)[1]
    order = np.argsort(settings, kind="stable")
    settings, moments = settings[order], timeline.moments[order]
    batches = first_of_run(settings * len(order) + moments)
    spans = first_of_run(settings * len(order) + moments // (_PATIENCE * length))
    firsts = first_of_run(spans + (batches - spans) // length * length)
    firsts, stretches = renumbered(firsts)
    keys, places = renumbered(stretches * arms + timeline.arms[order])
    results = tally(places, timeline.values[order], len(keys))
    return Cells(keys // arms, keys % arms, results, moments[firsts][keys // arms], unseen)
