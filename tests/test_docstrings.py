"""The examples in the docstrings, which assume the imports that the API reference states."""

import doctest
from importlib import import_module

import pytest
from support import ROOT

import manyarms as ma
from manyarms import continuous, dueling, finite, linear

SOURCE = ROOT / "src"
NAMES = {"ma": ma, "continuous": continuous, "dueling": dueling, "finite": finite, "linear": linear}
MODULES = sorted(
    ".".join(path.relative_to(SOURCE).with_suffix("").parts)
    for path in SOURCE.rglob("*.py")
    if ">>> " in path.read_text()
)


@pytest.mark.slow
@pytest.mark.parametrize("module", MODULES)
def test_the_examples_give_what_they_show(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if "optuna" in module:
        pytest.importorskip("optuna")
    outcome = doctest.testmod(import_module(module), globs=NAMES, verbose=False)
    assert outcome.attempted and not outcome.failed


def test_the_entry_points_have_examples():
    study = ma.Study
    entry_points = [
        *(ma.simulate, ma.sweep, ma.rank, ma.evaluate),
        *(study, study.create, study.open, study.ask, study.tell, study.recommend, study.run),
        *(family.recommended for family in (continuous, dueling, finite, linear)),
        *(linear.Arms, linear.ContextArms, continuous.Box, dueling.Items, dueling.Parameters),
    ]
    assert [each for each in entry_points if ">>> " not in each.__doc__] == []
