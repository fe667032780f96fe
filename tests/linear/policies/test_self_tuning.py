import numpy as np
import pytest
from support import Driver, final_regret, unit_rows

import manyarms as ma
from manyarms import linear
from manyarms.data.tally import GroupTally
from manyarms.defaults.arms.fitting import linear_model
from manyarms.defaults.arms.state import PROCESS
from manyarms.linear import Arms, Ball, ChangingArms, Cube, LinTS, LinUCB, Stochastic, recommended
from manyarms.models.bayesian_linear import fit_arms
from manyarms.models.coordinates import feature_coordinates

SPHERE = Arms(unit_rows(np.random.default_rng(0), 15, 4))
THETA = np.array([0.5, -0.3, 0.2, 0.6])


def play(space, rounds, reward, driver=None):
    """The actions, with no facts and a nominal horizon, as in a live study."""
    driver = driver or Driver(recommended(), space, 10**9)
    rng, actions = np.random.default_rng(1), []
    for _ in range(rounds):
        rows = rng.normal(size=(5, 4)) if isinstance(space, ChangingArms) else None
        action, note = driver.select(rows)
        rows = getattr(space, "features", rows)
        driver.update(action, reward((action if rows is None else rows[action]) @ THETA, rng), note)
        actions.append(action)
    return np.array(actions)


def gaussian(mean, rng):
    return mean + rng.normal()


def rare_clicks(mean, rng):
    return float(rng.random() < 0.1 + mean / 20)


@pytest.mark.parametrize(
    "space", [SPHERE, Arms(np.eye(4)), Ball(4), Cube(4), ChangingArms(4)], ids=str
)
@pytest.mark.parametrize("law", [gaussian, rare_clicks])
def test_plays_the_same_under_any_shift_or_scale_of_the_rewards(space, law):
    expected = play(space, 150, law)
    for scale, shift in [(1e-9, 0), (37.0, -1e6)]:
        found = play(space, 150, lambda mean, rng, a=scale, b=shift: a * law(mean, rng) + b)
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_plays_the_same_in_any_units_of_the_features():
    units = np.array([1e6, 1, 1e-5, 3])
    plain = final_regret(Stochastic(SPHERE, THETA), recommended(), 2000, 3)
    scaled = Stochastic(Arms((SPHERE.features + 50) * units), THETA / units)
    np.testing.assert_allclose(final_regret(scaled, recommended(), 2000, 3), plain)


def test_learns_from_changing_arms_in_any_units():
    sets, units = np.random.default_rng(0).normal(size=(3000, 5, 4)), np.array([1e6, 1, 1e-5, 3])
    problem = linear.Contextual((sets + 50) * units, THETA / units)
    # Uniform play loses 3,000.
    assert final_regret(problem, recommended(), 3000, 3).mean() < 100


@pytest.mark.parametrize("misfit", [0, 1])
def test_learns_the_noise_level_and_the_misfit(misfit):
    rng = np.random.default_rng(0)
    features, counts = unit_rows(rng, 200, 4), np.full(200, 5.0)
    rewards = (features @ THETA + misfit * 3 * rng.normal(size=200))[:, None] + 3 * rng.normal(
        size=(200, 5)
    )
    fit = fit_arms(features, counts, rewards.mean(axis=1), 5 * rewards.var(axis=1).sum())
    assert (fit.noise_sd, fit.misfit) == (pytest.approx(3, rel=0.05), misfit)


def test_updates_between_refits_keep_the_exact_posterior():
    rng = np.random.default_rng(0)
    coordinates, counts = feature_coordinates(SPHERE.features, False), np.full(15, 20.0)
    summary = GroupTally(counts, rng.normal(size=15), counts - 1)
    fit = fit_arms(coordinates.features[:, :-1], counts, summary.means, summary.rss.sum())
    model = linear_model(coordinates, summary, 0.0, fit)
    features, ridge = coordinates.features, model.estimates.ridge
    assert fit.misfit > 0 and fit.misfit_chance > 0.99

    def natural_parameters():
        """The posterior's, less what each arm's average contributes: those of the prior."""
        precision = np.linalg.inv(ridge.root @ ridge.root.T)
        weighted = features.T * model.counts / (1 + fit.misfit * model.counts)
        shift = precision @ ridge.theta - weighted @ model.averages
        return np.column_stack([precision - weighted @ features, shift])

    prior = natural_parameters()
    np.testing.assert_allclose(prior[:, -2:], 0, atol=1e-9)
    for arm in [*range(15), 3, 3]:
        model.add(arm, arm / 7)
    np.testing.assert_allclose(natural_parameters(), prior, atol=1e-9)


def plain_choice(model, jitters):
    """The docstring's rule, from the arms' whole posterior covariance in units of the noise."""
    shrinkage, fit = model.shrinkage, model.estimates
    loadings = shrinkage[:, None] * fit.features @ fit.ridge.root
    shared, own = (loadings**2).sum(axis=1), shrinkage * model.effects
    means = shrinkage * (fit.features @ fit.ridge.theta) + (1 - shrinkage) * model.averages
    means = (model.bases + means) / model.noise_sd + jitters
    squared = shared * np.log(1 + model.reach * shared / (1 + shared))
    squared += own * np.log(1 + model.own_reach * own / (1 + own))
    return (means + np.sqrt(2 * squared)).argmax()


@pytest.mark.parametrize("bend", [0, 3])
def test_matches_a_plain_transcription(bend):
    driver, rng = Driver(recommended(), SPHERE, 10**5), np.random.default_rng(0)
    means = SPHERE.features @ THETA + bend * rng.normal(size=15)
    for results in range(100):
        arm, note = driver.select()
        if results > 10:
            assert arm == plain_choice(driver.state.model, driver.state.roster.jitters)
        driver.update(arm, gaussian(means[arm], rng), note)
    assert (driver.state.mode["kind"] == PROCESS) == bool(bend)


def test_fits_the_same_model_when_fewer_arms_than_features_are_tried():
    rng = np.random.default_rng(0)
    features, means = rng.normal(size=(4, 3)), rng.normal(size=4)
    turn = np.linalg.qr(rng.normal(size=(9, 3))).Q.T
    fits = [fit_arms(rows, np.full(4, 2.0), means, 1.0) for rows in (features, features @ turn)]
    moments = []
    for rows, fit in zip((features, features @ turn), fits, strict=True):
        rows = np.column_stack([rows, np.ones(4)])
        loadings = rows @ fit.ridge.root
        moments.append([*rows @ fit.ridge.theta, *(loadings @ loadings.T).flat, *fit[1:]])
    np.testing.assert_allclose(*moments)


def test_finds_the_best_arm_when_the_means_are_not_linear():
    dose = np.linspace(0, 1, 21)
    driver = Driver(recommended(), Arms(dose[:, None]), 10**9)
    rng, played = np.random.default_rng(0), []
    for _ in range(1500):
        arm, note = driver.select()
        played.append(arm)
        driver.update(arm, dose[arm] * (0.8 - dose[arm]) + rng.normal() / 50, note)
    assert np.median(played[-300:]) in (7, 8, 9)


@pytest.mark.slow
def test_beats_thompson_sampling_and_its_regret_grows_slowly():
    def mean_regret(policy, horizon, instances):
        regrets = []
        for seed, rng in enumerate(map(np.random.default_rng, range(instances))):
            problem = Stochastic(Arms(unit_rows(rng, 40, 10)), unit_rows(rng, 1, 10)[0])
            result = ma.simulate(problem, {"it": policy}, horizon, 1, seed, checkpoints=[10_000])
            regrets.append(result.regret("it")[0])
        return np.mean(regrets, axis=0)

    # One run's regret has a long tail, so each comparison takes many.
    assert mean_regret(recommended(), 10_000, 100) < 0.8 * mean_regret(LinTS(), 10_000, 100)
    early, late = mean_regret(recommended(), 200_000, 100)
    assert late < 3 * early


@pytest.mark.parametrize("results", [0, 20])
def test_spreads_open_asks(results):
    driver = Driver(recommended(), SPHERE, 10**9)
    play(SPHERE, results, gaussian, driver)
    assert len({driver.select()[0] for _ in range(20)}) >= 4


def test_soon_tries_an_added_arm_however_bad_it_looks():
    driver = Driver(recommended(), Arms([*SPHERE.features, -THETA]), 10**9)
    for arm in np.arange(500) % 15:
        driver.update(arm, SPHERE.features[arm] @ THETA, driver.state.annotate(arm, None))
    assert 15 in [driver.select()[0] for _ in range(3)]


@pytest.mark.parametrize("policy", [recommended(), LinUCB(noise_sd=1), LinTS(noise_sd=1)])
def test_chooses_only_what_is_available(policy):
    driver, rng = Driver(policy, SPHERE, 10**9), np.random.default_rng(0)
    for step in range(200):
        offered = rng.choice(15, 1 + step % 4)
        driver.state.available[:] = np.isin(np.arange(15), offered)
        arm, note = driver.select()
        assert arm in offered
        if step % 3:
            driver.update(arm, gaussian(SPHERE.features[arm] @ THETA, rng), note)
