"""Imported rows that each stand for several results."""

from collections.abc import Sequence

import numpy as np

from manyarms.core.arrays import Floats
from manyarms.core.errors import InputError
from manyarms.io.cells import Column
from manyarms.io.headings import is_usual
from manyarms.io.kinds import totals_error
from manyarms.io.roles import column_option
from manyarms.study.log.events import Row

MAX_PAST_RESULTS = 2_000_000


def _values(rows: Sequence[Row]) -> Floats:
    return np.array([row.value for row in rows])


def _is_tally(rows: Sequence[Row]) -> bool:
    """Whether it lists a few values, each once for an action, as it would their frequencies."""
    cases = [repr((row.action, row.context, row.tags)) for row in rows]
    values = _values(rows).tolist()
    is_few = len(set(values)) < len(rows) or set(values) <= {0, 1}
    is_once_each = len(set(zip(cases, values, strict=True))) == len(rows)
    return is_few and is_once_each and len(set(cases)) < len(rows)


def _totals(size: Column, value: Column, rows: Sequence[Row], counts: Floats) -> InputError:
    """It offers only the options under which these very rows would be read rightly."""
    values, ways = _values(rows), []
    is_sum = is_usual("successes", value.heading)
    is_clicks = bool(np.isin(values, (0, 1)).all()) and not is_sum
    is_whole = bool((values % 1 == 0).all() and (values <= counts).all())
    if ((values >= 0) & (values <= 1)).all() and not is_whole:
        ways.append(("trials", "the value is the share of that many that succeeded"))
    if is_clicks or (_is_tally(rows) and not is_sum):
        ways.append(("count", "the value was seen that many times"))
    # One mean for each arm, taken as a single result, would pass for an exact one.
    actions = [repr(row.action) for row in rows]
    shows_noise = len(set(actions)) < len(rows) or isinstance(rows[0].action, dict)
    is_mean = is_usual("mean", value.heading) and not is_whole
    if is_clicks or (not ways and is_mean and shows_noise):
        ways.append(("tag", "each row is to count as one result"))
    row = int(np.argmax(counts != 1))
    found = f"{size.place(row)}: {size.heading} is {size.cells[row]!r}"
    if not ways:
        return totals_error(f"{found}, and {value.heading!r} sums up that many results")
    options = (f"{column_option(role, size.heading)} if {case}" for role, case in ways)
    return InputError(
        f"{found}, but a total or a mean does not show how its results vary. Give a row for each "
        f"result, or say {', or '.join(options)} (in Python, columns=)"
    )


def repeated(rows: list[Row], size: Column, value: Column, is_named: bool) -> list[Row]:
    """Each row, as many times as its value was seen. `is_named` says that the user said so."""
    counts = size.finite()
    if (counts != 1).any():
        is_clicks = np.isin(_values(rows), (0, 1)).all()
        if is_usual("successes", value.heading):
            is_count = (is_named or is_clicks) and _is_tally(rows)
        else:
            is_plain = is_usual("count", size.heading)
            is_count = is_named or (is_clicks and (is_plain or _is_tally(rows)))
        if not is_count:
            raise _totals(size, value, rows, counts)
    return _spread_out(rows, _checked(size, counts))


def from_shares(rows: list[Row], size: Column, value: Column) -> list[Row]:
    """A result of 1 or 0 for each trial, where a row's value is the share that succeeded."""
    counts, shares = _checked(size, size.finite()), _values(rows)
    if is_usual("successes", value.heading) and (shares % 1 == 0).all() and (counts > 1).any():
        raise totals_error(f"{value.heading!r} counts successes among {size.heading!r}")
    value.refuse((shares < 0) | (shares > 1), "not a share from 0 to 1")
    successes = np.rint(shares * counts)
    rows = [row._replace(value=each) for each in (1.0, 0.0) for row in rows]
    return _spread_out(rows, np.concatenate([successes, counts - successes]))


def _checked(size: Column, counts: Floats) -> Floats:
    size.refuse((counts < 0) | (counts % 1 != 0), "not a whole number of results")
    if counts.sum() > MAX_PAST_RESULTS:
        raise InputError(f"{size.heading} adds up to over {MAX_PAST_RESULTS:,}, which is the limit")
    return counts


def _spread_out(rows: list[Row], counts: Floats) -> list[Row]:
    order = np.repeat(np.arange(len(rows)), counts.astype(np.int64))
    if counts.max(initial=0) > 1:
        # Totals have no order, and all the successes coming first would look like a drift.
        np.random.default_rng(0).shuffle(order)
    return [rows[index] for index in order.tolist()]
