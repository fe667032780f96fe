"""Many coins at once, exactly, for 16 random bits each, or one bit if they are fair."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from manyarms.core.arrays import Floats
from manyarms.core.jit.compilation import compiled, kernel
from manyarms.core.jit.overloads import random_word


@kernel
def _refill(rng: Generator, words: NDArray[np.uint64]) -> None:
    for word in range(len(words)):
        words[word] = random_word(rng)


@kernel
def first_digits(chance: float) -> int:
    return min(max(int(chance * 65536.0), 0), 65535)


@compiled
class BernoulliDraws(NamedTuple):
    words: NDArray[np.uint64]  # (ceil(count / 4),)
    heads: NDArray[np.int16]  # (count,) the last toss, as 0 or 1
    spare_words: NDArray[np.uint64]  # (ceil(count / 4),) for sixteen fair tosses
    spare_bit: NDArray[np.uint16]  # (1,) the mask of the next of those, or 0

    def toss(self, rng: Generator, chances: Floats, thresholds: NDArray[np.uint16]) -> None:
        """Sixteen bits are the first digits of a uniform draw; the rest rarely matter.

        `thresholds` are the `first_digits` of the chances.
        """
        _refill(rng, self.words)
        digits = self.words.view(np.uint16)
        undecided = False
        for coin in range(len(thresholds)):
            self.heads[coin] = digits[coin] < thresholds[coin]
            undecided |= digits[coin] == thresholds[coin]
        if undecided:
            for coin in range(len(thresholds)):
                if digits[coin] == thresholds[coin]:
                    self.heads[coin] = rng.random() < chances[coin] * 65536.0 - digits[coin]

    def toss_fair(self, rng: Generator) -> None:
        if self.spare_bit[0] == 0:
            _refill(rng, self.spare_words)
            self.spare_bit[0] = 1 << 15
        digits, bit = self.spare_words.view(np.uint16), self.spare_bit[0]
        for coin in range(len(self.heads)):
            self.heads[coin] = digits[coin] & bit != 0
        self.spare_bit[0] = bit >> 1


def bernoulli_draws(count: int) -> BernoulliDraws:
    words = np.zeros(-(-count // 4), np.uint64)
    return BernoulliDraws(words, np.zeros(count, np.int16), words.copy(), np.zeros(1, np.uint16))
