import json
import os
import signal
import subprocess
import sys
from importlib.metadata import version

import pytest

from manyarms.catalogue import catalogue

COMMAND = [sys.executable, "-m", "manyarms"]
SMALL = """
horizon = 100
runs = 1
environment = { kind = "PreferenceMatrix", matrix = [[0.5, 0.7], [0.3, 0.5]] }
policies = [{ kind = "RUCB", label = "[bold]x\\u001b[2J" }]
"""


@pytest.fixture
def manyarms(tmp_path):
    (tmp_path / "small.toml").write_text(SMALL)
    return lambda *words: subprocess.run(
        [*COMMAND, *map(str, words)], capture_output=True, text=True, cwd=tmp_path
    )


@pytest.mark.parametrize("name", ["linear", "continuous", "dueling"])
@pytest.mark.slow
def test_each_example_prints_a_table_and_writes_its_files(manyarms, tmp_path, name):
    assert f"manyarms run {name}.toml" in manyarms("example", name).stdout
    done = manyarms("run", f"{name}.toml")
    assert done.returncode == 0
    assert all(line.startswith("Compiling") for line in done.stderr.splitlines())
    assert "95% interval" in done.stdout
    assert (tmp_path / f"{name}-results" / "regret.png").read_bytes().startswith(b"\x89PNG")


def test_an_example_never_replaces_an_edited_file(manyarms, tmp_path):
    (tmp_path / "arxiv_rankers.csv").write_text("mine")
    assert "exists and differs" in manyarms("example", "dueling").stderr
    assert not (tmp_path / "dueling.toml").exists()


@pytest.mark.slow
def test_only_a_first_run_says_that_it_is_compiling(manyarms, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "small.toml").write_text(SMALL.replace("RUCB", "RMED1"))
    first, second = (manyarms("run", "small.toml", "--out", out).stderr for out in "ab")
    assert (first, second) == ("Compiling RMED1 for its first use...\n", "")


@pytest.mark.slow
def test_json_stands_alone(manyarms, tmp_path):
    done = manyarms("run", "small.toml", "--json", "--progress", "--out", "here", "--jobs", 1)
    first = json.loads(done.stdout)["summary"][0]
    assert (first["kind"], first["round"], first["low"]) == ("strong", 100, None)
    assert (tmp_path / "here" / "summary.csv").exists()


@pytest.mark.slow
def test_a_label_cannot_drive_the_terminal(manyarms):
    assert r"[bold]x\x1b[2J" in manyarms("run", "small.toml").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", "absent.toml"], "absent.toml: cannot read"),
        (["run", "small.toml", "--jobs", "0"], "jobs = 0"),
        (["run", "small.toml", "--out", "small.toml"], "cannot write to small.toml"),
        (["example", "duelling"], "did you mean 'dueling'"),
        (["list", "RUBC"], "did you mean 'RUCB'"),
    ],
)
@pytest.mark.slow
def test_a_mistake_exits_2_with_one_line_and_writes_nothing(manyarms, tmp_path, words, message):
    done = manyarms(*words)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["small.toml"]


def test_list_shows_everything_with_its_settings(manyarms):
    text = manyarms("list").stdout
    assert all(entry.kind in text for entry in catalogue())
    assert "dueling.RUCB(alpha=0.51)" in text and "Judge it by its weak regret" in text
    assert json.loads(manyarms("list", "rucb", "--json").stdout)[0]["settings"] == {"alpha": 0.51}


def test_version(manyarms):
    assert manyarms("--version").stdout == f"manyarms {version('manyarms')}\n"


def test_help_loads_nothing_heavy():
    script = "import sys, manyarms.cli; print({'numpy', 'numba', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_stops_a_run_that_would_take_hours(tmp_path):
    (tmp_path / "long.toml").write_text(SMALL.replace("100", "1_000_000_000_000"))
    environment = {"FORCE_COLOR": "1", "TERM": "xterm"}
    with subprocess.Popen(
        [*COMMAND, "run", "long.toml", "--progress"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        env=os.environ | environment,
        # A background job inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            seen = b""
            while seen.count(b"Simulating") < 5 and (more := process.stderr.read1()):
                seen += more
            process.send_signal(signal.SIGINT)
            assert b"Traceback" not in process.communicate(timeout=30)[1]
        finally:
            process.kill()
    assert process.returncode == 130
    assert not (tmp_path / "long-results" / "summary.csv").exists()


MINE = """
from subprocess import Popen

class UCB:
    def __init__(self, K):
        self.arm = K
    def start(self, task):
        return self
    def select(self, rng, context):
        return self.arm, None
    def update(self, arm, reward, note):
        pass
"""


@pytest.mark.slow
def test_a_file_names_a_users_policy_only_once_it_is_imported(manyarms, tmp_path):
    def run(kind, *words):
        (tmp_path / "mine.toml").write_text(f"""
            horizon = 10
            delay = [0, 2]
            policies = [{{ kind = "{kind}", K = 0 }}]
            [environment]
            kind = "Bandit"
            means = [1, 3]
            noise = [{{ kind = "Gaussian" }}, {{ kind = "StudentT", df = 4 }}]
        """)
        return manyarms("run", "mine.toml", "--json", *words)

    (tmp_path / "mine.py").write_text(MINE)
    (tmp_path / "broken.py").write_text("\n1 / 0")
    assert json.loads(run("UCB", "--import", "mine").stdout)["summary"][0]["mean"] == 20
    assert "unknown policy 'mine.UCB'" in run("mine.UCB").stderr
    assert "unknown policy 'Popen'" in run("Popen", "--import", "mine.py").stderr
    assert "broken.py, line 2: ZeroDivisionError" in run("UCB", "--import", "broken").stderr
