"""On a real scheduler and two worker processes, all on loopback."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from support import EXAMPLES, Always, arxiv

import manyarms as ma
from manyarms import continuous, dueling

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.filterwarnings("default")


@pytest.fixture(scope="module")
def client():
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, distributed.Client(cluster) as client:
        yield client


@pytest.mark.slow
def test_the_command_line_gives_the_same_tables_on_a_cluster(client, tmp_path):
    for name, words in [("local", []), ("remote", ["--scheduler", client.scheduler.address])]:
        command = [sys.executable, "-m", "manyarms", "run", EXAMPLES / "continuous.toml", "--json"]
        assert json.loads(subprocess.check_output([*command, "--out", tmp_path / name, *words]))
    assert (tmp_path / "local/curves.csv").read_text() == (
        tmp_path / "remote/curves.csv"
    ).read_text()


def test_a_users_code_travels_and_its_failure_comes_back(client):
    class Broken:
        def start(self, task):
            return self

        def select(self, rng, context):
            return 1 / 0

        update = select

    box = continuous.Box({"x": (0, 1)})
    problem = continuous.Objective(numba.njit(lambda x: -abs(x[0] - 0.3)), box, best=0)
    with pytest.raises(ma.SimulationError, match=r"'Broken', seed 0, run \d: .*ZeroDiv") as caught:
        ma.simulate(problem, [continuous.HOO(), Broken()], 200, runs=4, executor=client)
    local = ma.simulate(problem, continuous.HOO(), 200, runs=4)
    np.testing.assert_array_equal(caught.value.result.regret("HOO"), local.regret("HOO"))


@pytest.mark.slow
def test_killing_a_worker_midway_changes_no_number(client):
    victim = next(iter(client.run(os.getpid).values()))
    killed = threading.Event()

    def kill_once_both_are_busy():
        while not all(client.processing().values()):
            time.sleep(0.01)
        os.kill(victim, signal.SIGKILL)
        killed.set()

    threading.Thread(target=kill_once_both_are_busy, daemon=True).start()
    remote = ma.simulate(arxiv(), dueling.RUCB(), 10**6, runs=100, executor=client)
    assert killed.is_set()
    local = ma.simulate(arxiv(), dueling.RUCB(), 10**6, runs=100)
    np.testing.assert_array_equal(remote.regrets["RUCB"], local.regrets["RUCB"])


def test_any_executor_serves():
    with ThreadPoolExecutor(2) as pool:
        result = ma.simulate(arxiv(), Always((1, 1)), 10, runs=3, executor=pool)
    assert result.regret("Always")[:, -1] == pytest.approx([1, 1, 1])
