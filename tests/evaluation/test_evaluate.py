import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support import shared

import manyarms as ma
from manyarms import linear
from manyarms.evaluation import logs
from manyarms.evaluation.decisions import decisions_of
from manyarms.evaluation.logs import Request, read_log
from manyarms.inference.off_policy import _LOG_PRIOR, _STAKES, BettingTally, Scores, evident_floor
from manyarms.study.policy_copies import PolicyCopies

COLUMNS = {"action": "item_id", "value": "click", "probability": "propensity_score"}


def greedy_log(rng, count, epsilon):
    """Arm 1 pays x, and the others 0.3. The log favours arm 0 where x is high."""
    x = rng.random(count)
    favourite = np.where(x > 0.5, 0, 2)
    arms = np.where(rng.random(count) < epsilon, rng.integers(3, size=count), favourite)
    chances = epsilon / 3 + (1 - epsilon) * (arms == favourite)
    values = rng.random(count) < np.where(arms == 1, x, 0.3)
    return pd.DataFrame({"x": x, "arm": arms, "value": values * 1, "probability": chances})


@pytest.mark.parametrize(
    ("name", "ips", "snips", "size"),
    [("bts_men", 0.003009, 0.003189, 655.7), ("bts_women", 0.007438, 0.002373, 2.08)],
)
def test_the_open_bandit_logs(name, ips, snips, size):
    answer = ma.evaluate(shared(f"logs/{name}.csv"), "uniform", **COLUMNS)
    assert answer.table["estimate"][["ips", "snips"]].round(6).tolist() == [ips, snips]
    assert answer.effective_size == pytest.approx(size, rel=2e-3)
    assert answer.interval[0] < 0.0046 < answer.interval[1]
    assert ("cannot tell" in str(answer)) == (size < 30)


def test_clicks_may_be_logged_as_true_and_false(tmp_path):
    log = greedy_log(np.random.default_rng(0), 200, 0.5)
    truths = log.astype({"value": bool})
    truths.to_csv(tmp_path / "log.csv", index=False)
    for each in (truths, tmp_path / "log.csv"):
        assert ma.evaluate(each, "1").estimate == pytest.approx(ma.evaluate(log, "1").estimate)


def test_every_kind_of_target_is_estimated(monkeypatch):
    log = greedy_log(np.random.default_rng(0), 8000, 0.3)
    targets = [
        (1, 0.5),
        ("uniform", 1.1 / 3),
        ({"1": 0.5, 2: 0.5}, 0.4),
        (lambda row: int(row["x"] > 0.5), 0.525),
        (lambda row: {0: 1 - row["x"], 1: row["x"]}, 0.15 + 1 / 3),
    ]
    for target, truth in targets:
        table = ma.evaluate(log, target, context="x").table
        assert list(table.index) == ["ips", "snips", "doubly_robust"]
        assert ((table["low"] < truth) & (truth < table["high"])).all()
        assert table["estimate"].iloc[1:].sub(truth).abs().max() < 0.04
        assert np.ptp(table.iloc[2]) < 0.15
    monkeypatch.setattr(logs, "_BATCH", 700)
    again = ma.evaluate(log, target, context="x").table
    pd.testing.assert_frame_equal(again, table, atol=1e-3)


def test_the_interval_allows_for_what_was_never_tried():
    log = greedy_log(np.random.default_rng(1), 4000, 0.0)
    half = ma.evaluate(log, 0)
    assert half.interval[0] < 0.16 and half.interval[1] > 0.64 and "never tried" in str(half)
    never = ma.evaluate(log, lambda row: "new")
    assert never.interval == (0, 1) and "never tried 'new'" in str(never)
    # A floor that the weights belie is not believed.
    assert ma.evaluate(log, 0, floor=0.2).interval[1] > 0.64


@pytest.mark.parametrize("cell", ["0", "1.2", "", "-0.1", "high"])
def test_a_bad_probability_is_refused_with_its_line(cell, tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "_BATCH", 2)
    (tmp_path / "log.csv").write_text(f"arm,value,probability\na,1,.5\nb,0,.5\n\na,1,{cell}\n")
    with pytest.raises(
        ma.InputError, match=r"log\.csv: line 5: probability is .*not a probability"
    ):
        ma.evaluate(tmp_path / "log.csv", "uniform")


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("unifrom", {}, "did you mean 'uniform'"),
        ({0: 0.5}, {}, "add up to 1"),
        (lambda row: None, {}, "neither an arm nor"),
        (lambda row: row["X"], {}, "did you mean 'x'"),
        (0, {"value": "valeu"}, "did you mean 'value'"),
        (0, {"context": "value"}, "no context"),
        (0, {"bounds": (0, 0.5)}, "the values run from 0 to 1"),
        (0, {"floor": 0.5}, "the log has a probability of 0.1"),
    ],
)
def test_a_bad_request_is_refused(target, options, message):
    with pytest.raises(ma.InputError, match=message):
        ma.evaluate(greedy_log(np.random.default_rng(2), 50, 0.3), target, **options)


def test_a_floor_shows_only_if_every_arm_was_always_on_offer():
    assert evident_floor(0.333, 99, 0.333, 3) == 0.333
    assert evident_floor(0.0333, 99, 0.9333, 3) == 0.0333
    assert evident_floor(1 / 34, 99, 1 / 33, 34) == evident_floor(1 / 20, 99, 1 / 19, 20) == 0
    assert evident_floor(1 / 3, 99, 1 / 3, 5) == 0


def test_values_in_any_units():
    log = greedy_log(np.random.default_rng(3), 500, 1.0)
    plain, scaled = (
        ma.evaluate(log.assign(value=a * log.value - b), 1) for a, b in [(1, 0), (9, 4)]
    )
    np.testing.assert_allclose(scaled.interval, 9 * np.array(plain.interval) - 4)
    ips = ((log.arm == 1) * (9 * log.value - 4) / log.probability).mean()
    assert scaled.table["estimate"]["ips"] == pytest.approx(ips)
    assert "from -4 to 5" in str(scaled)


@pytest.mark.slow
def test_a_study_is_not_flattered_by_the_log_that_taught_it():
    rng = np.random.default_rng(4)
    log = pd.DataFrame({"user": rng.integers(400, size=1500), "arm": rng.choice(list("ab"), 1500)})
    log = log.assign(value=rng.integers(2, size=1500), probability=0.5)
    space = linear.ContextArms(["a", "b"], categories=["user"])
    study = ma.Study.create(None, space, results=log)
    answer = ma.evaluate(log, study)
    assert abs(answer.estimate - 0.5) < 0.05 and "1,500 results that match" in str(answer)
    assert study.pending() == [] and ma.evaluate(study, "a").rows == 1500


def test_a_function_gets_a_studys_contexts_as_they_were_given():
    contexts = [{"x": 1.5, "kind": kind} for kind in (7, "007", True, None)]
    log = pd.DataFrame(contexts).assign(arm="a", value=1, probability=1)
    study, seen = ma.Study.create(None, linear.ContextArms(["a"], ["x"], ["kind"])), []
    ma.evaluate(log, lambda row: seen.append(row) or "a", categorical="kind")
    for context in contexts:
        study.tell(study.ask(context).id, 1)
    ma.evaluate(study, lambda row: seen.append({key: row[key] for key in ("x", "kind")}) or "a")
    assert seen == contexts * 2


def test_a_study_without_probabilities_is_refused():
    study = ma.Study.create(None, linear.Arms(names=["a", "b"]), results=[("a", 1)])
    with pytest.raises(ma.InputError, match="no result with a probability"):
        ma.evaluate(study, "a")


def test_the_grid_only_lowers_the_wealth():
    scores, held = np.random.default_rng(5).exponential(0.3, 2000), Scores()
    held.add(scores, 0.0, np.inf)
    exact = np.logaddexp.reduce(_LOG_PRIOR + np.log1p(np.outer(_STAKES, scores / 0.28 - 1)).sum(1))
    assert exact - 0.01 < held.log_wealth(0.28) <= exact and np.exp(_LOG_PRIOR).sum() <= 1


@pytest.mark.slow
def test_the_interval_covers_on_adaptive_logs():
    rng, means, missed = np.random.default_rng(6), np.array([0.5, 0.45]), 0
    for _ in range(60):
        tally, wins, plays = BettingTally(0.05), np.ones(2), np.full(2, 2.0)
        for _ in range(15):
            chances = 0.05 + 0.9 * (np.arange(2) == (wins / plays).argmax())
            arms = rng.choice(2, 40, p=chances)
            values = 1.0 * (rng.random(40) < means[arms])
            target, model = np.tile([0.0, 1.0], (40, 1)), np.tile(wins / plays, (40, 1))
            tally.add(arms, values, chances[arms], target, model)
            wins, plays = wins + np.bincount(arms, values, 2), plays + np.bincount(arms, None, 2)
        found = tally.estimates(0.95)["doubly_robust"]
        missed += not found.low <= 0.45 <= found.high
    assert missed <= 3


def test_the_command(tmp_path):
    log = greedy_log(np.random.default_rng(7), 300, 1.0).assign(rule=1)
    log.to_csv(tmp_path / "log.csv", index=False)
    words = "evaluate", str(tmp_path / "log.csv"), "--target-column", "rule", "--json"
    done = subprocess.run(
        [sys.executable, "-m", "manyarms", *words], capture_output=True, check=True
    )
    found, expected = json.loads(done.stdout), ma.evaluate(log, 1)
    assert found["table"]["snips"]["estimate"] == pytest.approx(expected.table["estimate"]["snips"])
    assert found["effective_size"] == pytest.approx((log.arm == 1).sum())


def test_a_logs_rows_are_results_whose_contexts_follow_them():
    frame = pd.DataFrame({"arm": list("ABA"), "value": [1, 0, 2], "probability": 0.5})
    frame = frame.assign(age=[30, 40, 50], city=list("xyz"))
    log = read_log(frame, Request(None, None, None, rest=True), "utf-8", None, None)
    rows = log.batches[0].take(slice(1, None))
    assert (rows.actions.tolist(), rows.values.tolist()) == ([1, 0], [0, 2])
    assert list(rows.given_contexts.dicts()) == frame[["age", "city"]][1:].to_dict("records")


def visits(count, seed=0):
    """A study that shows each arm by chance, with its tickets, and who would click."""
    space = linear.ContextArms(["a", "b"], ["x"])
    study = ma.Study.create(None, space, linear.recommended(explore=1.0))
    return study, study.ask_many(count, {"x": 1}), np.random.default_rng(seed).random(count)


@pytest.mark.parametrize("expired", [0, 2_000])
def test_clicks_that_are_told_as_they_come_do_not_bias_it(expired):
    study, tickets, luck = visits(4_000)
    for ticket, clicks in zip(tickets, luck < 0.03, strict=True):
        if clicks:
            study.tell(ticket, 1)
    for ticket in [each for each in study.pending() if each.id <= expired]:
        study.tell(ticket, 0)
    answer = ma.evaluate(study, "a")
    assert abs(answer.estimate - 0.03) < 0.012 and "open ticket" in str(answer)
    assert answer.interval[0] < 0.03 < answer.interval[1] <= (0.07 if expired else 1)


def test_the_interval_allows_for_slow_successes():
    study, tickets, luck = visits(3_000)
    for ticket, draw in zip(tickets[::-1], luck, strict=True):
        if draw > 0.2:
            study.tell(ticket, draw < 0.3, tags={"rule": "a"})
    answer = ma.evaluate(study, lambda row: row["rule"])
    assert answer.estimate < 0.2 and answer.interval[0] < 0.1 and answer.interval[1] > 0.3
    frame, is_open, _ = decisions_of(study)
    assert frame["id"].is_monotonic_increasing and is_open.sum() > 250


def test_a_study_on_its_own_log_is_trained_on_earlier_rows_only(monkeypatch):
    rng, space = np.random.default_rng(0), linear.ContextArms(["a", "b"], ["x"])
    study = ma.Study.create(None, space, linear.recommended(explore=0.2))
    for x in rng.random(160):
        ticket = study.ask({"x": x})
        study.tell(ticket, 50 * rng.random() + 30 * (ticket.action == "b"))
    study.observe("a", 3, context={"x": 0.5})
    taught, policy = [], PolicyCopies.policy
    monkeypatch.setattr(PolicyCopies, "policy", lambda c, k: taught.append(k) or policy(c, k))
    assert "earlier rows only" in str(ma.evaluate(study, study))
    known = [np.flatnonzero(each).tolist() for each in taught]
    assert known == [list(range(count)) for count in (0, 10, 40, 80, 120)]


def test_totals_teach_a_target_and_are_no_log():
    totals = pd.DataFrame({"arm": ["0", "1", "2"], "users": 10**6, "orders": [10, 10**5, 10]})
    study = ma.Study.create(None, linear.Arms(names=["0", "1", "2"]), results=totals)
    log = greedy_log(np.random.default_rng(0), 3_000, 1.0)
    assert ma.evaluate(log, study).estimate == pytest.approx(ma.evaluate(log, 1).estimate, abs=0.02)
    with pytest.raises(ma.InputError, match="totals have none"):
        ma.evaluate(study, "1")
