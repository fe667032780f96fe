"""Which features make one axis."""

import itertools

import numpy as np
import pandas as pd
import pytest

import manyarms as ma
from manyarms.linear import Arms
from manyarms.models.coordinates import feature_coordinates


def axes(features, categories=None):
    """Without their order, and without the order of a category's levels."""
    found = feature_coordinates(np.asarray(features, float), False, categories)
    return sorted(
        (bool(unordered), (pd.factorize(axis)[0] if unordered else axis).tolist())
        for axis, unordered in zip(found.points.T, found.unordered, strict=True)
    )


def own_axes(arms):
    return axes(arms.features, arms.one_hot)


TABLE = pd.DataFrame(
    {
        "stirred": [1, 0, 0, 0, 0, 0],
        "base": list("abcbca"),
        "heat": [20, 30, 40, 20, 30, 40],
        "sealed": [0, 1, 0, 0, 0, 0],
    }
)


def test_a_table_has_an_axis_for_each_column_in_any_order():
    expected = own_axes(Arms.from_frame(TABLE))
    assert len(expected) == 4
    for order in itertools.permutations(TABLE):
        assert own_axes(Arms.from_frame(TABLE[list(order)])) == expected


def test_dummies_in_a_table_are_one_category():
    dummies = pd.get_dummies(TABLE, dtype=int)
    assert own_axes(Arms.from_frame(dummies)) == own_axes(Arms.from_frame(TABLE))


def test_a_study_keeps_what_its_features_are(tmp_path):
    arms = Arms.from_frame(TABLE)
    with ma.Study.create(tmp_path / "lab.db", arms) as study:
        study.add("6", [0, 0, 1, 0, 25, 0])
    with ma.Study.open(tmp_path / "lab.db") as study:
        assert study.space.one_hot == [[1, 2, 3]]
        assert study.space.feature_names == arms.feature_names
        assert len(own_axes(study.space)) == 4
        study.add("7", [0, 1, 1, 0, 25, 0])
        assert len(own_axes(study.space)) > 4


def test_the_default_policy_and_the_verdict_take_the_tables_word():
    """The two flags are never both set, so a bare matrix would make them one axis."""
    arms = Arms.from_frame(TABLE)
    results = [(arm, float(arm % 4) + repeat / 3) for arm in range(6) for repeat in range(2)]
    told, bare = (ma.Study.create(None, s, results=results) for s in (arms, Arms(arms.features)))
    assert len(axes(arms.features)) == 3
    assert not np.allclose(told.recommend().interval, bare.recommend().interval)


@pytest.mark.parametrize("rows", [40, 300])
@pytest.mark.parametrize("seed", range(5))
def test_the_categories_of_a_bare_matrix_are_found_in_any_order(rows, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({f"c{size}": rng.integers(size, size=rows) for size in (2, 3, 5, 6, 9)})
    arms = Arms.from_frame(table.assign(x=rng.random(rows)), categorical=list(table))
    assert axes(rng.permutation(arms.features, axis=1)) == own_axes(arms)


def test_the_order_of_sparse_flags_does_not_matter():
    rng = np.random.default_rng(0)
    flags = rng.random((30, 80)) < 0.1
    assert axes(rng.permutation(flags, axis=1)) == axes(flags)


def test_dummies_with_a_level_left_out_are_one_category():
    grid = pd.DataFrame(itertools.product("abc", "wxyz"), columns=["p", "q"])
    dummies = pd.get_dummies(grid, drop_first=True).to_numpy()
    assert axes(dummies[:, [2, 0, 3, 1, 4]]) == own_axes(Arms.from_frame(grid))


def test_categories_must_be_places_of_features():
    for categories in ([[0, 2]], [[0], [0, 1]]):
        with pytest.raises(ma.InputError, match="places from 0 to 1"):
            Arms(np.eye(2), one_hot=categories)
