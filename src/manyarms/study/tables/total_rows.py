"""What a table of totals must show as a whole, so that no result counts twice."""

from collections.abc import Callable, Sequence

from manyarms.core.errors import InputError
from manyarms.core.text import counted
from manyarms.io.cells import is_number
from manyarms.io.headings import is_usual, mentions
from manyarms.io.roles import how_to_name
from manyarms.study.log.events import Row
from manyarms.study.log.restating import RUNNING_ADVICE, is_same, seem_running, subjects

_MEASURES = "value", "mean", "successes", "trials", "count", "sd", "variance", "sem", "squares"
_CURRENCIES = "$\N{EURO SIGN}\N{POUND SIGN}\N{YEN SIGN} "


def _figures(rows: Sequence[Row]) -> frozenset[str]:
    """The tags that may change when a total is restated, as its revenue does with its orders.

    Under an unknown heading, those are numbers that vary though no row needs them to differ from
    another. Without dates, whole numbers may number the batches.
    """
    names = sorted(set[str]().union(*(row.tags or () for row in rows)))
    cells = {name: {(row.tags or {}).get(name) for row in rows} - {None} for name in names}
    numbers = [
        name
        for name in names
        if not is_usual("date", name)
        and all(is_number(str(cell).strip(_CURRENCIES)) for cell in cells[name])
    ]
    figures = {name for name in numbers if any(mentions(kind, name) for kind in _MEASURES)}
    figures |= {name for name in names if is_usual("time of loading", name)}
    distinct = set(subjects(rows, figures))
    is_dated = any(each.dates for each in distinct)
    for name in sorted(set(numbers) - figures, key=lambda name: (-len(cells[name]), name)):
        are_whole = all(type(cell) is int for cell in cells[name])
        may_be_figure = len(cells[name]) > 1 and (is_dated or not are_whole)
        if may_be_figure and len(set(subjects(rows, {*figures, name}))) == len(distinct):
            figures.add(name)
    return frozenset(figures)


def as_table_of_totals(
    rows: list[Row], place: Callable[[int], str], headings: Sequence[str], is_date_named: bool
) -> tuple[list[Row], list[str]]:
    """The rows with their `figures` and without copies, and notes. `headings` are the totals'."""
    if not any(row.total for row in rows):
        return rows, []
    figures, notes, kept = _figures(rows), [], list[Row]()
    of, firsts, undated = subjects(rows, figures), dict[object, int](), 0
    for index, (row, subject) in enumerate(zip(rows, of, strict=True)):
        has_spread = row.total and not row.is_blank and row.total[1:] != (None, None)
        first = firsts.setdefault(subject, index) if has_spread else index
        if first == index or not subject.dates:
            kept.append(row._replace(figures=figures))
            undated += first != index
        elif not is_same(rows[first], row):
            raise InputError(
                f"{place(index)} has the action, date and tags of {place(first)}, and other "
                "totals. If it corrects that row, delete the old one. If both count, add a column "
                "that tells them apart"
            )
    if copies := len(rows) - len(kept):
        notes.append(f"Left out {counted(copies, 'row')} with the same totals as an earlier one.")
    if undated:
        notes.append(
            f"Added {counted(undated, 'row')} to others with the same action and tags. If those "
            "are running totals, give only the last."
        )
    is_headed_so = any(mentions("running total", each) for each in headings)
    if (is_headed_so and any(each.dates for each in of)) or seem_running(rows, of):
        found = "these seem to be running totals, in which each date includes those before it"
        if not is_date_named:
            raise InputError(
                f"{found}. {RUNNING_ADVICE}. If each row has only its own date's, name the column "
                f"of dates with {how_to_name('date')}"
            )
        notes.append(f"Each row counts in full, though {found}.")
    return kept, notes
