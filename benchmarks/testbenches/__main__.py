"""Time exports beside their netlists in Icarus Verilog, under a Verilog testbench and under cocotb.

Rates are cycles a second of processor time, less the time that a run of no cycles takes. The two must print the same.
"""

from __future__ import annotations

import argparse
import re
import statistics
import sys
import tempfile
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from benchmarks.peers import designs
from benchmarks.peers.designs import Design
from benchmarks.peers.tools import call, cpu_seconds, newest
from gatec_runtime.errors import GatecError, RunError

_HERE = Path(__file__).parent
_COMPARED_CYCLES = 200


@dataclass(frozen=True)
class Simulation:
    """A testbench that has been compiled with a netlist or an export."""

    program: Path
    under_cocotb: bool

    def run(self, cycles: int) -> tuple[str, float]:
        """Its line of results, and the processor time that it took."""
        options, environment = _cocotb() if self.under_cocotb else ([], {})
        vvp, start = newest("iverilog").path.with_name("vvp"), cpu_seconds()
        printed = call(
            vvp, *options, self.program, f"+cycles={cycles}", folder=self.program.parent, environment=environment
        )
        if not (result := re.search(r"^checksum \d+ of \d+ .*", printed, re.MULTILINE)):
            raise RunError(f"{self.program.name} gave no checksum:\n{printed[-2000:]}")
        return result[0], cpu_seconds() - start


def _cocotb() -> tuple[list[str], dict[str, str]]:
    import cocotb_tools.config
    from find_libpython import find_libpython

    environment = {
        "COCOTB_TOPLEVEL": "bench",
        "COCOTB_TEST_MODULES": f"{__package__}.cocotb_test",
        "PYGPI_PYTHON_BIN": sys.executable,
        "GPI_USERS": f"{find_libpython()};{cocotb_tools.config.pygpi_entry_point()}",
        "PYTHONPATH": str(_HERE.parents[1]),
    }
    return ["-m", str(cocotb_tools.config.lib_name_path("vpi", "icarus"))], environment


def picorv32() -> Design:
    rtl = (resources.files("pythondata_cpu_picorv32") / "verilog" / "picorv32.v").read_text()
    script = "read_verilog netlist.v; synth -flatten -top picorv32; opt_clean -purge; splitnets; "
    script += "write_verilog -noattr gates.v"
    return Design("picorv32", "picorv32", "clk", (designs.yosys(script, rtl) / "gates.v",))


def _compile(design: Design, folder: Path, under_cocotb: bool) -> tuple[Simulation, Simulation]:
    """The testbench on the gates, and on the export that is in `folder`."""
    (folder / "gates.v").write_text(design.verilog)
    command = [newest("iverilog").path, "-g2012", f"-D{design.name}", *["-DCOCOTB"] * under_cocotb, _HERE / "bench.v"]
    call(*command, "gates.v", "-s", "bench", "-o", "gates.vvp", folder=folder)
    call(*command, "-L", folder, "-m", "gatec", "model.v", "-o", "export.vvp", folder=folder)
    return Simulation(folder / "gates.vvp", under_cocotb), Simulation(folder / "export.vvp", under_cocotb)


def _rates(pair: tuple[Simulation, Simulation], seconds: float, rounds: int) -> list[float]:
    """The medians of runs that take turns."""
    idle = [simulation.run(0)[1] for simulation in pair]
    results, times = zip(*(simulation.run(_COMPARED_CYCLES) for simulation in pair), strict=True)
    if results[0] != results[1] or " of 0 " in results[0]:
        raise RunError(f"the gates printed '{results[0]}', and the export '{results[1]}'")
    lengths = []
    for simulation, overhead, taken in zip(pair, idle, times, strict=True):
        cycles = _COMPARED_CYCLES
        while taken - overhead < seconds / 5:
            cycles *= 4
            taken = simulation.run(cycles)[1]
        lengths.append(int(cycles * seconds / (taken - overhead)))
    runs = list(zip(pair, idle, lengths, strict=True))
    rates = [[cycles / (s.run(cycles)[1] - overhead) for s, overhead, cycles in runs] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*rates, strict=True)]


def _rows(design: Design, folder: Path, seconds: float, rounds: int) -> list[str]:
    libraries = [word for file in design.liberty for word in ("--liberty", file)]
    start = cpu_seconds()
    call(sys.executable, "-m", "gatec", "export", *design.netlist, *libraries, "--top", design.top, "-o", folder)
    exporting, rows = cpu_seconds() - start, []
    for testbench in ("Verilog", "cocotb"):
        gates, export = _rates(_compile(design, folder, testbench == "cocotb"), seconds, rounds)
        rows.append(
            f"| {design.name} | {exporting:.0f} | {testbench} | {gates:,.0f} | {export:,.0f} | {export / gates:.0f} |"
        )
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.testbenches", description=__doc__)
    parser.add_argument("--designs", nargs="+", choices=("picorv32", "ibex"), default=("picorv32", "ibex"))
    parser.add_argument("--corpus", type=Path, default=_HERE.parents[2] / "shared" / "corpus", help="where Ibex is")
    parser.add_argument("--seconds", type=float, default=3.0, help="the length of each timed run")
    parser.add_argument("--rounds", type=int, default=5, help="how often each is run; the median counts")
    arguments = parser.parse_args()
    print("| Design | Seconds to export | Testbench | Gates | Export | Ratio |\n|---|--:|---|--:|--:|--:|")
    try:
        for name in arguments.designs:
            if not (design := picorv32() if name == "picorv32" else designs.find(name, arguments.corpus)):
                print(f"{name} is left out: there is no corpus at {arguments.corpus}", file=sys.stderr)
                continue
            with tempfile.TemporaryDirectory(prefix="gatec-") as folder:
                print(*_rows(design, Path(folder), arguments.seconds, arguments.rounds), sep="\n", flush=True)
    except GatecError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_status
    return 0


if __name__ == "__main__":
    sys.exit(main())
