"""The designs, each as the same Verilog for every simulator."""

from __future__ import annotations

import gzip
import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from benchmarks.peers.tools import built, call, every, newest

_ROOT = Path(__file__).resolve().parents[2]
_MAC8_RECIPE = "read_verilog mac8.v; synth -top mac8; flatten; opt_clean -purge; write_verilog -noattr netlist.v"
_CORPUS = {
    "ibex": ("sky130_ibex", {"rst_ni": 0}),
    "aes": ("asap7_aes_genus", {"rst": 0}),
    "s38417": ("iscas89_s38417", {}),
}

NAMES = (*_CORPUS, "mac8", "transformer", "stage")


def read(file: Path) -> str:
    return (gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()).decode("latin-1")


@dataclass(frozen=True)
class Design:
    name: str
    top: str
    clock: str
    netlist: tuple[Path, ...]
    rtl: tuple[Path, ...] = ()
    liberty: tuple[Path, ...] = ()
    resets: Mapping[str, int] = field(default_factory=dict)
    only_flip_flops: bool = True
    """ABC's simulator has no latches, gated clocks or memories."""
    peers_take_netlist: bool = True
    """They hold every instance of every gate, so a chip would take them hours to build."""

    @cached_property
    def verilog(self) -> str:
        """The netlist, with a model of each library cell that it uses."""
        netlist = "\n".join(map(read, self.netlist))
        if not self.liberty:
            return netlist
        script = [f"read_liberty -ignore_miss_func -ignore_redef {file}" for file in self.liberty]
        script += [f"read_verilog netlist.v; hierarchy -top {self.top}; delete {self.top}"]
        script += ["opt -purge; write_verilog -noattr cells.v"]
        return netlist + read(yosys("; ".join(script), netlist) / "cells.v")

    @cached_property
    def ports(self) -> dict[str, list[tuple[str, int]]]:
        """The names and widths of the `input` and `output` ports, without the clock."""
        folder = yosys("read_verilog -lib netlist.v; write_json ports.json", self.verilog)
        ports = json.loads(read(folder / "ports.json"))["modules"][self.top]["ports"]
        del ports[self.clock]
        return {
            side: [(name, len(port["bits"])) for name, port in ports.items() if port["direction"] == side]
            for side in ("input", "output")
        }


def yosys(script: str, netlist: str) -> Path:
    """The folder in which a script has run on `netlist.v`."""

    def run(folder: Path) -> None:
        (folder / "netlist.v").write_text(netlist)
        call(newest("yosys").path, "-q", "-p", script, folder=folder)

    return built("yosys", [newest("yosys").version, script, netlist], run)[0]


def _mac8() -> Design:
    rtl, tool = _ROOT / "benchmarks" / "mac8.v", every("yosys")[0]

    def synthesize(folder: Path) -> None:
        shutil.copy(rtl, folder)
        call(tool.path, "-q", "-p", _MAC8_RECIPE, folder=folder)

    folder, _ = built("mac8", [tool.version, rtl.read_bytes()], synthesize)
    return Design("mac8", "mac8", "clk", (folder / "netlist.v",), rtl=(rtl,), resets={"rst": 1})


def _transformer(name: str) -> Design:
    """The small chip, or one of its stages."""
    folder = _ROOT / "designs" / "transformer"
    chip, netlist = folder / "chip.v", folder / "stage_small.v.gz"
    stage = Design(name, "stage", "clk", (netlist,), resets={"rst": 1}, only_flip_flops=False)
    if name == "stage":
        return stage
    return replace(stage, top="chip", netlist=(chip, netlist), rtl=(chip, folder / "stage.v"), peers_take_netlist=False)


def find(name: str, corpus: Path) -> Design | None:
    """None for a design of the corpus if that is not there."""
    if name not in _CORPUS:
        return _mac8() if name == "mac8" else _transformer(name)
    folder, resets = corpus.resolve() / _CORPUS[name][0], _CORPUS[name][1]
    if not folder.is_dir():
        return None
    case = json.loads((folder / "case.json").read_text())
    netlist, liberty = (tuple(folder / file for file in case[key]) for key in ("netlist", "liberty"))
    return Design(name, case["top"], case["clocks"][0], netlist, (), liberty, resets, only_flip_flops=name != "ibex")
