import numpy as np
import pytest
from scipy import stats

from manyarms.dueling.beliefs import beta_above_half, uniform_beliefs
from manyarms.dueling.coins import coins


def test_the_chance_of_being_better_survives_a_long_lopsided_spell():
    beliefs = uniform_beliefs(2)
    for winner, count in [(0, 3), (1, 5), (0, 3000), (1, 3020)]:
        for _ in range(count):
            beliefs.add_win(winner, 1 - winner)
        exact = stats.beta.sf(0.5, beliefs.shape[0, 1], beliefs.shape[1, 0])
        assert beliefs.beaten[1, 0] == pytest.approx(exact, abs=1e-9)
        assert beliefs.beaten[0, 1] == pytest.approx(1 - exact, abs=1e-9)


@pytest.mark.parametrize(("a", "b"), [(1, 1), (4, 4), (1, 2), (9, 2), (3, 9), (20, 21), (400, 440)])
def test_draws_above_half_follow_the_truncated_law(a, b):
    rng, law = np.random.default_rng(0), stats.beta(a, b)
    draws = [beta_above_half(rng, a, b, law.sf(0.5)) for _ in range(4000)]
    assert stats.kstest(draws, lambda x: 1 - law.sf(x) / law.sf(0.5)).pvalue > 0.001


@pytest.mark.parametrize("rivals", [3, 9])
def test_a_row_is_drawn_with_its_chances_and_afresh_each_time(rivals):
    beliefs, many, rng, rows = uniform_beliefs(40), coins(40), np.random.default_rng(0), []
    for rival in list(range(1, rivals + 1)) * 2:
        beliefs.add_win(*((0, rival) if rival % 2 else (rival, 0)))
    for _ in range(3000):
        beliefs.draw_losses(rng, 0, many)
        rows.append(many.heads.copy())
    np.testing.assert_allclose(np.mean(rows, axis=0), beliefs.beaten[0], atol=0.035)
    with_the_next = np.corrcoef(np.hstack([rows[:-1], rows[1:]]).T)
    np.testing.assert_allclose(with_the_next, np.eye(80), atol=0.085)
