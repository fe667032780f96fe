"""Tables on their way into a study and out of it."""

import csv
import os
import subprocess
import sys

import openpyxl
import pandas as pd
import pytest
from support import CASES

import manyarms as ma
from manyarms import continuous, dueling, linear

SCREEN = CASES / "screen_with_outcome.csv"


def lab():
    return ma.Study.create(None, linear.Arms.read(SCREEN, outcome="yield"))


def resave(path, change, separator=","):
    with open(path, encoding="utf-8-sig") as file:  # noqa: PTH123
        rows = list(csv.DictReader(file))
    for row in rows:
        row |= change(row)
    pd.DataFrame(rows).to_csv(path, index=False, sep=separator)


def test_a_sheet_comes_back_half_filled_in_twice(cli, tmp_path, caplog):
    assert "starts from 5 results" in cli("new", "--arms", SCREEN, "--outcome", "yield")
    tickets = cli("ask", "-n", 4, "--sheet", "next.csv", "--json")
    assert all(list(each["conditions"]) == ["heat", "time", "solvent"] for each in tickets)
    header = (tmp_path / "next.csv").read_text().split()[0]
    assert header == "ticket,arm,heat,time,solvent,value,study"
    resave("next.csv", lambda row: {"value": {"1": "61.257", "3": "7"}.get(row["ticket"], "")})
    assert cli("tell", "--sheet", "next.csv", "--json")["told"] == 2
    with pytest.raises(ma.InputError, match="ticket 2, which is still open"):
        cli("ask", "--sheet", "next.csv")
    values = {"1": "61,26", "2": "5,5", "3": "7,00", "4": "1,250"}
    resave("next.csv", lambda row: {"value": values[row["ticket"]], "who": "Al"}, ";")
    told = cli("tell", "--sheet", "next.csv", "--json")
    assert told == {"told": 2, "observed": 0, "skipped": 2, "pending": 0}
    assert "Skipped 2 rows" in caplog.text
    history = pd.DataFrame(cli("export", "--json"))[5:]
    assert history["value"].tolist() == [61.257, 7, 5.5, 1.25]
    assert history["who"].tolist()[2:] == ["Al", "Al"] and "heat" not in history
    assert "solvent=" in cli("ask", "--sheet", "next.csv")


def test_a_workbook_goes_out_and_comes_back(tmp_path):
    study = ma.Study.create(None, dueling.Items(["=1+1", "007", "茶"]))
    tickets = study.ask_sheet(tmp_path / "next.xlsx", 3)
    book = openpyxl.load_workbook(tmp_path / "next.xlsx")
    assert all(cell.data_type != "f" for row in book.active for cell in row)
    book.active["D2"], book.active["D3"], book.active["D4"] = 1, book.active["C3"].value, "Tie"
    if tickets[1].action[1] == "007":
        book.active["D3"] = 0
    book.save(tmp_path / "next.xlsx")
    assert study.tell_sheet(tmp_path / "next.xlsx").told == 3
    assert study.history()["value"].tolist() == [1, 0, 0.5]


def test_rounded_parameters_answer_their_ticket_and_changed_ones_do_not(tmp_path):
    box = continuous.Box({"heat": (20, 90), "rate": continuous.Log(1e-6, 1e-3)})
    study, path = ma.Study.create(None, box), tmp_path / "next.csv"
    first, second = study.ask_sheet(path, 2)
    resave(
        path, lambda row: {"heat": f"{float(row['heat']):.1f}", "rate": f"{float(row['rate']):.2E}"}
    )
    resave(path, lambda row: {"value": 3} | ({"heat": 91} if row["ticket"] == "2" else {}))
    with pytest.raises(ma.Conflict, match="line 3: ticket 2 asked for heat"):
        study.tell_sheet(path)
    assert study.result_count == 0
    resave(path, lambda row: {"heat": 50, "ticket": ""} if row["ticket"] == "2" else {})
    assert study.tell_sheet(path) == (1, 1, 0)
    assert study.history()["heat"].tolist() == [first.action["heat"], 50]
    assert study.pending() == [second]


def test_a_sheet_harms_no_file_and_a_failed_one_opens_no_ticket(tmp_path):
    study = lab()
    study.export(tmp_path / "out.csv")
    for path in (tmp_path / "out.csv", SCREEN, tmp_path / "absent" / "next.csv"):
        with pytest.raises(ma.InputError, match=r"exists|cannot write"):
            study.ask_sheet(path)
    assert study.pending() == []
    study.ask_sheet(tmp_path / "next.csv")
    with pytest.raises(ma.InputError, match="not an earlier export"):
        study.export(tmp_path / "next.csv")


@pytest.mark.parametrize("ending", ["csv", "tsv", "csv.gz", "xlsx", "parquet", "json", "jsonl"])
def test_an_export_is_skipped_at_home_and_observed_elsewhere(tmp_path, ending):
    names = ["Be brief; cite", "-10% off", " padded", "'=x"]
    study, other = (ma.Study.create(None, dueling.Items(names)) for _ in range(2))
    study.tell(study.ask().id, 0.25, tags={"voter": "007", "count": 3})
    study.observe(names[:2], 1)
    study.observe(names[2:], 0, tags={"voter": "@al"})
    path = tmp_path / f"out.{ending}"
    for _ in range(2):
        study.export(path)
        assert study.observe_many(path) == 0
    assert study.observe_many(study.history()) == 0
    assert other.observe_many(path) == 3
    kept = ["first", "second", "value", "time", "voter", "count"]
    pd.testing.assert_frame_equal(other.history()[kept], study.history()[kept])
    assert list(other.history()) == list(study.history())


def test_columns_are_named_and_the_rest_are_tags(cli, tmp_path):
    with pytest.raises(ma.InputError, match="--column arm=NAME --column value=NAME"):
        cli("new", "--arms", CASES / "ads.csv", "--results", CASES / "click_log.csv")
    columns = "--column", "arm=item_id", "--column", "value=click"
    cli("new", "--arms", CASES / "ads.csv", "--results", CASES / "click_log.csv", *columns)
    (tmp_path / "log.txt").write_text("item_id~click~voter~time\nred~1~v1~noon\n")
    cli("observe", "log.txt", *columns, "--separator", "~")
    rows = cli("export", "--json")
    assert (len(rows), rows[3]["voter"], rows[3]["time_"]) == (4, "v1", "noon")
    with pytest.raises(ma.InputError, match="give value one column"):
        cli("observe", "log.txt", *columns, "--column", "value=voter", "--separator", "~")


def test_totals_are_not_taken_for_single_results():
    study = ma.Study.create(None, linear.Arms(CASES / "ads.csv"))
    with pytest.raises(ma.InputError, match=r"line 2: count is '5000'.*--column trials=count"):
        study.observe_many(CASES / "ad_totals.csv")
    assert study.observe_many(CASES / "ad_totals.csv", columns={"trials": "count"}) == 10_005
    rows = study.history().set_index("arm")
    assert (rows["value"] * rows["count"]).to_dict() == {"red": 250, "green": 300, "blue": 1}
    assert study.observe_many(pd.DataFrame({"arm": "red", "value": [1, 0], "n": [2, 7]})) == 9


def test_trials_that_did_not_finish_are_left_out(cli, caplog):
    cli(
        "new",
        "--param",
        "rate=0.001:1:log",
        "--param",
        "decay=0,0.5",
        "--results",
        CASES / "trials.csv",
    )
    rows = cli("export", "--json")
    assert [(row["decay"], row["value"]) for row in rows] == [(0, 0.71), (0.5, 0.8), (0.5, 0.78)]
    assert "'PRUNED': line 4" in caplog.text and "'FAIL': line 5" in caplog.text


def test_a_row_outside_the_ranges_is_left_out(caplog):
    study = ma.Study.create(None, continuous.Box({"x": (0, 1)}), results=CASES / "old_range.csv")
    assert study.history()["x"].tolist() == [0.2, 0.5]
    assert "1 row outside the study's ranges: line 3" in caplog.text


def test_arms_are_known_by_their_conditions():
    study = lab()
    assert study.observe_many(SCREEN, columns={"value": "yield"}) == 5
    assert study.history()["arm"].tolist() == [0, 1, 2, 3, 3] * 2


def test_a_name_may_hold_a_comma(cli):
    cli("new", "--items", "a,b")
    assert cli("add", "Be brief, and kind", "c,d", "--json")["added"] == [
        "Be brief, and kind",
        "c",
        "d",
    ]
    assert cli("retire", "Be brief, and kind", "--json")["retired"] == ["Be brief, and kind"]


def test_asking_needs_no_pandas_and_prints_in_any_encoding(cli, tmp_path):
    (tmp_path / "arms.csv").write_text("name,heat\n茶,1\n水,2\n", encoding="utf-8")
    cli("new", "--arms", "arms.csv")
    code = (
        "import sys, manyarms.cli as c\ntry: c.main()\nfinally: assert 'pandas' not in sys.modules"
    )
    command = [sys.executable, "-c", code, "study", "ask", "s.db", "--available", "茶"]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert output.split() == [b"1", rb"\u8336", b"heat=1"]


def test_a_plot_finds_a_font_for_other_scripts(tmp_path):
    # Matplotlib warns of a missing letter. Of its own fonts, only STIX has this one.
    ma.rank([("の", "b", "の"), ("の", "b", "b")]).plot(tmp_path / "board.png")
    assert (tmp_path / "board.png").stat().st_size > 1000


def test_a_log_may_hold_truths_lists_and_tickets_of_its_own():
    study = ma.Study.create(None, linear.Arms(names=["a", "b"]))
    log = {"ticket": [71, 72], "arm": ["a", "b"], "value": [True, False], "seen": [[1], [2, 3]]}
    study.observe_many(pd.DataFrame(log | {"time": [5, 8]}))
    kept = study.history()[["value", "ticket_", "seen", "time_"]]
    assert kept.to_numpy().tolist() == [[1, 71, "[1]", 5], [0, 72, "[2, 3]", 8]]


def test_a_sheet_that_lost_its_study_column_is_still_told(tmp_path):
    study = lab()
    study.ask_sheet(tmp_path / "next.csv", 2)
    sheet = pd.read_csv(tmp_path / "next.csv").drop(columns="study").assign(value=5)
    assert study.tell_sheet(sheet).told == 2
    assert list(study.history()) == ["ticket", "arm", "value", "time", "id"]


def test_an_export_spares_a_workbook_to_which_a_sheet_was_added(tmp_path):
    study, path = lab(), tmp_path / "out.xlsx"
    study.export(path)
    book = openpyxl.load_workbook(path)
    book.create_sheet("Notes").append(["The second batch was cloudy"])
    book.save(path)
    with pytest.raises(ma.InputError, match="not an earlier export"):
        study.export(path)
