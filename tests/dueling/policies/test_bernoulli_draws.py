import numba
import numpy as np
import pytest

from manyarms.dueling.policies.thompson.bernoulli_draws import bernoulli_draws, first_digits


@pytest.mark.slow
def test_coins_have_their_chances_even_below_the_resolution_of_their_digits():
    @numba.njit
    def heads(many, rng, chances, thresholds, tosses):
        total = np.zeros(len(chances))
        for _ in range(tosses):
            many.toss(rng, chances, thresholds)
            total += many.heads
        return total

    chances, tosses = np.array([0, 0.3, 1, 2.0**-18, 1 - 2.0**-18]), 3 * 10**7
    thresholds = np.array(list(map(first_digits, chances)), np.uint16)
    counts = heads(bernoulli_draws(5), np.random.default_rng(0), chances, thresholds, tosses)
    assert (abs(counts - tosses * chances) <= 4 * np.sqrt(tosses * chances * (1 - chances))).all()


def test_fair_tosses_share_no_bits():
    many, rng, tosses = bernoulli_draws(5), np.random.default_rng(0), []
    for _ in range(17 * 1500):
        many.toss_fair(rng)
        tosses.append(2.0 * many.heads - 1)
    runs = np.reshape(tosses, (1500, 17 * 5))
    np.testing.assert_allclose(runs.T @ runs / 1500, np.eye(17 * 5), atol=0.12)
