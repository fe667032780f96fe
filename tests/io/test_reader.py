"""What holds for every kind of table."""

import gzip
import subprocess
import sys

import pandas as pd
import pytest
from support import CASES

import manyarms as ma
from manyarms import dueling, linear
from manyarms.io.rows import find_separator

VOTES = pd.DataFrame({"left": ["007", "NA"], "right": ["NA", "é"], "score": [1, 0.5]})
ARMS = pd.DataFrame({"name": ["007", "NA"], "dose": [1, 2.5]})
MATRIX = pd.DataFrame({"item": ["a", "b"], "a": [0.5, 0.25], "b": [0.75, 0.5]})
RESULTS = pd.DataFrame({"arm": ["NA", "007"], "value": [1 / 4, -3]})


def saved(frame, path):
    if path.suffix == ".xlsx":
        frame.to_excel(path, index=False, startrow=2, startcol=1)
    elif path.suffix == ".parquet":
        frame.to_parquet(path)
    elif ".jsonl" in path.suffixes:
        frame.to_json(path, orient="records", lines=True)
    else:
        frame.to_csv(path, index=False, sep="~" if path.suffix == ".txt" else ",")
    return path


@pytest.mark.parametrize(
    "ending", ["xlsx", "parquet", "csv.gz", "csv.bz2", "csv.xz", "zip", "jsonl", "jsonl.gz", "txt"]
)
def test_every_format_is_read_wherever_a_table_is(tmp_path, ending):
    path, options = tmp_path / f"table.{ending}", {"separator": "~"} if ending == "txt" else {}
    votes = ma.read_votes(saved(VOTES, path), **options)
    assert (votes.names, votes.scores.tolist()) == (("007", "NA", "é"), [1, 0.5])
    matrix = dueling.PreferenceMatrix.read(saved(MATRIX, path), **options)
    assert (matrix.names, matrix.matrix[0, 1]) == (("a", "b"), 0.75)
    arms = linear.Arms.read(saved(ARMS, path), **options)
    assert (arms.names, arms.features.tolist()) == (("007", "NA"), [[1], [2.5]])


@pytest.mark.parametrize("ending", ["xlsx", "parquet", "csv.gz", "csv.xz", "zip"])
def test_a_damaged_file_is_named(tmp_path, ending):
    path = saved(VOTES, tmp_path / f"votes.{ending}")
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(ma.InputError, match=f"votes.{ending}: cannot read the file: it is not"):
        ma.read_votes(path)


def test_a_missing_package_is_named(tmp_path, monkeypatch):
    path = saved(VOTES, tmp_path / "votes.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(ma.InputError, match="needs the parquet extra"):
        ma.read_votes(path)


def test_a_packed_file_is_held_to_the_same_limits(tmp_path):
    (tmp_path / "zeros.csv.gz").write_bytes(gzip.compress(bytes(2**22)))
    with pytest.raises(ma.InputError, match="not utf-8 text"):
        linear.Arms.read(tmp_path / "zeros.csv.gz")


@pytest.mark.parametrize(
    ("text", "mark"),
    [
        ((CASES / "semicolon_minimal.csv").read_text(), ","),
        ("first,second,value\n" + "Be brief; cite,x,1\n" * 60, ","),
        ('a;b\n"1,2,3";"x,\ny,z"\n"4,5,6";z', ";"),
        ("1,5;2,5\n3,5;4,5", ";"),
        ("Prices, May\nBy us, for you\nname;x\na;1,5\nb;2,5", ";"),
        ("a\tb\nx, y; z\tw | v\n", "\t"),
        ("a b winner\nx y a", " "),
        ("name\nBe brief\nBe kind", ","),
    ],
)
def test_the_separator_is_not_one_within_the_cells(text, mark):
    assert find_separator(text) == mark


@pytest.mark.parametrize("mark", ["\t", ","])
@pytest.mark.parametrize("last", ['ant,bee,six inches"', 'ant,bee",x'])
def test_stray_quotation_marks_do_not_swallow_rows(tmp_path, mark, last):
    rows = ["winner,loser,note", "ant,bee,x", 'ant,bee,"best', "bee,ant,x", "ant,bee,x", last]
    (tmp_path / "votes.txt").write_text("\n".join(rows).replace(",", mark))
    with pytest.raises(ma.InputError, match=r"line 3: the quotation marks.*line 6"):
        ma.read_votes(tmp_path / "votes.txt")


def test_an_answer_of_several_lines_is_one_cell(tmp_path):
    text = 'winner,loser,answer\nant,bee,"Well\nred, green, blue\none, two, three"\nbee,ant,x'
    (tmp_path / "votes.csv").write_text(text)
    assert len(ma.read_votes(tmp_path / "votes.csv").scores) == 2


def test_any_names_come_back_from_an_export(tmp_path):
    names = ["Be brief; cite", "-10% off", "+1", "@home", "'=quoted", 'a "b", c', "x|y\tz", "'tis"]
    results = [((names[0], name), 1) for name in names[1:]]
    study = ma.Study.create(None, dueling.Items(names), dueling.RoundRobin(), results=results)
    study.export(tmp_path / "out.csv")
    assert set(ma.read_votes(tmp_path / "out.csv").names) == set(names)


def test_text_is_read_without_pandas():
    code = (
        "import sys, manyarms as ma; ma.read_votes(sys.argv[1]); "
        "ma.linear.Arms.read(sys.argv[2]); assert 'pandas' not in sys.modules"
    )
    files = CASES / "semicolon_minimal.csv", CASES / "ads.csv"
    subprocess.run([sys.executable, "-c", code, *files], check=True)


def test_a_workbook_whose_table_goes_on_in_another_sheet_is_refused(tmp_path, caplog):
    def book(**sheets):
        with pd.ExcelWriter(tmp_path / "votes.xlsx") as writer:
            for row, (name, frame) in enumerate(sheets.items()):
                frame.to_excel(writer, sheet_name=name, index=False, startrow=row)
        return tmp_path / "votes.xlsx"

    assert len(ma.read_votes(book(May=VOTES, Key=ARMS)).scores) == 2
    assert "only the sheet 'May'" in caplog.text
    cover = pd.DataFrame({"Exported from the survey": ["May 2024"]})
    assert len(ma.read_votes(book(About=cover, May=VOTES)).scores) == 2
    with pytest.raises(ma.InputError, match=r"votes\.xlsx: the sheets 'May' and 'June'"):
        ma.read_votes(book(May=VOTES, Key=ARMS, June=VOTES.assign(note="late")))
