"""The `manyarms` command. Each command imports what it needs when it runs, to keep --help quick."""

import atexit
import gc
import io
import logging
import os
import sys
import warnings
from typing import Annotated

import typer

from manyarms import __version__
from manyarms.cli import study
from manyarms.cli.evaluate import evaluate
from manyarms.cli.example import example
from manyarms.cli.listing import list_kinds
from manyarms.cli.rank import rank
from manyarms.cli.run import run
from manyarms.cli.serve import serve
from manyarms.core.errors import InputError, StorageError
from manyarms.core.text import printable

app = typer.Typer(
    help="Linear, continuous-armed and dueling bandits.",
    no_args_is_help=True,
    subcommand_metavar="COMMAND [ARGS]...",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("run")(run)
app.command("rank")(rank)
app.command("serve")(serve)
app.command("evaluate")(evaluate)
app.command("list")(list_kinds)
app.command("example")(example)
app.add_typer(study.app, name="study")

_INTERRUPTED = 130


@app.callback(invoke_without_command=True)
def _options(
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    if version:
        print(f"manyarms {__version__}")
        raise typer.Exit


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # A progress bar replaces sys.stderr while it shows, so look it up each time.
        print(printable(record.getMessage()), file=sys.stderr)


def main() -> None:
    # Imports make many lasting objects; collecting among them costs a third of a short command.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected output may have an encoding that lacks a name's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.formatwarning = lambda message, *_, **__: f"warning: {printable(message)}\n"
    notices = logging.getLogger("manyarms")
    notices.addHandler(_Notices())
    notices.setLevel(logging.INFO)
    try:
        app(prog_name="manyarms")
    except (InputError, StorageError) as error:
        print(f"error: {printable(error)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except SystemExit as stop:
        if stop.code == _INTERRUPTED:
            print("interrupted", file=sys.stderr, flush=True)
            # A normal exit would wait for a thread that is still compiling.
            os._exit(_INTERRUPTED)
        raise
