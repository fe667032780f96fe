"""The best of finitely many arms."""

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from manyarms.core.arrays import Integers
from manyarms.core.protocol import Policy
from manyarms.core.text import counted, shortened
from manyarms.inference.sequential import risk_of_a_pair
from manyarms.study.replica import Replica
from manyarms.study.verdicts.arm_fit import FEW, ArmFit
from manyarms.study.verdicts.base import (
    Evidence,
    Modeller,
    Question,
    Verdict,
    no_standings,
    standings_frame,
)
from manyarms.study.verdicts.record import TOO_FEW, some_of

if TYPE_CHECKING:
    import pandas as pd

_CONDITIONS = 8
_TAKEN = {"name", "results", "estimate", "low", "high", "failures", "retired"}
_LIFTS = ["lift", "lift_low", "lift_high"]
_USUAL = Question(0.95, 0.0, 1)


class BestArm(Modeller[ArmFit]):
    can_list = True

    def fit(self, evidence: Evidence) -> ArmFit:
        control = None if evidence.control is None else self.codec.member(evidence.control)
        return ArmFit(self.space, evidence, control)

    def stops(self, policy: Policy) -> bool:
        return bool(getattr(policy, "identify", False))

    def is_decided(self, evidence: Evidence, learner: Replica, question: Question) -> bool:
        return self.fitted(evidence).is_decided(question)

    def _label(self, arm: int) -> str:
        conditions = self._conditions(np.array([arm])).items()
        shown = [
            f"{heading}={shortened(cells[0])}"
            for heading, cells in conditions
            if cells[0] is not None
        ]
        name = repr(self.codec.name(arm))
        more = " ..." * (len(shown) > _CONDITIONS)
        return f"{name} ({' '.join(shown[:_CONDITIONS])}{more})" if shown else name

    def _conditions(self, arms: Integers) -> dict[str, NDArray[np.object_]]:
        """A column for each, in the words of the user's table."""
        if (table := getattr(self.space, "conditions", None)) is None:
            return {}
        return dict(zip(map(str, table[0]), table[1 + arms].T, strict=True))

    def _name(self, arm: int) -> str:
        """With its conditions only if it has no name of its own."""
        return repr(self.codec.name(arm)) if self.space.names else self._label(arm)

    def _some(self, arms: Integers) -> str:
        return some_of(map(self._name, arms.tolist()), len(arms))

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
        else:
            notes = [*self._within_tolerance(fit, best, question), *notes]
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
            others = int(fit.is_contender.sum()) - question.top
            risk = risk_of_a_pair(1 - question.confidence, question.top, others)
            gaps, lows, _ = fit.gaps(last, risk)
            if len(close := rivals[lows[rivals] < -question.tolerance]):
                notes.append(
                    f"There is no clear winner yet: {self._some(close)} may still be better."
                )
            if len(apart := rivals[np.isnan(gaps[rivals])]) and not fit.has_features:
                notes.append(
                    f"{self._name(last)} was never tried beside {self._some(apart)}, at one time "
                    "and under one offer, so a change of circumstances could pass for a difference."
                )
        if len(untried):
            notes.append(f"There are no results yet for {self._some(untried)}.")
        return notes

    def _within_tolerance(self, fit: ArmFit, best: list[int], question: Question) -> list[str]:
        """Why a decided winner's lift may reach 0."""
        if fit.control is None or fit.control in best or not fit.is_contender[fit.control]:
            return []
        leads = fit.gaps(fit.control, fit.risk_of_a_lift(question.confidence))[2][best]
        text = (
            f"The control, {self._name(fit.control)}, may be as good, but it is not better by more "
            f"than the tolerance of {question.tolerance:g}."
        )
        return [text] if (leads >= 0).any() else []

    def _limits(self, fit: ArmFit, best: int) -> list[str]:
        trials, results = fit.record.trials, int(fit.results[best])
        if not results:
            trial = int(trials.means.argmax())
            value = fit.record.evidence.sign * float(trials.means[trial])
            return [fit.record.untried_note("arm", self._label(int(fit.ever[trial])), value)]
        if results < FEW and not fit.record.is_exact:
            return [f"{self.codec.name(best)!r} has only {counted(results, 'result')}."]
        return []

    def _circumstances(self, fit: ArmFit) -> list[str]:
        levels = fit.comparison.now.levels
        notes = fit.record.change_note(fit.record.recent + fit.comparison.start)
        if drifted := fit.record.drift_note(levels.moved, levels.travel):
            notes.append(f"{drifted[0]} Arms are compared over the same stretches of time.")
        if fit.has_offers:
            notes.append(
                "The arms on offer varied. Arms are compared under the same offers, and the "
                "estimates are for the whole mix of offers."
            )
        return notes

    def _measured(self, evidence: Evidence, names: list[str | int]) -> "pd.DataFrame":
        fit = self.fitted(evidence)
        found = fit.record.as_told(*fit.estimates(0.95, together=True))
        table = standings_frame(names, fit.results, *found)
        if fit.control is not None:
            gaps, lows, highs = fit.gaps(fit.control, fit.risk_of_a_lift(0.95))
            lifts = fit.record.as_told(0.0 - gaps, 0.0 - highs, 0.0 - lows)
            table[_LIFTS] = np.column_stack(lifts)
        if fit.failures.any():
            table["failures"] = fit.failures
        return table.iloc[fit.own_order if fit.is_decided(_USUAL) else fit.order]

    def standings(self, evidence: Evidence) -> "pd.DataFrame":
        import pandas as pd

        names = list(map(self.codec.name, range(len(self.space))))
        table = self._measured(evidence, names) if len(evidence.values) else no_standings(names)
        arms = table.index.to_numpy()
        conditions = {
            heading + " (condition)" * (heading in _TAKEN.union(_LIFTS)): cells
            for heading, cells in self._conditions(arms).items()
        }
        table = table.reset_index(drop=True).assign(retired=np.isin(arms, evidence.retired))
        return table.join(pd.DataFrame(conditions, table.index))


def _roughly(count: float) -> int | None:
    """To two figures, which is all that a forecast has."""
    return int(float(f"{math.ceil(count):.2g}")) if 0 < count < 1e15 else None
