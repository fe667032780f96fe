"""The best arm for one context, or for all of them together."""

import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from manyarms.core.arrays import Floats, Integers
from manyarms.inference.adjustment import Adjustment, Means
from manyarms.inference.drift import levels
from manyarms.inference.intervals import binary_noise, model_intervals
from manyarms.inference.local_level import LIKELY
from manyarms.inference.sequential import boundary
from manyarms.inference.stretches import Timeline
from manyarms.inference.surfaces.optimum import merits
from manyarms.inference.tally import renumbered, tally
from manyarms.models.contextual.fitting import ContextSample
from manyarms.models.contextual.hierarchy import arm_loadings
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

# An estimate with more of its variance from the prior is an extrapolation.
_GUESSED = 0.5
_FEWEST_TO_DECIDE = 30


class ContextFit:
    """A model of results with contexts, in which higher is better."""

    def __init__(
        self, evidence: Evidence, contexts: Floats, arms: Integers, loadings: Floats, numbers: int
    ) -> None:
        size = len(evidence.values)
        self.record = record = Record(evidence._replace(exact=False), np.arange(size))
        self.contexts, self.results = contexts, np.bincount(arms, minlength=len(loadings))
        weights = 0.5 ** (np.arange(size)[::-1] / (evidence.half_life or math.inf))
        sample = ContextSample(
            contexts[record.order], arms[record.order], record.values, weights + 1e-100
        )
        self.model, self.notes = Adjustment(sample, loadings, numbers), list(record.notes)
        self._leads, self._doubts, self._apart = np.zeros((3, len(loadings)))
        if not evidence.half_life:
            self._allow_for_drift(sample, loadings, numbers)

    def _allow_for_drift(self, sample: ContextSample, loadings: Floats, numbers: int) -> None:
        """The level that all arms share is fitted to what the contexts leave unexplained."""
        record, (tried, arms) = self.record, renumbered(sample.arms)
        same = np.zeros(len(arms), np.int64)
        timeline = Timeline(arms, self.model.errors, record.moments, same, same, same == 0)
        found = levels(timeline, len(tried))
        self._doubts += found.variances.max()
        self._doubts[tried], self._apart[tried] = found.variances, found.apart
        self.notes += record.drift_note(found.moved, found.travel)
        if found.moved < LIKELY:
            self._leads[tried] = -tally(arms, found.shifts, len(tried)).means
        else:
            now = sample._replace(values=sample.values - found.shifts)
            self.model = Adjustment(now, loadings, numbers)

    def side_by_side(self, found: Means) -> Means:
        """For comparing the arms, which may have been tried at different times."""
        return Means(found.means + self._leads, found.variances + self._apart, found.guessed)

    def intervals(self, found: Means, risk: float) -> tuple[Floats, Floats, Floats]:
        """In the user's own direction. Each end is wrong but for this `risk`."""
        record, variances = self.record, found.variances
        if record.support.is_binary and not self.model.noise:
            # Results that are all alike tell no more than their number.
            noise = binary_noise(record.values, record.support, found.means)
            variances = noise / self.results.clip(1e-3).min()
        ends_of = functools.partial(model_intervals, record.values, record.support, risk=risk)
        steady = ends_of(found.means, variances)
        drifting = ends_of(found.means + self._leads, variances + self._doubts)
        ends = np.minimum(steady[0], drifting[0]), np.maximum(steady[1], drifting[1])
        return record.as_told(record.support.clip(found.means), *ends)

    def verdict(
        self,
        found: Means,
        order: Integers,
        names: Sequence[object],
        question: Question,
        notes: list[str],
        decided: bool = False,
        label: str = "",
    ) -> Verdict:
        """The interval holds for all of `order` together, so choosing the best cannot spoil it."""
        ends = self.intervals(found, (1 - question.confidence) / 2 / len(order))
        estimate, low, high = (float(each[order[0]]) for each in ends)
        best = [names[each] for each in order[: question.top]]
        return Verdict(
            best[0],
            estimate,
            (low, high),
            question.confidence,
            len(self.contexts),
            measure=question.contextual_measure,
            actions=best,
            notes=notes + self.notes + [TOO_FEW] * (not math.isfinite(high - low)),
            decided=decided,
            label=label,
        )


class BestInContext(Modeller[ContextFit]):
    can_list = True

    def fit(self, evidence: Evidence) -> ContextFit:
        space, contexts = self.space, self.codec.contexts(evidence.contexts)
        loadings = arm_loadings(len(space), space.features)
        return ContextFit(evidence, contexts, evidence.actions, loadings, len(space.numbers))

    def _order(self, evidence: Evidence, fit: ContextFit, found: Means) -> Integers:
        failures = np.bincount(evidence.failures.astype(np.int64), minlength=len(self.space))
        is_retired = np.isin(range(len(self.space)), evidence.retired)
        is_unknown = (fit.results == 0) & (self.space.features is None)
        scores = merits(found.means, found.variances)
        return np.lexsort((-scores, is_unknown, failures > fit.results, is_retired))

    def _risk_of_a_lift(self, confidence: float) -> float:
        return (1 - confidence) / 2 / len(self.space)

    def _some(self, arms: Integers) -> str:
        return some_of((repr(self.codec.name(arm)) for arm in arms), len(arms))

    def verdict(self, evidence: Evidence, learner: Replica, question: Question) -> Verdict:
        fit = self.fitted(evidence)
        contexts = self.codec.contexts([question.context]) if question.has_context else fit.contexts
        found = fit.model.over(contexts)
        order = self._order(evidence, fit, found)[: len(self.space) - len(evidence.retired)]
        leaders, rivals = order[: question.top, None], order[question.top :]
        means, variances, _ = fit.side_by_side(found)
        variances = (variances[leaders] + variances[rivals]).clip(1e-300)
        risk = (1 - question.confidence) / max(variances.size, 2)
        needed = boundary((fit.model.noise / variances).ravel(), risk).reshape(variances.shape)
        if evidence.control is not None:
            # A decision must not claim more than the lifts show.
            control = self.codec.member(evidence.control)
            risk = min(risk, self._risk_of_a_lift(question.confidence))
            for_lifts = boundary((fit.model.noise / variances).ravel(), risk).reshape(needed.shape)
            needed = np.where((leaders == control) | (rivals == control), for_lifts, needed)
        margins = means[leaders] - means[rivals] + question.tolerance
        close = rivals[(margins < needed * np.sqrt(variances)).any(axis=0)]
        guessed = order[(found.guessed[order] > _GUESSED) & (fit.results[order] > 0)]
        few = order[fit.results[order] < _FEWEST_TO_DECIDE]
        notes = []
        if len(close):
            notes.append(f"There is no clear winner yet: {self._some(close)} may still be better.")
        if len(untried := order[fit.results[order] == 0]):
            notes.append(f"There are no results yet for {self._some(untried)}.")
        if len(guessed):
            notes.append(
                f"The estimates of {self._some(guessed)} are extrapolated, from contexts unlike "
                f"{'this one' if question.has_context else 'many of the others'}. A policy with "
                "explore above 0 tries every arm in every context."
            )
        if not question.has_context:
            notes.append(
                "This is the best arm to give everyone, with all arms compared on the same mix of "
                "contexts. Give a context for the best arm in it."
            )
        # At one context the model's own error cannot be bounded, so nothing is proved there.
        doubts = len(close) + len(guessed) + len(few) + len(fit.record.wild) + question.has_context
        names = list(map(self.codec.name, range(len(self.space))))
        decided = not doubts and fit.model.noise > 0
        return fit.verdict(found, order, names, question, notes, decided=bool(decided))

    def standings(self, evidence: Evidence) -> "pd.DataFrame":
        return self.standings_among(evidence, np.arange(len(evidence.values)))

    def standings_among(self, evidence: Evidence, rows: Integers) -> "pd.DataFrame":
        size = len(self.space)
        names = list(map(self.codec.name, range(size)))
        retired = np.isin(range(size), evidence.retired)
        if not len(rows):
            return no_standings(names).assign(retired=retired)
        fit = self.fitted(evidence)
        found = fit.model.over(fit.contexts[rows])
        results = np.bincount(evidence.actions[rows], minlength=size)
        table = standings_frame(names, results, *fit.intervals(found, 0.025 / size))
        if evidence.control is not None:
            control = self.codec.member(evidence.control)
            means, variances, _ = fit.side_by_side(found)
            lifts, variances = means - means[control], variances.clip(1e-300)
            variances = variances + variances[control]
            margins = boundary(fit.model.noise / variances, self._risk_of_a_lift(0.95))
            margins *= np.sqrt(variances)
            margins = np.where(
                np.arange(size) == control, 0, margins if fit.model.noise else np.inf
            )
            ends = fit.record.as_told(lifts, lifts - margins, lifts + margins)
            table["lift"], table["lift_low"], table["lift_high"] = ends
        table["retired"] = retired
        return table.iloc[self._order(evidence, fit, found)].reset_index(drop=True)
