"""Rows that sum up many results are stored as they are, and never count twice."""

import io

import numpy as np
import pandas as pd
import pytest
from support import CASES

import manyarms as ma
from manyarms import continuous, dueling, linear

ARMS = linear.Arms(names=["A", "B"])
HEAT = continuous.Box({"heat": (20, 90)})
DAILY = "date,variant,visitors,conversions\n"


def table(text):
    return pd.read_csv(io.StringIO(text))


def study_of(text, space=ARMS, **options):
    return ma.Study.create(None, space, results=table(text), **options)


def figures(study):
    return study.history().reindex(columns=["value", "count", "sd", "sem"]).astype(float).to_numpy()


def stored(study):
    return study._journal.store.last_number()


RATE = [0.05, 200, np.std(10 * [1] + 190 * [0], ddof=1), np.nan]
MEAN = [10, 100, 3, np.nan]


@pytest.mark.parametrize(
    ("headings", "cells", "columns", "expected"),
    [
        ("visitors,conversions", "200,10", None, RATE),
        ("# of Visitors,Unique Clicks,Conversion Rate", "200,10,5%", None, RATE),
        ("successes,failures", "10,190", None, RATE),
        ("n,orders", "200,10", None, RATE),
        ("sent,leads", "200,10", {"trials": "sent", "successes": "leads"}, RATE),
        ("impressions,clicks,orders", "900,200,10", {"trials": "clicks"}, RATE),
        ("impressions,clicks,orders", "200,10,3", {"successes": "clicks"}, RATE),
        ("visitors,conversions", "200,10", {"value": "conversions"}, RATE),
        ("visitors,conversions", "200,10", {"value": "conversions", "count": "visitors"}, RATE),
        ("visitors,conversions", "200,10", {"value": "conversions", "trials": "visitors"}, RATE),
        ("visitors,value", "200,0.05", {"trials": "visitors"}, RATE),
        ("client,sessions,conversions", "acme,200,10", None, RATE),
        ("users,mean,sd", "100,10,3", None, MEAN),
        ("users,mean,sd", "100,10,3", {"value": "mean", "count": "users"}, MEAN),
        ("n,value,variance", "100,10,9", None, MEAN),
        ("n,value,sem", "100,10,0.3", None, MEAN),
        ("n,value,stderr,std", "100,10,0.3,3", None, MEAN),
        ("n,latency_mean,latency_std", "100,10,3", None, MEAN),
        ("n,yield,yield_sd", "100,10,3", None, MEAN),
        ("users,total_revenue,revenue_sd", "100,1000,3", None, MEAN),
        ("users,revenue,revenue_sumsq", "100,1000,10891", None, MEAN),
        ("users,revenue,revenue_sumsq", "100,1000,10891", {"value": "revenue"}, MEAN),
        ("users,sum_spend,sum_squares_spend", "100,1000,10891", None, MEAN),
        ("count,sum,sumsq", "100,1000,10891", None, MEAN),
        ("k,x,q", "100,1000,10891", {"count": "k", "sum": "x", "squares": "q"}, MEAN),
        ("k,x,s", "100,10,3", {"count": "k", "value": "x", "sd": "s"}, MEAN),
        ("value,sem", "10,0.3", None, [10, np.nan, np.nan, 0.3]),
        ("value,count", "1,7", None, [1, 7, np.nan, np.nan]),
    ],
)
def test_each_form_is_one_event(headings, cells, columns, expected):
    study = study_of(f"variant,{headings}\nA,{cells}\n", columns=columns)
    np.testing.assert_allclose(figures(study), [expected])
    assert (stored(study), study.result_count) == (1, np.nan_to_num(expected[1], nan=1))


@pytest.mark.parametrize(
    ("headings", "cells", "words"),
    [
        ("impressions,clicks,orders", "900,200,10", "successes=clicks, or --column successes=ord"),
        ("users,sessions,orders", "900,990,10", "trials=users, or --column trials=sessions"),
        ("users,orders,revenue", "900,10,450", "could be 'orders' or 'revenue'"),
        ("users,orders,revenue,revenue_sumsq", "900,10,450,9000", "in 2 ways"),
        ("users,revenue,sd", "100,1000,3", "value=revenue, or --column sum=revenue"),
        ("sessions,revenue", "900,4500.5", "does not show how its results vary"),
        ("users,revenue,revenue_sumsq", "many,1,1\nB,1,1,1", "users is 'many'"),
        ("revenue,revenue_sumsq", "1000,10891", "do not make a total"),
        ("users,leads", "900,45", "Or name those of a total"),
        ("visitors,conversions", "10,11", "more than its trials"),
        ("visitors,conversions", "10.5,1", "not a whole number"),
        ("visitors,conversions", "10,0.5", "not a whole number of successes"),
        ("visitors,conversions", "-10,1", "negative"),
        ("visitors,conversions", "1e13,1", "limit"),
        ("visitors,conversions", "10,1\nB,10,", "write 0 if there were none"),
        ("visitors,conversions", "10,1\nB,,1", "visitors is empty"),
        ("n,mean,sd", "10,1,-1", "negative"),
        ("n,mean,sd", "10,1,1\nB,10,1,", "need their spread"),
        ("users,revenue,revenue_sumsq", "100,1000,9000", "too small"),
        ("date,users,orders", "2025-03-01,9,1\nA,2025-03-01,12,1", "tells them apart"),
    ],
)
def test_what_is_unclear_or_impossible_is_refused(headings, cells, words):
    with pytest.raises(ma.InputError, match=words):
        study_of(f"variant,{headings}\nA,{cells}\n")


@pytest.mark.parametrize("columns", [{"sum": "x"}, {"successes": "x"}, {"value": "x", "sd": "s"}])
def test_roles_that_make_no_total_are_refused(columns):
    with pytest.raises(ma.InputError, match="do not make a total"):
        study_of("variant,x,s\nA,1,2\n", columns=columns)


def test_a_dashboards_table_is_read(tmp_path):
    rows = 'A,"20,150","1,000"\nB,950,50\nTotal,"21,100","1,050"\n'
    (path := tmp_path / "table.csv").write_text("Variant,Visitors,Conversions\n" + rows)
    study = ma.Study.create(None, ARMS, results=path)
    np.testing.assert_allclose(figures(study)[:, :2], [[1000 / 20150, 20150], [50 / 950, 950]])


def test_the_whole_table_may_be_loaded_each_night(caplog):
    head = "date,variant,country,store,visitors,conversions,refunds,ctr,loaded_at\n"
    first = head + "2025-03-01,A,DE,1,100,5,0,0.05,x\n2025-03-01,A,DE,2,50,5,0,0.1,x\n"
    second = head + (
        "01 Mar 2025,A,DE,1,100,7,2,0.07,y\n01 Mar 2025,A,DE,2,50,5,1,0.1,y\n"
        "02 Mar 2025,A,DE,1,80,4,0,0.05,y\n02 Mar 2025,A,FR,1,80,4,3,0.05,y\n"
    )
    study = study_of(first)
    assert study.observe_many(table(second)) == 260
    assert "Replaced 1 earlier total" in caplog.text
    assert figures(study)[:, :2].tolist() == [[0.07, 100], [0.1, 50], [0.05, 80], [0.05, 80]]
    events = stored(study)
    assert (study.observe_many(table(second)), stored(study)) == (0, events)


def test_totals_with_no_date_replace_the_last_and_frequencies_add_up(caplog):
    study = study_of("variant,visitors,conversions\nA,100,5\nA,100,5\nB,100,9\n")
    assert study.result_count == 300
    study.observe_many(table("variant,visitors,conversions\nA,250,11\n"))
    assert study.result_count == 350 and "give the rows a date or a tag" in caplog.text
    for batch in (1, 3):
        rows = f"{batch},A,10,1\n{batch + 1},B,10,1\n"
        study.observe_many(table("batch,variant,visitors,conversions\n" + rows))
    assert study.result_count == 390
    clicks = "arm,value,count\nA,1,3\nA,0,337\n"
    assert study_of(clicks).observe_many(table(clicks)) == 340


def test_a_row_with_no_trials_is_no_result_and_withdraws_an_earlier_one():
    study = study_of(DAILY + "2025-03-01,A,100,5\n2025-03-01,B,0,0\n2025-03-02,B,10,0\n")
    assert (study.result_count, stored(study)) == (110, 2)
    assert study.observe_many(table(DAILY + "2025-03-01,A,0,0\n")) == 0
    assert study.result_count == 10


def test_running_totals_are_not_added_up(caplog):
    days = [f"2025-03-0{d},A,{100 * d},{5 * d}\n2025-03-0{d},B,{90 * d},{d}\n" for d in range(1, 6)]
    with pytest.raises(ma.InputError, match="running totals"):
        study_of(DAILY + "".join(days))
    assert study_of(DAILY + "".join(days), columns={"date": "date"}).result_count == 2_850
    study = study_of(DAILY + days[0])
    caplog.clear()
    for day in days[1:]:
        study.observe_many(table(DAILY + day))
    assert "If they are running totals" in caplog.text


def test_a_key_counts_once():
    study, rows = ma.Study.create(None, ARMS), table(DAILY + "2025-03-01,A,100,5\n")
    assert [study.observe_many(rows, key="k") for _ in range(2)] == [100, 100]
    with pytest.raises(ma.Conflict):
        study.observe_many(rows.assign(visitors=101), key="k")
    assert study.result_count == 100


def test_corrections_keep_a_total_whole():
    study = study_of("variant,visitors,conversions\nA,200,20\n")
    study.observe_many(table("variant,n,mean,sd\nB,100,12,3\n"))
    with pytest.raises(ma.InputError, match="rate among 200 trials"):
        study.amend(-1, 10)
    study.retract(-1)
    assert study.result_count == 100
    study.amend(-1, 0.05)
    study.amend(-2, 10)
    np.testing.assert_allclose(figures(study), [RATE, MEAN])


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.jsonl"])
def test_exports_and_backups_keep_totals_whole(place, tmp_path, name):
    with ma.Study.create(place, ARMS, results=CASES / "daily_totals.csv") as study:
        study.observe_many(table("arm,value,sem\nA,0.3,0.1\n"))
        study.observe_many(table("arm,value,count\nB,1,3\nB,0,4\n"))
        study.observe("A", 1, tags={"count": 7, "sd": 2})
        study.fail(study.ask())
        study.export(tmp_path / name)
        study.backup(tmp_path / "copy.db")
        assert study.observe_many(tmp_path / name) == study.observe_many(study.history()) == 0
        other = ma.Study.create(None, ARMS, results=tmp_path / name)
        with ma.Study.open(tmp_path / "copy.db") as copy:
            for each in (other, copy):
                assert each.result_count == study.result_count
                columns = ["arm", "value", "count_", "sd_", "sem", "count", "date"]
                pd.testing.assert_frame_equal(each.history()[columns], study.history()[columns])
        study.observe_many(table(DAILY + "2025-03-01,A,10000,500\n"))
        assert study.observe_many(tmp_path / name) == 0
        study.export(tmp_path / name)
        other.observe_many(tmp_path / name)
        assert other.result_count == study.result_count


def test_a_long_log_shows_its_totals_without_a_snapshot(place):
    with ma.Study.create(place, ARMS, results=5_000 * [("A", 0)]) as study:
        study.observe_many(CASES / "totals.csv")
        study._journal.store.run("DELETE FROM {snapshot}")
        with ma.Study.open(place) as again:
            assert again.result_count == 15_000


@pytest.mark.parametrize("policy", [None, linear.LinUCB(), linear.LinTS()])
def test_a_policy_learns_from_totals(policy):
    rows = "variant,visitors,conversions\nA,1000000000,50000000\nB,1000000000,90000000\n"
    study = study_of(rows, policy=policy)
    assert [each.action for each in study.ask_many(20)].count("B") >= 18


def test_a_policy_learns_from_totals_in_each_context():
    rows = "A,phone,9000,900\nB,phone,9000,300\nA,desk,9000,300\nB,desk,9000,900\n"
    space = linear.ContextArms(["A", "B"], categories=["device"])
    study = study_of("variant,device,visitors,conversions\n" + rows, space)
    for device, best in (("phone", "A"), ("desk", "B")):
        assert [each.action for each in study.ask_many(20, {"device": device})].count(best) >= 18


def test_the_sample_that_is_taught_keeps_each_mean():
    rows = "heat,n,mean,sd\n20,3,1,2\n50,1000000000,7.5,20\n80,1,4,\n"
    study = study_of(rows, HEAT, bounds=(0, 500))
    taught = study._journal.current().lessons()
    assert len(taught) < 100_000 and taught.values.min() >= 0
    means = pd.Series(taught.values).groupby(taught.actions[:, 0]).mean()
    np.testing.assert_allclose(means, [1, 7.5, 4], rtol=1e-3)
    assert 20 <= study.ask().action["heat"] <= 90


def test_duels_take_counts_as_votes_and_no_means():
    items = dueling.Items(["a", "b"])
    study = study_of("first,second,value,count\na,b,1,3\na,b,0,2\n", items)
    assert sorted(study.history()["value"]) == [0, 0, 1, 1, 1]
    with pytest.raises(ma.InputError, match="table of totals"):
        study_of("first,second,value,n,sd\na,b,0.6,30,0.2\n", items)
