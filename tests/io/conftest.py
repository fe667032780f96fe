import json
import re
import shlex

import pytest
from typer.testing import CliRunner

import manyarms as ma
from manyarms.cli import app


class Shell:
    """Runs commands in an empty folder, and reads the options that a refusal suggests."""

    def __init__(self, folder):
        self.folder, self.studies = folder, 0

    def write(self, text, name="table.csv"):
        (self.folder / name).write_text(text, encoding="utf-8")
        return self.folder / name

    def run(self, *words):
        output = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout
        return json.loads(output) if "--json" in words else output

    def new(self, *words):
        self.studies += 1
        self.run("study", "new", f"{self.studies}.db", *words)
        return ma.Study.open(self.folder / f"{self.studies}.db")

    def refusal(self, command, *words):
        with pytest.raises(ma.InputError) as caught:
            self.new(*words) if command == "new" else self.run(command, *words)
        return str(caught.value)

    @staticmethod
    def suggested(message, option, **blanks):
        """Each use of the option in the message, as words, with placeholders filled in."""
        words = []
        for value in re.findall(rf"{option} ('[^']*'|[^\s]+?(?=[,.;]?(?:\s|$)))", message):
            key, mark, _ = (value := shlex.split(value)[0]).partition("=")
            words += [option, f"{key}={blanks[key]}" if mark and key in blanks else value]
        assert words, message
        return words


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Shell(tmp_path)
