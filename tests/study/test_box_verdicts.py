import json

import numpy as np
import pandas as pd
import pytest

import manyarms as ma
from manyarms import continuous, linear

pytestmark = pytest.mark.usefixtures("interpreted")

LINE = continuous.Box({"x": (0, 1)})
MIXED = continuous.Box(
    {
        "rate": continuous.Log(1e-4, 1),
        "depth": continuous.Integer(1, 8),
        "kind": continuous.Categorical(["$a$", "b", None]),
        "idle": (0, 1),
    }
)


def on_line(xs, values, **options):
    results = [({"x": x}, value) for x, value in zip(xs, values, strict=True)]
    return ma.Study.create(None, LINE, results=results, **options)


def loss(point):
    return (
        (np.log10(point["rate"]) + 2) ** 2
        + 0.05 * (point["depth"] - 3) ** 2
        + (point["kind"] != "b")
    )


def tuned(noise, count=80, **options):
    rng = np.random.default_rng(0)
    points = [MIXED.name(rng.random(4)) for _ in range(count)]
    results = [(point, rng.normal(loss(point), noise)) for point in points]
    return ma.Study.create(None, MIXED, goal="minimize", results=results, **options), results


def said(verdict, words):
    return any(words in note for note in verdict.notes)


def test_with_exact_results_the_answer_is_the_best_trial():
    study, results = tuned(0.0, 50, exact=True)
    point, value = min(results, key=lambda each: each[1])
    verdict = study.recommend()
    assert (verdict.action, verdict.estimate, verdict.interval) == (point, value, (value, value))


def test_repeats_that_agree_show_that_results_are_exact_only_if_the_study_asked_for_them():
    study, results = tuned(0.0, 50)
    study.observe_many(results[:3])
    assert not said(study.recommend(), "exact") and np.ptp(study.recommend().interval) > 0
    verdict = study.run(loss, 10)
    assert verdict.estimate == study.history()["value"].min() and said(verdict, "count as exact")


def test_sales_that_agree_by_chance_are_not_exact():
    prices = np.r_[np.linspace(0.1, 0.9, 20), 0.1, 0.1, 0.1]
    assert np.ptp(on_line(prices, prices * (prices < 0.5)).recommend().interval) > 0


def test_an_untried_point_is_marked_and_the_best_trial_is_beside_it():
    study, results = tuned(0.1)
    verdict, (point, value) = study.recommend(), min(results, key=lambda each: each[1])
    assert said(verdict, "untried") and said(verdict, verdict.best_trial["label"])
    assert (verdict.best_trial["action"], verdict.best_trial["value"]) == (point, value)
    assert verdict.interval[0] < loss(verdict.action) < min(verdict.interval[1], 0.1)


def test_status_gives_the_curve_along_each_axis_and_which_axes_matter():
    study, _ = tuned(0.1)
    table, best = study.status(), study.recommend().action
    shares = table.groupby("axis")["importance"].first()
    assert shares["rate"] > shares["kind"] > 0.05 and shares["idle"] < 0.01
    truth = [loss(best | {row.axis: row.value}) for row in table.itertuples()]
    assert ((table["low"] < truth) & (truth < table["high"])).mean() > 0.9
    assert (table.groupby("axis")["results"].sum() == 80).all()
    assert study.progress()["best"].iloc[-1] == study.history()["value"].min()
    assert study.plot()._repr_png_().startswith(b"\x89PNG")


def test_clicks_keep_their_intervals_within_0_and_1():
    rng = np.random.default_rng(0)
    xs = rng.random(300)
    for chances in (0 * xs, xs**0.1, 0.02 * xs):
        study = on_line(xs, rng.random(300) < chances)
        (low, high), table = study.recommend().interval, study.status()
        assert 0 <= low < high <= 1 and table["low"].min() >= 0 and table["high"].max() <= 1


@pytest.mark.slow
def test_the_interval_reaches_the_tip_of_a_kink():
    covered, box = 0, continuous.Box(dict.fromkeys("xyz", (0, 1)))
    for seed in range(40):
        rng = np.random.default_rng(seed)
        points = (0.5 + 0.15 * rng.standard_normal((200, 3))).clip(0, 1)
        values = rng.normal(-np.linalg.norm(points - 0.5, axis=1), 0.05)
        results = list(zip(map(box.name, points), values, strict=True))
        verdict = ma.Study.create(None, box, results=results).recommend()
        truth = -np.linalg.norm(box.action(verdict.action) - 0.5)
        covered += verdict.interval[0] < truth < verdict.interval[1]
    assert covered >= 36


def test_when_demand_shifts_the_answer_is_for_now():
    rng, study = np.random.default_rng(0), ma.Study.create(None, continuous.Box({"p": (10, 100)}))

    def revenue(price, middle):
        return price / (1 + np.exp((price - middle) / 8))

    for day in range(30):
        prices = rng.normal(48, 15, 40).clip(10, 100)
        values = rng.normal(revenue(prices, 62 if day < 22 else 35), 5)
        study.observe_many([({"p": p}, value) for p, value in zip(prices, values, strict=True)])
        assert day != 21 or not said(study.recommend(), "changed")
    verdict = study.recommend()
    assert said(verdict, "results changed") and verdict.action["p"] == pytest.approx(28, abs=5)
    assert verdict.interval[0] < revenue(verdict.action["p"], 35) < verdict.interval[1]


@pytest.mark.parametrize("kind", ["box", "arms"])
def test_a_drift_too_slight_to_show_is_allowed_for(kind):
    space = LINE if kind == "box" else linear.Arms(names=["A"])
    covered, policy = 0, continuous.HOO(horizon=200) if kind == "box" else linear.LinTS()
    for seed in range(30):
        rng, study = np.random.default_rng(seed), ma.Study.create(None, space, policy)
        # Seven standard errors: the plain mean's interval would hold in one study of 16.
        travel = (-1) ** seed * 7 / 200**0.5
        for level in np.linspace(-travel, 0, 10):
            action = {"x": 0.5} if kind == "box" else "A"
            study.observe_many([(action, value) for value in rng.normal(level, 1, 20)])
        low, high = study.recommend().interval
        covered += low < 0 < high
    assert covered >= 24


def test_a_crashing_point_is_never_recommended():
    study = ma.Study.create(None, LINE, continuous.HOO(horizon=100))
    verdict = study.run(lambda p: p["x"] / (p["x"] <= 0.7), 60, catch=(ZeroDivisionError,))
    assert 0.6 < verdict.action["x"] <= 0.7 and said(verdict, "of 60 failed")


def test_a_wild_result_is_flagged_and_does_not_lead():
    rng = np.random.default_rng(0)
    xs = np.r_[rng.random(60), 0.9]
    study = on_line(xs, np.r_[rng.normal(10 - 4 * (xs[:-1] - 0.3) ** 2, 0.1), 1e6])
    verdict = study.recommend()
    assert said(verdict, "id -61, is an outlier") and abs(verdict.action["x"] - 0.3) < 0.15
    study.retract(-61)
    assert not said(study.recommend(), "outlier")


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_the_units_of_the_results_do_not_matter(scale):
    rng = np.random.default_rng(0)
    arms = rng.integers(5, size=60)
    values = rng.normal(arms)
    for space, actions in [
        (LINE, [{"x": arm / 4} for arm in arms]),
        (linear.Arms(np.eye(5)), arms),
        (linear.Arms(np.arange(5.0)[:, None]), arms),
        (linear.Cube(2), [[arm / 4, 0.0] for arm in arms]),
    ]:
        one, other = (
            ma.Study.create(None, space, results=list(zip(actions, unit * values, strict=True)))
            for unit in (1.0, scale)
        )
        assert np.divide(other.recommend().interval, scale) == pytest.approx(
            one.recommend().interval
        )


@pytest.mark.slow
def test_the_default_does_not_chase_lone_sales_at_high_prices():
    for seed in range(3):
        rng = np.random.default_rng(seed)
        study = ma.Study.create(None, continuous.Box({"p": (10, 100)}), seed=seed)
        study.run(lambda x, u=rng.random: x["p"] * (u() * (1 + np.exp((x["p"] - 45) / 8)) < 1), 600)
        assert (study.history()["p"] > 55).sum() < 50


def test_with_a_half_life_the_verdict_follows_a_peak_that_slowly_moves():
    rng = np.random.default_rng(3)
    log = pd.DataFrame({"x": rng.random(400), "date": pd.date_range("2024-01-01", periods=400)})
    log["value"] = rng.normal(-8 * (log["x"] - np.linspace(0.4, 0.6, 400)) ** 2, 0.5)
    policy = continuous.recommended(half_life=30)
    verdict = ma.Study.create(None, LINE, policy, results=log).recommend()
    assert verdict.action["x"] > 0.55 and "last 87" in str(verdict)


def sampled(mean, axes, count, noise, seed=0, **options):
    rng, box = np.random.default_rng(seed), continuous.Box(axes)
    points = [box.name(rng.random(box.dimension)) for _ in range(count)]
    results = [(point, rng.normal(mean(**point), noise)) for point in points]
    return ma.Study.create(None, box, results=results, **options)


@pytest.mark.parametrize("noise", [0.0, 0.05])
@pytest.mark.parametrize(
    ("axis", "goal", "words"),
    [
        ((20, 80), "maximize", "heat above 80"),
        ((20, 80), "minimize", "heat below 20"),
        (continuous.Integer(20, 30), "maximize", "heat above 30"),
        (continuous.Log(20, 80), "minimize", "heat below 20"),
    ],
    ids=str,
)
def test_an_optimum_beyond_the_range_is_said_to_be_on_an_edge(axis, goal, words, noise):
    def mean(heat, time, kind):
        size = heat / 20 - 4 * (time - 0.5) ** 2 * (1 if goal == "maximize" else -1)
        return size + 0.3 * (kind == "c")

    box, rng = {"heat": axis, "time": (0, 1), "kind": ["a", "b", "c"]}, np.random.default_rng(0)
    study = ma.Study.create(None, continuous.Box(box), goal=goal, seed=0)
    verdict = study.run(lambda point: rng.normal(mean(**point), noise), 40)
    (note,) = (each for each in verdict.notes if "edge" in each)
    assert words in note and "time" not in note and "kind" not in note


def test_no_edge_is_named_for_an_inner_optimum_or_an_axis_that_has_no_inside_or_no_effect():
    axes = {"x": (0, 1), "idle": (0, 1), "switch": continuous.Integer(0, 1), "held": (3, 3)}
    for seed in range(4):
        study = sampled(lambda x, switch, **_: switch - 9 * (x - 0.8) ** 2, axes, 80, 0.05, seed)
        assert not said(study.recommend(), "edge")


def test_near_best_ranges_hold_the_optimum_and_are_wide_where_an_axis_is_idle():
    verdict = tuned(0.1)[0].recommend()
    ranges = verdict.ranges
    assert 0.003 < ranges["rate"][0] < 0.01 < ranges["rate"][1] < 0.03
    assert ranges["depth"][0] <= 3 <= ranges["depth"][1] < 8 and ranges["kind"] == ["b"]
    assert ranges["idle"] == (0, 1) and all(type(each) is int for each in ranges["depth"])
    assert all(ranges[x][0] <= verdict.action[x] <= ranges[x][1] for x in ("rate", "depth"))
    assert "kind b, idle 0 to 1" in str(verdict)
    assert json.loads(json.dumps(verdict.to_dict()))["ranges"]["idle"] == [0, 1]


def test_near_best_ranges_narrow_with_more_results_and_with_less_confidence():
    def width(count, confidence=0.95):
        study = sampled(lambda x: -4 * (x - 0.4) ** 2, {"x": (0, 1)}, count, 0.1)
        low, high = study.recommend(confidence).ranges["x"]
        assert low < 0.4 < high
        return high - low

    assert width(2000) < 0.8 * width(40) < 0.8 * width(40, 0.999)


def test_near_best_ranges_follow_a_valley_that_lies_across_the_axes():
    axes = dict.fromkeys("xy", (0, 1))
    ranges = sampled(lambda x, y: -5 * (x - y) ** 2, axes, 100, 0.05).recommend().ranges
    assert np.ptp(ranges["x"]) > 0.6 and np.ptp(ranges["y"]) > 0.6


def test_near_best_ranges_span_two_peaks_that_the_results_cannot_tell_apart():
    xs = np.linspace(0, 1, 81)
    noise = np.random.default_rng(0).normal(0, 0.2, 41)
    values = np.sin(2 * np.pi * xs) ** 2 + np.r_[noise, noise[-2::-1]]
    low, high = on_line(xs, values).recommend().ranges["x"]
    assert 0.1 < low < 0.25 and 0.75 < high < 0.9


def test_near_best_ranges_leave_out_where_trials_fail():
    study = ma.Study.create(None, LINE, continuous.HOO(horizon=100))
    verdict = study.run(lambda p: p["x"] / (p["x"] <= 0.7), 60, catch=(ZeroDivisionError,))
    assert verdict.ranges["x"][1] < 0.75 and not said(verdict, "edge")


def test_near_best_ranges_are_for_the_context_asked_about():
    rng = np.random.default_rng(0)
    study = ma.Study.create(None, continuous.ContextBox({"dose": (0, 1)}, {"size": (0, 1)}))
    for dose, size in rng.random((300, 2)):
        value = rng.normal(-4 * (dose - 1.5 * size) ** 2, 0.1)
        study.observe({"dose": dose}, value, context={"size": size})
    small, large = (study.recommend(context={"size": size}) for size in (0.2, 0.9))
    assert 0.1 < small.ranges["dose"][0] < 0.3 < small.ranges["dose"][1] < 0.5
    assert said(large, "dose above 1") and not said(small, "edge")


def test_the_luckiest_point_of_a_flat_function_is_not_taken_for_a_peak():
    axes = dict.fromkeys("xy", (0, 1))
    lows = [sampled(lambda **_: 0, axes, 60, 1, seed).recommend().interval[0] for seed in range(40)]
    assert np.sum(np.greater(lows, 0)) <= 3


@pytest.mark.parametrize("dated", [False, True], ids=["one import", "by day"])
@pytest.mark.parametrize("kind", ["box", "arms with features", "contexts"])
def test_totals_give_the_verdict_of_the_same_results_as_rows(kind, dated):
    rng, prices = np.random.default_rng(0), np.linspace(10, 50, 6)
    cells = pd.DataFrame(
        [(day, arm, group) for day in range(4) for arm in range(6) for group in "ab"],
        columns=["date", "arm", "group"],
    )
    cells["price"], cells["visitors"] = prices[cells["arm"]], rng.integers(20, 120, len(cells))
    chances = 0.4 - ((cells["price"] - 27) / 45) ** 2 + 0.05 * (cells["group"] == "a")
    cells["conversions"] = rng.binomial(cells["visitors"], chances)
    cells["date"] = pd.Timestamp("2024-05-01") + pd.to_timedelta(cells["date"], "D")
    space, unused = {
        "box": (continuous.Box({"price": (10, 50)}), ["arm"]),
        "arms with features": (linear.Arms(prices[:, None]), ["price"]),
        "contexts": (continuous.ContextBox({"price": (10, 50)}, {"group": ["a", "b"]}), ["arm"]),
    }[kind]
    totals = cells.drop(columns=unused).rename(columns={} if dated else {"date": "lot"})
    if not dated:
        totals["lot"] = pd.factorize(totals["lot"])[0]
    rows = totals.loc[totals.index.repeat(totals["visitors"])]
    rows = rows.assign(value=1.0 * (rows.groupby(level=0).cumcount() < rows["conversions"]))
    summed, apart = (
        ma.Study.create(None, space, results=each)
        for each in (totals, rows.drop(columns=["visitors", "conversions"]))
    )
    one, other = summed.recommend(), apart.recommend()
    assert one.results == other.results and one.action == pytest.approx(other.action, rel=1e-3)
    assert one.interval == pytest.approx(other.interval, rel=1e-3)
    assert summed.status()["results"].tolist() == apart.status()["results"].tolist()


def test_a_mean_with_a_large_error_counts_for_little_and_is_drawn_small():
    means = {"heat": [20, 35, 50, 65, 80], "value": [10, 14, 18, 15, 25]}
    table = pd.DataFrame(means | {"sem": [0.1, 0.1, 0.1, 0.1, 20]})
    study = ma.Study.create(None, continuous.Box({"heat": (20, 80)}), results=table)
    verdict = study.recommend()
    assert 47 < verdict.action["heat"] < 56 and 17 < verdict.interval[0] < verdict.interval[1] < 19
    dots = study.plot().axes[0].collections[0]
    assert np.asarray(dots.get_offsets()) == pytest.approx(table[["heat", "value"]].to_numpy())
    assert dots.get_sizes()[-1] < dots.get_sizes()[0] / 2
