"""The running table of each arm's results: before the last change, and in each set on offer."""

import math
from typing import NamedTuple

import numpy as np

from manyarms.core.arrays import Fields, Flags, Floats, Integers, fields
from manyarms.core.jit.compilation import compiled, kernel
from manyarms.core.jit.lanes import lanes, total, where
from manyarms.core.jit.native import NativeCall
from manyarms.data.outliers import Quarantine, empty_quarantine
from manyarms.data.tally import GroupTally
from manyarms.defaults.arms.levels import (
    FULL,
    PAST,
    fitted_levels,
    gaps_have_changed,
    without_levels,
)
from manyarms.defaults.arms.monitor import KNOWN, RUN, Monitor, new_monitor

_MOST_OFFERS, _MOST_CELLS = 16, 2**15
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


@compiled
class OfferTally(NamedTuple):
    """A result passes the fence for outliers and then the test for a change, and may wait at each.

    Rewards are measured from `origin`.
    """

    keys: Integers  # (S,)
    visits: Floats  # (S,)
    arrivals: Integers  # (S,) results since the row began
    levels: Floats  # (S,) as of the last summary
    counts: Floats  # (S, K)
    means: Floats  # (S, K)
    rss: Floats  # (S, K)
    totals: Floats  # (K,) the counts of all rows
    quarantine: Quarantine  # each result's place is its row and its arm
    monitor: Monitor
    run: Floats  # (RUN, 4) the rows, arms, values and weights that may belong to a new level
    place: Floats  # (2,) scratch
    sums: Fields

    def row_of(self, key: int) -> int:
        for row in range(FULL, self.sums[0]["rows"]):
            if self.keys[row] == key:
                return row
        return FULL

    def visit(self, key: int) -> int:
        """The row of this offer, for which the least visited may have to make way."""
        row, sums = self.row_of(key), self.sums[0]
        if key != 0 and row == FULL:
            if sums["rows"] < len(self.keys):
                row = sums["rows"]
                sums["rows"] += 1
            else:
                row = self._vacated()
            self.keys[row], self.levels[row] = key, self.levels[FULL]
            self.visits[row] = self.arrivals[row] = 0
        self.visits[row] += 1.0
        return row

    def make_rows(self, keys: list[int], places: Integers, memory: float) -> Integers:
        """The row of each result, given its offer's place among `keys`. The commonest get rows."""
        rows, counts = np.full(len(keys), FULL), np.bincount(places, minlength=len(keys))
        for place in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
            if self.sums[0]["rows"] < len(self.keys):
                rows[place] = self.visit(keys[place])
            self.visits[rows[place]] += memory * counts[place] / len(places)
        return rows[places]

    def _vacated(self) -> int:
        """The least visited row, whose results have moved to the row `FULL`."""
        row = FULL + 1
        for other in range(FULL + 2, len(self.keys)):
            row = other if self.visits[other] < self.visits[row] else row
        shift = self.levels[FULL] - self.levels[row]
        for arm in range(len(self.totals)):
            count = self.counts[row, arm]
            if count > 0.0:
                self.totals[arm] -= count
                self._add(FULL, arm, self.means[row, arm] + shift, count)
                self.rss[FULL, arm] += self.rss[row, arm]
                self.counts[row, arm] = self.means[row, arm] = self.rss[row, arm] = 0.0
        for slot in range(RUN):
            if self.run[slot, 0] == row:
                self.run[slot, 0] = FULL
                self.run[slot, 2] += shift
        for slot in range(len(self.quarantine.places)):
            if self.quarantine.places[slot, 0] == row:
                self.quarantine.places[slot, 0] = FULL
        return row

    def has_offers(self) -> bool:
        return bool(self.sums[0]["rows"] > FULL + 1)

    def has_levels(self) -> bool:
        return bool(self.has_offers() or self.sums[0]["has_past"])

    def noise_variance(self) -> float:
        """0 until it is known."""
        sums = self.sums[0]
        return float(sums["rss"] / sums["dof"]) if sums["dof"] >= KNOWN else 0.0

    def record(self, row: int, arm: int, reward: float) -> float:
        """The result as the arms' model should see it."""
        sums, quarantine = self.sums[0], self.quarantine
        sums["results"] += 1
        self.arrivals[row] += 1
        self.place[0], self.place[1] = row, arm
        quarantine.add(self.place, reward, 1.0)
        for _ in range(quarantine.ready()):
            slot = quarantine.release()
            if not sums["has_origin"]:
                sums["origin"], sums["has_origin"] = quarantine.values[slot], 1
            held = self.run[sums["held"]]
            held[0], held[1] = quarantine.places[slot, 0], quarantine.places[slot, 1]
            held[2], held[3] = quarantine.values[slot] - sums["origin"], quarantine.weights[slot]
            sums["held"] += 1
            self._test(int(held[0]), int(held[1]), held[2])
            if sums["held"] == RUN or not self.monitor.suspects():
                self._count_run()
        return quarantine.fence().winsorised(reward) - float(self.levels[row])

    def _test(self, row: int, arm: int, value: float) -> None:
        """On the recursive residual (Brown, Durbin and Evans, 1975), which needs no model."""
        count, pooled = self.counts[row, arm], self.noise_variance()
        if pooled > 0.0 and count > 1.0:
            variance = max(pooled, self.rss[row, arm] / (count - 1.0)) * (1.0 + 1.0 / count)
            self.monitor.add((value - self.means[row, arm]) / math.sqrt(variance), count)

    def _count_run(self) -> None:
        for slot in range(self.sums[0]["held"]):
            held = self.run[slot]
            self._add(int(held[0]), int(held[1]), held[2], held[3])
        self.sums[0]["held"] = 0

    def _add(self, row: int, arm: int, value: float, weight: float) -> None:
        """Welford's update."""
        before, surprise = self.counts[row, arm], value - self.means[row, arm]
        if before + weight <= _FORGOTTEN:
            return
        share = weight / (before + weight)
        self.counts[row, arm] += weight
        self.totals[arm] += weight
        self.means[row, arm] += surprise * share
        if before:
            rss = surprise * surprise * before * share
            self.rss[row, arm] += rss
            self.sums[0]["rss"] += rss
            self.sums[0]["dof"] += min(weight, 1.0)

    def control(self, row: int, chosen: int, available: Flags, awaited: Integers) -> int:
        """The arm to play: the chosen one, unless its lead could be an effect of this row's level.

        The arm that is best known from other rows then shares the plays, until its upper bound from
        this row alone rules it out.
        """
        here, mean = self.counts[row, chosen], self.means[row, chosen]
        if not self.has_levels() or here < 2.0 or self.noise_variance() == 0.0:
            return chosen
        control, most = chosen, 1.0
        for arm in range(len(available)):
            if (
                available[arm]
                and arm != chosen
                and self.totals[arm] - self.counts[row, arm] >= most
            ):
                control, most = arm, self.totals[arm] - self.counts[row, arm]
        count = self.counts[row, control] + awaited[control]
        if control == chosen or count >= here + awaited[chosen]:
            return chosen
        if self.totals[chosen] - here < min(here, most):
            # The chosen arm is known mostly from this row, whose level may flatter it.
            bar = mean
        elif self.counts[PAST, control] > 0.0 and self.means[PAST, control] > mean:
            # It has fallen behind where the control was, and may have fallen alone.
            bar = self.means[PAST, control]
        else:
            return chosen
        square = 2.0 * self.noise_variance() * math.log(1.0 + self.visits[row]) / (count + 1e-9)
        seen = self.means[row, control] if self.counts[row, control] > 0.0 else mean
        return control if seen + math.sqrt(square) > bar else chosen

    def fade(self, decay: float) -> None:
        for row in range(self.sums[0]["rows"]):
            self.visits[row] *= decay
            for arm in range(len(self.totals)):
                count = self.counts[row, arm] * decay
                self.counts[row, arm] = count if count > _FORGOTTEN else 0.0
                self.rss[row, arm] *= decay
        for arm in range(len(self.totals)):
            self.totals[arm] *= decay
        for slot in range(RUN):
            self.run[slot, 3] *= decay
        for slot in range(len(self.quarantine.weights)):
            self.quarantine.weights[slot] *= decay
        self.sums[0]["rss"] *= decay
        self.sums[0]["dof"] *= decay

    def summary(self) -> GroupTally:
        """Of each arm, in the rewards' own units at the present level. It renews `levels`."""
        if self.monitor.state[0]["changed"]:
            self._close_period()
        table = self._with_waiting()
        if self.sums[0]["has_past"] and gaps_have_changed(table):
            self._forget_past()
            table = self._with_waiting()
        counts, means, rss = self._by_arm(table)
        return GroupTally(counts, means + self.sums[0]["origin"], rss)

    def _by_arm(self, table: GroupTally) -> GroupTally:
        if not self.has_levels():
            return GroupTally(*(each[FULL] for each in table))
        levels = fitted_levels(table, math.sqrt(self.noise_variance()))
        self.levels[: len(levels)] = levels
        return without_levels(table, levels)

    def _table(self) -> GroupTally:
        rows = self.sums[0]["rows"]
        return GroupTally(*(each[:rows].copy() for each in (self.counts, self.means, self.rss)))

    def _with_waiting(self) -> GroupTally:
        table, origin = self._table(), float(self.sums[0]["origin"])
        whole = self._replace(**table._asdict(), totals=self.totals.copy(), sums=self.sums.copy())
        whole._count_run()
        for (row, arm), value, weight in zip(*self.quarantine.held(), strict=True):
            whole._add(int(row), int(arm), value - origin, weight)
        return table

    def _close_period(self) -> None:
        """All that was counted joins the past. The run may straddle the change, and is left out."""
        columns = self.counts, self.means, self.rss
        for column, by_arm in zip(columns, self._by_arm(self._table()), strict=True):
            column[PAST], column[FULL:] = by_arm, 0.0
        self.arrivals[:] = self.sums["held"] = 0
        self.sums["has_past"], self.sums["changed_at"] = 1, self.sums["results"]
        self.monitor.reset()

    def _forget_past(self) -> None:
        self.counts[PAST] = self.means[PAST] = self.rss[PAST] = self.levels[:] = 0.0
        self.totals[:] = self.counts.sum(axis=0)
        self.sums["rss"], self.sums["dof"] = self.rss.sum(), self._table().dof
        self.sums["has_past"] = 0

    def record_all(
        self, rows: Integers, arms: Integers, rewards: Floats, interval: int, decay: float
    ) -> None:
        """It fades by `decay` after each `interval` of results."""
        done = 0
        while (done := _record_until_change(self, rows, arms, rewards, done, interval, decay)) > 0:
            self.summary()


fade = NativeCall(OfferTally.fade)


@NativeCall
def _record_until_change(
    tally: OfferTally,
    rows: Integers,
    arms: Integers,
    rewards: Floats,
    start: int,
    interval: int,
    decay: float,
) -> int:
    """The first result after an alarm, or 0 if there was none."""
    for index in range(start, len(arms)):
        tally.record(rows[index], arms[index], rewards[index])
        if (index + 1) % interval == 0:
            tally.fade(decay)
        if tally.monitor.state[0]["changed"]:
            return index + 1
    return 0


def new_tally(arms: int) -> OfferTally:
    rows = FULL + min(max(_MOST_CELLS // arms, 2), _MOST_OFFERS)
    return OfferTally(
        keys=np.zeros(rows, np.int64),
        visits=np.zeros(rows),
        arrivals=np.zeros(rows, np.int64),
        levels=np.zeros(rows),
        counts=np.zeros((rows, arms)),
        means=np.zeros((rows, arms)),
        rss=np.zeros((rows, arms)),
        totals=np.zeros(arms),
        quarantine=empty_quarantine(2),
        monitor=new_monitor(),
        run=np.zeros((RUN, 4)),
        place=np.zeros(2),
        sums=fields(
            rows=FULL + 1,
            results=0,
            held=0,
            changed_at=0,
            has_past=0,
            has_origin=0,
            origin=0.0,
            rss=0.0,
            dof=0.0,
        ),
    )
