"""Studies whose asks have a context."""

import numpy as np
import pandas as pd
import pytest

import manyarms as ma
from manyarms import continuous, linear

SPACE = linear.ContextArms(["a", "b", "c"], numbers=["age"], categories=["country"])


def person(rng):
    return {"age": int(rng.integers(18, 80)), "country": str(rng.choice(["DE", "FR", "007"]))}


def flat_log(rng, count):
    """Arm a suits the young, and b the old."""
    frame = pd.DataFrame([person(rng) for _ in range(count)])
    frame["arm"] = rng.choice(list("abc"), count)
    means = np.select([frame.arm == "a", frame.arm == "b"], [frame.age < 50, frame.age >= 50], 0.3)
    return frame.assign(value=means + 0.3 * rng.normal(size=count))


def play(study, rng, rounds):
    actions = []
    for _ in range(rounds):
        ticket = study.ask(person(rng))
        study.tell(ticket.id, float(rng.random() < 0.5))
        actions.append((ticket.action, ticket.probability))
    return actions


def test_a_study_starts_from_a_flat_log_and_serves_any_context(tmp_path, interpreted):
    log = flat_log(np.random.default_rng(0), 600).rename(columns={"age": "AGE", "arm": "offer"})
    log.to_csv(tmp_path / "log.csv", index=False)
    study = ma.Study.create(None, SPACE)
    with pytest.raises(ma.InputError, match="is arm"):
        study.observe_many(tmp_path / "log.csv")
    study.observe_many(tmp_path / "log.csv", columns={"arm": "offer"})
    assert study.ask({"age": 25, "country": "unheard of"}).action == "a"
    assert study.ask({"age": 75}).action == "b"
    assert study.ask({"age": 1e9}).probability > 0 < study.ask({}).probability
    best = study.ask_many(3, {"age": 70, "country": "DE"}, distinct=True)
    assert [ticket.action for ticket in best] == ["b", "c", "a"]
    with pytest.raises(ma.InputError, match="did you mean 'country'"):
        study.ask({"contry": "DE"})
    assert len(study.pending()) == 7
    history = study.history()
    assert history["country"].tolist() == log["country"].tolist()
    with pytest.raises(ma.InputError, match="is country"):
        study.observe_many(history.drop(columns="country"))


def test_a_context_may_have_the_names_of_the_historys_own_columns(tmp_path, interpreted):
    space = linear.ContextArms(["a", "b"], numbers=["value", "time"], categories=["arm"])
    study = ma.Study.create(None, space)
    study.tell(study.ask({"value": 5, "arm": "left"}).id, 1.0)
    study.export(tmp_path / "out.csv")
    row = ma.Study.create(None, space, results=tmp_path / "out.csv").history().iloc[0]
    assert (row["value"], row["value_"], row["arm"], row["probability"]) == (5, 1, "left", 0.5)
    assert ma.evaluate(study, "uniform").rows == 1


def test_a_reopened_or_rebuilt_study_goes_on_alike(tmp_path, interpreted):
    expected = play(ma.Study.create(None, SPACE), np.random.default_rng(1), 45)
    rng = np.random.default_rng(1)
    actions = play(ma.Study.create(tmp_path / "s.db", SPACE), rng, 15)
    for _ in range(2):
        with ma.Study.open(tmp_path / "s.db") as study:
            actions += play(study, rng, 15)
    assert actions == expected
    study, other = (ma.Study.open(tmp_path / "s.db") for _ in range(2))
    study.amend(3, 7.0)
    one, two = (each._journal.current().agent().state for each in (study, other))
    np.testing.assert_array_equal(one.thetas, two.thetas)


def test_arms_are_added_retired_and_unavailable(tmp_path, interpreted):
    study = ma.Study.create(
        tmp_path / "s.db", SPACE, results=flat_log(np.random.default_rng(2), 200)
    )
    study.retire("a")
    assert study.ask({"age": 20}).action != "a" != study.recommend(context={"age": 20}).action
    assert study.ask({"age": 70}, available=["c"])[1:4:2] == ("c", 1.0)
    study.add("d")
    study.observe_many([("d", 3.0, {"age": age}) for age in range(20, 80, 3)])
    assert ma.Study.open(tmp_path / "s.db").ask({"age": 70}).action == "d"


def test_an_untried_arm_is_judged_by_its_features(tmp_path, interpreted):
    rng, prices = np.random.default_rng(3), np.linspace(-1, 1, 12)
    space = linear.ContextArms(linear.Arms(prices[:, None], list("abcdefghijkl")), ["wealth"])
    tried = zip(rng.integers(12, size=400), rng.normal(size=400), strict=True)
    results = [(space.names[a], prices[a] * w + rng.normal() / 3, {"wealth": w}) for a, w in tried]
    study = ma.Study.create(tmp_path / "s.db", space, results=results)
    study.add("dear", [2.0])
    assert study.ask({"wealth": 1.5}).action == "dear" != study.ask({"wealth": -1.5}).action


@pytest.mark.slow
def test_values_too_many_for_indicators_are_still_learnt():
    rng, space = np.random.default_rng(4), linear.ContextArms(["a", "b"], categories=["zip"])
    study, right = ma.Study.create(None, space), []
    for code in rng.integers(600, size=6000).tolist():
        ticket = study.ask({"zip": code})
        right.append(ticket.action == "ab"[code % 2])
        study.tell(ticket.id, float(right[-1]))
    assert np.mean(right[-1000:]) > 0.95


def confounded(rng, count):
    """Arm a is shown mostly to those who buy anything, and b is better for everyone."""
    rich = rng.random(count) < 0.5
    is_a = rng.random(count) < np.where(rich, 0.9, 0.1)
    return rich, is_a, 2.0 * rich + 0.4 * ~is_a + rng.normal(size=count) / 2


def test_no_arm_is_credited_with_its_users():
    rng = np.random.default_rng(5)
    rich, is_a, values = confounded(rng, 1500)
    log = {"arm": np.where(is_a, "a", "b"), "kind": np.where(rich, "rich", "poor"), "value": values}
    space = linear.ContextArms(["a", "b"], categories=["kind"])
    study = ma.Study.create(None, space, results=pd.DataFrame(log), control="a")
    verdict, table = study.recommend(), study.status(by="kind")
    assert verdict.action == "b" and verdict.decided
    assert verdict.interval[0] < 1.4 < verdict.interval[1] < 1.6
    assert table[["kind", "name"]].values.tolist() == [
        [k, a] for k in ("poor", "rich") for a in "ba"
    ]
    np.testing.assert_allclose(table["estimate"], [0.4, 0, 2.4, 2], atol=0.15)
    np.testing.assert_allclose(table["lift"], [0.4, 0, 0.4, 0], atol=0.15)
    with pytest.raises(ma.InputError, match="did you mean 'kind'"):
        study.status(by="kidn")

    apart = pd.DataFrame(log)[rich == is_a]
    verdict = ma.Study.create(None, space, results=apart).recommend()
    assert not verdict.decided and "extrapolated" in str(verdict)


def test_the_verdict_for_a_context_and_by_a_number():
    log = flat_log(np.random.default_rng(6), 900)
    study = ma.Study.create(None, SPACE, goal="minimize", results=log.assign(value=-log["value"]))
    young = study.recommend(context={"age": 25, "country": "FR"}, top=2)
    assert young.actions == ["a", "c"] and young.interval[0] < -1 < young.interval[1] < -0.5
    leaders = study.status(by="age").groupby("age", sort=False)["name"].first()
    assert len(leaders) == 4 and leaders.iloc[[0, 3]].tolist() == ["a", "b"]
    assert ma.Study.create(None, SPACE).status(by="age").empty


def test_any_status_is_split_by_a_tag():
    study = ma.Study.create(None, linear.Arms(names=["a", "b"]))
    for row in range(40):
        study.observe("ab"[row % 2], row % 4 + row / 1000, tags={"shop": row % 4 // 2})
    assert study.status(by="shop")["estimate"].round().tolist() == [1, 0, 3, 2]
    with pytest.raises(ma.InputError, match="takes no context"):
        study.recommend(context={"shop": 1})


@pytest.mark.parametrize("shuffled", [False, True])
def test_no_changing_arm_is_credited_with_its_users(shuffled):
    rng, results = np.random.default_rng(7), []
    for rich, is_a, value in zip(*confounded(rng, 600), strict=True):
        order = rng.permutation(2) if shuffled else np.arange(2)
        rows = np.array([[1, 0, rich], [0, 1, rich]], float)[order]
        results.append((int(order[int(not is_a)]), value, rows))
    study = ma.Study.create(None, linear.ChangingArms(3), results=results)
    verdict = study.recommend()
    assert verdict.action[:2] == [0, 1] and verdict.interval[0] < 1.4 < verdict.interval[1]
    verdict = study.recommend(context=[[0, 1, 1], [1, 0, 1]])
    assert verdict.action == 0 and verdict.interval[0] < 2.4 < verdict.interval[1]
    assert len(study.status()) == 2


def test_no_point_of_a_box_is_credited_with_its_users():
    rng = np.random.default_rng(8)
    wealth = rng.random(300)
    price = (0.6 * wealth + 0.4 * rng.random(300)).clip(0, 1)
    value = 3 * wealth - 4 * (price - 0.3 - 0.2 * wealth) ** 2 + rng.normal(size=300) / 20
    log = pd.DataFrame({"price": price, "wealth": wealth, "value": value})
    space = continuous.ContextBox({"price": (0, 1)}, {"wealth": (0, 1)})
    study = ma.Study.create(None, space, results=log)
    overall, rich = study.recommend(), study.recommend(context={"wealth": 0.6})
    assert abs(overall.action["price"] - 0.4) < 0.1 and abs(overall.estimate - 1.5) < 0.15
    assert abs(rich.action["price"] - 0.42) < 0.1 and rich.interval[0] < 1.8 < rich.interval[1]
    best = study.status(by="wealth").groupby("wealth", sort=False)["estimate"].max()
    assert best.is_monotonic_increasing and len(best) == 4
    assert study.plot().axes


@pytest.mark.slow
def test_a_box_with_contexts_learns_categories_and_failures_through_a_reopening(tmp_path):
    axes = {"dose": continuous.Integer(0, 10), "form": continuous.Categorical(["pill", "drop"])}
    space = continuous.ContextBox(axes, {"who": continuous.Categorical(["child", "adult"])})
    best = {"child": {"dose": 2, "form": "drop"}, "adult": {"dose": 7, "form": "pill"}}
    study, right = ma.Study.create(tmp_path / "s.db", space, goal="minimize"), []
    for who in ["child", "adult"] * 90:
        ticket = study.ask({"who": who})
        dose, form = ticket.action.values()
        if dose == 10:
            study.fail(ticket.id)
        else:
            study.tell(ticket.id, (dose - best[who]["dose"]) ** 2 / 9 + (form != best[who]["form"]))
        right.append(ticket.action == best[who])
        study = ma.Study.open(tmp_path / "s.db") if len(right) == 100 else study
    assert np.mean(right[-40:]) > 0.7 and ticket.probability is None
    assert study.recommend(context={"who": "child"}).action == best["child"]


@pytest.mark.parametrize(
    ("space", "ask"),
    [
        (SPACE, {"context": {"age": 50}}),
        (SPACE, {"context": {"age": 50}, "available": ["b", "c"]}),
        (linear.Arms(names=list("abc")), {"available": ["a", "c"]}),
        (linear.ChangingArms(1), {"context": [[0.0], [1.0], [2.0]]}),
    ],
)
@pytest.mark.slow
def test_logged_probabilities_are_the_frequencies(space, ask):
    study = ma.Study.create(None, space, linear.recommended(explore=0.3))
    for row in range(30):
        ticket = study.ask(ask.get("context"))
        study.tell(ticket.id, row % 3)
    tickets = pd.DataFrame([ticket._asdict() for ticket in study.ask_many(4000, **ask)])
    offered = len(ask.get("available", "abc"))
    assert tickets["probability"].min() >= 0.3 / offered - 1e-12
    # Weighted by the inverse of its chance, each arm on offer is chosen in every round.
    shares = (1 / tickets["probability"]).groupby(tickets["action"]).sum() / 4000
    np.testing.assert_allclose(shares, [1] * offered, atol=0.15)


def test_explore_needs_arms_and_a_share():
    with pytest.raises(ma.InputError, match="has none"):
        ma.Study.create(None, linear.Ball(2), linear.recommended(explore=0.1))
    with pytest.raises(ma.InputError, match="explore = 10"):
        linear.recommended(explore=10)


@pytest.mark.slow
def test_a_half_life_follows_a_change_with_late_results():
    rng, right = np.random.default_rng(9), []
    study = ma.Study.create(None, SPACE, linear.recommended(half_life=100))
    for batch in range(100):
        for ticket in [study.ask(person(rng)) for _ in range(20)][::-1]:
            right.append(ticket.action == "ab"[(ticket.context["age"] > 50) ^ (batch >= 70)])
            study.tell(ticket.id, right[-1] + rng.normal() / 3)
    assert np.mean(right[-200:]) > 0.75
    assert study.recommend(context={"age": 75}).action == "a"
