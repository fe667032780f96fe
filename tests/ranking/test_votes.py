import json

import numpy as np
import pandas as pd
import pytest

import manyarms as ma
from manyarms.catalogue import Builder
from manyarms.ranking.votes.reading import read_votes

PLAIN = [("cat", "dog", 1.0), ("dog", "eel", 0.0), ("cat", "eel", 0.5)]


def listed(votes):
    rows = zip(votes.first, votes.second, votes.scores, votes.counts, strict=True)
    return [(votes.names[a], votes.names[b], s) for a, b, s, n in rows for _ in range(int(n))]


@pytest.fixture
def read(tmp_path):
    def read(text, name="votes.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_votes(tmp_path / name, **options)

    return read


def table(header, *results):
    rows = (f"{a},{b},{result}" for (a, b, _), result in zip(PLAIN, results, strict=True))
    return "\n".join([header, *rows])


@pytest.mark.parametrize(
    "text",
    [
        table("left,right,winner", "left", "right", "tie"),
        table("model_a,model_b,winner", "model_a", "model_b", "tie (bothbad)"),
        table("Item A,Item B,Preferred", "A", "b", "Draw"),
        table("player1,player2,result", "1", "2", "TIE"),
        table("left,right,winner", "cat", "Eel", "both bad"),
        table("White,Black,Result", "1-0", "0-1", "1/2-1/2"),
        table("HomeTeam,AwayTeam,result", "H", "A", "D"),
        table("a,b,score", "1", "0", "50%"),
        table("home_team,away_team,home_score,away_score", "10,9", "-1,0", "2,2"),
        table("a,b,winner_model_a,winner_model_b,winner_tie", "1,0,0", "0,1,0", "0,0,1"),
        table("left,right,winner,model_x,model_y", "left,1,2", "right,2,3", "tie,1,3"),
        "winner,right,left\nleft,dog,cat\nright,eel,dog\ntie,eel,cat",
        table("a,b,score", "1", "0", "0.5\nTotal,,1.5"),
        table("a,b,winner,n", "a,1", "b,2", "tie,3"),
        table("", "1", "0", "0.5"),
        table("", "cat", "second", "tie"),
        "Taste test, May\n\n" + table("left,right,winner", "left\n,,", "right", "tie\n\nThe end"),
        table("left,right,winner", "left\nleft,right,winner", "right\n# a pause", "tie,,"),
        table("left,right,winner", "left", "right", "tie").replace(",", " ; "),
        "\ufeff" + table("a,b,winner", "a", "b", "tie").replace(",", "\t").replace("\n", "\r\n"),
    ],
)
def test_ordinary_files_need_no_option(read, text):
    votes = read(text)
    assert listed(votes) == PLAIN
    assert votes.seated


def test_json_frames_and_lists(read):
    frame = pd.DataFrame(PLAIN, columns=["left", "right", "score"])
    records = frame.to_dict("records")
    texts = [
        frame.to_json(orient="records", lines=True),
        frame.to_json(orient="records", indent=2),
        frame.to_json(),
        json.dumps({"tags": ["x"], "votes": records}),
        json.dumps(frame.to_dict("list")),
    ]
    sources = [frame, frame.astype("category"), records, frame.to_dict("list"), iter(records)]
    sources += [PLAIN, pd.DataFrame(PLAIN)]
    sources.append([("cat", "dog", "cat"), ("dog", "eel", "eel"), ("cat", "eel", "tie")])
    for votes in [*(read(text, "votes.json") for text in texts), *map(read_votes, sources)]:
        assert listed(votes) == PLAIN


def test_winner_and_loser_and_counts_have_no_seats(read):
    votes = read("loser,winner,tie,count\ndog,cat,no,2\neel,cat,yes,1")
    assert listed(votes) == [("cat", "dog", 1.0)] * 2 + [("cat", "eel", 0.5)]
    assert not votes.seated
    votes = read('a,b,wins_a,wins_b,ties\ncat,dog,"1,000",3,2\ndog,eel,0,0,0')
    assert (votes.counts.tolist(), votes.scores.tolist()) == ([1000, 3, 2], [1, 0, 0.5])
    assert not votes.seated
    first, _, scores, _ = votes.one_by_one()
    assert abs(np.sum(first == 0) - 502.5) == 0.5
    assert np.where(first == 0, scores, 1 - scores).sum() == 1001


def test_names_are_kept_as_written(read):
    assert read("a,b,winner\nNA,None,NA\n007,7,007").names == ("007", "7", "NA", "None")
    assert read('{"a": 1.50, "b": "null", "winner": 1.50}', "v.jsonl").names == ("1.50", "null")


def test_names_that_look_the_same_are_one_item(read):
    assert read("a,b,winner\ncaf\xe9 1,tea,a\ncafe\u0301\xa01,tea,a").names == ("café 1", "tea")


def test_options_name_columns_and_codes(read):
    text = table("p,q,r", "1", "2.0", "0") + "\ncat,dog,\ncat,cat,1"
    with pytest.raises(ma.InputError, match="--column first=NAME --column second=NAME"):
        read(text)
    columns = {"first": "P", "second": "q", "winner": "r"}
    with pytest.raises(ma.InputError, match=r"line 2: r is '1'.*--outcome"):
        read(text, columns=columns)
    votes = read(text, columns=columns, outcomes={1: "first", 2: "second", 0: "tie", "": "skip"})
    assert (listed(votes), votes.left_out) == (PLAIN, 2)


def test_items_named_like_sides(read):
    assert read("left,right,winner\nA,B,A\nB,A,A").scores.tolist() == [1, 0]
    assert read("a,b,winner\nB,A,A\nA,C,C").scores.tolist() == [0, 0]
    assert read("a,b,winner\nB,A,A\nA,C,B").scores.tolist() == [1, 0]
    with pytest.raises(ma.InputError, match=r"line 3: .*could be the item"):
        read("a,b,winner\nA,B,A\nB,A,A")
    settled = read("a,b,winner\nA,B,A\nB,A,A", outcomes={"A": "name"})
    assert settled.scores.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table("left,right,winner", "left", "maybe", "tie"), "line 3: winner is 'maybe'"),
        (table("left,right,winner", "left", "cat", "tie"), "line 3: winner is 'cat'"),
        (table("left,right,winner", "left", "right", ""), "line 4: winner is empty"),
        (table("left,right,result", "1", "0", "1"), "line 2: result is '1'.*--outcome"),
        (table("a,b,score", "0.8", "1.2", "0"), "line 3: score is '1.2'"),
        (table("a,b,score", "NaN", "1", "0"), "line 2: score is 'NaN'"),
        (table("a,b,score_a,score_b", "1,2", "NA,2", "0,0"), "line 3: score_a is 'NA'"),
        (table("a,b,score_a,score_b", '"1,200",900', "1,2", "0,0"), "decimals or thousands"),
        (table("a,b,wins_a,wins_b", "1,2", ",2", "5,0"), "line 3: wins_a is empty"),
        ("a,b,wins_a,wins_b\nx,y,2.000,1", "decimals or thousands"),
        (table("a,b,wins_a,wins_b", "1,2", "-1,2", "0,0"), "line 3: wins_a is '-1'"),
        (table("a,b,choice,verdict", "a,a", "b,b", "a,b"), "'choice', or 'verdict'.*winner=NAME"),
        (table("a,b,winner,left,right", "a,x,y", "b,x,y", "a,x,y"), "first=NAME"),
        (table("a,b,notes", "x", "y", "z"), "holds the result"),
        (table("a,b,winner", "a", "b,b", "a"), "line 3 has 4 cells"),
        (table("a,b,winner", "a\nowl", "b", "a"), "line 3 has only 'owl'"),
        (table("a,b,winner", '"a', "b", "a"), "line 2: the quotation marks"),
        (table("", "1", "0", "1"), "line 2: winner is '1'.*--outcome"),
        ("a,b,winner\n,dog,a", "line 2: a is empty"),
        ("a,b,winner\n", "no votes"),
        ("", "no votes"),
        ("a,b,winner\ncat,cat,a", "no votes between two different items"),
        ("a,b,winner\ncafé,tea,a".encode("cp1252"), "--encoding"),
        ('{"a":"x","b":"y","winner":"a"}\n{"a":', "line 2 is not valid JSON"),
        ('[{"a":"x","b":"y","winner":"a"}, 3]', "entry 2 is '3'"),
        ("a,b,winner\n" + "\n".join(f"x{k},y{k},a" for k in range(2501)), "5,002 items"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_faults_name_the_place_and_the_cause(read, text, message):
    with pytest.raises(ma.InputError, match=message):
        read(text, "votes.txt")


def test_a_frame_names_its_faulty_row():
    frame = pd.DataFrame({"left": ["x", None], "right": "y", "winner": "left"}, index=[7, 9])
    with pytest.raises(ma.InputError, match="row 9: left is empty"):
        read_votes(frame)


@pytest.mark.parametrize(("items", "limit"), [(2, 2_000_000), (2000, 2_000_000)])
def test_too_many_votes_for_a_study_are_refused(items, limit):
    rows = [{"winner": k, "loser": k + 1, "count": 1} for k in range(items - 1)]
    rows[0]["count"] = limit + 3 - items
    with pytest.raises(ma.InputError, match=f"{limit + 1:,} votes.* at most {limit:,}"):
        read_votes(rows).results()


def test_a_study_does_not_take_a_judge_of_seats_for_a_list_of_winners():
    rows = [("left", "right", "winner"), *[("x", "y", "left")] * 30, ("y", "x", "left")]
    with pytest.raises(ma.InputError, match="--column winner=NAME --column loser=NAME"):
        read_votes(rows).results()
    assert len(read_votes(rows, columns={"winner": "left", "loser": "right"}).results()) == 31


@pytest.mark.parametrize("missing", [None, np.float32("nan"), pd.NA])
def test_a_missing_name_is_not_an_item(missing):
    with pytest.raises(ma.InputError, match="vote 2: first is empty"):
        read_votes([("x", "y", "x"), (missing, "y", "y")])


def test_a_frame_of_lists_is_refused():
    with pytest.raises(ma.InputError, match="chosen is not a single value"):
        read_votes(pd.DataFrame({"chosen": [["x"], ["y"]], "rejected": ["y", "z"]}))


def test_an_experiment_can_name_the_columns_and_codes_of_its_votes(tmp_path):
    (tmp_path / "log.csv").write_text("old,new,pick\nx,y,2\ny,x,1\n")
    table = {"kind": "dueling.VoteJudge", "votes": "log.csv"}
    table["columns"] = {"first": "old", "second": "new", "winner": "pick"}
    table["outcomes"] = {"1": "first", "2": "second"}
    judge = Builder(tmp_path).build(table)
    assert judge.names[judge.condorcet_winner] == "y"


def test_extra_columns_stay_beside_their_votes(tmp_path):
    path = tmp_path / "votes.csv"
    path.write_text("a,b,wins_a,wins_b,Prompt,size\nx,y,2,1,p,5\nx,x,1,0,q,6\ny,z,0,3,r,\n")
    for source in (path, pd.read_csv(path)):
        votes = read_votes(source, extra=lambda free: [name.lower() for name in free])
        assert votes.headings == ("a", "b", "wins_a", "wins_b", "Prompt", "size")
        prompt = votes.extra["prompt"]
        assert [prompt.values[code] for code in prompt.codes] == ["p", "p", "r"]
        np.testing.assert_array_equal(votes.extra["size"].numbers(), [5, 5, np.nan])
