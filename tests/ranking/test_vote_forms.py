"""Forms of file that votes come in."""

import pandas as pd
import pytest
from support import CASES

import manyarms as ma

CODECS = {"first": ["codec_type1", "codec_level1"], "second": ["codec_type2", "codec_level2"]}
RATERS = {"winner": ["rater1", "rater2", "rater3"]}
CODES = {1: "first", 2: "second"}


@pytest.mark.parametrize(
    ("name", "options", "votes", "scores"),
    [
        ("semicolon_minimal.csv", {}, 4, {"ant": 0.549}),
        ("survey_ids_and_invalid.csv", {}, 10, {"Bike lanes": 1.376}),
        ("two_column_names.csv", {"columns": CODECS}, 12, {"orig 0": 1.409, "zip 9": -1.501}),
        (
            "two_verdicts_a_row.jsonl",
            {"columns": {"winner": ["g1_winner", "g2_winner"]}},
            12,
            {"bee": 0.168},
        ),
        (
            "pair_in_one_field.json",
            {"columns": RATERS, "split": "_", "outcomes": CODES | {0: "tie"}},
            12,
            {"ant": 0.554, "bee": 0.251, "cat": -0.805},
        ),
        ("score_in_one_cell.csv", {}, 5, {"Reds": 1.026}),
        ("is_a_selected.csv", {}, 4, {"sharp": 0.549}),
        ("fractional_weights.csv", {}, 2, {"ant": 0.549}),
        ("score_is_a_code.csv", {"outcomes": CODES | {3: "tie"}}, 4, {"bee": 0.255}),
    ],
)
def test_scores_of_each_form(name, options, votes, scores):
    path = CASES / name
    frame = (
        pd.read_csv(path) if path.suffix == ".csv" else pd.read_json(path, lines="jsonl" in name)
    )
    for source in (path, frame):
        board = ma.rank(source, prior=False, **options)
        found = board.table.set_index("name")["score"]
        assert board.comparisons == votes
        assert found[list(scores)].to_dict() == pytest.approx(scores, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("two_column_names.csv", {}, "--column first=codec_type1 --column first=codec_level1"),
        ("two_verdicts_a_row.jsonl", {}, "--column winner=NAME.*each verdict"),
        ("pair_in_one_field.json", {"columns": RATERS}, "pair is 'ant_bee'.*--split"),
        ("score_is_a_code.csv", {}, "line 2: score is '2'.*--outcome 1=first"),
        ("is_a_selected.csv", {"where": {"condition_A": "sharq"}}, "did you mean 'sharp'"),
        ("fractional_weights.csv", {"columns": {"count": ["weight", "loser"]}}, "one column"),
    ],
)
def test_a_refusal_names_the_option(name, options, message):
    with pytest.raises(ma.InputError, match=message):
        ma.read_votes(CASES / name, **options)


def rows(text):
    return [line.split(",") for line in text.split("\n")]


@pytest.mark.parametrize("dash", ["-", " - ", ":", "\N{EN DASH}", "\N{MINUS SIGN}", "\N{EM DASH}"])
@pytest.mark.parametrize("heading", ["score", "result", "FT"])
def test_a_score_in_one_cell_may_have_any_dash(heading, dash):
    text = f"home,away,HT,{heading}\nx,y,0-1,2-1\nx,y,0-0,9-10\ny,x,1-0,3-3".replace("-", dash)
    assert ma.read_votes(rows(text)).scores.tolist() == [1, 0, 0.5]


def test_a_filter_drops_rows_before_they_are_judged():
    table = rows(
        "match,winner,judge,turn\nx vs y,x,us,1\nbroken,?,bot,1\ny VS. z,z,you,1.0\nq v r,q,us,2"
    )
    votes = ma.read_votes(table, where={"Judge": ["us", "you"], "turn": 1}, extra=["judge"])
    assert (votes.names, votes.scores.tolist()) == (("x", "y", "z"), [1, 0])
    assert votes.extra["judge"].cells == ["us", "you"]


def test_a_rater_may_leave_a_row_blank():
    table = rows("a,b,b_won,b_won_too,prompt\nx,y,yes,,p\ny,x,0,1,q")
    votes = ma.read_votes(table, columns={"second_won": ["b_won", "b_won_too"]}, extra=["prompt"])
    assert (votes.scores.tolist(), votes.extra["prompt"].cells) == ([0, 1, 0], ["p", "q", "q"])


def test_texts_name_items_only_where_each_id_has_one():
    header = "left_id,right_id,left_text,right_text,winner\n"
    votes = ma.read_votes(rows(header + "7,8,Parks,Pools,8\n8,9,Pools,Parks,Pools"))
    assert (votes.names, votes.scores.tolist()) == (("Parks (7)", "Pools", "Parks (9)"), [0, 1])
    assert ma.read_votes(rows(header + "7,8,Hi,Yo,8\n7,8,Hello,Hey,7")).names == ("7", "8")


def test_weights_with_three_decimals_are_not_thousands():
    assert ma.read_votes(rows("winner,loser,n\nx,y,1.500\ny,x,0.250")).counts.tolist() == [
        1.5,
        0.25,
    ]
    with pytest.raises(ma.InputError, match="decimals or thousands"):
        ma.read_votes(rows("winner,loser,weight\nx,y,1.500\ny,x,2.250"))
    with pytest.raises(ma.InputError, match="whole votes"):
        ma.read_votes(CASES / "fractional_weights.csv").results()
