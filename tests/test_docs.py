import re
import runpy
import shutil

import pytest
from support import EXAMPLES, ROOT

import manyarms as ma
from manyarms.core.jit.fingerprint import is_ours

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def snippets(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.fixture
def beside_examples(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [p for p in PAGES if snippets(p, "python")], ids=lambda p: p.name)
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
