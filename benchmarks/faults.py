"""Time all the stuck-at faults of a processor on one test, beside simulators that need a run for each collapsed fault.

Times are processor time on one thread. The campaign's is that of the whole command. The others' is one run of the test
on the netlist with no fault, start-up left out, times the collapsed faults.
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.peers import designs, simulators
from benchmarks.peers.designs import Design
from benchmarks.peers.tools import built, call, cpu_seconds, newest
from benchmarks.testbenches.__main__ import picorv32
from gatec_runtime.errors import GatecError

_HERE = Path(__file__).parent
_GATEC = (sys.executable, "-m", "gatec")
_TIMED_CYCLES = 200_000  # a second or more, so that start-up can be subtracted
_VERILATOR_SECONDS = 3


def _timed(*command: object, folder: Path) -> float:
    start = cpu_seconds()
    call(*command, folder=folder)
    return cpu_seconds() - start


def _compile(gatec: Sequence[object], design: Design, folder: Path, *options: str) -> float:
    libraries = [word for file in design.liberty for word in ("--liberty", file)]
    sources = [*design.netlist, *libraries, "--top", design.top, "--clock", design.clock]
    return _timed(*gatec, "compile", *sources, *options, folder=folder)


def _recorded(design: Design, cycles: int) -> Path:
    """A waveform of the core's inputs while it runs the program of `benchmarks.testbenches`."""
    inputs = ", ".join(f"bench.core.{name}" for name in (design.clock, *dict(design.ports["input"])))
    verilog = (_HERE / "testbenches" / "bench.v").read_text() + design.verilog
    verilog += f'module dump; initial begin $dumpfile("test.vcd"); $dumpvars(0, {inputs}); end endmodule\n'

    def record(folder: Path) -> None:
        (folder / "test.v").write_text(verilog)
        icarus = newest("iverilog").path
        call(icarus, "-g2012", f"-D{design.name}", "-s", "bench", "-s", "dump", "test.v", folder=folder)
        call(icarus.with_name("vvp"), "a.out", f"+cycles={cycles}", folder=folder)

    return built("fault-test", [verilog, str(cycles)], record)[0] / "test.vcd"


def _cycle_seconds(gatec: Sequence[object], design: Design, folder: Path, bundle: str) -> float:
    """Of one data set that goes round the test's inputs."""
    with np.load(folder / "in.npz") as test:
        repeated = {name: test[name].take(range(_TIMED_CYCLES), axis=1, mode="wrap") for name in test}
    np.savez(folder / "long.npz", **repeated)
    _compile(gatec, design, folder, "-o", bundle)
    run = (*gatec, "run", bundle, "--stimulus=long.npz", "--threads=1", "--device=cpu")
    idle, whole = (min(_timed(*run, f"--cycles={n}", folder=folder) for _ in range(3)) for n in (1, _TIMED_CYCLES))
    return (whole - idle) / (_TIMED_CYCLES - 1)


def _verilator_cycle_seconds(design: Design, folder: Path, cycles: int) -> float:
    """Its outputs must be gatec's."""

    def bits(file: str, side: str) -> simulators.Bits:
        with np.load(folder / file) as arrays:
            ports = [(arrays.get(name, np.zeros(cycles, np.uint8)), width) for name, width in design.ports[side]]
        rows = [np.unpackbits(array.reshape(cycles, -1).view(np.uint8), 1, width, "little") for array, width in ports]
        return np.concatenate(rows, axis=1)

    program, _ = simulators.build_verilator(design, [], rtl=False, may_build=True)
    sample, start = simulators.Sample(bits("in.npz", "input"), bits("out.npz", "output"), [], folder), cpu_seconds()
    rate = simulators.run_verilator(design, program, sample, _VERILATOR_SECONDS)
    return (cpu_seconds() - start) / (rate * _VERILATOR_SECONDS + cycles)


def _measure(design: Design, folder: Path, arguments: argparse.Namespace) -> None:
    compiling = _compile(_GATEC, design, folder, "--faults", "-o", "faulty")
    test = f"--stimulus={_recorded(design, arguments.cycles)}"
    call(*_GATEC, "run", "faulty", test, "--save-stimulus=in.npz", "--output=out.npz", folder=folder)
    options = ("--stimulus=in.npz", "--threads=1", "--device=cpu", "--report=report.json")
    seconds = _timed(*_GATEC, "faults", "faulty", *options, folder=folder)
    report = json.loads((folder / "report.json").read_text())
    print(
        f"\n{design.name}: {report['cycles']:,} cycles detect {report['detected']:,} of {report['faults']:,} faults "
        f"({report['collapsed_detected']:,} of {report['collapsed']:,} collapsed); {compiling:.0f} s to compile\n\n"
        "| Simulator | Seconds | Microseconds a collapsed fault | Ratio |\n|---|--:|--:|--:|"
    )

    def row(name: str, each: float) -> None:
        total = each * report["collapsed"]
        print(f"| {name} | {total:,.1f} | {each * 1e6:,.0f} | {total / seconds:,.0f} |", flush=True)

    cycles = report["cycles"]
    row("gatec faults", seconds / report["collapsed"])
    row("gatec run", cycles * _cycle_seconds(_GATEC, design, folder, "plain"))
    if arguments.other_gatec:
        row("the other gatec's run", cycles * _cycle_seconds([arguments.other_gatec], design, folder, "other"))
    if not arguments.no_verilator:
        row(f"Verilator {newest('verilator').version}", cycles * _verilator_cycle_seconds(design, folder, cycles))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("--designs", nargs="+", choices=("picorv32", "ibex"), default=("picorv32", "ibex"))
    parser.add_argument("--corpus", type=Path, default=_HERE.parents[1] / "shared" / "corpus", help="where Ibex is")
    parser.add_argument("--cycles", type=int, default=2000, help="the length of the test")
    parser.add_argument("--other-gatec", type=lambda path: Path(path).absolute(), help="another version's command")
    parser.add_argument("--no-verilator", action="store_true", help="its first build of each design takes minutes")
    arguments = parser.parse_args()
    try:
        for name in arguments.designs:
            if not (design := picorv32() if name == "picorv32" else designs.find(name, arguments.corpus)):
                print(f"{name} is left out: there is no corpus at {arguments.corpus}", file=sys.stderr)
                continue
            with tempfile.TemporaryDirectory(prefix="gatec-") as folder:
                _measure(design, Path(folder), arguments)
    except GatecError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_status
    return 0


if __name__ == "__main__":
    sys.exit(main())
