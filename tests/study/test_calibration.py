"""A few seeded runs of every cell of benchmarks/calibration.py."""

import numpy as np
import pytest
from support import ROOT

RUNS, STORY_RUNS = 12, 4
_TABLE = (ROOT / "docs/measurements/verdicts.md").read_text().splitlines()
_ROWS = [[cell.strip() for cell in line.split("|")] for line in _TABLE if "% |" in line]
# As the manual gives them, by the cell and its policy.
WIDTHS = {(row[1], row[3]): float(row[5]) for row in _ROWS if len(row) == 10}


@pytest.fixture
def calibration(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks import calibration

    return calibration


@pytest.mark.slow
def test_verdicts_hold_their_confidence_over_adaptive_studies(calibration):
    cells = calibration.CELLS
    scores = [calibration.scores(cell, RUNS) for cell in cells]
    assert len(cells) == len(WIDTHS) and np.mean([each.covers for each in scores]) >= 0.94
    assert np.nanmean([each.wrong for each in scores]) <= 0.05
    for cell, score in zip(cells, scores, strict=True):
        # At 5% a run, three misses in twelve have a chance of 2%.
        assert RUNS - score.covers.sum() <= 2 and np.nansum(score.wrong) <= 1, cell.name
        assert np.median(score.width) < 1.5 * WIDTHS[cell.name, calibration.policy_of(cell)], (
            cell.name
        )


@pytest.mark.slow
@pytest.mark.parametrize("has_contexts", [False, True], ids=["Arms", "ContextArms"])
def test_verdicts_hold_on_results_as_businesses_have_them(calibration, has_contexts):
    stories = calibration.STORIES
    found = [calibration.outcomes(story, has_contexts, STORY_RUNS) for story in stories]
    assert np.mean([each.wrong for each in found]) <= 0.05
    for story, outcome in zip(stories, found, strict=True):
        assert outcome.wrong.sum() <= 1 and (outcome.shows == 0).sum() <= 1, story.name
        assert outcome.covers.sum() >= STORY_RUNS - 1 or not story.has_true_rows, story.name


@pytest.mark.slow
def test_the_pricing_examples_interval_is_narrow(calibration):
    (pricing,) = (cell for cell in calibration.CELLS if cell.name == "The pricing example")
    assert np.median(calibration.scores(pricing, 3).width) < 2.5
