"""Which of finitely many options is best?"""

import functools
import math
from typing import TYPE_CHECKING

import numpy as np

from manyarms.analysis import lifts, notes
from manyarms.analysis.base import Analysis, no_standings, standings_frame
from manyarms.analysis.contest import FEWEST_UNBOUNDED, Contest
from manyarms.analysis.models.base import MemberModel
from manyarms.analysis.verdict import Question, Verdict
from manyarms.core.arrays import Floats, Integers
from manyarms.core.text import counted, finite_or_none, shortened
from manyarms.data.results import Objects
from manyarms.inference.sequential import pair_alpha

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_CONDITIONS, _FEW = 8, 5
_TAKEN = {"name", "results", "estimate", "low", "high", "overall", "failures", "retired"}
_TAKEN |= set(lifts.COLUMNS)
_LOOKS = 12
_USUAL = Question(0.95, 0.0, 1)


class BestMember(Analysis[MemberModel]):
    @functools.cached_property
    def _overall(self) -> Contest:
        return Contest(self.model)

    def _contest(self, model: MemberModel) -> Contest:
        return self._overall if model is self.model else Contest(model)

    def stops(self, identify: bool) -> bool:
        return identify and self._kind.has_members

    def is_decided(self, question: Question) -> bool:
        return self._contest(self.model_for(question)).is_decided(question)

    def verdict(self, question: Question) -> Verdict:
        model = self.model_for(question)
        contest = self._contest(model)
        remaining = contest.remaining(question)
        decided = not remaining.any()
        order = contest.own_order if decided else contest.order
        best = order[: question.top].tolist()
        # A model's interval is for its own choice, which the proof may have overruled.
        found = contest.estimates(question.alpha, best[0] if best[0] == contest.order[0] else None)
        estimate, low, high = (float(each[best[0]]) for each in self.setup.as_told(found))
        said = []
        if model.has_members:
            said = self._on_members(contest, order, question, remaining)
            if lift := self._lifts(contest, question):
                said += lift.notes(order[~contest.is_retired[order]], self._name)
        said += notes.on_open_tickets(self.setup.lateness, self.setup.has_window)
        said += model.screening.notes
        said += notes.on_failures(self.trials) + model.notes()
        overall, (likely, fewest, most) = model.overall(), map(_roughly, remaining.tolist())
        if not math.isfinite(high - low):
            said.append(notes.TOO_FEW)
        return Verdict(
            model.name(best[0]),
            estimate,
            (low, high),
            question.confidence,
            self.result_count,
            model.measure,
            decided=decided,
            remaining=likely,
            actions=list(map(model.name, best)),
            notes=said,
            label=", then ".join(self._label(model, each) for each in best),
            remaining_range=(fewest, most) if likely and fewest else None,
            overall=None
            if overall is None
            else finite_or_none(self.setup.sign * overall[best[0]].item()),
            is_rate=self.is_rate,
        )

    def _lifts(self, contest: Contest, question: Question = _USUAL) -> lifts.Lifts | None:
        if (control := self.setup.control) is None:
            return None
        means = self.setup.as_told(contest.estimates(question.alpha)).means
        return lifts.Lifts(contest, control, means, question)

    def _conditions(self, arms: Integers) -> dict[str, Objects]:
        """A column for each, in the words of the user's table."""
        if (table := self.space.conditions) is None:
            return {}
        return dict(zip(map(str, table[0]), table[1 + arms].T, strict=True))

    def _label(self, model: MemberModel, option: int) -> str:
        conditions = self._conditions(np.array([option])).items()
        shown = [
            f"{name}={shortened(cells[0])}" for name, cells in conditions if cells[0] is not None
        ]
        more = " ..." if len(shown) > _CONDITIONS else ""
        name = model.label(option)
        return f"{name} ({' '.join(shown[:_CONDITIONS])}{more})" if shown else name

    def _name(self, arm: int) -> str:
        """With its conditions only if it has no name of its own."""
        return self.model.label(arm) if self.space.names else self._label(self.model, arm)

    def _some(self, arms: Integers) -> str:
        return notes.some_of(map(self._name, arms.tolist()), len(arms))

    def _on_members(
        self, contest: Contest, order: Integers, question: Question, remaining: Floats
    ) -> list[str]:
        if contest.mismatch:
            said = [self._on_split(*contest.mismatch)]
        elif remaining.any():
            said = self._on_rivals(contest, order, question)
            said += self._on_waiting(contest, question, remaining)
        else:
            said = self._on_tolerance(contest, order[: question.top], question)
            said += [notes.NO_EXTREMES] if contest.assumes_no_extremes else []
        failing = np.flatnonzero(contest.is_failing).tolist()
        said += self._on_leader(contest.model, int(order[0]))
        return said + notes.on_failing(map(self._name, failing), len(failing))

    def _on_split(self, found: Floats, meant: Floats) -> str:
        arm = int((meant - found).argmax())
        return (
            f"The split is not what was meant: {self._name(arm)} has {found[arm]:.1%} of the "
            f"results, and should have {meant[arm]:.1%}. Results may have been lost or sent to the "
            "wrong arm, so nothing is decided."
        )

    def _on_waiting(self, contest: Contest, question: Question, remaining: Floats) -> list[str]:
        if contest.model.is_view:
            return []
        if (lacking := contest.lacking(question)) and not remaining[1] > lacking / contest.worth:
            return [notes.on_waiting(FEWEST_UNBOUNDED)]
        if np.any(self.setup.lateness.counts) or not self.trials.is_settled.all():
            return ["A decision must stand whatever the open tickets turn out to be."]
        return []

    def _on_rivals(self, contest: Contest, order: Integers, question: Question) -> list[str]:
        """Why it is not decided."""
        model, last, said = contest.model, int(order[question.top - 1]), []
        rivals = order[question.top : contest.is_open.sum()]
        untried, rivals = rivals[model.counts[rivals] == 0], rivals[model.counts[rivals] > 0]
        if not model.screening.is_exact and last in model.compared:
            others = int(contest.is_contender.sum()) - question.top
            gaps, lows, _ = contest.gaps(last, pair_alpha(question.alpha, question.top, others))
            if len(close := rivals[lows[rivals] < -question.tolerance]):
                said.append(
                    f"There is no clear winner yet: {self._some(close)} may still be better."
                )
            if len(apart := rivals[np.isnan(gaps[rivals])]) and not model.links_options:
                said.append(
                    f"{self._name(last)} was never tried beside {self._some(apart)}, at one time "
                    "and under one offer, so a change of circumstances could pass for a difference."
                )
        if len(untried):
            said.append(f"There are no results yet for {self._some(untried)}.")
        return said

    def _on_tolerance(self, contest: Contest, best: Integers, question: Question) -> list[str]:
        """Why a decided winner's lift may reach 0."""
        control = self.setup.control
        if control is None or control in best or not contest.is_contender[control]:
            return []
        highs = contest.gaps(control, contest.lift_alpha(question.alpha)).highs[best]
        text = (
            f"The control, {self._name(control)}, may be as good, but it is not better by more "
            f"than the tolerance of {question.tolerance:g}."
        )
        return [text] if (highs >= 0).any() else []

    def _on_leader(self, model: MemberModel, best: int) -> list[str]:
        screening, results = model.screening, int(model.counts[best])
        if not results:
            trial = int(screening.tally.means.argmax())
            value = self.setup.sign * float(screening.tally.means[trial])
            label = self._label(model, int(screening.tried[trial]))
            return [screening.untried_note("arm", label, value)]
        if max(results, model.counted[best]) < _FEW and not screening.is_exact:
            return [f"{model.label(best)} has only {counted(results, 'result')}."]
        return []

    def _standings(self, model: MemberModel) -> "pd.DataFrame":
        contest = self._contest(model)
        names = list(
            map(model.name if model.has_members else model.label, range(len(model.counts)))
        )
        table = standings_frame(names, model.counts, *self.setup.as_told(contest.estimates(0.05)))
        if (overall := model.overall()) is not None:
            table["overall"] = self.setup.sign * overall
        if lift := self._lifts(contest):
            table = table.join(lift.table())
        if model.reliability.failed.any():
            table["failures"] = model.reliability.failed.astype(np.int64)
        table = table.iloc[contest.own_order if contest.is_decided(_USUAL) else contest.order]
        return self._described(table) if model.has_members else table.reset_index(drop=True)

    def _lifts_over_time(self) -> "pd.DataFrame | None":
        """What `standings` would have given at some earlier looks, if there is a control."""
        import pandas as pd

        trials = self.trials.by_time()
        if self.setup.control is None or not self.result_count:
            return None
        # A batch has no order, and a look falls between two.
        aims = np.linspace(0, trials.size, _LOOKS + 1)[1:]
        ends = np.unique(np.searchsorted(trials.positions, aims - 0.5))
        looks = []
        for so_far in (trials.take(slice(end)) for end in ends):
            if len(so_far.worked()):
                contest = Contest(self._kind(so_far, self.setup))
                lift = self._lifts(contest)
                assert lift
                names = list(map(self.space.name, range(len(self.space))))
                looks.append(lift.table().assign(name=names, results=contest.model.counts.sum()))
        return pd.concat(looks).drop(self.setup.control) if len(looks) > 1 else None

    def figure(self) -> "Figure":
        from manyarms.report.standings import standings_figure

        is_rate = bool(self.result_count) and self.is_rate
        measure = "Rate" if is_rate else self._kind.heading
        return standings_figure(self.standings(), measure, is_rate, self._lifts_over_time())

    def _blank_standings(self) -> "pd.DataFrame":
        if not self._kind.has_members:
            return no_standings([])
        table = no_standings(list(map(self.space.name, range(len(self.space)))))
        if len(self.trials):
            table["failures"] = np.bincount(self.trials.actions, minlength=len(table))
        return self._described(table)

    def _described(self, table: "pd.DataFrame") -> "pd.DataFrame":
        """With the conditions of the arms that its index has."""
        import pandas as pd

        arms = table.index.to_numpy()
        conditions = {
            f"{heading} (condition)" if heading in _TAKEN else heading: cells
            for heading, cells in self._conditions(arms).items()
        }
        table = table.reset_index(drop=True).assign(retired=np.isin(arms, self.setup.retired))
        return table.join(pd.DataFrame(conditions, table.index))


def _roughly(count: float) -> int | None:
    """To two figures, which is all that a forecast has."""
    return int(float(f"{math.ceil(count):.2g}")) if 0 < count < 1e15 else None
