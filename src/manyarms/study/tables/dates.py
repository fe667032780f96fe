"""When imported results really came, if their table said so."""

import numpy as np
from numpy.typing import NDArray

from manyarms.core.arrays import Flags, Floats
from manyarms.io.dates import parse_dates, parse_serial_dates
from manyarms.io.table import squeezed

_HEADINGS = ("time", "timestamp", "datetime", "createdat", "date", "day")


def dated(times: Floats, tags: NDArray[np.object_], asked: Flags) -> Floats:
    """The times, with an observation's own date in place of its import's."""
    rows = np.flatnonzero(tags.astype(bool) & ~asked)
    headings = {squeezed(name): name for name in set[str]().union(*tags[rows])}
    for name in (headings[each] for each in _HEADINGS if each in headings):
        dates = parse_dates(cells := [each.get(name) for each in tags[rows]])
        # Under the heading `time`, a number may be a duration.
        if np.isnan(dates).all() and squeezed(name) != "time":
            dates = parse_serial_dates(cells)
        if (known := ~np.isnan(dates)).any():
            times = times.copy()
            times[rows[known]] = dates[known]
            break
    return times
