"""Dates in a table of results."""

import numpy as np
import pandas as pd
import pytest

import manyarms as ma
from manyarms import linear
from manyarms.data.results import Results
from manyarms.io.dates import parse_dates, parse_dates_as
from manyarms.study.tables.dates import dated

ARMS = linear.Arms(names=["A", "B"])
DAYS = pd.to_datetime(["2024-05-31 14:05", "2024-06-01 09:30"], utc=True)
UNIX = [int(day.timestamp()) for day in DAYS]


def paradox(days, heading="date"):
    """A is better on both days, and B had most of its visitors on the better day."""
    cells = [(0, "A", 600, 0.2), (0, "B", 150, 0.04), (1, "A", 150, 0.9), (1, "B", 600, 0.7)]
    rows = [
        (days[day], arm, int(visitor % 50 < 50 * rate))
        for day, arm, visitors, rate in cells
        for visitor in range(visitors)
    ]
    return pd.DataFrame(rows, columns=[heading, "arm", "value"])


def answer(study):
    verdict = study.recommend()
    return verdict.action, verdict.decided


def imported(log, **options):
    return ma.Study.create(None, ARMS, results=log, **options)


@pytest.mark.parametrize("days", [5, 40])
@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y-%m-%dT%H:%M:%S%z",
        "%Y-%m-%d %I:%M %p",
        "%Y/%m/%d %H:%M",
        "%Y%m%d%H%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d/%m/%y, %I:%M:%S %p",
        "%d.%m.%Y %H:%M:%S",
        "%a %d/%m/%Y %H:%M",
        "%d %b %Y %H:%M",
        "%B %d, %Y %I:%M %p",
        "%d-%b-%y %H:%M",
        "%a, %d %b %Y %H:%M:%S GMT",
    ],
)
def test_dates_are_read_as_programs_save_them(form, days):
    dates = pd.date_range("2024-05-01 00:30", periods=2 * days, freq="12h", tz="UTC")
    *found, number, word, now = parse_dates([*dates.strftime(form), 2024, "not-known", "today"])
    assert found == [each.timestamp() for each in dates] and pd.isna([number, word, now]).all()


def test_a_format_may_leave_out_what_is_zero():
    for cells in (
        ["2024-05-31 00:00:00 UTC", "2024-05-31 14:05:00.5 UTC"],
        ["31/5/24", "31/5/24 14:05:00.5"],
        ["Sept 3, 2024", "Sept 3, 2024 2:05:00.5pm"],
    ):
        assert np.diff(parse_dates(cells)) == [14 * 3600 + 300.5]


@pytest.mark.parametrize(
    ("heading", "days"),
    [
        ("date", DAYS.strftime("%Y-%m-%d")),
        ("timestamp", DAYS.strftime("%Y-%m-%d %H:%M:%S UTC")),
        ("Created At", ["2024-05-31 2:05 PM", "2024-06-01 9:30 AM"]),
        ("day", [20240531, 20240601]),
        ("date", ["May 2024", "June 2024"]),
        ("time", UNIX),
        ("event_timestamp", [each * 10**6 for each in UNIX]),
        ("Time (UTC)", [each * 10**9 for each in UNIX]),
        ("served", DAYS.strftime("%d.%m.%Y")),
    ],
)
def test_the_better_arm_of_each_day_wins_however_the_days_are_written(shell, heading, days, caplog):
    caplog.set_level("INFO", "manyarms")
    log = paradox(days, heading)
    log.to_csv("log.csv", index=False)
    assert answer(imported(log)) == ("A", True)
    assert f"date: {heading!r}" in caplog.text
    assert answer(shell.new("--variants", "A,B", "--results", "log.csv")) == ("A", True)


@pytest.mark.parametrize(
    "days",
    [
        ["2024年5月31日", "2024年6月1日"],
        ["31. Mai 2024", "1. Juni 2024"],
        ["31/05/2024", "06/13/2024"],
        ["2024-05-31", "yesterday"],
        ["2024-05-31", "2024-06-31"],
        [20240531, 20240631],
    ],
)
def test_dates_that_cannot_be_read_are_refused(days):
    with pytest.raises(ma.InputError, match=r"row \d+: date is .* cannot be read as a date"):
        imported(paradox(days))


def test_the_format_that_a_refusal_asks_for_dates_the_results(shell):
    paradox(["31/May/2024:14:05", "01/Jun/2024:09:30"]).to_csv("log.csv", index=False)
    words = "--variants", "A,B", "--results", "log.csv"
    message = shell.refusal("new", *words)
    assert "line 2: date is" in message
    option, _ = shell.suggested(message, "--date-format")
    assert "no column has" in shell.refusal(
        "new", *words[:3], shell.write("arm,value\nA,1"), option, "%Y"
    )
    study = shell.new(*words, option, "%d/%b/%Y:%H:%M")
    assert answer(study) == ("A", True)
    study.export("out.csv")
    assert answer(imported("out.csv")) == ("A", True)


@pytest.mark.parametrize(
    "days",
    [
        ["May 31", "Jun 1"],
        ["31-May", "01-Jun"],
        ["31/05", "01/06"],
        ["12/31", "1/1"],
        ["31.05", "01.06"],
        [240531, 240601],
        [310524, 10624],
        ["31052024", "01062024"],
        [31052024, 1062024],
    ],
)
def test_unclear_dates_are_refused_with_options_that_work(shell, days):
    with pytest.raises(ma.InputError, match="cannot be read as a date"):
        imported(log := paradox(days))
    log.to_csv("log.csv", index=False)
    words = "--variants", "A,B", "--results", "log.csv"
    message = shell.refusal("new", *words)
    study = shell.new(*words, *shell.suggested(message, "--date-format"))
    assert answer(study) == ("A", True)
    assert study.history()["dated"].nunique() == 2
    assert answer(shell.new(*words, *shell.suggested(message, "--column"))) == ("B", True)


def test_a_format_allows_for_a_lost_zero_and_a_missing_year(monkeypatch):
    monkeypatch.setattr("time.time", lambda: UNIX[0])
    assert np.diff(parse_dates_as(["31052024", "1062024"], "%d%m%Y")) == [86_400]
    days = pd.to_datetime(parse_dates_as(["31/12", "01/01", "29/02"], "%d/%m"), unit="s")
    assert days.strftime("%Y-%m-%d").tolist() == ["2023-12-31", "2024-01-01", "2024-02-29"]


@pytest.mark.parametrize("days", [UNIX, [20240531, 20240601]])
def test_numbers_that_look_like_dates_are_pointed_out(shell, caplog, days):
    imported(log := paradox(days, "sent").assign(user=12345678, price=12.05))
    assert caplog.text.count("looks like dates") == 1
    log.to_csv("log.csv", index=False)
    words = "--variants", "A,B", "--results", "log.csv"
    assert answer(shell.new(*words, *shell.suggested(caplog.text, "--column"))) == ("A", True)


def test_a_format_settles_the_order_of_day_and_month():
    log = pd.DataFrame({"arm": ["A", "B"], "value": 1, "date": ["01/02/2024", "01/03/2024"]})
    history = imported(log, date_format="%d/%m/%Y").history()
    assert history["dated"].tolist() == ["2024-02-01T00:00:00", "2024-03-01T00:00:00"]


def test_dates_under_an_unusual_heading_are_pointed_out(shell, caplog):
    paradox(DAYS, "when sent").sample(frac=1, random_state=0).to_csv("log.csv", index=False)
    words = "--variants", "A,B", "--results", "log.csv"
    shell.new(*words)
    assert answer(shell.new(*words, *shell.suggested(caplog.text, "--column"))) == ("A", True)


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("day", [1, 2]),
        ("day", ["Monday", "Tuesday"]),
        ("time", ["2:05 PM", "9:30 AM"]),
        ("day", ["Day 1", "Day 2"]),
        ("time", [45443, 45444]),
        ("time", [240531, 240601]),
        ("time", [12.05, 13.06]),
        ("timestamp", [123456, 987654]),
        ("time", [10**9, 3 * 10**9]),
        ("time", ["1.5 h", "2000 s"]),
    ],
)
def test_a_column_that_does_not_look_like_dates_is_just_a_tag(heading, cells, caplog):
    assert answer(imported(paradox(cells, heading))) == ("B", True)
    assert f"tags: {heading!r}" in caplog.text


def test_dates_that_are_named_as_a_tag_are_not_used():
    assert answer(imported(paradox(DAYS), columns={"tag": "date"})) == ("B", True)


def test_stored_tags_that_are_no_dates_still_give_a_verdict():
    study = imported([("A", 1), ("B", 0)])
    for text in ("31. Mai 2024", "2024-05-31", None, 7.5, "99/99/99"):
        study.observe("A", 1, tags={"date": text})
    assert study.recommend().action == "A"


def test_each_import_may_have_its_own_heading_and_order():
    imports = [
        [{"date": "13/05/2024"}, {"date": "14/05/2024"}, {"date": "15/05/2024"}],
        [{"date": "05/12/2024"}, {"date": "05/16/2024"}],
        [{"Timestamp": "2024-05-17"}, {"Timestamp": "?"}],
    ]
    tags = np.array([tag for each in imports for tag in each])
    times = dated(
        Results(times=np.repeat([1.0, 2, 3], [3, 2, 2]), tags=tags, asked=np.zeros(7, bool))
    )
    assert pd.to_datetime(times[:6], unit="s").strftime("%d.%m").tolist() == [
        f"{day}.05" for day in (13, 14, 15, 12, 16, 17)
    ]
    assert times[6] == 3


def test_rows_with_no_date_are_counted(caplog):
    imported(pd.DataFrame({"arm": "A", "value": 1, "date": ["2024-05-31", "", "n/a"]}))
    assert "2 rows with no date" in caplog.text
