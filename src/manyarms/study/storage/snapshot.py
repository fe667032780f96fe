"""Arrays, numbers and tuples as bytes, and back. Nothing in them is ever run."""

import json
import struct
import zlib
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

_PREFIX = struct.Struct("<IQ")  # a checksum of the rest, and the length of its JSON
_UNCHANGED = {"unchanged": True}


def pack(value: Any, template: Any) -> bytes:
    """Frozen arrays that `value` shares with `template` are left out."""
    arrays: dict[int, tuple[int, Any]] = {}

    def encode(value: Any, template: Any) -> Any:
        if isinstance(value, np.ndarray):
            if value is template and not value.flags.writeable:
                return _UNCHANGED
            return {"array": arrays.setdefault(id(value), (len(arrays), value))[0]}
        if isinstance(value, tuple):
            return [encode(*pair) for pair in zip(value, _members(template, value), strict=True)]
        if isinstance(value, np.generic):
            return {"plain": value.item()}
        return {"plain": value}

    tree = encode(value, template)
    layouts = [(dtype_to_descr(a.dtype), a.shape, a.flags.writeable) for _, a in arrays.values()]
    head = json.dumps([tree, layouts]).encode()
    body = b"".join([head, *(array.tobytes() for _, array in arrays.values())])
    return _PREFIX.pack(zlib.crc32(body), len(head)) + body


def _members(template: Any, like: Any) -> Any:
    fits = isinstance(template, tuple) and len(template) == len(like)
    return template if fits else [None] * len(like)


def unpack(data: bytes, template: Any) -> Any:
    """`template` supplies the classes of tuples. Gives None if the bytes are damaged."""
    body = memoryview(data)[_PREFIX.size :]
    if not body or zlib.crc32(body) != _PREFIX.unpack_from(data)[0]:
        return None
    offset = _PREFIX.unpack_from(data)[1]
    tree, layouts = json.loads(bytes(body[:offset]))
    arrays = []
    for kind, shape, writable in layouts:
        dtype = descr_to_dtype(kind)
        array = np.frombuffer(body, dtype, int(np.prod(shape)), offset).reshape(shape).copy()
        array.setflags(write=writable)
        arrays.append(array)
        offset += array.nbytes

    def decode(node: Any, template: Any) -> Any:
        if isinstance(node, list):
            members = [decode(*pair) for pair in zip(node, _members(template, node), strict=True)]
            return template._make(members) if hasattr(template, "_make") else tuple(members)
        if node == _UNCHANGED:
            return template
        return arrays[node["array"]] if "array" in node else node["plain"]

    return decode(tree, template)
