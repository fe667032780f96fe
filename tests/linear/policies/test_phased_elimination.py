from collections import Counter

import numpy as np
from support import Driver, final_regret, unit_rows

import manyarms as ma
from manyarms.linear import Arms, PhasedElimination, Stochastic, g_optimal_design


def test_matches_a_plain_transcription():
    rng = np.random.default_rng(3)
    features, theta = unit_rows(rng, 12, 3), np.array([0.5, 0.1, -0.2])
    driver = Driver(PhasedElimination(noise_sd=0.1, delta=0.05), Arms(features), 10**6)
    alive, sizes = np.arange(12), []
    while len(alive) > 1:
        sizes.append(len(alive))
        phase, weights = len(sizes), g_optimal_design(features[alive], 0.01)
        inverse = np.linalg.pinv(features[alive].T * weights @ features[alive], 1e-10)
        g = (features[alive] @ inverse * features[alive]).sum(axis=1).max()
        length = 2 * g * 0.1**2 * np.log(12 * phase * (phase + 1) / 0.05) * 4**phase
        plan = np.repeat(alive, np.ceil(length * weights).astype(int))
        asks = [driver.select() for _ in plan]
        played = [arm for arm, _ in asks]
        assert Counter(played) == Counter(plan)
        rewards = features[played] @ theta + 0.1 * rng.normal(size=len(plan))
        for (arm, note), reward in zip(asks, rewards, strict=True):
            driver.update(arm, reward, note)
        means = features[alive] @ np.linalg.lstsq(features[played], rewards)[0]
        alive = alive[means.max() - means <= 2 * 2.0**-phase]
    assert len(set(sizes)) > 2 and sizes[-1] < 3
    assert driver.select()[0] == alive[0] == (features @ theta).argmax()


def test_asks_again_for_a_lost_result_and_drops_one_from_a_past_phase():
    driver = Driver(PhasedElimination(noise_sd=0), Arms(np.eye(2)), 100)
    (lost, old_note), (other, note) = driver.select(), driver.select()
    driver.update(other, 0.0, note)
    again, note = driver.select()
    assert again == lost
    driver.update(again, 0.0, note)
    driver.update(lost, 9.0, old_note)
    assert driver.state.phase == 2 and not driver.state.sums.any()


def test_settles_when_the_best_arms_tie_without_noise():
    problem = Stochastic(Arms(np.eye(3)), [1, 1, 0], ma.Gaussian(0))
    assert final_regret(problem, PhasedElimination(), 10**6, 1)[0] <= 2
