"""Every exported policy behind a study."""

import copy
import json

import numpy as np
import pytest
from problems import continuous_problems, dueling_problems, finite_problems, linear_problems
from support import ROOT

import manyarms as ma
from manyarms import continuous, dueling, linear
from manyarms.catalogue import catalogue
from manyarms.core.protocol import next_context
from manyarms.study import replica
from manyarms.study.log.events import Event
from manyarms.study.storage.sqlite import SqliteStore

PROBLEMS = [
    *finite_problems.EASY,
    *linear_problems.EASY,
    *continuous_problems.EASY,
    *dueling_problems.EASY,
]
POLICIES = [entry for entry in catalogue() if entry.role == "policy"]
EVERY_POLICY = pytest.mark.parametrize("entry", POLICIES, ids=lambda entry: entry.kind)


class Recorder:
    """An environment that notes each round as a user would see it."""

    def __init__(self, problem):
        self.problem, self.rounds = problem, []
        self.space, self.goal, self.facts = problem.space, problem.goal, problem.facts
        self.regret_kinds = problem.regret_kinds

    def start(self, horizon):
        self.world = self.problem.start(horizon)
        return self

    def context(self, rng):
        shown = next_context(self.world, rng)
        box = getattr(self.space, "context_box", None)
        self.shown = box.name(shown) if box else copy.deepcopy(shown)
        return shown

    def respond(self, rng, action, regret):
        feedback = self.world.respond(rng, action, regret)
        self.rounds.append((self.shown, self.space.name(action), feedback))
        return feedback


def simulated(policy, rounds):
    """The rounds of run 0, and the arguments that make a study of the same policy."""
    problem = next(each for each in PROBLEMS if isinstance(each.space, policy.spaces))
    recorder = Recorder(problem)
    result = ma.simulate(recorder, {"it": policy}, rounds, runs=1, seed=4, compiled=False)
    settings = {"policy": result.policies["it"], "goal": problem.goal, "seed": 4, "horizon": rounds}
    return recorder.rounds, {"space": problem.space, **settings}


def follow(study, rounds):
    for context, action, feedback in rounds:
        ticket = study.ask(context)
        assert ticket.action == action
        study.tell(ticket.id, feedback)


@EVERY_POLICY
def test_a_study_follows_the_simulator_through_reopenings(entry, tmp_path, interpreted):
    rounds, arguments = simulated(entry.make(), 100)
    follow(ma.Study.create(None, **arguments), rounds)
    follow(ma.Study.create(tmp_path / "s.db", **arguments), rounds[:50])
    with ma.Study.open(tmp_path / "s.db") as replayed:
        follow(replayed, rounds[50:75])
    with ma.Study.open(tmp_path / "s.db") as restored:
        follow(restored, rounds[75:])
        assert len(restored.history()) == 100 == restored.recommend().results
        assert list(restored.status())[:2] == ["name", "results"]


@EVERY_POLICY
def test_many_tickets_are_open_or_the_policy_names_one_that_can(entry, tmp_path, interpreted):
    rounds, arguments = simulated(entry.make(), 100)
    study = ma.Study.create(tmp_path / "s.db", **arguments)
    tickets = [study.ask(rounds[0][0])]
    if study.policy.sequential:
        with pytest.raises(ma.InputError, match="needs each result before"):
            study.ask(rounds[1][0])
        study.cancel(tickets[0].id)
        assert study.ask(rounds[0][0]).action == tickets[0].action
        return
    tickets += [study.ask(context) for context, _, _ in rounds[1:3]]
    study.close()
    study = ma.Study.open(tmp_path / "s.db")
    assert study.pending() == tickets
    for index in (2, 0, 1):
        study.tell(tickets[index].id, rounds[index][2])
    assert study.history()["ticket"].tolist() == [3, 1, 2]


@pytest.mark.parametrize("policy", [continuous.HOO(rho=0.95), dueling.DoubleThompson()])
@pytest.mark.slow
def test_machine_code_takes_over_without_a_seam(policy, tmp_path):
    rounds, arguments = simulated(policy, 700)
    follow(ma.Study.create(tmp_path / "s.db", **arguments), rounds[:600])
    follow(ma.Study.open(tmp_path / "s.db"), rounds[600:])


@pytest.mark.parametrize("damage", ["DELETE FROM", "other code", "flipped bits"])
def test_a_missing_foreign_or_damaged_snapshot_is_rebuilt(place, damage, interpreted, monkeypatch):
    rounds, arguments = simulated(dueling.DoubleThompson(), 60)
    with ma.Study.create(place, **arguments) as study:
        follow(study, rounds[:40])
    store = study._journal.store
    ((data,),) = store.run("SELECT data FROM manyarms_snapshot")
    if damage == "other code":
        monkeypatch.setattr(replica, "_CODE", "another release")
    elif damage == "flipped bits":
        store.run("UPDATE manyarms_snapshot SET data = ?", (data[:-99] + b"\xff" * 99,))
    else:
        store.run("DELETE FROM manyarms_snapshot")
    follow(ma.Study.open(place), rounds[40:])


STORED = (ROOT / "tests" / "study" / "stored" / "format-1" / "policies.jsonl").read_text()


@pytest.mark.parametrize(
    "stored", list(map(json.loads, STORED.splitlines())), ids=lambda s: s["plan"]["policy"]["kind"]
)
def test_a_released_study_of_each_policy_reopens_with_all_it_learnt(stored, tmp_path, interpreted):
    """A renamed setting would fail, and a policy that could no longer follow its log would warn."""
    events = []
    for ticket, (action, context, value) in enumerate(stored["results"], start=1):
        events.append(Event(2 * ticket - 1, "ask", 0.0, ticket, action, context))
        events.append(Event(2 * ticket, "tell", 0.0, ticket, action, context, value=value))
    SqliteStore(tmp_path / "s.db").create(json.dumps(stored["plan"]), events)
    with ma.Study.open(tmp_path / "s.db") as study:
        assert study.history()["value"].tolist() == [value for *_, value in stored["results"]]


def test_the_log_stands_when_new_code_would_have_chosen_otherwise(
    tmp_path, interpreted, monkeypatch
):
    rounds, arguments = simulated(dueling.RUCB(), 30)
    follow(ma.Study.create(tmp_path / "s.db", **arguments), rounds)
    monkeypatch.setattr(dueling.RUCB, "stream", "other numbers")
    study = ma.Study.open(tmp_path / "s.db")
    assert study._journal.current().agent().state.rounds[0] == 30
    wins = np.zeros((len(study.space),) * 2)
    for _, names, score in rounds:
        first, second = map(int, names)
        wins[first, second] += score * (first != second)
        wins[second, first] += (1 - score) * (first != second)
    np.testing.assert_array_equal(study._journal.current().agent().state.record.wins, wins)


@pytest.mark.parametrize(
    "policy",
    [linear.LinTS(), linear.LinUCB(), continuous.HOO(), continuous.HCT(), continuous.POO()],
)
def test_with_bounds_a_classic_policy_chooses_alike_in_any_units(policy, interpreted):
    is_box = continuous.Box in policy.spaces
    space = continuous.Box({"x": (0, 1)}) if is_box else linear.Arms(np.eye(3))

    def choices(unit):
        study = ma.Study.create(None, space, policy, seed=0, horizon=60, bounds=(0, unit))
        for value in np.random.default_rng(0).random(60):
            study.tell(study.ask(), unit * value)
        return study.history()["x" if is_box else "arm"].tolist()

    assert choices(256) == choices(1)
