"""The tables that Python fills have the layout of the structures that the kernels read."""

import numpy as np
import pytest

from gatec.backends.cuda import nvrtc
from gatec.backends.cuda.render import resident_source, support_source
from gatec_runtime.engines.cuda import limbs, resident, storage, toggles, vectors, watching
from gatec_runtime.errors import RunError

SUPPORT = {
    "Limb": limbs.LIMB,
    "Access": storage.ACCESS,
    "PortBits": vectors.PORT_BITS,
    "WatchedWord": watching.WATCHED_WORD,
    "Node": toggles.NODE,
    "Cone": toggles.CONE,
    "WatchedSlot": watching.WATCHED_SLOT,
}


def check(source, structures):
    """NVRTC has no `offsetof`, but has what that is made of."""
    claims = []
    for name, dtype in structures.items():
        claims.append(f"sizeof({name}) == {dtype.itemsize}")
        for field, (kind, offset) in dtype.fields.items():
            claims.append(f"(u64)__INTADDR__(&(({name} *)0)->{field}) == {offset}")
            claims.append(f"sizeof({name}::{field}) == {kind.itemsize}")
    source = source.replace('extern "C" __global__ __launch_bounds__(128)', "static __device__")
    nvrtc.compile_source("layouts.cu", source + "".join(f"static_assert({claim});\n" for claim in claims), "sm_90")


def test_every_table_has_the_layout_of_its_structure():
    check(support_source(), SUPPORT)
    check(resident_source([]), {"Wired": resident.WIRED, "Task": resident.TASK, "Chip": resident.CHIP})


def test_swapped_fields_are_noticed():
    with pytest.raises(RunError, match="static assertion failed"):
        check(support_source(), {"PortBits": np.dtype([("count", np.uint32), ("first", np.uint32)])})
