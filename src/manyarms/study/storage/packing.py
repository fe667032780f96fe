"""Large tables in a plan, and vectors in a context. JSON's decimals are long and slow to parse."""

import base64
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LARGEST_LISTED = 100_000
_NUMBERS = "base64 of float64"
_WIDTHS = {"float32": "<f4", "float64": "<f8"}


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


def without_vectors(context: Any) -> tuple[Any, bytes | None]:
    """The context with the type and length of each array in its place, and the arrays' bytes."""
    if type(context) is not dict or np.ndarray not in map(type, context.values()):
        return context, None
    plain, parts = dict(context), []
    for name, part in context.items():
        if type(part) is np.ndarray:
            width = "float32" if part.dtype == np.float32 else "float64"
            plain[name] = {width: len(part)}
            parts.append(part.astype(_WIDTHS[width]).tobytes())
    return plain, b"".join(parts)


def with_vectors(context: Any, data: bytes | None) -> Any:
    if data is None:
        return context
    whole, offset = dict(context), 0
    for name, part in context.items():
        if isinstance(part, dict):
            ((width, length),) = part.items()
            whole[name] = np.frombuffer(data, _WIDTHS[width], length, offset)
            offset += whole[name].nbytes
    return whole
