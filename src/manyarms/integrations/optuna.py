"""`ManyarmsSampler`: the continuous default as an Optuna sampler."""

import secrets
import threading
from typing import Any

import numpy as np

from manyarms.continuous import Box, Categorical, Integer, Log
from manyarms.core.arrays import MAX_MAGNITUDE
from manyarms.core.errors import InputError, missing_extra
from manyarms.core.protocol import sign_of
from manyarms.study.log.events import Ticket
from manyarms.study.study import Study

try:
    import optuna
    from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
    from optuna.trial import FrozenTrial, TrialState
except ModuleNotFoundError:
    raise missing_extra("the sampler", "optuna") from None

SearchSpace = dict[str, BaseDistribution]


class _Axis:
    """A distribution as an axis, with the conversions between their values."""

    def __init__(self, given: Any) -> None:
        self._given, self._step = given, None
        self.axis: Any
        if isinstance(given, CategoricalDistribution):
            self.axis = Categorical(list(range(len(given.choices))))
        elif given.log:
            margin = 0.5 * isinstance(given, IntDistribution)
            self.axis = Log(given.low - margin, given.high + margin)
        elif given.step:
            self._step = given.step
            self.axis = Integer(0, round((given.high - given.low) / given.step))
        else:
            self.axis = given.low, given.high

    def holds(self, value: Any) -> bool:
        return isinstance(self.axis, Categorical) or self._given.low <= value <= self._given.high

    def ours(self, value: Any) -> float:
        number: float = self._given.to_internal_repr(value)
        if isinstance(self.axis, Categorical):
            return int(number)
        return round((number - self._given.low) / self._step) if self._step else number

    def theirs(self, value: float) -> Any:
        given = self._given
        if not isinstance(self.axis, Categorical):
            value = given.low + value * self._step if self._step else value
            value = round(value) if isinstance(given, IntDistribution) else value
            value = min(max(value, given.low), given.high)
        return given.to_external_repr(value)


class _Mirror:
    """A study in memory that follows Optuna's trials over one search space."""

    def __init__(self, space: SearchSpace, goal: Any, seed: int) -> None:
        self._space, self._axes = space, {name: _Axis(each) for name, each in space.items()}
        box = Box({name: each.axis for name, each in self._axes.items()})
        self._study = Study.create(None, box, goal=goal, seed=seed)
        self._tickets: dict[int, Ticket] = {}
        self._finished: set[int] = set()
        self._rng = np.random.default_rng(seed)
        self._sign = sign_of(goal)

    def _parameters(self, ticket: Ticket) -> dict[str, Any]:
        return {name: each.theirs(ticket.action[name]) for name, each in self._axes.items()}

    def follow(self, trials: list[FrozenTrial]) -> None:
        new = [
            each
            for each in trials
            if each.number not in self._finished and each.state.is_finished()
        ]
        self._finished.update(each.number for each in new)
        results, failures = [], []
        for trial in new:
            value, ticket = self._value(trial, trials), self._tickets.pop(trial.number, None)
            if ticket and self._fits(trial) and self._ran(trial, ticket):
                self._study.fail(ticket.id) if value is None else self._study.tell(ticket.id, value)
                continue
            if ticket:
                self._study.cancel(ticket.id)
            if self._fits(trial) and (action := self._action(trial)):
                failures.append(action) if value is None else results.append((action, value))
        self._study.observe_many(results)
        for action in failures:
            self._study.fail(self._study.observe(action, 0.0))

    def _value(self, trial: FrozenTrial, trials: list[FrozenTrial]) -> float | None:
        """None for a trial that counts as failed."""
        if trial.state == TrialState.PRUNED:
            return self._imputed(trial, trials)
        is_usable = trial.state == TrialState.COMPLETE and abs(trial.value or 0) < MAX_MAGNITUDE
        return trial.value if is_usable else None

    def _imputed(self, trial: FrozenTrial, trials: list[FrozenTrial]) -> float | None:
        """The final value of the rank that a pruned trial had among complete ones when it stopped.

        Ranks serve since what a trial reports on the way may be in other units than its value.
        """
        complete = [each for each in trials if each.state == TrialState.COMPLETE]
        values = [
            self._sign * value for each in complete if (value := self._value(each, [])) is not None
        ]
        step = trial.last_step
        if step is None or not values or not np.isfinite(own := trial.intermediate_values[step]):
            return None
        others = [
            each.intermediate_values[step] for each in complete if step in each.intermediate_values
        ]
        beaten = sum(self._sign * other < self._sign * own for other in others) / max(
            len(others), 1
        )
        return self._sign * float(np.quantile(values, beaten))

    def _fits(self, trial: FrozenTrial) -> bool:
        """A trial that ended early may lack some parameters, but those it has must be ours."""
        own = [name for name in self._space if name in trial.distributions]
        is_enough = len(own) == len(self._space) or (own and trial.state != TrialState.COMPLETE)
        return bool(is_enough) and all(
            trial.distributions[name] == self._space[name] for name in own
        )

    def _ran(self, trial: FrozenTrial, ticket: Ticket) -> bool:
        asked = self._parameters(ticket).items()
        return all(trial.params.get(name, value) == value for name, value in asked)

    def _action(self, trial: FrozenTrial) -> dict[str, Any] | None:
        """None if it lies outside the ranges, as an enqueued trial may."""
        # What a trial never asked for had no part in its end, so any value serves.
        action = self._study.space.name(self._rng.random(len(self._axes)))
        for name in self._axes.keys() & trial.params.keys():
            if not self._axes[name].holds(trial.params[name]):
                return None
            action[name] = self._axes[name].ours(trial.params[name])
        return dict(action)

    def ask(self, number: int) -> dict[str, Any]:
        self._tickets[number] = self._study.ask()
        return self._parameters(self._tickets[number])


class ManyarmsSampler(optuna.samplers.BaseSampler):
    """An Optuna sampler for studies with one objective.

    The parameters that every completed trial has are chosen together, by
    `continuous.recommended()`. Any others go to `independent_sampler`, which by default is random.
    A trial that fails or has an infinite value teaches it where not to go. A pruned one counts
    with the rank that it had among the complete trials when it was stopped.

    Examples:
        >>> import optuna
        >>> from manyarms.integrations.optuna import ManyarmsSampler
        >>> study = optuna.create_study(sampler=ManyarmsSampler(seed=0))
        >>> study.optimize(lambda trial: (trial.suggest_float("x", -10, 10) - 2) ** 2, n_trials=5)
        >>> len(study.trials)
        5
    """

    def __init__(
        self,
        seed: int | None = None,
        independent_sampler: optuna.samplers.BaseSampler | None = None,
    ) -> None:
        self._seed = secrets.randbits(32) if seed is None else seed
        self._fallback = independent_sampler or optuna.samplers.RandomSampler(seed)
        self._reset()

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._search = optuna.search_space.IntersectionSearchSpace()
        self._mirror: tuple[SearchSpace, _Mirror] | None = None
        self._owner: str | None = None

    def __getstate__(self) -> tuple[Any, ...]:
        """The trials are all that it learns from, and Optuna keeps those."""
        return self._seed, self._fallback

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._seed, self._fallback = state
        self._reset()

    def reseed_rng(self) -> None:
        self._fallback.reseed_rng()

    def _serve(self, study: optuna.Study) -> None:
        if len(study.directions) > 1:
            raise InputError(
                f"ManyarmsSampler takes one objective, and this study has {len(study.directions)}"
            )
        if self._owner != study.study_name:
            self._reset()
            self._owner = study.study_name

    def infer_relative_search_space(self, study: optuna.Study, trial: FrozenTrial) -> SearchSpace:
        self._serve(study)
        with self._lock:
            shared = self._search.calculate(study)
        return {name: each for name, each in shared.items() if not each.single()}

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: SearchSpace
    ) -> dict[str, Any]:
        self._serve(study)
        if not search_space:
            return {}
        with self._lock:
            if self._mirror is None or self._mirror[0] != search_space:
                # Workers that share a seed begin at different trials.
                goal, seed = study.direction.name.lower(), self._seed + 2**32 * trial.number
                self._mirror = search_space, _Mirror(search_space, goal, seed)
            self._mirror[1].follow(study.get_trials(deepcopy=False))
            return self._mirror[1].ask(trial.number)

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        self._serve(study)
        return self._fallback.sample_independent(study, trial, param_name, param_distribution)
