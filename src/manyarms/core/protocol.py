"""What a policy, an environment and a space are. docs/extending.md shows each with an example.

The base classes only supply defaults: any object with the same attributes serves.
"""

import dataclasses
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, ClassVar, Protocol, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from manyarms.core.annotations import UNCHECKED, Action, Context, Note, SomeSpace
from manyarms.core.arrays import Floats, Integers
from manyarms.core.errors import InputError
from manyarms.core.jit.compilation import optional_method
from manyarms.core.nesting import hosting, watched
from manyarms.core.settings import Fixed, Goal

# Facts that would give the answer away. Only `regret_bound` and `check_assumptions` see them.
_SECRETS = frozenset({"truth", "structure"})


class PolicyState(Protocol):
    """One run's memory. It may also have `needs_service()` and `service()`; see below.

    A study uses these too, if they are there:
    - `annotate(action, context)` gives the note of an action that was chosen elsewhere, which is
      now awaited. With it, a state can be rebuilt from the standing results.
    - `learn(actions, feedbacks, contexts)` teaches a new state all the results at once, in plain
      Python, and returns the state to go on with.
    - `learn_within(actions, feedbacks, offers, places)` takes its place if asks were limited to
      some arms. `offers` are masks like `available`, and `places` gives each result's, or -1.
    - `cancel(action, note)` forgets an awaited action, or returns False to be rebuilt without it.
    - `fail(action, note)` learns that the action could not be evaluated. By default it is `cancel`.
    - `probability(action, note)` is the chance with which `select` has just chosen the action.
    - `chances(context)` gives that of every arm, for evaluation on a log.
    """

    def select(self, rng: Generator, context: Context) -> tuple[Action, Note]:
        """The next action, and a note that comes back with its feedback.

        Either may be a buffer that the next call reuses: whoever keeps it copies it.
        """

    def update(self, action: Action, feedback: float, note: Note) -> None:
        """Learn from one result. Results may come late and in any order."""


class EnvironmentState(Protocol):
    """One run's world. It may also have `context(rng)` and `review(policy, regret)`."""

    def respond(self, rng: Generator, action: Action, regret: Floats) -> float:
        """Add this round's regret of each kind to `regret`, and return the feedback."""


class Guard(Protocol):
    def allows(self, action: Any) -> bool: ...


class Space(Fixed, ABC):
    """The actions that a policy chooses among."""

    family: ClassVar[str]
    names: tuple[str, ...] | None = None
    """Of its arms or items, if it has such and they have names."""
    conditions: NDArray[np.object_] | None = None
    """For arms from a table: its header, and then a row for each arm in the user's own words."""

    @property
    @abstractmethod
    def action_form(self) -> str:
        """What an action looks like to a policy, in words for a message."""

    @abstractmethod
    def guard(self) -> Guard:
        """A compiled state that tells actions of this space from anything else."""

    @abstractmethod
    def name(self, action: Action) -> Action:
        """The action as users know it."""


@dataclasses.dataclass(frozen=True)
class Task:
    """All that a policy may know before the first round."""

    space: SomeSpace
    horizon: int
    goal: Goal = "maximize"
    """Whether the user's feedback is a reward or a loss."""
    facts: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """What theory takes as known, such as `noise_sd`, under the names of policies' settings."""

    def without_secrets(self) -> "Task":
        facts = {name: fact for name, fact in self.facts.items() if name not in _SECRETS}
        return dataclasses.replace(self, facts=facts)


class Policy(ABC):
    """Frozen settings from which each run's state is made."""

    spaces: ClassVar[tuple[type[Space], ...]] = (Space,)
    goal: ClassVar[Goal] = "maximize"
    """With "minimize" `update` is given losses, otherwise rewards, whatever the user's goal."""
    aims_at: ClassVar[str | None] = None
    """The kind of regret that it keeps low, if that is not the family's default."""
    sequential: ClassVar[bool] = False
    """True if it must have each result before it can choose again."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if inspect.isfunction(vars(cls).get("start")):
            cls.start = watched(cls.start)  # type: ignore[method-assign, assignment]

    @property
    def stream(self) -> str:
        """Names the policy's random stream."""
        return type(self).__name__

    def defaults(self, task: Task) -> Mapping[str, Any]:
        """Values for the settings that neither the user nor the environment gives."""
        return {}

    def settle(self, task: Task) -> Self:
        """A copy in which each setting left as None takes the task's fact of the same name."""
        if not dataclasses.is_dataclass(self):
            return self
        defaults = attribute(self, Policy, "defaults")(task)
        facts = {**defaults, **task.facts, "horizon": task.horizon}
        unset = (f.name for f in dataclasses.fields(self) if getattr(self, f.name) is None)
        return dataclasses.replace(self, **{name: facts[name] for name in unset if name in facts})

    def check_assumptions(self, task: Task) -> None:
        """Warn if the problem is not of the kind that the policy's guarantee assumes."""
        return

    def regret_bound(self, task: Task, rounds: Integers) -> Floats | None:
        """A settled policy's proven bound on its regret at each round; NaN where none holds."""
        return None

    @abstractmethod
    def start(self, task: Task) -> PolicyState:
        """A new state. It depends on the settings and the task alone."""


class Environment(Fixed, ABC):
    """A simulated world that knows the truth, and so the regret."""

    space: SomeSpace
    goal: Goal = "maximize"
    regret_kinds: tuple[str, ...] = ("cumulative",)
    """The first is the default."""
    undefined_kinds: Mapping[str, str] = {}
    """Kinds of regret that this family has but this instance lacks, each with the reason."""

    def __str__(self) -> str:
        return f"{type(self).__name__} on {self.space}"

    def facts(self, horizon: int) -> Mapping[str, Any]:
        """Values for policies' settings of the same names. It may refuse the horizon."""
        return {}

    def lower_bound(self, rounds: Integers) -> Floats | None:
        """Theory's lower bound on the default kind of regret; NaN where none holds."""
        return None

    def table_contents(self) -> object:
        """What it took from a table that its settings only name. Saved runs depend on it."""
        return None

    def explain(self, action: Action) -> None:
        """Raise the cause of a feedback that was not a finite number, if it is known."""
        return

    @abstractmethod
    def start(self, horizon: int) -> EnvironmentState:
        """A new state. It depends on the settings and the horizon alone."""


class Instances(ABC):
    """Stands in for an environment, and gives each run a random one of its own."""

    @abstractmethod
    def __call__(self, rng: Generator) -> Environment: ...

    def __str__(self) -> str:
        return f"{type(self).__name__}: a fresh instance for each run"


class _Starts(Protocol):
    def start(self, task: Task, /) -> PolicyState: ...


class _Hosts(Protocol):
    @property
    def space(self) -> Space: ...

    def start(self, horizon: int, /) -> EnvironmentState: ...


PolicyLike = Annotated[_Starts, UNCHECKED]
"""A `Policy`, or any object with its `start`."""
Policies = Annotated[_Starts | Iterable[_Starts] | Mapping[str, _Starts], UNCHECKED]
Problem = Annotated[_Hosts | Callable[..., _Hosts], UNCHECKED]
"""An `Environment`, any object with its `space` and `start`, or a function that makes one."""


def attribute(owner: object, base: type, name: str) -> Any:
    """`owner.name`, or the default that `owner` would have inherited from `base`."""
    if hasattr(owner, name):
        return getattr(owner, name)
    default = getattr(base, name)
    return default.__get__(owner) if hasattr(default, "__get__") else default


def require_instance(thing: Any, role: str) -> None:
    if isinstance(thing, type):
        raise InputError(f"{thing.__name__} is a class; write {thing.__name__}() to make {role}")
    if not callable(getattr(thing, "start", None)):
        raise InputError(
            f"an object of type {type(thing).__name__} is not {role}: it has no start()"
        )


def suited(policy: Any, space: Any) -> Any:
    """The policy or, if it is a family's recommended one, the one for this kind of space."""
    other = getattr(policy, "stands_for", None)
    return other if isinstance(other, Policy) and isinstance(space, other.spaces) else policy


def settled(policy: Any, task: Task) -> Any:
    """The policy with concrete settings for this task, or an error if it does not suit it."""
    require_instance(policy := suited(policy, task.space), "a policy")
    spaces = attribute(policy, Policy, "spaces")
    if not isinstance(task.space, spaces):
        raise InputError(
            f"{type(policy).__name__} is a {spaces[0].family} policy that chooses from "
            f"{' or '.join(space.__name__ for space in spaces)}, but this is a "
            f"{task.space.family} problem on {type(task.space).__name__}"
        )
    attribute(policy, Policy, "check_assumptions")(task)
    return attribute(policy, Policy, "settle")(task.without_secrets())


def sign_of(goal: Goal) -> float:
    """What turns the feedback into a reward."""
    return 1.0 if goal == "maximize" else -1.0


def feedback_sign(policy: Any, goal: Goal) -> float:
    """Turns the user's feedback into the rewards or losses that the policy learns from."""
    return sign_of(attribute(policy, Policy, "goal")) * sign_of(goal)


def started(policy: Any, task: Task) -> Any:
    """A settled policy's first state."""
    with hosting(policy) as host:
        state = policy.start(task.without_secrets())
    host.holding(state)
    return require_methods(policy, state, "select", "update")


def require_methods(owner: object, state: object, *names: str) -> Any:
    if not all(hasattr(state, name) for name in names):
        raise InputError(
            f"{type(owner).__name__}.start() must return a state with "
            f"{' and '.join(f'{name}()' for name in names)}, which may be self"
        )
    return state


def known(value: Any, name: str) -> Any:
    """A setting that must have a value by now, from the user or from the environment."""
    if value is None:
        raise InputError(f"it needs {name}, which nothing here states; set {name}=")
    return value


@optional_method("needs_service")
def needs_service(state: Any) -> bool:
    """Whether Python must call `state.service()`, which returns the state to go on with.

    That is the place to grow arrays or call SciPy. After False, one `select` and one `update`
    are safe.
    """
    return False


@optional_method("cancel")
def cancel(state: Any, action: Any, note: Any) -> bool:
    """For a policy around another, to pass on a cancelled ticket."""
    return True


@optional_method("has_stopped")
def has_stopped(state: Any) -> bool:
    """Whether the policy has its answer, and would end the experiment here."""
    return False


@optional_method("context")
def next_context(state: Any, rng: Generator) -> Any:
    """What the policy sees before it chooses in this round."""
    return None


@optional_method("admits")
def admits(guard: Any, context: Any) -> bool:
    """Whether the context has the form that the space promises its policies."""
    return True


@optional_method("review")
def review(state: Any, policy: Any, regret: Floats) -> None:
    """Finish a checkpoint's copy of the regret, for kinds that are not a sum over rounds."""
