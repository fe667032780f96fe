import json
import os
import pty
import runpy
import subprocess
import sys
import termios
import time

import pytest
from support import EXAMPLES
from typer.testing import CliRunner

import manyarms as ma
from manyarms.cli import app, judge
from manyarms.study.running import Run


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(command, *words, keys=None):
        arguments = ["study", command, "s.db", *map(str, words)]
        output = CliRunner().invoke(app, arguments, keys, catch_exceptions=False).stdout
        return json.loads(output) if "--json" in words else output

    return call


def stored():
    with ma.Study.open("s.db") as study:
        return study.history(), study.pending()


def test_vote_quit_and_resume(study):
    study("new", "--items", "a,b,c")
    assert study("judge", "--json", keys="1\nx2sq1")["votes"] == 2
    assert "Votes saved: 1." in study("judge", keys="T")
    history, pending = stored()
    assert (history["value"].tolist(), pending) == ([1, 0, 0.5], [])


def test_the_arrows_of_a_windows_console_vote(monkeypatch):
    """As click's `getchar` gives them, from the arrow keys and from the keypad."""
    keys = iter(["\xe0K", "\x00K", "\xe0H", "\xe0M", "\x00M"])
    monkeypatch.setattr("typer.getchar", lambda: next(keys))
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    assert [judge._SCORES[judge._next_key()] for _ in range(4)] == [1, 1, 0, 0]


def test_a_bad_confidence_is_refused_before_the_first_vote(study):
    study("new", "--items", "a,b,c")
    with pytest.raises(ma.InputError, match="confidence = 95"):
        study("judge", "--confidence", 95, keys="1")
    assert stored()[0].empty


def test_keys_need_no_enter_at_a_terminal(study):
    study("new", "--items", "a,b,c")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "manyarms", "study", "judge", "s.db"]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=subprocess.PIPE) as child:
        try:
            for key in (b"2", b"\x1b[D", b"\x03"):
                while b"[2]" not in child.stderr.readline():
                    assert child.poll() is None
                wait_until_raw(theirs)
                os.write(ours, key)
            assert child.wait(60) == 0
        finally:
            child.kill()
            os.close(ours)
            os.close(theirs)
    assert stored()[0]["value"].tolist() == [0, 1]


def wait_until_raw(terminal):
    deadline = time.monotonic() + 60
    while termios.tcgetattr(terminal)[3] & termios.ICANON and time.monotonic() < deadline:
        time.sleep(0.01)


@pytest.mark.slow
def test_a_study_from_counts_may_be_decided_already(study, tmp_path):
    (tmp_path / "votes.csv").write_text("a,b,wins_a,wins_b\nx,y,20,80\ny,z,70,10\n")
    assert "from 180 votes" in study("new", "--votes", "votes.csv")
    assert study("judge", "--json", keys="11") == {"votes": 0, "decided": True, "best": "y"}
    assert study("judge", "--json", "--keep-going", keys="t")["votes"] == 1


def test_a_study_crosses_groups_that_never_met(study, tmp_path):
    (tmp_path / "votes.csv").write_text("p,q\nA,B\nC,D\n")
    study("new", "--votes", "votes.csv", "--column", "winner=p", "--column", "loser=q")
    assert "2 groups that never met" in study("status")
    for ticket in study("ask", "-n", 2, "--json"):
        assert len({*ticket["action"]} & {"A", "B"}) == 1


@pytest.mark.slow
def test_a_biased_judge_is_reported_and_crowns_neither_of_two_equals(study):
    study("new", "--items", "a,b")
    study("judge", keys=("1" * 14 + "2" * 6) * 10)
    status = study("status", "--json")
    assert stored()[0]["first"].value_counts().tolist() == [100, 100]
    assert status["leaderboard"]["seat_bias"]["first_seat"] == pytest.approx(0.7, abs=0.01)
    low, high = status["verdict"]["interval"]
    assert low < 0.5 < high and not status["verdict"]["decided"]
    assert "favours the first seat" in study("status")


def test_bad_votes_make_no_study(study, tmp_path):
    (tmp_path / "votes.csv").write_text("a,b,winner\nx,y,z\n")
    with pytest.raises(ma.InputError, match="line 2"):
        study("new", "--votes", "votes.csv")
    assert not (tmp_path / "s.db").exists()


def test_the_example_with_workers_stops_when_decided():
    verdict = runpy.run_path(str(EXAMPLES / "parallel_judge.py"))["verdict"]
    assert (verdict.action, verdict.decided) == ("step by step", True)
    assert verdict.results < 3_000


def test_a_run_goes_on_if_late_results_undo_its_decision():
    study = ma.Study.create(None, ma.dueling.Items(["a", "b"]))
    looks = iter([False, True, False, False, True, True])
    Run(study, lambda pair: 1.0, (), lambda: next(looks)).until(100, 4, False)
    assert (study.result_count, study.pending()) == (3, [])


def test_votes_without_seats_do_not_vouch_for_the_judge(study, tmp_path):
    (tmp_path / "votes.csv").write_text("a,b,wins_a,wins_b\nx,y,60,40\n")
    study("new", "--votes", "votes.csv")
    assert study("status", "--json")["leaderboard"]["seat_bias"] is None


def test_undo_retracts_the_last_vote_and_puts_its_pair_again(study):
    study("new", "--items", "a,b,c")
    assert study("judge", "--json", keys="u11u2tuusq")["votes"] == 1
    history, pending = stored()
    assert (history["ticket"].tolist(), history["value"].tolist(), pending) == ([2], [1], [])


def judged(keys, *words):
    """What the voter sees before the end."""
    arguments = ["study", "judge", "s.db", *words]
    return CliRunner().invoke(app, arguments, keys, catch_exceptions=False).stderr


def test_outputs_are_judged_blind_and_the_voter_is_recorded(study, tmp_path):
    assert "3 items on 4 inputs" in study("new", "--outputs", EXAMPLES / "outputs.csv", "--top", 2)
    shown = judged("12t2u1q", "--voter", "ana")
    history = stored()[0]
    assert (history["voter"].tolist(), history["input"].nunique()) == (["ana"] * 4, 4)
    assert all(question in shown for question in history["input"])
    assert not any(name in shown for name in ("terse", "friendly", "thorough"))
    assert len(study("status", "--json")["verdict"]["actions"]) == 2

    (tmp_path / "more.csv").write_text(
        "Model;Prompt;Response\nterse;Hi;\x1b[2J\nfriendly;Hi;Hello!\n"
    )
    assert "5 inputs" in study("add", "--outputs", "more.csv")
    (ticket,) = study("ask", "--available", "terse", "--available", "friendly", "--json")
    sides = {ticket["display"][side]["text"] for side in ("first", "second")}
    assert (ticket["tags"], sides) == ({"input": "Hi"}, {"\x1b[2J", "Hello!"})
    shown = judged("1" * 40)
    assert "\x1b" not in shown
    assert "More inputs are needed" in shown


def test_files_are_shown_under_names_that_give_nothing_away(study, tmp_path):
    (folder := tmp_path / "run").mkdir()
    for name in ("sharp", "blurry"):
        (folder / f"{name}.png").write_bytes(b"")
    (folder / "o.csv").write_text("item,input,file\nsharp,cat,sharp.png\nblurry,cat,blurry.png\n")
    study("new", "--outputs", folder / "o.csv")
    shown = judged("1q").replace("\n", "")
    assert "vote1-side2.png" in shown
    assert "sharp" not in shown
    (folder / "sharp.png").unlink()
    with pytest.raises(ma.InputError, match="cannot read"):
        judged("1")
    assert stored()[1] == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,output\na,x\nb,y\n", "must be item, input, and output or file"),
        ("item,input,output\na,q,x\nb,q,y\na,q,z\n", "line 4: 'a' already has another"),
        ("item,input,output\na,q,x\n,q,y\n", "line 3: item is empty"),
        ("item,input,output\na,q,x\nb,q,\nc,q,z\n", "every output of 'b' is blank"),
        ("item,input,output\na,q,x\nb,q,y\nA,r,z\n", "differ only in letter case"),
        ("item,input,file\na,q,gone.png\nb,q,gone.png\n", "line 2: there is no file"),
        ("item,input,file\na,q,o.csv\nb,q,o.csv\n", "not an image"),
    ],
)
def test_a_faulty_table_of_outputs_makes_no_study(study, tmp_path, text, message):
    (tmp_path / "o.csv").write_text(text)
    with pytest.raises(ma.InputError, match=message):
        study("new", "--outputs", "o.csv")
    assert not (tmp_path / "s.db").exists()


@pytest.mark.slow
def test_imported_votes_keep_their_inputs(study, tmp_path):
    rows = [f"{'ab'[k % 2]},{'ba'[k % 2]},{'ab'[k % 5 == 0]},q{k % 5}" for k in range(400)]
    (tmp_path / "v.csv").write_text("\n".join(["left,right,winner,prompt", *rows]))
    study("new", "--votes", "v.csv", "--outcome", "a=name", "--outcome", "b=name")
    status = study("status", "--json")
    assert not status["verdict"]["decided"]
    assert "400 votes on 5 inputs" in status["verdict"]["notes"][0]
    assert status["leaderboard"]["clusters"] == {"prompt": 5}
