"""`manyarms list`."""

import inspect
import textwrap
from itertools import groupby
from typing import Annotated

import typer

from manyarms.cli.output import JsonFlag, print_json

_HEADINGS = {
    "policy": "Policies",
    "environment": "Environments",
    "space": "Spaces",
    "noise": "Noise",
    "part": "Parts of the above",
}


def list_kinds(
    name: Annotated[str | None, typer.Argument(help="Describe this one in full.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show the policies, the environments and their settings."""
    from manyarms.catalogue import catalogue, find
    from manyarms.core.settings import describe

    entries = [find(name)] if name else catalogue()
    if as_json:
        print_json(
            [
                {
                    "kind": entry.kind,
                    "role": entry.role,
                    "summary": entry.summary,
                    "required": [n for n, p in entry.parameters.items() if p.default is p.empty],
                    "settings": {
                        n: describe(p.default)
                        for n, p in entry.parameters.items()
                        if p.default is not p.empty
                    },
                }
                for entry in entries
            ]
        )
        return
    for role, group in groupby(entries, key=lambda entry: entry.role):
        print(_HEADINGS[role])
        for entry in group:
            call = f"{entry.kind}({', '.join(map(_setting, entry.parameters.values()))})"
            print(textwrap.fill(call, 100, initial_indent="  ", subsequent_indent=" " * 8))
            about = inspect.getdoc(entry.make) if name else entry.summary
            print(textwrap.indent(about or "", " " * 6))
            if role == "policy" and (aim := entry.make().aims_at):
                print(f"      Judge it by its {aim} regret.")
        print()
    if not name:
        print("A policy's setting left as None comes from the environment or from theory.")
        print("`manyarms list NAME` says more.")


def _setting(parameter: inspect.Parameter) -> str:
    if parameter.default is parameter.empty:
        return parameter.name
    default = parameter.default
    shown = f"{type(default).__name__}()" if hasattr(default, "settle") else repr(default)
    return f"{parameter.name}={shown}"
