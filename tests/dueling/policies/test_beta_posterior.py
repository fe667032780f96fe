import numpy as np
import pytest
from scipy import stats

from manyarms.dueling.policies.thompson.beta_posterior import beta_above_half, uniform_prior
from manyarms.dueling.policies.thompson.matrix_draw import matrix_draw


def test_the_chance_of_being_better_survives_a_long_lopsided_spell():
    beliefs = uniform_prior(2)
    for winner, count in [(0, 3), (1, 5), (0, 3000), (1, 3020)]:
        for _ in range(count):
            beliefs.add_win(winner, 1 - winner)
        exact = stats.beta.sf(0.5, beliefs.shape[0, 1], beliefs.shape[1, 0])
        assert beliefs.beaten[1, 0] == pytest.approx(exact, abs=1e-9)
        assert beliefs.beaten[0, 1] == pytest.approx(1 - exact, abs=1e-9)


@pytest.mark.parametrize(
    ("a", "b"), [(1, 1), (4, 4), (1, 2), (9, 2), (3, 9), (20, 21), (400, 440), (30, 1), (500, 600)]
)
@pytest.mark.slow
def test_draws_above_half_follow_the_truncated_law(a, b):
    rng, law = np.random.default_rng(0), stats.beta(a, b)
    draws = [beta_above_half(rng, a, b, law.sf(0.5)) for _ in range(4000)]
    assert stats.kstest(draws, lambda x: 1 - law.sf(x) / law.sf(0.5)).pvalue > 0.001


@pytest.mark.parametrize("rivals", [1, 5])
def test_a_tied_draw_is_whole_and_has_the_chances_of_the_beliefs(rivals):
    beliefs, draw, rng = uniform_prior(24), matrix_draw(24), np.random.default_rng(0)
    for rival in list(range(1, rivals + 1)) * 2:
        beliefs.add_win(*((0, rival) if rival % 2 else (rival, 0)))
    defeats, first_rows, tied = np.array([0, 0] + [1] * 22), [], 0
    for _ in range(1500):
        ties = draw.find_leaders(rng, beliefs, defeats, 0, True)
        first_rows.append(draw.outcomes[0, 1:] > 0)
        if ties > 1:
            tied += 1
            assert (abs(draw.outcomes - draw.outcomes.T) == 1 - np.eye(24)).all()
            assert (draw.losses == (draw.outcomes > draw.outcomes.T).sum(axis=1)).all()
            assert draw.losses[0] == draw.losses[1]
    assert tied > 50
    np.testing.assert_allclose(np.mean(first_rows, axis=0), beliefs.beaten[0, 1:], atol=0.05)
