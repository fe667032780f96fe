"""A small, seeded part of benchmarks/calibration.py."""

import numpy as np
import pytest
from support import ROOT


@pytest.mark.slow
def test_verdicts_hold_their_confidence_over_adaptive_studies(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks.calibration import CELLS, scores

    found = {cell.name: scores(cell, 6) for cell in CELLS if cell.results <= 1000}
    covers, _, _, wrong, _ = np.concatenate(list(found.values()), axis=1)
    assert covers.mean() >= 0.94 and np.nanmean(wrong) <= 0.05
    assert np.median(found["The pricing example"].width) < 2.2
