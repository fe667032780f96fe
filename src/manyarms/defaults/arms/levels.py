"""What all arms share. A result is y = arm + level + noise, with a level for each row of a table.

The table has a row for all that came before the last change, and one for each set on offer since.
The level is the state of a Kalman filter that is constant between changes and diffuse at each (West
and Harrison, 1986). Its update is then two-way least squares on the table.
"""

import numpy as np

from manyarms.core.arrays import Floats
from manyarms.data.tally import GroupTally
from manyarms.inference.changes import find_change, paired
from manyarms.inference.stretches import Cells

# The rows for earlier results, and for the full set of arms with any sets too rare to keep a row.
PAST, FULL = 0, 1
# A level counts once it is this many standard errors from nil.
_SIGNIFICANT = 2.0
_DIFFUSE = 1e-6


def fitted_levels(table: GroupTally, noise_sd: float) -> Floats:
    """Each row's from the busiest present one's, shrunk by the garrote (Breiman, 1995)."""
    counts, means, _ = table
    levels, sizes = np.zeros(len(counts)), counts.sum(axis=1)
    if not noise_sd:
        return levels
    shares = counts / np.maximum(counts.sum(axis=0), _DIFFUSE)
    scores = (counts * (means - (shares * means).sum(axis=0))).sum(axis=1)
    free = np.arange(len(sizes)) != FULL + sizes[FULL:].argmax()
    information = np.diag(sizes + _DIFFUSE) - shares @ counts.T
    covariance = np.linalg.inv(information[np.ix_(free, free)])
    found = covariance @ scores[free]
    thresholds = (_SIGNIFICANT * noise_sd) ** 2 * covariance.diagonal()
    levels[free] = found * (1 - thresholds / np.maximum(found**2, thresholds))
    return levels


def without_levels(table: GroupTally, levels: Floats) -> GroupTally:
    """Each arm's results from all the rows."""
    counts, means = table.counts, table.means - levels[:, None]
    totals = counts.sum(axis=0)
    averages = (counts / np.where(totals > 0, totals, 1.0) * means).sum(axis=0)
    return GroupTally(totals, averages, (table.rss + counts * (means - averages) ** 2).sum(axis=0))


def gaps_have_changed(table: GroupTally) -> bool:
    """Whether the arms did not move together at the last change, by the verdicts' own test."""
    rows, arms = np.nonzero(table.counts >= 1)
    if not len(rows):
        return False
    results = GroupTally(*(each[rows, arms] for each in table))
    cells = Cells(rows, arms, results, np.minimum(rows, FULL), 0.0)
    return bool(find_change(2, paired(cells, table.counts.shape[1])))
