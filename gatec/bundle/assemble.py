"""The files of a bundle, with the manifest that lists them."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata, resources
from pathlib import Path

import gatec_runtime
from gatec.support.toolchain import library_from
from gatec_runtime.bundle import FORMAT, MANIFEST, PLAN, PROBES, VARIANT, digest, seal, tables
from gatec_runtime.bundle.plan import Plan
from gatec_runtime.bundle.probe import Probes

LAUNCHER = "run"

_RUNTIME = Path(gatec_runtime.__file__).parent


def assemble(
    variants: Sequence[tuple[Plan, Probes, Mapping[str, bytes]]],
    others: Mapping[str, bytes],
    targets: Sequence[str],
    parts_asked: int,
) -> dict[str, bytes]:
    """Each variant comes with its code. There is one, except with `--faults`."""
    files = dict(others)
    with ThreadPoolExecutor() as pool:  # zlib and the C compiler run side by side
        for number, (plan, probes, code) in enumerate(variants):
            for name, data in (*zip((PLAN, PROBES), pool.map(tables.dump, (plan, probes)), strict=True), *code.items()):
                if files.setdefault(name, data) != data:
                    files[VARIANT.format(number=number, name=name)] = data
        native = sorted((_RUNTIME / "native").glob("*.c"))
        for source, library in zip(native, pool.map(library_from, native), strict=True):
            files[f"lib/{source.stem}.so"] = library.read_bytes()
    files |= {file.relative_to(_RUNTIME.parent).as_posix(): file.read_bytes() for file in _RUNTIME.rglob("*.py")}
    files[LAUNCHER] = resources.files("gatec.templates").joinpath("run.j2").read_bytes()

    plan = variants[0][0]
    manifest = {
        "format": FORMAT,
        "gatec": metadata.version("gatec"),
        "top": plan.top,
        "gates": plan.gates,
        "clocks": plan.clocks,
        "targets": list(targets),
        "parts": len(plan.parts),
        "parts_asked": parts_asked,
        "files": {name: digest(files[name]) for name in sorted(files)},
    }
    manifest["identity"] = seal(manifest)
    return files | {MANIFEST: json.dumps(manifest, indent=2).encode() + b"\n"}
