from collections import Counter

import numpy as np
import pytest
from support import Driver

import manyarms as ma
from manyarms import dueling


def batches(state):
    ends = state.starts[1 : state.counters[0]["batches"] + 1]
    return [set(batch) for batch in np.split(state.arms, ends)[:-1]]


def test_duels_stay_in_batches_and_only_beaten_arms_leave():
    problem, rng = dueling.from_utilities(np.linspace(0, 30, 23)), np.random.default_rng(0)
    driver, wins = Driver(dueling.MergeDTS(0.6, offset=10), problem.space, 1), np.zeros((23, 23))
    survivors = set(range(23))
    for round_ in range(1, 4_000):
        duel, _ = driver.select()
        groups = batches(driver.state)
        assert any(set(duel) <= group for group in groups)
        assert len(groups) == 1 or all(2 <= len(group) <= 8 for group in groups)
        duels = np.maximum(wins + wins.T, 1e-9)
        upper = wins / duels + np.sqrt(0.6 * np.log(round_ + 10) / duels)
        for arm in survivors.difference(*groups):
            assert upper[arm, list(survivors)].min() < 0.5
        survivors = set().union(*groups)
        score = float(rng.random() < problem.matrix[duel])
        driver.update(duel, score)
        wins[duel] += score
        wins[duel[::-1]] += 1 - score
    assert survivors == {22}


def test_a_batch_has_the_law_of_a_plain_transcription():
    rng, driver = np.random.default_rng(0), Driver(dueling.MergeDTS(), dueling.Items(range(4)), 1)
    wins = driver.state.wins
    wins[:] = rng.integers(0, 5, (4, 4))

    def plain():
        draw = np.triu(rng.beta(wins + 1, wins.T + 1), 1)
        scores = (draw + np.tril(1 - draw.T, -1) > 0.5).sum(axis=1)
        first = rng.choice(np.flatnonzero(scores == scores.max()))
        fresh = rng.beta(wins[:, first] + 1, wins[first] + 1)
        fresh[first] = 1
        return first, fresh.argmin()

    ours, theirs = (
        Counter(draw() for _ in range(4_000)) for draw in (lambda: driver.select()[0], plain)
    )
    assert max(abs(ours[duel] - theirs[duel]) for duel in ours | theirs) < 130


def test_two_thousand_arms():
    utilities = np.random.default_rng(0).normal(size=2_000)
    utilities[7] = 5
    policy = dueling.MergeDTS(alpha=0.262, batch_size=8, offset=4e5)
    result = ma.simulate(dueling.from_utilities(utilities), policy, 10**6, 1, checkpoints=[9e5])
    assert np.diff(result.regret("MergeDTS")) == 0


def test_a_small_alpha_needs_an_offset():
    with pytest.raises(ma.InputError, match="set offset="):
        ma.simulate(dueling.from_utilities([0, 1]), dueling.MergeDTS(alpha=0.3), 10)
