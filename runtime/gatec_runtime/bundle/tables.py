"""Trees of dataclasses and arrays as bytes: the same bytes every time, and read back without unpickling.

file   = zlib(length header arrays)
length = the size of the header, in 8 bytes, little-endian
header = JSON, where {"@": name, field: ...} is a dataclass and {"@": "array", ...} points into the arrays
"""

from __future__ import annotations

import dataclasses
import json
import math
import zlib
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar, dataclass_transform

import numpy as np

_HEX_FROM = 1 << 63  # JSON readers, Python's among them, limit the digits of a number

T = TypeVar("T")


@dataclass_transform(eq_default=False)
def stored(name: str) -> Callable[[type[T]], type[T]]:
    """A frozen dataclass that goes by `name` in files. A field that a later format adds needs a default."""

    def make(plain: Any) -> type[T]:
        plain.stored_name = name
        return dataclasses.dataclass(frozen=True, eq=False)(plain)

    return make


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
            return {"@": getattr(value, "stored_name", None), **fields}
        if isinstance(value, tuple | list):
            return value if value and isinstance(value[0], str) else [encode(item) for item in value]
        return value

    header = json.dumps(encode(tree), separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    return zlib.compress(len(header).to_bytes(8, "little") + header + arrays, 1)


def load(data: bytes, *homes: ModuleType) -> Any:
    """Rebuild a tree from the dataclasses of these modules. Lists become tuples, and arrays are read-only."""
    classes = {getattr(item, "stored_name", None): item for home in homes for item in vars(home).values()}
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
