"""Sizes run past the blocks, which the small problems of the common checks never fill."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from manyarms.core.jit.native import machine_code
from manyarms.models.algebra import (
    combine_rows,
    dot_rows,
    factorise,
    first_largest,
    in_whole_vectors,
    set_moments,
    solve_factorised,
    subtract_outer,
)


def both_ways(function, *arguments):
    """What it returns and leaves in its arguments, which must be the same bits when compiled."""
    copies = [np.copy(each) for each in arguments]
    returned = function(*arguments)
    assert machine_code(function, *copies)(*copies) == returned
    for one, other in zip(arguments, copies, strict=True):
        np.testing.assert_array_equal(one, other)
    return returned


@given(
    st.lists(st.floats(allow_nan=False).map(lambda x: x + 0.0), min_size=1, max_size=40),
    st.integers(1, 3),
)
def test_first_largest_is_argmax(values, repeats):
    assert both_ways(first_largest, np.array(values * repeats)) == np.argmax(values)


def products(matrix, left, right, combined, dotted):
    combine_rows(matrix, left, combined)
    dot_rows(matrix, right, dotted)
    subtract_outer(matrix, 0.5, left, right)


@pytest.mark.parametrize("size", [1, 7, 16, 70])
def test_products_are_numpys(size):
    rng = np.random.default_rng(size)
    matrix, left, right = rng.normal(size=(5, size)), rng.normal(size=5), rng.normal(size=size)
    changed, outs = matrix.copy(), (np.zeros(size), np.zeros(5))
    both_ways(products, changed, left, right, *outs)
    expected = left @ matrix, matrix @ right, matrix - np.outer(left, right) / 2
    for found, wanted in zip((*outs, changed), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-13)


def solve_moments(rows, weights, matrix, vector):
    set_moments(rows, weights, matrix)
    is_positive = factorise(matrix)
    solve_factorised(matrix, vector, vector)
    return is_positive


@pytest.mark.parametrize(("count", "size"), [(3, 1), (12, 7), (16, 8), (23, 9), (60, 25)])
def test_solves_with_weighted_moments(count, size):
    rng = np.random.default_rng(size)
    rows, weights, vector = rng.normal(size=(count, size)), rng.random(count), rng.normal(size=size)
    padded, matrix, solved = in_whole_vectors(rows), in_whole_vectors(np.eye(size)), vector.copy()
    assert both_ways(solve_moments, padded, weights, matrix, solved)
    np.testing.assert_allclose(rows.T * weights @ rows @ solved, vector, atol=1e-11)
    assert not both_ways(solve_moments, padded, -weights, matrix, solved)
