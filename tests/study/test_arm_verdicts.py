import numpy as np
import pandas as pd
import pytest
from support import ROOT

import manyarms as ma
from manyarms import linear

pytestmark = pytest.mark.usefixtures("interpreted")


def variants(names, results=None, **options):
    """By a policy that learns quickly, since these results are given and not asked for."""
    space = linear.Arms(names=list(names))
    return ma.Study.create(None, space, linear.LinTS(), results=results, **options)


def clicks(name, wins, views):
    return [(name, 1.0)] * wins + [(name, 0.0)] * (views - wins)


def noisy(rng, means, counts):
    """Results in a random order."""
    names = rng.permutation(np.repeat(list(means), counts))
    return [(str(name), rng.normal(means[name])) for name in names]


def said(verdict, words):
    return any(words in note for note in verdict.notes)


def test_one_click_in_one_view_does_not_win():
    results = [each for name in "ABC" for each in clicks(name, 30, 1000)] + clicks("D", 1, 1)
    study = variants("ABCD", results)
    verdict, table = study.recommend(), study.status().set_index("name")
    assert verdict.action != "D" and not verdict.decided and said(verdict, "no clear winner")
    assert table["low"].min() >= 0 and table["high"].max() <= 1
    assert table["low"]["D"] < table["high"]["A"]


def test_one_click_in_one_view_does_not_win_against_one_arm():
    assert variants("AB", clicks("A", 30, 1000) + clicks("B", 1, 1)).recommend().action == "A"
    assert variants("AB", clicks("A", 30, 1000) + clicks("B", 9, 10)).recommend().action == "B"


@pytest.mark.parametrize("sale", [1.0, 40.0])
def test_arms_with_hardly_a_sale_are_not_known_to_be_equal(sale):
    for sales in range(2 * (sale > 1), 3):
        results = [("A", sale)] * sales + clicks("A", 0, 200) + clicks("B", 0, 200)
        study = variants("AB", results, control="A")
        assert not study.recommend(tolerance=0.005 * sale).decided
        assert study.recommend(tolerance=0.1 * sale).decided
        assert study.status()["lift_high"].max() > 0.01 * sale
        assert said(study.recommend(), "Every result so far is 0") == (sales == 0)


def test_one_result_after_a_large_import_leaves_the_interval_as_it_was():
    study = variants("AB", clicks("A", 900, 10_000) + clicks("B", 300, 10_000))
    before = np.ptp(study.recommend().interval)
    study.observe("A", 1.0)
    assert np.ptp(study.recommend().interval) < 1.3 * before


def test_a_quick_look_decides_just_when_the_verdict_does():
    from manyarms.analysis.verdict import Question

    answers = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        means = dict(zip("ABCD", rng.normal(0, 0.6, 4), strict=True))
        study = variants("ABCD", noisy(rng, means, rng.integers(20, 300, 4)))
        analysis = study._assessment.current()
        for question in (Question(0.95, each, top) for each in (0.0, 0.3) for top in (1, 2, 4)):
            answers.append(analysis.is_decided(question))
            assert answers[-1] == analysis.verdict(question).decided
    assert 0.4 < np.mean(answers) < 0.9


@pytest.mark.parametrize("files", [1, 2])
@pytest.mark.parametrize(("goal", "best"), [("maximize", "A"), ("minimize", "B")])
def test_a_plain_difference_is_decided(files, goal, best):
    study, parts = variants("AB", goal=goal), [clicks("A", 900, 10_000), clicks("B", 300, 10_000)]
    for part in parts if files == 2 else [parts[0] + parts[1]]:
        study.observe_many(part)
    verdict, truth = study.recommend(), {"A": 0.09, "B": 0.03}[best]
    assert (verdict.action, verdict.decided, verdict.remaining) == (best, True, None)
    assert truth - 0.01 < verdict.interval[0] < truth < verdict.interval[1] < truth + 0.01
    assert verdict.notes == [] and str(verdict).startswith(f"Decided: '{best}'")


def test_replicates_name_the_best_dose_within_a_few_points():
    arms = linear.Arms.read(ROOT / "tests/cases/replicate_arms.csv")
    study = ma.Study.create(None, arms, results=ROOT / "tests/cases/replicate_results.csv")
    verdict = study.recommend()
    assert verdict.action == "d7" and 25 < verdict.interval[0] < 30 < verdict.interval[1] < 34


def test_a_tolerance_decides_between_equals_and_top_lists_the_best_few():
    rng = np.random.default_rng(0)
    study = variants("ABCD", noisy(rng, {"A": 0.0, "B": 1.0, "C": 1.0, "D": 0.2}, 1000))
    assert not study.recommend().decided and study.recommend(tolerance=0.25).decided
    two = study.recommend(top=2)
    assert two.decided and set(two.actions) == {"B", "C"} and two.action == two.actions[0]
    study.retire("C")
    assert study.recommend().decided and study.recommend(top=3).actions == ["B", "D", "A"]
    with pytest.raises(ma.InputError, match="only 3"):
        study.recommend(top=4)


def test_the_forecast_of_results_to_come_is_about_right():
    ratios = []
    for seed in range(15):
        results = noisy(np.random.default_rng(seed), {"A": 0.0, "B": 0.25}, 2000)
        study, ahead = variants("AB", results[:300]), 0
        if remaining := study.recommend().remaining:
            while not study.recommend().decided:
                ahead += study.observe_many(results[300 + ahead : 350 + ahead])
            ratios.append(ahead / remaining)
    assert 0.4 < np.median(ratios) < 2


@pytest.mark.parametrize(("goal", "bounds"), [("maximize", None), ("minimize", (0, 1))])
def test_lift_is_against_the_control(goal, bounds, tmp_path):
    results = clicks("A", 100, 2000) + clicks("B", 200, 2000) + clicks("C", 100, 2000)
    variants("ABCD", results, control="A", goal=goal, bounds=bounds).backup(tmp_path / "s.db")
    with ma.Study.open(tmp_path / "s.db") as study:
        lifts = study.status().set_index("name")[["lift_low", "lift", "lift_high"]]
    assert 0.01 < lifts.loc["B"].iloc[0] < 0.05 < lifts.loc["B"].iloc[2] < 0.09
    assert lifts["lift"]["B"] == pytest.approx(0.05) and (lifts.loc["A"] == 0).all()
    assert lifts["lift_low"]["C"] < 0 < lifts["lift_high"]["C"] and np.isnan(lifts["lift"]["D"])
    with pytest.raises(ma.InputError, match="control"):
        variants("AB", control="Z")


@pytest.mark.parametrize("control", ["A", "B"])
@pytest.mark.parametrize(
    "space", [linear.Arms(names=list("ABC")), linear.ContextArms(list("ABC"), numbers=["age"])]
)
def test_a_decision_claims_no_more_than_the_lifts_show(space, control):
    rng = np.random.default_rng(0)
    noise = np.tile(rng.normal(size=100), 3)
    log = pd.DataFrame({"arm": np.repeat(list("ABC"), 100), "age": np.tile(np.arange(100), 3)})

    def study(lead):
        results = log.assign(value=noise + np.repeat([0, lead, -2], 100))
        return ma.Study.create(None, space, linear.LinTS(), results=results, control=control)

    short, enough = 0.0, 1.0
    for _ in range(7):
        lead = (short + enough) / 2
        short, enough = (short, lead) if study(lead).recommend().decided else (lead, enough)
    lifts = study(enough).status().set_index("name").drop(["C", control]).iloc[0]
    assert enough < 1 and lifts["lift_low"] * lifts["lift_high"] > 0


def test_a_decision_within_the_tolerance_says_so():
    study = variants("AB", clicks("A", 100, 2000) + clicks("B", 110, 2000), control="A")
    verdict = study.recommend(tolerance=0.03)
    assert verdict.decided and said(verdict, "may be as good")


def test_exact_results_give_exact_lifts():
    table = variants("AB", [("A", 1.0), ("B", 3.0)], control="A", exact=True).status()
    assert table[["lift_low", "lift", "lift_high"]].to_numpy().tolist() == [[2] * 3, [0] * 3]


@pytest.mark.parametrize("beside", [0, 300])
def test_an_arm_added_on_a_good_day_does_not_win(beside):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        study = variants("AB", noisy(rng, {"A": 0.0, "B": 0.4}, [200, 800]))
        study.add("new")
        study.observe_many(noisy(rng, {"B": 1.4, "new": 1.0}, [beside, 600]))
        verdict = study.recommend()
        assert verdict.action == "B" and verdict.interval[0] < 1.4 < verdict.interval[1]
        assert said(verdict, "drifted" if beside else "never tried beside 'new'")


def test_a_climbing_base_rate_does_not_favour_whichever_arm_came_late():
    rng, study = np.random.default_rng(0), variants("AB")
    for base, share in zip(np.linspace(0.05, 0.3, 30), np.linspace(0.1, 0.9, 30), strict=True):
        arms = rng.random(1000) < share
        values = rng.random(1000) < base + 0.03 * ~arms
        study.observe_many(list(zip(np.where(arms, "A", "B").tolist(), values, strict=True)))
    assert study.history().groupby("arm")["value"].mean().idxmax() == "A"
    verdict = study.recommend()
    assert (verdict.action, verdict.decided) == ("B", True) and said(
        verdict, "higher than at first"
    )
    assert 0.29 < verdict.interval[0] < 0.33 < verdict.interval[1]


@pytest.mark.parametrize("policy", [None, linear.LinTS()])
def test_an_arm_offered_only_to_big_spenders_does_not_win(policy):
    rng = np.random.default_rng(0)
    study = ma.Study.create(None, linear.Arms(names=["A", "B", "posh"]), policy)
    for is_big in rng.random(500) < 0.3:
        ticket = study.ask(available=None if is_big else ["A", "B"])
        study.tell(ticket.id, rng.normal(2 * is_big + 0.5 * (ticket.action == "B")))
    verdict = study.recommend()
    assert verdict.action == "B" and said(verdict, "on offer varied")


@pytest.mark.parametrize(
    "space", [linear.Arms(names=["A", "B"]), linear.ContextArms(["A", "B"], numbers=["age"])]
)
@pytest.mark.parametrize("heading", ["time", "Date"])
def test_a_dated_log_with_a_climbing_level_does_not_favour_the_arm_that_came_late(space, heading):
    rng = np.random.default_rng(0)
    passed, ages = np.linspace(0, 1, 1500), rng.normal(size=1500)
    is_b = rng.random(1500) > 0.1 + 0.8 * passed
    log = pd.DataFrame({"arm": np.where(is_b, "B", "A"), "age": ages})
    log["value"] = rng.normal(2 * passed + 0.3 * is_b + 0.3 * ages, 0.5)
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(range(1500), "h")
    log[heading] = dates if heading == "time" else dates.strftime("%d/%m/%Y")
    policy = None if isinstance(space, linear.ContextArms) else linear.LinTS()
    verdict = ma.Study.create(None, space, policy, results=log[::-1]).recommend()
    assert (verdict.action, verdict.decided) == ("B", True) and said(verdict, "drifted")
    assert verdict.interval[0] < 2.3 < verdict.interval[1] < 2.8


def test_a_spreadsheets_serial_dates_give_the_same_verdict():
    days = np.arange(60)
    log = pd.DataFrame({"arm": ["A", "B"] * 30, "value": np.sin(days) + 3 * (days >= 30)})
    dates = pd.Timestamp("2026-05-01") + pd.to_timedelta(days, "D")
    serial, dated = (variants("AB", log.assign(date=each)) for each in (46143 + days, dates))
    assert serial.recommend().interval == dated.recommend().interval
    assert serial.recommend().estimate > 2.5


def test_another_studys_export_keeps_its_times_and_so_its_verdict(tmp_path, monkeypatch):
    rng, study = np.random.default_rng(0), variants("AB")
    with monkeypatch.context() as past:
        for day in range(30):
            past.setattr("time.time", lambda day=day: 1.7e9 + 86_400 * day)
            means = {"A": day / 15, "B": day / 15 + 0.3}
            study.observe_many(noisy(rng, means, [3 + day, 32 - day]))
    study.export(tmp_path / "out.csv")
    verdict = variants("AB", tmp_path / "out.csv").recommend()
    assert (verdict.action, verdict.decided) == ("B", True) and verdict == study.recommend()


def test_with_a_half_life_the_verdict_follows_arms_that_slowly_change_places():
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"arm": ["A", "B"] * 600, "date": pd.date_range("2024-01-01", periods=1200)})
    log["value"] = rng.normal(np.linspace(0.4, -0.2, 1200) * (log["arm"] == "A"), 0.7)
    policy = linear.recommended(half_life=100)
    verdict = ma.Study.create(None, linear.Arms(names=["A", "B"]), policy, results=log).recommend()
    assert (verdict.action, verdict.decided) == ("B", False) and said(verdict, "last 289")


def test_a_time_that_is_a_duration_does_not_date_the_results():
    log = pd.DataFrame(
        noisy(np.random.default_rng(0), {"A": 0, "B": 1}, 100), None, ["arm", "value"]
    )
    timed = log.assign(time=(2000 + 5 * log["value"]).round(), day="not-known")
    assert variants("AB", timed).recommend() == variants("AB", log).recommend()


def test_arms_that_the_user_chose_one_by_one_are_compared():
    rng, study = np.random.default_rng(0), variants("AB")
    for name in "AB" * 90:
        study.tell(study.ask(available=[name]).id, rng.normal(2.0 * (name == "B")))
    assert study.recommend().decided


def test_after_the_arms_change_places_the_answer_is_for_now():
    rng, study = np.random.default_rng(0), variants("AB")
    for day in range(20):
        study.observe_many(noisy(rng, {"A": 0.5, "B": 0.0 if day < 14 else 1.0}, 100))
    verdict = study.recommend()
    assert (verdict.action, verdict.decided) == ("B", True) and said(verdict, "results changed")
    assert verdict.interval[0] < 1.0 < verdict.interval[1] and verdict.results == 4000


def test_a_wild_result_is_flagged_and_large_ones_that_recur_count():
    study = variants("AB", noisy(np.random.default_rng(0), {"A": 11.0, "B": 10.0}, 100))
    study.observe("B", 1e6)
    verdict = study.recommend()
    assert verdict.action == "A" and not verdict.decided and said(verdict, "outlier")
    study.observe_many([("B", 1e6)] * 9)
    assert study.recommend().action == "B" and not said(study.recommend(), "outlier")


def test_an_arm_that_mostly_fails_is_not_recommended():
    study = variants("AB", [("A", 0.0), ("A", 0.5), ("B", 9.0)])
    for _ in range(2):
        study.fail(study.ask(available=["B"]).id, "out of memory")
    verdict = study.recommend()
    assert verdict.action == "A" and said(verdict, "2 trials of 5 failed") and not verdict.decided
    assert study.status().set_index("name")["failures"].to_dict() == {"A": 0, "B": 2}


def test_exact_results_name_the_best_trial_and_decide_once_all_are_tried():
    arms = linear.Arms(np.arange(6.0)[:, None])
    study = ma.Study.create(None, arms, exact=True, results=[(k, 2.0 * k) for k in range(5)])
    verdict = study.recommend()
    assert (verdict.action, verdict.interval, verdict.remaining) == (4, (8.0, 8.0), 1)
    study.observe(5, 7.0)
    assert study.recommend().decided and study.recommend().action == 4
    study.observe(4, 9.0)
    assert said(study.recommend(), "repeats differ") and not study.recommend().decided


def test_more_arms_than_the_model_has_sites_are_still_told_apart():
    rng = np.random.default_rng(0)
    features, means = rng.random((600, 2)), rng.normal(size=600)
    results = [(arm, rng.normal(means[arm], 0.02)) for arm in list(range(600)) * 2]
    verdict = ma.Study.create(
        None, linear.Arms(features), linear.LinTS(), results=results
    ).recommend()
    assert verdict.action == means.argmax() and np.ptp(verdict.interval) < 0.2


def test_status_and_the_verdict_come_from_one_fit(monkeypatch):
    from manyarms.analysis.models.arms import ArmsModel

    fits, fit = [], ArmsModel.__init__
    monkeypatch.setattr(ArmsModel, "__init__", lambda *given: fits.append(1) or fit(*given))
    study = variants("AB", clicks("A", 3, 10) + clicks("B", 5, 10))
    assert study.status()["name"][0] == study.recommend().action == "B" and study.plot().axes
    assert len(fits) == 1
    study.amend(-1, 0.0)
    assert study.status()["estimate"].min() == pytest.approx(0.2)


def test_a_run_of_equal_results_is_not_certainty():
    arms = linear.Arms(np.array([[10.0], [50.0], [100.0]]))
    study = ma.Study.create(None, arms, results=[(0, 10.0)] * 200 + [(2, 0.0)] * 10)
    assert study.recommend().interval[0] < 9.85 and study.status()["high"].min() > 3


def test_arms_are_shown_by_their_conditions():
    frame = pd.DataFrame({"heat": [20, 40, 20, 40], "low": ["Pd", "Pd", "Ni", "Ni"]})
    results = noisy(np.random.default_rng(0), {"0": 0.0, "1": 0.0, "2": 0.0, "3": 5.0}, 5)
    study = ma.Study.create(None, linear.Arms.from_frame(frame), results=results)
    assert "3 (heat=40 low=Ni)" in str(study.recommend())
    assert study.status().loc[0, ["name", "heat", "low (condition)"]].tolist() == [3, 40, "Ni"]


def test_the_intervals_hold_together_when_means_are_slightly_off_the_linear_model():
    held = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        features = rng.uniform(-1, 1, (15, 3))
        means = features @ [1.0, 0.5, -0.5] + rng.normal(0, 0.1, 15)
        arms = rng.choice(15, 3000, p=np.exp(3 * means) / np.exp(3 * means).sum())
        results = list(zip(arms.tolist(), rng.normal(means[arms]), strict=True))
        study = ma.Study.create(None, linear.Arms(features), linear.LinTS(), results=results)
        table = study.status().sort_values("name")
        held += ((table["low"] < means) & (means < table["high"])).all()
    assert held >= 18


def test_a_run_stops_once_decided_only_if_the_answer_is_all_that_matters():
    rng, space = np.random.default_rng(0), linear.Arms(names=list("ABC"))
    for identify in (True, False):
        study = ma.Study.create(None, space, linear.recommended(identify=identify))
        verdict = study.run(lambda arm: rng.normal(1.0 * (arm == "B")), budget=400)
        assert verdict.action == "B" and (verdict.results < 400) == identify
        assert verdict.decided or not identify
