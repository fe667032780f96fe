import numpy as np
import pytest

from manyarms.models.gp.covariance import CONSTANT, LENGTHS, NUGGET
from manyarms.models.gp.process import GaussianProcess, fit, hyperprior, observations

UNORDERED = np.array([False, False, True])


def sample(count, noise, seed=0):
    """The second axis is idle."""
    rng = np.random.default_rng(seed)
    points = np.column_stack([rng.random((count, 2)), rng.integers(3, size=count)])
    means = 50 + 10 * np.sin(5 * points[:, 0]) + 4 * (points[:, 2] == 1)
    return points, means, means + noise * rng.normal(size=count)


def some_process():
    points, _, values = sample(25, 1.0)
    rng = np.random.default_rng(1)
    data = observations(
        points,
        values,
        rng.integers(1, 5, 25),
        unordered=UNORDERED,
        noise=1 + rng.random(25),
        errors=rng.random(25),
        rss=30.0,
        dof=20.0,
    )
    prior = hyperprior(UNORDERED, nugget=True)
    return GaussianProcess(data, prior.mean + rng.normal(size=len(prior.mean)) / 2)


def test_the_gradient_is_that_of_the_marginal_likelihood():
    process = some_process()

    def at(step):
        return GaussianProcess(process.data, process.hyperparameters + step).log_marginal_likelihood

    rises = [at(step) - at(-step) for step in 1e-5 * np.eye(LENGTHS + 3)]
    assert process.gradient() == pytest.approx(np.array(rises) / 2e-5, rel=1e-4, abs=1e-6)


def test_predictions_are_the_textbook_ones():
    process = some_process()
    data, rows = process.data, np.array([3, 7, -1, -1])
    new = np.vstack([data.points[[3, 7]], sample(2, 0, seed=5)[0]])
    everything, names = np.vstack([data.points, new]), np.array([*range(25), 3, 7, 30, 31])
    prior = process.kernel.between(everything, everything)
    prior += np.exp(process.hyperparameters[NUGGET]) * (names[:, None] == names)
    prior *= data.scale**2
    noisy = prior[:25, :25] + np.diag(process.noise_variance * data.shares + data.errors)
    gain = np.linalg.solve(noisy, prior[:25, 25:]).T
    means = data.centre + gain @ (data.means - data.centre)
    covariance = prior[25:, 25:] - gain @ prior[:25, 25:]
    np.testing.assert_allclose(process.predict(new, rows), [means, covariance.diagonal()], 1e-5)
    np.testing.assert_allclose(process.joint(new, rows)[1], covariance, atol=1e-5)
    np.testing.assert_allclose(process.fitted()[[3, 7]], means[:2])


def test_the_kernel_is_a_covariance():
    kernel, points = some_process().kernel, sample(200, 0)[0]
    matrix = kernel.between(points, points)
    assert np.linalg.eigvalsh(matrix - CONSTANT).min() > -1e-9
    np.testing.assert_allclose(matrix.diagonal(), kernel.variance())


@pytest.mark.parametrize("noise", [0.0, 1.0])
def test_a_fit_finds_the_noise_and_the_idle_axis(noise):
    points, _, values = sample(80, noise)
    process = fit(observations(points, values, unordered=UNORDERED), hyperprior(UNORDERED))
    assert process.noise_variance**0.5 == pytest.approx(noise, abs=0.2)
    assert process.kernel.weights[0] > 4 * process.kernel.weights[1]
    new, truth, _ = sample(200, 0, seed=1)
    means, variances = process.predict(new)
    assert np.abs(means - truth).mean() < 0.05 + noise / 2
    assert (np.abs(means - truth) < 2 * np.sqrt(variances)).mean() > 0.85
