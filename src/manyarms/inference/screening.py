"""What to know of results before averaging them: whether one is wild, and whether all are exact."""

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.inference.tally import GroupTally

# A wild result lies so many times the range of all the others beyond them. Of samples from
# Student's t with 2 degrees of freedom, about one in 500 has such a result.
_WILD, _FEWEST, _MOST_WILD = 10.0, 10, 3
# Noise is taken to be at least the range of the results over this.
_NOISES = 100.0


def wild_results(values: Floats) -> Integers:
    """The places of lone results far beyond all others. Large ones that recur are not wild."""
    found: list[int] = []
    rest = np.arange(len(values))
    while len(found) < _MOST_WILD and len(values) > _FEWEST:
        top, bottom = values.argmax(), values.argmin()
        for place in (top, bottom):
            others = np.delete(values, place)
            low, high = others.min(), others.max()
            if max(values[place] - high, low - values[place]) > _WILD * (high - low) > 0:
                break
        else:
            break
        found.append(rest[place])
        values, rest = others, np.delete(rest, place)
    return np.array(found, np.int64)


def is_lumpy(values: Floats) -> bool:
    """Whether results often tie, so that a run of equal ones is no sign of little noise."""
    return bool((values == np.median(values)).sum() >= max(len(values) / 4, 2))


def repeats_agree(results: GroupTally) -> bool:
    return bool(results.squares.max() <= 1e-18 * np.abs(results.means).max() ** 2)


def coincidence(results: GroupTally) -> float:
    """About the chance that noisy results would repeat as well as these; 1 if they do not.

    Results of few kinds prove nothing, nor do any among which is the nil of a lost sale.
    """
    counts, means, _ = results
    kinds, places, sizes = np.unique(means, return_inverse=True, return_counts=True)
    if len(kinds) < _FEWEST or not means.all() or not repeats_agree(results):
        return 1.0
    chances = sizes[places] / len(means)
    if len(kinds) == len(means):
        # Results with many figures agree by chance only as often as their finest step allows.
        chances = np.minimum(chances, _NOISES * np.diff(kinds).min() / np.ptp(kinds))
    return float((chances ** np.minimum(counts - 1, 3)).prod())
