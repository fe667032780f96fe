"""Real servers: killed under load, sharing a database, and probed from their own document."""

import http.client
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from serving import TOKEN, Client, Served

import manyarms as ma
from manyarms import continuous, dueling, linear

pytest.importorskip("fastapi")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="signals")]
ARMS = linear.Arms(np.eye(3))


class Load:
    """Clients that ask, tell and observe, and repeat each request until it is acknowledged."""

    def __init__(self, ports):
        self.told, self.observed, self.is_over = {}, [], threading.Event()
        self.pool = ThreadPoolExecutor(len(ports))
        self.clients = [self.pool.submit(self.work, *each) for each in enumerate(ports)]

    def insist(self, client, *request):
        for _ in range(3_000):
            try:
                status, answer = client.call(*request)
                if status != 503:
                    assert status == 200, answer
                    return answer
            except (OSError, http.client.HTTPException):
                pass
            time.sleep(0.02)
        raise TimeoutError

    def work(self, number, port):
        with closing(Client(port, "s")) as client:
            for step in count():
                if self.is_over.is_set():
                    return
                value = 1000.0 * step + number
                ticket = self.insist(client, "ask", {}, f"ask {value}")
                self.insist(client, "tell", {"id": ticket["id"], "value": value})
                self.told[ticket["id"]] = value
                self.insist(client, "observe", {"action": 0, "value": value}, f"saw {value}")
                self.observed.append(value)

    def wait_for(self, more):
        wanted = len(self.told) + more
        while len(self.told) < wanted and not any(each.done() for each in self.clients):
            time.sleep(0.002)

    def check(self, place):
        self.is_over.set()
        [each.result() for each in self.clients]
        self.pool.shutdown()
        study = ma.Study.open(place)
        history = study.history()
        asked = history["ticket"].notna()
        assert sorted(history[asked][["id", "value"]].itertuples(False)) == sorted(
            self.told.items()
        )
        assert sorted(history["value"][~asked]) == sorted(self.observed)
        assert study.pending() == []


# Forking a process that has done its imports makes fifty starts quick.
RESTARTER = """
import os, sys, uvicorn
from manyarms.service import app, reading, server
server.rehearse = reading.drawn = lambda study: None
server.Study.open(sys.argv[1]).close(), uvicorn.Config(app.application({}, "")).load()
while input():
    if pid := os.fork():
        os.waitpid(pid, 0)
        continue
    print(os.getpid(), flush=True)
    server.serve(sys.argv[1], port=int(sys.argv[2]))
"""


def test_fifty_kills_under_load_lose_and_double_nothing(tmp_path):
    ma.Study.create(place := tmp_path / "s.db", ARMS, linear.LinTS()).close()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = os.environ | {"MANYARMS_TOKEN": TOKEN, "NUMBA_DISABLE_JIT": "1"}
    command, pipe = [sys.executable, "-c", RESTARTER, place, str(port)], subprocess.PIPE
    with subprocess.Popen(command, env=environment, text=True, stdin=pipe, stdout=pipe) as parent:
        load, chance = Load([port] * 16), random.Random(0)
        for start in range(51):
            print("again", file=parent.stdin, flush=True)
            pid = int(next(line for line in parent.stdout if line.strip().isdigit()))
            try:
                load.wait_for(chance.randint(1, 12))
                if start == 50:
                    load.check(place)
            finally:
                os.kill(pid, signal.SIGKILL)
        print(file=parent.stdin, flush=True)
    assert len(load.told) > 200


def test_two_servers_on_one_postgresql_agree_and_ride_out_its_restart(own_server):
    ma.Study.create(url := own_server.url("s"), ARMS, linear.LinTS()).close()
    with Served(url) as one, Served(url) as other:
        load = Load([one.port, other.port] * 4)
        load.wait_for(30)
        own_server.stop(), own_server.start()
        load.wait_for(30)
        load.check(url)
        with closing(Client(one.port, "s")) as first, closing(Client(other.port, "s")) as second:
            assert first.call("recommend") == second.call("recommend")


def test_a_token_is_printed_only_if_it_was_made_and_never_logged(tmp_path):
    ma.Study.create(place := tmp_path / "s.db", dueling.Items(["a", "b"])).close()
    with Served(place) as served, closing(Client(served.port, "s")) as client:
        assert client.call("ask", {})[0] == 200 and client.call(f"status?token={TOKEN}")[0] == 200
        assert TOKEN not in served.output and served.kill() == ""
    with Served(place, MANYARMS_TOKEN="") as made, closing(Client(made.port, "s")) as client:
        assert "Owner's token: " in made.output and client.call("ask", {})[0] == 401


@pytest.mark.parametrize(
    "space",
    [ARMS, dueling.Items(list("abcd")), continuous.Box({"x": (0, 1), "y": ["a", "b"]})],
    ids=str,
)
def test_nothing_is_compiled_after_the_rehearsal(space, tmp_path):
    ma.Study.create(place := tmp_path / "s.db", space).close()
    code = """
import sys, manyarms as ma, numpy as np
from manyarms.core.jit import native
from manyarms.study.rehearsal import rehearse
rehearse(study := ma.Study.open(sys.argv[1]))
known, rng = native._compile.cache_info().misses, np.random.default_rng(1)
for step in range(600):
    first, second = study.ask_many(2, distinct=True)
    study.tell(first, rng.integers(2))
    (study.cancel if step % 50 else study.fail)(second)
    if step % 300 == 299:
        study.amend(first, 0.5), study.recommend(), study.status()
print(native._compile.cache_info().misses - known)
"""
    assert subprocess.check_output([sys.executable, "-c", code, place]).strip() == b"0"


def test_schemathesis_finds_no_crash_and_no_reply_outside_the_document(tmp_path):
    tool = shutil.which(
        "schemathesis", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    )
    if tool is None:
        pytest.skip("schemathesis is not installed")
    spaces = {
        "duels": dueling.Items(["0", "1", "2"]),
        "arms": ARMS,
        "box": continuous.Box({"x": (0, 1)}),
    }
    for name, space in spaces.items():
        # Interpreted, the defaults' refits would take most of the time.
        policy = {"arms": linear.LinTS(), "box": continuous.HOO()}.get(name)
        with ma.Study.create(tmp_path / f"{name}.db", space, policy, horizon=1000) as study:
            for ticket in study.ask_many(8)[:4]:
                study.tell(ticket, 1)
    checks = ["not_a_server_error"]
    checks += [f"{each}_conformance" for each in ("status_code", "content_type", "response_schema")]
    with Served(*(tmp_path / f"{name}.db" for name in spaces)) as served:
        for name in spaces:
            (tmp_path / "schemathesis.toml").write_text(f'[parameters]\n"path.name" = "{name}"\n')
            words = "--phases fuzzing --max-examples 12 --seed 1 --suppress-health-check all"
            command = [tool, "run", f"{served.address}/openapi.json", *words.split()]
            command += [
                "--request-timeout",
                "120",
                "--checks",
                ",".join(checks),
                "-H",
                f"Authorization: Bearer {TOKEN}",
            ]
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout[-4000:]
        assert "Traceback" not in served.kill()
