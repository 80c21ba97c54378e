"""Python and C agree on every function and structure that they share."""

import ctypes
import importlib
import pkgutil
import subprocess

import numpy as np
import pytest

import gatec
import gatec_runtime
from gatec.support.toolchain import c_compiler, native
from gatec_runtime.support import ffi
from tests.tools import ROOT

SOURCES = [file for package in ("gatec", "runtime") for file in (ROOT / package).rglob("*.[ch]")]


def shared_structures():
    for package in (gatec, gatec_runtime):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.endswith("__main__"):
                importlib.import_module(module.name)
    return [
        each for each in ctypes.Structure.__subclasses__() if each.__module__.startswith(("gatec.", "gatec_runtime."))
    ]


def layout_faults(structure):
    file, name = structure.c_struct.split(":")
    (source,) = [path for path in SOURCES if path.as_posix().endswith(f"/{file}")]
    claims = [f"sizeof(struct {name}) == {ctypes.sizeof(structure)}"]
    for field, _ in structure._fields_:
        place = getattr(structure, field)
        claims += [f"__builtin_offsetof(struct {name}, {field}) == {place.offset}"]
        claims += [f"sizeof((struct {name} *)0)->{field} == {place.size}"]
    text = f'#include "{source}"\n' + "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)
    folders = [
        f"-I{folder}" for folder in (source.parent, source.parent.parent, ROOT / "gatec" / "optimise" / "native")
    ]
    command = [*c_compiler(), "-fsyntax-only", "-w", "-DTILE_WORDS=1", *folders, "-xc", "-"]
    return subprocess.run(command, input=text, capture_output=True, text=True).stderr


def test_every_structure_has_the_layout_of_its_twin_in_c():
    structures = shared_structures()
    assert len(structures) > 30
    assert {each.c_struct: faults for each in structures if (faults := layout_faults(each))} == {}


def test_swapped_fields_are_noticed():
    class Swapped(ctypes.Structure):
        c_struct = "link.c:peers"
        _fields_ = (("parts", ctypes.c_void_p), ("count", ctypes.c_int64))

    assert "static assertion failed" in layout_faults(Swapped).replace("_", " ").lower()


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    source = tmp_path_factory.mktemp("c") / "sum.c"
    source.write_text("""#include <stdint.h>
struct pair;
int64_t gatec_add_up(const int32_t *values, uint8_t count,
                     int64_t *copy, struct pair *unused) {
    for (*copy = 0; count--;) *copy += (int64_t)values[count] << 32;
    return *copy;
}
""")
    return native(source)


VALUES, COPY = np.arange(4, dtype=np.int32), np.zeros(1, np.int64)


def test_a_call_passes_and_returns_whole_numbers(library):
    assert library.add_up(VALUES, 4, COPY, None) == COPY[0] == 6 << 32


@pytest.mark.parametrize(
    "arguments",
    [
        (VALUES.astype(np.int64), 4, COPY, None),
        (VALUES[::2], 2, COPY, None),
        (VALUES, 256, COPY, None),
        (VALUES, -1, COPY, None),
        (VALUES, 4, np.frombuffer(bytes(8), np.int64), None),
        (VALUES, 4, COPY, ffi.structure("link.c:peers", "count parts")()),
        (VALUES, 4, COPY),
    ],
)
def test_a_call_that_does_not_fit_the_definition_is_refused(library, arguments):
    with pytest.raises((TypeError, ValueError)):
        library.add_up(*arguments)
