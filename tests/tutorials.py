"""Runs the tutorials. As a script it rewrites the output and the pictures that they show.

python tests/tutorials.py [NAME ...]

A `python` block is followed by a `text` block with what it prints. In a `console` block each
command is followed by its output. A picture is one that the page's own code saves.
"""

import contextlib
import io
import re
import shlex
import sys
import tempfile
import textwrap
from pathlib import Path

from PIL import Image
from support import ROOT
from typer.testing import CliRunner

from manyarms.cli import app

TUTORIALS = sorted((ROOT / "docs" / "tutorials").glob("*.md"))
BLOCK = re.compile(r"```(python|console)\n(.*?)```\n(?:\n```text\n.*?```\n)?", re.DOTALL)
PICTURE = re.compile(r"!\[.*?\]\(([\w-]+\.png)\)")
TEXT_WIDTH, PICTURE_WIDTH, PICTURE_COLOURS = 100, 900, 256


def _fenced(language, text):
    lines = text.splitlines()
    if language != "python":
        lines = [textwrap.fill(line, TEXT_WIDTH) for line in lines]
    return "\n".join([f"```{language}", *lines, "```\n"])


def _transcript(command):
    program, *words = shlex.split(command)
    assert program == "manyarms", command
    outcome = CliRunner().invoke(app, words, catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output
    return f"$ {command}\n{outcome.output}"


def run(page):
    """Follows the page in the current folder. Gives it with fresh output, and its variables."""
    names = {"__name__": "__main__"}

    def refreshed(block):
        language, code = block.groups()
        if language == "console":
            commands = re.findall(r"^\$ (.*)", code, re.MULTILINE)
            return _fenced(language, "".join(map(_transcript, commands)))
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(code, page.name, "exec"), names)
        output = printed.getvalue()
        return _fenced(language, code) + ("\n" + _fenced("text", output) if output else "")

    return BLOCK.sub(refreshed, page.read_text()), names


def refresh(page):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        text, _ = run(page)
        page.write_text(text)
        for name in PICTURE.findall(text):
            picture = Image.open(Path(name)).convert("RGB")
            picture.thumbnail((PICTURE_WIDTH, PICTURE_WIDTH), Image.Resampling.LANCZOS)
            small = picture.quantize(PICTURE_COLOURS, Image.Quantize.MAXCOVERAGE)
            small.save(page.parent / name, optimize=True)


if __name__ == "__main__":
    for page in TUTORIALS:
        if page.stem in sys.argv[1:] or not sys.argv[1:]:
            refresh(page)
            print("Refreshed", page.relative_to(ROOT))
