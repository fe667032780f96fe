"""Late results: the settings of a study, its open tickets, and the window."""

from datetime import timedelta

import numpy as np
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
