from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import manyarms as ma
from manyarms import dueling


def outputs(items="ab", inputs=5):
    return dueling.Items({n: {f"q{k}": f"{n} on q{k}" for k in range(inputs)} for n in items})


def test_items_keep_their_content(tmp_path):
    (picture := tmp_path / "logo.PNG").write_bytes(b"")
    space = dueling.Items({"short": "Answer briefly.", "kind": picture})
    with ma.Study.create(tmp_path / "s.db", space) as study:
        study.add({"new": "Be new."})
        study.add("bare")
    with ma.Study.open(tmp_path / "s.db") as study:
        shown = {}
        for pair in (["short", "kind"], ["new", "bare"]):
            ticket = study.ask(available=pair)
            given_input, *sides = study.display(ticket.id)
            shown |= zip(ticket.action, sides, strict=True)
        assert (given_input, shown["kind"].kind) == (None, "image")
        assert shown == {
            "short": ("Answer briefly.", None),
            "kind": (None, picture.resolve()),
            "new": ("Be new.", None),
            "bare": ("bare", None),
        }
        with pytest.raises(ma.InputError, match="two different contents"):
            study.add({"short": "Other."})


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ({"a": ["x"], "b": "x"}, "the item 'a': a content is a text"),
        ({"a": Path("no such.png"), "b": "x"}, "there is no file"),
        ({"a": Path(__file__), "b": "x"}, "not an image"),
        ({"a": {"q": "x"}, "b": "y"}, "'b' needs outputs"),
        ({"a": {"q": "x"}, "b": {"r": "y"}}, "no input in common"),
        ({"a": {" ": "x"}}, "blank"),
    ],
)
def test_contents_that_cannot_be_shown_are_refused(items, message):
    with pytest.raises(ma.InputError, match=message):
        dueling.Items(items)


def test_a_forged_ticket_names_nothing_that_the_study_does_not_list():
    study = ma.Study.create(None, outputs())
    ticket = study.ask()
    for forged in (
        ticket._replace(tags={"input": "../x.png"}),
        ticket._replace(action=("a", "/x")),
        7,
        "1",
    ):
        with pytest.raises(ma.InputError):
            study.display(forged)
    with pytest.raises(ma.Conflict, match="is for the input"):
        study.tell(ticket, 1.0, tags={"input": "other"})


def test_fresh_inputs_come_first_and_then_the_other_seat(tmp_path):
    ma.Study.create(tmp_path / "s.db", outputs(inputs=6)).close()
    for _ in range(4):
        with ma.Study.open(tmp_path / "s.db") as study:
            for ticket in study.ask_many(3):
                assert study.display(ticket).first.text == "{} on {input}".format(
                    *ticket.action, **ticket.tags
                )
                study.tell(ticket.id, 1.0, tags={"voter": "v"})
            history = study.history()
    assert history["input"][:6].nunique() == 6
    assert not history.duplicated(["first", "input"]).any()
    assert set(history["voter"]) == {"v"}


def test_inputs_are_spread_over_pairs_and_only_shared_ones_are_asked():
    study = ma.Study.create(None, outputs("abc", 9))
    assert len({ticket.tags["input"] for ticket in study.ask_many(9)}) == 9
    study.add({"d": {"q3": "late"}})
    assert {t.tags["input"] for t in study.ask_many(3, available=["a", "d"])} == {"q3"}
    with pytest.raises(ma.InputError, match="needs outputs"):
        study.add("e")


def test_a_skipped_input_comes_back_before_any_repeat():
    study = ma.Study.create(None, outputs(inputs=3))
    study.cancel(skipped := study.ask())
    inputs = [ticket.tags["input"] for ticket in study.ask_many(3)]
    assert (len(set(inputs)), inputs[-1]) == (3, skipped.tags["input"])


def test_a_long_input_has_a_short_tag():
    text = "Summarise:\n" + "word " * 50_000
    study = ma.Study.create(None, dueling.Items({n: {text + k: n for k in "12"} for n in "ab"}))
    tickets = study.ask_many(2)
    assert {study.display(ticket).input for ticket in tickets} == {text + "1", text + "2"}
    assert all(len(ticket.tags["input"]) <= 200 for ticket in tickets)


def test_a_judge_that_always_answers_alike_is_asked_for_more_inputs():
    def judge(pair, display):
        return "a" if int(display.input[1:]) % 5 < 4 else "b"

    study = ma.Study.create(None, outputs(inputs=10))
    verdict = study.run(judge, 300)
    assert (verdict.decided, verdict.remaining) == (False, None)
    assert verdict.interval[0] < 0.5
    assert "More inputs are needed" in verdict.notes[0]
    assert "300 votes on 10 inputs" in verdict.notes[0]
    study.add({name: {f"q{k}": "" for k in range(10, 200)} for name in "ab"})
    verdict = study.run(judge, 300)
    assert (verdict.action, verdict.decided) == ("a", True)
    assert Counter(study.history()["input"][300:]).most_common(1)[0][1] == 1


def test_reused_inputs_do_not_separate_equal_items():
    rng, inputs, apart = np.random.default_rng(0), np.arange(400) % 50, 0
    for _ in range(20):
        study, wins = ma.Study.create(None, dueling.Items(["a", "b"])), rng.random(50) < 0.5
        for k in inputs:
            ticket = study.ask()
            study.tell(ticket, winner="ab"[int(wins[k])], tags={"prompt": k})
        verdict = study.recommend()
        apart += verdict.interval[0] > 0.52
        assert verdict.decided or "More inputs" in verdict.notes[0]
    assert apart <= 1
    status, board = study.status(), ma.rank(study.history())
    np.testing.assert_allclose(status[["low", "high"]], board.table[["low", "high"]], atol=1e-8)
    assert board.clusters == {"prompt": 50}


def test_votes_from_one_seat_say_what_would_settle_them():
    results = [(("a", "b"), 1.0)] * 900 + [(("a", "b"), 0.0)] * 100
    study = ma.Study.create(None, dueling.Items(["a", "b"]), results=results)
    assert "'a' sat first in 1,000 of its 1,000" in str(study.recommend())
    assert "with 'b' first would settle it" in str(study.recommend())
    assert study.run(lambda pair: "a", 30).decided


@pytest.mark.slow
def test_the_status_the_verdict_and_rank_name_one_leader():
    rng, names = np.random.default_rng(0), list("abcdefgh")
    for seed in range(2):
        study = ma.Study.create(None, dueling.Items(names), seed=seed)
        for _ in range(15):
            verdict = study.run(lambda p: 1.0 * (rng.logistic() < (ord(p[0]) - ord(p[1])) / 8), 7)
            board = ma.rank(study.history()).table
            assert verdict.action == study.status()["name"][0] == board["name"][0]


def test_a_study_of_the_best_few():
    study = ma.Study.create(None, dueling.Items(list("abcde")), dueling.recommended(True, top=2))
    verdict = study.run(max, 500)
    assert (set(verdict.actions), verdict.decided) == ({"e", "d"}, True)
    assert len(study.recommend(top=1).actions) == 1
    study.retire(list("abc"))
    assert study.recommend().decided


def test_an_input_that_only_one_item_has_is_pointed_out(caplog):
    rows = [{"item": n, "input": q, "output": "x"} for n, q in ["aq", "bq", "ar"]]
    assert dueling.read_outputs(rows) == {"a": {"q": "x", "r": "x"}, "b": {"q": "x"}}
    assert "for 1 input, such as 'r'" in caplog.text


def test_verdict_status_and_leaderboard_share_one_fit(monkeypatch):
    from manyarms.ranking import estimates

    study = ma.Study.create(None, dueling.Items(["a", "idle", "b", "c"]), dueling.RoundRobin())
    assert study.leaderboard() is None
    study.retire("idle")
    rng = np.random.default_rng(0)
    for turn in range(60):
        tags = {"prompt": turn % 7, "voter": f"v{turn % 4}"}
        study.tell(study.ask(), 1.0 * (rng.random() < 0.8), tags=tags)
    expected, fits, fit = ma.rank(study.history()), [], estimates.fit_scale
    monkeypatch.setattr(estimates, "fit_scale", lambda *given: fits.append(1) or fit(*given))
    study.recommend(), study.status()
    board = study.leaderboard()
    assert len(fits) == 1
    np.testing.assert_allclose(
        *(b.table[["score", "low", "high"]] for b in (board, expected)), 1e-3
    )
    assert (board.clusters, board.notes) == (expected.clusters, expected.notes)


@pytest.mark.parametrize("first_seat", [0.5, 0.8])
def test_imported_votes_do_not_hide_a_later_judges_bias(first_seat):
    rng = np.random.default_rng(0)
    past = ma.read_votes([{"winner": w, "loser": o, "count": 9_000} for w, o in ("ab", "ba")])
    study = ma.Study.create(None, dueling.Items(past.names), results=past.results())
    for _ in range(80):
        study.tell(study.ask(), 1.0 * (rng.random() < first_seat))
    board = study.leaderboard()
    assert board.seat_bias is None
    assert any("favours the first seat" in note for note in board.notes) == (first_seat > 0.5)


def test_the_last_items_left_are_said_to_be_untested():
    study = ma.Study.create(None, dueling.Items(["a", "b", "c"]), results=[(("a", "c"), 1.0)])
    study.retire("c")
    assert any("without any test" in note for note in study.recommend(top=2).notes)
    assert not any("without any test" in note for note in study.recommend().notes)


@pytest.mark.parametrize(
    ("others", "prefer", "decided"), [(10, "b", False), (10, "a", True), (1, "b", True)]
)
def test_one_busy_voter_does_not_decide_against_the_rest(others, prefer, decided):
    votes = [("a", "busy")] * 150 + [(prefer, f"v{voter}") for voter in range(others)] * 2
    seats = [("a", "b"), ("b", "a")]
    rows = [(*pair, float(pair[0] == winner), voter) for winner, voter in votes for pair in seats]
    log = pd.DataFrame(rows, columns=["first", "second", "value", "voter"])
    verdict = ma.Study.create(None, dueling.Items(["a", "b"]), results=log).recommend()
    assert verdict.decided == decided
    assert ("300 votes of 'busy', while 10 of the 11" in str(verdict)) == (not decided)
