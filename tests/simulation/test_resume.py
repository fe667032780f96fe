import contextlib
import shutil
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytest
from support import Always, Random, arxiv, reference_instance

import manyarms as ma
from manyarms import continuous, dueling, finite, linear
from manyarms.core.jit.fingerprint import fingerprint
from manyarms.simulation.engine import series
from manyarms.simulation.engine.player import Player


@pytest.fixture
def played(monkeypatch):
    """The runs that were computed."""
    runs, play = [], Player.play

    def counted(self, asked, cancelled):
        outcomes = play(self, asked, cancelled)
        runs.extend((type(self.match.policy).__name__, each.run) for each in outcomes)
        return outcomes

    monkeypatch.setattr(Player, "play", counted)
    return runs


def test_only_what_is_missing_is_computed(tmp_path, played):
    ma.simulate(arxiv(), [dueling.RUCB()], 100, runs=2, out=tmp_path)
    played.clear()
    resumed = ma.simulate(
        arxiv(), {"renamed": dueling.RUCB(), "new": Random()}, 100, 3, out=tmp_path
    )
    assert sorted(played) == [("RUCB", 2), ("Random", 0), ("Random", 1), ("Random", 2)]
    fresh = ma.simulate(arxiv(), {"renamed": dueling.RUCB(), "new": Random()}, 100, 3)
    for other in (resumed, ma.load(tmp_path)):
        assert other.curves("all").equals(fresh.curves("all"))
        np.testing.assert_array_equal(other.actions("renamed")[1], fresh.actions("renamed")[1])
        assert other.settings == fresh.settings


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"horizon": 21},
        {"checkpoints": [5]},
        {"policies": dueling.RUCB(alpha=0.52)},
        {"environment": dueling.PreferenceMatrix([[0.5, 0.7], [0.3, 0.5]])},
        {"sources": "another release"},
    ],
)
def test_a_change_is_never_mixed_with_old_runs(tmp_path, played, change, monkeypatch):
    problem = dueling.PreferenceMatrix([[0.5, 0.6], [0.4, 0.5]])
    usual = {"environment": problem, "policies": dueling.RUCB(), "horizon": 20, "runs": 1}
    ma.simulate(**usual, out=tmp_path)
    if "sources" in change:
        monkeypatch.setattr(series, "SOURCE_DIGEST", change.pop("sources"))
    ma.simulate(**usual | change, out=tmp_path)
    assert len(played) == 2


SCRIPT = """
import sys, manyarms as ma, numpy as np

ARM = {arm}

def helper():
    return ARM + {extra}

class Mine:
    def start(self, task):
        print("started", file=sys.stderr)
        return self
    def select(self, rng, context):
        print("played")
        return helper(), None
    def update(self, arm, reward, note):
        pass

ma.simulate(ma.linear.Stochastic(ma.linear.Arms(np.eye(3)), [1, 2, 3]), Mine(), 1, 1, out="out")
"""


def test_a_users_code_resumes_in_another_process_until_it_is_edited(tmp_path):
    def plays(**values):
        command = [sys.executable, "-c", SCRIPT.format(**values)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout != b""

    assert plays(arm=0, extra=0)
    assert not plays(arm=0, extra=0)
    assert plays(arm=1, extra=0)
    assert plays(arm=1, extra=1)


class ArmFromFile:
    def start(self, task):
        return Always(len(Path("rows.csv").read_text()) % 2).start(task)


@pytest.mark.parametrize(
    "problem",
    [
        lambda rows: (linear.Labelled("rows.csv", "winner"), Always(0)),
        lambda rows: (linear.Labelled(rows, "winner"), Always(0)),
        lambda rows: (dueling.VoteJudge("rows.csv"), dueling.RoundRobin()),
        lambda rows: (lambda rng: dueling.VoteJudge(next(Path().glob("r*"))), dueling.RoundRobin()),
        lambda rows: (finite.Bandit([0, 1]), ArmFromFile()),
    ],
)
def test_runs_are_reused_only_until_their_data_change(tmp_path, monkeypatch, played, problem):
    def plays(winners):
        rows = pd.DataFrame({"winner": list(winners), "loser": list(winners[::-1])})
        rows.to_csv("rows.csv", index=False)
        played.clear()
        ma.simulate(*problem(rows), 5, runs=1, out="out", compiled=False)
        return bool(played)

    monkeypatch.chdir(tmp_path)
    assert [plays("aabb"), plays("aabb"), plays("abcb")] == [True, False, True]


def test_an_objective_is_known_by_its_code_and_what_it_closes_over():
    def objective(peak, wrap=lambda f: f):
        f = wrap(lambda x: -abs(x[0] - peak[0]))
        return fingerprint(continuous.Objective(f, continuous.Box({"x": (0, 1)}), 0))

    assert objective(np.array([0.3])) == objective(np.array([0.3])) != objective(np.array([0.4]))
    assert objective((0.3,), numba.njit) == objective((0.3,), numba.njit)
    assert objective((0.3,), numba.njit) != objective((0.4,), numba.njit)


@pytest.mark.parametrize(
    "use", ["import conf; return conf.ARM, None", "return self.conf.ARM, None"]
)
@pytest.mark.slow
def test_an_edit_to_a_users_other_module_is_noticed(tmp_path, use):
    script = SCRIPT.format(arm=0, extra=0).replace("return helper(), None", use)
    script = script.replace("Mine(), 1", "mine, 1").replace(
        "\nma.simulate",
        f"\nmine = Mine()\nif {'self.' in use}: mine.conf = __import__('conf')\nma.simulate",
    )

    def plays(arm):
        (tmp_path / "conf.py").write_text(f"ARM = {arm}")
        command = [sys.executable, "-B", "-c", script]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout != b""

    assert [plays(0), plays(0), plays(1)] == [True, False, True]


def test_a_failure_to_start_on_a_later_instance_spares_the_others():
    class Picky(Random):
        def start(self, task):
            assert len(task.space) == 2
            return super().start(task)

    sizes = iter([2, 2, 3] * 9)

    def draw(rng):
        return dueling.RandomMatrix(arms=next(sizes))(rng)

    with pytest.raises(
        ma.SimulationError, match="'Picky', seed 0, run 1: AssertionError"
    ) as caught:
        ma.simulate(draw, [Picky(), Random()], 5, runs=2)
    assert list(caught.value.result.policies) == ["Random"]


def test_an_environment_cannot_be_changed_behind_its_settings():
    with pytest.raises(ma.InputError, match="theta cannot be changed"):
        reference_instance().theta = [1, 1]


def saved_runs(folder):
    with contextlib.suppress(sqlite3.Error):
        uri = (folder / "runs.sqlite").as_uri() + "?mode=ro"
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as connection:
            return connection.execute("SELECT count(*) FROM runs").fetchone()[0]
    return 0


@pytest.mark.slow
def test_a_killed_experiment_resumes_to_the_same_numbers(tmp_path, played):
    plan = tmp_path / "plan.toml"
    plan.write_text("""
        horizon = 2_000_000
        runs = 40
        environment = { kind = "PreferenceMatrix", matrix = [[0.5, 0.51], [0.49, 0.5]] }
        policies = [{ kind = "RUCB" }]
    """)
    command = [sys.executable, "-m", "manyarms", "run", plan, "--out", tmp_path, "--jobs", "1"]
    with subprocess.Popen(command) as process:
        while process.poll() is None and not saved_runs(tmp_path):
            time.sleep(0.01)
        process.kill()
    with pytest.raises(ma.InputError, match="has not finished"):
        ma.load(tmp_path)
    resumed = ma.Experiment.read(plan).run(out=tmp_path)
    assert 0 < len(played) < 40
    np.testing.assert_array_equal(
        resumed.regret("RUCB"), ma.Experiment.read(plan).run().regret("RUCB")
    )


class Fragile(Random):
    def update(self, action, feedback, note):
        raise KeyError("gone")


def test_one_failing_policy_is_named_and_the_others_are_kept(tmp_path):
    policies = {"fragile": Fragile(), "steady": Always(3)}
    with pytest.raises(
        ma.SimulationError, match="'fragile', seed 7, run 0: round 1: Key"
    ) as caught:
        ma.simulate(reference_instance(), policies, 100, runs=2, seed=7, out=tmp_path)
    assert isinstance(caught.value.__cause__, KeyError)
    for kept in (caught.value.result, ma.load(tmp_path)):
        assert kept.summary()[["policy", "mean"]].to_numpy().tolist() == [
            ["steady", pytest.approx(9)]
        ]


def test_a_result_saved_in_format_1_loads(tmp_path):
    shutil.copytree(Path(__file__).parent / "stored" / "format-1", tmp_path, dirs_exist_ok=True)
    result = ma.load(tmp_path)
    assert result.rounds.tolist() == [5, 10]
    np.testing.assert_allclose(result.regret("fixed"), [[0.45, 0.9]] * 2)
    assert result.actions("fixed")[1].tolist() == [[3]] * 10


@pytest.mark.parametrize(
    ("script", "message"),
    [("PRAGMA user_version = 3", "format 3"), ("PRAGMA application_id = 5", "not a manyarms")],
)
def test_a_newer_or_foreign_archive_is_refused_untouched(tmp_path, script, message):
    ma.simulate(arxiv(), Random(), 5, 1, out=tmp_path)
    with contextlib.closing(sqlite3.connect(tmp_path / "runs.sqlite")) as connection:
        connection.executescript(script)
    before = (tmp_path / "runs.sqlite").read_bytes()
    with pytest.raises(ma.InputError, match=message):
        ma.simulate(arxiv(), Random(), 6, 1, out=tmp_path)
    assert (tmp_path / "runs.sqlite").read_bytes() == before
