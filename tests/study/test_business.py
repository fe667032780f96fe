"""Verdicts on results that are late, skewed, repeated or summed, on arms with and without contexts.

How often they are right is measured by the calibration benchmark.
"""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import ROOT

import manyarms as ma
from manyarms import linear

pytestmark = pytest.mark.usefixtures("interpreted")
CASES = ROOT / "tests/cases"


class Arms:
    def __init__(self, has_contexts):
        self.has_contexts, self.context = has_contexts, {"group": "a"} if has_contexts else None

    def study(self, table=None, names="AB", **options):
        space = linear.Arms(names=list(names))
        if self.has_contexts:
            space = linear.ContextArms(list(names), categories=["group"])
        study = ma.Study.create(None, space, **options)
        if table is not None:
            study.observe_many(pd.DataFrame(table).assign(**self.context or {}))
        return study

    def ask(self, study, arm):
        return study.ask(self.context, available=[arm])


@pytest.fixture(params=[False, True], ids=["Arms", "ContextArms"])
def arms(request):
    return Arms(request.param)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def said(verdict, words):
    return any(words in note for note in verdict.notes)


def alternating(first, second):
    return {"arm": ["A", "B"] * len(first), "value": np.column_stack([first, second]).ravel()}


def row(study, arm):
    return study.status().set_index("name").loc[arm]


def test_without_bounds_a_decision_waits_for_a_rare_outcome_and_says_so(arms, rng):
    def verdict(each, **options):
        return arms.study(alternating(*rng.normal([[5], [0]], 1, (2, each))), **options).recommend()

    early = verdict(85)
    assert not early.decided and early.remaining == 10 and said(early, "gaussian=True")
    assert (late := verdict(90)).decided and said(late, "one in thirty")
    assert (waived := verdict(35, gaussian=True)).decided and not said(waived, "one in thirty")


def test_a_lab_may_decide_on_a_few_normal_replicates():
    def verdict(each):
        table = alternating([71.2, 70.4, 71.9][:each], [80.3, 81.1, 79.6][:each])
        return Arms(False).study(table, gaussian=True).recommend()

    assert verdict(3).decided and not verdict(2).decided and not verdict(1).decided


def test_bounds_allow_for_a_result_that_has_not_come(arms, rng):
    def study(each):
        table = alternating(10.0 * (rng.random(each) < 0.2), np.zeros(each))
        return arms.study(table, bounds=(0, 300), control="B")

    # B would be the better with one order of 300 in every 150 results.
    early = study(400)
    assert not early.recommend().decided and not row(early, "A")["beats_control"]
    assert row(early, "B")["high"] > 2 and row(early, "A")["lift_low"] < 0
    assert study(1600).recommend().decided


def test_zeros_and_ones_within_wider_bounds_are_not_clicks(arms):
    study = arms.study(alternating([1, 0] * 100, [0] * 200), bounds=(0, 300))
    assert not study.recommend().decided and "rate" not in study.recommend().summary


def test_the_interval_of_a_few_scores_allows_for_a_zero(arms, rng):
    study = arms.study(alternating(*rng.normal([[0.85], [0.5]], 0.01, (2, 15))), bounds=(0, 1))
    assert study.recommend().interval[0] < 0.85 * 0.9


@pytest.mark.parametrize(
    ("arm", "order", "decided"), [(1, 5e3, True), (0, 5e3, True), (0, 5e4, False)]
)
def test_one_large_order_delays_only_a_decision_that_it_would_change(
    arms, rng, arm, order, decided
):
    values = (rng.random((2, 3000)) < [[0.1], [0.2]]) * rng.uniform(40, 60, (2, 3000))
    values[arm, 7] = order
    verdict = arms.study(alternating(*values)).recommend()
    assert verdict.decided == decided and said(verdict, "outlier")


def test_clicks_that_are_told_as_they_come(arms, rng):
    study = arms.study()
    for is_old in True, False:
        for ticket in study.ask_many(3000, arms.context):
            if rng.random() < 0.03:
                study.tell(ticket.id, 1)
        if is_old:
            hasty = study.recommend()
            assert not hasty.decided and hasty.interval[0] < 0.03 and said(hasty, "open tickets")
            study.expire(0, value=0)
    verdict = study.recommend()
    assert verdict.estimate == pytest.approx(0.03, abs=0.012) and verdict.interval[1] < 0.08
    assert not verdict.decided and said(verdict, "tickets are open") and not said(verdict, "drift")
    assert verdict.results == study.result_count


def test_slow_successes_that_are_open_stop_a_decision(arms, rng):
    study, slow = arms.study(), []
    for arm in "AB" * 500:
        ticket, succeeds = arms.ask(study, arm), rng.random() < {"A": 0.15, "B": 0.3}[arm]
        if succeeds and arm == "B":
            slow.append(ticket)
        else:
            study.tell(ticket.id, succeeds)
    assert not study.recommend().decided and row(study, "B")["high"] > 0.3
    for ticket in slow:
        study.tell(ticket.id, 1)
    assert study.recommend().decided and study.recommend().action == "B"


def test_a_few_open_tickets_that_could_turn_the_answer_stop_a_decision(arms):
    study = arms.study()
    for place, arm in enumerate("AB" * 40):
        ticket = arms.ask(study, arm)
        if arm == "A":
            study.tell(ticket.id, place % 4 == 0)
        elif place % 6 != 1:
            study.tell(ticket.id, 0)
    assert not study.recommend().decided and len(study.pending()) == 14
    study.expire(0)
    assert study.recommend().decided or arms.has_contexts


@pytest.mark.parametrize("lost", [[3], range(392, 400), range(100, 200)], ids=["one", "8", "sheet"])
def test_forgotten_tickets_and_busy_workers_cost_little(arms, rng, lost):
    study = arms.study()
    for place, arm in enumerate("AB" * 200):
        ticket = arms.ask(study, arm)
        if place not in lost:
            study.tell(ticket.id, rng.normal(0.7 * (arm == "B")))
    verdict = study.recommend()
    study.expire(0)
    assert verdict.decided and np.ptp(verdict.interval) < 1.15 * np.ptp(study.recommend().interval)


def test_totals_give_the_verdict_of_the_same_visitors_as_rows(arms):
    totals = pd.read_csv(CASES / "daily_totals.csv")[:12]
    rows = totals.loc[totals.index.repeat(totals["visitors"])]
    rows = rows.assign(value=1 * (rows.groupby(level=0).cumcount() < rows["conversions"]))
    summed, spread = (
        arms.study(each, control="A") for each in (totals, rows[["date", "variant", "value"]])
    )
    assert summed.recommend().decided and summed.recommend().action == "B"
    closeness = 0.02 if arms.has_contexts else 1e-6
    pd.testing.assert_frame_equal(summed.status(), spread.status(), rtol=closeness)


def test_totals_have_the_textbook_estimates():
    study = Arms(False).study(pd.read_csv(CASES / "totals.csv"))
    exact = stats.binomtest(340, 5000).proportion_ci(0.975)
    assert row(study, "B")[["estimate", "low", "high"]].tolist() == pytest.approx([0.068, *exact])
    assert "Its rate is 6.8" in study.recommend().summary


@pytest.mark.parametrize("name", ["summary_null.csv", "sums.csv"])
def test_a_mean_with_its_deviation_is_no_exact_result(arms, name):
    study = arms.study(pd.read_csv(CASES / name), control="A")
    lift = row(study, "B")
    assert not study.recommend().decided and study.recommend().results == 8000
    # The standard error is 0.67, and a bound for every look is three or four of those.
    assert 3 * 0.67 < lift["lift_high"] - lift["lift"] < 4 * 0.67


def test_means_with_standard_errors(arms):
    table = {"arm": ["A", "B"], "value": [10, 11], "sem": [0.1, 0.1]}
    assert arms.study(table).recommend().decided and arms.study(table).recommend().results == 2
    assert not arms.study(table | {"sem": [0.1, 20]}).recommend().decided


def test_a_billion_visitors(arms, rng):
    days = pd.date_range("2025-01-01", periods=365).repeat(2)
    rates = np.tile([0.05, 0.0501], 365)
    table = {"date": days, "variant": ["A", "B"] * 365, "visitors": 1_370_000}
    verdict = arms.study(table | {"conversions": rng.binomial(1_370_000, rates)}).recommend()
    assert verdict.decided and verdict.interval[0] < 0.0501 < verdict.interval[1] < 0.0502


def test_a_user_counts_once(arms):
    visits = pd.read_csv(CASES / "repeat_visits.csv")
    visits = visits.rename(columns={"converted": "value"})
    verdict = arms.study(visits).recommend()
    assert not verdict.decided and said(verdict, "40 values of the tag 'user_id'")
    assert arms.study(visits.drop(columns="user_id")).recommend().decided


def test_a_tag_that_names_the_arm_or_a_segment_is_no_input_or_user(arms, rng):
    table = alternating(*rng.normal([[1], [0]], 1, (2, 100)))
    assert arms.study(table | {"prompt": ["Be brief", "Be kind"] * 100}).recommend().decided
    assert arms.study(table | {"customer": ["new"] * 50 + ["returning"] * 150}).recommend().decided


def scores(rng, gaps, inputs=300):
    hardness = np.sort(rng.normal(0, 3, inputs))
    return pd.concat(
        pd.DataFrame({"input": range(inputs), "arm": arm, "value": rng.normal(hardness + gap, 0.5)})
        for arm, gap in gaps.items()
    )


def test_options_are_compared_within_each_input(arms, rng):
    table = scores(rng, {"A": 0, "B": 0.3, "C": 0})
    verdict = arms.study(table, "ABC").recommend()
    assert verdict.decided and verdict.action == "B" and said(verdict, "compared within")
    assert not arms.study(table.drop(columns="input"), "ABC").recommend().decided


def test_an_option_that_met_only_the_easy_inputs_does_not_win(arms, rng):
    table = scores(rng, {"A": 0, "B": 0.3})
    study = arms.study(table[(table["arm"] == "B") | (table["input"] >= 150)])
    assert study.recommend().decided and study.recommend().action == "B"
    assert row(study, "B")["estimate"] - row(study, "A")["estimate"] == pytest.approx(0.3, abs=0.15)


def test_inputs_that_come_in_order_of_hardness_are_no_drift(arms, rng):
    study = arms.study()
    for _, case, arm, value in scores(rng, {"A": 0, "B": 0.4}, 120).itertuples():
        study.observe(arm, value, context=arms.context, tags={"input": case})
    verdict = study.recommend()
    assert verdict.decided and verdict.action == "B" and abs(verdict.estimate) < 1.5


def test_a_split_that_is_not_as_meant_decides_nothing(arms):
    table = {"variant": ["A", "B"], "visitors": [20_000, 15_250], "conversions": [1000, 1000]}
    assert arms.study(table).recommend().decided
    study = arms.study(table, shares={"A": 0.5, "B": 0.5}, control="A")
    assert not study.recommend().decided and said(study.recommend(), "'B' has 43.3% of the results")
    assert not study.status()["beats_control"].any()
    assert arms.study(table, shares={"B": 0.43, "A": 0.57}).recommend().decided


def test_each_variant_is_said_to_beat_the_control(arms):
    table = {"variant": list("ABC"), "visitors": 40_000, "conversions": [2000, 2600, 2604]}
    study = arms.study(table, "ABC", control="A")
    verdict, lift = study.recommend(), row(study, "B")
    assert not verdict.decided and sum("beats the control" in each for each in verdict.notes) == 2
    assert lift["beats_control"] and lift["lift_percent"] == pytest.approx(30, abs=1)
    # The delta method's interval for the log of the ratio, as wide in errors as the lift's is.
    errors = (lift["lift_high"] - lift["lift"]) / np.sqrt((0.05 * 0.95 + 0.065 * 0.935) / 40_000)
    high = 1.3 * np.exp(errors * np.sqrt(0.95 / 2000 + 0.935 / 2600))
    assert lift["lift_percent_high"] == pytest.approx(100 * high - 100, abs=1.5)


def test_a_lower_mean_beats_the_control_if_that_is_the_goal(arms, rng):
    table = alternating(*rng.normal([[100], [80]], 10, (2, 100)))
    verdict = arms.study(table, goal="minimize", control="A").recommend()
    assert said(verdict, "'B' beats the control: its lift is -2")


def test_the_mean_over_the_whole_test_stands_beside_the_weekends(arms, rng):
    days = pd.date_range("2025-03-03", periods=14).repeat(2)
    rates = np.where(days.day_of_week < 5, 0.06, 0.03) * np.tile([1, 1.2], 14)
    table = {"date": days, "variant": ["A", "B"] * 14, "visitors": 200_000}
    study = arms.study(table | {"conversions": rng.binomial(200_000, rates)})
    verdict = study.recommend()
    assert (
        verdict.overall == pytest.approx(rates[1::2].mean(), abs=0.001) and verdict.estimate < 0.05
    )
    assert (
        "over the whole study" in verdict.summary and row(study, "B")["overall"] == verdict.overall
    )


def test_the_plot_shows_the_lift_over_time(arms):
    study = arms.study(pd.read_csv(CASES / "daily_totals.csv"), control="A")
    (line, _), last = study.plot().axes[1].lines, row(study, "B")
    assert len(line.get_ydata()) > 5 and line.get_ydata()[-1] == pytest.approx(last["lift_percent"])
    assert len(arms.study(pd.read_csv(CASES / "totals.csv"), control="A").plot().axes) == 1


@pytest.mark.parametrize("tag", ["user_id", "question"])
def test_a_change_shows_among_users_and_inputs_that_return(arms, rng, tag):
    days, who = np.repeat(np.arange(20), 400), rng.integers(400, size=8000)
    is_b = who % 2 if tag == "user_id" else rng.integers(2, size=8000)
    values = rng.normal(size=400)[who] + rng.normal(np.where(days < 14, -1, 1) * is_b)
    dates = pd.Timestamp("2025-01-01") + pd.to_timedelta(days, unit="D")
    table = {"date": dates, tag: who, "arm": np.where(is_b, "B", "A"), "value": values}
    verdict = arms.study(table).recommend()
    assert (
        verdict.decided and verdict.action == "B" and said(verdict, "after about the first 5,600")
    )


def test_inputs_that_come_by_topic_are_no_change(arms, rng):
    study = arms.study()
    for case in range(150):
        for arm, mean in ("A", 0), ("B", 2 if case < 120 else -1):
            study.observe(arm, rng.normal(mean, 0.5), context=arms.context, tags={"input": case})
    assert study.recommend().action == "B" and not said(study.recommend(), "changed")


def test_a_few_tagged_rows_do_not_outweigh_totals(arms):
    study = arms.study(pd.read_csv(CASES / "totals.csv"))
    table = pd.DataFrame(alternating([0] * 10, [1] + [0] * 9) | {"question": np.arange(20) // 2})
    study.observe_many(table.assign(**arms.context or {}))
    assert study.recommend().decided and 0.06 < study.recommend().estimate < 0.08


def test_within_its_window_an_open_ticket_may_be_nothing(arms, rng):
    study, orders = arms.study(window=3600), {"A": (10, 0.1), "B": (9.5, 0.3)}
    for arm in "AB" * 1000:
        ticket, (size, chance) = arms.ask(study, arm), orders[arm]
        if rng.random() < chance:
            study.tell(ticket.id, rng.normal(size, 0.1))
    verdict = study.recommend(tolerance=0.6)
    assert verdict.action == "B" and not verdict.decided and verdict.remaining is None
    assert verdict.interval[0] < 2.85 and verdict.estimate == pytest.approx(2.85, abs=0.4)


def test_a_group_whose_results_are_all_among_open_tickets(arms, rng):
    study = arms.study(control="A")
    for place, arm in enumerate("AB" * 12):
        ticket = arms.ask(study, arm)
        if place != 21:
            study.tell(ticket.id, rng.normal(), tags={"site": "new" if place > 21 else "old"})
    assert study.status(by="site")["results"].sum() == 23


def test_a_decided_winner_beats_a_control_with_few_results(arms, rng):
    names = ["A"] * 200 + ["B"] * 200 + ["C"] * 40
    table = {"arm": names, "value": rng.normal(pd.Series(names).map({"A": 9, "B": 8, "C": 5}))}
    verdict = arms.study(table, "ABC", control="C").recommend()
    assert verdict.decided and said(verdict, "'A' beats") and said(verdict, "'B' seems so far to")


def test_progress_shows_the_means_of_totals():
    progress = Arms(False).study(pd.read_csv(CASES / "summary_null.csv")).progress()
    assert progress["mean"].between(9.9, 10.1).all() and progress["best"].max() == 10.05
