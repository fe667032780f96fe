"""What each column is taken to be, what is said about it, and the options that refusals offer."""

import logging
import zipfile

import openpyxl
import pandas as pd
import pytest
from support import CASES

import manyarms as ma
from manyarms import continuous, dueling, linear

ARMS = linear.Arms(names=["A", "B"])
AB = "--variants", "A,B", "--results"


def values(study):
    return study.history()["value"].tolist()


def order(shell, *words):
    return [each["name"] for each in shell.run("rank", *words, "--json")["items"]]


def test_every_import_says_what_it_took_each_column_to_be(shell, caplog):
    caplog.set_level(logging.INFO, "manyarms")
    shell.new(*AB, shell.write("Variant,Revenue,site\nA,3,north\n"))
    shell.new(*AB, shell.write("arm,value\nA,3\n"))
    shell.new("--arms", shell.write("id,name,heat,notes\n1,a,20,\n2,b,30,hot\n"))
    shell.new("--votes", shell.write("chosen,rejected,rater,note\nx,y,al,ok\n"))
    shell.new("--outputs", shell.write("model,prompt,answer\nx,p,1\ny,p,2\n"))
    shell.run("evaluate", shell.write("action,reward,pscore,age\nA,1,0.5,30\nB,0,0.5,41\n"))
    said = [(each.levelname, each.getMessage()[16:]) for each in caplog.records]
    assert [each for each in said if ": '" in each[1]] == [
        ("WARNING", "arm: 'Variant'; value: 'Revenue'; tags: 'site'."),
        ("INFO", "arm: 'arm'; value: 'value'."),
        ("WARNING", "names: 'name'; features: 'heat'; unused: 'id', 'notes'."),
        ("WARNING", "winner: 'chosen'; loser: 'rejected'; also used: 'rater'; unused: 'note'."),
        ("WARNING", "item: 'model'; input: 'prompt'; output: 'answer'."),
        ("WARNING", "action: 'action'; value: 'reward'; probability: 'pscore'; unused: 'age'."),
    ]


@pytest.mark.parametrize("heading", ["yield", "Yield (g)", "revenue", "OUTCOME", "accuracy_pct"])
def test_a_heading_of_results_is_known_to_every_reader(shell, heading, caplog):
    path = shell.write(f"name,{heading},probability\nA,0.25,0.5\nB,0.75,0.5\n")
    assert values(shell.new(*AB, path)) == [0.25, 0.75]
    assert values(ma.Study.create(None, ARMS, results=pd.read_csv(path))) == [0.25, 0.75]
    assert ma.evaluate(path, "uniform").logged == 0.5
    try:
        linear.Arms.read(path)
    except ma.InputError as error:
        assert "looks like an outcome" in str(error)
    else:
        assert "looks like an outcome" in caplog.text


def test_two_columns_that_could_be_the_value_are_refused_until_one_is_named(shell):
    words = "--param", "heat=20:60", "--results", CASES / "two_outcomes_full.csv"
    message = shell.refusal("new", *words)
    assert "'yield', or 'purity'" in message
    study = shell.new(*words, *shell.suggested(message, "--column", value="purity"))
    assert values(study) == [91, 90, 80, 82, 75, 74]


def test_a_grid_search_is_read_as_it_is(shell):
    path = CASES / "grid_search.csv"
    box = continuous.Box({"depth": continuous.Integer(1, 8), "rate": (0, 1)})
    for study in (
        ma.Study.create(None, box, results=pd.read_csv(path).assign(std_test_score=0.01)),
        shell.new("--param", "depth=1:8:int", "--param", "rate=0:1", "--results", path),
    ):
        assert study.history()[["depth", "rate", "value"]].to_numpy()[1].tolist() == [4, 0.1, 0.88]


def test_a_trial_that_failed_far_down_the_table_is_left_out():
    log = pd.DataFrame({"arm": "A", "value": 1, "status": ["ok"] * 150 + ["FAILED"]})
    assert ma.Study.create(None, ARMS, results=log).result_count == 150


@pytest.mark.parametrize("mark", [";", "\t"])
def test_a_point_that_could_be_for_thousands_is_refused_until_the_mark_is_named(shell, mark):
    text = "name;revenue;probability\nA;1.200;1\nB;950;1\nC;1.350;1\n"
    path = shell.write(text.replace(";", mark))
    results = "--variants", "A,B,C", "--results", path
    arms = "--arms", path, "--outcome", "revenue"
    for words in (results, arms):
        message = shell.refusal("new", *words)
        assert "line 2: revenue is '1.200'" in message
        assert "--decimal . or --decimal ," in message
        assert values(shell.new(*words, "--decimal", ",")) == [1200, 950, 1350]
        assert values(shell.new(*words, "--decimal", ".")) == [1.2, 950, 1.35]
    with pytest.raises(ma.InputError, match="decimals or thousands"):
        ma.evaluate(path, "uniform")
    assert shell.run("evaluate", path, "--decimal", ",", "--json")["logged"] == pytest.approx(
        3500 / 3
    )
    path = shell.write(
        "a;b;score_a;score_b\nx;y;1.200;950\n".replace(";", mark) + f"y{mark}x{mark}1{mark}2"
    )
    assert "decimals or thousands" in shell.refusal("rank", path)
    assert order(shell, path, "--decimal", ",") == ["x", "y"]


def test_points_are_decimals_where_the_table_shows_it(shell):
    assert linear.Arms.read(shell.write("x;y\n1.200;0.5\n2.345;7\n")).features[0, 0] == 1.2
    assert linear.Arms.read(shell.write("x\ty\n1.200\t5\n2.345\t7\n")).features[0, 0] == 1.2
    with pytest.raises(ma.InputError, match="decimals or thousands"):
        linear.Arms.read(shell.write("x;y\n1.200;5\n2.345;7\n"))


def test_a_zip_from_finder_is_read(shell):
    with zipfile.ZipFile("votes.csv.zip", "w") as archive:
        archive.writestr("may/", "")
        archive.writestr("may/.DS_Store", "\0")
        archive.writestr("may/votes.csv", "a,b,winner\nx,y,y\n")
        archive.writestr("__MACOSX/may/._votes.csv", "\0")
    assert order(shell, "votes.csv.zip") == ["y", "x"]
    with zipfile.ZipFile("votes.csv.zip", "a") as archive:
        archive.writestr("june.csv", "a,b,winner\nx,y,x\n")
    with pytest.raises(ma.InputError, match="holds 2 files"):
        ma.rank("votes.csv.zip")


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([["arm", "value"], ["A", 1], ["B", "#DIV/0!"]], AB),
        ([["arm", "value"], ["A", 1], ["#REF!", 2]], AB),
        ([["heat", "yield"], [20, 1], [30, "#DIV/0!"]], ["--outcome", "yield", "--arms"]),
        ([["heat", "base"], [20, "a"], [30, "#NAME?"], [40, "a"]], ["--arms"]),
        ([["a", "b", "winner"], ["x", "y", "a"], ["x", "#VALUE!", "a"]], ["--votes"]),
    ],
)
def test_an_error_in_a_workbook_is_refused_by_its_cell(shell, rows, words):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save("book.xlsx")
    place = next(k for k, cell in enumerate(rows[2]) if str(cell).startswith("#"))
    assert book.active.cell(3, place + 1).data_type == "e"
    message = shell.refusal("new", *words, "book.xlsx")
    assert f"row 3: {rows[0][place]} is {rows[2][place]!r}" in message


def test_a_blank_parameter_is_called_blank(shell):
    axes = "--param", "kernel=rbf,linear", "--param", "C=0.1:10", "--param", "gamma=0.01:1"
    message = shell.refusal("new", *axes, "--results", CASES / "conditional.csv")
    assert "line 3: params_gamma is blank" in message
    box = continuous.Box({"kind": ["a", "b"], "cap": continuous.Categorical([None, 5])})
    log = pd.DataFrame({"kind": ["a", None], "cap": None, "value": 1})
    assert ma.Study.create(None, box, results=log[:1]).result_count == 1
    with pytest.raises(ma.InputError, match="row 1: kind is blank"):
        ma.Study.create(None, box, results=log)


def test_a_huge_number_is_refused_with_the_limit(shell):
    path = shell.write("arm,value,probability\nA,1,0.5\nB,1e300,0.5\n")
    for words in (["new", *AB, path], ["new", "--arms", path], ["evaluate", path]):
        message = shell.refusal(*words)
        assert "line 3" in message and "1e+100" in message
    with pytest.raises(ma.InputError, match=r"1e\+100"):
        ma.Study.create(None, ARMS, results=[("A", 1e300)])


def test_names_that_differ_only_in_case_are_refused_until_they_are_kept_apart(shell):
    path = shell.write("arm,value,probability,x\nGift,1,0.5,1\ngift,0,0.5,2\nGift,1,0.5,3\n")
    with pytest.raises(ma.InputError, match="line 3: arm is 'gift', but 'Gift' above"):
        ma.evaluate(path, "uniform")
    options = shell.suggested(shell.refusal("evaluate", path), "--categorical")
    answer = shell.run("evaluate", path, *options, "--target", "Gift", "--json")
    assert answer["table"]["snips"]["estimate"] == 1
    assert "under categorical" in shell.refusal("new", "--arms", path, "--feature", "arm")
    assert shell.new("--arms", path, "--feature", "arm", *options).space.dimension == 2
    with pytest.raises(ma.InputError, match="under categorical"):
        linear.Labelled(path, "arm")
    assert linear.Labelled(path, "arm", categorical="arm").space.names == ("Gift", "gift")


def test_columns_that_are_not_found_can_be_named_as_the_refusal_says(shell):
    path = shell.write("offer,bought,p\nA,1,0.5\nB,0,0.5\n")
    options = shell.suggested(
        shell.refusal("new", *AB, path), "--column", arm="offer", value="bought"
    )
    assert values(shell.new(*AB, path, *options)) == [1, 0]
    assert "--action NAME --value NAME --probability NAME" in shell.refusal("evaluate", path)
    options = "--action", "offer", "--value", "bought", "--probability", "p"
    assert shell.run("evaluate", path, *options, "--json")["logged"] == 0.5
    path = shell.write("engine,prompt,answer\nx,p,1\ny,p,2\n")
    options = shell.suggested(shell.refusal("new", "--outputs", path), "--column", item="engine")
    assert shell.new("--outputs", path, *options).space.names == ("x", "y")
    assert dueling.read_outputs(path, columns={"item": "engine"}) == {
        "x": {"p": "1"},
        "y": {"p": "2"},
    }


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("old,new,winner\nx,y,y\n", {"first": "old", "second": "new"}),
        ("a,b,pick\nx,y,y\n", {"winner": "pick"}),
        ("a,b,choice,verdict\nx,y,x,y\n", {"winner": "verdict"}),
        ("a,b,left,right,winner\nv,w,x,y,y\n", {"first": "left", "second": "right"}),
    ],
)
def test_columns_of_votes_can_be_named_as_the_refusal_says(shell, text, names):
    path = shell.write(text)
    options = shell.suggested(shell.refusal("rank", path), "--column", **names)
    assert order(shell, path, *options) == ["y", "x"]


def test_the_other_options_that_votes_are_offered_work(shell):
    path = shell.write("a,b,my score\nx,y,2\nx,y,3\ny,x,1\n")
    message = shell.refusal("rank", path, "--column", "score=my score")
    options = shell.suggested(message, "--column") + shell.suggested(message, "--outcome")
    assert order(shell, path, *options) == ["y", "x"]

    path = shell.write("a,b,winner\nA,B,A\nB,A,A\n")
    assert "--outcome VALUE=name" in shell.refusal("rank", path)
    assert order(shell, path, "--outcome", "A=name") == ["A", "B"]

    path = shell.write("a,b,winner\nx,y,0\n")
    assert "--outcome VALUE=first, or second" in shell.refusal("rank", path)
    assert order(shell, path, "--outcome", "0=second") == ["y", "x"]

    rows = "tea,hot,tea,cold,2\n" * 4
    path = shell.write("Item 1,Heat 1,Item 2,Heat 2,winner\n" + rows)
    options = shell.suggested(shell.refusal("rank", path), "--column")
    assert order(shell, path, *options) == ["tea cold", "tea hot"]

    path = shell.write("left,right,winner\n" + "y,x,left\n" * 30 + "x,y,left\n")
    message = shell.refusal("new", "--votes", path)
    options = shell.suggested(message, "--column", winner="left", loser="right")
    assert shell.new("--votes", path, *options).recommend().action == "y"

    path = shell.write("duel,winner\nx/y,y\n")
    message = shell.refusal("rank", path, "--column", "pair=duel")
    assert order(shell, path, "--column", "pair=duel", *shell.suggested(message, "--split")) == [
        "y",
        "x",
    ]


def test_the_options_for_text_that_cannot_be_read_work(shell):
    (path := shell.folder / "votes.csv").write_bytes("a,b,winner\ncafé,tea,a".encode("cp1252"))
    assert "such as cp1252" in shell.refusal("rank", path)
    assert order(shell, path, "--encoding", "cp1252") == ["café", "tea"]
    path = shell.write("name,x~y\na,b~1\nc,d,e~2\n")
    assert "--separator" in shell.refusal("new", "--arms", path)
    assert shell.new("--arms", path, "--separator", "~").space.names == ("a,b", "c,d,e")


def test_rows_that_wait_for_their_results_are_arms(shell):
    path = CASES / "pending.csv"
    arms = linear.Arms.read(path, outcome="yield")
    assert (len(arms), arms.results) == (4, [("0", 10), ("2", 31)])
    study = shell.new("--arms", path, "--outcome", "yield")
    assert (len(study.space), study.observe_many(path)) == (4, 2)
    words = (
        "--arms",
        shell.write(path.read_text().replace("PENDING", "in oven")),
        "--outcome",
        "yield",
    )
    study = shell.new(*words, *shell.suggested(shell.refusal("new", *words), "--missing"))
    assert (len(study.space), values(study)) == (4, [10, 31])


@pytest.mark.parametrize(
    "text",
    [
        (CASES / "type_row.csv").read_text(),
        "heat,yld\n°C,g/L\n30,1.5\n60,22\n90,41\n",
        "heat,yld\n-,$\n30,1.5\n60,22\n90,41\n",
        "heat,yld\n(K),\n30,1.5\n60,22\n90,41\n",
    ],
)
def test_a_row_of_types_or_units_is_no_arm(shell, text, caplog):
    path = shell.write(text)
    study = shell.new("--arms", path, "--outcome", "yld")
    assert (study.space.features.tolist(), values(study)) == ([[30], [60], [90]], [1.5, 22, 41])
    assert "units or types: line 2" in caplog.text
    assert len(linear.Arms.from_frame(pd.read_csv(path), outcome="yld")) == 3


def test_a_faulty_first_row_is_not_taken_for_units(shell):
    for row in ("a,warm,1", "a,warm,", "a,5 kg,7 kg", "a,failed,failed"):
        with pytest.raises(ma.InputError, match="line 2: x is"):
            linear.Arms.read(shell.write(f"name,x,y\n{row}\nb,1,2\nc,2,3\n"))


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table,
        lambda table: table[["purity", "heat", "yield", "hours"]],
        lambda table: table.rename(columns={"purity": "yield_sd"}),
        lambda table: table.mask(table.isin([47, 74])).rename(columns={"purity": "haze"}),
    ],
)
def test_another_result_is_no_feature(shell, change, caplog):
    table = change(pd.read_csv(CASES / "two_outcomes_full.csv"))
    table.to_csv("table.csv", index=False)
    study = shell.new("--arms", "table.csv", "--outcome", "yield")
    for arms in (study.space, linear.Arms.from_frame(table, outcome="yield")):
        assert (len(arms), arms.feature_names) == (3, ("heat", "hours"))
    assert "other results: '" in caplog.text and "features: 'heat', 'hours'" in caplog.text


def test_a_column_that_may_be_another_result_is_refused_until_an_option_says(shell):
    path = shell.write((CASES / "two_outcomes_full.csv").read_text().replace("purity", "haze 2"))
    words = "--arms", path, "--outcome", "yield"
    message = shell.refusal("new", *words)
    assert len(shell.new(*words, *shell.suggested(message, "--ignore")).space) == 3
    space = shell.new(*words, *shell.suggested(message, "--feature")).space
    assert space.feature_names == ("heat", "hours", "haze 2")


def test_a_factor_of_a_design_is_a_feature_wherever_it_stands(shell):
    path = shell.write("heat,yield,purity\n20,1,90\n20,2,99\n40,3,90\n40,4,99\n")
    assert linear.Arms.read(path, outcome="yield").feature_names == ("heat", "purity")


def test_the_options_for_a_column_that_looks_like_an_outcome_work(shell):
    words = "--arms", shell.write("heat,Yield (%)\n20,5\n30,7\n")
    message = shell.refusal("new", *words)
    assert values(shell.new(*words, *shell.suggested(message, "--outcome"))) == [5, 7]
    assert shell.new(*words, *shell.suggested(message, "--ignore")).space.dimension == 1
    assert shell.new(*words, "--feature", "heat", "--feature", "Yield (%)").space.dimension == 2
    words = "--arms", shell.write("name,size\na,1\nb,2\nc,XL\n")
    assert "under categorical" in shell.refusal("new", *words)
    assert shell.new(*words, "--categorical", "size").space.feature_names[-1] == "size=XL"


def test_settings_are_not_taken_for_results_by_their_names_or_places(shell):
    path = shell.write("rate,accuracy,init_std\n1,0.5,0.1\n2,0.6,0.2\n")
    assert linear.Arms.read(path, outcome="accuracy").feature_names == ("rate", "init_std")
    path = shell.write("kind,yield,a,b,c,d\nx,1,1,2,3,4\nx,2,2,3,4,5\ny,3,3,4,5,6\n")
    assert len(linear.Arms.read(path, outcome="yield")) == 3


def test_a_last_row_of_totals_is_no_result(shell, caplog):
    path = shell.write("run,heat,value\nr1,20,1\nr2,30,2\nTotal,50,3\n")
    assert values(shell.new("--param", "heat=0:100", "--results", path)) == [1, 2]
    assert "1 row of totals: line 4" in caplog.text


def test_a_value_with_a_unit_is_refused_by_its_cell(shell):
    assert "line 2: revenue is '$5'" in shell.refusal("new", *AB, shell.write("arm,revenue\nA,$5"))


def test_a_study_points_out_items_that_are_spelled_nearly_alike(shell, caplog):
    shell.new("--votes", shell.write("winner,loser\ntea,milk\nmilk,Tea\n"))
    assert "nearly alike: 'Tea' and 'tea'" in caplog.text


def test_a_tag_that_is_too_long_is_refused_by_its_row():
    log = pd.DataFrame({"arm": "A", "value": 1, "note": ["short", "x" * 100_001]})
    with pytest.raises(ma.InputError, match="row 1: the tag 'note' is longer"):
        ma.Study.create(None, ARMS, results=log)
