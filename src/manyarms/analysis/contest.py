"""The one way to rank finitely many options, and to decide between them."""

import functools
import math

import numpy as np

from manyarms.analysis.models.base import MemberModel
from manyarms.analysis.verdict import Question
from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.data.forgetting import Forgetting
from manyarms.data.tally import spread
from manyarms.inference.intervals import Estimates
from manyarms.inference.sequential import (
    Contrasts,
    Unknowns,
    may_decide,
    pair_alpha,
    results_to_decide,
)
from manyarms.inference.split import is_mismatched

FEWEST_UNBOUNDED = 90
"""By so many results, an outcome that comes one time in thirty has shown 95 times in 100."""
_UNKNOWN = np.full(3, math.nan)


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

    @functools.cached_property
    def worth(self) -> float:
        """Of one result as it is told, in independent ones."""
        clusters = self._screening.clusters
        return min(clusters.whole.size / clusters.whole.told, 1.0) if clusters else 1.0

    def _ranked(self, scores: Floats) -> Integers:
        return np.lexsort((-scores, ~self.is_open, self.is_retired))

    def _trial_means(self, untried: float) -> Floats:
        return spread(self._screening.tally.means, self._screening.tried, self._size, untried)

    @functools.cached_property
    def own_order(self) -> Integers:
        """Best first, by the evidence that can decide."""
        if pairing := self.model.pairing:
            return self._ranked(spread(pairing.merits, pairing.tried, self._size, -np.inf))
        is_exact = self._screening.names_best_trial
        return self._ranked(self._trial_means(-np.inf) if is_exact else self.model.own_merits())

    @functools.cached_property
    def order(self) -> Integers:
        """Best first, by all that the model knows."""
        setup = self.model.setup
        if setup.has_window and np.any(setup.lateness.counts) and self.model.has_members:
            # Only successes may have come, and then the share that is open tells most.
            return self._ranked(np.nan_to_num(self.estimates(0.05).means, nan=-np.inf))
        return (
            self.own_order
            if self._screening.names_best_trial or self.model.pairing
            else self._ranked(self.model.merits())
        )

    def estimates(self, alpha: float, chosen: int | None = None) -> Estimates:
        found = self.model.estimates(alpha, chosen)
        if pairing := self.model.pairing:
            # An option may have met only the easier inputs.
            shifts = spread(
                pairing.means - found.means[pairing.tried], pairing.tried, self._size, 0
            )
            ends = found.lows + shifts.clip(None, 0), found.highs + shifts.clip(0)
            found = Estimates(*map(self._screening.support.clip, (found.means + shifts, *ends)))
        counted = self.model.counted if self.model.has_members else self.model.trials.size
        found = self.model.setup.with_open_tickets(found, counted / self.worth, alpha)
        for column in found if self._screening.is_exact else ():
            column[self._screening.tried] = self._screening.tally.means
        return found

    def lift_alpha(self, alpha: float) -> float:
        """For each end of each option's lift over the control."""
        return alpha / 2 / max(self._size - 1, 1)

    @functools.cached_property
    def _unknowns(self) -> Unknowns:
        """Of the options that are compared."""
        model, screening, support = self.model, self._screening, self._screening.support
        values, means = screening.results.values, self._trial_means(screening.results.mean())
        lateness = model.setup.lateness
        gaps, awaited = lateness.reaches(means), self.worth * lateness.counts + np.zeros(self._size)
        totals, squares = awaited * gaps, awaited * gaps.max(axis=0) ** 2
        totals[:, screening.tried] += screening.excesses
        reaches = np.zeros((2, 2, self._size))
        if support.may_surprise and not (support.is_binary and model.permutes):
            reaches[0] = means - np.array([[support.low], [values.min()]])
            reaches[1] = np.array([[support.high], [values.max()]]) - means
        return Unknowns(
            *(each[..., model.compared] for each in (awaited, totals, squares, reaches.clip(0)))
        )

    def _plain_contrasts(self, place: int) -> Contrasts:
        model = self.model
        if model.pairing:
            found = model.pairing.contrasts(int(model.compared[place])).take(model.compared)
        else:
            found = model.contrasts(place)
        is_normal = model.setup.gaussian and not self._screening.support.is_binary
        return found._replace(is_normal=is_normal)

    def _contrasts(self, place: int) -> Contrasts:
        return self._plain_contrasts(place).allowing(place, self._unknowns)

    @functools.cached_property
    def mismatch(self) -> tuple[Floats, Floats] | None:
        """The arms' shares of the results and those that were meant, if they plainly differ."""
        if (shares := self.model.setup.shares) is None:
            return None
        results, trials = self._screening.independent, self.model.trials
        counts = np.zeros(self._size)
        for rows in results, trials.take(trials.failed):
            # An arm that came back had no share meanwhile, and a standard error gives no count.
            is_split = ~rows.chosen & (rows.epochs == trials.epochs.max())
            is_split &= rows.weights <= rows.counts * (1 + 1e-9)
            counts += np.bincount(rows.actions, rows.weights * is_split, self._size)
        counts, meant = np.array([counts[: len(shares)], shares]) * ~self.is_retired[: len(shares)]
        if not is_mismatched(counts, meant):
            return None
        return counts / counts.sum(), meant / (meant.sum() or 1.0)

    @property
    def assumes_no_extremes(self) -> bool:
        """Whether nothing but the results says how far a result can lie."""
        is_unbounded = math.isinf(self._screening.support.high)
        return is_unbounded and not (self.model.setup.gaussian or self._is_known_exact)

    @functools.cached_property
    def _lacking(self) -> Floats:
        fewest = FEWEST_UNBOUNDED if self.assumes_no_extremes else 0
        return np.rint(fewest - self.model.counted).clip(0)

    @property
    def has_enough(self) -> Flags:
        """Whether each has had the results by which a rare outcome would have shown."""
        has_enough: Flags = self._lacking == 0
        return has_enough

    def lacking(self, question: Question) -> float:
        """The results that the leaders and their closest rival need to show any rare outcome."""
        ranked = self.own_order[: self.is_open.sum()]
        if not self.model.has_members or len(ranked) <= question.top:
            return 0.0
        return float(self._lacking[ranked[: question.top + 1]].sum())

    def remaining(self, question: Question) -> Floats:
        """Results until the first of `own_order` are proved the best: 0 if so, NaN if unknown.

        They are the likely number, the fewest and the most.
        """
        ranked, model = self.own_order[: self.is_open.sum()], self.model
        if len(ranked) < question.top:
            return _UNKNOWN
        if self._is_known_exact and model.has_members:
            return np.full(3, float((model.counts[ranked] == 0).sum()))
        options = np.append(ranked, np.flatnonzero(self.is_contender & ~self.is_open))
        if (needed := self._to_prove(options, question)).any():
            needed = np.maximum(needed, self.lacking(question)) / self.worth
            return _UNKNOWN if self._screening.window_start else needed
        if lacking := self.lacking(question):
            return np.full(3, lacking / self.worth)
        # A sliding window gets no larger, and given enough looks it would prove anything.
        if self._screening.window_start and self._whole._to_prove(options, question).any():
            return _UNKNOWN
        return needed if self.settled is self else self.settled._to_prove(options, question)

    @functools.cached_property
    def _whole(self) -> "Contest":
        model = self.model
        return Contest(type(model)(model.trials, model.setup._replace(forgetting=Forgetting())))

    @functools.cached_property
    def _of_settled(self) -> "Contest":
        model = self.model
        return Contest(type(model)(model.trials.take(model.trials.is_settled), model.setup))

    @property
    def settled(self) -> "Contest":
        """Without the latest results, if tickets among them are open."""
        is_settled = self.model.trials.worked().is_settled
        is_whole = self.model.is_view or is_settled.all() or not is_settled.any()
        return self if is_whole else self._of_settled

    def _to_prove(self, options: Integers, question: Question) -> Floats:
        model, control = self.model, self.model.setup.control
        if not model.can_prove(options) or self.mismatch:
            return _UNKNOWN

        def to_decide(leaders: Integers, rivals: Integers, alpha: float) -> Floats:
            terms = question.tolerance, alpha, float(model.counted.sum())
            return results_to_decide(self._contrasts, leaders, rivals, *terms)

        leaders, rivals = np.split(np.searchsorted(model.compared, options), [question.top])
        needed = to_decide(leaders, rivals, question.alpha)
        if control is None or control not in options:
            return needed
        # The lifts are held to a smaller alpha, and a decision must not claim more than they show.
        place = np.searchsorted(model.compared, [control])
        leaders, rivals = (place, rivals) if place[0] in leaders else (leaders, place)
        alpha = self.lift_alpha(question.alpha) / pair_alpha(1.0, len(leaders), len(rivals))
        return np.maximum(needed, to_decide(leaders, rivals, alpha))

    def is_decided(self, question: Question) -> bool:
        """A run asks often, and most looks can say no without ranking the options."""
        model, contenders = self.model, np.flatnonzero(self.is_contender)
        if not self._is_known_exact:
            if not (len(contenders) and model.can_prove(contenders)):
                return False
            places = np.searchsorted(model.compared, contenders)
            busiest = self._plain_contrasts(int(places[model.counts[contenders].argmax()]))
            if not may_decide(busiest, places, question.top, question.tolerance, question.alpha):
                return False
        return not self.remaining(question).any()

    def gaps(self, option: int, alpha: float) -> Estimates:
        """How far this option is ahead of each, at every look; NaN if they never met."""
        gaps, lows, highs = (np.full(self._size, each) for each in (np.nan, -np.inf, np.inf))
        compared, tried = self.model.compared, self._screening.tried
        if self._is_known_exact and option in tried:
            means = self._trial_means(np.nan)
            gaps = means[option] - means
            lows[tried] = highs[tried] = gaps[tried]
        elif option in compared:
            found = self._contrasts(int(np.searchsorted(compared, option)))
            gaps[compared] = np.where(found.information > 0, found.gaps, np.nan)
            lows[compared], highs[compared] = found.intervals(alpha)
            gaps[option] = lows[option] = highs[option] = 0.0
        span = self._screening.support.high - self._screening.support.low
        return Estimates(gaps, lows.clip(-span), highs.clip(None, span))
