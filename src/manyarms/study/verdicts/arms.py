"""The best of finitely many arms."""

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.core.text import cell_text, counted
from manyarms.inference.arms import Comparison
from manyarms.inference.optimum import merits
from manyarms.inference.regression import Regression
from manyarms.inference.sequential import contrasts, pairs, results_to_decide
from manyarms.inference.sites import unit_columns
from manyarms.inference.stretches import Timeline
from manyarms.inference.tally import renumbered
from manyarms.linear.spaces import Arms
from manyarms.study.replica import Replica
from manyarms.study.verdicts.base import (
    Evidence,
    Modeller,
    Question,
    Verdict,
    no_standings,
    standings_frame,
)
from manyarms.study.verdicts.record import TOO_FEW, Record, some_of

if TYPE_CHECKING:
    import pandas as pd

_SURE = 0.99
_FEW = 5


def _offer_codes(offers: Any) -> tuple[Integers, Flags]:
    """A number for each set on offer, and where it was one arm, so that the user chose."""
    codes, is_forced = np.zeros(len(offers), np.int64), np.zeros(len(offers), bool)
    if len(rows := np.flatnonzero(offers)):
        # The store gives equal lists as one object, so most logs have few to look at.
        keys = np.fromiter(map(id, offers[rows].tolist()), np.int64, len(rows))
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        sets, known = [frozenset(each) for each in offers[rows[firsts]]], dict[Any, int]()
        found = [known.setdefault(each, len(known) + 1) if len(each) > 1 else 0 for each in sets]
        codes[rows] = np.array(found)[places]
        is_forced[rows] = codes[rows] == 0
    return codes, is_forced


class ArmFit:
    """Each array has an entry for every arm of the space, and higher is better."""

    def __init__(self, space: Any, evidence: Evidence) -> None:
        self.space, self.size = space, len(space)
        self.ever, places = renumbered(evidence.actions.astype(np.int64))
        self.record = record = Record(evidence, places)
        offers, is_forced = _offer_codes(evidence.offers)
        self.has_offers = bool(np.ptp(offers))
        timeline = Timeline(
            self.ever[record.places],
            record.values,
            record.moments,
            offers[record.order],
            np.searchsorted(np.sort(evidence.additions), evidence.times[record.order]),
            (evidence.asked & ~is_forced)[record.order],
        )
        self.comparison = Comparison(timeline, record.support)
        self.tried = self.comparison.tried
        self.results = self.spread(record.trials.counts, self.ever, 0)
        self.failures = np.bincount(evidence.failures.astype(np.int64), minlength=self.size)
        self.is_retired = np.isin(np.arange(self.size), evidence.retired)
        self.is_open = ~self.is_retired & (self.failures <= self.results)
        self.has_features = isinstance(space, Arms) and not space.unrelated

    def spread(self, values: Any, arms: Integers, default: float) -> Any:
        found = np.full(self.size, default)
        found[arms] = values
        return found

    def _ranked(self, scores: Floats) -> Integers:
        return np.lexsort((-scores, ~self.is_open, self.is_retired))

    @functools.cached_property
    def own_order(self) -> Integers:
        """The arms by their own results alone, best first."""
        if self.record.may_be_exact:
            return self._ranked(self.spread(self.record.trials.means, self.ever, -np.inf))
        return self._ranked(self.spread(-np.argsort(self.comparison.order), self.tried, -np.inf))

    @functools.cached_property
    def _regression(self) -> tuple[Regression, Floats, Floats]:
        units = unit_columns(self.space.features)
        sample = self.comparison.sample(units, np.zeros(units.shape[1], bool))
        model = Regression(sample._replace(exact=self.record.is_exact))
        return model, *model.predict_arms(units, self.tried)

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
            drift = self.comparison.levels.variances
            variances = variances + self.spread(drift, self.tried, drift.max())
            # An arm that has given one result again and again may yet give another.
            counts, _, squares = trials
            steady = np.where((counts >= _FEW) & (squares == 0), counts, np.inf)
            variances = np.maximum(variances, model.unseen(self.spread(steady, self.ever, np.inf)))
            risk = (1 - confidence) / 2 / (self.size if together else 1)
            means, lows, highs = support.clip(means), *model.intervals(means, variances, risk)
        else:
            lows, highs = self.comparison.intervals(confidence)
            means = self.spread(self.comparison.means, self.tried, np.nan)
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
        # A failure or two may be chance, so such an arm is still a rival.
        doubtful = ~self.is_open & ~self.is_retired & (self.failures <= self.results + 2)
        ranked = np.append(ranked, np.flatnonzero(doubtful))
        places = self.spread(np.arange(len(self.tried)), self.tried, -1)[ranked]
        if (places < 0).any() or len(self.record.wild):
            return math.nan
        leaders, rivals = places[: question.top], places[question.top :]
        cells, risk = self.comparison.cells, 1 - question.confidence
        return results_to_decide(cells, leaders, rivals, len(self.tried), question.tolerance, risk)

    def gaps(self, arm: int, risk: float) -> tuple[Floats, Floats, Floats]:
        """How far this arm is ahead of each, with confidence sequences; NaN if they never met."""
        gaps, lows, highs = (np.full(self.size, each) for each in (np.nan, -np.inf, np.inf))
        if arm in self.tried:
            met = pairs(self.comparison.cells, int(np.searchsorted(self.tried, arm)))
            found = contrasts(met, len(self.tried))
            gaps[self.tried] = np.where(found.information > 0, found.gaps, np.nan)
            lows[self.tried], highs[self.tried] = found.intervals(risk)
            gaps[arm] = lows[arm] = highs[arm] = 0.0
        span = self.record.support.high - self.record.support.low
        return gaps, lows.clip(-span), highs.clip(None, span)


class BestArm(Modeller[ArmFit]):
    can_list = True

    def fit(self, evidence: Evidence) -> ArmFit:
        return ArmFit(self.space, evidence)

    def stops(self, policy: Any) -> bool:
        return bool(getattr(policy, "identify", False))

    def is_decided(self, evidence: Evidence, learner: Replica, question: Question) -> bool:
        return self.fitted(evidence).remaining(question) == 0

    def _label(self, arm: int) -> str:
        return repr(self.codec.name(arm))

    def _some(self, arms: Integers) -> str:
        return some_of(map(self._label, arms.tolist()), len(arms))

    def verdict(self, evidence: Evidence, learner: Replica, question: Question) -> Verdict:
        fit = self.fitted(evidence)
        remaining = fit.remaining(question)
        order = fit.own_order if remaining == 0 else fit.order
        best = order[: question.top].tolist()
        # A model's interval is for its own choice, which the proof may have overruled.
        found = fit.estimates(question.confidence, together=best[0] != fit.order[0])
        estimate, low, high = (float(each[best[0]]) for each in fit.record.as_told(*found))
        notes = [*self._limits(fit, best[0]), *fit.record.notes, *self._circumstances(fit)]
        if remaining != 0:
            notes = [*self._rivals(fit, order, question), *notes]
        if not math.isfinite(high - low):
            notes.append(TOO_FEW)
        return Verdict(
            self.codec.name(best[0]),
            estimate,
            (low, high),
            question.confidence,
            len(evidence.values),
            decided=remaining == 0,
            remaining=_roughly(remaining),
            actions=list(map(self.codec.name, best)),
            notes=notes,
            label=", then ".join(map(self._label, best)),
        )

    def _rivals(self, fit: ArmFit, order: Integers, question: Question) -> list[str]:
        """Why it is not decided."""
        last, rivals = int(order[question.top - 1]), order[question.top : fit.is_open.sum()]
        untried, notes = rivals[fit.results[rivals] == 0], []
        rivals = rivals[fit.results[rivals] > 0]
        if not fit.record.is_exact and last in fit.tried:
            pairings = max(question.top * (fit.is_open.sum() - question.top), 2)
            gaps, lows, _ = fit.gaps(last, (1 - question.confidence) / pairings)
            if len(close := rivals[lows[rivals] < -question.tolerance]):
                notes.append(
                    f"There is no clear winner yet: {self._some(close)} may still be better."
                )
            if len(apart := rivals[np.isnan(gaps[rivals])]) and not fit.has_features:
                notes.append(
                    f"{self._label(last)} was never tried beside {self._some(apart)}, at one time "
                    "and under one offer, so a change of circumstances could pass for a difference."
                )
        if len(untried):
            notes.append(f"There are no results yet for {self._some(untried)}.")
        return notes

    def _limits(self, fit: ArmFit, best: int) -> list[str]:
        trials, results = fit.record.trials, int(fit.results[best])
        if not results:
            trial = int(trials.means.argmax())
            value = fit.record.evidence.sign * float(trials.means[trial])
            return [fit.record.untried_note("arm", self._label(int(fit.ever[trial])), value)]
        if results < _FEW and not fit.record.is_exact:
            return [f"{self._label(best)} has only {counted(results, 'result')}."]
        return []

    def _circumstances(self, fit: ArmFit) -> list[str]:
        notes, levels = fit.record.change_note(fit.comparison.start), fit.comparison.levels
        if levels.moved > _SURE:
            travel = fit.record.evidence.sign * levels.travel
            notes.append(
                "The results of all arms have drifted over time, and are now about "
                f"{cell_text(abs(travel))} {'higher' if travel > 0 else 'lower'} than at first. "
                "Arms are compared over the same stretches of time, and the estimates are for now."
            )
        if fit.has_offers:
            notes.append(
                "The arms on offer varied. Arms are compared under the same offers, and the "
                "estimates are for the whole mix of offers."
            )
        return notes

    def standings(self, evidence: Evidence) -> "pd.DataFrame":
        size = len(self.space)
        names = list(map(self.codec.name, range(size)))
        if not len(evidence.values):
            return no_standings(names).assign(retired=np.isin(range(size), evidence.retired))
        fit = self.fitted(evidence)
        found = fit.record.as_told(*fit.estimates(0.95, together=True))
        table = standings_frame(names, fit.results, *found)
        if evidence.control is not None:
            gaps, lows, highs = fit.gaps(
                self.codec.member(evidence.control), 0.025 / max(size - 1, 1)
            )
            lifts = fit.record.as_told(0.0 - gaps, 0.0 - highs, 0.0 - lows)
            table["lift"], table["lift_low"], table["lift_high"] = lifts
        if fit.failures.any():
            table["failures"] = fit.failures
        table["retired"] = fit.is_retired
        order = fit.own_order if fit.remaining(Question(0.95, 0.0, 1)) == 0 else fit.order
        return table.iloc[order].reset_index(drop=True)


def _roughly(count: float) -> int | None:
    """To two figures, which is all that a forecast has."""
    return int(float(f"{math.ceil(count):.2g}")) if 0 < count < 1e15 else None
