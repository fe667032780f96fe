"""What an export or a sheet holds, and what writing one may replace."""

import csv
import errno
import json
import os
import stat
import sys
import tempfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import manyarms as ma
from manyarms import continuous, dueling, linear
from manyarms.study.log.tags import OWN_COLUMNS

pytestmark = pytest.mark.usefixtures("interpreted")
posix = pytest.mark.skipif(sys.platform == "win32", reason="modes and links")
ARMS = linear.Arms(names=["A", "B"])
ENDINGS = ["csv", "tsv", "csv.gz", "xlsx", "parquet", "json", "jsonl"]
LONG = 1234567890123456789

PIECES = [*" \t\r\n\"',;|=+-@#\\.0_\0\x1b\x85\xa0\u2028\ufeff\uffff", "e\u0301", "12", "1e5", "a"]
WORDS = ["nan", "NA", "True", "#N/A", "#DIV/0!", "_x000D_", "total", "failed", "2024-05-31", "007"]
WORDS += ["31/05/2024", "1,5", "1.200", "pending"]
TEXTS = st.text(max_size=8) | st.lists(st.sampled_from(PIECES + WORDS), max_size=4).map("".join)
VALUES = TEXTS | st.integers() | st.integers(-(10**30), 10**30) | st.booleans()
HEADINGS = TEXTS.filter(lambda name: name.strip() and name.casefold() not in (*OWN_COLUMNS, "arm"))
HEADINGS |= st.sampled_from(["failure", "verbatim", "n", "date", "state", "probability_", "Value!"])


def stored(study):
    results = study._journal.current().ledger().results()
    tags = [sorted((each or {}).items()) for each in results.tags]
    return repr([results.names.tolist(), tags])


@pytest.mark.parametrize("ending", ENDINGS)
@settings(max_examples=int(os.environ.get("EXAMPLES", 25)))
@given(
    names=st.lists(TEXTS.filter(bool), min_size=2, max_size=2, unique=True),
    tags=st.lists(st.dictionaries(HEADINGS, VALUES, max_size=2), min_size=2, max_size=2),
)
@example(names=["a", " a"], tags=[{"user": LONG, "n": 3}, {"note": "ok\r=1+1"}])
@example(names=["a", "b"], tags=[{"probability_": "x", "date": "soon"}, {"date": 20240531}])
@example(names=["a", "b"], tags=[{"a b": 1, "ab": 2}, {"study ": 3}])
@example(names=["12", "#N/A"], tags=[{"user": "12", "a ": ""}, {"user": -LONG, "b": "1,5"}])
def test_names_and_tags_come_back_unchanged_or_the_row_is_named(ending, names, tags):
    study, other = (ma.Study.create(None, linear.Arms(names=names), linear.LinTS()) for _ in "12")
    for name, own in zip(names, tags, strict=True):
        study.observe(name, 1.234, tags=own)
    with tempfile.TemporaryDirectory() as folder:
        try:
            study.export(path := Path(folder, f"out.{ending}"))
        except ma.InputError as error:
            assert str(error).startswith(("row 1 ", "row 2 ")) and not path.exists()
            assert "cannot hold" not in str(error) or ending in ("csv", "tsv", "csv.gz", "xlsx")
            return
        assert (other.observe_many(path), study.observe_many(path)) == (2, 0)
    assert stored(other) == stored(study)


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_choices_items_and_categories_come_back_unchanged(tmp_path, ending):
    texts = [" a", "a", "12", "b\r=1"]
    for space, results in (
        (continuous.Box({"x": texts}), [({"x": text}, 1) for text in texts]),
        (dueling.Items(texts), [(texts[:2], 1), (texts[2:], 0)]),
        (linear.ContextArms(["A"], categories=["c"]), [("A", 1, {"c": text}) for text in texts]),
    ):
        study = ma.Study.create(None, space, results=results)
        study.export(path := tmp_path / f"{space.family}.{ending}")
        other = ma.Study.create(None, space, results=path)
        pd.testing.assert_frame_equal(other.history(), study.history())
        assert study.observe_many(path) == other.observe_many(path) == 0


def test_long_numbers_stay_whole_where_a_row_lacks_the_tag(place, tmp_path):
    study = ma.Study.create(place, ARMS)
    for tags in ({"user": LONG, "seat": 1}, None, {"user": LONG + 1, "seat": 2}):
        study.observe("A", 1, tags=tags)
    history = ma.Study.open(place).history()
    assert history["user"].tolist() == [LONG, None, LONG + 1]
    assert repr(history["seat"].dropna().tolist()) == "[1, 2]"
    study.export(tmp_path / "out.csv"), study.export(tmp_path / "out.xlsx")
    for read, name in ((pd.read_csv, "out.csv"), (pd.read_excel, "out.xlsx")):
        assert read(tmp_path / name, dtype=str)["user"][2] == str(LONG + 1)
    assert stored(ma.Study.create(None, ARMS, results=history)) == stored(study)


def test_a_carriage_return_splits_no_row(cli, tmp_path):
    cli("new", "--variants", "A,B"), cli("ask"), cli("tell", 1, 1, "--tag", "note=ok\r=1+1")
    cli("export", "out.csv")
    (tmp_path / "piped.csv").write_bytes(cli("export").encode())
    for name in ("out.csv", "piped.csv"):
        with (tmp_path / name).open(newline="") as file:
            assert [row["note"] for row in csv.DictReader(file)] == ["ok\r=1+1"]


@pytest.mark.parametrize(
    "text", ["\uffff", "\x1b[31mred", "x" * 40_000], ids=["ffff", "red", "long"]
)
def test_what_a_workbook_cannot_hold_is_refused_and_the_suggested_format_holds_it(tmp_path, text):
    study = ma.Study.create(None, ARMS, results=[("A", 1)])
    study.observe("B", 1, tags={"note": text})
    with pytest.raises(ma.InputError, match=r"row 2 has .* under 'note'.*\.jsonl"):
        study.export(tmp_path / "out.xlsx")
    with pytest.raises(ma.InputError, match=r"row 1 has .* under 'note'"):
        study.ask_sheet(tmp_path / "next.xlsx", tags={"note": text})
    assert not any(tmp_path.iterdir()) and study.pending() == []
    study.export(tmp_path / "out.jsonl")
    assert json.loads((tmp_path / "out.jsonl").read_text().split("\n")[1])["note"] == text


def test_a_cell_that_someone_changed_in_an_export_is_read_as_it_stands(tmp_path):
    study = ma.Study.create(None, ARMS)
    study.observe("A", 1, tags={"lot": "12", "by": " Al"}), study.export(tmp_path / "out.csv")
    changed = pd.read_csv(tmp_path / "out.csv").assign(lot=13)
    history = ma.Study.create(None, ARMS, results=changed).history()
    assert history[["lot", "by"]].to_numpy().tolist() == [[13, " Al"]]
    with pytest.raises(ma.InputError, match="row 0: the cell under verbatim is damaged; empty it"):
        ma.Study.create(None, ARMS, results=changed.assign(verbatim="{"))
    assert ma.Study.create(None, ARMS, results=changed.assign(verbatim="")).result_count == 1


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet", "jsonl"])
def test_failed_trials_go_out_with_their_conditions_and_come_back(place, tmp_path, ending):
    box = continuous.Box({"heat": (20, 90)})
    study, path = ma.Study.create(place, box), tmp_path / f"out.{ending}"
    tickets = study.ask_many(4, tags={"failure": "a tag"})
    study.fail(1, "it boiled over\n"), study.tell(2, 5), study.tell(3, 6), study.fail(3)
    study.fail(4), study.retract(4)
    study.export(path), study.export(path)
    expected = [[tickets[0].action["heat"], "it boiled over\n"], [tickets[2].action["heat"], ""]]
    other = ma.Study.create(None, box, results=path)
    for each in (study, other):
        assert each.observe_many(path) == 0 and each.history()["value"].tolist() == [5]
        assert each.failures()["heat"].tolist() == pytest.approx([heat for heat, _ in expected])
        assert each.failures()["reason"].tolist() == [reason for _, reason in expected]
        assert each.failures()["failure"].tolist() == ["a tag"] * 2
    assert other.ask().id == 1 and study.failures(last=1)["id"].tolist() == [3]


def test_the_command_line_shows_a_failed_trial(cli, tmp_path):
    (tmp_path / "arms.csv").write_text("name,heat\nmild,20\nhot,85\n")
    cli("new", "--arms", "arms.csv"), cli("ask", "--available", "hot")
    cli("fail", 1, "it boiled\x1b[2J over")
    (line,) = [line for line in cli("status").splitlines() if "boiled" in line]
    assert line.split()[:3] == ["1", "hot", "85"] and r"it boiled\x1b[2J over" in line
    assert cli("status", "--json")["failures"][0]["heat"] == 85
    assert cli("export", "--json")[0]["failure"] == "it boiled\x1b[2J over"


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_an_export_with_a_failure_can_be_ranked_or_evaluated(tmp_path, ending, caplog):
    duels = ma.Study.create(None, dueling.Items(["a", "b"]), results=[(("a", "b"), 1)] * 3)
    duels.fail(duels.ask(), "timeout"), duels.export(path := tmp_path / f"duels.{ending}")
    pd.testing.assert_frame_equal(ma.rank(path).table, ma.rank(duels.history()).table)
    assert "Left out 1 failed trial" in caplog.text

    arms = ma.Study.create(None, linear.ContextArms(["A", "B"], numbers=["age"]))
    for age in range(12):
        arms.tell(arms.ask({"age": age}), age % 2)
    arms.fail(12), arms.export(path := tmp_path / f"arms.{ending}")
    assert str(ma.evaluate(path, "A")) == str(ma.evaluate(arms.history(), "A"))


@pytest.mark.parametrize("whose", ["own", "another study's"])
@pytest.mark.parametrize("added", [{"time": "noon"}, {"time": "2024-05-31", "id": 71}])
def test_an_export_spares_a_filled_in_sheet(place, tmp_path, added, whose):
    study, path = ma.Study.create(place, ARMS), tmp_path / "next.csv"
    (study if whose == "own" else ma.Study.create(None, ARMS)).ask_sheet(path, 2)
    pd.read_csv(path).assign(value=5, **added).to_csv(path, index=False)
    before = path.read_bytes()
    with pytest.raises(ma.InputError, match="not an earlier export"):
        study.export(path)
    assert path.read_bytes() == before


def test_an_export_spares_results_that_only_the_earlier_one_has(place, tmp_path):
    study, path = ma.Study.create(place, ARMS, results=[("A", 1)]), tmp_path / "out.csv"
    study.backup(tmp_path / "copy.db"), study.observe("B", 2), study.export(path)
    restored = ma.Study.open(tmp_path / "copy.db")
    with pytest.raises(ma.InputError, match="does not hold; observe it first"):
        restored.export(path)
    assert restored.observe_many(path) == 1
    restored.amend(-1, 3), restored.export(path)
    assert pd.read_csv(path)["value"].tolist() == [3, 2]


def test_a_new_sheet_spares_values_that_came_after_their_tickets_expired(place, tmp_path):
    study, path = ma.Study.create(place, ARMS), tmp_path / "next.csv"
    study.ask_sheet(path, 2), study.expire(0, value=0)
    pd.read_csv(path).assign(value=[5, None]).to_csv(path, index=False)
    with pytest.raises(ma.InputError, match="does not hold; tell the sheet first"):
        study.ask_sheet(path)
    study.tell_sheet(path), study.ask_sheet(path)
    assert study.history()["value"].tolist() == [5, 0]


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_an_export_goes_to_the_target_of_a_link_and_keeps_its_mode(place, tmp_path, mode):
    study, link, target = ma.Study.create(place, ARMS), tmp_path / "out.csv", tmp_path / "a/b.csv"
    target.parent.mkdir(), link.symlink_to(target)
    study.export(link), target.chmod(mode)
    if os.geteuid() == 0:
        os.chown(target, 1, 2)
    before = target.stat()
    study.observe("A", 1), study.export(link)
    assert link.is_symlink() and len(pd.read_csv(target)) == 1
    after = target.stat()
    assert (stat.S_IMODE(after.st_mode), after.st_uid, after.st_gid) == (mode, *before[4:6])


@posix
def test_an_export_does_not_replace_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "out.csv")
    with pytest.raises(ma.InputError, match="not an ordinary file"):
        ma.Study.create(None, ARMS).export(tmp_path / "out.csv")


@pytest.mark.parametrize("step", ["to_csv", "fsync"])
def test_a_sheet_on_a_full_disk_changes_nothing(place, tmp_path, monkeypatch, step):
    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    study, twin = (ma.Study.create(each, ARMS) for each in (place, None))
    (folder := tmp_path / "sheets").mkdir()
    with monkeypatch.context() as patch, pytest.raises(ma.InputError, match="No space left"):
        patch.setattr(pd.DataFrame if step == "to_csv" else os, step, full)
        study.ask_sheet(folder / "next.csv", 3)
    assert study._journal.store.last_number() == 0 and not any(folder.iterdir())
    assert study.ask_many(3) == twin.ask_many(3)


def test_a_sheet_is_not_left_behind_when_the_store_is_full(tmp_path):
    study = ma.Study.create(tmp_path / "s.db", ARMS, linear.LinTS())
    study._journal.store.run("PRAGMA max_page_count = 1")
    with pytest.raises(ma.StorageError, match="disk is full"):
        study.ask_sheet(tmp_path / "next.csv", 900)
    assert study.pending() == [] and not (tmp_path / "next.csv").exists()


def test_no_file_is_moved_out_of_a_private_folder(tmp_path, monkeypatch):
    """On Windows, such a file would keep the folder's access list."""
    modes, mkdir = [], os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, mode=0o777: modes.append(mode) or mkdir(path))
    study = ma.Study.create(tmp_path / "s.db", ARMS)
    study.export(tmp_path / "out.csv"), study.ask_sheet(tmp_path / "next.csv")
    assert modes == [0o777] * 3


def test_a_text_like_an_error_stays_text_in_a_workbook(tmp_path):
    study = ma.Study.create(None, ARMS)
    study.observe("A", 1, tags={"note": "#N/A"}), study.export(tmp_path / "out.xlsx")
    assert openpyxl.load_workbook(tmp_path / "out.xlsx").active["F2"].data_type == "s"
