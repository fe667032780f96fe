"""When imported results really came, if their table said so."""

import numpy as np
from numpy.typing import NDArray

from manyarms.core.arrays import Flags, Floats
from manyarms.io.table import squeezed

_HEADINGS = ("time", "timestamp", "datetime", "createdat", "date", "day")


def dated(times: Floats, tags: NDArray[np.object_], asked: Flags) -> Floats:
    """The times, with an observation's own ISO date in place of its import's.

    A number is no date: a column `time` may hold how long a trial took.
    """
    rows = np.flatnonzero(tags.astype(bool) & ~asked)
    headings = {squeezed(name): name for name in set[str]().union(*tags[rows])}
    for name in (headings[each] for each in _HEADINGS if each in headings):
        import pandas as pd

        cells = (each.get(name) for each in tags[rows])
        texts = [cell if isinstance(cell, str) and "-" in cell else "" for cell in cells]
        dates = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
        if (known := dates.notna()).any():
            times = times.copy()
            times[rows[known]] = (dates[known] - pd.Timestamp(0, tz="UTC")).total_seconds()
            break
    return times
