import json
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support import shared

import manyarms as ma
from manyarms import cli
from manyarms.models import bradley_terry


def beats(*pairs):
    return ma.rank([(pair[0], pair[1], "first") for pair in pairs])


def simulated(rng, strengths, count, seat=0.0, ties=0.0, first=None):
    items = len(strengths)
    first = rng.integers(items, size=count) if first is None else first
    second = (first + rng.integers(1, items, size=count)) % items
    mean, draw = expit(strengths[first] - strengths[second] + seat), rng.random(count)
    tied = np.abs(draw - mean) < ties * np.minimum(mean, 1 - mean)
    return pd.DataFrame({"a": first, "b": second, "score": np.where(tied, 0.5, draw < mean)})


def test_ties_alone():
    board = ma.rank([("A", "B", "tie")] * 10)
    assert (board.comparisons, board.ties) == (10, 10)
    assert board.table["score"].tolist() == [0, 0]
    assert board.table["p_best"].tolist() == [0.5, 0.5]
    assert (board.table["high"] > 0.05).all()


def test_a_chain_is_finite_symmetric_and_uncertain():
    table = beats("AB", "BC").table
    assert table["name"].tolist() == ["A", "B", "C"]
    np.testing.assert_allclose(table["score"], table["score"][0] * np.array([1, 0, -1]), atol=1e-9)
    assert (table["low"] < 0).all()
    assert (table["high"] > 0).all()
    assert table["unbeaten"].tolist() == [True, False, False]


@pytest.mark.parametrize("prior", [True, False])
def test_a_winless_item_is_last_and_marked(prior):
    board = ma.rank([("A", "B", "A"), ("B", "A", "B"), ("A", "C", "A")], prior=prior)
    assert np.isfinite(board.table[["score", "low", "high", "p_best"]]).all(axis=None)
    assert board.table[["name", "winless", "games"]].values[-1].tolist() == ["C", True, 1]
    assert board.seat_bias is None
    assert any(note.startswith("Winless") for note in board.notes)


def test_groups_that_never_met():
    board = beats("AB", "CD")
    assert dict(board.table[["name", "group"]].values) == {"A": 1, "B": 1, "C": 2, "D": 2}
    assert any("2 groups that never met" in note for note in board.notes)


def test_names_that_may_be_one_item_are_pointed_out():
    assert "nearly alike: tea, TEA" in beats(("tea", "milk"), ("milk", "TEA")).notes[-1]


def test_huge_one_sided_counts_stay_finite():
    counts = {"a": ["x", "y", "v"], "b": ["y", "z", "w"], "wins_a": 10**12, "wins_b": [0, 0, 5]}
    for prior in (True, False):
        table = ma.rank(pd.DataFrame(counts), prior=prior).table
        assert np.isfinite(table[["score", "low", "high"]]).all(axis=None)
        assert [name for name in table["name"] if name in "xyz"] == ["x", "y", "z"]


def test_names_and_order_change_nothing():
    votes = simulated(np.random.default_rng(0), np.linspace(0, 1, 6), 300, ties=0.3)
    other = votes.assign(a=9 - votes["a"], b=9 - votes["b"]).sample(frac=1, random_state=1)
    one, two = (ma.rank(each).table.drop(columns="name") for each in (votes, other))
    pd.testing.assert_frame_equal(one, two, atol=1e-8)


def test_a_fractional_score_counts():
    assert ma.rank([{"a": "B", "b": "A", "score": 0.2}]).table["name"].tolist() == ["A", "B"]


def test_seat_bias_is_reported_and_allowed_for():
    rng = np.random.default_rng(0)
    mostly_one_way = (rng.random(2000) < 0.1).astype(int)
    board = ma.rank(simulated(rng, np.zeros(2), 2000, np.log(7 / 3), first=mostly_one_way))
    assert board.seat_bias.low < 0.7 < board.seat_bias.high < 0.76
    assert (board.table["low"] < 0).all()
    assert "favours the first seat" in board.notes[0]


def test_a_cycle_contradicts_a_single_scale():
    board = beats(*["AB", "BC", "CA"] * 10)
    assert not board.one_scale
    assert "contradict a single scale" in board.notes[-1]


@pytest.mark.parametrize(("ties", "seat"), [(0.0, 0.0), (0.5, 0.8)])
def test_intervals_cover_the_truth_and_alarms_are_rare(ties, seat):
    rng, truth = np.random.default_rng(1), np.linspace(-1, 1, 12)
    boards = [ma.rank(simulated(rng, truth, 800, seat, ties)) for _ in range(150)]
    table = pd.concat(board.table for board in boards)
    true = truth[table["name"].astype(int)]
    assert 0.93 < ((table["low"] < true) & (true < table["high"])).mean() < 0.97
    assert sum(not board.one_scale for board in boards) <= 5


@pytest.mark.parametrize(
    ("file", "counts", "leader", "scores"),
    [
        ("food.csv", (5, 30, 2), "Tacos", (0.920, 0.096, -0.157)),
        ("llmfao_crowd.csv", (59, 8931, 3471), "GPT 4", (0.991, 0.647, 0.634)),
        ("llmfao_gpt4.csv", (70, 3236, 139), "GPT 3.5 Turbo", (4.179, 4.112, 2.856)),
        ("arena_counts.csv", (129, 1670250, 576375), "chatgpt-4o-latest", (1.174, 1.078, 1.005)),
        ("arena_hard_battles.jsonl", (5, 2136, 31), "claude-3-5-s", (0.763, 0.588, 0.093)),
        ("football_results.csv", (337, 49520, 11258), "Brazil", (3.448, 3.281, 3.190)),
    ],
)
def test_public_votes(file, counts, leader, scores):
    plain, board = (ma.rank(shared(f"votes/{file}"), prior=prior) for prior in (False, True))
    assert (len(board.table), board.comparisons, board.ties) == counts
    assert board.table["name"][0].startswith(leader)
    assert set(board.table["name"][:3]) == set(plain.table["name"][:3])
    np.testing.assert_allclose(plain.table["score"][:3], scores, atol=1e-3)
    assert (board.seat_bias is None) == file.startswith("arena")


def test_the_plot_shows_names_as_text(tmp_path):
    board = ma.rank([("$x_{", "b\x1b", "first")])
    figure = board.plot(tmp_path / "board.svg")
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == ["$x_{", "b\\x1b"]
    assert "\x1b" not in repr(board)
    with pytest.raises(ma.InputError, match=r"must end in \.png"):
        board.plot(tmp_path / "votes.csv")


def test_the_command(tmp_path, monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["manyarms", "rank", str(votes), *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    votes = tmp_path / "votes.csv"
    votes.write_text("left,right,pick\n[red]x,y,1\ny,z,1\nz,y,0\n")
    code, _, error = run()
    assert (code, "--column winner=NAME" in error) == (2, True)
    options = ["--column", "winner=pick", "--outcome", "1=first", "--outcome", "0=tie"]
    assert "[red]x [unbeaten]" in run(*options)[1]
    data = json.loads(run(*options, "--json", "--plot", tmp_path / "board.png")[1])
    assert (data["comparisons"], data["items"][0]["name"]) == (3, "[red]x")
    assert {"score", "low", "high", "p_best"} < data["items"][0].keys()
    assert (tmp_path / "board.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("top", [0, 2.5, "all"])
def test_a_plot_needs_a_count_of_items(top):
    with pytest.raises(ma.InputError, match="top"):
        beats("AB").plot(top=top)


@pytest.mark.parametrize("seat", [0.0, 1.0])
def test_a_studys_status_has_the_scores_of_its_ranked_history(seat):
    rng, names = np.random.default_rng(0), np.array(["d", "unseen", "b", "a", "c"])
    pairs = np.array([rng.choice([0, 2, 3, 4], 2) for _ in range(150)])
    scores = expit(pairs @ [0.5, -0.5] + seat + 2 * rng.logistic(size=150)).round(1)
    results = list(zip(map(tuple, names[pairs]), scores, strict=True))
    study = ma.Study.create(None, ma.dueling.Items(names), ma.dueling.RoundRobin(), results=results)
    status, board = study.status().set_index("name"), ma.rank(study.history())
    assert board.seat_bias.is_clear == (seat > 0)
    ours = status.loc[board.table["name"], ["estimate", "low", "high"]]
    np.testing.assert_allclose(ours, board.table[["score", "low", "high"]], atol=1e-8)
    assert status.loc["unseen", "high"] == pytest.approx(1.96 * 3, abs=0.001)


@pytest.mark.parametrize("reach", [2, 150], ids=["a chain", "well mixed"])
def test_conjugate_gradients_give_the_same_board(reach, monkeypatch):
    rng = np.random.default_rng(0)
    first = rng.integers(300, size=6_000)
    second = (first + rng.integers(1, reach + 1, size=6_000)) % 300
    lengths = rng.integers(1, 9, (2, 6_000))
    scores = 1.0 * (rng.logistic(size=6_000) < (first - second) / 100 + 0.3)
    frame = pd.DataFrame(
        {"a": first, "b": second, "score": scores, "m": lengths[0], "n2": lengths[1]}
    )
    expected, solved = ma.rank(frame, controls={"size": ("m", "n2")}), []
    iterate = bradley_terry.Precision._iterate
    monkeypatch.setattr(bradley_terry, "_LEAST_COST", -np.inf)
    monkeypatch.setattr(
        bradley_terry.Precision, "_iterate", lambda *a: solved.append(iterate(*a)) or solved[-1]
    )
    found = ma.rank(frame, controls={"size": ("m", "n2")})
    assert any(each is None for each in solved) == (reach == 2)
    pd.testing.assert_frame_equal(found.table, expected.table, atol=1e-6)
    assert found.seat_bias == pytest.approx(expected.seat_bias)


def test_a_long_frame_of_shared_strings_reads_as_its_rows_do():
    names = np.array(["ant", "bee", "".join(["a", "nt"]), "cat"], object)
    pairs = names[np.random.default_rng(0).integers(4, size=(21_000, 2))]
    frame = pd.DataFrame(pairs, columns=["winner", "loser"], dtype=object)
    pd.testing.assert_frame_equal(ma.rank(frame).table, ma.rank(frame.astype("category")).table)
    frame.iloc[20_500, 1] = None
    with pytest.raises(ma.InputError, match="row 20500: loser is empty"):
        ma.rank(frame)
