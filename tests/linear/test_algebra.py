"""Sizes run past the lanes, which the small problems of the common checks never fill."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from manyarms.core.native import machine_code
from manyarms.linear.algebra import (
    as_columns,
    combine_rows,
    dot_rows,
    first_largest,
    subtract_outer,
)
from manyarms.linear.positive import blank_matrix, in_panels
from manyarms.linear.softmin import softmin


def both_ways(function, *arguments):
    """What it returns and leaves in its arguments, which must be the same bits when compiled."""
    copies = [np.copy(each) for each in arguments]
    returned = function(*arguments)
    assert machine_code(function, *copies)(*copies) == returned
    for one, other in zip(arguments, copies, strict=True):
        np.testing.assert_array_equal(one, other)
    return returned


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=40), st.integers(1, 3))
def test_first_largest_is_argmax(values, repeats):
    assert both_ways(first_largest, np.array(values * repeats)) == np.argmax(values)


def products(matrix, columns, left, right, combined, again, dotted):
    combine_rows(matrix, left, combined)
    combine_rows(columns, left, again)
    dot_rows(matrix, right, dotted)
    subtract_outer(matrix, 0.5, left, right)


@pytest.mark.parametrize("size", [1, 7, 8, 9, 16, 31, 32, 33, 70])
def test_products_are_numpys(size):
    rng = np.random.default_rng(size)
    matrix, left, right = rng.normal(size=(5, size)), rng.normal(size=5), rng.normal(size=size)
    changed, outs = matrix.copy(), (np.zeros(size), np.zeros(size), np.zeros(5))
    both_ways(products, changed, as_columns(matrix.T), left, right, *outs)
    expected = left @ matrix, left @ matrix, matrix @ right, matrix - np.outer(left, right) / 2
    for found, wanted in zip((*outs, changed), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-13)


def solve_moments(matrix, panels, weights, vector):
    matrix.set_moments(panels, weights)
    is_positive = matrix.factorise()
    matrix.solve(vector, vector)
    return is_positive


@pytest.mark.parametrize("size", [1, 7, 8, 9, 25])
def test_solves_with_weighted_moments(size):
    rng = np.random.default_rng(size)
    rows, weights, vector = rng.normal(size=(60, size)), rng.random(60), rng.normal(size=size)
    matrix, panels, plain, native = blank_matrix(size), in_panels(rows), vector + 0, vector + 0
    solve = machine_code(solve_moments, matrix, panels, weights, native)
    assert solve_moments(matrix, panels, weights, plain) and solve(matrix, panels, weights, native)
    np.testing.assert_array_equal(plain, native)
    np.testing.assert_allclose(rows.T * weights @ rows @ plain, vector, atol=1e-12)
    assert not solve(matrix, panels, -weights, native)


def weigh(losses, chances):
    softmin(losses, 2.0, chances)


def test_softmin_has_nearly_all_the_digits():
    losses, chances = np.append(np.linspace(-3, 17, 500), 1e300), np.zeros(501)
    both_ways(weigh, losses, chances)
    weights = np.exp(-2 * losses)
    np.testing.assert_allclose(chances, weights / weights.sum(), rtol=2e-14, atol=1e-80)
