import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support import ROOT
from typer.testing import CliRunner

import manyarms as ma
from manyarms.cli import app

CASES = ROOT / "tests" / "cases"
LENGTH = {"length": ("length_a", "length_b")}


def wordy():
    return pd.read_csv(CASES / "length_bias.csv")


def test_length_is_pointed_out_and_held_equal():
    board = ma.rank(CASES / "length_bias.csv")
    assert board.table["name"][0] == "wordy"
    assert any("more length" in note and "terse would lead" in note for note in board.notes)
    held = ma.rank(CASES / "length_bias.csv", controls=LENGTH, prior=False)
    assert held.table["name"].tolist() == ["terse", "plain", "wordy"]
    np.testing.assert_allclose(held.table["score"], [0.58, -0.06, -0.52], atol=0.006)
    assert 0 < held.controls["low"][0] < held.controls["effect"][0] < held.controls["high"][0]
    assert not any("would lead" in note for note in held.notes)


def test_a_trait_that_does_not_matter_is_not_mentioned():
    rng = np.random.default_rng(0)
    frame = wordy().assign(length_a=rng.integers(1, 99, len(wordy())), length_b=50)
    assert not any("length" in note for note in ma.rank(frame).notes)


def test_controls_agree_with_a_plain_logistic_regression():
    rng, count = np.random.default_rng(0), 3000
    first = rng.integers(5, size=count)
    second = (first + rng.integers(1, 5, size=count)) % 5
    sizes, moods = rng.integers(0, 6, (2, count)), rng.normal(size=(2, count)) + 0.3 * first
    size = (sizes[0] - sizes[1]) / np.maximum(sizes.sum(axis=0), 1)
    rows = np.column_stack(
        [(np.eye(5)[first] - np.eye(5)[second])[:, 1:], size, moods[0] - moods[1]]
    )
    scores = 1.0 * (rng.random(count) < expit(rows @ [0.2, 0.5, -1, 1, 0.8, -0.4]))
    fit = np.zeros(6)
    for _ in range(20):
        chances = expit(rows @ fit)
        covariance = np.linalg.inv(rows.T * chances * (1 - chances) @ rows)
        fit += covariance @ rows.T @ (scores - chances)

    columns = dict(
        zip(["a", "b", "score", *"stuv"], [first, second, scores, *sizes, *moods], strict=True)
    )
    controls = {"size": ("s", "t"), "mood": ("u", "v")}
    board = ma.rank(pd.DataFrame(columns), controls=controls, prior=False, anchor=0)
    table = pd.concat(
        [board.table.sort_values("name")[1:], board.controls.rename(columns={"effect": "score"})]
    )
    np.testing.assert_allclose(table["score"], fit, atol=1e-6)
    np.testing.assert_allclose(table["high"] - fit, 1.96 * covariance.diagonal() ** 0.5, rtol=1e-3)


def test_texts_are_measured_and_blanks_are_counted():
    frame = wordy()
    texts = frame[["model_a", "model_b", "winner"]].assign(
        response_a=frame["length_a"].map("x".__mul__), response_b=frame["length_b"].map("x".__mul__)
    )
    assert any("--control response=response_a,response_b" in note for note in ma.rank(texts).notes)
    by_text = ma.rank(texts, controls={"length": ("response_a", "response_b")})
    pd.testing.assert_frame_equal(by_text.table, ma.rank(frame, controls=LENGTH).table)
    frame["length_a"] = frame["length_a"].mask(frame.index < 3)
    assert any(note.endswith("equal: 3.") for note in ma.rank(frame, controls=LENGTH).notes)


@pytest.mark.parametrize(
    ("change", "controls", "message"),
    [
        ({}, {"length": ("length_a", "lenght_b")}, "did you mean 'length_b'"),
        ({}, LENGTH | {"again": ("length_b", "length_a")}, "repeats the others"),
        ({"length_a": 5, "length_b": 5}, LENGTH, "never differs"),
        (
            {"length_a": lambda f: f["length_a"].astype(str).mask(f.index == 4, "12o")},
            LENGTH,
            "row 4",
        ),
        (
            {f"length_{s}": lambda f, s=s: f[f"model_{s}"].map(max).map(ord) for s in "ab"},
            LENGTH,
            "always has",
        ),
    ],
)
def test_a_control_that_cannot_serve_is_refused_only_if_asked_for(change, controls, message):
    with pytest.raises(ma.InputError, match=message):
        ma.rank(wordy().assign(**change), controls=controls)
    assert len(ma.rank(wordy().assign(**change)).table) == 3


def test_an_anchor_and_the_elo_scale():
    plain = ma.rank(wordy(), controls=LENGTH)
    board = ma.rank(wordy(), controls=LENGTH, anchor="plain", scale="Elo")
    table, points = board.table.set_index("name"), 400 / np.log(10)
    assert table.loc["plain", ["score", "low", "high"]].tolist() == pytest.approx([1000] * 3)
    np.testing.assert_allclose(np.diff(table["score"]), np.diff(plain.table["score"]) * points)
    np.testing.assert_allclose(board.controls["high"], plain.controls["high"] * points)
    assert table["p_best"].tolist() == plain.table["p_best"].tolist()
    for setting in ({"anchor": "plian"}, {"scale": "ello"}):
        with pytest.raises(ma.InputError, match="did you mean"):
            ma.rank(wordy(), **setting)


def test_chances_are_within_a_group():
    table = ma.rank(CASES / "one_game_outsiders.csv").table
    assert table.loc[0, ["name", "best_rank", "worst_rank"]].tolist() == ["ace", 1, 1]
    assert table["p_best"][0] > 0.99
    np.testing.assert_allclose(table.groupby("group")["p_best"].sum(), 1)


def test_an_item_with_one_game_does_not_top_the_board():
    counts = [("a", "b", 60, 40), ("b", "c", 60, 40), ("a", "c", 70, 30), ("new", "a", 1, 0)]
    table = ma.rank(pd.DataFrame(counts, columns=["a", "b", "wins_a", "wins_b"])).table
    assert table["name"][0] == "a"
    assert table["p_best"][0] > 0.5
    assert table.set_index("name").loc["new", ["best_rank", "worst_rank"]].tolist() == [1, 4]


def test_the_command_and_its_page(tmp_path):
    hostile = "<script>alert(1)</script>"
    wordy().replace("plain", hostile).assign(lab=wordy().index % 20).to_csv(tmp_path / "v.csv")
    words = ["rank", str(tmp_path / "v.csv"), "--control", "length=length_a,length_b"]
    words += ["--scale", "elo", "--anchor", hostile, "--cluster", "lab"]

    def run(*more):
        return CliRunner().invoke(app, [*words, *map(str, more)], catch_exceptions=False).stdout

    data = json.loads(run("--json", "--html", tmp_path / "board.html"))
    assert (data["clusters"], data["controls"][0]["name"]) == ({"lab": 20}, "length")
    assert "1000 to 1000" in run()
    page = (tmp_path / "board.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert f"<td>{data['items'][0]['score']:.0f}</td>" in page
    for more in (["--no-cluster"], ["--control", "bold"], ["--html", tmp_path / "v.csv"]):
        with pytest.raises(ma.InputError):
            run(*more)
