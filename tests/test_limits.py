"""Input past a stated limit is refused before any memory is spent on it."""

import subprocess
import sys

import pytest

SCRIPT = """
import itertools, resource
import numpy as np
import manyarms as ma
from manyarms import continuous, dueling, linear

def huge(*shape):
    return np.broadcast_to(0.5, shape)

with open("big.csv", "wb") as file:
    file.truncate(2**33)
with open("long.csv", "w") as file:
    file.write("first,second,value\\n" + "0,1,1\\n" * 10**7)
pair = dueling.PreferenceMatrix(huge(2, 2))
pages = int(open("/proc/self/statm").read().split()[0])
resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + 2**29,) * 2)
for attempt in [
    lambda: linear.Arms(huge(10**6 + 1, 99)),
    lambda: linear.Arms(huge(40_000, 2_001)),
    lambda: linear.Arms("big.csv"),
    lambda: linear.Ball(10**9),
    lambda: linear.RandomStochastic(10**6, 1_000),
    lambda: continuous.Rastrigin(dimension=10**9),
    lambda: continuous.MetricSpace(huge(9_000, 9_000)),
    lambda: continuous.MetricSpace(points=huge(10**5, 1)),
    lambda: dueling.Items(range(10**10)),
    lambda: dueling.PreferenceMatrix(huge(9_000, 9_000)),
    lambda: dueling.PreferenceMatrix("big.csv"),
    lambda: dueling.from_utilities(huge(10**5)),
    lambda: ma.Experiment.read("big.csv"),
    lambda: ma.simulate(pair, dueling.RUCB(), 10**13),
    lambda: ma.simulate(pair, dueling.RUCB(), 10, runs=10**10),
    lambda: ma.simulate(pair, dueling.RUCB(), 10**10, checkpoints=range(1, 10**10)),
    lambda: ma.sweep(pair, dueling.RUCB(), {"horizon": range(1, 10**10)}),
    lambda: ma.Study.create(None, pair.space).ask_many(10**10),
    lambda: ma.Study.create(None, pair.space, results=itertools.repeat(((0, 1), 1))),
    lambda: ma.Study.create(None, pair.space, results="long.csv"),
]:
    try:
        attempt()
        print("accepted, line", attempt.__code__.co_firstlineno)
    except ma.InputError:
        pass
    except MemoryError:
        print("out of memory, line", attempt.__code__.co_firstlineno)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory through /proc and rlimit")
@pytest.mark.slow
def test_limits_hold_under_a_memory_cap(tmp_path):
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=tmp_path, text=True) == ""
