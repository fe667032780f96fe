"""Running a policy inside one's own."""

from typing import Any, NamedTuple

import numpy as np
import pytest
from support import Driver, Random, arxiv, reference_instance

import manyarms as ma
from manyarms import continuous, dueling, finite, linear
from manyarms.core.wrapper import ABILITIES

CASES = [
    (reference_instance(), linear.PhasedElimination()),
    (reference_instance(), linear.LinUCB()),
    (reference_instance(), linear.Exp2()),
    (continuous.Garland(), continuous.recommended()),
    (arxiv(), dueling.WinnerStays()),
]
EACH = pytest.mark.parametrize(("problem", "policy"), CASES, ids=lambda each: type(each).__name__)


class Forwarding:
    def __init__(self, policy):
        self.policy = policy

    def start(self, task):
        self.state = self.policy.start(task)
        return self

    def select(self, rng, context):
        return self.state.select(rng, context)

    def update(self, action, feedback, note):
        self.state.update(action, feedback, note)


class Settling(Forwarding):
    def start(self, task):
        self.state = self.policy.settle(task).start(task)
        return self


class Lazy(Forwarding):
    def start(self, task):
        self.task, self.state = task, None
        return self

    def select(self, rng, context):
        self.state = self.state or self.policy.settle(self.task).start(self.task)
        return super().select(rng, context)


class WithInner(Forwarding):
    def start(self, task):
        self.state = ma.Inner(self, self.policy, task)
        return self

    stream = property(lambda self: self.policy.stream)
    sequential = property(lambda self: self.policy.sequential)


@ma.compiled
class Nothing(NamedTuple):
    pass


@ma.settings
class Around(ma.Wrapper):
    policy: Any
    own: Any = Nothing()

    def layer(self, task):
        return self.own


def regret(problem, policy, horizon=600, **options):
    return ma.simulate(problem, {"it": policy}, horizon, 2, **options).regret("it")


@EACH
def test_a_wrapper_that_only_forwards_is_refused_and_told_the_way(problem, policy):
    with pytest.raises(ma.InputError, match=r"ma\.Wrapper"):
        regret(problem, Forwarding(policy))


@pytest.mark.parametrize("wrapper", [Settling, Lazy])
def test_forgotten_service_or_goal_is_refused(wrapper):
    with pytest.raises(ma.InputError, match="PhasedElimination without passing on needs_service"):
        regret(reference_instance(), wrapper(linear.PhasedElimination()))
    with pytest.raises(ma.InputError, match="rewards or losses"):
        regret(reference_instance(), wrapper(linear.Exp2()))


def test_forgotten_service_of_a_users_own_plain_policy_is_refused():
    class Growing(Random):
        def needs_service(self):
            return False

    with pytest.raises(ma.InputError, match="Growing without passing on needs_service"):
        regret(reference_instance(), Forwarding(Growing()))


def test_a_wrapper_that_leaves_nothing_out_still_runs():
    problem = reference_instance()
    wrapper = Settling(linear.LinUCB())
    wrapper.stream = "LinUCB"
    expected = regret(problem, linear.LinUCB(), 100, compiled=False)
    np.testing.assert_array_equal(regret(problem, wrapper, 100), expected)


@pytest.mark.slow
@EACH
def test_both_ways_make_the_policys_own_run(problem, policy):
    expected = regret(problem, policy, 200, compiled=False)
    np.testing.assert_array_equal(regret(problem, Around(policy), 200, compiled=False), expected)
    np.testing.assert_array_equal(regret(problem, WithInner(policy), 200), expected)


@ma.compiled
class Mirror(NamedTuple):
    last: int

    def feedback(self, value):
        return 1.0 - value

    def outward(self, arm):
        return self.last - arm

    def inward(self, arm):
        return self.last - arm


def test_a_compiled_layer_changes_actions_and_feedback():
    problem = finite.Bandit([0.9, 0.5, 0.1], ma.Bernoulli())
    result = ma.simulate(problem, {"it": Around(finite.Thompson(), Mirror(2))}, 2000, 2)
    assert result.counts("it")[:, 2].min() > 1900
    assert result.regret("it", "simple")[:, -1] == pytest.approx(0.8)


class Able(Random):
    def start(self, task):
        self.calls, self.available = [], np.ones(3, bool)
        return self

    def annotate(self, arm, context):
        return "note", arm

    def cancel(self, arm, note):
        self.calls.append(("cancel", arm))
        return False

    def fail(self, arm, note):
        self.calls.append(("fail", arm))

    def learn(self, arms, rewards, contexts):
        self.calls.append((arms.tolist(), rewards.tolist()))
        return self


def test_optional_methods_are_passed_on_in_the_policys_own_terms():
    state = Driver(Around(Able(), Mirror(2)), finite.PlainArms(3), 10).state
    assert state.annotate(0, None) == ("note", 2)
    assert state.cancel(0, None) is False
    state.fail(2, None)
    state = state.learn(np.array([0, 1]), np.array([0.25, 1.0]), None)
    assert state.inner.calls == [("cancel", 2), ("fail", 0), ([2, 1], [0.75, 0.0])]
    assert not hasattr(state, "recommend") and not hasattr(state, "available")
    assert Driver(Around(Able()), finite.PlainArms(3), 10).state.available.all()


@pytest.mark.parametrize(
    "space",
    [
        linear.Arms(names=["a", "b"]),
        linear.ContextArms(["a", "b"], ["age"]),
        linear.ChangingArms(2),
    ],
    ids=str,
)
def test_a_wrapper_and_explore_pass_on_every_ability(space):
    def abilities(policy):
        state = Driver(policy, space, 100).state
        return {name for name in ABILITIES if getattr(state, name, None) is not None}

    plain = abilities(linear.recommended())
    assert abilities(Around(linear.recommended())) == plain
    assert abilities(linear.recommended(explore=0.1)) == plain | {"probability"}


def test_a_layer_that_chooses_hides_what_it_would_make_wrong():
    class Choosing:
        def select(self, inner, rng, context):
            return 0, inner.select(rng, context)

    state = Driver(Around(Able(), Choosing()), finite.PlainArms(3), 10).state
    assert not any(hasattr(state, name) for name in ("annotate", "cancel", "fail", "learn"))


def test_a_wrapped_policy_serves_a_study():
    study = ma.Study.create(
        None, finite.PlainArms(names=["a", "b"]), Around(finite.KLUCB()), bounds=(0, 1)
    )
    for _ in range(5):
        study.observe("a", 0.0)
        study.observe("b", 1.0)
    assert study.ask().action == "b"


@pytest.mark.parametrize("problem", [reference_instance(), arxiv(), finite.Bandit([0, 1])])
def test_the_truth_reaches_only_the_bounds(problem):
    seen = {}

    class Curious(Random):
        def settle(self, task):
            seen["settle"] = set(task.facts)
            return self

        def start(self, task):
            seen["start"] = set(task.facts)
            return super().start(task)

        def regret_bound(self, task, rounds):
            seen["bound"] = set(task.facts)

    ma.simulate(problem, Curious(), 1, 1)
    assert seen["settle"] == seen["start"]
    assert seen["bound"] - seen["start"] in ({"truth"}, {"structure"})
