"""Each arm's results within each set on offer, less what all arms share."""

import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Fields, Flags, Floats, Integers, fields
from manyarms.core.jit.compilation import compiled, kernel
from manyarms.core.jit.lanes import lanes, total, where
from manyarms.core.jit.native import NativeCall
from manyarms.data.outliers import Quarantine, empty_quarantine
from manyarms.defaults.arms.drift import PRECISE, SETTLING, Drift, no_drift
from manyarms.models.algebra import first_largest

_MOST_OFFERS, _MOST_CELLS = 16, 2**15
# It takes a few results to notice a change. So many of the last are then taken back.
_UNDONE = 16
# An arm with fewer results was often replayed for its luck, and its fall is no sign of a change.
_SETTLED = 32.0
# For so many results after a change, only the anchor counts: the arm that was best known before it.
_ANCHORED = 128
# The noise must be known from this many repeats before a change is looked for.
_FEWEST_REPEATS = 20.0
# An offer's offset counts once it is this many standard errors from nil.
_SIGNIFICANT = 2.0
_FORGOTTEN = 1e-6


@kernel
def offer_key(available: Flags) -> int:
    """0 if all arms are on offer, and else a hash of those that are not."""
    missing = key = 0
    for arm in lanes(len(available)):
        missing += total(where(available[arm], 0, 1))
    for arm in lanes(len(available) if missing else 0):
        mixed = (arm + 1) * 40_503 % 1_000_003
        key += total(where(available[arm], 0, 1 + mixed * mixed * mixed % 999_983))
    return int(key)


class Summary(NamedTuple):
    counts: Floats  # (K,)
    means: Floats  # (K,)
    rss: Floats  # (K,)


@compiled
class OfferTally(NamedTuple):
    """Row 0 is for the full set of arms, and for sets that are too rare to keep a row.

    Rewards are measured from `origin`.
    """

    keys: Integers  # (S,)
    visits: Floats  # (S,)
    offsets: Floats  # (S,) as of the last summary
    counts: Floats  # (S, K)
    means: Floats  # (S, K)
    rss: Floats  # (K,)
    totals: Floats  # (K,) the counts of all rows
    quarantine: Quarantine  # further results, each at a row and an arm
    drift: Drift
    recent: Floats  # (_UNDONE, 4) the last rows, arms, values and weights
    place: Floats  # (2,) scratch
    sums: Fields

    def row_of(self, key: int) -> int:
        for row in range(self.sums[0]["rows"]):
            if self.keys[row] == key:
                return row
        return 0

    def visit(self, key: int) -> int:
        """The row of this offer, for which the least visited may have to make way."""
        row, sums = self.row_of(key), self.sums[0]
        if key != 0 and row == 0:
            if sums["rows"] < len(self.keys):
                row = sums["rows"]
                sums["rows"] += 1
            else:
                row = self._vacated()
            self.keys[row], self.visits[row], self.offsets[row] = key, 0.0, self.offsets[0]
        self.visits[row] += 1.0
        return row

    def make_rows(self, keys: list[int], places: Integers, memory: float) -> Integers:
        """The row of each result, given its offer's place among `keys`. The commonest get rows."""
        rows, counts = np.zeros(len(keys), np.int64), np.bincount(places, minlength=len(keys))
        for place in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
            if self.sums[0]["rows"] < len(self.keys):
                rows[place] = self.visit(keys[place])
            self.visits[rows[place]] += memory * counts[place] / len(places)
        return rows[places]

    def _vacated(self) -> int:
        """The least visited row, whose results have moved to row 0."""
        row = 1
        for other in range(2, len(self.keys)):
            row = other if self.visits[other] < self.visits[row] else row
        for arm in range(len(self.totals)):
            count = self.counts[row, arm]
            if count > 0.0:
                self.totals[arm] -= count
                self._add(0, arm, self.means[row, arm] - self.offsets[row] + self.offsets[0], count)
                self.counts[row, arm] = 0.0
                self.means[row, arm] = 0.0
        for last in range(_UNDONE):
            if self.recent[last, 0] == row:
                self.recent[last, 3] = 0.0
        for slot in range(len(self.quarantine.places)):
            if self.quarantine.places[slot, 0] == row:
                self.quarantine.places[slot, 0] = 0.0
        return row

    def noise_sd(self) -> float:
        """0 until it is known."""
        sums = self.sums[0]
        known = sums["dof"] >= _FEWEST_REPEATS and sums["rss"] > 0.0
        return math.sqrt(sums["rss"] / sums["dof"]) if known else 0.0

    def arrive(self, ask: int) -> None:
        """The next result is that of the ask with this number.

        Clicks come at once, and their absence when tickets expire. Such runs would pass for a
        change, so none is looked for while results are far out of order.
        """
        sums = self.sums[0]
        overtaken = sums["latest_ask"] - ask
        if overtaken > _UNDONE:
            sums["disordered_until"] = max(
                sums["disordered_until"], sums["results"] + 2 * overtaken
            )
        sums["latest_ask"] = max(sums["latest_ask"], ask)

    def record(self, row: int, arm: int, reward: float) -> tuple[float, float]:
        """The result as the arm's model should see it, and its weight."""
        sums, noise_sd = self.sums[0], self.noise_sd()
        sums["results"] += 1
        value = reward - float(self.drift.level[0]["offset"])
        weight, count = self.drift.share(), float(self.counts[row, arm])
        residual = value - sums["origin"] - self.means[row, arm]
        if noise_sd > 0.0 and self._shows_a_change(arm, residual, count, noise_sd):
            sums["changes"] += 1
            self._undo()
            sums["anchor"], sums["changed_at"] = first_largest(self.totals), sums["results"]
            return 0.0, 0.0
        if weight == 0.0:
            return 0.0, 0.0
        self.place[0], self.place[1] = row, arm
        self.quarantine.add(self.place, value, weight)
        for _ in range(self.quarantine.ready()):
            slot = self.quarantine.release()
            self._count(slot)
        return self.quarantine.fence().winsorised(value) - self.offsets[row], weight

    def _count(self, slot: int) -> None:
        """A result that the quarantine has released."""
        sums, quarantine = self.sums[0], self.quarantine
        if not sums["has_origin"]:
            sums["origin"], sums["has_origin"] = quarantine.values[slot], 1
        last = self.recent[sums["results"] % _UNDONE]
        last[0], last[1] = quarantine.places[slot, 0], quarantine.places[slot, 1]
        last[2], last[3] = quarantine.values[slot] - sums["origin"], quarantine.weights[slot]
        self._add(int(last[0]), int(last[1]), last[2], last[3])

    def _shows_a_change(self, arm: int, residual: float, count: float, noise_sd: float) -> bool:
        """The result also measures the offset, if its arm's mean was known before the last change.

        An arm that is known from later results would only confirm the offset's error.
        """
        sums, precision = self.sums[0], self.drift.level[0]["precision"]
        is_anchor, is_late = arm == sums["anchor"], sums["results"] > sums["changed_at"] + _ANCHORED
        is_settling, is_known = precision < SETTLING, count >= _SETTLED
        stands_in = is_known and is_late and precision < PRECISE
        if count >= 1.0 and (is_settling or is_anchor or stands_in):
            self.drift.measure(residual, count, noise_sd)
        if is_settling or not is_known or sums["results"] <= sums["disordered_until"]:
            return False
        return bool(is_anchor or is_late) and self.drift.has_changed(residual, count, noise_sd)

    def fade(self, decay: float) -> None:
        for row in range(self.sums[0]["rows"]):
            self.visits[row] *= decay
            for arm in range(len(self.totals)):
                count = self.counts[row, arm] * decay
                self.counts[row, arm] = count if count > _FORGOTTEN else 0.0
        for arm in range(len(self.totals)):
            self.totals[arm] *= decay
            self.rss[arm] *= decay
        for last in range(_UNDONE):
            self.recent[last, 3] *= decay
        for slot in range(len(self.quarantine.weights)):
            self.quarantine.weights[slot] *= decay
        self.sums[0]["rss"] *= decay
        self.sums[0]["dof"] *= decay

    def _add(self, row: int, arm: int, value: float, weight: float) -> None:
        """Welford's update, which a negative weight reverses."""
        before, surprise = self.counts[row, arm], value - self.means[row, arm]
        after = before + weight if before + weight > _FORGOTTEN else 0.0
        self.counts[row, arm] = after
        self.totals[arm] += after - before
        step = surprise * (weight / after) if after else -self.means[row, arm]
        self.means[row, arm] += step
        if before and after:
            rss = max(surprise * surprise * weight * before / after, -self.rss[arm])
            self.rss[arm] += rss
            self.sums[0]["rss"] += rss
            self.sums[0]["dof"] += min(weight, 1.0)

    def _undo(self) -> None:
        # Any outliers are likely to be among those results.
        self.quarantine.sums[0]["held"] = 0
        for last in range(_UNDONE):
            row, arm = int(self.recent[last, 0]), int(self.recent[last, 1])
            self._add(row, arm, self.recent[last, 2], -self.recent[last, 3])
            self.recent[last, 3] = 0.0

    def summary(self) -> Summary:
        """Of each arm, in the rewards' own units. It renews `offsets`."""
        rows, origin = self.sums[0]["rows"], float(self.sums[0]["origin"])
        counts, means = self.counts[:rows].copy(), self.means[:rows].copy()
        rss = self.rss.copy()
        whole = self._replace(
            counts=counts, means=means, rss=rss, totals=self.totals.copy()
        )._replace(sums=self.sums.copy())
        for (row, arm), value, weight in zip(*self.quarantine.held(), strict=True):
            whole._add(int(row), int(arm), value - origin, weight)
        if rows == 1:
            return Summary(counts[0], means[0] + origin, rss)
        self.offsets[:rows] = _offsets(counts, means, self.noise_sd())
        means -= self.offsets[:rows, None]
        totals = counts.sum(axis=0)
        averages = (counts / np.where(totals > 0, totals, 1.0) * means).sum(axis=0)
        rss += (counts * (means - averages) ** 2).sum(axis=0)
        return Summary(totals, averages + origin, rss)


def _offsets(counts: Floats, means: Floats, noise_sd: float) -> Floats:
    """Each row's from the busiest, by two-way least squares and the non-negative garrote."""
    offsets, sizes = np.zeros(len(counts)), counts.sum(axis=1)
    if not noise_sd:
        return offsets
    shares = counts / np.maximum(counts.sum(axis=0), _FORGOTTEN)
    contrasts = (counts * (means - (shares * means).sum(axis=0))).sum(axis=1)
    free = np.arange(len(sizes)) != sizes.argmax()
    information = (np.diag(sizes + 1e-6) - shares @ counts.T)[np.ix_(free, free)]
    covariance = np.linalg.inv(information)
    found, thresholds = (
        covariance @ contrasts[free],
        (_SIGNIFICANT * noise_sd) ** 2 * covariance.diagonal(),
    )
    offsets[free] = found * (1 - thresholds / np.maximum(found**2, thresholds))
    return offsets


fade = NativeCall(OfferTally.fade)


@NativeCall
def record_all(
    tally: OfferTally, rows: Integers, arms: Integers, rewards: Floats, interval: int, decay: float
) -> None:
    """It fades by `decay` after each `interval` of results."""
    for index in range(len(arms)):
        tally.record(rows[index], arms[index], rewards[index])
        if (index + 1) % interval == 0:
            tally.fade(decay)


def new_tally(arms: int) -> OfferTally:
    rows = min(max(_MOST_CELLS // arms, 2), _MOST_OFFERS)
    return OfferTally(
        keys=np.zeros(rows, np.int64),
        visits=np.zeros(rows),
        offsets=np.zeros(rows),
        counts=np.zeros((rows, arms)),
        means=np.zeros((rows, arms)),
        rss=np.zeros(arms),
        totals=np.zeros(arms),
        quarantine=empty_quarantine(2),
        drift=no_drift(),
        recent=np.zeros((_UNDONE, 4)),
        place=np.zeros(2),
        sums=fields(
            rows=1,
            results=0,
            changes=0,
            anchor=0,
            changed_at=-_ANCHORED,
            latest_ask=0,
            disordered_until=0,
            has_origin=0,
            origin=0.0,
            rss=0.0,
            dof=0.0,
        ),
    )
