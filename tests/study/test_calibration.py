"""A small, seeded part of benchmarks/calibration.py."""

import numpy as np
import pytest
from support import ROOT

QUICK = [
    "5 variants",
    "10 equal variants",
    "4 variants, lognormal",
    "20 linear arms",
    "2 equal variants, clicks climb",
    "An arm added as all means jump",
    "An arm for big spenders only",
    "2 variants, slight drift",
    "1 axis, kinked",
    "3 axes, smooth, Student's t",
]


@pytest.mark.slow
def test_verdicts_hold_their_confidence_over_adaptive_studies(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks.calibration import CELLS, scores

    cells = [cell for cell in CELLS if cell.name in QUICK]
    covers, _, _, wrong, _ = np.concatenate([scores(cell, 6) for cell in cells], axis=1)
    assert len(cells) >= len(QUICK) and covers.mean() >= 0.94 and np.nanmean(wrong) <= 0.05
    (pricing,) = (cell for cell in CELLS if cell.name == "The pricing example")
    assert np.median(scores(pricing, 3).width) < 2.5
