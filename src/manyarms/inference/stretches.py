"""Results in the order of time, cut into stretches within which arms can be compared."""

from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Integers
from manyarms.data.results import Results, first_of_run, weights_before
from manyarms.data.tally import GroupTally, renumbered, tally

# Each stretch gives up one result to its own level, so shorter ones would waste over 3%.
_SHORTEST, _RESULTS_AN_ARM = 32, 4
# A set of arms that is seldom on offer may take so many stretches to fill one of its own.
_PATIENCE = 16


def with_imports_joined(results: Results) -> Results:
    """Imports in a row that share no arm are parts of one table, such as a file for each arm."""
    batches, epochs = results.batches.copy(), results.epochs
    sizes = np.bincount(batches[~results.chosen])
    seen: set[int] = set()
    first = end = 0
    for start in np.flatnonzero(sizes > 1).tolist():
        follows = start == end and epochs[start] == epochs[first]
        end = start + int(sizes[start])
        arms = set(np.flatnonzero(np.bincount(results.actions[start:end])).tolist())
        if follows and seen.isdisjoint(arms):
            batches[start:end], seen = first, seen | arms
        else:
            first, seen = start, arms
    return results.replace(times=batches)


class Cells(NamedTuple):
    """An entry for each arm that was tried in each stretch."""

    stretches: Integers
    arms: Integers
    results: GroupTally
    starts: Integers  # the results before the stretch began
    unseen: float  # where results often tie: how far the next may yet differ from a run of them


def _stretches(results: Results, arms: int) -> Integers:
    """A stretch is a few dozen results in a row under one offer. No batch or import is split."""
    length = max(_SHORTEST, _RESULTS_AN_ARM * arms)
    settings = results.offer_codes * (results.epochs.max() + 1) + results.epochs
    settings = renumbered(2 * settings + results.chosen)[1]
    order = np.argsort(settings, kind="stable")
    positions, before = results.positions[order], weights_before(results.weights[order])
    settings = settings[order] * (results.size + 1)
    runs = before[first_of_run(settings + positions)]
    spans = before[first_of_run(settings + positions // (_PATIENCE * length))]
    stretches = np.empty(len(order), np.int64)
    stretches[order] = renumbered(first_of_run(spans + (runs - spans) // length * length))[1]
    return stretches


def cells_of(results: Results, stretches: Integers, arms: int, unseen: float = 0.0) -> Cells:
    """`stretches` numbers that of each result."""
    starts = np.zeros(stretches.max() + 1, np.int64)
    starts[stretches[::-1]] = results.positions[::-1]
    keys, places = renumbered(stretches * arms + results.actions)
    sums = tally(places, results.values, len(keys), results.weights)
    return Cells(keys // arms, keys % arms, sums, starts[keys // arms], unseen)


def cells(results: Results, arms: int, unseen: float = 0.0) -> Cells:
    return cells_of(results, _stretches(results, arms), arms, unseen)
