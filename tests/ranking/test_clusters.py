import numpy as np
import pandas as pd
import pytest
from problems.vote_designs import Design, covered, width
from scipy.special import expit
from support import shared

import manyarms as ma
from manyarms.ranking.estimates import sample_of


def boards(design, runs, **options):
    rng = np.random.default_rng(0)
    return [ma.rank(design.frame(rng), **options) for _ in range(runs)]


def test_equal_items_on_thirteen_prompts_are_covered_with_no_option():
    found, naive = (boards(Design(spread=0), 40, **each) for each in ({}, {"cluster": None}))
    assert np.mean([covered(board.table, np.zeros(8)) for board in found]) > 0.92
    assert np.mean([covered(board.table, np.zeros(8)) for board in naive]) < 0.6
    assert found[0].clusters == {"prompt": 13}
    assert any(note.startswith("Clustered on prompt (13") for note in found[0].notes)
    assert sum(board.table["p_best"].max() > 0.95 for board in found) <= 3
    assert np.mean([board.table.eval("worst_rank - best_rank < 7") for board in found]) < 0.06


@pytest.mark.slow
@pytest.mark.parametrize(
    "design",
    [Design(), Design(50), Design(1000), Design(0, 30), Design(13, 30), Design(repeats=5, skew=1)],
    ids=str,
)
def test_intervals_and_ranks_cover_and_alarms_are_rare(design):
    found, truth = boards(design, 200), design.truth()
    assert 0.93 < np.mean([covered(board.table, truth) for board in found]) < 0.98
    table = pd.concat(board.table for board in found)
    assert (8 - table["name"].astype(int)).between(
        table["best_rank"], table["worst_rank"]
    ).mean() > 0.95
    assert sum(not board.one_scale for board in found) <= 5
    assert sum(board.seat_bias.is_clear for board in found) <= 18


def test_independent_votes_cost_little_width():
    design = Design(13, 30, sd=0)
    robust, plain = (boards(design, 25, **each) for each in ({}, {"cluster": None}))
    ratios = [width(a.table) / width(b.table) for a, b in zip(robust, plain, strict=True)]
    assert min(ratios) >= 1 - 1e-6
    assert np.mean(ratios) < 1.1


def test_the_sums_are_those_of_the_textbook_sandwich():
    frame, rng = (
        Design(7, 5, items=4, votes=300).frame(np.random.default_rng(0)),
        np.random.default_rng(1),
    )
    votes, trait = ma.read_votes(frame), rng.normal(size=(1, 300))
    sample = sample_of(votes, [frame["prompt"].to_numpy(), frame["voter"].to_numpy()], trait)
    fit = sample.fit().seated
    rows = np.column_stack([np.eye(4)[votes.first] - np.eye(4)[votes.second], *trait, np.ones(300)])
    scores = pd.DataFrame(rows * (votes.scores - fit.moments.chances)[:, None])
    for sums, by in zip(
        sample.sums(fit), (["prompt"], ["voter"], ["prompt", "voter"]), strict=True
    ):
        totals = scores.groupby([frame[each] for each in by]).sum().to_numpy()
        expected = totals.T @ totals - scores.T.to_numpy() @ scores.to_numpy()
        np.testing.assert_allclose(sums.products, expected, atol=1e-5)
        assert sums.sign == (1 if len(by) == 1 else -1)


def test_a_column_given_twice_counts_once_and_counts_are_like_rows():
    frame = Design(votes=800).frame(np.random.default_rng(0))
    expected = width(ma.rank(frame).table)
    assert width(ma.rank(frame.assign(voter=frame["prompt"])).table) == pytest.approx(
        expected, rel=0.02
    )
    counted = frame.value_counts().reset_index()
    assert width(ma.rank(counted).table) == pytest.approx(expected)


@pytest.mark.parametrize("heading", ["question_id", "Prompt ID", "WorkerId", "judge", "annotator"])
def test_usual_headings_are_found(heading):
    frame = Design(votes=200).frame(np.random.default_rng(0)).rename(columns={"prompt": heading})
    assert ma.rank(frame).clusters == {heading: 13}


def test_columns_that_cannot_cluster_change_nothing():
    frame = Design(0, votes=200).frame(np.random.default_rng(0))
    plain = ma.rank(frame).table
    for column in (range(200), "gpt-4", None):
        board = ma.rank(frame.assign(judge=column))
        pd.testing.assert_frame_equal(board.table, plain)
        assert board.clusters == {}
    assert "has one value" in ma.rank(frame.assign(judge="gpt-4")).notes[0]


def test_other_columns_are_named_and_a_typo_is_refused():
    frame = Design(votes=200).frame(np.random.default_rng(0)).rename(columns={"prompt": "lab"})
    assert ma.rank(frame).clusters == {}
    assert ma.rank(frame, cluster="lab").clusters == {"lab": 13}
    with pytest.raises(ma.InputError, match="did you mean 'lab'"):
        ma.rank(frame, cluster=["lba"])


def test_an_item_on_one_prompt_is_as_uncertain_as_one_prompt_makes_it():
    rng = np.random.default_rng(0)
    frame = Design().frame(rng)
    new = {"first": 8, "second": rng.integers(8, size=500), "score": rng.integers(2, size=500)}
    table = ma.rank(pd.concat([frame, pd.DataFrame(new | {"prompt": 0})])).table.set_index("name")
    widths = table["high"] - table["low"]
    assert widths["8"] > 2.5 * widths.drop("8").mean()


def test_a_real_cycle_is_still_found_and_a_repeated_fluke_is_not():
    rng, rows = np.random.default_rng(0), [("a", "b"), ("b", "c"), ("c", "a")]
    cycle = [(*pair, 1.0 * (rng.random() < expit(1)), k % 13) for k in range(200) for pair in rows]
    fluke = [(*pair, 1.0 * (k % 3 > 0), k % 3) for k in range(300) for pair in rows]
    cycle, fluke = (
        pd.DataFrame(each, columns=["a", "b", "score", "prompt"]) for each in (cycle, fluke)
    )
    cycle, fluke = (
        pd.concat([each, each.assign(a=each["b"], b=each["a"], score=1 - each["score"])])
        for each in (cycle, fluke)
    )
    assert not ma.rank(cycle).one_scale
    assert ma.rank(fluke).one_scale
    assert not ma.rank(fluke, cluster=None).one_scale


def test_llmfao_has_thirteen_prompts():
    path = shared("votes/llmfao_crowd.csv")
    board = ma.rank(path)
    assert board.clusters == {"prompt": 13}
    assert width(board.table) > 1.5 * width(ma.rank(path, cluster=None).table)


def test_votes_that_were_read_first_and_prompts_that_are_conversations():
    frame = Design(votes=300).frame(np.random.default_rng(0))
    expected = ma.rank(frame).table
    frame["prompt"] = [[{"role": "user", "content": k}] for k in frame["prompt"]]
    for votes in (frame, frame.to_dict("records"), ma.read_votes(frame)):
        pd.testing.assert_frame_equal(ma.rank(votes).table, expected)


def test_two_items_pay_little_for_clusters_that_make_no_difference():
    design = Design(13, sd=0, items=2, votes=600)
    robust, plain = (boards(design, 80, **each) for each in ({}, {"cluster": None}))
    assert sum(width(a.table) for a in robust) < 1.11 * sum(width(b.table) for b in plain)


def test_several_verdicts_in_a_row_count_as_one_input():
    frame = Design(0, items=3, votes=300).frame(np.random.default_rng(0))
    columns = {"score": ["score", "again", "thrice"]}
    alike = frame.assign(again=frame["score"], thrice=frame["score"])
    board = ma.rank(alike, columns=columns)
    assert (board.comparisons, board.clusters) == (900, {"source row": 300})
    assert width(board.table) == pytest.approx(width(ma.rank(frame).table), rel=0.1)
    assert ma.rank(alike.assign(prompt=frame.index % 9), columns=columns).clusters == {"prompt": 9}
    assert ma.read_votes(alike, columns=columns).results()[2].tags == {"source row": "1"}


def test_two_items_on_two_inputs_are_covered():
    design = Design(2, items=2, votes=300)
    assert np.mean([covered(board.table, design.truth()) for board in boards(design, 60)]) > 0.92
