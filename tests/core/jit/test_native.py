"""No stale machine code for users' own states and functions."""

import os
import subprocess
import sys
import weakref
from typing import NamedTuple

import numba
import numpy as np
import pytest
from support import Always, final_regret, reference_instance

import manyarms as ma
from manyarms.core.jit.borrowing import borrow
from manyarms.core.jit.native import machine_code

ARM = 4


@ma.compiled
class Fixed(NamedTuple):
    unused: int = 0

    def start(self, task):
        return self

    def select(self, rng, context):
        return ARM, None

    def update(self, arm, reward, note):
        pass


def test_a_changed_constant_or_method_of_a_users_state_takes_effect(monkeypatch):
    def regret():
        return final_regret(reference_instance(), Fixed(), 100, 1)[0]

    assert regret() == 0
    monkeypatch.setitem(globals(), "ARM", 3)
    assert regret() == pytest.approx(9)
    monkeypatch.setattr(Fixed, "select", lambda self, rng, context: (2, None))
    assert regret() == pytest.approx(19)


def _doubled(pair):
    return 2 * pair[0][1], pair[1]


def test_machine_code_is_reused_only_for_the_same_types():
    numbers = np.arange(6.0)
    for pair in [(numbers, 1), (numbers[::2], 1), (numbers.astype(int), 1), (numbers, 2**63)]:
        assert machine_code(_doubled, pair)(pair) == _doubled(pair)


def _store(holder):
    lent = borrow(holder)
    lent[0][0] = 1.0


def test_a_store_to_a_borrowed_array_is_kept():
    holder = (np.zeros(1),)
    machine_code(_store, holder)(holder)
    assert holder[0][0] == 1


@numba.njit
def _arm():
    return ARM


@numba.njit
def _peak(x):
    return -abs(x[0] - _arm() / 10)


def test_a_changed_global_of_a_jitted_function_takes_effect(monkeypatch):
    problem = ma.continuous.Objective(_peak, ma.continuous.Box({"x": (0, 1)}), best=0)
    for arm in (4, 3):
        monkeypatch.setitem(globals(), "ARM", arm)
        regret = final_regret(problem, Always(np.zeros(1)), 10, 1)
        assert regret[0] == pytest.approx(arm)


WITHOUT_JIT = """
import manyarms as ma
from manyarms import continuous, dueling, linear
for problem, policies in (
    (linear.RandomStochastic(5, 2), [linear.recommended(), linear.PhasedElimination()]),
    (continuous.Garland(), [continuous.recommended(), continuous.HOO()]),
    (dueling.RandomMatrix(4), [dueling.DoubleThompson()]),
):
    print(ma.simulate(problem, policies, 60, runs=1).summary()["mean"].gt(0).all())
print(ma.Study.create(None, continuous.Box({"x": (0, 1)})).run(lambda a: a["x"], 20).results)
"""


@pytest.mark.slow
def test_everything_runs_with_numba_turned_off():
    command = [sys.executable, "-W", "error", "-c", WITHOUT_JIT]
    output = subprocess.check_output(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    assert output.split() == [b"True"] * 3 + [b"20"]


@ma.compiled
class Keeper(NamedTuple):
    values: np.ndarray
    others: np.ndarray

    def either(self, first):
        chosen = self.values
        if not first:
            chosen = self.others
        return chosen

    def whole(self):
        print("asked")
        return self.values


def _hand_back(state, first):
    return state.either(first), state.whole(), state.values[1:], state.values + 1


def test_arrays_handed_back_are_neither_leaked_nor_freed_early(capsys):
    state = Keeper(np.arange(3.0), np.ones(3))
    call = machine_code(_hand_back, state, False)
    before = [sys.getrefcount(array) for array in state]
    for first in (True, False) * 5:
        call(state, first)
    assert [sys.getrefcount(array) for array in state] == before
    arrays, alive = call(state, False), weakref.ref(state.values)
    del state
    assert [each.tolist() for each in arrays] == [[1, 1, 1], [0, 1, 2], [1, 2], [1, 2, 3]]
    tail = arrays[2]
    del arrays
    assert alive() is not None
    del tail
    assert alive() is None and capsys.readouterr().out == "asked\n" * 11
