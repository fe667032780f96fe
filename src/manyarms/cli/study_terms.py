"""The arguments that the `study` commands share, and what they stand for."""

import csv
import json
import re
from typing import TYPE_CHECKING, Annotated, Any

import typer

from manyarms.core.errors import InputError

if TYPE_CHECKING:
    from manyarms.analysis.verdict import Verdict
    from manyarms.study.log.events import Ticket
    from manyarms.study.study import Study

Database = Annotated[str, typer.Argument(metavar="DB", help="A file, or a postgresql:// URL.")]
Confidence = Annotated[float, typer.Option(help="Of the verdict, between 0 and 1.")]
Tolerance = Annotated[
    float | None,
    typer.Option(help="The margin below which two tie.", show_default="0.02 for duels, else 0"),
]
Top = Annotated[
    int | None, typer.Option(help="Name the best few.", show_default="the study's own, or 1")
]
_SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3_600, "d": 86_400, "w": 604_800}


def parsed_json(text: str, option: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{option} is not valid JSON: {error}") from None


def listed(text: str) -> list[str]:
    """Comma-separated names, in which quotes protect a comma."""
    names = [
        name.strip()
        for name in next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True), [])
    ]
    if not all(names):
        raise InputError(f"{text!r} has an empty name")
    return names


def number_range(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise InputError(f"{text!r} is not LOW:HIGH, two numbers") from None
    return low, high


def seconds_in(text: str, option: str) -> float:
    age = re.fullmatch(r"(\d+\.?\d*) ?([a-z]*)", text.strip().lower())
    if age is None or age[2] not in _SECONDS:
        raise InputError(f"{option} {text}: write an age such as 90s, 30m, 24h or 7d")
    return float(age[1]) * _SECONDS[age[2]]


def action_text(action: Any) -> str:
    if isinstance(action, dict):
        return " ".join(f"{name}={value}" for name, value in action.items())
    return " vs ".join(map(action_text, action)) if isinstance(action, tuple) else str(action)


def ticket_text(ticket: "Ticket") -> str:
    shown = ticket.conditions or ticket.tags
    conditions = f"  {action_text(shown)}" if shown else ""
    return f"{ticket.id} {action_text(ticket.action)}{conditions}"


def ticket_facts(ticket: "Ticket") -> dict[str, Any]:
    conditions = {"conditions": ticket.conditions} if ticket.conditions else {}
    return {"id": ticket.id, "action": ticket.action, **conditions} | (
        {"tags": ticket.tags} if ticket.tags else {}
    )


def opened(database: str) -> "Study":
    from manyarms.study.study import Study

    return Study.open(database)


def verdict_so_far(
    study: "Study",
    confidence: float,
    tolerance: float | None,
    top: int | None = None,
    context: Any = None,
) -> "Verdict | None":
    """Bad settings are refused even before there are results."""
    from manyarms.study.assessment import NoResults

    try:
        return study.recommend(confidence, tolerance, top, context)
    except NoResults:
        return None
