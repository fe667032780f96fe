"""A Bradley-Terry posterior that follows each result, and is fitted afresh now and then."""

from typing import NamedTuple

import numpy as np

from manyarms.acquisition.schedule import RefitSchedule
from manyarms.core.arrays import Fields, Floats, Integers, fields
from manyarms.core.jit.compilation import compiled
from manyarms.inference.duels.betting import HeadToHead, fitted
from manyarms.models.bradley_terry import USUAL_SD
from manyarms.models.logistic import logistic

_FIRST_FIT, _SCHEDULE = 30, RefitSchedule(growth=0.4)
# A duel that seems to hold nearly all that is known of a gap is taken back by fitting afresh.
_LEAST_KEPT = 0.1


@compiled
class OnlineBradleyTerry(NamedTuple):
    """An extended Kalman filter.

    What a duel takes from the covariance does not depend on its result, so that part is done
    when the duel is asked for. Later asks then look elsewhere.
    """

    mean: Floats  # (K,)
    covariance: Floats  # (K, K)
    waiting: Integers  # (K, K) duels in the covariance that have no result yet
    tried: Floats  # (K,) each item's duels, with those that are waiting
    learned: Integers  # (1,) results
    column: Floats  # (K,) scratch
    last_fit: Fields  # from the last fit

    def dispersion(self) -> float:
        return float(self.last_fit[0]["dispersion"])

    def chance(self, first: int, second: int) -> float:
        """Without the seat's help."""
        return logistic(self.mean[first] - self.mean[second])

    def variance(self, item: int, other: int) -> float:
        """Of the gap between the two."""
        both = self.covariance[item, item] + self.covariance[other, other]
        variance: float = max(both - 2.0 * self.covariance[item, other], 1e-12)
        return variance

    def awaited(self, item: int, other: int) -> int:
        both_seats: int = self.waiting[item, other] + self.waiting[other, item]
        return both_seats

    def expect(self, first: int, second: int, duels: int) -> None:
        """Count one duel as awaited, or with -1 take it back."""
        items, chance = len(self.mean), self.chance(first, second)
        for item in range(items):
            self.column[item] = self.covariance[first, item] - self.covariance[second, item]
        information = duels * chance * (1.0 - chance) / self.dispersion()
        kept = 1.0 + information * (self.column[first] - self.column[second])
        if kept < _LEAST_KEPT:
            self.last_fit[0]["next_fit"] = 0
        else:
            for item in range(items):
                share = information / kept * self.column[item]
                for other in range(items):
                    self.covariance[item, other] -= share * self.column[other]
        self.waiting[first, second] += duels
        self.tried[first] += duels
        self.tried[second] += duels

    def learn(self, first: int, second: int, score: float) -> None:
        if self.waiting[first, second] == 0:
            self.expect(first, second, 1)
        self.waiting[first, second] -= 1
        self.learned[0] += 1
        log_odds = self.mean[first] - self.mean[second] + self.last_fit[0]["seat"]
        surprise = (score - logistic(log_odds)) / self.dispersion()
        for item in range(len(self.mean)):
            pull = self.covariance[first, item] - self.covariance[second, item]
            self.mean[item] += surprise * pull

    def is_stale(self) -> bool:
        return bool(self.learned[0] >= self.last_fit[0]["next_fit"])

    def refit(self, results: HeadToHead) -> None:
        """This forgets the waiting duels, so that abandoned ones leave no lasting mark."""
        fit, items = fitted(results), len(self.mean)
        self.mean[:], self.covariance[:] = fit.mean, fit.covariance[:items, :items]
        games = results.counts @ np.ones(3)
        self.tried[:], self.waiting[:] = games.sum(axis=0) + games.sum(axis=1), 0
        next_fit = max(self.learned[0] + _SCHEDULE.interval(self.learned[0]), _FIRST_FIT)
        self.last_fit[0] = fit.seat, fit.dispersion, next_fit


def online_bradley_terry(items: int) -> OnlineBradleyTerry:
    return OnlineBradleyTerry(
        mean=np.zeros(items),
        covariance=USUAL_SD**2 * np.eye(items),
        waiting=np.zeros((items, items), np.int64),
        tried=np.zeros(items),
        learned=np.zeros(1, np.int64),
        column=np.zeros(items),
        last_fit=fields(seat=0.0, dispersion=1.0, next_fit=_FIRST_FIT),
    )
