"""A file of another kind is refused as what it is."""

import pickle

import pandas as pd
import pytest
from support import CASES

import manyarms as ma
from manyarms import dueling, linear

ARMS = linear.Arms(names=["A", "B"])
AB = "--variants", "A,B", "--results"
READERS = [
    ma.rank,
    linear.Arms.read,
    dueling.read_outputs,
    dueling.PreferenceMatrix.read,
    lambda path: ma.evaluate(path, "uniform"),
    lambda path: ma.Study.create(None, ARMS, results=path),
]


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ((CASES / "rankings.soc").read_bytes(), "PrefLib file of rankings"),
        (b"90: 4,3,2,1\n4: 4,2,3,1\n", "PrefLib file of rankings"),
        (b"\xef\xbb\xbf" + (CASES / "games.pgn").read_bytes(), "PGN"),
        ((CASES / "vw_log.txt").read_bytes(), "Vowpal Wabbit"),
        (b"shared |User age:30\n0:1:0.5 |Action red\n", "Vowpal Wabbit"),
        (b"1 1:0.5 3:2\n0 2:1 3:1\n", "LIBSVM"),
        (b"% Iris\n\n@RELATION iris\n", "ARFF"),
        (b"<!DOCTYPE html>\n<title>Sign in</title>", "HTML"),
        (pickle.dumps([1]), "pickle"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_every_reader_names_a_file_that_is_no_table(shell, content, kind):
    (path := shell.folder / "data.txt").write_bytes(content)
    for read in READERS:
        with pytest.raises(ma.InputError, match=f"data.txt: this is an? {kind}"):
            read(path)
    assert kind in shell.refusal("rank", path) and kind in shell.refusal("evaluate", path)


def test_a_table_that_begins_like_another_kind_is_read(shell):
    assert ma.read_votes(shell.write("[a],[b],winner\nx,y,x\n")).names == ("x", "y")
    assert linear.Arms.read(shell.write("1|2|3\n4|5|6\n")).features.shape == (2, 3)


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("rankings.soc", "rankings"),
        ("podium.csv", "rankings"),
        ("ranks_wide.csv", "rankings"),
        ("race_long.csv", "rankings"),
        ("best_worst.csv", "rankings"),
        ("Gold;Silver;Bronze\nann;bob;cy\ncy;ann;di\n", "rankings"),
        ("model_a,model_b,model_c,winner\nx,y,z,x\nz,x,y,x\n", "rankings"),
        ("doubles.csv", "teams"),
        ("a1,a2,b1,b2,winner\nann,bob,cy,di,a\nann,cy,bob,di,b\n", "teams"),
        ("winner,winner_partner,loser,loser_partner\na,b,c,d\nd,c,b,a\n", "teams"),
        ("totals.csv", "totals"),
    ],
)
def test_a_table_of_another_kind_is_not_taken_for_votes_or_results(shell, source, kind):
    path = shell.write(source) if "\n" in source else CASES / source
    items = dueling.Items(["ann", "bob", "cy"])
    for read in (ma.rank, lambda path: ma.Study.create(None, items, results=path)):
        with pytest.raises(ma.InputError, match=f"this is a .*{kind}"):
            read(path)
    message = shell.refusal("rank", path)
    assert kind in message and "--" not in message


def test_three_verdicts_in_a_row_are_no_ranking(shell):
    path = shell.write("a,b,choice1,choice2,choice3\nx,y,x,y,x\ny,z,z,z,y\n")
    assert "holds the result" in shell.refusal("rank", path)


def test_votes_and_results_are_not_taken_for_each_other(shell):
    assert "votes, not of results" in shell.refusal("new", *AB, shell.write("a,b,winner\nA,B,A"))
    assert "results, not of votes" in shell.refusal("rank", shell.write("arm,value\nA,1"))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("day,variant,sessions,revenue\n1,A,900,4500.5\n1,B,100,950.5\n", "revenue"),
        ("variant,users,value\nA,4000,10.01\nB,4000,10.05\n", "value"),
    ],
)
def test_totals_with_no_spread_are_refused_and_no_option_is_offered(shell, text, value):
    message = shell.refusal("new", *AB, shell.write(text), "--column", f"value={value}")
    assert "how its results vary" in message and "--" not in message


def test_totals_are_neither_outcomes_of_arms_nor_a_log(shell):
    with pytest.raises(ma.InputError, match="table of totals"):
        linear.Arms.read(CASES / "totals.csv", outcome="conversions")
    log = pd.DataFrame({"arm": ["A", "B"], "value": [1, 0], "probability": 0.5, "n": [70, 30]})
    log.to_csv("log.csv", index=False)
    message = shell.refusal("evaluate", "log.csv")
    assert "table of totals" in message
    options = shell.suggested(message, "--context")
    assert shell.run("evaluate", "log.csv", *options, "--json")["logged"] == 0.5


def test_a_users_own_sessions_are_no_total(shell):
    log = shell.write("user_id,variant,sessions,value\nu1,A,4,1\nu2,B,2,0\n")
    assert shell.new(*AB, log).history()["sessions"].tolist() == [4, 2]


@pytest.mark.parametrize(
    ("text", "sums", "counts"),
    [
        ("arm,value,visitors\nA,0.05,200\nB,0.1,100\n", [10, 10], [200, 100]),
        ("variant,Unique Users,result\nA,900,45\nB,100,9\n", [45, 9], [900, 100]),
        ("arm,value,n\nA,4,3\nA,5,2\nB,4,1\nB,5,6\n", [22, 34], [5, 7]),
        ("arm,value,samples\nA,4.5,3\nB,7.5,2\nA,3,3\n", [7.5, 7.5], [2, 1]),
    ],
)
def test_the_one_option_that_is_offered_for_a_count_reads_it_rightly(shell, text, sums, counts):
    path = shell.write(text)
    options = shell.suggested(shell.refusal("new", *AB, path), "--column")
    rows = shell.new(*AB, path, *options).history()
    rows["count"] = rows.get("count", 1)
    totals = rows.assign(sum=rows["value"] * rows["count"]).groupby("arm")[["sum", "count"]].sum()
    assert (totals["sum"].tolist(), totals["count"].tolist()) == (sums, counts)


def test_clicks_with_their_counts_need_no_option(shell):
    path = shell.write("arm,value,visitors\nA,1,3\nA,0,37\nB,1,4\nB,0,26\n")
    assert shell.new(*AB, path).result_count == 70


def test_texts_are_not_taken_for_the_names_of_their_authors(shell):
    path = CASES / "texts_as_names.json"
    words = [path, "--column", "winner=rater1", "--column", "winner=rater2"]
    words += shell.suggested(shell.refusal("rank", *words), "--split")
    assert "--outcome VALUE=first" in shell.refusal("rank", *words)
    board = shell.run("rank", *words, "--outcome", "1=first", "--outcome", "2=second", "--json")
    assert {each["name"]: each["games"] for each in board["items"]} == dict.fromkeys(
        ["ant", "bee", "cat"], 4
    )
    unsigned = pd.read_json(path).drop(columns="systems")
    with pytest.raises(ma.InputError, match="the texts that were judged"):
        ma.rank(unsigned, columns={"winner": ["rater1", "rater2"]})
    slogans = "text_a,text_b,winner\nGo far,Be bold,a\nBe bold,Try it,a\nTry it,Go far,b\n"
    assert ma.rank(shell.write(slogans)).table["name"][0] == "Go far"
