"""Keeps a policy away from what mostly fails.

The study leaves such options out of what it offers, by the rules of `data/failures.py` for members
and `models/feasibility.py` for points. Only studies have failures, so simulations pay nothing.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from manyarms.acquisition.schedule import RefitSchedule
from manyarms.core.arrays import Fields, Flags, Floats, fields
from manyarms.data.failures import WORKABLE, Reliability, blank_reliability, reliability_of
from manyarms.data.results import chosen_rows
from manyarms.models.feasibility import (
    FEASIBLE,
    MOST_WORKED,
    SAFE,
    Feasibility,
    Outcomes,
    outcomes_of,
    retry_at,
)

_SCHEDULE = RefitSchedule(growth=0.1)
_NEAREST, _STEPS_TOWARDS = 16, np.arange(8) / 8
_NO_MEMBERS = blank_reliability(0)


class FailureRecord(NamedTuple):
    reliability: Reliability
    in_contexts: Reliability  # of each member in each named context
    outcomes: Outcomes
    feasibility: Feasibility
    clock: Fields  # the `results` and `failures` so far, when to refit, and when to `retry`


class Avoidance:
    """A subclass says what its trials are made of: members, points, or both."""

    def __init__(self, space: Any) -> None:
        self._space = space
        self.record = self._recorded(np.empty(0, np.int64), None, np.empty(0, bool))

    def _reliability(self, actions: NDArray[Any], failed: Flags) -> Reliability:
        return _NO_MEMBERS

    def _in_contexts(self, actions: NDArray[Any], contexts: Any, failed: Flags) -> Reliability:
        return _NO_MEMBERS

    def _points(self, actions: NDArray[Any], contexts: Any) -> tuple[Floats, Flags] | None:
        """And which of their axes are categories."""
        return None

    def _outcomes(self, actions: NDArray[Any], contexts: Any, failed: Flags) -> Outcomes:
        if len(failed) and (points := self._points(actions, contexts)):
            return outcomes_of(*points, failed)
        return outcomes_of(np.empty((0, 1)), np.zeros(1, bool), failed[:0])

    def _recorded(self, actions: NDArray[Any], contexts: Any, failed: Flags) -> FailureRecord:
        outcomes, results = self._outcomes(actions, contexts, failed), int((~failed).sum())
        results_before = int((~failed[: np.flatnonzero(failed).max(initial=0)]).sum())
        clock = fields(
            results=results,
            failures=len(failed) - results,
            refit_results=0,
            refit_failures=0,
            retry=retry_at(results_before),
        )
        nowhere = self._outcomes(actions[:0], None, failed[:0]).feasibility()
        reliabilities = (
            self._reliability(actions, failed),
            self._in_contexts(actions, contexts, failed),
        )
        return FailureRecord(*reliabilities, outcomes, nowhere, clock)

    def learn(self, actions: NDArray[Any], contexts: Any, failed: Flags) -> None:
        """From all the trials so far."""
        self.record = self._recorded(actions, contexts, failed)
        if len(self.record.outcomes.failed.counts):
            self.record = self.record._replace(outcomes=self.record.outcomes.pooled())

    def add(self, action: Any, context: Any, failed: bool) -> None:
        outcomes, (clock,) = self.record.outcomes, self.record.clock
        clock["failures" if failed else "results"] += 1
        if failed:
            clock["retry"] = retry_at(clock["results"])
        if len(outcomes.failed.counts):
            new = self._outcomes(np.array([action]), np.array([context]), np.array([failed]))
            outcomes = outcomes.joined(new)
            is_full = len(outcomes.worked.counts) + len(outcomes.failed.counts) > 4 * MOST_WORKED
            self.record = self.record._replace(outcomes=outcomes.pooled() if is_full else outcomes)

    def _count(self, reliability: Reliability, members: Any, failed: bool) -> None:
        if failed:
            reliability.fail(np.ravel(members), self._time)
        else:
            reliability.work(np.ravel(members))

    @property
    def _time(self) -> int:
        return int(self.record.clock[0]["results"])

    def _feasibility(self) -> Feasibility | None:
        """None once the results have doubled since the last failure, which may have been chance."""
        clock = self.record.clock[0]
        if clock["results"] >= clock["retry"]:
            return None
        if any(clock[each] >= clock[f"refit_{each}"] for each in ("results", "failures")):
            self.record = self.record._replace(feasibility=self.record.outcomes.feasibility())
            for each in "results", "failures":
                clock[f"refit_{each}"] = clock[each] + _SCHEDULE.interval(clock[each])
        return self.record.feasibility

    def narrow(self, offered: Flags, context: Any) -> Flags:
        """Of the members or rows on offer, those to choose among."""
        return offered

    def substitute(self, action: Any) -> Any:
        """What to try in place of the policy's choice, or None."""
        return None


def _likeliest(offered: Flags, allowed: Flags, chances: Floats, fewest: int = 1) -> Flags:
    """Those on offer that are allowed or, if they are too few, the likeliest to work."""
    kept = offered & allowed
    if kept.sum() < fewest:
        kept[np.lexsort((-chances, ~kept, ~offered))[:fewest]] = True
    return kept


class MemberAvoidance(Avoidance):
    _FEWEST = 1

    def _reliability(self, actions: NDArray[Any], failed: Flags) -> Reliability:
        return reliability_of(actions, failed, len(self._space))

    def add(self, action: Any, context: Any, failed: bool) -> None:
        super().add(action, context, failed)
        self._count(self.record.reliability, action, failed)

    def _rests(self, context: Any) -> Flags:
        return self.record.reliability.rests(self._time, len(self._space))

    def narrow(self, offered: Flags, context: Any) -> Flags:
        # While all fail, each takes its turn.
        return _likeliest(
            offered, ~self._rests(context), -self.record.reliability.streaks, self._FEWEST
        )


class ItemAvoidance(MemberAvoidance):
    _FEWEST = 2


class ContextItemAvoidance(ItemAvoidance):
    """An item may also fail in one context only."""

    def _in_contexts(self, actions: NDArray[Any], contexts: Any, failed: Flags) -> Reliability:
        items = len(self._space)
        cells = actions + items * contexts[:, None] if len(failed) else actions
        return reliability_of(cells, failed, items * self._space.context_count)

    def add(self, action: Any, context: int, failed: bool) -> None:
        super().add(action, context, failed)
        self._count(self.record.in_contexts, np.add(action, len(self._space) * context), failed)

    def _rests(self, context: int) -> Flags:
        items, overall = len(self._space), self.record.reliability.where_it_works()
        here = Reliability(*(each.reshape(-1, items)[context] for each in self.record.in_contexts))
        return overall.rests(self._time, items) | here.rests(self._time, items)


class ContextArmAvoidance(MemberAvoidance):
    """An arm may also fail for some contexts only."""

    def _points(self, actions: NDArray[Any], contexts: Any) -> tuple[Floats, Flags]:
        points: tuple[Floats, Flags] = self._space.trial_points(actions, contexts)
        return points

    def _rests(self, context: Any) -> Flags:
        if (feasibility := self._feasibility()) and feasibility.has_pattern:
            return self.record.reliability.where_it_works().rests(self._time, len(self._space))
        return super()._rests(context)

    def narrow(self, offered: Flags, context: Any) -> Flags:
        offered = super().narrow(offered, context)
        if (feasibility := self._feasibility()) is None:
            return offered
        points, _ = self._points(np.arange(len(offered)), np.tile(context, (len(offered), 1)))
        chances = feasibility.chances(points)
        return _likeliest(offered, chances >= WORKABLE, chances)


class RowAvoidance(Avoidance):
    def _points(self, actions: NDArray[Any], contexts: Any) -> tuple[Floats, Flags]:
        points = chosen_rows(actions, contexts)
        return points, np.zeros(points.shape[1], bool)

    def narrow(self, offered: Flags, context: Any) -> Flags:
        if (feasibility := self._feasibility()) is None:
            return offered
        chances = feasibility.chances(context)
        return _likeliest(offered, chances >= FEASIBLE, chances)


class VectorAvoidance(Avoidance):
    def _points(self, actions: NDArray[Any], contexts: Any) -> tuple[Floats, Flags]:
        return actions, np.zeros(actions.shape[1], bool)

    def substitute(self, action: Floats) -> Floats | None:
        """The nearest likely point on the way to the choice from one that has worked.

        The best lies on the edge of what works, so about sqrt(t) failures in t go to finding that.
        """
        feasibility, (clock,) = self._feasibility(), self.record.clock
        may_fail = clock["failures"] ** 2 < clock["results"]
        if feasibility is None or feasibility.allows(action[None])[0]:
            return None
        worked = self.record.outcomes.worked.points
        nearest = worked[np.argsort(((worked - action) ** 2).sum(axis=1))[:_NEAREST]]
        points = np.vstack([nearest + step * (action - nearest) for step in _STEPS_TOWARDS])
        # One axis at a time, the choice can also be approached along the edge.
        moves = np.eye(len(action))[np.argsort(-np.abs(action - nearest[0]))[:_NEAREST]]
        along = nearest[0] + moves * (action - nearest[0])
        points = np.vstack([points, *filter(self._space.guard().allows, along)])
        chances = feasibility.chances(points)
        points = points[chances >= min(WORKABLE if may_fail else SAFE, chances.max())]
        point: Floats = points[((points - action) ** 2).sum(axis=1).argmin()]
        return point
