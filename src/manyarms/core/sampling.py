"""Random streams, and the draws that policies share."""

import hashlib

from numpy.random import PCG64DXSM, Generator, SeedSequence, default_rng

from manyarms.core.arrays import Floats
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
