"""The structures of native/cpu/engine.h, which explains them. Every field is an 8-byte number or address."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def _structure(name: str, numbers: str, **nested: Any) -> Any:
    fields = [(field, ctypes.c_int64) for field in numbers.split()]
    return type(name, (ctypes.Structure,), {"_fields_": [*fields, *nested.items()]})


Access = _structure("access", "memory address_bits address data enable")
Kernel = _structure(
    "kernel",
    "chunks step_count steps guard_start guards touch_start touched reads write_count writes "
    "input_count output_count outputs frame_size tiles_together commits costs cost",
)
Memory = _structure("memory", "width depth shared contents")
Group = _structure("group", "instances slots state memories")
Conditions = _structure("conditions", "count literals signals")
Busy = _structure("busy", "wiring", inputs=Conditions, slots=Conditions)
Habit = _structure("habit", "cycle cycles_left busy_cycles is_busy surplus")
Wiring = _structure("wiring", "kernel number group inputs first_output routes busy")
Piece = _structure("piece", "wiring start stop")
Exchange = _structure("exchange", "number send_count send first_row receive_count receive_rows first_received")
Phase = _structure("phase", "piece_count pieces parallel exchange")
Slab = _structure("slab", "first_word words first_tile phase_count phases")
Workspace = _structure("workspace", "frames local trial_state rows signals staging habits")
Engine = _structure("engine", "datasets first_dataset words groups slab_count slabs workspaces pool link")
Values = _structure("values", "data value_bytes dataset_stride steady window lead staging")
Input = _structure("input", "width first_signal key", values=Values)
Output = _structure("output", "port width signals", seen=Values, expected=Values, mask=Values)
Batch = _structure(
    "batch",
    "first_cycle cycles commit input_count inputs output_count outputs "
    "failed failed_cycle failed_port failed_value failed_value_words staging_rows",
)


class Heap:
    """Gives the addresses of things for C, and keeps them alive."""

    def __init__(self) -> None:
        self._kept: list[object] = []

    def array(self, array: NDArray[Any]) -> int:
        self._kept.append(array)
        return array.ctypes.data

    def indices(self, array: NDArray[Any]) -> int:
        return self.array(np.ascontiguousarray(array, np.int32))

    def records(self, records: Sequence[ctypes.Structure]) -> int:
        """The address of a copy of these, end to end; null if there are none."""
        if not records:
            return 0
        table = (type(records[0]) * len(records))(*records)
        self._kept.append(table)
        return ctypes.addressof(table)


def declare(library: ctypes.CDLL) -> ctypes.CDLL:
    """Tell ctypes the types of the engine's functions."""
    for name, arguments in (("run", 2), ("route", 3), ("move_rows", 8), ("start_pool", 1), ("stop_pool", 1)):
        function = getattr(library, f"gatec_{name}")
        function.argtypes = [ctypes.c_int64] * arguments
        function.restype = ctypes.c_int64
    return library
