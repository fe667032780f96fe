import numpy as np
import pytest
from scipy import stats

import manyarms as ma


@pytest.mark.parametrize(
    ("noise", "sd", "values"),
    [
        (ma.Gaussian(2), 2, None),
        (ma.Uniform(3), 3**0.5, None),
        (ma.Rademacher(0.5), 0.5, {-0.25, 0.75}),
        (ma.Bernoulli(), (0.25 * 0.75) ** 0.5, {0.0, 1.0}),
    ],
)
def test_has_the_stated_mean_and_spread(noise, sd, values):
    rng, state = np.random.default_rng(0), noise.start()
    draws = np.array([state.around(rng, 0.25) for _ in range(20_000)])
    assert draws.mean() == pytest.approx(0.25, abs=4 * sd / len(draws) ** 0.5)
    assert draws.std() == pytest.approx(sd, rel=0.03)
    assert noise.noise_sd >= sd - 1e-12
    assert values is None or set(draws) == values


@pytest.mark.parametrize("size", [-1, float("nan"), float("inf"), "wide", True])
def test_refuses_a_bad_size(size):
    with pytest.raises(ma.InputError, match="Gaussian: sd = "):
        ma.Gaussian(size)


@pytest.mark.parametrize(("df", "noise_sd"), [(1.5, 2), (4, 2 * 2**0.5), (1e12, 2)])
def test_student_noise_has_its_law(df, noise_sd):
    rng, noise = np.random.default_rng(0), ma.StudentT(df, 2)
    draws = [noise.start().around(rng, 5.0) for _ in range(10_000)]
    assert stats.kstest(draws, stats.t(df, 5, 2).cdf).pvalue > 0.01
    assert noise.noise_sd == pytest.approx(noise_sd)


def test_student_noise_needs_a_mean():
    with pytest.raises(ma.InputError, match="df = 1: should be greater than 1"):
        ma.StudentT(1)
