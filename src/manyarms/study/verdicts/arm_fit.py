"""What the results say of each of finitely many arms."""

import functools
import math
from collections.abc import Sized
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.inference.arms import ArmComparison
from manyarms.inference.sequential import (
    contrasts,
    may_decide,
    pairs,
    results_to_decide,
    risk_of_a_pair,
)
from manyarms.inference.stretches import Timeline
from manyarms.inference.surfaces.optimum import merits
from manyarms.inference.surfaces.regression import Regression
from manyarms.inference.tally import renumbered
from manyarms.linear.spaces import Arms
from manyarms.models.coordinates import feature_coordinates
from manyarms.study.verdicts.base import Evidence, Question
from manyarms.study.verdicts.record import Record

FEW = 5
Number = TypeVar("Number", np.int64, np.float64)


def _offer_codes(offers: NDArray[np.object_]) -> tuple[Integers, Flags]:
    """A number for each set on offer, and where it was one arm, so that the user chose."""
    codes, is_forced = np.zeros(len(offers), np.int64), np.zeros(len(offers), bool)
    if len(rows := np.flatnonzero(offers)):
        # The store gives equal lists as one object, so most logs have few to look at.
        keys = np.fromiter(map(id, offers[rows].tolist()), np.int64, len(rows))
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        sets, known = (
            [frozenset(each) for each in offers[rows[firsts]]],
            dict[frozenset[object], int](),
        )
        found = [known.setdefault(each, len(known) + 1) if len(each) > 1 else 0 for each in sets]
        codes[rows] = np.array(found)[places]
        is_forced[rows] = codes[rows] == 0
    return codes, is_forced


class ArmFit:
    """Each array has an entry for every arm of the space, and higher is better."""

    def __init__(self, space: Arms | Sized, evidence: Evidence, control: int | None) -> None:
        self.space, self.size, self.control = space, len(space), control
        self.ever, places = renumbered(evidence.actions.astype(np.int64))
        self.record = record = Record(evidence, places)
        offers, is_forced = _offer_codes(evidence.offers)
        self.has_offers = bool(np.ptp(offers))
        self._timeline = Timeline(
            self.ever[record.places],
            record.values,
            record.moments,
            offers[record.order],
            np.searchsorted(np.sort(evidence.additions), evidence.times[record.order]),
            (evidence.asked & ~is_forced)[record.order],
        )
        self.comparison = ArmComparison(self._timeline.since(record.recent), record.support)
        self.tried = self.comparison.tried
        self.results = self.spread(record.trials.counts, self.ever, 0)
        self.failures = np.bincount(evidence.failures.astype(np.int64), minlength=self.size)
        self.is_retired = np.isin(np.arange(self.size), evidence.retired)
        self.is_open = ~self.is_retired & (self.failures <= self.results)
        # A failure or two may be chance, so such an arm is still a rival.
        self.is_contender = ~self.is_retired & (self.failures <= self.results + 2)

    def _columns(self, comparison: ArmComparison) -> Integers:
        return self.spread(np.arange(len(comparison.tried)), comparison.tried, -1)

    def spread(self, values: NDArray[Number], arms: Integers, default: float) -> NDArray[Number]:
        found = np.full_like(values, default, shape=self.size)
        found[arms] = values
        return found

    def _ranked(self, scores: Floats) -> Integers:
        return np.lexsort((-scores, ~self.is_open, self.is_retired))

    @functools.cached_property
    def own_order(self) -> Integers:
        """The arms by their own results alone, best first."""
        if self.record.may_be_exact:
            return self._ranked(self.spread(self.record.trials.means, self.ever, -np.inf))
        return self._ranked(
            self.spread(-np.argsort(self.comparison.order).astype(float), self.tried, -np.inf)
        )

    @functools.cached_property
    def _places(self) -> tuple[Floats, Flags]:
        """Where the default policy too takes the arms to lie, and which axes are categories."""
        assert isinstance(self.space, Arms)
        found = feature_coordinates(self.space.features, False, self.space.one_hot)
        return found.points, found.unordered

    @property
    def has_features(self) -> bool:
        is_related = isinstance(self.space, Arms) and not self.space.unrelated
        return is_related and self._places[0].size > 0

    @functools.cached_property
    def _regression(self) -> tuple[Regression, Floats, Floats]:
        sample = self.comparison.sample(*self._places)
        model = Regression(sample._replace(exact=self.record.is_exact))
        return model, *model.predict_arms(self._places[0], self.tried)

    @property
    def order(self) -> Integers:
        if self.record.may_be_exact or not self.has_features:
            return self.own_order
        return self._ranked(merits(*self._regression[1:]))

    def estimates(self, confidence: float, together: bool) -> tuple[Floats, Floats, Floats]:
        """With their intervals. A model's hold for the arm that it picks, or else `together`."""
        support, trials = self.record.support, self.record.trials
        if self.has_features:
            model, means, variances = self._regression
            risk = (1 - confidence) / 2 / (self.size if together else 1)
            drift = self.comparison.now.levels.variances
            variances = variances * model.tail_factors(self.results, risk)
            variances += self.spread(drift, self.tried, drift.max())
            # An arm that has given one result again and again may yet give another.
            counts, _, squares = trials
            steady = np.where((counts >= FEW) & (squares == 0), counts, np.inf)
            variances = np.maximum(variances, model.unseen(self.spread(steady, self.ever, np.inf)))
            means, lows, highs = support.clip(means), *model.intervals(means, variances, risk)
            best = self.order[:1]
            rows = model.rows(self.size, self.tried)[best]
            if not together and (rows[0] >= 0 or best[0] not in self.tried):
                lows[best] = lows[best].clip(
                    None, model.least(self._places[0][best[0]], rows, risk)
                )
        else:
            lows, highs = self.comparison.intervals(confidence)
            means = self.spread(self.comparison.now.means, self.tried, np.nan)
            lows = self.spread(lows, self.tried, support.low)
            highs = self.spread(highs, self.tried, support.high)
        if self.record.is_exact:
            means[self.ever] = lows[self.ever] = highs[self.ever] = trials.means
        return means, lows, highs

    def remaining(self, question: Question) -> float:
        """Until the first of `own_order` are proved the best: 0 if they are, NaN if unknown."""
        ranked = self.own_order[: self.is_open.sum()]
        if len(ranked) < question.top:
            return math.nan
        if self.record.evidence.exact and self.record.is_exact:
            return float((self.results[ranked] == 0).sum())
        arms = np.append(ranked, np.flatnonzero(self.is_contender & ~self.is_open))
        needed = self._to_prove(self.comparison, arms, question)
        if not self.record.recent:
            return needed
        # A sliding window gets no larger, and given enough looks it would prove anything.
        is_proved = needed == 0 and self._to_prove(self._whole, arms, question) == 0
        return 0.0 if is_proved else math.nan

    @functools.cached_property
    def _whole(self) -> ArmComparison:
        return ArmComparison(self._timeline, self.record.support)

    def _to_prove(self, comparison: ArmComparison, arms: Integers, question: Question) -> float:
        places = self._columns(comparison)[arms]
        if (places < 0).any() or len(self.record.wild):
            return math.nan
        leaders, rivals = places[: question.top], places[question.top :]
        terms = len(comparison.tried), question.tolerance
        needed = results_to_decide(
            comparison.cells, leaders, rivals, *terms, 1 - question.confidence
        )
        if self.control is None or self.control not in arms:
            return needed
        # The lifts are held to a smaller risk, and a decision must not claim more than they show.
        control = places[arms == self.control]
        leaders, rivals = (control, rivals) if control[0] in leaders else (leaders, control)
        risk = self.risk_of_a_lift(question.confidence) / risk_of_a_pair(
            1.0, len(leaders), len(rivals)
        )
        return max(needed, results_to_decide(comparison.cells, leaders, rivals, *terms, risk))

    def risk_of_a_lift(self, confidence: float) -> float:
        """Of each end of each."""
        return (1 - confidence) / 2 / max(self.size - 1, 1)

    def is_decided(self, question: Question) -> bool:
        """A run asks often, and most looks can say no without ranking the arms."""
        places, risk = self._columns(self.comparison)[self.is_contender], 1 - question.confidence
        terms = places, question.top, len(self.tried), question.tolerance, risk
        is_possible = self.record.is_exact or (
            (places >= 0).all() and may_decide(self.comparison.cells, *terms)
        )
        return bool(is_possible) and self.remaining(question) == 0

    def gaps(self, arm: int, risk: float) -> tuple[Floats, Floats, Floats]:
        """How far this arm is ahead of each, with confidence sequences; NaN if they never met."""
        gaps, lows, highs = (np.full(self.size, each) for each in (np.nan, -np.inf, np.inf))
        if self.record.evidence.exact and self.record.is_exact and arm in self.ever:
            means = self.spread(self.record.trials.means, self.ever, np.nan)
            gaps = means[arm] - means
            lows[self.ever] = highs[self.ever] = gaps[self.ever]
        elif arm in self.tried:
            met = pairs(self.comparison.cells, int(np.searchsorted(self.tried, arm)))
            found = contrasts(met, len(self.tried))
            gaps[self.tried] = np.where(found.information > 0, found.gaps, np.nan)
            lows[self.tried], highs[self.tried] = found.intervals(risk)
            gaps[arm] = lows[arm] = highs[arm] = 0.0
        span = self.record.support.high - self.record.support.low
        return gaps, lows.clip(-span), highs.clip(None, span)
