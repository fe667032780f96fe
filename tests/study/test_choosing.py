"""What the defaults choose in live studies, on problems that do not fit a model."""

import itertools

import numpy as np
import pytest
from support import Driver, reference_instance

import manyarms as ma
from manyarms import continuous, linear
from manyarms.continuous import Box, Categorical, Integer, Log

SQUARE = Box({"x": (0, 1), "y": (0, 1)})
GRID = Box({"a": Integer(0, 3), "b": Integer(0, 3), "c": Integer(0, 3)})
CELLS = np.array(list(itertools.product(range(4), repeat=3)))


def trials(study, reward, count, batch=1, **options):
    actions = []
    while len(actions) < count:
        for ticket in study.ask_many(batch, distinct=True) if batch > 1 else [study.ask(**options)]:
            actions.append(ticket.action)
            value = reward(ticket.action)
            study.fail(ticket.id, "crash") if value is None else study.tell(ticket.id, value)
    return actions


def noisy(means, sd, seed=0):
    rng = np.random.default_rng(seed)
    return lambda arm: means[int(arm)] + sd * rng.normal()


def names(count):
    return linear.Arms(names=range(count))


def regret(means, arms):
    return sum(max(means) - means[int(arm)] for arm in arms)


@pytest.mark.slow
def test_a_price_inside_the_range_is_found():
    prices = np.linspace(10, 100, 19)
    means = prices * (1 - prices / 130)
    study = ma.Study.create(None, linear.Arms(prices[:, None]))
    assert regret(means, trials(study, noisy(means, 30), 30_000)) < 15_000


@pytest.mark.slow
def test_the_peak_inside_a_grid_is_found():
    grid = list(itertools.product(range(60, 150, 10), range(1, 8), range(3)))
    means = [80 - (t - 100) ** 2 / 60 - (h - 4) ** 2 - 5 * (c != 1) for t, h, c in grid]
    study = ma.Study.create(None, linear.Arms([[t, h, *np.eye(3)[c]] for t, h, c in grid]))
    assert regret(means, trials(study, noisy(means, 3), 300)[-100:]) < 150


@pytest.mark.parametrize(("when", "wild"), [(0, 1e6), (40, 1e6), (40, -1e6)])
def test_a_wild_result_does_not_mislead(when, wild):
    means, clock = [10, 10.5, 11, 9, 8], itertools.count()
    clean, study = noisy(means, 1), ma.Study.create(None, names(5))
    arms = trials(study, lambda arm: wild if next(clock) == when else clean(arm), 2000)
    assert regret(means, arms) < 200  # uniform play loses 2,600


def test_a_wild_result_does_not_mislead_on_a_box():
    rng, clock = np.random.default_rng(0), itertools.count()

    def reward(at):
        return 1e6 if next(clock) == 3 else rng.normal(10 - abs(at["x"] - 0.8), 0.05)

    points = trials(ma.Study.create(None, Box({"x": (0, 1)})), reward, 60)
    assert np.median([abs(at["x"] - 0.8) for at in points[30:]]) < 0.1


def test_rare_large_rewards_count():
    rng = np.random.default_rng(0)

    def reward(arm):
        return rng.normal(1 if arm == "0" else 2) + 300 * (arm == "0" and rng.random() < 0.1)

    study = ma.Study.create(None, names(2))
    for _ in range(60):
        study.observe("0", reward("0"))
    assert trials(study, reward, 600).count("0") > 400


@pytest.mark.slow
def test_offsets_that_jump_cost_little():
    problem = linear.DriftingOffset(reference_instance(), [0, 2, 0, -2], 500, gradual=False)
    result = ma.simulate(problem, {"it": linear.recommended()}, 30_000, 4)
    assert result.regret("it")[:, -1].mean() < 242


def test_a_false_alarm_does_not_crown_a_worse_arm():
    """The leader is unlucky while the new offset is measured, which flatters every other arm."""
    plays = []
    for seed in range(6):
        study, rng = ma.Study.create(None, names(2)), np.random.default_rng(seed)
        for arm, mean, count in ("0", 0, 3000), ("0", -4, 6), ("0", -0.4, 110), ("1", -0.2, 300):
            study.observe_many([(arm, value) for value in rng.normal(mean, 1, count)])
        plays.append(trials(study, noisy([0, -0.2], 1, seed), 4000)[-1000:].count("0"))
    assert np.mean(plays) > 800


def test_a_fall_of_the_leader_alone_is_no_offset():
    study = ma.Study.create(None, names(3))
    trials(study, noisy([1, 0.6, 0], 0.3), 1000)
    assert trials(study, noisy([0, 0.6, 0], 0.3), 500).count("1") > 350


def test_an_arm_that_only_big_spenders_are_offered_is_compared_among_them():
    study, chosen = ma.Study.create(None, names(3)), []
    small, big = noisy([1, 0.5], 1), noisy([6, 5.5, 5.3], 1, seed=1)
    for _ in range(700):
        trials(study, small, 1, available=["0", "1"])
        chosen += trials(study, big, 1)
    assert chosen[-300:].count("0") > 240


def test_a_rebuild_remembers_which_arms_were_on_offer():
    study, rng = ma.Study.create(None, names(3)), np.random.default_rng(0)

    def play(count):
        arms = []
        for is_big in rng.random(count) < 0.3:
            ticket = study.ask(available=None if is_big else ["0", "1"])
            study.tell(ticket.id, [0, 1, 0][int(ticket.action)] + 4 * is_big + rng.normal())
            arms += [ticket.action] * bool(is_big)
        return arms

    play(600)
    study.retract(1)
    assert play(100).count("2") < 5


@pytest.mark.parametrize("rebuilt", [False, True])
def test_clicks_that_come_before_the_tickets_that_expire_are_no_drift(rebuilt):
    rates, rng = [0.10, 0.16, 0.08, 0.11], np.random.default_rng(1)
    study = ma.Study.create(None, names(4), seed=1)
    for _ in range(8):
        for ticket in study.ask_many(500):
            if rng.random() < rates[int(ticket.action)]:
                study.tell(ticket.id, 1)
        study.expire(older_than=0, value=0)
    if rebuilt:
        study.retract(1)
    assert [ticket.action for ticket in study.ask_many(100)].count("1") > 80
    assert study._journal.current().agent().state.tally.sums["changed_at"] == 0


def test_an_arm_added_on_a_good_day_is_played_beside_the_leader():
    study = ma.Study.create(None, names(2))
    trials(study, noisy([1, 0], 1), 500)
    study.add("2")
    assert trials(study, noisy([2, 1, 1.5], 1, seed=1), 1000)[-500:].count("0") > 350


def test_a_half_life_follows_an_arm_that_rises():
    rng, shares = np.random.default_rng(0), []
    for seed in range(3):
        study = ma.Study.create(None, names(2), policy=linear.recommended(half_life=200), seed=seed)
        trials(study, lambda arm: float(rng.random() < (0.6, 0.4)[int(arm)]), 1000)
        later = trials(study, lambda arm: float(rng.random() < (0.6, 0.8)[int(arm)]), 1000)
        shares.append(later.count("1") / 1000)
    assert np.mean(shares) > 1 / 3


def test_a_half_life_follows_a_peak_that_moves():
    policy, rng = continuous.recommended(half_life=50), np.random.default_rng(0)
    study = ma.Study.create(None, Box({"x": (0, 1)}), policy=policy, horizon=5000)
    trials(study, lambda at: rng.normal(-abs(at["x"] - 0.2), 0.1), 300)
    later = trials(study, lambda at: rng.normal(-abs(at["x"] - 0.7), 0.1), 400)
    assert np.median([at["x"] for at in later[200:]]) == pytest.approx(0.7, abs=0.08)


def test_identify_gives_the_runner_up_its_share():
    study = ma.Study.create(None, names(4), policy=linear.recommended(identify=True))
    arms = trials(study, noisy([1, 0.8, 0, 0], 0.5), 1000)
    assert min(arms.count("0"), arms.count("1")) > 350


def identifying(space, reward, count, batch=10):
    """Each arm's number of results."""
    study, arms = ma.Study.create(None, space, linear.recommended(identify=True)), []
    while len(arms) < count:
        for ticket in study.ask_many(batch):
            arms.append(int(ticket.action))
            study.tell(ticket.id, reward(ticket.action))
    return np.bincount(arms, minlength=len(space))


FIVE = [names(5), linear.Arms(np.arange(5.0)[:, None]), linear.Arms(CELLS[[0, 21, 7, 50, 63]])]


@pytest.mark.parametrize("space", FIVE, ids=["names", "a number", "features"])
@pytest.mark.parametrize("sd", [0, 0.02], ids=["constant", "far apart"])
def test_identify_goes_on_with_the_closest_rival_and_the_others(space, sd):
    counts = identifying(space, noisy([1, 2, 3, 4, 5], sd), 450)
    assert counts[3:].min() > 110 and 0.7 < counts[3] / counts[4] < 1.4 and counts.min() > 25


@pytest.mark.parametrize("space", FIVE, ids=["names", "a number", "features"])
def test_identify_shares_its_plays_while_all_results_are_equal(space):
    assert identifying(space, lambda arm: 0.0, 500).min() > 60


@pytest.mark.parametrize("space", FIVE[:2], ids=["names", "a number"])
def test_identify_starves_no_arm_while_two_tie_at_the_top(space):
    assert identifying(space, noisy([-50, -40, -30, 0, 0], 1), 10_000, 100).min() > 45


def test_one_lucky_result_does_not_take_over_a_batch():
    study = ma.Study.create(None, names(4))
    study.observe_many([(arm, value) for arm in "0123" for value in (0, 0, 0, 0, 10) * 2])
    study.observe("0", 10)
    shares = np.bincount([int(ticket.action) for ticket in study.ask_many(250)]) / 250
    assert shares.argmax() == 0 and shares[0] < 0.55 and shares.min() > 0.1


@pytest.mark.parametrize("rebuilt", [False, True])
@pytest.mark.parametrize("jump", [-300, 30])
def test_a_huge_jump_of_all_arms_spoils_no_mean(jump, rebuilt):
    study, means = ma.Study.create(None, names(3)), np.array([1, 0.5, 0])
    for period in range(4):
        trials(study, noisy(means + jump * (period % 2), 1, period), 500)
    if rebuilt:
        study.retract(1)
    assert trials(study, noisy(means + jump, 1), 300).count("0") > 250
    counts, found, rss = study._journal.current().agent().state.tally.summary()
    assert rss.sum() / counts.sum() < 1.2 and found == pytest.approx(means + jump, abs=0.8)


def test_a_region_that_crashes_is_avoided():
    study = ma.Study.create(None, SQUARE)
    points = trials(study, lambda at: None if at["x"] > 0.7 else at["x"] - at["y"] ** 2, 60)
    assert sum(at["x"] > 0.7 for at in points) <= 20
    assert 0.6 < study.recommend().action["x"] <= 0.7


def test_arms_that_crash_are_avoided():
    study = ma.Study.create(None, linear.Arms(np.arange(100.0)[:, None]))
    arms = trials(study, lambda arm: None if arm > 70 else float(arm), 40)
    assert sum(arm > 70 for arm in arms) <= 13 and 70 in arms


@pytest.mark.parametrize("batch", [1, 5])
@pytest.mark.parametrize("told", [False, True])
@pytest.mark.parametrize("space", [GRID, linear.Arms(CELLS)], ids=["box", "arms"])
def test_exact_results_are_not_repeated(space, told, batch):
    def cell(action):
        return tuple(action.values() if isinstance(action, dict) else CELLS[action])

    study = ma.Study.create(None, space, exact=told)
    tried = trials(study, lambda at: -float(((np.array(cell(at)) - 1.8) ** 2).sum()), 30, batch)
    assert len(set(map(cell, tried))) >= (30 if told else 27) and (2, 2, 2) in map(cell, tried)


def test_results_of_two_values_are_never_taken_for_exact():
    study = ma.Study.create(None, linear.Arms(CELLS))
    arms = trials(study, lambda arm: float(CELLS[arm].sum() > 5), 50)
    assert len(set(arms)) < 45


def test_an_axis_with_one_value_is_held_fixed():
    fixed = {"a": (2.5, 2.5), "b": Integer(3, 3), "c": Log(0.1, 0.1), "d": Categorical(["only"])}
    study, values = ma.Study.create(None, Box({**fixed, "x": (0, 1)})), [2.5, 3, 0.1, "only"]
    points = trials(study, lambda at: -((at["x"] - 0.3) ** 2), 25)
    assert all(list(at.values())[:4] == values for at in points) and len(study.status())
    assert study.recommend().action["x"] == pytest.approx(0.3, abs=0.02)


def test_a_mixed_box_is_solved_in_forty_trials():
    def reward(at):
        best = {"a": -3, "b": -1, "c": -2}[at["kind"]]
        return (at["kind"] == "b") - (np.log10(at["rate"]) - best) ** 2 - (at["n"] - 7) ** 2 / 20

    box = Box({"rate": Log(1e-5, 1), "n": Integer(1, 12), "kind": ["a", "b", "c"]})
    assert max(map(reward, trials(ma.Study.create(None, box), reward, 40))) > 0.9


@pytest.mark.parametrize("space", [SQUARE, linear.Ball(2), linear.Arms(CELLS)], ids=str)
def test_many_results_at_once_lead_to_the_best(space):
    rng, family = np.random.default_rng(0), continuous if space is SQUARE else linear
    is_arms = isinstance(space, linear.Arms)
    actions = rng.integers(64, size=20_000) if is_arms else 0.7 * rng.random((20_000, 2))

    def mean(action):
        return (CELLS[action] / 3 if is_arms else action).sum(axis=-1)

    driver = Driver(family.recommended(), space, 10**9)
    driver.state = driver.state.learn(actions, mean(actions) + 0.3 * rng.normal(size=20_000), None)
    assert np.median([mean(driver.select()[0]) for _ in range(9)]) > 0.9 * mean(actions).max()
