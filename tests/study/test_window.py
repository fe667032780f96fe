"""Late results: the settings of a study, its open tickets, and the window."""

import time
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import manyarms as ma
from manyarms import continuous, dueling, linear

ARMS = linear.Arms(names=["A", "B"])


def test_the_settings_are_stored(tmp_path):
    settings = {"window": timedelta(days=7), "shares": {"B": 10, "A": 90}, "gaussian": True}
    with ma.Study.create(tmp_path / "s.db", ARMS, **settings) as study:
        assert study.settings["window"] == 604_800
        assert study.settings["extras"] == {"shares": {"A": 0.9, "B": 0.1}, "gaussian": True}


@pytest.mark.parametrize(
    ("space", "settings", "words"),
    [
        (ARMS, {"window": 0}, "longer than 0"),
        (ARMS, {"window": timedelta(days=-1)}, "longer than 0"),
        (ARMS, {"window": float("inf")}, "window"),
        (ARMS, {"window": 60, "goal": "minimize"}, "rewards silence"),
        (ARMS, {"window": 60, "bounds": (1, 5)}, "outside the bounds"),
        (dueling.Items(["a", "b"]), {"window": 60}, "no winner"),
        (dueling.Items(["a", "b"]), {"gaussian": True}, "no meaning"),
        (dueling.Items(["a", "b"]), {"shares": {"a": 1, "b": 1}}, "only a study of arms"),
        (continuous.Box({"x": (0, 1)}), {"shares": {"x": 1}}, "only a study of arms"),
        (ARMS, {"shares": {"A": 1}}, "'B' has none"),
        (ARMS, {"shares": {"A": 1, "C": 1}}, "'C'"),
        (ARMS, {"shares": {"A": 1, "B": 0}}, "shares"),
    ],
)
def test_settings_with_no_meaning_are_refused(space, settings, words):
    with pytest.raises(ma.InputError, match=words):
        ma.Study.create(None, space, **settings)


def test_the_open_tickets_are_a_table():
    study = ma.Study.create(None, linear.ContextArms(["A", "B"], ["age"]))
    assert len(study._journal.current().ledger().awaited().times) == 0
    study.tell(study.ask({"age": 1}), 1)
    study.ask({"age": 2}, ["B"], tags={"user": "u"})
    last = study.ask({"age": 3})
    awaited = study._journal.current().ledger().awaited()
    assert awaited.ids.tolist() == [2, 3]
    assert np.isnan(awaited.values).all()
    assert awaited.names.tolist() == ["B", last.action]
    assert awaited.actions[0] == 1
    assert awaited.given_contexts.tolist() == [{"age": 2}, {"age": 3}]
    assert awaited.offers.tolist() == [["B"], None]
    assert awaited.tags.tolist() == [{"user": "u"}, None]
    assert awaited.chosen.tolist() == [False, True]
    assert len(awaited.contexts) == len(awaited.times) == 2


@pytest.fixture
def wait(monkeypatch):
    now = [1.8e9]
    monkeypatch.setattr(time, "time", lambda: now[0])

    def wait(seconds):
        now[0] += seconds

    return wait


def test_silence_counts_as_zero_for_readers_who_write_nothing(place, wait):
    with ma.Study.create(place, ARMS, window=60) as study:
        first, *_ = study.ask_many(4, available=["A"], tags={"page": "home"})
        study.tell(first, 1)
        wait(59)
        young = study.ask(available=["B"])
        with ma.Study.open(place) as reader:
            assert (reader.result_count, len(reader.pending())) == (1, 4)
            assert reader.recommend().results == 1
            wait(2)
            assert (reader.result_count, reader.pending()) == (4, [young])
            assert reader.recommend().results == 4
            seen = reader.history()
            assert seen["value"].tolist() == [1, 0, 0, 0]
            assert reader._journal.store.last_number() == 6
            study.ask()
            assert reader._journal.store.last_number() == 10
            pd.testing.assert_frame_equal(reader.history(), seen)


@pytest.mark.parametrize("is_logged", [False, True])
def test_a_later_result_replaces_the_zero(wait, is_logged):
    study = ma.Study.create(None, ARMS, window=60)
    ticket = study.ask()
    wait(100)
    if is_logged:
        study.ask()
    with pytest.raises(ma.Conflict):
        study.cancel(ticket)
    for _ in range(2):
        study.tell(ticket, 5, tags={"order": "o1"})
    assert study.history()[["value", "order"]].to_numpy().tolist() == [[5, "o1"]]
    with pytest.raises(ma.Conflict):
        study.tell(ticket, 6)


def test_the_policy_learns_the_zeros(wait):
    study, shown = ma.Study.create(None, ARMS, window=60), []
    for turn in range(400):
        shown.append((ticket := study.ask()).action)
        if turn % (10 if ticket.action == "A" else 2) == 0:
            study.tell(ticket, 1)
        wait(10)
    assert shown[200:].count("B") > 160


def test_late_results_reach_the_policy_and_seldom_rebuild_it(place, wait):
    space = linear.ContextArms(["A", "B"], ["age"])
    with ma.Study.create(place, space, window=60) as study:
        tickets = [each for age in range(5) for each in study.ask_many(100, {"age": age})]
        wait(100)
        stale = []
        for ticket in tickets[::50]:
            study.ask({"age": 1})
            study.tell(ticket, 1)
            stale.append(study._journal.current().is_stale)
            (late,) = study._journal.store.find("target", ticket.id)
            assert late.context == ticket.context
        assert stale.count(True) == 1
        assert study.history()["value"].sum() == 10
