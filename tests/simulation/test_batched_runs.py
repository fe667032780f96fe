"""Short runs in one compiled call give what they would one at a time."""

from typing import NamedTuple

import numpy as np
import pytest
from support import arxiv

import manyarms as ma
from manyarms.core.sampling import Stream
from manyarms.simulation.engine import batched_runs, player


@ma.compiled
class Restless(NamedTuple):
    """By chance it stops, asks for service in place or for a new state, or makes a fault."""

    counts: np.ndarray
    moves: float
    faults: float

    def start(self, task):
        return self

    def select(self, rng, context):
        self.counts[0] += 1
        self.counts[1] = rng.random()
        # Half a word is left over for the next draw, and must not reach the next run.
        arm = int(rng.integers(0, 5, dtype=np.uint32))
        return (arm, 99 if self.counts[1] < self.faults else int(self.counts[0]) % 5), None

    def update(self, duel, score, note):
        self.counts[2] += score

    def has_stopped(self):
        return self.counts[2] >= 4

    def needs_service(self):
        return self.counts[1] > 0.98

    def service(self):
        moves, self.counts[1] = self.counts[1] > 1 - self.moves, 0
        self.counts[0] += 1
        return self._replace(counts=self.counts.copy()) if moves else self


@pytest.fixture
def relayed(monkeypatch):
    """How many runs each compiled call left behind."""
    counts, finished = [], batched_runs.BatchedRuns.finished
    monkeypatch.setattr(player, "_CHUNK_SECONDS", 1e3)
    monkeypatch.setattr(
        batched_runs.BatchedRuns,
        "finished",
        lambda self, count: counts.append(count) or finished(self, count),
    )
    return counts


@pytest.mark.parametrize("moves", [0.0, 0.005])
def test_runs_in_one_call_are_those_of_the_interpreter(relayed, moves, tmp_path):
    def play(runs=300, **options):
        policy = {"it": Restless(np.zeros(3), moves, 0.0)}
        return ma.simulate(arxiv(), policy, 7, runs, **options).by_label["it"]

    expected = play(compiled=False)
    assert not relayed and 7 in expected.stopping_times and np.isnan(expected.stopping_times).any()
    play(40, out=tmp_path)
    for runs in (play(jobs=1), play(jobs=3), play(out=tmp_path)):
        np.testing.assert_array_equal(runs.regret, expected.regret)
        np.testing.assert_array_equal(runs.counts(), expected.counts())
        np.testing.assert_array_equal(runs.stopping_times, expected.stopping_times)
    assert sum(relayed) > 600


def test_a_fault_names_its_own_run_and_round(relayed):
    def message(**options):
        with pytest.raises(ma.InputError, match=r"run \d\d+: round \d: it chose") as caught:
            ma.simulate(arxiv(), Restless(np.zeros(3), 0.0, 0.001), 7, 3000, jobs=1, **options)
        return str(caught.value)

    assert message() == message(compiled=False) and relayed


def test_the_starts_of_runs_with_gaps_between_them():
    stream, runs = Stream(3, "environment"), [1, 2, 3, 7, 8, 2**40]
    for run, start in zip(runs, stream.starts(runs)[0], strict=True):
        stream.at_run(run)
        np.testing.assert_array_equal(start, stream.memory[0])
