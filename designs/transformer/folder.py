"""The files of a run, laid out for gatec and for other simulators."""

from __future__ import annotations

import shutil
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec.designs.transformer.stages import FOLDER
from gatec.designs.transformer.workload import PATTERN, Workload
from gatec_runtime.errors import InputError

PROJECT, NETLIST, IMAGE, BUNDLE = "gatec.toml", "stage_netlist.v", "weights.npy", "bundle"
_OTHERS = ("chip.v", "stimulus.npz", "expected.npz", "README.txt", "icarus")
_HEADING = "# Written by gatec demo.\n"


def check_unused(folder: Path) -> None:
    """Refuse to overwrite anything but an earlier demo."""
    project = folder / PROJECT
    if project.is_file() and project.read_bytes().startswith(_HEADING.encode()):
        return
    for name in (PROJECT, NETLIST, IMAGE, *_OTHERS):
        if (folder / name).exists():
            raise InputError(f"--keep would overwrite {folder / name}; name a new folder")


def write_design(folder: Path, workload: Workload, parts: int) -> None:
    """The Verilog, gatec.toml and the image."""
    netlist = workload.stage.netlist()
    lines = [f'sources = ["chip.v", "{NETLIST}"]', 'top = "chip"', 'clocks = ["clk"]', f"parts = {parts}"]
    lines += ["", "[parameters]", *(f"{name} = {value}" for name, value in _parameters(workload).items())]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / PROJECT).write_text(_HEADING + "\n".join(lines) + "\n")
    (folder / NETLIST).write_bytes(netlist)
    shutil.copyfile(FOLDER / "chip.v", folder / "chip.v")
    np.save(folder / IMAGE, workload.image)


def pack(vectors: Path, file: Path) -> Path:
    """Turn a folder of `.npy` files into one `.npz` file, without holding them in memory."""
    with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
        for port in sorted(vectors.iterdir()):
            archive.write(port, port.name)
            port.unlink()
    return file


def write_bench(folder: Path, workload: Workload, dataset: int = 0) -> list[str]:
    """A test bench and one data set for it. Gives the options that set its size in Icarus Verilog."""
    folder.mkdir(exist_ok=True)
    shutil.copyfile(FOLDER / "bench.v", folder / "bench.v")
    with (folder / "weights.hex").open("w") as file:
        for memory in workload.image:
            print(*_in_hex(memory), sep="\n", file=file)
    with (folder / "vectors.hex").open("w") as file:
        for window in workload.windows(dataset):
            file.writelines(" ".join(cycle) + "\n" for cycle in zip(*map(_in_hex, window.values()), strict=True))
    size = {**_parameters(workload), "DEPTH": workload.stage.depth}
    return [f"-Pbench.{name}={value}" for name, value in size.items()]


def write_instructions(folder: Path, workload: Workload) -> None:
    size = " ".join(write_bench(folder / "icarus", workload))
    lines = [
        "To repeat the run:",
        f"  gatec compile {PROJECT} -o {BUNDLE}",
        f"  gatec run {BUNDLE} --image '{PATTERN}={IMAGE}' --stimulus stimulus.npz --expect expected.npz",
        "",
        f"{IMAGE} has a row for each memory layer[L].expert[E].stage.weights, at L * EXPERTS + E.",
        "",
        "To run data set 0 in Icarus Verilog:",
        f"  cd icarus && iverilog {size} bench.v ../chip.v ../{NETLIST} && vvp a.out",
    ]
    (folder / "README.txt").write_text("\n".join(lines) + "\n")


def _parameters(workload: Workload) -> dict[str, int]:
    return {"LAYERS": workload.layers, "EXPERTS": workload.experts, "WIDTH": workload.stage.width}


def _in_hex(values: NDArray[Any]) -> list[str]:
    data = np.ascontiguousarray(values).reshape(len(values), -1).view(np.uint8)
    return data[:, ::-1].tobytes().hex(" ", data.shape[1]).split()
