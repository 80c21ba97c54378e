"""The structures of native/cpu/engine.h, which explains them. Every field is an 8-byte number or address."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.support.ffi import structure

Access = structure("engine.h:access", "memory address_bits address data enable")
Kernel = structure(
    "engine.h:kernel",
    "chunks step_count steps guard_start guards touch_start touched reads write_count writes "
    "input_count output_count outputs frame_size tiles_together commits costs cost",
)
Memory = structure("engine.h:memory", "width depth shared contents tiled detours written")
Group = structure("engine.h:group", "instances slots state memories")
Conditions = structure("engine.h:conditions", "count literals signals")
Busy = structure("engine.h:busy", "wiring", inputs=Conditions, slots=Conditions)
Habit = structure("engine.h:habit", "cycle cycles_left busy_cycles is_busy surplus")
Wiring = structure("engine.h:wiring", "kernel number group inputs first_output routes busy")
Strip = structure("engine.h:strip", "wiring start stop")
Exchange = structure("engine.h:exchange", "number send_count send first_row receive_count receive_rows first_received")
Phase = structure("engine.h:phase", "strip_count strips parallel exchange")
Slab = structure("engine.h:slab", "first_word words first_tile phase_count phases")
Workspace = structure("engine.h:workspace", "frames local trial_state rows signals staging habits")
Engine = structure("engine.h:engine", "datasets first_dataset words groups slab_count slabs workspaces pool link")
Values = structure("engine.h:values", "data value_bytes dataset_stride steady window lead staging")
Input = structure("engine.h:input", "width first_signal key cycles", values=Values)
Output = structure("engine.h:output", "port width signals wrong", seen=Values, expected=Values, mask=Values)
Burst = structure(
    "engine.h:burst",
    "first_cycle cycles commit input_count inputs output_count outputs "
    "failed failed_cycle failed_port failed_value failed_value_words staging_rows endings history",
)
Latched = structure("watch.h:latched", "width signals values")
Endings = structure(
    "watch.h:endings",
    "may_stop running ending cycle port_width port_signals kept_count kept "
    "group memory instance row_count address_bits addresses mask rows",
)
UndoLog = structure("watch.h:undo_log", "group memory count places before")
History = structure("watch.h:history", "dataset slot_count sources state log_count logs")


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
