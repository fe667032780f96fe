"""What is fixed when a study is created."""

import copy
import dataclasses
import hashlib
import json
import secrets
import time
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Self

from manyarms.catalogue import Builder
from manyarms.core.errors import InputError, located
from manyarms.core.jit.notice import working_for
from manyarms.core.protocol import Task, settled, started
from manyarms.core.settings import Goal, describe
from manyarms.study.codecs.base import Codec
from manyarms.study.kinds import codec_of, kind_of
from manyarms.study.storage.packing import packed, unpacked

_ENDLESS = 10**9
# Stands in for theory's 1 / horizon in a study that has no horizon.
_ENDLESS_DELTA = 0.01


def _id_from(text: str) -> str:
    """The letter keeps a spreadsheet from taking it for a number."""
    return "s" + hashlib.sha256(text.encode()).hexdigest()[:12]


@dataclasses.dataclass(frozen=True)
class Plan:
    space: Any
    policy: Any  # settled
    goal: Goal
    seed: int
    horizon: int | None
    facts: dict[str, Any]
    created: float
    id: str
    extras: dict[str, Any] = dataclasses.field(default_factory=dict)
    """Plain data for the verdict and the pages, which the policy never sees."""
    metrics: dict[str, Goal | None] | None = None
    """Each named metric's goal, if it has one. The first is an event's `value`."""
    limits: list[str] | None = None
    """On the metrics, as the user wrote them."""
    window: float | None = None
    """The seconds after which a ticket without a result counts as 0."""
    inputs: list[str] | None = None
    """Those that the study chooses among for each ticket."""

    def start(self, space: Any) -> Any:
        """The policy's first state, on the study's space or on one with arms added."""
        # A user's policy may be its own state, and may serve other studies too.
        policy = copy.deepcopy(self.policy)
        return started(policy, Task(space, self.horizon or _ENDLESS, self.goal, self.facts))

    def to_json(self) -> str:
        plan = {
            field.name: describe(getattr(self, field.name), whole=packed)
            for field in dataclasses.fields(self)
            if getattr(self, field.name) is not field.default
        }
        text = json.dumps(plan)
        try:
            again = self.from_json(text)
        except InputError:
            again = None
        if again is None or type(again.policy) is not type(self.policy):
            raise InputError(
                f"a study of {type(self.policy).__name__} on {type(self.space).__name__} can only "
                "be kept in memory: a stored study holds settings, never your own code"
            )
        return text

    @classmethod
    def from_json(cls, text: str) -> Self:
        try:
            plan = json.loads(text, object_hook=unpacked)
            # Format 1 had no id, and its time of creation makes its text unique.
            plan.setdefault("id", _id_from(text))
            plan["space"] = Builder().build(plan["space"], "space")
            plan["policy"] = Builder(family=plan["space"].family).build(plan["policy"], "policy")
            return cls(**plan)
        except (ValueError, TypeError, LookupError) as error:
            raise InputError(f"its settings cannot be read: {error}") from None


def _facts_within(bounds: tuple[float, float], space: Any) -> dict[str, Any]:
    """Every setting that is in the results' units, since a policy weighs each against the noise."""
    low, high = bounds
    if not low < high:
        raise InputError(f"bounds = {bounds}: the lower must come first")
    reach, width = max(-low, high), high - low
    facts = {"bounds": bounds, "loss_bound": reach, "noise_sd": width / 2}
    if space.family == "linear":
        # As in a simulation, theory's unit bounds stand unless the problem exceeds them.
        size = max(1.0, reach)
        return facts | {"theta_bound": size, "prior_sd": size, "gap_bound": max(1.0, width)}
    # The distances of a metric space have units of the user's own.
    if space.family == "continuous" and not codec_of(space).has_members:
        return facts | {"nu": width, "lipschitz": width}
    return facts


def _seconds_of(
    window: float | timedelta, codec: Codec, goal: Goal, bounds: tuple[float, float] | None
) -> float:
    seconds = window.total_seconds() if isinstance(window, timedelta) else float(window)
    if seconds <= 0:
        raise InputError("it must be longer than 0 seconds")
    if codec.is_duel:
        raise InputError("a duel with no vote has no winner; close old tickets with expire")
    if goal != "maximize":
        raise InputError(
            "a ticket with no result would count as 0, which rewards silence where lower is "
            "better; give old tickets a value of your own with expire"
        )
    if bounds is not None and not bounds[0] <= 0 <= bounds[1]:
        raise InputError(f"a ticket with no result would count as 0, outside the bounds {bounds}")
    return seconds


def _normalised(shares: Mapping[Any, float], codec: Codec) -> dict[str, float]:
    if codec.is_duel or not codec.has_members:
        raise InputError("only a study of arms has a split to check")
    given = dict(zip(codec.member_names(shares), shares.values(), strict=True))
    if len(given) < len(shares):
        raise InputError("an arm is named twice")
    names = codec.member_names(codec.space.names or range(len(codec.space)))
    if lacking := [name for name in names if name not in given]:
        raise InputError(f"give a share for every arm; {lacking[0]!r} has none")
    total = sum(given.values())
    return {name: given[name] / total for name in names}


def _extras(
    codec: Codec, control: Any, shares: Mapping[Any, float] | None, gaussian: bool
) -> dict[str, Any]:
    extras: dict[str, Any] = {}
    if control is not None:
        with located("control"):
            if codec.is_duel:
                raise InputError("duels have no control; it is one of a study's arms")
            extras["control"] = codec.member_names([control])[0]
    if shares is not None:
        with located("shares"):
            extras["shares"] = _normalised(shares, codec)
    if gaussian:
        if codec.is_duel:
            raise InputError("gaussian has no meaning here: the result of a duel is a vote")
        extras["gaussian"] = True
    return extras


def new_plan(
    space: Any,
    policy: Any,
    goal: Goal,
    seed: int,
    horizon: int | None,
    bounds: tuple[float, float] | None,
    exact: bool,
    control: Any = None,
    window: float | timedelta | None = None,
    shares: Mapping[Any, float] | None = None,
    gaussian: bool = False,
) -> Plan:
    codec = codec_of(space)
    if codec.is_duel and goal != "maximize":
        raise InputError(f"goal = {goal!r} has no meaning here: the winner of a duel is the better")
    if codec.has_members:
        codec.require_enough(len(space), "are given")
    policy = kind_of(space).default(space) if policy is None else policy
    facts = {"noise_sd": codec.usual_noise} if bounds is None else _facts_within(bounds, space)
    if exact:
        facts["exact"] = True
    if horizon is None:
        facts["delta"] = _ENDLESS_DELTA

    working_for(policy)
    name = type(policy).__name__
    concrete = settled(policy, Task(space, horizon or _ENDLESS, goal, facts))
    if horizon is None and concrete != settled(policy, Task(space, 2 * _ENDLESS, goal, facts)):
        raise InputError(f"{name} must know how many results there will be; set horizon=")
    extras, own_id = _extras(codec, control, shares, gaussian), _id_from(secrets.token_hex())
    with located("window"):
        seconds = None if window is None else _seconds_of(window, codec, goal, bounds)
    plan = Plan(
        space, concrete, goal, seed, horizon, facts, time.time(), own_id, extras, window=seconds
    )
    with located(name):
        plan.start(space)
    return plan
