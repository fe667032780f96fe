"""Random streams, and the draws that policies share."""

import ctypes
import functools
import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.random import PCG64DXSM, Generator, SeedSequence, default_rng

from manyarms.core.arrays import Floats, Integers
from manyarms.core.jit.compilation import kernel

# The step of NumPy's `jumped`, which would build a new generator for each run.
_JUMP = 0x9E3779B97F4A7C15F39CC0605CEDC835


class _RunGenerator(Generator):
    def spawn(self, n_children: int) -> list[Generator]:
        """NumPy's children come from the seed alone, and so would not be the run's own."""
        return [default_rng(seed) for seed in self.integers(2**63, size=(n_children, 4))]


class Stream:
    """The random numbers of one party, the environment or a policy, in each run."""

    def __init__(self, seed: int, party: str) -> None:
        key = int.from_bytes(hashlib.sha256(party.encode()).digest()[:16])
        self._bits = PCG64DXSM(SeedSequence(seed, spawn_key=(key,)))
        self._origin = self._bits.state
        self._rng = _RunGenerator(self._bits)

    def at_run(self, run: int) -> Generator:
        """This stream's one generator, set to the start of that run."""
        self._bits.state = self._origin
        self._bits.advance(run * _JUMP)
        return self._rng

    @functools.cached_property
    def memory(self) -> tuple[Integers, ...]:
        """The words that hold the generator's state, and its unused half of a word.

        It is empty where NumPy lays them out otherwise, as without 128-bit integers.
        """
        address = self._bits.ctypes.state_address
        places = (ctypes.c_void_p.from_address(address).value or 0, 2), (address + 8, 1)
        state, spare = (
            np.frombuffer(memoryview((ctypes.c_int64 * words).from_address(place)), np.int64)
            for place, words in places
        )
        is_known = state.tobytes() == self._state().to_bytes(16, "little")
        return (state, spare) if is_known and ctypes.sizeof(ctypes.c_void_p) == 8 else ()

    def starts(self, runs: Sequence[int]) -> tuple[Integers, Integers]:
        """What `memory` holds at the start of each of these runs. It moves the generator."""
        (factor, term), states, state = self._jump, [], 0
        for previous, run in zip([-2, *runs], runs, strict=False):
            state = (factor * state + term) % 2**128 if run == previous + 1 else self._start(run)
            states.append(state.to_bytes(16, "little"))
        return np.frombuffer(b"".join(states), np.int64).reshape(-1, 2), np.zeros(1, np.int64)

    def _state(self) -> int:
        return self._bits.state["state"]["state"]

    def _start(self, run: int) -> int:
        self.at_run(run)
        return self._state()

    @functools.cached_property
    def _jump(self) -> tuple[int, int]:
        """The generator is linear, so a jump takes any state x to `factor * x + term`."""
        images = []
        for state in (0, 1):
            self._bits.state = {**self._origin, "state": {**self._origin["state"], "state": state}}
            self._bits.advance(_JUMP)
            images.append(self._state())
        return images[1] - images[0], images[0]


def policy_stream(seed: int, name: str) -> Stream:
    return Stream(seed, f"policy {name}")


@kernel
def uniform_index(rng: Generator, count: int) -> int:
    """One of 0 to count - 1. A choice of one takes no draw."""
    return int(rng.random() * count) if count > 1 else 0


@kernel
def weighted_index(rng: Generator, chances: Floats) -> int:
    """An index drawn from `chances`, which sum to 1."""
    remaining = rng.random()
    chosen = 0
    for index in range(len(chances)):
        if chances[index] > 0.0:
            chosen = index
            remaining -= chances[index]
            if remaining < 0.0:
                break
    return chosen
