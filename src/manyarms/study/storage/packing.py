"""Large tables in a plan. Every command reads the plan, and JSON's decimals are slow to parse."""

import base64
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LARGEST_LISTED = 100_000
_NUMBERS = "base64 of float64"


def packed(table: NDArray[Any]) -> Any:
    if table.size <= _LARGEST_LISTED or table.dtype not in (np.float64, object):
        return table.tolist()
    cells, others = table.ravel(), []
    if table.dtype == object:
        places = np.flatnonzero([type(cell) is not float for cell in cells])
        if 2 * len(places) > len(cells):
            return table.tolist()
        cells, others = cells.copy(), list(zip(places.tolist(), cells[places], strict=True))
        cells[places] = 0.0
    text = base64.b64encode(cells.astype("<f8").tobytes()).decode()
    return {"shape": table.shape, _NUMBERS: text, "others": others}


def has_packed(plan: str) -> bool:
    return f'"{_NUMBERS}":' in plan


def unpacked(value: dict[str, Any]) -> Any:
    """Any other object is left as it is."""
    if value.keys() != {"shape", _NUMBERS, "others"} or not isinstance(value["shape"], list):
        return value
    cells: NDArray[Any] = np.frombuffer(base64.b64decode(value[_NUMBERS]), "<f8")
    if value["others"]:
        cells = cells.astype(object)
        for place, cell in value["others"]:
            cells[place] = cell
    return cells.reshape(value["shape"])
