import numba
import numpy as np

from manyarms.dueling.coins import coins


def test_coins_have_their_chances_even_below_the_resolution_of_their_digits():
    @numba.njit
    def heads(many, rng, chances, tosses):
        total = np.zeros(len(chances))
        for _ in range(tosses):
            many.toss(rng, chances)
            total += many.heads
        return total

    chances, tosses = np.array([0, 0.3, 1, 2.0**-18, 1 - 2.0**-18]), 3 * 10**7
    counts = heads(coins(5), np.random.default_rng(0), chances, tosses)
    assert (abs(counts - tosses * chances) <= 4 * np.sqrt(tosses * chances * (1 - chances))).all()
