"""The policies that a log can judge. Each gives its chance of every arm in every row."""

import math
import numbers
import reprlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from manyarms.core.arrays import Flags, Floats, Integers
from manyarms.core.errors import InputError, unknown
from manyarms.core.text import counted
from manyarms.data.results import Results
from manyarms.evaluation.logs import DecisionLog, RawContexts
from manyarms.io.cells import as_text
from manyarms.study.policy_copies import PolicyCopies

_FOLDS, _SHARES_KNOWN = 5, (0, 1 / 16, 1 / 4, 1 / 2, 3 / 4)


class Target:
    """The columns of `chances` are the logged arms, and then one for all that were never logged."""

    def __init__(self, log: DecisionLog) -> None:
        self._arms = {name: arm for arm, name in enumerate(log.arms)}
        self.width = len(log.arms) + 1
        self.unlogged: set[str] = set()
        self.notes: list[str] = []

    def chances(self, batch: Results, first: int) -> Floats:
        """For a batch that starts at this row of the log. By default they are uniform."""
        return self._every_row(np.append(np.ones(self.width - 1), 0) / (self.width - 1), batch)

    def _every_row(self, chances: Floats, batch: Results) -> Floats:
        return np.broadcast_to(chances, (len(batch), self.width))

    def _column(self, arm: Any) -> int:
        if (column := self._arms.get(arm) if type(arm) is str else None) is not None:
            return column
        if not isinstance(arm, str | numbers.Real | np.bool_) or not (name := as_text(arm)):
            raise InputError(
                f"the target gave {reprlib.repr(arm)}, neither an arm nor a dict of chances"
            )
        if name not in self._arms:
            self.unlogged.add(name)
        return self._arms.get(name, self.width - 1)

    def _fill(self, choice: Any, row: Floats) -> None:
        if not isinstance(choice, Mapping):
            row[self._column(choice)] = 1.0
            return
        fair = all(isinstance(each, numbers.Real) and float(each) >= 0 for each in choice.values())
        if not fair or not math.isclose(total := sum(choice.values()), 1.0, abs_tol=1e-3):
            raise InputError(
                f"the target's chances must be at least 0 and add up to 1: {reprlib.repr(choice)}"
            )
        for arm, chance in choice.items():
            if chance:
                row[self._column(arm)] += chance / total


class Constant(Target):
    """One arm, or the same chances for everyone."""

    def __init__(self, log: DecisionLog, choice: Any, known: list[str]) -> None:
        super().__init__(log)
        self._row = np.zeros(self.width)
        self._fill(choice, self._row)
        for name in self.unlogged.difference(known):
            raise unknown("arm", name, [*log.arms[:1000], *known, "uniform"])

    def chances(self, batch: Results, first: int) -> Floats:
        return self._every_row(self._row, batch)


class FunctionTarget(Target):
    def __init__(self, log: DecisionLog, function: Callable[[dict[str, Any]], Any]) -> None:
        super().__init__(log)
        self._function, self._log = function, log

    def chances(self, batch: Results, first: int) -> Floats:
        chances = np.zeros((len(batch), self.width))
        contexts, are_open = RawContexts.of(batch).dicts(), self._log.open_among(first, len(batch))
        for row, context, is_open in zip(chances, contexts, are_open.tolist(), strict=True):
            try:
                self._fill(self._choice(context), row)
            except Exception:
                if not is_open:
                    raise
                # An open ticket lacks any tags that come with its result.
                row[:-1] = 1 / (self.width - 1)
        return chances

    def _choice(self, context: dict[str, Any]) -> Any:
        try:
            return self._function(context)
        except KeyError as error:
            if len(error.args) != 1 or error.args[0] in context:
                raise
            wanted = unknown("column", error.args[0], context)
            raise InputError(f"the target looked up an {wanted}") from error


def _keys(contexts: Floats, arms: Integers, values: Floats) -> Integers:
    """Equal for equal rows, even if a file has rounded their last digits."""
    cells = np.column_stack([contexts, arms, values]).clip(-1e30, 1e30).astype(np.float32) + 0
    odd = np.random.default_rng(0).integers(2**62, size=cells.shape[1]) | 1
    keys: Integers = cells.view(np.int32).astype(np.int64) @ odd
    return keys


def _is_adaptive(log: DecisionLog) -> bool:
    """Whether an arm's chance ever varies. If not, no row has had a bearing on a later one."""
    chances = np.empty(len(log.arms))
    for batch in log.batches:
        chances[batch.actions] = batch.probabilities
    return any((chances[batch.actions] != batch.probabilities).any() for batch in log.batches)


class StudyTarget(Target):
    """A study's policy. No row is judged by a copy that has learnt from that row."""

    def __init__(self, log: DecisionLog, copies: PolicyCopies) -> None:
        super().__init__(log)
        self._copies, self._names = copies, [as_text(name) for name in copies.names]
        self._columns = np.array([self._arms.get(name, self.width - 1) for name in self._names])
        self._folds = np.zeros(log.rows, np.int8)
        """For each row, which copy judges it. Copy 0 is the policy as it stands."""
        places = self._places_in(log)
        known, has_learnt = list[Flags](), (places >= 0).any()
        if has_learnt and not copies.can_relearn:
            self.notes.append(
                "The study may have learnt from this log, and its policy cannot be trained again "
                "without those rows. They may flatter it, and the interval has no guarantee."
            )
        elif has_learnt and _is_adaptive(log) and self._has_probabilities_of(log):
            known = self._in_order(places)
        elif has_learnt:
            known = self._crossed(places)
        self._policies = {
            fold: copies.policy(known[fold - 1] if fold else None)
            for fold in np.flatnonzero(np.bincount(self._folds)).tolist()
        }

    def _has_probabilities_of(self, log: DecisionLog) -> bool:
        """With few kinds of row, any two logs have matches. Equal chances show the same log."""
        own = np.unique(self._copies.probabilities.astype(np.float32))
        found = sum(np.isin(b.probabilities.astype(np.float32), own).sum() for b in log.batches)
        return bool(found > min(log.rows, len(self._copies.values)) / 2)

    def _in_order(self, places: Integers) -> list[Flags]:
        """Each copy knows earlier rows alone, since later choices depend on those being judged."""
        end, is_shared = int(places.max()) + 1, places >= 0
        cuts = [int(share * end) for share in _SHARES_KNOWN]
        self._folds[:end] = np.searchsorted(cuts, np.arange(end), "right")
        self.notes.append(
            f"The study has learnt from {counted(int(is_shared.sum()), 'result')} of this adaptive "
            "log, so each part of it was judged by a copy trained on earlier rows only. The answer "
            "is what those copies would have earned, and the study as it stands has learnt more."
        )
        # A result that the log lacks is as late as the last before it that the log has.
        places = np.where(is_shared, places, np.maximum.accumulate(places))
        return [places < cut for cut in cuts]

    def _crossed(self, places: Integers) -> list[Flags]:
        rows = places[places >= 0]
        self._folds[rows] = 1 + rows % _FOLDS
        self.notes.append(
            f"The study has learnt from {counted(len(rows), 'result')} that match rows of this "
            f"log. So that they do not flatter it, each of {_FOLDS} parts of them was judged "
            "by a copy that had not seen that part."
        )
        return [(places < 0) | (places % _FOLDS != fold) for fold in range(_FOLDS)]

    def _contexts(self, batch: Results) -> Floats:
        return RawContexts.of(batch).encoded(self._copies.numbers, self._copies.categories)

    def _places_in(self, log: DecisionLog) -> Integers:
        """For each of the study's results, its row in the log, or -1."""
        copies, first = self._copies, 0
        own = _keys(copies.contexts, self._columns[copies.actions], copies.values)
        order = np.argsort(own, kind="stable")
        own, used = own[order], np.zeros(len(own) + 1, np.int64)
        in_log = np.full(len(own), -1)
        for batch in log.batches:
            values = np.where(log.open_among(first, len(batch)), np.nan, batch.values)
            keys = _keys(self._contexts(batch), batch.actions, values)
            rows = np.argsort(keys, kind="stable")
            keys = keys[rows]
            # The nth of some equal rows is the nth of the results that equal them.
            starts, ends = np.searchsorted(own, keys), np.searchsorted(own, keys, "right")
            places = starts + used[starts] + np.arange(len(keys)) - np.searchsorted(keys, keys)
            found = places < ends
            used += np.bincount(starts[found], minlength=len(used))
            in_log[order[places[found]]] = first + rows[found]
            first += len(keys)
        return in_log

    def chances(self, batch: Results, first: int) -> Floats:
        contexts, folds = self._contexts(batch), self._folds[first : first + len(batch)]
        own, chances = np.empty((len(folds), len(self._names))), np.zeros((len(folds), self.width))
        for fold in np.unique(folds).tolist():
            own[folds == fold] = self._policies[fold](contexts[folds == fold])
        np.add.at(chances.T, self._columns, own.T)
        unlogged = (self._columns == self.width - 1) & own.any(axis=0)
        self.unlogged.update(self._names[arm] for arm in np.flatnonzero(unlogged))
        return chances
