"""The files of an export: the netlist compiled for one data set, in a library that needs no Python."""

from __future__ import annotations

import hashlib
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gatec.backends.packed import SOURCES
from gatec.bundle.output import write_bundle
from gatec.export.directions import warn_of_lost_directions
from gatec.export.model import MODEL, Model
from gatec.export.rounds import CLOCK, Machine, lower
from gatec.export.unknowns import with_exact_cells
from gatec.export.wires import kept_wires, port_wires, resolved_outside
from gatec.netlist.inline import inline
from gatec.netlist.latches import with_latches
from gatec.netlist.module import Module
from gatec.netlist.paths import gate_order
from gatec.pipeline import build, read
from gatec.project import Project
from gatec.support.templating import template
from gatec.support.toolchain import object_file, shared_library
from gatec_runtime.bundle import Bundle
from gatec_runtime.errors import InputError
from gatec_runtime.run.simulation import Simulation

_NATIVE = Path(__file__).with_name("native")
_LAYOUT = hashlib.sha256((_NATIVE / "model.h").read_bytes()).hexdigest()[:16]
_FLAGS = ("-fvisibility=hidden", f"-DLAYOUT=0x{_LAYOUT}u")


def build_export(project: Project, keep_nets: Sequence[str] = (), **loads: Any) -> dict[str, bytes]:
    """`loads` are `images` and `image_base`, as a run takes them."""
    if project.models:
        raise InputError("an export cannot hold C models; leave out --model, and give the modules' netlists")
    flat = read_flat(project)
    model = Model(flat.name, port_wires(flat), kept_wires(flat, keep_nets), project.xprop)
    machine = lower(flat, model.inputs, model.outputs, project.xprop)
    engine = _texts(*SOURCES.glob("*.[ch]"), *_NATIVE.glob("*.h"), _NATIVE / "model.c")
    module = _texts(*_NATIVE.glob("*.h"), _NATIVE / "vpi.c", _NATIVE / "find.c")
    image = _image(machine, loads)

    everything = [model.text("").encode(), _design(machine, ""), image, *engine.values(), *module.values()]
    identity = hashlib.sha256(b"".join(everything)).hexdigest()[:16]
    sources = _texts(_NATIVE / "model.h") | {"design.c": _design(machine, identity), "image": image}
    sources["engine.o"] = object_file(engine, _FLAGS).read_bytes()
    return {
        "libgatec.so": shared_library(sources, _FLAGS).read_bytes(),
        "gatec.vpi": shared_library(module, [*_FLAGS, "-ldl"]).read_bytes(),
        MODEL: model.text(identity).encode(),
    }


def read_flat(project: Project) -> Module:
    top = resolved_outside(read(replace(project.verilog, drives=True)))
    flat = with_latches(inline(with_exact_cells(top) if project.xprop else top, lambda module: False))
    gate_order(flat, ())  # refuses the loops that are left
    warn_of_lost_directions(flat)
    return flat


def _texts(*files: Path) -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in sorted(files)}


def _image(machine: Machine, loads: dict[str, Any]) -> bytes:
    """The engine's tables, with the state and memories that the simulation starts from."""
    with tempfile.TemporaryDirectory(prefix="gatec-") as folder:
        write_bundle(build(Project(clocks=(CLOCK,), targets=("cpu",)), machine.module), Path(folder))
        bundle = Bundle(Path(folder))
        bundle.plan = replace(bundle.plan, has_unknowns=machine.has_unknowns)  # it has its bounds already
        with Simulation(bundle, loads | {"device": "cpu", "datasets": 1}) as simulation:
            return simulation._image()


def _design(machine: Machine, identity: str) -> bytes:
    masks = {
        name: np.packbits(getattr(machine, name), bitorder="little").view(np.uint64).tolist()
        for name in ("reaches_clock", "follows_input", "is_clock")
    }
    top = list(machine.module.name.encode())
    return template("export/design.c.j2").render(identity=identity, top=top, masks=masks, machine=machine).encode()
