"""Each test runs a copy of the package in processes of its own."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT

SCRIPT = """
import json
import numba.core.event
import manyarms as ma
from manyarms import dueling

problem = dueling.PreferenceMatrix([[0.5, 0.9], [0.1, 0.5]])
with numba.core.event.install_recorder("numba:compile") as compilations:
    result = ma.simulate(problem, {"it": dueling.WinnerStays()}, 1000, runs=1)
print(json.dumps([result.regret("it", "weak")[0, -1], len(compilations.buffer) > 0]))
"""


class Installation:
    def __init__(self, folder):
        self.folder, self.package, self.home = folder, folder / "manyarms", folder / "home"
        shutil.copytree(
            ROOT / "src" / "manyarms", self.package, ignore=shutil.ignore_patterns("__pyc*")
        )

    def run(self, processes=1):
        """Each process's regret, and whether it compiled."""
        places = {"HOME": self.home, "XDG_CACHE_HOME": self.home, "PYTHONPATH": self.folder}
        environment = os.environ | {"NUMBA_CACHE_DIR": ""} | places
        started = [
            subprocess.Popen([sys.executable, "-c", SCRIPT], env=environment, stdout=-1)
            for _ in range(processes)
        ]
        return [tuple(json.loads(process.communicate()[0])) for process in started]

    def make_read_only(self):
        # Root ignores permissions, but nobody can make a folder where a file is.
        for source in self.package.rglob("__init__.py"):
            source.with_name("__pycache__").touch()

    def cached(self):
        return set(self.folder.rglob("*.nb[ic]"))


@pytest.fixture
def installed(tmp_path):
    return Installation(tmp_path)


@pytest.mark.slow
def test_the_cache_is_used_until_a_policy_is_edited_and_is_then_cleared(installed):
    [(regret, compiled)] = installed.run()
    assert compiled and installed.run() == [(regret, False)]
    before = installed.cached()
    source = installed.package / "dueling" / "policies" / "winner_stays.py"
    source.write_text(
        source.read_text() + "WinnerStaysState.select = lambda s, r, c: ((1, 1), None)\n"
    )
    assert installed.run() == [(pytest.approx(400), True)]
    assert before and not before & installed.cached()


@pytest.mark.slow
def test_processes_that_start_at_once_on_a_read_only_install_fill_one_cache(installed):
    installed.make_read_only()
    [regret] = {regret for regret, _ in installed.run(processes=3)}
    assert installed.run() == [(regret, False)]
    assert all(installed.home in path.parents for path in installed.cached())


@pytest.mark.slow
def test_it_runs_where_nothing_can_be_written(installed):
    installed.make_read_only()
    installed.home.touch()
    [(regret, compiled)] = installed.run()
    assert compiled and regret < 10 and not installed.cached()


@pytest.mark.slow
def test_a_damaged_cache_is_dropped(installed):
    expected = installed.run()
    for path in installed.cached():
        path.write_bytes(path.read_bytes()[:100])
    assert installed.run() == expected
    assert not installed.cached()
