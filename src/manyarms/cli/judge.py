"""`manyarms study judge`: a person votes at the terminal."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from manyarms.cli.output import JsonFlag, print_json, print_line
from manyarms.cli.study_terms import Confidence, Database, Tolerance, opened, verdict_so_far
from manyarms.core.errors import InputError
from manyarms.core.text import printable

if TYPE_CHECKING:
    from manyarms.study.events import Ticket
    from manyarms.study.study import Study

_SCORES = {
    **dict.fromkeys(["1", "a", "\x1b[d", "\x1bod"], 1.0),
    **dict.fromkeys(["2", "b", "\x1b[c", "\x1boc"], 0.0),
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


def _show(ticket: "Ticket", heading: str) -> None:
    for line in ("", heading, f"  [1] {ticket.action[0]}", f"  [2] {ticket.action[1]}"):
        _say(line)


def _vote(study: "Study", heading: str, cast: list["Ticket"]) -> str:
    """Put one new pair to the person. Its ticket is closed however that ends."""
    ticket, key = study.ask(), _QUIT
    try:
        _show(ticket, heading)
        key = _next_key()
    finally:
        study.tell(ticket, _SCORES[key]) if key in _SCORES else study.cancel(ticket)
    if key in _SCORES:
        cast.append(ticket)
    return key


def _undo(study: "Study", cast: list["Ticket"]) -> str:
    """Retract the last vote of this sitting, and put its pair again."""
    if not cast:
        _say("There is no vote of this sitting left to undo.")
        return ""
    study.retract(ticket := cast.pop())
    _show(ticket, "Undone. Vote on this pair again, or skip it")
    if (key := _next_key()) in _SCORES:
        study.amend(ticket, _SCORES[key])
        cast.append(ticket)
    return key


def judge(
    database: Database,
    confidence: Confidence = 0.95,
    tolerance: Tolerance = 0.02,
    keep_going: Annotated[bool, typer.Option("--keep-going", help="Even once decided.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Vote on pairs with single keys. Each vote is saved at once, so quit and resume at will."""
    from manyarms.dueling import Items

    with opened(database) as study:
        if not isinstance(study.space, Items):
            raise InputError("judge is for a study of named items; use ask and tell for this one")
        _say(_KEYS)
        cast: list[Ticket] = []
        key = ""
        while True:
            while key == _UNDO:
                key = _undo(study, cast)
            verdict = verdict_so_far(study, confidence, tolerance)
            decided = bool(verdict and verdict.decided)
            if key == _QUIT or (decided and not keep_going):
                break
            # The leader stays unnamed until the end, so that it cannot sway the votes.
            to_go = f", about {verdict.remaining:,} to go" if verdict and verdict.remaining else ""
            key = _vote(study, f"Vote {study.result_count + 1:,}{to_go}", cast)
    if as_json:
        print_json({"votes": len(cast), "decided": decided, "best": verdict and verdict.action})
    else:
        print_line(f"Votes saved: {len(cast):,}.")
        print_line(verdict or "There are no results yet.")
