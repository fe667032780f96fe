"""What to know of results before averaging them: whether one is wild, and whether all are exact."""

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.inference.tally import Tally

# A wild result lies so many times the range of all the others beyond them. Of samples from
# Student's t with 2 degrees of freedom, about one in 500 has such a result.
_WILD, _FEWEST, _MOST_WILD = 10.0, 10, 3
_COINCIDENCE = 1e-3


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


def repeats_agree(results: Tally) -> bool:
    return bool(results.squares.max() <= 1e-18 * np.abs(results.means).max() ** 2)


def look_exact(results: Tally) -> bool:
    """Whether the repeats agree more than chance would have it, given how values recur at large.

    Results of nil among others are what a sale or no sale gives, so they prove nothing.
    """
    counts, means, _ = results
    if results.freedom < 2 or not repeats_agree(results) or not means.all():
        return False
    _, kinds, sizes = np.unique(means, return_inverse=True, return_counts=True)
    # A point's first repeat may agree by chance; once that is seen, later ones add little.
    chances = np.where(counts > 1, sizes[kinds] / len(means), 1.0) ** np.minimum(counts - 1, 3)
    return bool(len(sizes) >= _FEWEST and chances.prod() < _COINCIDENCE)
