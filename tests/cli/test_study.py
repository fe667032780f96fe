import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import manyarms as ma
from manyarms.cli import app


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(command, *words):
        arguments = ["study", command, "s.db", *map(str, words)]
        output = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
        return json.loads(output) if "--json" in words else output

    return call


@pytest.mark.slow
def test_five_processes_choose_as_one_does(study):
    study("new", "--items", "a,b,c", "--seed", 2)
    twin = ma.Study.create(None, ma.dueling.Items(list("abc")), seed=2)
    for _ in range(5):
        ticket = twin.ask()
        twin.tell(ticket.id, 0)
        output = subprocess.check_output([sys.executable, "-m", "manyarms", "study", "ask", "s.db"])
        assert output.decode().split() == [str(ticket.id), ticket.action[0], "vs", ticket.action[1]]
        study("tell", ticket.id, "--winner", ticket.action[1])


def test_a_study_of_duels(study, tmp_path):
    study("new", "--items", 'a, "b, too",[red]c')
    assert "no results yet" in study("status")
    assert [ticket["id"] for ticket in study("ask", "-n", 3, "--json")] == [1, 2, 3]
    study("tell", 2, "--tie")
    study("cancel", 1)
    study("add", "d", "e")
    study("retire", "a")
    status = study("status", "--json", "--plot", "status.svg")
    assert (status["results"], [ticket["id"] for ticket in status["pending"]]) == (1, [3])
    assert {row["name"] for row in status["table"] if not row["retired"]} == {
        "b, too",
        "[red]c",
        *"de",
    }
    assert "[red]c" in study("status") and (tmp_path / "status.svg").exists()
    assert study("export").splitlines()[0] == "ticket,first,second,value,time,id,study"


@pytest.mark.slow
def test_a_study_of_parameters(study):
    axes = ["price=10:100", "n=1:8:int", "rate=1e-5:1e-1:log", "mode=a,b"]
    study("new", "--minimize", *(word for axis in axes for word in ("--param", axis)))
    action = study("ask", "--json")[0]["action"]
    assert [type(value) for value in action.values()] == [float, int, float, str]
    study("tell", 1, -2.5)
    study("export", "past.csv")
    study("observe", "past.csv")
    assert [row["value"] for row in study("export", "--json")] == [-2.5]
    assert study("status", "--json")["verdict"]["interval"] == [None, None]


def test_a_study_of_arms_by_a_chosen_policy(study, tmp_path):
    (tmp_path / "arms.csv").write_text("name,size,colour\np,1,red\nq,2,blue\nr,4,red\n")
    policy = '{ kind = "Reduction", policy = { kind = "Exp2" } }'
    settings = study(
        "new",
        "--arms",
        "arms.csv",
        "--policy",
        policy,
        "--horizon",
        50,
        "--bounds",
        "0:9",
        "--json",
    )
    assert settings["policy"]["bounds"] == [0, 9]
    assert study("ask").split()[1] in "pqr"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["new"], "exactly one of"),
        (["new", "--items", "a,,b"], "empty name"),
        (["new", "--items", "a"], "two items"),
        (["new", "--items", "a,b", "--minimize"], "no meaning"),
        (["new", "--param", "x=3:1"], "low must be below high"),
        (["new", "--param", "x=a:b"], "two numbers"),
        (["new", "--param", "x"], "write NAME=LOW:HIGH"),
        (["new", "--param", "x=0:1", "--policy", "HOO"], "horizon"),
        (["ask"], "no such file"),
        (["tell", 1], "exactly one of"),
    ],
)
def test_a_mistake_is_explained_and_creates_nothing(study, tmp_path, words, message):
    with pytest.raises(ma.InputError, match=message):
        study(*words)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_corrections(study):
    study("new", "--param", "x=0:1", "--exact")
    study("ask", "-n", 5, "--distinct")
    study("tell", 1, 915, "--tag", "operator=Ana")
    study("tell", 2, 3)
    study("amend", 1, -91.5)
    study("retract", 2)
    study("fail", 3, "out of memory")
    with ma.Study.open("s.db") as opened:
        study("amend", opened.observe({"x": 0.5}, 7), 8)
    assert study("expire", "--older-than", "24h", "--json") == {"expired": 0}
    assert study("expire", "--older-than", "0s", "--value", 0, "--json") == {"expired": 2}
    rows = [(row["value"], row["operator"]) for row in study("export", "--json")]
    assert rows == [(-91.5, "Ana"), (8, None), (0, None), (0, None)]
    with pytest.raises(ma.InputError, match="such as 90s"):
        study("expire", "--older-than", "a while")


def test_an_ab_test_shows_its_lifts_rounded_for_people_and_exact_in_json(study, tmp_path):
    study("new", "--variants", "A,B,[red]C", "--control", "A")
    wins = {"A": 70, "B": 210, "[red]C": 1}
    rows = [f"{arm},{int(view < wins[arm])}" for view in range(2100) for arm in wins]
    (tmp_path / "log.csv").write_text("\n".join(["arm,value", *rows]))
    study("observe", "log.csv")
    text, facts = study("status"), study("status", "--top", 2, "--json")
    assert text.startswith("Decided: 'B'") and "0.0667" in text and "0.06666" not in text
    assert facts["verdict"]["actions"] == ["B", "A"] and "[red]C" in text
    assert facts["table"][0]["lift"] == pytest.approx(1 / 15, rel=1e-12)


@pytest.mark.slow
def test_the_status_of_a_box_shows_its_curves_and_progress(study, tmp_path):
    study("new", "--param", "x=0:1", "--param", "idle=0:1", "--minimize")
    rows = [f"{k / 29},{k * 7 % 30 / 29},{(k / 29 - 0.4) ** 2 + k % 2 / 100}" for k in range(30)]
    (tmp_path / "log.csv").write_text("\n".join(["x,idle,value", *rows]))
    study("observe", "log.csv")
    text, facts = study("status", "--plot", "s.png"), study("status", "--json")
    assert "x 100%, idle 0%" in text and "best trial" in text and "best so far" in text
    assert facts["verdict"]["action"]["x"] == pytest.approx(0.4, abs=0.05)
    assert facts["progress"][-1]["best"] == facts["verdict"]["best_trial"]["value"]


def test_identify_and_half_life_set_the_default_policy(study):
    for wrong in (["--items", "a,b"], ["--variants", "a,b", "--policy", "LinTS"]):
        with pytest.raises(ma.InputError, match="--half-life"):
            study("new", *wrong, "--half-life", 200)
    policy = study("new", "--variants", "a,b", "--identify", "--half-life", 200, "--json")["policy"]
    assert (policy["identify"], policy["half_life"]) == (True, 200)
