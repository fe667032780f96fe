import json
import tempfile

import pytest
from hypothesis import settings
from servers import Server
from typer.testing import CliRunner

from manyarms.cli import app

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="module")
def own_server():
    with tempfile.TemporaryDirectory() as folder:
        server = Server(folder)
        yield server
        server.stop()


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """`manyarms study COMMAND s.db ...`, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(command, *words):
        arguments = ["study", command, "s.db", *map(str, words)]
        output = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
        return json.loads(output) if "--json" in words else output

    return call
