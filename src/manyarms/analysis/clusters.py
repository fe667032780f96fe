"""Results that share a user or an input, which the usual tags name.

Such results are not independent, so each user or input counts once for each option. Options that
met the same inputs are compared within each, as in a randomised block design.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.data.pooling import distinct
from manyarms.data.results import Results
from manyarms.data.tally import renumbered, tally
from manyarms.inference.intervals import shrunk_means
from manyarms.inference.sequential import Contrasts, contrasts, pairs
from manyarms.inference.stretches import cells_of
from manyarms.models.level import Level, time_bins
from manyarms.ranking.votes.headings import input_heading, usual_clusters, voter_heading

_SWEEPS, _BACKFITS, _PERIODS = 50, 3, 48
# Paired results are compared only with each other, so up to this share would be wasted.
_UNTAGGED = 0.1
# So few values of `customer` or `client`, each of which met several options, are kinds of user.
_MOST_SEGMENTS = 4


class Coded(NamedTuple):
    tag: str
    codes: Integers
    names: list[str]


def coded(
    tags: Sequence[dict[str, Any] | None], find: Callable[[Sequence[str]], str | None]
) -> Coded:
    """Each result's value of the tag that `find` picks. Each blank is apart."""
    heading_of, heading = functools.cache(find), ""
    codes, known = np.full(len(tags), -1), dict[str, int]()
    for row, own in enumerate(tags):
        if not own or not (key := heading_of(tuple(own))) or own[key] is None:
            continue
        # A value is the same after a round trip through a spreadsheet.
        if text := str(own[key]).strip().removesuffix(".0"):
            codes[row], heading = known.setdefault(text, len(known)), heading or key
    codes[codes < 0] = len(known) + np.arange(np.count_nonzero(codes < 0))
    return Coded(heading, codes, list(known))


def _keys(codes: Integers, others: Integers) -> Integers:
    """Equal where both are."""
    return renumbered(codes * (others.max() + 1) + others)[1]


def _firsts(keys: Integers) -> Integers:
    return np.unique(keys, return_index=True)[1]


def _repeats(found: Coded, results: Results) -> bool:
    """Whether some results share a value, and it is more than another name for the option."""
    is_tagged = found.codes < len(found.names)
    codes, options = found.codes[is_tagged], results.actions[is_tagged]
    if len(found.names) < 2 or np.bincount(codes, results.weights[is_tagged]).max() <= 1:
        return False
    return bool(_keys(codes, options).max() + 1 > len(np.unique(options)))


def _keeps_to_an_option(codes: Integers, options: Integers) -> bool:
    """Whether most met just one, as users do when they are what was split."""
    met = np.bincount(codes[_firsts(_keys(codes, options))])
    return bool(np.median(met[np.bincount(codes) > 1].tolist() or 1) == 1)


def _are_shared(results: Results) -> bool:
    """Whether the busiest option met the inputs of most other results, and few have none."""
    codes, options, weights = results.clusters, results.actions, results.weights
    is_busiest: Flags = options == np.bincount(options, weights).argmax()
    if is_busiest.all() or np.average(codes < 0, weights=weights) > _UNTAGGED:
        return False
    is_met = np.isin(codes, codes[is_busiest]) & (codes >= 0)
    return bool(np.average(is_met[~is_busiest], weights=weights[~is_busiest]) >= 1 / 2)


def _numbered(results: Results) -> Integers:
    """Each row's cluster, from 0. One without a tag is a cluster of its own."""
    return np.unique(results.clusters, return_inverse=True)[1]


def _two_way(results: Results, inputs: Integers) -> tuple[Floats, Floats]:
    """Least squares for value = option + input: each option's mean, and each row's input effect.

    The effects average 0 over the inputs, so the means are for all of them.
    """
    options, values, weights = results.actions, results.values, results.weights
    sizes = np.bincount(options, weights).clip(1e-300)
    input_sizes, effects = np.bincount(inputs, weights).clip(1e-300), np.zeros(inputs.max() + 1)
    means = np.bincount(options, weights * values) / sizes
    for _ in range(_SWEEPS):
        effects = np.bincount(inputs, weights * (values - means[options])) / input_sizes
        effects -= effects.mean()
        last, means = means, np.bincount(options, weights * (values - effects[inputs])) / sizes
        if np.abs(means - last).max() <= 1e-6 * np.ptp(means):
            break
    return means, effects[inputs]


def _at_one_time(results: Results, inputs: Integers) -> Results:
    """Without any drift. The order of the inputs is none, though hard ones may come last."""
    numbered, shifts = results.replace(actions=renumbered(results.actions)[1]), 0 * results.values
    for _ in range(_BACKFITS if results.batches[-1] else 0):
        effects = _two_way(numbered.replace(values=results.values - shifts), inputs)[1]
        if not (level := Level(numbered.replace(values=results.values - effects))).matters:
            break
        shifts = level.shifts
    nil = np.zeros(len(results), np.int64)
    return results.replace(values=results.values - shifts, times=nil, epochs=nil, offer_codes=nil)


def _once_each(results: Results, periods: Integers | None = None) -> Results:
    """The mean of each cluster's results for each option, or in each period, at its first time.

    If their contexts differ, they stay apart and share one result's weight.
    """
    cases = _keys(_numbered(results), results.actions)
    cases = keys = cases if periods is None else _keys(cases, periods)
    if results.contexts is not None:
        keys = _keys(cases, distinct(results.contexts)[1])
    sums = tally(keys, results.values, keys.max() + 1, results.counts)
    rows = np.sort(_firsts(keys))
    shares = sums.counts[keys] / np.bincount(cases, results.counts)[cases]
    return results.take(rows).replace(
        values=sums.means[keys[rows]],
        weights=np.where(results.clusters < 0, results.weights, shares)[rows],
        counts=sums.counts[keys[rows]],
    )


class Clusters(NamedTuple):
    by_period: Results
    """Each cluster once for each option in each period, so that a change can still show."""
    whole: Results
    """Each once for each option."""
    is_paired: bool
    """Whether the options are to be compared within them."""
    note: str

    def scanned(self) -> Results:
        """For the scan. Inputs may come by topic, so only the same input can show a change."""
        if not self.is_paired:
            return self.by_period
        results = self.by_period
        cases = _keys(_numbered(results), results.actions)
        means = tally(cases, results.values, cases.max() + 1, results.weights).means
        return results.replace(values=results.values - means[cases])

    def since(self, start: int) -> Results:
        """Each once for each option, from this row of `by_period`."""
        results = self.by_period.since(start)
        if self.is_paired:
            return _once_each(_at_one_time(results, _numbered(results)))
        return _once_each(results) if start else self.whole


def clusters_of(results: Results) -> Clusters | None:
    """Of a table by time whose actions number its options; None if no results share a cluster."""
    tags = results.tags
    if not usual_clusters(list(set[str]().union(*tags[results.is_tagged]))):
        return None
    inputs, users = (coded(tags.tolist(), find) for find in (input_heading, voter_heading))
    by_input, by_user = _repeats(inputs, results), _repeats(users, results)
    if by_user and not _keeps_to_an_option(users.codes, results.actions):
        # A user who meets every option, as a judge does, adds the same to each.
        by_user = not by_input and len(users.names) > _MOST_SEGMENTS
    if not (by_user or by_input):
        return None
    tag, codes, names = users if by_user else inputs
    results = results.replace(clusters=np.where(codes < len(names), codes, -codes))
    whole = _once_each(results)
    is_paired = not by_user and _are_shared(whole)
    note = f"The results have {len(names):,} values of the tag {tag!r}. Each counts once"
    note += ", and the options are compared within it." if is_paired else " for each option."
    periods = time_bins(results.positions, results.size, _PERIODS)[1]
    return Clusters(_once_each(results, periods), whole, is_paired, note)


class Pairing:
    """Options, numbered up to `size`, that are compared within the inputs that they shared."""

    def __init__(self, results: Results, size: int) -> None:
        inputs = _numbered(results)
        self._size, self._cells = size, cells_of(results, inputs, size)
        self.tried, places = renumbered(results.actions)
        results = results.replace(actions=places)
        self.means, effects = _two_way(results, inputs)
        """Of those `tried`, over all the inputs."""
        own = results.replace(values=results.values - effects).tally(len(self.tried))
        noise = own.rss.sum() / max(own.dof - inputs.max(), 1.0)
        self.merits = shrunk_means(self.means, noise / own.counts)[0]

    def contrasts(self, option: int) -> Contrasts:
        return contrasts(pairs(self._cells, option), self._size)
