"""A saved result, back in Python."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from manyarms.core.errors import InputError
from manyarms.simulation.engine.outcomes import Runs
from manyarms.simulation.results.archive import ARCHIVE_FILE, Archive, opened_archive
from manyarms.simulation.results.result import Result
from manyarms.simulation.sweeps import Sweep


def _result(archive: Archive, point: dict[str, Any]) -> Result:
    by_label = {}
    for label, key in point["keys"].items():
        # Format 1 has neither.
        quantities = tuple(point.get("quantities", {}).get(label, ()))
        can_stop = label in point.get("can_stop", ())
        runs = Runs(point["runs"], len(point["rounds"]), len(point["kinds"]), quantities, can_stop)
        archive.fill(key, runs)
        if runs.missing():
            raise ValueError("runs are missing")
        by_label[label] = runs
    return Result(
        rounds=np.array(point["rounds"], np.int64),
        kinds=tuple(point["kinds"]),
        undefined_kinds=point["undefined_kinds"],
        by_label=by_label,
        policies=point["policies"],
        keys=point["keys"],
        bounds={label: np.array(bound, float) for label, bound in point["bounds"]},
        environment=point["environment"],
        seed=point["seed"],
        lateness={name: point[name] for name in ("delay", "batch") if name in point},
        stage=lambda: point["stage"],
    )


def load(folder: str | os.PathLike[str]) -> Result | Sweep:
    """The last result saved in a folder. Its policies are their settings, as plain data."""
    with opened_archive(Path(folder), create=False) as archive:
        try:
            latest = archive.latest()
            points = latest and [(p["values"], _result(archive, p)) for p in latest["points"]]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{Path(folder, ARCHIVE_FILE)} is damaged: {error}") from None
    if not points:
        raise InputError(f"the experiment in {folder} has not finished; run it again to resume")
    result: Result = points[0][1]
    return Sweep(points) if points[0][0] else result
