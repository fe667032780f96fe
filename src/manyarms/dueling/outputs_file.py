"""A table of each item's output for each input."""

import logging
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from manyarms.core.annotations import TableSource
from manyarms.core.errors import InputError, located
from manyarms.core.text import counted, shortened
from manyarms.dueling.contents import MAX_CONTENTS, content_row
from manyarms.io.cells import lookalikes
from manyarms.io.files import DEFAULT_ENCODING
from manyarms.io.kinds import refuse_other_kinds
from manyarms.io.roles import Roles, Sample, finds_roles
from manyarms.io.table import open_table

_ROLES = "item", "input", "output", "file"


def _roles(headings: Sequence[str], sample: Sample, columns: Mapping[str, Any] | None) -> Roles:
    roles = Roles(headings, sample, columns, _ROLES)
    # Beside an input, a prompt is what is being compared.
    if roles.take_headed("input", "input"):
        roles.take_headed("item", "item", "prompt")
    has = {"item": roles.take("item"), "input": roles.take("input", "input's text")}
    has["output"] = any([roles.take("output"), roles.take("file")])
    if missing := [role for role in has if not has[role]]:
        refuse_other_kinds(roles)
        raise InputError(
            f"the columns must be item, input, and output or file: {roles.lacking(*missing)}"
        )
    return roles


def _look_for_slips(outputs: Mapping[str, Mapping[str, object]]) -> None:
    if alike := lookalikes(outputs):
        raise InputError(
            f"the items {alike[0]!r} and {alike[1]!r} differ only in letter case, spacing or a "
            "full stop"
        )
    items = Counter(given_input for held in outputs.values() for given_input in held)
    if len(outputs) > 1 and (lone := [each for each, count in items.items() if count == 1]):
        logging.getLogger("manyarms").warning(
            "Only one item here has an output for %s, such as %r. A duel needs two.",
            counted(len(lone), "input"),
            shortened(lone[0], 60),
        )


def read_outputs(
    source: TableSource,
    encoding: str = DEFAULT_ENCODING,
    separator: str | None = None,
    columns: Mapping[str, Any] | None = None,
) -> dict[str, dict[str, str | Path]]:
    """A file or a data frame with the columns item, input, and output or file, as `Items` and
    `Study.add` take it. Paths start from the table's folder. `columns` names other headings, as
    in `{"item": "engine"}`."""
    folder = Path(source).parent if isinstance(source, str | os.PathLike) else Path()
    outputs: dict[str, dict[str, str | Path]] = {}
    is_header = finds_roles(lambda row, below: _roles(row, below, columns))
    with open_table(source, encoding, separator, is_header, noun="output") as table:
        roles = _roles(table.headings, table.sample, columns)
        places = {role: place for role, (place,) in roles.places.items()}
        keys = places["item"], places["input"]
        read = table.columns(MAX_CONTENTS, list(places.values()), keys)
        for key in keys:
            read[key].refuse(np.equal(read[key].each(len), 0), "but must be filled in")
        blank = [""] * len(read[keys[0]].codes)
        cells = (read[places[role]].cells if role in places else blank for role in _ROLES)
        for row, (name, given_input, text, file) in enumerate(zip(*cells, strict=True)):
            with located(read[keys[0]].place(row)):
                if text and file:
                    raise InputError("there is both an output and a file; give one")
                # A blank is an output that is missing, such as one that failed.
                if not (text or file):
                    continue
                content = folder / file.replace("\\", "/") if file else text
                content_row(name, given_input, content)
                if outputs.setdefault(name, {}).setdefault(given_input, content) != content:
                    raise InputError(f"{name!r} already has another output for this input")
        if not outputs:
            raise InputError("there are no outputs")
        if empty := [name for name in read[keys[0]].used if name not in outputs]:
            raise InputError(f"every output of {empty[0]!r} is blank")
        _look_for_slips(outputs)
        roles.report({"unused": roles.free.values()})
    return outputs
