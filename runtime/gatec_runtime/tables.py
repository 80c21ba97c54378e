"""Trees of dataclasses and arrays as bytes: the same bytes every time, and read back without unpickling.

file   = zlib(length header arrays)
length = the size of the header, in 8 bytes, little-endian
header = JSON, where {"@": class, field: ...} is a dataclass and {"@": "array", ...} points into the arrays
"""

from __future__ import annotations

import dataclasses
import json
import math
import zlib
from types import ModuleType
from typing import Any

import numpy as np

_HEX_FROM = 1 << 63  # JSON readers, Python's among them, limit the digits of a number


def dump(tree: object) -> bytes:
    arrays = bytearray()

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays.extend(bytes(-len(arrays) % 8))
            entry = {"@": "array", "type": value.dtype.str, "shape": value.shape, "at": len(arrays)}
            arrays.extend(value.tobytes())
            return entry
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, int) and value >= _HEX_FROM:
            return {"@": "int", "hex": hex(value)}
        if dataclasses.is_dataclass(value):
            fields = {field.name: encode(getattr(value, field.name)) for field in dataclasses.fields(value)}
            return {"@": type(value).__name__, **fields}
        if isinstance(value, tuple | list):
            return value if value and isinstance(value[0], str) else [encode(item) for item in value]
        return value

    header = json.dumps(encode(tree), separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    return zlib.compress(len(header).to_bytes(8, "little") + header + arrays, 1)


def load(data: bytes, *homes: ModuleType) -> Any:
    """Rebuild a tree from the dataclasses of these modules. Lists become tuples, and arrays are read-only."""
    classes = {name: item for home in homes for name, item in vars(home).items() if dataclasses.is_dataclass(item)}
    data = zlib.decompress(data)
    first_array = 8 + int.from_bytes(data[:8], "little")

    def decode(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(value) if value and isinstance(value[0], str) else tuple(map(decode, value))
        if not isinstance(value, dict):
            return value
        tag = value.pop("@")
        if tag == "int":
            return int(value["hex"], 16)
        if tag == "array":
            flat = np.frombuffer(data, value["type"], math.prod(value["shape"]), first_array + value["at"])
            return flat.reshape(value["shape"])
        make: Any = classes[tag]
        return make(**{name: decode(item) for name, item in value.items()})

    return decode(json.loads(data[8:first_array]))
