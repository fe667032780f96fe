"""`manyarms study judge`: a person votes at the terminal."""

import contextlib
import getpass
import shutil
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from manyarms.cli.output import JsonFlag, print_json, print_line
from manyarms.cli.study_terms import Confidence, Database, Tolerance, Top, opened, verdict_so_far
from manyarms.core.errors import InputError
from manyarms.core.text import printable

if TYPE_CHECKING:
    from manyarms.dueling.contents import Content
    from manyarms.study.log.events import Tags, Ticket
    from manyarms.study.study import Study

# The arrows come in two forms from a POSIX terminal, and in two from Windows' console.
_SCORES = {
    **dict.fromkeys(["1", "a", "\x1b[d", "\x1bod", "\xe0k", "\x00k"], 1.0),
    **dict.fromkeys(["2", "b", "\x1b[c", "\x1boc", "\xe0m", "\x00m"], 0.0),
    **dict.fromkeys(["t", "="], 0.5),
}
_SKIP, _UNDO, _QUIT = "s", "u", "q"
_KEYS = "Press 1 or 2 (or an arrow) for the better, t for a tie, s to skip, u to undo, q to quit."


def _say(text: str = "") -> None:
    print(printable(text), file=sys.stderr, flush=True)


def _next_key() -> str:
    """The next key that means something. The end of the input quits."""
    while True:
        try:
            key = (typer.getchar() if sys.stdin.isatty() else sys.stdin.read(1)).lower() or _QUIT
        except (EOFError, KeyboardInterrupt):
            return _QUIT
        if key in (*_SCORES, _SKIP, _UNDO, _QUIT):
            return key
        if not key.isspace():
            _say(_KEYS)


def _say_block(label: str, text: str) -> None:
    """The bar keeps a text from passing itself off as the other side."""
    width = max(shutil.get_terminal_size().columns - len(label) - 3, 20)
    lines = [
        part
        for line in text.expandtabs(4).splitlines() or [""]
        for part in textwrap.wrap(printable(line), width) or [""]
    ]
    _say(f"{label} {lines[0]}")
    for line in lines[1:]:
        _say(f"{'|':>{len(label) - 1}}  {line}")


class _Sitting:
    """One person's votes. Files are shown as copies in `folder`, whose names give nothing away."""

    def __init__(self, study: "Study", voter: str | None, folder: Path, launch: bool) -> None:
        self._study, self._folder, self._launch = study, folder, launch
        self._tags: Tags | None = {"voter": voter} if voter else None
        self.cast: list[Ticket] = []

    def _shown(self, content: "Content", stem: str) -> str:
        if content.file is None:
            return content.text or ""
        copy = self._folder / f"{stem}{content.file.suffix.lower()}"
        try:
            shutil.copyfile(content.file, copy)
        except OSError as error:
            raise InputError(f"cannot read {content.file}: {error.strerror}") from None
        if self._launch:
            typer.launch(str(copy))
        return str(copy)

    def _put(self, ticket: "Ticket", heading: str) -> str:
        display = self._study.display(ticket)
        for earlier in self._folder.iterdir():
            with contextlib.suppress(OSError):  # a viewer may hold it
                earlier.unlink()
        _say()
        _say(heading)
        if display.input is not None:
            _say_block("Input", display.input)
        for side, content in enumerate((display.first, display.second), start=1):
            if display.input is not None:
                _say()
            _say_block(f"  [{side}]", self._shown(content, f"vote{ticket.id}-side{side}"))
        return _next_key()

    def vote(self, heading: str) -> str:
        """Put one new pair to the person. Its ticket is closed however that ends."""
        ticket, key = self._study.ask(), _QUIT
        try:
            key = self._put(ticket, heading)
        finally:
            if key in _SCORES:
                self._study.tell(ticket, _SCORES[key], tags=self._tags)
                self.cast.append(ticket)
            else:
                self._study.cancel(ticket)
        return key

    def undo(self) -> str:
        """Retract the last vote of this sitting, and put its pair again."""
        if not self.cast:
            _say("There is no vote of this sitting left to undo.")
            return ""
        self._study.retract(ticket := self.cast.pop())
        if (key := self._put(ticket, "Undone. Vote on this pair again, or skip it")) in _SCORES:
            self._study.amend(ticket, _SCORES[key])
            self.cast.append(ticket)
        return key


def judge(
    database: Database,
    voter: Annotated[
        str | None,
        typer.Option(help="Recorded with each vote.", show_default="for outputs, your login name"),
    ] = None,
    launch: Annotated[bool, typer.Option("--open", help="Open files in their viewer.")] = False,
    confidence: Confidence = 0.95,
    tolerance: Tolerance = None,
    top: Top = None,
    keep_going: Annotated[bool, typer.Option("--keep-going", help="Even once decided.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Vote on pairs with single keys. Each vote is saved at once, so quit and resume at will."""
    from manyarms.analysis.models.votes import MORE_INPUTS
    from manyarms.study.inputs import has_inputs

    folder = tempfile.TemporaryDirectory(prefix="manyarms-", ignore_cleanup_errors=True)
    with folder, opened(database) as study:
        if study.space.family != "dueling":
            raise InputError("judge is for a study of duels; use ask and tell for this one")
        if voter is None and has_inputs(study.space):
            with contextlib.suppress(OSError, KeyError):
                voter = getpass.getuser()
        _say(f"Voting as {voter}. " * bool(voter) + _KEYS)
        sitting, key = _Sitting(study, voter, Path(folder.name), launch), ""
        while True:
            while key == _UNDO:
                key = sitting.undo()
            verdict = verdict_so_far(study, confidence, tolerance, top)
            decided = bool(verdict and verdict.decided)
            if key == _QUIT or (decided and not keep_going):
                break
            # The leader stays unnamed until the end, so that it cannot sway the votes.
            to_go = f", about {verdict.remaining:,} to go" if verdict and verdict.remaining else ""
            if verdict and any(MORE_INPUTS in note for note in verdict.notes):
                to_go = f". {MORE_INPUTS}."
            key = sitting.vote(f"Vote {study.result_count + 1:,}{to_go}")
    if as_json:
        best = {"best": verdict and verdict.action}
        if verdict and len(verdict.actions) > 1:
            best["actions"] = verdict.actions
        print_json({"votes": len(sitting.cast), "decided": decided} | best)
    else:
        print_line(f"Votes saved: {len(sitting.cast):,}.")
        for line in str(verdict or "There are no results yet.").split("\n"):
            print_line(line)
