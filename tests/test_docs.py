import math
import re
import runpy
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import tutorials
from support import EXAMPLES, ROOT

import manyarms as ma
from manyarms.core.jit.fingerprint import is_ours

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
REFERENCE = [page for page in PAGES if page not in tutorials.TUTORIALS]


def snippets(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.fixture
def beside_examples(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page", [p for p in REFERENCE if snippets(p, "python")], ids=lambda p: p.name
)
@pytest.mark.slow
def test_python_snippets_run(page, beside_examples, tmp_path):
    script = tmp_path / "page.py"
    script.write_text("\n".join(snippets(page, "python")))
    assert is_ours(runpy.run_path(str(script))["result"])


@pytest.mark.parametrize("page", [p for p in PAGES if snippets(p, "toml")], ids=lambda p: p.name)
def test_experiment_snippets_are_valid(page, beside_examples, tmp_path):
    for text in snippets(page, "toml"):
        path = tmp_path / "examples" / "page.toml"
        path.write_text(text)
        assert ma.Experiment.read(path).policies


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def final(result, label):
    return result.regret(label)[:, -1].mean()


# What each tutorial's prose says of its results, in terms of its own variables.
CLAIMS = {
    "paper": lambda v: final(v.result, "Ours") > 2 * np.median(v.result.regret("Ours")[:, -1]),
    "reduction": lambda v: (
        final(v.calm, "LinUCB") < final(v.calm, "Reduction(Exp2)") < final(v.calm, "Exp2") / 5
        and final(v.shaken, "Reduction(Exp2)") < final(v.shaken, "LinUCB")
    ),
    "tuning": lambda v: (
        v.verdict.results == 50 and v.true_yield(**v.verdict.action) > 85 and v.best.estimate < 0.25
    ),
    "preference": lambda v: math.dist(v.verdict.action.values(), (4, -2)) < 2.5,
    "prompt": lambda v: v.verdict.decided and v.verdict.action == "with examples",
    "ab-test": lambda v: v.verdict.decided and v.verdict.action == "shorter",
    "offer": lambda v: np.mean(v.sales) > 1.3 * v.log["value"].mean(),
}


@pytest.mark.slow
@pytest.mark.parametrize("page", tutorials.TUTORIALS, ids=lambda page: page.stem)
def test_a_tutorial_does_what_it_says(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, variables = tutorials.run(page)
    assert CLAIMS[page.stem](SimpleNamespace(**variables))
    assert text.count("```text") == page.read_text().count("```text"), "run make tutorials"
    assert (tmp_path / f"{page.stem}.png").exists()
