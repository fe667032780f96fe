"""Run as a script: forks workers on one study, and prints each tell that they saw acknowledged."""

import os
import random
import signal
import sys
import time

import manyarms as ma
from manyarms.study import agent

agent.is_compiled = lambda state: False
place, mode = sys.argv[1:]
ma.Study.open(place).close()
reader, writer = os.pipe()


def start(steps, working):
    if pid := os.fork():
        return pid
    study = ma.Study.open(place)
    for _ in range(steps):
        ticket = study.ask()
        study.tell(ticket.id, ticket.id % 2)
        os.write(1, f"{ticket.id}\n".encode())
        os.write(working, b".")
    os._exit(0)


if mode == "together":
    sys.exit(sum(os.waitpid(pid, 0)[1] != 0 for pid in [start(25, writer) for _ in range(8)]))

chance = random.Random(0)
for turn in range(100):
    reader, writer = os.pipe()
    workers = [start(10_000, writer) for _ in range(2)]
    # Most kills strike in the midst of writing, however busy the machine is.
    if turn % 4:
        os.read(reader, 1)
    for pid in workers:
        time.sleep(chance.uniform(0, 0.01))
        os.kill(pid, signal.SIGKILL)
        assert os.waitpid(pid, 0)[1] == signal.SIGKILL
    os.close(reader), os.close(writer)
