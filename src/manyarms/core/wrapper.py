"""Running a policy inside one's own. docs/extending.md shows how."""

import copy
import dataclasses
import functools
from abc import abstractmethod
from collections.abc import Collection
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator

from manyarms.core.annotations import Action, Context, Note
from manyarms.core.arrays import Floats
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import compiled, is_compiled, optional_method
from manyarms.core.jit.native_policy import NativePolicy
from manyarms.core.nesting import require_patience
from manyarms.core.protocol import (
    Policy,
    PolicyLike,
    PolicyState,
    Task,
    attribute,
    feedback_sign,
    needs_service,
    settled,
    started,
)
from manyarms.core.settings import Goal

# What a layer may define, each with what happens if it does not.


@optional_method("feedback")
def _feedback(layer: Any, value: float) -> float:
    return value


@optional_method("outward")
def _outward(layer: Any, action: Any) -> Any:
    return action


@optional_method("inward")
def _inward(layer: Any, action: Any) -> Any:
    return action


@optional_method("select")
def _select(layer: Any, inner: Any, rng: Generator, context: Any) -> Any:
    return inner.select(rng, context)


@optional_method("update")
def _update(layer: Any, inner: Any, action: Any, feedback: float, note: Any) -> None:
    inner.update(action, feedback, note)


@optional_method("annotate")
def _annotate(layer: Any, inner: Any, action: Any, context: Any) -> Any:
    return inner.annotate(action, context)


@optional_method("recommend")
def _recommend(layer: Any, inner: Any) -> Any:
    return inner.recommend()


@optional_method("has_stopped")
def _has_stopped(layer: Any, inner: Any) -> Any:
    return inner.has_stopped()


@optional_method("cancel")
def _cancel(layer: Any, inner: Any, action: Any, note: Any) -> Any:
    return inner.cancel(action, note)


@optional_method("fail")
def _fail(layer: Any, inner: Any, action: Any, note: Any) -> Any:
    return inner.fail(action, note)


@optional_method("probability")
def _probability(layer: Any, inner: Any, action: Any, note: Any) -> Any:
    return inner.probability(action, note)


@optional_method("chances")
def _chances(layer: Any, inner: Any, context: Any) -> Any:
    return inner.chances(context)


class Wrapped(NamedTuple):
    """The inner policy's state, behind the wrapper's layer."""

    inner: Any
    layer: Any

    def select(self, rng: Generator, context: Any) -> tuple[Any, Any]:
        action, note = _select(self.layer, self.inner, rng, context)
        return _outward(self.layer, action), note

    def update(self, action: Any, feedback: float, note: Any) -> None:
        layer = self.layer
        _update(layer, self.inner, _inward(layer, action), _feedback(layer, feedback), note)

    def needs_service(self) -> bool:
        return needs_service(self.inner) or needs_service(self.layer)

    def service(self) -> "Wrapped":
        return type(self)(*(part.service() if needs_service(part) else part for part in self))


class _Abilities:
    """The optional members of a state. A `Wrapped` gets those that it can pass on."""

    inner: Any
    layer: Any

    def annotate(self, action: Any, context: Any) -> Any:
        return _annotate(self.layer, self.inner, _inward(self.layer, action), context)

    def recommend(self) -> Any:
        return _outward(self.layer, _recommend(self.layer, self.inner))

    def has_stopped(self) -> Any:
        return _has_stopped(self.layer, self.inner)

    def cancel(self, action: Any, note: Any) -> Any:
        return _cancel(self.layer, self.inner, _inward(self.layer, action), note)

    def fail(self, action: Any, note: Any) -> Any:
        return _fail(self.layer, self.inner, _inward(self.layer, action), note)

    def probability(self, action: Any, note: Any) -> Any:
        return _probability(self.layer, self.inner, _inward(self.layer, action), note)

    def chances(self, context: Any) -> Any:
        return _chances(self.layer, self.inner, context)

    def learn(self: Any, actions: Any, feedbacks: Floats, contexts: Any) -> Any:
        results = _inward_results(self.layer, actions, feedbacks)
        return self._replace(inner=self.inner.learn(*results, contexts))

    def learn_within(self: Any, actions: Any, feedbacks: Floats, offers: Any, places: Any) -> Any:
        results = _inward_results(self.layer, actions, feedbacks)
        return self._replace(inner=self.inner.learn_within(*results, offers, places))

    @property
    def available(self) -> Any:
        return self.inner.available


def _inward_results(layer: Any, actions: Any, feedbacks: Floats) -> tuple[Any, Floats]:
    if hasattr(type(layer), "inward"):
        actions = np.array([np.copy(layer.inward(each)) for each in actions])
    if hasattr(type(layer), "feedback"):
        feedbacks = np.array([layer.feedback(each) for each in feedbacks.tolist()])
    return actions, feedbacks


# All the optional abilities of a state, each with the methods of a layer that would make it wrong.
ABILITIES = {
    "annotate": ["select"],
    "recommend": [],
    "has_stopped": [],
    "cancel": ["select"],
    "fail": ["select"],
    "probability": ["select"],
    "chances": ["select", "outward", "probability"],
    "learn": ["select", "update"],
    "learn_within": ["select", "update", "outward"],
    "available": ["select", "outward"],
}
_LEARNING = "learn", "learn_within"
_NOT_FOR_LAYERS = *_LEARNING, "available"


@functools.cache
def _wrapped_class(abilities: tuple[str, ...], is_native: bool) -> type[Wrapped]:
    """Callers ask a state's class what it can do, so each set of abilities has a class."""
    name = "_".join(["Wrapped", "compiled" if is_native else "plain", *abilities])
    members = {ability: vars(_Abilities)[ability] for ability in abilities}
    cls = type(name, (Wrapped,), members | {"__module__": __name__, "__slots__": ()})
    globals()[name] = cls  # where Numba's cache looks for it
    return compiled(cls) if is_native else cls


def wrapped(inner: Any, layer: Any, harmless: Collection[str] = ()) -> Wrapped:
    """With all that the inner state can do, but for what a method not among `harmless` spoils."""

    def is_passed_on(ability: str) -> bool:
        if ability not in _NOT_FOR_LAYERS and hasattr(type(layer), ability):
            return True
        spoilt = any(hasattr(type(layer), method) for method in {*ABILITIES[ability]} - {*harmless})
        return not spoilt and getattr(inner, ability, None) is not None

    if hasattr(type(layer), "outward") != hasattr(type(layer), "inward"):
        raise InputError(f"{type(layer).__name__} needs both inward() and outward(), or neither")
    abilities = tuple(filter(is_passed_on, ABILITIES))
    return _wrapped_class(abilities, is_compiled(layer) and is_compiled(inner))(inner, layer)


class Wrapper(Policy):
    """A policy around another, which a subclass keeps in `policy`.

    It settles, starts and services that policy, and passes on all that it can do. With a layer
    that does nothing, the run is the policy's own.
    """

    policy: PolicyLike

    @property
    def goal(self) -> Goal:  # type: ignore[override]
        goal: Goal = attribute(self.policy, Policy, "goal")
        return goal

    @property
    def aims_at(self) -> str | None:  # type: ignore[override]
        kind: str | None = attribute(self.policy, Policy, "aims_at")
        return kind

    @property
    def stream(self) -> str:
        return str(attribute(self.policy, Policy, "stream"))

    @property
    def sequential(self) -> bool:  # type: ignore[override]
        return bool(attribute(self.policy, Policy, "sequential"))

    def settle(self, task: Task) -> Self:
        outer = super().settle(task)
        inner = settled(outer.policy, outer.inner_task(task))
        if feedback_sign(inner, outer.goal) < 0:
            raise InputError(
                f"{type(self).__name__} has goal = {outer.goal!r} and {type(inner).__name__} does "
                "not. Leave it out: a wrapper is given the feedback that its policy learns from"
            )
        if dataclasses.is_dataclass(outer):
            return dataclasses.replace(outer, policy=inner)
        outer = copy.copy(outer)
        outer.policy = inner
        return outer

    def check_assumptions(self, task: Task) -> None:
        if type(self).inner_task is Wrapper.inner_task:
            attribute(self.policy, Policy, "check_assumptions")(task)

    def start(self, task: Task) -> PolicyState:
        return wrapped(started(self.policy, self.inner_task(task)), self.layer(task))

    def inner_task(self, task: Task) -> Task:
        """The problem that the policy is told it faces."""
        return task

    @abstractmethod
    def layer(self, task: Task) -> object:
        """A new state that stands between the world and the policy's."""


class Inner:
    """One run of `policy` for the plain state of `outer`, which may hold many and restart them.

    It settles, starts and services the policy. `update` takes the feedback as `outer` is given it.
    """

    def __init__(self, outer: object, policy: PolicyLike, task: Task) -> None:
        self.policy = settled(copy.deepcopy(policy), task)
        require_patience(outer, self.policy)
        self._sign = feedback_sign(self.policy, attribute(outer, Policy, "goal"))
        self._has_just_chosen = False
        self._hold(started(self.policy, task))

    def select(self, rng: Generator, context: Context) -> tuple[Action, Note]:
        self._service()
        self._has_just_chosen = True
        chosen: tuple[Any, Any] = self._runner.select(rng, context)
        return chosen

    def update(self, action: Action, feedback: float, note: Note) -> None:
        if not self._has_just_chosen:
            self._service()
        self._has_just_chosen = False
        self._runner.update(action, self._sign * feedback, note)

    def __getattr__(self, name: str) -> Any:
        """The state's optional members, where it has them."""
        if name not in ABILITIES:
            raise AttributeError(name)
        member = getattr(self.state, name)
        return functools.partial(self._call, name) if callable(member) else member

    def _call(self, name: str, *arguments: Any) -> Any:
        if name in _LEARNING:
            actions, feedbacks, *rest = arguments
            self._hold(getattr(self.state, name)(actions, self._sign * feedbacks, *rest))
            return self
        if name in ("annotate", "cancel", "fail"):
            self._service()
            self._has_just_chosen = name == "annotate"
        outcome = getattr(self.state, name)(*arguments)
        if self._runner is not self.state:
            self._runner.holding(self.state)
        return outcome

    def _service(self) -> None:
        if needs_service(self._runner):
            self._hold(self.state.service())

    def _hold(self, state: Any) -> None:
        self.state = state
        self._runner = NativePolicy(state) if is_compiled(state) else state
