"""The tables that Python fills have the layout of the structures that the kernels read."""

import numpy as np
import pytest

from gatec.backends.cuda import nvrtc
from gatec.backends.cuda.render import support_source
from gatec_runtime.engines.cuda.limbs import LIMB
from gatec_runtime.engines.cuda.vectors import PORT_BITS
from gatec_runtime.engines.cuda.wiring import ACCESS
from gatec_runtime.errors import RunError

SHARED = {"Limb": LIMB, "Access": ACCESS, "PortBits": PORT_BITS}


def check(structures):
    """NVRTC has no `offsetof`, but knows the offset of a member of a constant."""
    claims = []
    for name, dtype in structures.items():
        claims.append(f"sizeof({name}) == {dtype.itemsize}")
        for field, (kind, offset) in dtype.fields.items():
            claims.append(f"(u64)__INTADDR__(&(({name} *)0)->{field}) == {offset}")
            claims.append(f"sizeof({name}::{field}) == {kind.itemsize}")
    source = support_source().replace('extern "C" __global__ __launch_bounds__(128)', "static __device__")
    nvrtc.compile_source("layouts.cu", source + "".join(f"static_assert({claim});\n" for claim in claims), "sm_90")


def test_every_table_has_the_layout_of_its_structure():
    check(SHARED)


def test_swapped_fields_are_noticed():
    with pytest.raises(RunError, match="static assertion failed"):
        check({"PortBits": np.dtype([("count", np.uint32), ("first", np.uint32)])})
