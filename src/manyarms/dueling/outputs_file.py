"""A table of each item's output for each input."""

import logging
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from manyarms.core.annotations import TableSource
from manyarms.core.errors import InputError, located
from manyarms.core.text import counted, shortened
from manyarms.dueling.contents import MAX_CONTENTS, content_row
from manyarms.io.files import DEFAULT_ENCODING
from manyarms.io.table import Sample, open_table, squeezed

_USUAL = {
    "item": "item model system variant name",
    "input": "input prompt question query instruction inputid promptid questionid",
    "output": "output response answer completion text",
    "file": "file path filename filepath image audio video",
}


def _places(headings: Sequence[str]) -> dict[str, int]:
    spelled = [squeezed(heading) for heading in headings]
    # Beside an input, a prompt is what is being compared.
    if "input" in spelled and "prompt" in spelled and "item" not in spelled:
        spelled[spelled.index("prompt")] = "item"
    places = {}
    for role, usual in _USUAL.items():
        if found := [each for each in usual.split() if each in spelled]:
            if spelled.count(found[0]) > 1:
                raise InputError(f"two columns are headed {found[0]}")
            places[role] = spelled.index(found[0])
    return places


def _is_header(row: Sequence[str], below: Sample) -> bool:
    places = _places(row)
    return {"item", "input"} <= places.keys() and bool({"output", "file"} & places.keys())


def _look_for_slips(outputs: Mapping[str, Mapping[str, object]]) -> None:
    spelled: dict[str, str] = {}
    for name in outputs:
        if (other := spelled.setdefault(name.casefold(), name)) != name:
            raise InputError(f"the items {other!r} and {name!r} differ only in letter case")
    items = Counter(given_input for held in outputs.values() for given_input in held)
    if len(outputs) > 1 and (lone := [each for each, count in items.items() if count == 1]):
        logging.getLogger("manyarms").warning(
            "Only one item here has an output for %s, such as %r. A duel needs two.",
            counted(len(lone), "input"),
            shortened(lone[0], 60),
        )


def read_outputs(
    source: TableSource, encoding: str = DEFAULT_ENCODING, separator: str | None = None
) -> dict[str, dict[str, str | Path]]:
    """A file or a data frame with the columns item, input, and output or file, as `Items` and
    `Study.add` take it. Paths start from the table's folder."""
    folder = Path(source).parent if isinstance(source, str | os.PathLike) else Path()
    outputs: dict[str, dict[str, str | Path]] = {}
    with open_table(source, encoding, separator, _is_header, noun="output") as table:
        places = _places(table.headings)
        if not _is_header(table.headings, table.sample):
            raise InputError(
                "the columns must be item, input, and output or file; "
                f"they are {', '.join(table.headings)}"
            )
        keys = places["item"], places["input"]
        read = table.columns(MAX_CONTENTS, list(places.values()), keys)
        for key in keys:
            read[key].refuse(np.equal(read[key].each(len), 0), "but must be filled in")
        blank = [""] * len(read[keys[0]].codes)
        cells = (read[places[role]].cells if role in places else blank for role in _USUAL)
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
    return outputs
