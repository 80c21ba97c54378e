"""Calls of gatec's own C code, checked against its definitions.

The compiler puts the heading of each `gatec_` function into the library, as the string `gatec_prototypes`. ctypes alone
would cut a number short, or pass an array of another type, without a word.

A `ctypes.Structure` that C shares names its twin in `c_struct`, as "file.h:name". A test compares their layouts.
"""

from __future__ import annotations

import ctypes
import re
from collections.abc import Callable
from typing import Any

import numpy as np

PROTOTYPE = re.compile(r"^(?!static)(\w[\w *]*?) ?\bgatec_(\w+)\(([^;{]*)\)\s*\{", re.MULTILINE)

_NUMBERS = {"int": "i4", "size_t": "u8", "bool": "u1", "char": "u1", "double": "f8"}
_NUMBERS |= {f"{sign}{8 * size}_t": f"{sign[0]}{size}" for sign in ("int", "uint") for size in (1, 2, 4, 8)}


class Library:
    """`library.run(...)` calls `gatec_run`. A pointer is an array, a structure, an address or None."""

    def __init__(self, code: ctypes.CDLL) -> None:
        prototypes = ctypes.c_char_p.in_dll(code, "gatec_prototypes").value or b""
        for result, name, parameters in PROTOTYPE.findall(prototypes.decode()):
            setattr(self, name, _checked(getattr(code, f"gatec_{name}"), result, parameters))

    def __getattr__(self, name: str) -> Callable[..., Any]:
        raise AttributeError(f"the library has no function gatec_{name}")


def structure(c_struct: str, numbers: str, **nested: Any) -> Any:
    """A structure of 8-byte numbers and addresses, then of other things."""
    fields = [*((field, ctypes.c_int64) for field in numbers.split()), *nested.items()]
    return type(c_struct, (ctypes.Structure,), {"_fields_": fields, "c_struct": c_struct})


def _checked(function: Any, result: str, parameters: str) -> Callable[..., Any]:
    declared = [each.strip() for each in parameters.split(",") if each.strip() != "void"]
    function.restype, *function.argtypes = map(_c_type, [result, *declared])
    checks = [_check(function.__name__, each) for each in declared]
    return lambda *arguments: function(*[check(each) for check, each in zip(checks, arguments, strict=True)])


def _base(declaration: str) -> str:
    """The type's own name: `int32_t` in `const int32_t (*rows)[5]`."""
    return next(word for word in re.findall(r"\w+", declaration) if word not in ("const", "struct"))


def _c_type(declaration: str) -> Any:
    if "*" in declaration:
        return ctypes.c_void_p
    return None if declaration == "void" else np.ctypeslib.as_ctypes_type(np.dtype(_NUMBERS[_base(declaration)]))


def _check(function: str, declaration: str) -> Callable[[Any], Any]:
    base, c_type = _base(declaration), _c_type(declaration)
    dtypes = (
        {np.dtype(each) for each in (_NUMBERS[base], *["?"] * (_NUMBERS[base] == "u1"))} if base in _NUMBERS else ()
    )

    def check(value: Any) -> Any:
        if isinstance(value, np.ndarray) and "*" in declaration:
            fits = value.flags.c_contiguous and (not dtypes or value.dtype in dtypes)
            fits, passed = fits and (value.flags.writeable or "const" in declaration), value.ctypes.data
        elif isinstance(value, ctypes.Structure):
            fits, passed = value.c_struct.endswith(f":{base}"), ctypes.addressof(value)
        else:
            fits, passed = (c_type(value).value or 0) == (value or 0), value
        if not fits:
            raise TypeError(f"{function} takes '{declaration}', not {value!r}")
        return passed

    return check
