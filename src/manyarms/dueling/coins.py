"""Many biased coins at once, exactly, for a quarter of a random word each."""

from typing import NamedTuple

import numpy as np
from numba.extending import overload
from numba.np.random.generator_core import next_uint64
from numpy.random import Generator
from numpy.typing import NDArray

from manyarms.core.arrays import Floats, Integers
from manyarms.core.compilation import compiled


def _random_word(rng: Generator) -> int:
    return rng.bit_generator.random_raw()


overload(_random_word)(lambda rng: lambda rng: next_uint64(rng.bit_generator))


@compiled
class Coins(NamedTuple):
    words: NDArray[np.uint64]  # (ceil(count / 4),)
    heads: Integers  # (count,) the last toss, as 0 or 1

    def toss(self, rng: Generator, chances: Floats) -> None:
        """Sixteen bits are the first digits of a uniform draw; the rest rarely matter."""
        for word in range(len(self.words)):
            self.words[word] = _random_word(rng)
        digits = self.words.view(np.uint16)
        undecided = False
        for coin in range(len(chances)):
            rest = chances[coin] * 65536.0 - digits[coin]
            self.heads[coin] = rest > 0.0
            undecided |= abs(rest - 0.5) < 0.5
        if undecided:
            for coin in range(len(chances)):
                rest = chances[coin] * 65536.0 - digits[coin]
                if 0.0 < rest < 1.0:
                    self.heads[coin] = rng.random() < rest


def coins(count: int) -> Coins:
    return Coins(np.zeros(-(-count // 4), np.uint64), np.zeros(count, np.int64))
