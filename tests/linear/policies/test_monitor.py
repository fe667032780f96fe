"""The test for a change in the stream of results on arms."""

import numpy as np
import pytest

from manyarms.defaults.arms.monitor import new_monitor

NOISES = {
    "gaussian": lambda rng, size: rng.normal(size=size),
    "rare clicks": lambda rng, size: ((rng.random(size) < 0.01) - 0.01) / 0.0099**0.5,
    "lognormal": lambda rng, size: (rng.lognormal(-1.125, 1.5, size) - 1) / np.expm1(2.25) ** 0.5,
}


def first_alarm(residuals, count=1e6):
    monitor = new_monitor()
    for seen, z in enumerate(residuals.tolist(), 1):
        monitor.add(z, count)
        if monitor.state[0]["changed"]:
            return seen
    return np.inf


@pytest.mark.parametrize("noise", NOISES)
def test_steady_results_raise_no_alarm(noise):
    assert first_alarm(NOISES[noise](np.random.default_rng(0), 20_000)) == np.inf


@pytest.mark.parametrize(("shift", "within"), [(30, 3), (-3, 10), (1, 70), (-0.2, 1500)])
def test_a_shift_is_found_the_sooner_the_larger_it_is(shift, within):
    assert 1 < first_alarm(np.random.default_rng(0).normal(shift, 1, 2000)) <= within


def test_a_mean_of_few_results_shows_no_small_shift():
    assert first_alarm(np.random.default_rng(0).normal(-0.2, 1, 5000), count=8) == np.inf
