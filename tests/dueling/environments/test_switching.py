import numpy as np
import pytest
from support import Always, final_regret

import manyarms as ma
from manyarms import dueling

FIRST = dueling.from_utilities([1.0, 0.6, 0.0], "linear").matrix
CYCLE = [[0.5, 0.9, 0.1], [0.1, 0.5, 0.9], [0.9, 0.1, 0.5]]


def test_regret_is_measured_from_each_periods_winner():
    problem = dueling.Switching([FIRST, np.flip(FIRST)], 3)
    result = ma.simulate(problem, Always((0, 0)), 9, 1, checkpoints=range(1, 10))
    assert np.diff(result.regret("Always")[0], prepend=0).tolist() == [0] * 3 + [1] * 3 + [0] * 3


@pytest.mark.slow
def test_one_matrix_is_the_plain_environment():
    plain = final_regret(dueling.PreferenceMatrix(FIRST), dueling.RUCB(), 500, 2, compiled=False)
    same = final_regret(dueling.Switching([FIRST, FIRST], 7), dueling.RUCB(), 500, 2)
    np.testing.assert_array_equal(same, plain)


def test_kinds_are_those_that_every_matrix_has():
    result = ma.simulate(dueling.Switching([FIRST, CYCLE], 2), Always((2, 2)), 4, 1)
    assert result.kinds == ("copeland", "borda")
    assert result.regret("Always")[0, -1] == 2
    with pytest.raises(ma.InputError, match="no arm beats all the others"):
        result.regret("Always", "strong")
    with pytest.raises(ma.InputError, match=r"matrices\[1\]: its arms are"):
        dueling.Switching([FIRST, [[0.5, 0.5], [0.5, 0.5]]])
