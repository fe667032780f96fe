"""Amending, retracting, failing and expiring, and what the policy makes of them."""

import datetime
import os
import shutil
import tempfile
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import manyarms as ma
from manyarms import continuous, dueling, linear
from manyarms.study import replica
from manyarms.study.storage.sql import SqlStore

pytestmark = pytest.mark.usefixtures("interpreted")
ARMS = linear.Arms([[1, 0], [0, 1], [1, 1]], names=["x", "y", "z"])
ITEMS = dueling.Items(list("abcdefgh"))
BOX = continuous.Box({"x": (0, 1)})


def state_of(study):
    return study._journal.current().agent().state


@pytest.mark.parametrize("space", [ARMS, BOX], ids=["arms", "box"])
def test_an_amended_typo_leaves_the_status_of_a_study_told_rightly(place, space):
    source, noise = ma.Study.create(None, space), np.random.default_rng(0)
    results = [(source.ask().action, 90 + noise.normal()) for _ in range(12)]
    right, study = ma.Study.create(None, space, results=results), ma.Study.create(place, space)
    study.observe_many([*results[:5], (results[5][0], 915.0), *results[6:]])
    study.amend(study.history()["id"][5], results[5][1])
    study.retract(study.observe(results[0][0], -1e6))
    for each in (study, ma.Study.open(place)):
        pd.testing.assert_frame_equal(each.status(), right.status())
        assert each.recommend() == right.recommend()


def test_the_rules_of_corrections(place):
    study = ma.Study.create(place, ITEMS)
    first, second, third = study.ask_many(3)
    study.tell(first, 1), study.cancel(second)
    study.amend(first, winner=first.action[1])
    study.tell(first, 1), study.tell(first, 0)  # retries of either are harmless
    assert study.history()["value"].tolist() == [0]
    for ticket, message in ((second, "was cancelled"), (third, "no result yet")):
        for call in (lambda t: study.amend(t, 1), study.retract):
            with pytest.raises(ma.Conflict, match=message):
                call(ticket)
    for key in (0, 4, -1, -99):
        with pytest.raises(ma.UnknownTicket):
            study.retract(key)
    with pytest.raises(ma.InputError, match="from 0 to 1"):
        study.amend(first, 915)


def test_a_policy_that_cannot_unlearn_says_so_and_the_verdict_is_corrected():
    study = ma.Study.create(None, ARMS, linear.Exp2(), horizon=100)
    tickets = study.ask_many(30)
    assert all(0 < ticket.probability < 1 for ticket in tickets)
    for ticket in tickets:
        study.tell(ticket, 0.5)
    study.tell(last := study.ask(), 915)
    with pytest.warns(UserWarning, match="Exp2 cannot unlearn"):
        study.amend(last, 0.5)
    assert study.recommend().estimate == pytest.approx(0.5)
    assert study.history()["probability"][0] == tickets[0].probability


def test_expire_closes_only_old_tickets(place, monkeypatch):
    study = ma.Study.create(place, ARMS)
    with monkeypatch.context() as patch:
        patch.setattr("time.time", lambda: 1e9)
        study.ask_many(2)
    fresh = study.ask()
    assert ma.Study.open(place).expire(datetime.timedelta(hours=1), value=0.0) == 2
    assert study.pending() == [fresh] and study.history()["value"].tolist() == [0, 0]
    assert study.expire(older_than=0) == 1 and study.result_count == 2 and not study.pending()


def test_tags_are_columns_of_the_history(place):
    study = ma.Study.create(place, ARMS)
    ticket = study.ask()
    for bad in ({"value": 1}, {"a": [1]}, {"a": float("nan")}, {3: "x"}, {"a": "\ud800"}, "v1"):
        with pytest.raises(ma.InputError, match="tag"):
            study.tell(ticket, 1, tags=bad)
    study.tell(ticket, 1, tags={"voter": "v1", "seconds": np.float32(2.5)})
    with pytest.raises(ma.Conflict, match="with the tags"):
        study.tell(ticket, 1, tags={"voter": "v2"})
    study.observe("x", 2, tags={"voter": "=v2"})
    study.amend(ticket, 3)
    history = ma.Study.open(place).history()
    assert history["voter"].tolist() == ["v1", "=v2"] and history["seconds"][0] == 2.5


def test_the_failed_part_has_the_standing_failures(place):
    study = ma.Study.create(place, linear.ContextArms(["x", "y"], numbers=["age"]))
    for age, arm in enumerate("xyxy"):
        study.ask({"age": age}, [arm], tags={"site": f"site {age}"})
    study.fail(2), study.tell(1, 1), study.fail(3), study.retract(3)
    study.tell(4, 1, tags={"by": "Al"}), study.fail(4)
    failed = study._journal.current().ledger().failures()
    assert (failed.ids.tolist(), failed.actions.tolist()) == ([2, 4], [1, 1])
    assert failed.given_contexts.tolist() == [{"age": 1}, {"age": 3}]
    assert failed.tags.tolist() == [{"site": "site 1"}, {"site": "site 3", "by": "Al"}]
    assert failed.offers.tolist() == [["y"], ["y"]] and len(failed.times) == 2


def test_a_request_with_a_key_counts_once(place):
    study = ma.Study.create(place, ARMS)
    tickets, key = study.ask_many(2, key="a"), study.observe("x", 1, key="b")
    again = ma.Study.open(place)
    assert again.ask_many(2, key="a") == tickets and again.observe("x", 1, key="b") == key
    for call in (lambda: again.ask(key="a"), lambda: again.observe("x", 2, key="b")):
        with pytest.raises(ma.Conflict, match="was used for another"):
            call()
    assert (len(study.pending()), study.result_count) == (2, 1)


@pytest.mark.parametrize(
    ("space", "policy"),
    [(ARMS, linear.LinUCB()), (ARMS, None), (ITEMS, None), (BOX, None)],
    ids=["LinUCB", "arms", "items", "box"],
)
def test_a_distinct_batch_repeats_no_action(tmp_path, space, policy):
    study = ma.Study.create(tmp_path / "s.db", space, policy)
    for _ in range(6):
        tickets = study.ask_many(3, distinct=True)
        assert len({str(ticket.action) for ticket in tickets}) == 3
        for ticket in tickets:
            study.tell(ticket, ticket.action == "x")
    study.backup(tmp_path / "copy.db")
    assert ma.Study.open(tmp_path / "s.db").ask() == ma.Study.open(tmp_path / "copy.db").ask()


def test_too_many_distinct_actions_are_refused():
    for space in (ARMS, dueling.Items(["a", "b"])):
        study = ma.Study.create(None, space)
        with pytest.raises(ma.InputError, match=r"distinct"):
            study.ask_many(4, distinct=True)
        assert study.pending() == [] and study.ask().id == 1


def test_cancelled_tickets_leave_no_mark_on_pooled_ucb():
    study = ma.Study.create(None, ITEMS, dueling.PooledUCB())
    for ticket in study.ask_many(300):
        study.cancel(ticket)
    assert not state_of(study).pending.any() and state_of(study).counters["round"] == 0


def test_cancelled_tickets_leave_no_mark_on_gp_ucb():
    study = ma.Study.create(None, BOX, continuous.GPUCB(amplitude=1.0, mean=0.0))
    first = study.ask()
    for ticket in (first, *study.ask_many(20)):
        study.cancel(ticket)
    assert study.ask().action == first.action


@pytest.mark.parametrize("votes", [150, 2_100])
def test_code_that_would_choose_otherwise_knows_all_that_was_learnt_and_no_more(
    tmp_path, monkeypatch, votes
):
    study, rng = ma.Study.create(None, ITEMS, dueling.PooledUCB()), np.random.default_rng(0)
    for _ in range(votes):
        study.tell(study.ask(), rng.integers(2))
    waiting = study.ask()
    study.backup(tmp_path / "s.db")
    monkeypatch.setattr(replica, "_CODE", "another release")
    monkeypatch.setattr(dueling.PooledUCB, "stream", "other numbers")
    with ma.Study.open(tmp_path / "s.db") as again:
        assert again.pending() == [waiting]
        again.tell(waiting, 1), study.tell(waiting, 1)
        assert not state_of(again).pending.any()
        np.testing.assert_array_equal(state_of(again).results, state_of(study).results)
        again.ask()
    monkeypatch.delattr(replica.Replica, "_rebuilt")  # it is paid for once
    assert ma.Study.open(tmp_path / "s.db").ask().id == votes + 3


def test_a_rebuild_does_not_restart_the_random_stream():
    study, drawn = ma.Study.create(None, BOX, continuous.HOO(horizon=100)), set()
    for _ in range(5):
        study.tell(ticket := study.ask(), 1)
        study.retract(ticket)
        drawn.add(ticket.action["x"])
    assert len(drawn) == 5


def test_two_openings_of_a_corrected_study_do_not_keep_rebuilding(place, monkeypatch):
    one, other = ma.Study.create(place, ITEMS, dueling.DoubleThompson()), ma.Study.open(place)
    one.retract(one.observe(("a", "b"), 1))
    rebuilds, rebuilt = [], replica.Replica._rebuilt
    monkeypatch.setattr(
        replica.Replica, "_rebuilt", lambda self: rebuilds.append(1) or rebuilt(self)
    )
    for study in (one, other) * 20:
        study.tell(study.ask(), 1)
    assert len(rebuilds) <= 4
    np.testing.assert_array_equal(state_of(one).record.wins, state_of(other).record.wins)


class Model(RuleBasedStateMachine):
    """What should stand, in plain dicts. A kill strikes just before or after a commit."""

    server = None
    values = st.integers(0, 5).map(float)

    def __init__(self):
        super().__init__()
        self.folder = tempfile.mkdtemp()
        self.place = Path(self.folder, "s.db")
        if self.server:
            self.place = f"{self.server}&study={uuid.uuid4().hex}"
        self.studies = [ma.Study.create(self.place, ARMS, linear.LinUCB(regularization=1.0))]
        self.studies.append(ma.Study.open(self.place))
        self.features, self.retired = (
            dict(zip(ARMS.names, ARMS.features.tolist(), strict=True)),
            set(),
        )
        self.open, self.outcomes, self.issued = {}, {}, 0
        self.sheets, self.exports, self.calls, self.expired, self.copies = [], [], [], set(), []

    def teardown(self):
        [study.close() for study in self.studies + self.copies]
        shutil.rmtree(self.folder)

    @property
    def study(self):
        self.studies.reverse()
        return self.studies[0]

    def new_path(self, ending):
        return Path(self.folder, f"{uuid.uuid4().hex}.{ending}")

    def opened(self, tickets):
        for ticket in tickets:
            self.issued += 1
            assert ticket.id == self.issued and ticket.action not in self.retired
            self.open[ticket.id] = ticket.action

    def observed(self, results):
        """They are the latest events."""
        last = self.study._journal.store.last_number()
        for number, result in enumerate(results, start=last - len(results) + 1):
            self.outcomes[-number] = result

    @rule(count=st.integers(1, 3))
    def ask(self, count):
        key = f"key {len(self.calls)}"
        self.opened(tickets := self.study.ask_many(count, key=key))
        self.calls.append(("ask_many", key, count, count + 1, tickets))

    @rule(count=st.integers(1, 3), value=values)
    def observe_many(self, count, value):
        key, results = f"key {len(self.calls)}", [("x", value)] * count
        assert self.study.observe_many(results, key=key) == count
        self.observed(results)
        self.calls.append(("observe_many", key, results, [*results[1:], ("y", value)], count))

    @precondition(lambda self: self.calls)
    @rule(data=st.data())
    def use_a_key_again(self, data):
        method, key, same, other, answer = data.draw(st.sampled_from(self.calls))
        assert getattr(self.study, method)(same, key=key) == answer
        with pytest.raises(ma.Conflict):
            getattr(self.study, method)(other, key=key)

    @rule(count=st.integers(1, 2))
    def ask_sheet(self, count):
        self.opened(self.study.ask_sheet(path := self.new_path("csv"), count))
        self.sheets.append(pd.read_csv(path).to_dict("records"))

    @precondition(lambda self: self.sheets)
    @rule(data=st.data(), value=values, fills=st.booleans(), adds=st.integers(0, 2))
    def read_a_sheet(self, data, value, fills, adds):
        rows = data.draw(st.sampled_from(self.sheets))
        waiting = [row for row in rows if row.get("ticket") in self.open.keys() | self.expired]
        for row in waiting[:fills]:
            row["value"] = value
            self.open.pop(row["ticket"], None), self.expired.discard(row["ticket"])
            self.outcomes[row["ticket"]] = row["arm"], value
        rows += [{"arm": "y", "value": value % 2} for _ in range(adds)]
        pd.DataFrame(rows, dtype=object).to_csv(path := self.new_path("csv"), index=False)
        assert self.study.tell_sheet(path).observed == adds
        self.observed([("y", value % 2)] * adds)

    @precondition(lambda self: self.open)
    @rule()
    def expire(self):
        assert self.study.expire(0, value=-1.0) == len(self.open)
        self.outcomes |= {key: (arm, -1.0) for key, arm in self.open.items()}
        self.expired |= self.open.keys()
        self.open.clear()

    @precondition(lambda self: self.expired)
    @rule(value=values)
    def tell_late(self, value):
        self.expired.remove(key := min(self.expired))
        for _ in range(2):
            self.study.tell(key, value, late=True)
        self.outcomes[key] = self.outcomes[key][0], value

    @rule(data=st.data())
    def export_and_observe_any_export_again(self, data):
        self.study.export(path := self.new_path("csv"))
        self.exports.append(path)
        assert self.study.observe_many(data.draw(st.sampled_from(self.exports))) == 0

    @rule(value=values)
    def take_in_what_a_backup_got_by_itself(self, value):
        self.study.backup(path := self.new_path("db"))
        self.copies.append(copy := ma.Study.open(path))
        copy.observe("x", value), self.observe_many(1, value)
        copy.export(path := self.new_path("csv"))
        assert self.study.observe_many(path) == 1
        self.observed([("x", value)])
        self.exports.append(path)

    @precondition(lambda self: self.open)
    @rule(data=st.data(), how=st.sampled_from(["tell", "tell", "cancel", "fail"]), value=values)
    def close_ticket(self, data, how, value):
        key = data.draw(st.sampled_from(sorted(self.open)))
        for _ in range(2):
            getattr(self.study, how)(key, *[value] * (how == "tell"))
        arm = self.open.pop(key)
        if how != "cancel":
            self.outcomes[key] = arm, value if how == "tell" else None

    @rule(data=st.data(), value=values)
    def observe(self, data, value):
        arm = data.draw(st.sampled_from(sorted(self.features)))
        self.outcomes[self.study.observe(arm, value)] = arm, value

    @precondition(lambda self: self.outcomes)
    @rule(data=st.data(), how=st.sampled_from(["amend", "retract", "fail"]), value=values)
    def correct(self, data, how, value):
        key = data.draw(st.sampled_from(sorted(self.outcomes)))
        getattr(self.study, how)(key, *[value] * (how == "amend"))
        self.expired.discard(key)
        self.outcomes[key] = self.outcomes[key][0], value if how == "amend" else None

    @rule(value=values)
    def add(self, value):
        if self.retired:
            self.study.add(self.retired.pop())
        else:
            self.features[name := f"new {len(self.features)}"] = [value, 1.0]
            self.study.add(name, self.features[name])

    @precondition(lambda self: len(self.features) > len(self.retired) + 1)
    @rule(data=st.data())
    def retire(self, data):
        arm = data.draw(st.sampled_from(sorted(self.features.keys() - self.retired)))
        self.study.retire(arm)
        self.retired.add(arm)

    @rule(closes=st.booleans())
    def reopen(self, closes):
        self.study.close() if closes else self.study._journal.store.close()
        self.studies[0] = ma.Study.open(self.place)

    @rule(value=values, commits=st.booleans())
    def kill(self, value, commits):
        run = SqlStore.run

        def dying(store, sql, *values, **options):
            if sql != "COMMIT" or commits:
                rows = run(store, sql, *values, **options)
            if sql == "COMMIT":
                store.close()
                raise SystemExit
            return rows

        self.study.close()
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr(SqlStore, "run", dying)
            self.studies[0].observe("x", value)
        self.studies[0] = ma.Study.open(self.place)
        if commits:
            self.outcomes[-self.studies[0]._journal.store.last_number()] = "x", value

    @invariant()
    def stands(self):
        study = self.study
        standing = [[key, *each] for key, each in self.outcomes.items() if each[1] is not None]
        assert study.history()[["id", "arm", "value"]].to_numpy().tolist() == standing
        assert {ticket.id: ticket.action for ticket in study.pending()} == self.open
        assert list(study.space.names) == list(self.features)

    @rule()
    def the_policy_knows_just_what_stands(self):
        standing = [each for each in self.outcomes.values() if each[1] is not None]
        rows = np.array([self.features[arm] for arm, _ in standing]).reshape(-1, 2)
        theta = np.linalg.solve(rows.T @ rows + np.eye(2), rows.T @ [v for _, v in standing])
        learnt = state_of(self.study).search.estimates.ridge.theta
        np.testing.assert_allclose(learnt, theta, atol=1e-9)


@pytest.mark.slow
def test_any_sequence_of_calls_leaves_what_a_plain_model_says(place, monkeypatch):
    monkeypatch.setattr(Model, "server", None if isinstance(place, os.PathLike) else place)
    monkeypatch.setattr(replica, "_LONGEST_REPLAY", 12)
    run_state_machine_as_test(Model, settings=settings(max_examples=12, stateful_step_count=40))
