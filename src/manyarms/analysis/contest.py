"""The one way to rank finitely many options, and to decide between them."""

import functools
import math

import numpy as np

from manyarms.analysis.models.base import MemberModel
from manyarms.analysis.verdict import Question
from manyarms.core.arrays import Floats, Integers
from manyarms.data.forgetting import Forgetting
from manyarms.data.tally import spread
from manyarms.inference.intervals import Estimates
from manyarms.inference.sequential import may_decide, pair_alpha, results_to_decide


class Contest:
    """Each array has an entry for every option of the model."""

    def __init__(self, model: MemberModel) -> None:
        self.model, self._screening, self._size = model, model.screening, len(model.counts)
        self.is_retired = np.isin(np.arange(self._size), model.setup.retired)
        self.is_failing = ~self.is_retired & (
            model.reliability.mostly_fails() | model.is_infeasible()
        )
        self.is_open = ~self.is_retired & ~self.is_failing
        """May be recommended."""
        self.is_contender = ~self.is_retired & ~model.reliability.surely_fails()
        """Must be ruled out before a decision."""
        self._is_known_exact = model.setup.exact and self._screening.is_exact

    def _ranked(self, scores: Floats) -> Integers:
        return np.lexsort((-scores, ~self.is_open, self.is_retired))

    def _trial_means(self, untried: float) -> Floats:
        return spread(self._screening.tally.means, self._screening.tried, self._size, untried)

    @functools.cached_property
    def own_order(self) -> Integers:
        """Best first, by the evidence that can decide."""
        is_exact = self._screening.names_best_trial
        return self._ranked(self._trial_means(-np.inf) if is_exact else self.model.own_merits())

    @functools.cached_property
    def order(self) -> Integers:
        """Best first, by all that the model knows."""
        return (
            self.own_order
            if self._screening.names_best_trial
            else self._ranked(self.model.merits())
        )

    def estimates(self, alpha: float, chosen: int | None = None) -> Estimates:
        found = self.model.estimates(alpha, chosen)
        for column in found if self._screening.is_exact else ():
            column[self._screening.tried] = self._screening.tally.means
        return found

    def lift_alpha(self, alpha: float) -> float:
        """For each end of each option's lift over the control."""
        return alpha / 2 / max(self._size - 1, 1)

    def remaining(self, question: Question) -> float:
        """Results until the first of `own_order` are proved the best: 0 if so, NaN if unknown."""
        ranked = self.own_order[: self.is_open.sum()]
        if len(ranked) < question.top:
            return math.nan
        if self._is_known_exact and self.model.has_members:
            return float((self.model.counts[ranked] == 0).sum())
        options = np.append(ranked, np.flatnonzero(self.is_contender & ~self.is_open))
        needed = self._to_prove(options, question)
        if not self._screening.window_start:
            return needed
        # A sliding window gets no larger, and given enough looks it would prove anything.
        return 0.0 if needed == 0 and self._whole._to_prove(options, question) == 0 else math.nan

    @functools.cached_property
    def _whole(self) -> "Contest":
        model = self.model
        return Contest(type(model)(model.trials, model.setup._replace(forgetting=Forgetting())))

    def _to_prove(self, options: Integers, question: Question) -> float:
        model, control = self.model, self.model.setup.control
        if self._screening.has_outliers or not model.can_prove(options):
            return math.nan
        leaders, rivals = np.split(np.searchsorted(model.compared, options), [question.top])
        needed = results_to_decide(
            model.contrasts, leaders, rivals, question.tolerance, question.alpha
        )
        if control is None or control not in options:
            return needed
        # The lifts are held to a smaller alpha, and a decision must not claim more than they show.
        place = np.searchsorted(model.compared, [control])
        leaders, rivals = (place, rivals) if place[0] in leaders else (leaders, place)
        alpha = self.lift_alpha(question.alpha) / pair_alpha(1.0, len(leaders), len(rivals))
        return max(
            needed, results_to_decide(model.contrasts, leaders, rivals, question.tolerance, alpha)
        )

    def is_decided(self, question: Question) -> bool:
        """A run asks often, and most looks can say no without ranking the options."""
        model, contenders = self.model, np.flatnonzero(self.is_contender)
        if not self._is_known_exact:
            if not (len(contenders) and model.can_prove(contenders)):
                return False
            places = np.searchsorted(model.compared, contenders)
            busiest = model.contrasts(int(places[model.counts[contenders].argmax()]))
            if not may_decide(busiest, places, question.top, question.tolerance, question.alpha):
                return False
        return self.remaining(question) == 0

    def gaps(self, option: int, alpha: float) -> Estimates:
        """How far this option is ahead of each, at every look; NaN if they never met."""
        gaps, lows, highs = (np.full(self._size, each) for each in (np.nan, -np.inf, np.inf))
        compared, tried = self.model.compared, self._screening.tried
        if self._is_known_exact and option in tried:
            means = self._trial_means(np.nan)
            gaps = means[option] - means
            lows[tried] = highs[tried] = gaps[tried]
        elif option in compared:
            found = self.model.contrasts(int(np.searchsorted(compared, option)))
            gaps[compared] = np.where(found.information > 0, found.gaps, np.nan)
            lows[compared], highs[compared] = found.intervals(alpha)
            gaps[option] = lows[option] = highs[option] = 0.0
        span = self._screening.support.high - self._screening.support.low
        return Estimates(gaps, lows.clip(-span), highs.clip(None, span))
