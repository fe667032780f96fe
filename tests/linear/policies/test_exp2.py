import numpy as np
import pytest
from support import Driver, reference_instance, unit_rows

import manyarms as ma
from manyarms.linear import Arms, Exp2

TRACE = [
    (None, None, [0.20634318, 0.20634318, 0.20634318, 0.20634318, 0.17462728]),
    (0, 0.8, [0.19113856, 0.20475796, 0.21842245, 0.20372757, 0.18195345]),
    (4, -0.99, [0.18239972, 0.19491623, 0.22352065, 0.20881036, 0.19035304]),
    (2, 0.2, [0.18511145, 0.19449361, 0.22097710, 0.21006849, 0.18934935]),
    (3, -0.9, [0.18746373, 0.18192681, 0.21489247, 0.22164454, 0.19407244]),
]


def test_reference_trace():
    driver = Driver(Exp2(), reference_instance().space.augmented, 100)
    assert driver.policy.learning_rate == pytest.approx(0.0422878747, abs=1e-9)
    assert driver.policy.exploration == pytest.approx(0.1268636241, abs=1e-9)
    state = driver.state
    for arm, loss, chances in TRACE:
        if arm is not None:
            state.update(arm, loss, state._note(arm))
        state._weigh()
        np.testing.assert_allclose(state.chances, chances, atol=1e-7, rtol=0)


@pytest.mark.parametrize(("delay", "count", "dimension"), [(0, 9, 5), (7, 9, 5), (0, 30, 11)])
def test_matches_a_plain_transcription(delay, count, dimension):
    rng = np.random.default_rng(0)
    arms = Arms(unit_rows(rng, count, dimension))
    driver = Driver(Exp2(learning_rate=0.03, exploration=0.2), arms, 200)
    features, estimates, waiting = arms.features, np.zeros(count), []
    for _ in range(200):
        weights = np.exp(-0.03 * estimates)
        chances = 0.2 * arms.design.weights + 0.8 * weights / weights.sum()
        arm, note = driver.select()
        np.testing.assert_allclose(driver.state.chances, chances, rtol=1e-9)
        effect = features @ np.linalg.solve(features.T * chances @ features, features[arm])
        waiting.append((arm, note, effect))
        if len(waiting) > delay:
            arm, note, effect = waiting.pop(rng.integers(len(waiting)))
            loss = rng.uniform(-1, 1)
            driver.update(arm, loss, note)
            estimates += effect * loss


def test_a_failed_factorisation_is_an_error():
    driver = Driver(Exp2(), Arms(np.eye(2)), 100)
    driver.state.estimate[:] = np.nan
    with pytest.raises(ma.InputError, match="singular"):
        driver.select()
