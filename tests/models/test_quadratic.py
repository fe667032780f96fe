import numpy as np
import pytest

from manyarms.models.quadratic import fit_quadratic

GRADIENT, HESSIAN = np.array([1.0, -2.0, 0.5]), -np.array([[9, 4, 0], [4, 3, 1], [0, 1, 2.0]])


def fitted(steps, further=lambda steps: 0.0):
    gains = steps @ GRADIENT + (steps @ HESSIAN * steps).sum(axis=1) / 2 + further(steps)
    return fit_quadratic(steps, np.linalg.norm(steps, axis=1), gains), gains


@pytest.mark.parametrize("size", [1e-3, 1.0])
def test_enough_points_give_a_quadratic_back(size):
    model, _ = fitted(size * np.random.default_rng(0).normal(size=(30, 3)))
    np.testing.assert_allclose(model.gradient, GRADIENT, atol=0.01)
    np.testing.assert_allclose(model.hessian, HESSIAN, atol=0.05)


def test_too_few_points_give_a_flatter_model_of_the_same_shape():
    steps = np.random.default_rng(0).normal(size=(5, 3))
    model, gains = fitted(steps)
    assert np.corrcoef(model.gains(steps), gains)[0, 1] > 0.95
    assert np.linalg.norm(model.hessian) < np.linalg.norm(HESSIAN)


def test_far_results_do_not_spoil_the_slope():
    rng = np.random.default_rng(0)
    steps = np.vstack([0.01 * rng.normal(size=(12, 3)), rng.normal(size=(20, 3))])
    model, _ = fitted(steps, lambda steps: 5 * (steps**3).sum(axis=1))
    np.testing.assert_allclose(model.gradient, GRADIENT, atol=0.02)
