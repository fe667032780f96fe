"""Mishaps as users have met them. test_scenarios.py has each kind of them on every space."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CASES

import manyarms as ma
from manyarms import continuous, dueling, linear

NAMES = ["a", "b", "c"]
WITH_AGES = linear.ContextArms(NAMES, numbers=["age"], categories=["country"])


def said(verdict, words):
    return any(words in note for note in verdict.notes)


def person(rng):
    return {"age": rng.uniform(20, 70), "country": ["DE", "FR", "IT"][rng.integers(3)]}


def test_an_imported_copy_changes_nothing(interpreted):
    rng, box = np.random.default_rng(0), continuous.Box({"x": (0, 1), "y": (0, 1)})
    table = pd.DataFrame(rng.random((250, 2)), columns=["x", "y"])
    table["value"] = rng.normal(-((table - 0.5) ** 2).sum(axis=1), 0.5)
    plain, copied = (
        ma.Study.create(None, box, results=each).recommend()
        for each in (table, table.iloc[[*range(250), 7]])
    )
    assert (copied.action, copied.interval) == (plain.action, plain.interval)
    assert plain.interval[0] < 0 and plain.estimate < 0.3


def test_a_penalty_in_one_corner_leaves_an_honest_interval(interpreted):
    rng, box = np.random.default_rng(0), continuous.Box({"x": (0, 1), "y": (0, 1)})

    def loss(point, noise=0.1):
        x, y = point.values()
        return 1e9 if min(x, y) > 0.7 else rng.normal((x - 0.3) ** 2 + (y - 0.4) ** 2, noise)

    study = ma.Study.create(None, box, goal="minimize")
    study.observe_many([({"x": x, "y": 0.9}, 1e9) for x in (0.8, 0.9, 1.0, 1.0)])
    verdict = study.run(loss, 80)
    low, high = verdict.interval
    assert low < loss(verdict.action, 0) < high < low + 0.4 and not said(verdict, "exact")


def test_penalties_that_strike_anywhere_are_in_the_interval(interpreted):
    rng, xs = np.random.default_rng(0), np.linspace(0, 1, 200)
    values = np.where(rng.random(200) < 0.1, -1e6, rng.normal(xs, 0.1))
    table = pd.DataFrame({"x": xs, "value": values})
    verdict = ma.Study.create(None, continuous.Box({"x": (0, 1)}), results=table).recommend()
    assert verdict.interval[0] < -1e5 and said(verdict, "penalties")


def test_ten_arms_with_a_huge_offset_are_not_exact(interpreted):
    rng = np.random.default_rng(0)
    study = ma.Study.create(None, linear.Arms(names=range(10)))
    verdict = study.run(lambda arm: rng.normal(1e9 + int(arm) / 20, 0.1), 100)
    assert verdict.interval[0] < 1e9 + int(verdict.action) / 20 < verdict.interval[1]
    assert 0.02 < np.ptp(verdict.interval) < 0.5


def test_a_series_of_equal_replicates_is_narrow(interpreted):
    box = continuous.Box({"r": (0.5, 0.7)})
    verdict = ma.Study.create(None, box, results=CASES / "same_repeats.csv").recommend()
    assert -5.7 < verdict.interval[0] < -5.5 < verdict.interval[1] < -5


def test_an_arm_that_fails_for_some_people_is_still_given_to_the_others(interpreted):
    rng, study, asks = np.random.default_rng(0), ma.Study.create(None, WITH_AGES), []
    for _ in range(400):
        ticket = study.ask(person(rng))
        asks.append((ticket.context["country"] == "IT", ticket.action == "a"))
        value = rng.normal(-NAMES.index(ticket.action), 0.5)
        study.fail(ticket.id) if all(asks[-1]) else study.tell(ticket.id, value)
    in_italy, is_a = np.transpose(asks)
    assert is_a[in_italy].mean() < 0.15 and is_a[~in_italy][100:].mean() > 0.9
    best = [study.recommend(context={"age": 40, "country": each}).action for each in ("IT", "DE")]
    assert best == ["b", "a"]


@pytest.mark.parametrize("space", [WITH_AGES, dueling.Items(NAMES)], ids=["arms", "items"])
def test_a_reopened_study_goes_on_avoiding_what_fails(space, tmp_path, interpreted):
    def play(study, rng, count):
        actions = []
        for _ in range(count):
            ticket = study.ask(person(rng) if space is WITH_AGES else None)
            actions.append(ticket.action)
            study.fail(ticket.id) if "a" in ticket.action else study.tell(ticket.id, rng.random())
        return actions

    expected = play(ma.Study.create(None, space), np.random.default_rng(0), 60)
    rng, actions = np.random.default_rng(0), []
    ma.Study.create(tmp_path / "s.db", space).close()
    for _ in range(3):
        with ma.Study.open(tmp_path / "s.db") as study:
            actions += play(study, rng, 20)
            verdict = study.recommend()
    assert actions == expected and said(verdict, "'a' have been failing")


@pytest.mark.parametrize("space", [WITH_AGES, dueling.Items(["a", "b"])], ids=["arms", "items"])
def test_options_that_change_places_in_a_dated_table(space, interpreted):
    rng, count = np.random.default_rng(0), 4000
    lead, sides = np.where(np.arange(count) < 3000, 0.1, -0.1), rng.integers(2, size=count)
    value = 1 * (rng.random(count) < 0.5 + lead * (1 - 2 * sides))
    one, other = np.array([["a", "b"], ["b", "a"]])[sides].T
    table = pd.DataFrame([person(rng) for _ in range(count)]).assign(arm=one)
    table = table if space is WITH_AGES else pd.DataFrame({"first": one, "second": other})
    table = table.assign(value=value, date=pd.date_range("2024-01-01", periods=count, freq="h"))
    study = ma.Study.create(None, space, results=table.sample(frac=1, random_state=0))
    assert study.recommend().action == "b" and said(study.recommend(), "results changed")


def test_arms_that_trade_their_users_are_noticed(interpreted):
    rng, count = np.random.default_rng(0), 2000
    table = pd.DataFrame([person(rng) for _ in range(count)]).assign(
        arm=rng.choice(NAMES[:2], count)
    )
    suits = (table["arm"] == "a") ^ (table["age"] > 45) ^ (np.arange(count) >= 1500)
    table = table.assign(value=rng.normal(suits), date=pd.date_range("2020-01-01", periods=count))
    verdict = ma.Study.create(None, WITH_AGES, results=table).recommend(context={"age": 25})
    assert verdict.action == "b" and said(verdict, "results changed")


def routed(study, rng, rounds):
    """The big model wins 80% of hard prompts and 25% of easy ones, and 70% are easy."""
    skills = {
        "hard": {"big": 1.4, "small": 0, "tiny": -2},
        "easy": {"big": -1.1, "small": 0, "tiny": -0.4},
    }
    for _ in range(rounds):
        ticket = study.ask("easy" if rng.random() < 0.7 else "hard")
        first, second = map(skills[ticket.context].get, ticket.action)
        study.tell(ticket.id, float(rng.logistic() < first - second))
    return study


@pytest.mark.parametrize("policy", [None, dueling.recommended()], ids=["identify", "regret"])
def test_items_in_a_context_are_judged_and_chosen_there(policy, interpreted):
    space, rng = (
        dueling.ContextualItems(["small", "big", "tiny"], ["easy", "hard"]),
        np.random.default_rng(0),
    )
    study = routed(ma.Study.create(None, space, policy), rng, 800)
    assert [study.recommend(context=each).action for each in ("hard", 0)] == ["big", "small"]
    assert study.recommend().action == "small" and said(study.recommend(), "give everyone")
    leaders = study.status(by="context").groupby("context")["name"].first()
    assert leaders.to_dict() == {"easy": "small", "hard": "big"}
    assert all("big" in study.ask("hard").action for _ in range(3))


def test_an_item_that_fails_in_one_context_is_avoided_only_there(interpreted):
    study, asks = ma.Study.create(None, dueling.ContextualItems(NAMES, ["easy", "hard"])), []
    for where in ["easy", "hard"] * 100:
        ticket = study.ask(where)
        asks.append("a" in ticket.action)
        is_broken = asks[-1] and where == "hard"
        study.fail(ticket.id) if is_broken else study.tell(ticket.id, winner=min(ticket.action))
    assert np.mean(asks[1::2]) <= 0.1 and np.mean(asks[::2]) > 0.8


def test_an_arm_that_works_in_one_context_only_is_used_there(interpreted):
    rng, study = np.random.default_rng(0), ma.Study.create(None, WITH_AGES)
    for arm in NAMES * 80:
        ticket = study.ask(person(rng), available=[arm])
        is_broken = arm == "a" and ticket.context["country"] != "DE"
        study.fail(ticket.id) if is_broken else study.tell(ticket.id, rng.normal(3 * (arm == "a")))
    german = {"age": 40, "country": "DE"}
    assert study.recommend(context=german).action == "a" == study.ask(german).action
    assert "a" not in (study.recommend().action, study.ask(german | {"country": "FR"}).action)


def test_explore_leaves_out_an_arm_that_always_fails(interpreted):
    study = ma.Study.create(None, linear.Arms(names=NAMES), linear.recommended(explore=0.5))
    study.run(lambda arm: 1 / NAMES.index(arm), 200, catch=(ZeroDivisionError,))
    assert len(study.failures()) < 10


def test_a_failed_duel_leaves_enough_pairs_for_a_distinct_batch(interpreted):
    study = ma.Study.create(None, dueling.Items(NAMES))
    study.fail(study.ask().id)
    assert len({ticket.action for ticket in study.ask_many(3, distinct=True)}) == 3


def test_a_policy_that_learns_to_choose_is_no_drift(interpreted):
    for seed in range(3):
        rng, space = np.random.default_rng(seed), linear.ContextArms(range(5), ["x", "y"])
        study = ma.Study.create(None, space, seed=seed)
        for x, y in rng.random((800, 2)):
            ticket = study.ask({"x": x, "y": y})
            study.tell(ticket.id, rng.normal(np.sin(int(ticket.action) + 2 * x) + y, 0.1))
        assert not said(study.recommend(), "drifted")


def test_a_pair_that_met_in_one_context_proves_nothing_for_everyone(interpreted):
    space = dueling.ContextualItems(NAMES, ["easy", "hard"])
    wins = [("ab", "hard"), ("ac", "hard")] + [("bc", "easy")] * 6
    results = [
        row
        for (one, other), where in wins
        for row in [((one, other), 1, where), ((other, one), 0, where)]
    ]
    study = ma.Study.create(None, space, results=results * 30)
    assert study.recommend(context="hard").decided and not study.recommend().decided
    assert (
        not ma.Study.create(None, space, results=results[:4] * 30).recommend(context="easy").decided
    )


@pytest.mark.slow
@pytest.mark.parametrize("policy", [dueling.PooledUCB(), dueling.Identify()], ids=str)
def test_the_defaults_for_items_learn_each_context_also_when_compiled(policy):
    rising = 1 / (1 + np.exp(np.subtract.outer(np.arange(70), np.arange(70)) / 3))
    problem = dueling.ContextualPreferences([rising, rising.T])
    fast, slow = (
        ma.simulate(problem, {"it": policy}, 300, 2, compiled=way).regret("it")
        for way in (True, False)
    )
    np.testing.assert_array_equal(fast, slow)
    # A policy that ignores the contexts loses about 1 a round.
    assert ma.simulate(problem, {"it": policy}, 6000, 1).regret("it")[0, -1] < 4500


def test_a_distinct_batch_of_changing_arms_always_has_its_rows(interpreted):
    rng, study = np.random.default_rng(0), ma.Study.create(None, linear.ChangingArms(4))
    for _ in range(60):
        tickets = study.ask_many(5, rows := rng.normal(size=(50, 4)), distinct=True)
        for ticket in tickets:
            study.tell(ticket.id, rng.normal(rows[ticket.action, 0], 0.1))
    assert {ticket.action for ticket in tickets} == set(np.argsort(-rows[:, 0])[:5])
    with pytest.raises(ma.InputError, match="6 distinct arms were asked for, and 5"):
        study.ask_many(6, rows[:5], distinct=True)


def test_the_arm_with_more_clicks_in_fewer_trials_is_named():
    names = pd.read_csv(CASES / "rare_clicks.csv")["arm"].unique()
    study = ma.Study.create(
        None, linear.Arms(names=names), linear.LinTS(), results=CASES / "rare_clicks.csv"
    )
    assert study.recommend().action == "B"


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.integers(0, 6), st.sampled_from([1, 3, 10, 270, 340])), min_size=2, max_size=12
    )
)
def test_more_clicks_in_fewer_trials_never_ranks_lower(arms):
    results = [
        (arm, float(k < clicks))
        for arm, (clicks, misses) in enumerate(arms)
        for k in range(clicks + misses)
    ]
    study = ma.Study.create(None, ma.finite.PlainArms(len(arms)), bounds=(0, 1), results=results)
    ranked = [(arms[arm][0], sum(arms[arm])) for arm in study.status()["name"]]
    for place, (clicks, trials) in enumerate(ranked):
        assert not any(more > clicks and fewer <= trials for more, fewer in ranked[place:])


@pytest.mark.parametrize("are_coin_flips", [True, False])
def test_twenty_coin_flips_show_no_preference(are_coin_flips, interpreted):
    notes = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        study = ma.Study.create(None, dueling.Parameters({"x": (0, 1), "y": (0, 1)}), seed=seed)

        def judge(pair, rng=rng):
            distances = [(each["x"] - 0.7) ** 2 + (each["y"] - 0.4) ** 2 for each in pair]
            return float(rng.random() < 0.5 if are_coin_flips else distances[0] < distances[1])

        notes += said(study.run(judge, 20), "no preference yet")
    assert notes >= 9 if are_coin_flips else notes <= 2


def test_equal_policies_behave_alike():
    sliders = dueling.Parameters({"x": (0, 1)})
    for usual, named in (
        (dueling.recommended(), dueling.PooledUCB()),
        (dueling.recommended(True), dueling.Identify()),
    ):
        assert usual == named and vars(usual) == vars(named)
        assert (
            ma.Study.create(None, sliders, usual).policy
            == ma.Study.create(None, sliders, named).policy
        )
