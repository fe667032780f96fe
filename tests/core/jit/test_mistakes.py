"""Mistakes in the compiled style."""

import json
import random
from typing import NamedTuple

import numba
import numpy as np
import pytest
from numpy.random import randint
from support import arxiv

import manyarms as ma
from manyarms import finite


@ma.compiled
class Sound(NamedTuple):
    t: int = 0
    wins: np.ndarray = np.ones(2)

    def start(self, task):
        self.wins[0] = 1 + np.random.default_rng(0).random()
        return self

    def select(self, rng, context):
        return 0, None

    def update(self, arm, reward, note):
        pass


class Counting(Sound):
    def update(self, arm, reward, note):
        self.t += 1


class Vectorised(Sound):
    def select(self, rng, context):
        return np.argmax(rng.beta(self.wins, self.wins)), None


class Noteless(Sound):
    def select(self, rng, context):
        return 0, 1


class Bare(Sound):
    def select(self, rng, context):
        return 1


class Short(Sound):
    def update(self, arm, reward):
        pass


class Choosing(Sound):
    def select(self, rng, context):
        return self.pick(rng), None

    def pick(self, rng):
        return rng.choice(2)


class Foreign(Sound):
    def select(self, rng, context):
        return int(json.dumps(1)), None


class Unseeded(Sound):
    def select(self, rng, context):
        return np.random.randint(2), None  # noqa: NPY002


class Imported(Sound):
    def select(self, rng, context):
        return randint(2), None  # noqa: NPY002


@numba.njit
def _toss():
    return int(random.random() < 0.5)


class Hidden(Sound):
    def select(self, rng, context):
        return _toss(), None


@pytest.mark.parametrize(
    ("state", "line", "mend"),
    [
        (Counting, "self.t += 1", "self.t[0]"),
        (Vectorised, "rng.beta(self.wins, self.wins)", "one at a time"),
        (Noteless, "return 0, 1", "return (first, second), None"),
        (Bare, "return 1", "return arm, None"),
        (Short, "def update(self, arm, reward)", "action, feedback, note"),
        (Choosing, "rng.choice(2)", "rng.integers(0, n)"),
        (Foreign, "json.dumps(1)", "dumps"),
        (Unseeded, "np.random.randint(2)", "`rng`"),
        (Imported, "randint(2)", "`rng`"),
        (Hidden, "random.random()", "`rng`"),
    ],
)
def test_a_mistake_gets_its_line_and_its_mend(state, line, mend):
    with pytest.raises(ma.InputError) as caught:
        ma.simulate(arxiv() if state is Noteless else finite.Bandit([0, 1]), {"it": state()}, 5, 1)
    before, _, after = str(caught.value).partition(line)
    assert "test_mistakes.py, line" in before and mend in after
    assert len(str(caught.value)) < 500


def test_numbas_own_text_comes_on_request(monkeypatch):
    monkeypatch.setenv("MANYARMS_NUMBA_ERRORS", "1")
    with pytest.raises(ma.InputError, match="nopython mode pipeline"):
        ma.simulate(finite.Bandit([0, 1]), {"it": Bare()}, 5, 1)


def test_what_runs_as_plain_python_may_draw_as_it_likes():
    assert ma.simulate(finite.Bandit([0, 1]), {"it": Sound()}, 5, 1).regret("it")[0, -1] == 5
