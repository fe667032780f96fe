import numpy as np
import pandas as pd
import pytest
from support import CASES, shared

import manyarms as ma
from manyarms.linear import Arms

MENU = "id,name,colour,price\n1,tea,red,1.5\n2,NA,green,2\n3,007x,red,4\n"


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "arms.csv").write_text(text)
        return Arms.read(tmp_path / "arms.csv", **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        MENU,
        MENU.replace(",", ";").replace(".", ","),
        "Our oracle\n\n" + MENU.replace("\n", "\r\n\r\n") + "Source: the kitchen\n",
        "".join(f",{line},\n" for line in MENU.splitlines()),
        MENU.replace("id,", ","),
        MENU.replace("\n1,", "\n1.0,").replace("green", "\N{FULLWIDTH LATIN SMALL LETTER G}reen"),
        MENU.replace("price", "price,sales"),
    ],
)
def test_numbers_are_kept_and_text_is_one_hot(read, text):
    arms = read(text)
    assert arms.names == ("tea", "NA", "007x")
    assert arms.feature_names == ("colour=green", "colour=red", "price")
    assert arms.features.tolist() == [[0, 1, 1.5], [1, 0, 2], [0, 1, 4]]


def test_options_choose_the_columns(read):
    assert read(MENU, features="PRICE").features.tolist() == [[1.5], [2], [4]]
    assert read(MENU, ignore=["colour"], categorical="price").features.tolist() == [
        *np.eye(3).tolist()
    ]
    assert read(MENU, names="id").names == ("1", "2", "3")


def test_a_column_that_counts_is_a_feature_unless_its_heading_says_otherwise(read):
    assert read("dose,x\n1,5\n2,7\n3,6\n").dimension == 2
    numbered = read("Entry,x\n1,5\n2,7\n3,6\n")
    assert (numbered.dimension, numbered.name(0)) == (1, "1")


def test_a_header_is_optional(read, tmp_path):
    assert read("a,1,2\nb,3,4\n").features.tolist() == [[1, 2], [3, 4]]
    assert Arms(tmp_path / "arms.csv").names == ("a", "b")


def test_arms_with_only_names_share_nothing(read):
    assert read("name\na\nb\n").features.tolist() == [[1, 0], [0, 1]]


def test_a_frame_gives_its_index_as_names_and_keeps_its_categories():
    frame = pd.DataFrame(
        {"x": [0.1, 1e-17, 3], "on": [True, False, True], "lot": pd.Categorical([7, 7, 9])},
        index=["a", "b", "c"],
    )
    arms = Arms.from_frame(frame)
    assert arms.names == ("a", "b", "c")
    assert arms.features.tolist() == [[0.1, 0, 1, 1, 0], [1e-17, 1, 0, 1, 0], [3, 0, 1, 0, 1]]
    with pytest.raises(ma.InputError, match="row b: x is empty"):
        Arms.from_frame(frame.assign(x=[1, np.nan, 2]))


def test_reaction_table():
    path = shared("linear/direct_arylation.csv")
    options = {"ignore": "yield", "categorical": ["Concentration", "Temp_C"]}
    arms = Arms.read(path, **options)
    assert (arms.features.shape, arms.names) == ((1728, 26), None)
    assert arms.design.rank == arms.augmented.design.rank == 22
    twin = Arms.from_frame(pd.read_csv(path), **options)
    np.testing.assert_array_equal(twin.features, arms.features)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (MENU.replace("1.5", "1.5x"), {}, "arms.csv: line 2: price is '1.5x'"),
        (MENU.replace("1.5", ""), {}, "line 2: price is empty"),
        (MENU.replace("1.5", "inf"), {}, "is 'inf', not a finite number"),
        (MENU.replace("price", "Yield (%)"), {}, "looks like an outcome.*--outcome"),
        (MENU.replace("1.5", "dry"), {"outcome": "price"}, "line 2: price is 'dry'"),
        (MENU.replace("1.5", "1,5"), {}, "line 2 has 5 cells"),
        (MENU, {"ignore": "prize"}, "did you mean 'price'"),
        (MENU, {"names": "colour"}, "'red' is used 2 times"),
        (MENU.replace("tea", "NA"), {}, "'NA' is used 2 times"),
        (MENU + "4,cocoa,Red,1\n", {}, "both 'red' and 'Red'"),
        (MENU.replace(",4", ',"4,000"'), {}, "line 4.*'4,000', where the mark could be"),
        ("a;b\n1,5;4.000\n2;3\n", {}, "line 2.*'4.000', where the mark could be"),
        ("a,b\n1,5 kg\n2,7 kg\n", {}, "line 2: b is '5 kg'"),
        ("a,b\nx,1\ny,2\nTotal,3\n", {}, "line 4 is a row of totals"),
        ("a,b\n", {}, "a header and no rows"),
        ("0,1,2\n4,5,6\n", {}, "could be a header or data"),
    ],
)
def test_bad_tables_are_explained(read, text, options, message):
    with pytest.raises(ma.InputError, match=message):
        read(text, **options)


@pytest.mark.parametrize("mark", [" ", "\N{NARROW NO-BREAK SPACE}", "'"])
def test_thousands_that_cannot_be_decimals_are_read(read, mark):
    arms = read(f"name;price\na;1{mark}200\nb;2{mark}400,5\nc;1{mark}000{mark}000\n")
    assert arms.features.ravel().tolist() == [1200, 2400.5, 10**6]


def test_an_outcome_gives_results_and_repeated_rows_are_one_arm():
    path = CASES / "screen_with_outcome.csv"
    for arms in (
        Arms.read(path, outcome="yield"),
        Arms.from_frame(pd.read_csv(path), outcome="Yield"),
    ):
        assert arms.feature_names == ("heat", "time", "solvent=oil", "solvent=water")
        assert arms.results == [("0", 11), ("1", 35), ("2", 18), ("3", 62), ("3", 58)]
        assert arms.conditions[[0, 4]].tolist() == [["heat", "time", "solvent"], [40, 2, "oil"]]
    assert Arms.read(path, features=["heat", "yield"]).dimension == 2


def test_rows_with_no_outcome_yet_are_still_arms(read):
    arms = read("run,variant,yield,notes\n1,A,3,\n2,B,,\n3,A,4,again\n4,C,NA,\n", outcome="yield")
    assert (arms.names, arms.results) == (("A", "B", "C"), [("A", 3), ("A", 4)])
    assert read("name,yield\na,1\nb,2\nc\nd,\n", outcome="yield").names == tuple("abcd")


def test_a_blank_is_a_level():
    arms = Arms.read(CASES / "screen_with_blank.csv", outcome="yield")
    assert arms.features.tolist() == [[0, 1, 0, 1], [0, 1, 1, 0], [1, 0, 0, 1], [1, 0, 1, 0]]
    assert arms.feature_names[2] == "additive=(blank)"


def test_one_column_of_names_is_not_split(read):
    names = ("Be brief", "Be kind", "Cite; quote")
    assert read("\n".join(["name", *names])).names == names
