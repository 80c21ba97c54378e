"""Time gatec beside Verilator, ABC and Icarus Verilog, check that the outputs agree, and print the tables.

The first run synthesizes Rocket and builds each design with Verilator, which takes long. gatec's cache keeps both.
"""

from __future__ import annotations

import argparse
import json
import platform
import re
import statistics
import sys
import tempfile
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

from benchmarks.peers import designs, report, rocket, simulators
from benchmarks.peers.designs import Design
from benchmarks.peers.simulators import Trial
from benchmarks.peers.subject import Subject
from benchmarks.peers.tools import NotBuiltError, call, every, newest
from gatec.backends.cpu.targets import TARGETS
from gatec.support.toolchain import c_compiler, cores
from gatec_runtime.engines.cpu import supported_targets
from gatec_runtime.errors import GatecError

_ROOT = Path(__file__).resolve().parents[2]
_SHARED = _ROOT.parent / "shared"
_DESIGNS = ("rocket", *designs.NAMES)
_MOST_ROCKET_ROUNDS = 3  # its programs run to their ends, which takes many seconds
_PEERS = ("verilator_rtl", "verilator", "abc", "icarus")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    parser.add_argument("--designs", nargs="+", choices=_DESIGNS, default=_DESIGNS)
    parser.add_argument("--peers", nargs="*", choices=_PEERS, default=_PEERS, help="with no names, gatec alone")
    parser.add_argument("--target", choices=supported_targets(), default=supported_targets()[0])
    parser.add_argument("--corpus", type=Path, default=_SHARED / "corpus", help="the folder of cases")
    at_hand = _SHARED / "bench" / "rocket" / "netlist.v.gz"
    parser.add_argument(
        "--rocket-netlist", type=Path, default=at_hand if at_hand.exists() else None, help="in place of synthesizing it"
    )
    parser.add_argument("--no-builds", action="store_true", help="leave out what is not built or synthesized yet")
    parser.add_argument("--seconds", type=float, default=1.0, help="the length of each timed run")
    parser.add_argument("--rounds", type=int, default=11, help="how often each is run; the median counts")
    parser.add_argument("--output", type=Path, default=_ROOT / "build" / "bench", help="for peers.json and peers.svg")
    return parser.parse_args()


def _peak_rate(target: str, folder: Path) -> float:
    options = [f"-DBYTES={8 * TARGETS[target].tile_words}", *TARGETS[target].engine_flags]
    call(*c_compiler(), "-O2", *options, Path(__file__).with_name("peak.c"), "-o", folder / "peak")
    return max(float(call(folder / "peak")) for _ in range(3))


def _warm_cache(folder: Path, target: str) -> Path:
    """A new cache with gatec's own libraries, which are built once for a machine, and nothing of any design."""
    (folder / "toggle.v").write_text(
        "module toggle(input c, a, output reg q); always @(posedge c) q <= q ^ a; endmodule"
    )
    Subject(Design("toggle", "toggle", "c", (folder / "toggle.v",)), folder, folder / "cache", target)
    return folder / "cache"


def _gatec_trials(subject: Subject, seconds: float) -> dict[str, Trial]:
    trials = {
        "gatec": subject.trial(seconds),
        "gatec_skipping": subject.trial(seconds, skipping=True),
        "gatec_one": subject.trial(seconds / 2, datasets=1),
        "gatec_no_outputs": subject.trial_without_outputs(seconds),
    }
    if subject.design.name == "mac8":
        trials["gatec_files"] = subject.trial_with_files(seconds)
        if cores() > 1:
            trials["gatec_two_threads"] = subject.trial(seconds, threads=2)
    if subject.design.name == "transformer":
        trials["gatec_64"] = subject.trial(seconds, datasets=64)
    return trials


def _peers_for(design: Design, chosen: Iterable[str]) -> list[str]:
    can_run = {
        "verilator_rtl": bool(design.rtl),
        "verilator": design.peers_take_netlist,
        "abc": design.only_flip_flops,
        "icarus": design.peers_take_netlist,
    }
    return [peer for peer in chosen if can_run[peer]]


def _medians(trials: Mapping[str, Trial], rounds: int) -> dict[str, float]:
    """The simulators take turns, so that a slow spell of the machine falls on all of them."""
    results = [{name: trial() for name, trial in trials.items()} for _ in range(rounds)]
    return {name: statistics.median(rates[name] for rates in results) for name in trials}


def _time_rocket(arguments: argparse.Namespace, folder: Path, cache: Path) -> dict[str, float]:
    netlist = arguments.rocket_netlist or rocket.netlist(may_build=not arguments.no_builds)
    chip, verilator = rocket.Rocket(netlist, folder, cache, arguments.target), None
    figures = dict(chip.figures)
    if "verilator_rtl" in arguments.peers:
        try:
            verilator, figures["verilator_rtl_build"] = rocket.build_verilator(may_build=not arguments.no_builds)
        except NotBuiltError:
            print("rocket: verilator_rtl left out, as it is not built", file=sys.stderr)
    return figures | _medians(chip.trials(verilator), min(arguments.rounds, _MOST_ROCKET_ROUNDS))


def _time(subject: Subject, arguments: argparse.Namespace, peak: float) -> dict[str, float]:
    design, sample, seconds, gates = subject.design, subject.sample(), arguments.seconds, subject.bundle.plan.gates
    figures = {"gates": gates, "gatec_first_result": subject.seconds_to_first_result}
    trials = _gatec_trials(subject, seconds)
    for peer in _peers_for(design, arguments.peers):
        if peer == "icarus":
            figures[peer] = simulators.run_icarus(design, sample, seconds)
        elif peer == "abc":
            trials[peer] = simulators.abc_trial(design, seconds)
        else:
            try:
                program, figures[f"{peer}_build"] = simulators.build_verilator(
                    design, sample.memories, rtl=peer == "verilator_rtl", may_build=not arguments.no_builds
                )
                trials[peer] = partial(simulators.run_verilator, design, program, sample, seconds)
            except NotBuiltError:
                print(f"{design.name}: {peer} left out, as it is not built", file=sys.stderr)
    figures |= _medians(trials, arguments.rounds)
    figures["tera_evaluations"] = figures["gatec"] * gates / 1e12
    figures["percent_of_peak"] = 100 * figures["gatec"] * subject.operations() / peak
    return figures


def _setting(arguments: argparse.Namespace) -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    tools = {"verilator": "Verilator", "abc": "ABC of Yosys", "icarus": "Icarus"}
    programs = {"verilator": "verilator", "abc": "yosys", "icarus": "iverilog"}
    used = [peer for peer in tools if any(chosen.startswith(peer) for chosen in arguments.peers)]
    versions = [f"{tools[peer]} {newest(programs[peer]).version}" for peer in used]
    machine = processor[1] if processor else platform.machine()
    if "mac8" in arguments.designs:
        versions.append(f"mac8 from Yosys {every('yosys')[0].version}")
    return ", ".join([machine, arguments.target, *versions])


def _measure(arguments: argparse.Namespace, scratch: Path) -> dict[str, dict[str, float]]:
    peak, cache, figures = _peak_rate(arguments.target, scratch), _warm_cache(scratch, arguments.target), {}
    for name in arguments.designs:
        print(f"{name}: measuring", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            if name == "rocket":
                try:
                    figures[name] = _time_rocket(arguments, Path(folder), cache)
                except NotBuiltError:
                    print("rocket: left out, as it is not synthesized", file=sys.stderr)
            elif design := designs.find(name, arguments.corpus):
                figures[name] = _time(Subject(design, Path(folder), cache, arguments.target), arguments, peak)
            else:
                print(f"{name}: left out, as {arguments.corpus} lacks it", file=sys.stderr)
    return figures


def main() -> int:
    arguments = _arguments()
    try:
        setting = _setting(arguments)
        with tempfile.TemporaryDirectory(prefix="gatec-bench-") as scratch:
            figures = _measure(arguments, Path(scratch))
    except GatecError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_status
    if not figures:
        return 2
    print(f"{setting}.\n\n{report.tables(figures)}")
    arguments.output.mkdir(parents=True, exist_ok=True)
    record = {"format": 1, "setting": setting, "figures": figures}
    (arguments.output / "peers.json").write_text(json.dumps(record, indent=1) + "\n")
    (arguments.output / "peers.svg").write_text(report.chart(figures, setting))
    print(f"wrote peers.json and peers.svg in {arguments.output}", file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main())
