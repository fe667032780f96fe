"""Whether the same action always gives the same result.

That is declared, or shown by repeats that the study asked for. A repeat in an imported table may
be a copied row, so it proves nothing. Where neither holds, a model's fitted noise just gets small.
"""

from enum import IntEnum

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.data.tally import GroupTally

# Repeats agree if they differ by no more than rounding: these shares of the usual gap between the
# options, and of their own size.
_OF_GAPS, _OF_SIZE = 1e-9, 1e-14
# Values are fine if there are so many kinds, and this share of the options has one of its own.
_FINE_KINDS, _FINE_SHARE = 6, 0.8
# Repeats of coarser values often agree by chance. So many are believed, and only for so long.
_COARSE_REPEATS, _COARSE_TRUST = 3, 500
# One repeat is proof if noise of a hundredth of the range would have agreed with a chance of 0.005.
_PROOF_KINDS, _FINEST_STEP = 10, 0.005 / 100


class Exactness(IntEnum):
    NOISY = 0
    UNTESTED = 1  # a repeat may yet show that results are exact
    LIKELY = 2  # enough to name the best trial, but more repeats are needed
    PRESUMED = 3  # enough to try no option twice, but not to drop the interval
    SHOWN = 4

    @property
    def wants_repeats(self) -> bool:
        return self in (Exactness.UNTESTED, Exactness.LIKELY)


def repeats_agree(means: Floats, rss: Floats, dof: Floats) -> bool:
    """Of each option: its mean, and the residual sum of squares with its degrees of freedom."""
    if not rss.any():
        return True
    if rss.max() > dof.max() * (2 * _OF_GAPS * np.abs(means).max()) ** 2:
        return False
    rounding = _OF_GAPS * np.median(np.abs(means - np.median(means))) + _OF_SIZE * np.abs(means)
    return bool((rss <= dof * rounding**2).all())


def has_fine_values(means: Floats) -> bool:
    """Whether options seldom tie, so that equal results at one option are no coincidence."""
    return len(np.unique(means)) >= max(_FINE_KINDS, _FINE_SHARE * len(means))


def exactness(
    means: Floats, rss: Floats, dof: Floats, asked_repeats: float, declared: bool
) -> Exactness:
    """From the tried options, as for `repeats_agree`, and the repeats that the study asked for."""
    if not repeats_agree(means, rss, dof):
        return Exactness.NOISY
    if declared:
        return Exactness.SHOWN
    kinds, repeats = np.unique(means), min(asked_repeats, float(dof.sum()))
    if len(kinds) <= 2:
        return Exactness.NOISY
    is_fine = has_fine_values(means)
    if repeats < (1 if is_fine else _COARSE_REPEATS):
        return (
            Exactness.LIKELY if repeats >= 1 and len(kinds) >= _PROOF_KINDS else Exactness.UNTESTED
        )
    # A nil may be a lost sale, beside which any price that sells repeats exactly.
    if len(kinds) >= _PROOF_KINDS and means.all():
        has_many_digits = is_fine and np.diff(kinds).min() < _FINEST_STEP * np.ptp(kinds)
        if has_many_digits or repeats >= _COARSE_REPEATS:
            return Exactness.SHOWN
    is_trusted = is_fine or len(means) + repeats < _COARSE_TRUST
    return Exactness.PRESUMED if is_trusted else Exactness.NOISY


def repeat_rows(options: Integers) -> Flags:
    """The results of an option that had one before."""
    firsts = np.zeros(options.max() + 1, np.int64)
    firsts[options[::-1]] = np.arange(len(options))[::-1]
    is_repeat: Flags = firsts[options] != np.arange(len(options))
    return is_repeat


def copied_rows(options: Integers, asked: Flags, tally: GroupTally) -> Flags:
    """The imported results that look like copies, and would pass for an absence of noise.

    A slip doubles a row, or repeats a whole table. A longer series at one option is replication.
    """
    if tally.rss.any() or not tally.dof or not has_fine_values(tally.means):
        return np.zeros(len(options), bool)
    is_slip = tally.counts <= max(2, np.median(tally.counts))
    copies: Flags = repeat_rows(options) & ~asked & is_slip[options]
    return copies


def is_zero_inflated(values: Floats, tally: GroupTally) -> bool:
    """Whether results often tie, so that a run of equal ones is no sign of little noise."""
    if not tally.rss.any() and has_fine_values(tally.means):
        return False
    return bool((values == np.median(values)).sum() >= max(len(values) / 4, 2))
