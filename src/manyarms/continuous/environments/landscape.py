"""A function's values as plain data, from which a plot is drawn."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from manyarms.continuous.metric import MetricSpace
from manyarms.core.arrays import Floats
from manyarms.core.errors import InputError
from manyarms.spaces.axes import Axis, Categorical, Log
from manyarms.spaces.box import Box

_STEPS = {1: 600, 2: 60}


def _axis(name: str, axis: Axis, levels: float, steps: int) -> dict[str, Any]:
    """The steps that divide an axis evenly in the unit cube, by their edges in the user's units."""
    margin, spacing = 0.5 if levels else 0.0, np.geomspace if isinstance(axis, Log) else np.linspace
    edges = spacing(axis.low - margin, axis.high + margin, int(min(levels or steps, steps)) + 1)
    labels = list(map(str, axis.choices)) if isinstance(axis, Categorical) else None
    return {
        "name": name,
        "edges": edges,
        "log": isinstance(axis, Log),
        "whole": bool(levels),
        "labels": labels,
    }


def over_box(box: Box, function: Callable[[Floats], float]) -> dict[str, Any] | None:
    """`function` takes points of the unit cube."""
    if box.dimension not in _STEPS:
        return None
    axes = [
        _axis(name, axis, levels, _STEPS[box.dimension])
        for (name, axis), levels in zip(box.axes.items(), box.levels, strict=True)
    ]
    shape = tuple(len(axis["edges"]) - 1 for axis in axes)
    units = (np.indices(shape).reshape(len(shape), -1).T + 0.5) / shape
    values = np.full(len(units), np.nan)
    for number, unit in enumerate(units):
        # A fault at a point that nobody played leaves a gap, and must not cost the results.
        with contextlib.suppress(InputError):
            values[number] = function(unit)
    return {"axes": axes, "values": values.reshape(shape)}


def over_arms(space: MetricSpace, means: Floats) -> dict[str, Any]:
    return {"arms": [str(space.name(arm)) for arm in range(len(space))], "values": means}
