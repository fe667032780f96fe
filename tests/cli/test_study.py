import subprocess
import sys

import pytest

import manyarms as ma


@pytest.mark.slow
def test_five_processes_choose_as_one_does(cli):
    cli("new", "--items", "a,b,c", "--seed", 2)
    twin = ma.Study.create(None, ma.dueling.Items(list("abc")), seed=2)
    for _ in range(5):
        ticket = twin.ask()
        twin.tell(ticket.id, 0)
        output = subprocess.check_output([sys.executable, "-m", "manyarms", "study", "ask", "s.db"])
        assert output.decode().split() == [str(ticket.id), ticket.action[0], "vs", ticket.action[1]]
        cli("tell", ticket.id, "--winner", ticket.action[1])


def test_tags_keys_and_late_results(cli, tmp_path):
    cli("new", "--variants", "A,B")
    assert cli("ask", "--tag", "user=u1", "--key", "k") == cli(
        "ask", "--tag", "user=u1", "--key", "k"
    )
    cli("ask")
    assert cli("expire", "--older-than", "0s", "--value", 0, "--tagged", "user", "--json") == {
        "expired": 1
    }
    with pytest.raises(ma.Conflict, match="--late"):
        cli("tell", 1, 1)
    cli("tell", 1, 1, "--late")
    (tmp_path / "log.csv").write_text("arm,value\nA,5\n")
    for _ in range(2):
        cli("observe", "log.csv", "--key", "night 1")
    assert [(row["value"], row["user"]) for row in cli("export", "--json")] == [
        (1, "u1"),
        (5, None),
    ]


def test_a_study_of_duels(cli, tmp_path):
    cli("new", "--items", 'a, "b, too",[red]c')
    assert "no results yet" in cli("status")
    assert [ticket["id"] for ticket in cli("ask", "-n", 3, "--json")] == [1, 2, 3]
    cli("tell", 2, "--tie")
    cli("cancel", 1)
    cli("add", "d", "e")
    cli("retire", "a")
    status = cli("status", "--json", "--plot", "status.svg")
    assert (status["results"], [ticket["id"] for ticket in status["pending"]]) == (1, [3])
    assert {row["name"] for row in status["table"] if not row["retired"]} == {
        "b, too",
        "[red]c",
        *"de",
    }
    assert "[red]c" in cli("status") and (tmp_path / "status.svg").exists()
    assert cli("export").splitlines()[0] == "ticket,first,second,value,time,id,study"


@pytest.mark.slow
def test_a_study_of_parameters(cli):
    axes = ["price=10:100", "n=1:8:int", "rate=1e-5:1e-1:log", "mode=a,b"]
    cli("new", "--minimize", *(word for axis in axes for word in ("--param", axis)))
    action = cli("ask", "--json")[0]["action"]
    assert [type(value) for value in action.values()] == [float, int, float, str]
    cli("tell", 1, -2.5)
    cli("export", "past.csv")
    cli("observe", "past.csv")
    assert [row["value"] for row in cli("export", "--json")] == [-2.5]
    assert cli("status", "--json")["verdict"]["interval"] == [None, None]


def test_a_study_of_arms_by_a_chosen_policy(cli, tmp_path):
    (tmp_path / "arms.csv").write_text("name,size,colour\np,1,red\nq,2,blue\nr,4,red\n")
    policy = '{ kind = "Reduction", policy = { kind = "Exp2" } }'
    settings = cli(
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
    assert cli("ask").split()[1] in "pqr"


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
def test_a_mistake_is_explained_and_creates_nothing(cli, tmp_path, words, message):
    with pytest.raises(ma.InputError, match=message):
        cli(*words)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_corrections(cli):
    cli("new", "--param", "x=0:1", "--exact")
    cli("ask", "-n", 5, "--distinct")
    cli("tell", 1, 915, "--tag", "operator=Ana")
    cli("tell", 2, 3)
    cli("amend", 1, -91.5)
    cli("retract", 2)
    cli("fail", 3, "out of memory")
    with ma.Study.open("s.db") as opened:
        cli("amend", opened.observe({"x": 0.5}, 7), 8)
    assert cli("expire", "--older-than", "24h", "--json") == {"expired": 0}
    assert cli("expire", "--older-than", "0s", "--value", 0, "--json") == {"expired": 2}
    rows = [(row["value"], row["operator"]) for row in cli("export", "--json")]
    assert rows == [(-91.5, "Ana"), (None, None), (8, None), (0, None), (0, None)]
    with pytest.raises(ma.InputError, match="such as 90s"):
        cli("expire", "--older-than", "a while")


def test_an_ab_test_shows_its_lifts_rounded_for_people_and_exact_in_json(cli, tmp_path):
    cli("new", "--variants", "A,B,[red]C", "--control", "A")
    wins = {"A": 70, "B": 210, "[red]C": 1}
    rows = [f"{arm},{int(view < wins[arm])}" for view in range(2100) for arm in wins]
    (tmp_path / "log.csv").write_text("\n".join(["arm,value", *rows]))
    cli("observe", "log.csv")
    text, facts = cli("status"), cli("status", "--top", 2, "--json")
    assert text.startswith("Decided: 'B'") and "+200.0%" in text and "10.0%" in text
    assert facts["verdict"]["actions"] == ["B", "A"] and "[red]C" in text
    assert facts["table"][0]["lift"] == pytest.approx(1 / 15, rel=1e-12)


@pytest.mark.slow
def test_the_status_of_a_box_shows_its_curves_and_progress(cli, tmp_path):
    cli("new", "--param", "x=0:1", "--param", "idle=0:1", "--minimize")
    rows = [f"{k / 29},{k * 7 % 30 / 29},{(k / 29 - 0.4) ** 2 + k % 2 / 100}" for k in range(30)]
    (tmp_path / "log.csv").write_text("\n".join(["x,idle,value", *rows]))
    cli("observe", "log.csv")
    text, facts = cli("status", "--plot", "s.png"), cli("status", "--json")
    assert "x 100%, idle 0%" in text and "best trial" in text and "best so far" in text
    assert facts["verdict"]["action"]["x"] == pytest.approx(0.4, abs=0.05)
    assert facts["progress"][-1]["best"] == facts["verdict"]["best_trial"]["value"]


def test_identify_and_half_life_set_the_default_policy(cli):
    for wrong in (["--items", "a,b"], ["--variants", "a,b", "--policy", "LinTS"]):
        with pytest.raises(ma.InputError, match="--half-life"):
            cli("new", *wrong, "--half-life", 200)
    policy = cli("new", "--variants", "a,b", "--identify", "--half-life", 200, "--json")["policy"]
    assert (policy["identify"], policy["half_life"]) == (True, 200)
