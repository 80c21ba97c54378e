"""Hold exports to their netlists in Icarus Verilog, on random designs with random testbenches. For a long run:

    python -m tests.properties.exports --count 500 [--xprop]

A case that fails is kept in the folder `--keep`, and `--first SEED --count 1` runs it again.

Nothing races, by construction. A time step is one with clock edges or a quiet one, and has rounds: the active region is
round 0, and each batch of non-blocking assignments begins another. Every signal knows the *moments* at which it may
change, and whatever samples on an edge reads only signals that share no moment with its clock.
"""

import argparse
import logging
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from random import Random

from tests.export.simulators import export, icarus, icarus_on_export

EDGE, QUIET = 0, 100
"""Round 0 of each kind of step. `EDGE - 1` is in the active region too, and a `#0` parts it from the edges."""
STEPS = 120
FILLS = 4
HOLE = "§"
"""Stands for a bit that is unknown to the export, and filled in for the netlist."""
LATCH = """
module latch (output reg q = 0, input open, d);
    // Only always_latch also runs at time 0.
    `ifdef __ICARUS__
    always_latch
    `else
    always @*
    `endif
        if (open) q <= d;
endmodule"""


@dataclass(frozen=True)
class Signal:
    name: str
    moments: frozenset


def later(*signals):
    return frozenset(max(moment, EDGE) + 1 for signal in signals for moment in signal.moments)


def together(*signals):
    return frozenset().union(*(signal.moments for signal in signals))


def concatenation(signals):
    return "{" + ", ".join(signal.name for signal in signals) + "}"


class Case:
    def __init__(self, seed):
        self.random = Random(seed)
        self.ports, self.design, self.bench = {}, [], []
        self.count = 0
        self.data, self.pending = [], []
        self.primary = [self.input(name, {EDGE})[0] for name in ("ca", "cb")]
        self.clocks = [*self.primary, *self.input("cd", {EDGE + 1})]
        self.resets = self.input("rst", {QUIET, EDGE + 1})
        self.bench.append(f"always @({self.edge()} ca) cd <= !cd;")
        self.widths = {name: self.random.choice([1, 3, 8, 33, 70]) for name in ("early", "quiet", "late")}
        for name, moment in (("early", EDGE - 1), ("quiet", QUIET), ("late", EDGE + 1)):
            self.data += self.some(self.input(name, {moment}, self.widths[name]), 4)
        self.shown = []
        kinds = [self.flip_flop] * 8 + [self.gate] * 8 + [self.divider, self.buffer, self.clock_gate] * 2
        kinds += [self.latch, self.latch, self.memory, self.pad, self.answer, self.clock_as_data]
        for _ in range(self.random.randint(10, 50)):
            self.random.choice(kinds)()
        for finish in self.pending:
            finish()
        self.observe()

    def name(self):
        self.count += 1
        return f"n{self.count}"

    def edge(self):
        return self.random.choice(["posedge", "posedge", "negedge"])

    def some(self, signals, count):
        return self.random.sample(signals, min(count, len(signals)))

    def apart(self, clock, signals=None):
        """The signals that can be sampled on this clock."""
        return [signal for signal in (self.data if signals is None else signals) if not signal.moments & clock.moments]

    def function(self, signals):
        a, b, c = (self.random.choice(signals).name for _ in range(3))
        return self.random.choice([f"{a} ^ {b}", f"{a} ? {b} : !{c}", f"{a} ^ ({b} & {c})", f"!{a}", a])

    def input(self, name, moments, width=1):
        self.ports[name] = f"input [{width - 1}:0]" if width > 1 else "input"
        self.bench.append(f"reg [{width - 1}:0] {name} = 0;")
        return [Signal(f"{name}[{bit}]" if width > 1 else name, frozenset(moments)) for bit in range(width)]

    def output(self, signals, direction="output"):
        name = self.name()
        bounds = self.random.choice([f"[{len(signals) - 1}:0]", f"[1:{len(signals)}]"])
        self.ports[name] = f"{direction} {bounds}"
        self.design.append(f"assign {name} = {concatenation(signals)};")
        self.bench.append(f"wire [{len(signals) - 1}:0] {name};")
        self.shown.append(Signal(name, together(*signals)))
        return self.shown[-1]

    def wire(self, expression, moments):
        signal = Signal(self.name(), moments)
        self.design.append(f"wire {signal.name} = {expression};")
        return signal

    def gate(self):
        inputs = self.some(self.data, 3)
        self.data.append(self.wire(self.function(inputs), together(*inputs)))

    def clock_as_data(self):
        self.data.append(self.random.choice(self.clocks))

    def buffer(self):
        clock = self.random.choice(self.clocks)
        self.clocks.append(self.wire(self.random.choice(["!{}", "!(!{})"]).format(clock.name), clock.moments))

    def flip_flop(self, toggles=False):
        """Its data is chosen last, so that state feeds back."""
        clock = self.random.choice(self.clocks)
        resets = self.some(self.apart(clock, self.resets), self.random.randint(0, 1))
        q, start = Signal(self.name(), later(clock, *resets)), self.random.randint(0, 1)
        self.design.append(f"reg {q.name} = {start};")
        self.data.append(q)
        if not start and self.random.random() < 0.15:
            self.resets.append(q)

        def finish():
            data = f"!{q.name}" if toggles and self.apart(clock, [q]) else self.function(self.apart(clock))
            d, events, forced = self.wire(data, None), f"{self.edge()} {clock.name}", ""
            for reset in resets:
                events += f" or posedge {reset.name}"
                forced = f"if ({reset.name}) {q.name} <= {self.random.randint(0, 1)}; else "
            self.design.append(f"always @({events}) {forced}{q.name} <= {d.name};")

        self.pending.append(finish)
        return q

    def divider(self):
        self.clocks.append(self.flip_flop(toggles=True))

    def latch(self):
        enable = self.random.choice(self.clocks)
        d = self.random.choice(self.apart(enable))
        q = Signal(self.name(), later(enable, d))
        self.design.append(f"wire {q.name}; latch {self.name()} ({q.name}, {enable.name}, {d.name});")
        self.data.append(q)

    def clock_gate(self):
        clock = self.random.choice(self.primary)
        enable, held = self.random.choice(self.apart(clock)), self.name()
        if EDGE - 1 not in enable.moments:
            self.design.append(f"wire {held}; latch {self.name()} ({held}, !{clock.name}, {enable.name});")
            self.clocks.append(self.wire(f"{clock.name} & {held}", clock.moments))

    def memory(self):
        clock, name = self.random.choice(self.clocks), self.name()
        enable, d, *written = self.random.choices(self.apart(clock), k=4)
        read = self.random.choices(self.data, k=2)
        self.design += [
            f"reg {name} [0:3]; initial begin {' '.join(f'{name}[{row}] = 0;' for row in range(4))} end",
            f"always @({self.edge()} {clock.name}) if ({enable.name}) {name}[{concatenation(written)}] <= {d.name};",
        ]
        self.data.append(self.wire(f"{name}[{concatenation(read)}]", later(clock) | together(*read)))

    def pad(self):
        """An inout that the testbench drives whenever the design does not, and an output that may float."""
        enable, d = self.random.choices(self.data, k=2)
        driven = Signal(f"{enable.name} ? {d.name} : 1'bz", together(enable, d))
        self.output([driven])
        pad, is_driven = self.output([driven], "inout"), self.output([enable])
        self.bench.append(f"assign {pad.name} = {is_driven.name} ? 1'bz : quiet[0];")
        self.shown[-2] = Signal(pad.name, pad.moments | {QUIET})
        self.data.append(self.shown[-2])

    def answer(self):
        """An input that the testbench makes from outputs, on a clock that comes out of the design."""
        clock = self.output([self.random.choice(self.clocks)])
        asked = self.output(self.some(self.apart(clock), 3))
        (answer,) = self.input(self.name(), later(clock))
        self.bench.append(f"always @({self.edge()} {clock.name}) if ($time) {answer.name} <= ^{asked.name};")
        self.data.append(answer)

    def observe(self):
        for width in (1, 1, 1, 1, 1, 1, 2, 5, 40):
            self.output(self.random.choices(self.data[-30:], k=width))
        for clock in [*self.primary, *(self.output([clock]) for clock in self.some(self.clocks, 4))]:
            seen = concatenation([clock, *self.apart(clock, self.shown)])
            display = f'$display($time, " {clock.name} %b", {seen});'
            self.bench.append(f"always @({self.edge()} {clock.name}) if ($time) {display}")

    def value(self, name):
        return f"{self.widths[name]}'d{self.random.getrandbits(self.widths[name])}"

    def step(self):
        random = self.random
        if random.random() < 0.3:
            actions = f"quiet = {self.value('quiet')}; rst = {int(random.random() < 0.2)};"
        else:
            clocks = self.some(self.primary, random.randint(1, 2))
            edges = " ".join(f"{random.choice(['', '#0 '])}{clock.name} = !{clock.name};" for clock in clocks)
            actions = f"early = {self.value('early')}; #0 fork {edges} late <= {self.value('late')}; join"
            actions += " rst <= 0;" * (random.random() < 0.5)
        return f"#{random.randint(1, 9)} {actions} #0 look;"

    def netlist(self):
        header = ", ".join(f"{kind} {name}" for name, kind in self.ports.items())
        return "\n".join([f"module top ({header});", *self.design, "endmodule", LATCH])

    def testbench(self):
        instance = f"top dut ({', '.join(self.ports)});"
        everything = f'"{"%b" * len(self.shown)}", {concatenation(self.shown)[1:-1]}'
        look = f'task look; $display($time, " before ", {everything}); $strobe($time, " after ", {everything}); endtask'
        steps = [self.step() for _ in range(STEPS)]
        return "\n".join(["module bench;", *self.bench, instance, look, "initial begin", *steps, "end", "endmodule\n"])


def check(folder, seed):
    """Compare the case of this seed, and give what it printed. Processes that print in one moment have no order."""
    case = Case(seed)
    (folder / "top.v").write_text(case.netlist())
    (folder / "bench.v").write_text(case.testbench())
    wanted = sorted(icarus(folder, "bench.v", "top.v").splitlines())
    assert not any("x" in line for line in wanted), f"seed {seed}: the netlist gives x"
    got = sorted(icarus_on_export(folder, export(folder, "top.v", top="top")).splitlines())
    for expected, line in zip(wanted, got, strict=False):
        assert line == expected, f"seed {seed}: the netlist printed\n{expected}\nand the export\n{line}"
    assert len(got) == len(wanted), f"seed {seed}: {len(got)} lines for {len(wanted)}"
    return wanted


def check_unknowns(folder, seed):
    """With `--xprop`, and some initial values and input bits unknown: a known bit is the netlist's for any fill.

    Gives the lines that were compared. An unknown clock wakes the testbench at other times, so only its ends of time
    steps are, and it does not answer.
    """
    case, random = Case(seed), Random(seed)
    share = random.choice([0, 0.05, 0.3])
    case.bench = [line for line in case.bench if not (share and "if ($time)" in line)]

    def perhaps(bits):
        return "".join(HOLE if random.random() < share else bit for bit in bits)

    netlist = re.sub(r"((?:reg \w+|n\d+\[\d\]) = )([01])", lambda m: m[1] + perhaps(m[2]), case.netlist())
    bench = re.sub(r"(\d+)'d(\d+)", lambda m: f"{m[1]}'b" + perhaps(f"{int(m[2]):0{m[1]}b}"), case.testbench())

    def ends(printed):
        return [line.split()[-1] for line in printed.splitlines() if " after " in line]

    (folder / "top.v").write_text(re.sub(rf"n\d+\[\d\] = {HOLE};| = {HOLE}", "", netlist))
    (folder / "bench.v").write_text(re.sub(HOLE, "x", bench))
    got = ends(icarus_on_export(folder, export(folder, "top.v", top="top", xprop=True)))
    assert share or "x" not in "".join(got), f"seed {seed}: x from nowhere"
    for reset in case.resets:  # the netlist would miss one that is active from the start
        netlist = netlist.replace(f"reg {reset.name} = {HOLE}", f"reg {reset.name} = 0")
    for _ in range(FILLS):
        (folder / "filled.v").write_text(re.sub(HOLE, lambda _: random.choice("01"), f"{bench}\n{netlist}"))
        for step, (line, wanted) in enumerate(zip(got, ends(icarus(folder, "filled.v")), strict=True)):
            assert re.fullmatch(line.replace("x", "."), wanted), f"seed {seed}, step {step}:\n{wanted}\n{line}"
    return got


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--keep", type=Path, default=Path("build/failures"))
    parser.add_argument("--xprop", action="store_true", help="check that unknown values are sound")
    arguments = parser.parse_args()
    logging.getLogger("gatec").setLevel(logging.ERROR)
    failed = 0
    for seed in range(arguments.first, arguments.first + arguments.count):
        with tempfile.TemporaryDirectory() as scratch:
            try:
                (check_unknowns if arguments.xprop else check)(Path(scratch), seed)
            except Exception as error:
                failed += 1
                print(f"seed {seed}: {error}", flush=True)
                shutil.copytree(scratch, arguments.keep / f"export{seed}", dirs_exist_ok=True)
    print(f"{arguments.count - failed} agreed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
