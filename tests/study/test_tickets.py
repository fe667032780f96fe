"""Ask and tell, on both kinds of database."""

import numpy as np
import pandas as pd
import pytest

import manyarms as ma
from manyarms import continuous, dueling, linear
from manyarms.study.kinds import codec_of

pytestmark = pytest.mark.usefixtures("interpreted")

ITEMS = dueling.Items(["a", "b", "c"])
ARMS = linear.Arms([[1, 0], [0, 1], [1, 1]], names=["x", "y", "=z"])
BOX = continuous.Box({"price": (10, 100), "value": continuous.Integer(1, 9), "mode": ["on", "-"]})
SPACES = pytest.mark.parametrize("space", [ITEMS, ARMS, BOX], ids=lambda space: space.family)


def play(study, steps):
    tickets = []
    for _ in range(steps):
        tickets.append(study.ask())
        study.tell(tickets[-1].id, tickets[-1].id % 3 / 2)
    return tickets


@SPACES
def test_one_opening_or_five_give_the_same_actions(place, space):
    expected = play(ma.Study.create(None, space, seed=3), 5)
    ma.Study.create(place, space, seed=3)
    assert [play(ma.Study.open(place), 1)[0] for _ in range(5)] == expected


def test_results_told_out_of_order_go_to_their_own_actions(place):
    study = ma.Study.create(place, BOX)
    first, second, third = (study.ask() for _ in range(3))
    for ticket in (third, first, second):
        study.tell(ticket.id, ticket.action["price"])
    history = ma.Study.open(place).history()
    assert history["ticket"].tolist() == [3, 1, 2]
    assert history["price"].nunique() == 3 and history["price"].equals(history["value_"])


@SPACES
@pytest.mark.parametrize("closed", [True, False])
def test_an_open_ticket_survives_reopening(place, space, closed):
    study = ma.Study.create(place, space)
    ticket = study.ask()
    if closed:
        study.close()
    again = ma.Study.open(place)
    assert again.pending() == [ticket]
    again.tell(ticket.id, 1)
    assert study.pending() == []


def test_a_repeated_tell_counts_once_and_a_different_one_is_refused(place):
    study = ma.Study.create(place, ITEMS)
    ticket = study.ask()
    study.tell(ticket.id, winner=ticket.action[1])
    ma.Study.open(place).tell(ticket.id, 0)
    with pytest.raises(ma.InputError, match=r"already has the result 0\.0"):
        study.tell(ticket.id, 1)
    with pytest.raises(ma.InputError, match="already has the result"):
        study.cancel(ticket.id)
    assert study.history()["value"].tolist() == [0]


@pytest.mark.parametrize(
    ("space", "told", "message"),
    [
        (ARMS, {"value": float("nan")}, "finite number"),
        (ARMS, {"value": float("inf")}, "finite number"),
        (ARMS, {"value": 10**400}, "finite number"),
        (ARMS, {"value": "1"}, "must be a number"),
        (ARMS, {}, "must be a number"),
        (ARMS, {"winner": "x"}, "only a duel"),
        (ARMS, {"ticket": -1, "value": 1}, "no ticket -1"),
        (ARMS, {"ticket": 10**30, "value": 1}, "no ticket"),
        (ARMS, {"ticket": "1", "value": 1}, "whole number"),
        (ITEMS, {"value": 1.2}, "from 0 to 1"),
        (ITEMS, {"winner": "d"}, "'d' is neither"),
        (ITEMS, {"value": 1, "winner": "a"}, "either"),
    ],
)
def test_a_bad_tell_is_refused_and_the_ticket_stays_open(place, space, told, message):
    study = ma.Study.create(place, space)
    ticket = study.ask()
    with pytest.raises(ma.InputError, match=message):
        study.tell(**{"ticket": ticket.id} | told)
    assert ma.Study.open(place).pending() == study.pending() == [ticket]


def test_a_cancelled_ticket_takes_no_result(place):
    study = ma.Study.create(place, ARMS)
    study.cancel(study.ask().id)
    study.cancel(1)
    with pytest.raises(ma.InputError, match="was cancelled"):
        study.tell(1, 1.0)
    assert study.pending() == [] and study.history().empty and study.ask().id == 2


@SPACES
def test_reading_changes_nothing(place, space):
    study, twin = ma.Study.create(place, space), ma.Study.create(None, space)
    assert len(study.status()) > 0
    play(study, 12), play(twin, 12)
    pd.testing.assert_frame_equal(study.status(), study.status())
    assert study.recommend() == study.recommend()
    assert study.plot().axes[0].get_yticklabels()
    assert study.ask() == twin.ask()


@SPACES
def test_an_export_starts_another_study(place, space, tmp_path):
    study = ma.Study.create(None, space)
    play(study, 30)
    study.export(tmp_path / "past.csv")
    text = (tmp_path / "past.csv").read_text()
    assert ",=" not in text
    header, rows = text.replace(",", ";").split("\n", 1)
    (tmp_path / "saved.csv").write_text(f"Our results\n\n{header.upper()}\n{rows}")
    ma.Study.create(place, space, results=tmp_path / "saved.csv")
    from_frame = ma.Study.create(None, space, results=study.history())
    for other in (ma.Study.open(place), from_frame):
        pd.testing.assert_frame_equal(other.history().iloc[:, 1:-2], study.history().iloc[:, 1:-2])


def test_an_export_replaces_only_an_export(tmp_path):
    study = ma.Study.create(tmp_path / "s.db", ITEMS)
    study.export(tmp_path / "out.csv")
    study.export(tmp_path / "out.csv")
    with pytest.raises(ma.InputError, match="not an earlier export"):
        study.export(tmp_path / "s.db")


def test_past_results_are_taken_all_or_none(place, tmp_path):
    study = ma.Study.create(place, ITEMS)
    (tmp_path / "past.csv").write_text("first,second,value\na,b,1\na,bb,0\n")
    with pytest.raises(ma.InputError, match="line 3: unknown name 'bb'; did you mean 'b'"):
        study.observe_many(tmp_path / "past.csv")
    assert study.history().empty
    study.observe(("a", "c"), winner="c")
    assert study.history()[["first", "second", "value"]].to_numpy().tolist() == [["a", "c", 0]]


@pytest.mark.parametrize(("space", "new"), [(ITEMS, ("d",)), (ARMS, ("d", [0.5, 2]))])
def test_a_newcomer_is_tried_soon_and_a_retired_one_never(place, space, new):
    rng, names = np.random.default_rng(0), space.names
    pick = (
        (lambda: tuple(rng.permutation(names)[:2]))
        if space is ITEMS
        else (lambda: rng.choice(names))
    )
    study = ma.Study.create(place, space, results=[(pick(), rng.integers(2)) for _ in range(500)])
    waiting = study.ask()
    study.add(*new)
    assert any("d" in ticket.action for ticket in play(study, 20))
    study.retire("d")
    study.close()
    study = ma.Study.open(place)
    study.tell(waiting.id, 1)
    assert not any("d" in ticket.action for ticket in play(study, 20))
    assert study.recommend().action != "d"
    study.add("d")
    assert "d" in study.ask(available=["d", names[0]][: len(new) % 2 + 1]).action


@pytest.mark.parametrize("space", [ITEMS, ARMS])
def test_an_ask_keeps_to_what_is_available(place, space):
    study = ma.Study.create(place, space)
    for step in range(30):
        allowed = set(space.names) - {space.names[step % 3]}
        ticket = study.ask(available=allowed)
        assert set(np.atleast_1d(ticket.action)) <= allowed
        study.tell(ticket.id, step % 2)
    assert ma.Study.open(place).pending() == []
    with pytest.raises(ma.InputError, match="are available"):
        study.ask(available=[])


def test_a_policy_says_what_it_needs_at_creation(tmp_path):
    path = tmp_path / "s.db"
    with pytest.raises(ma.InputError, match="set horizon="):
        ma.Study.create(path, ARMS, linear.Reduction(bounds=(0, 1)))
    with pytest.raises(ma.InputError, match="set bounds="):
        ma.Study.create(path, ARMS, linear.Reduction(), horizon=100)
    with pytest.raises(ma.InputError, match="is a dueling policy"):
        ma.Study.create(path, ARMS, dueling.RUCB())
    study = ma.Study.create(path, ARMS, linear.Reduction(), horizon=100, bounds=(0, 5))
    assert study.policy.bounds == (0, 5)
    with pytest.raises(ma.InputError, match=r"did not ask for; linear\.recommended\(\) can"):
        study.observe("x", 1)


def test_a_users_policy_is_kept_only_in_memory(tmp_path):
    from support import Always

    assert ma.Study.create(None, ARMS, Always(1)).ask().action == "y"
    with pytest.raises(ma.InputError, match="only be kept in memory"):
        ma.Study.create(tmp_path / "s.db", ARMS, Always(1))
    assert list(tmp_path.iterdir()) == []


def test_changing_an_action_does_not_change_the_study():
    study = ma.Study.create(None, BOX)
    study.ask().action.clear()
    assert len(study.pending()[0].action) == 3


@pytest.mark.parametrize("name", [None, "", [], ["d", ""], "a"])
def test_only_a_new_name_can_be_added(name):
    with pytest.raises(ma.InputError, match=r"expected the name|already in"):
        ma.Study.create(None, ITEMS).add(name)


def test_another_studys_ticket_is_refused():
    study, other = ma.Study.create(None, BOX, seed=1), ma.Study.create(None, BOX, seed=2)
    study.ask_many(3)
    with pytest.raises(ma.InputError, match="ticket 3 of this study is"):
        study.tell(other.ask_many(3)[-1], 1.0)


def test_choices_keep_their_types_through_an_export(tmp_path):
    box = continuous.Box({"depth": continuous.Categorical([None, 16, 32])})
    study = ma.Study.create(None, box, results=[({"depth": each}, 1) for each in (None, 16)])
    study.export(tmp_path / "past.csv")
    other = ma.Study.create(None, box, results=tmp_path / "past.csv")
    assert other.history()["depth"].tolist() == [None, 16]


def test_a_comma_that_may_group_thousands_is_refused(tmp_path):
    (tmp_path / "past.csv").write_text('arm,value\nx,"0,125"\ny,"1,200"\n')
    with pytest.raises(ma.InputError, match=r"line 3: value is '1,200'.*decimals or thousands"):
        ma.Study.create(None, ARMS, results=tmp_path / "past.csv")


def test_a_box_converts_many_actions_as_it_does_one():
    axes = {"rate": continuous.Log(1e-5, 1), "fixed": (2, 2), **BOX.axes}
    codec = codec_of(continuous.Box(axes))
    names = [codec.name(point) for point in np.random.default_rng(0).random((50, len(axes)))]
    np.testing.assert_allclose(codec.actions(names), list(map(codec.action, names)), rtol=1e-14)
