"""Random hierarchical netlists that are free of races by construction; `signals` has the rules.

Storage is Yosys's cells, which gatec knows and `timed_cells.v` models for Icarus. Each seed enables its own choice of
features, so that a fault in one is not always hidden by the others.
"""

import random
import re
from dataclasses import dataclass, replace

from tests.properties import signals, wires
from tests.properties.signals import (
    CLOCKED,
    DIRECT,
    EVERY_MOVE,
    EVERY_STEP,
    FALL,
    INPUTS,
    LEVEL,
    RISE,
    Control,
    Signal,
    moving,
)

INPUT_BITS, OUTPUT_BITS = 10, 24

_FEATURES = (
    *("inverted_clock", "gated_clock", "or_gated_clock", "derived_control", "joined_control", "input_control"),
    *("ripple_counter", "reset_flip_flop", "latch", "latch_pair", "memory", "contended_wire", "kept_wire"),
)
_GATES = (
    "assign {y} = {a} ^ {b};",
    "assign {y} = {c} ? {a} : {b};",
    "assign {y} = {a} & ~{b};",
    "assign {y} = ~{a};",
    "xnor ({y}, {a}, {b}, {c});",
    "xor ({y}, {a}, {b});",
    "nand ({y}, {a}, {b});",
    "or ({y}, {a}, {b});",
    "\\$_MUX_ {y}_cell (.A({a}), .B({b}), .S({c}), .Y({y}));",
)
_PORT_KINDS = (
    EVERY_MOVE - moving([RISE, FALL], DIRECT),
    moving([INPUTS], DIRECT) | moving([RISE], CLOCKED),
    moving([RISE], CLOCKED),
)
_MACROS = """\
`ifdef __ICARUS__
  `define WHEN_LIVE if (bench.live)
  `define ZERO_UNLESS(valid) !(valid) ? 0 :
  `define CLEAR_AT_FIRST(net) bufif0 (supply0, supply1) (net, 1'b0, bench.awake);
`else
  `define WHEN_LIVE
  `define ZERO_UNLESS(valid)
  `define CLEAR_AT_FIRST(net)
`endif

"""
_MEMORY = """\
  reg [{top}:0] {name} [0:{last}];
  integer {name}_row;
  initial for ({name}_row = 0; {name}_row <= {last}; {name}_row = {name}_row + 1) {name}[{name}_row] = {name}_row;
  always @(posedge {clock}) `WHEN_LIVE begin
{writes}
  end"""


@dataclass(frozen=True)
class Interface:
    """`late` inputs reach only the data of storage, so they may come from anywhere, and close rings of instances."""

    name: str
    controls: list
    early: list
    late: list
    outputs: list


def random_netlist(seed):
    """Verilog for `top (input clk, input [INPUT_BITS-1:0] in, output [OUTPUT_BITS-1:0] out)`."""
    chooser = random.Random(seed)
    share = chooser.choice([0.15, 0.4, 0.7])
    design = _Design(chooser, [feature for feature in _FEATURES if chooser.random() < share])
    top = _Module(design, [signals.main_clock("clk")], [])
    top.data = [Signal(f"in[{bit}]", moving([INPUTS], DIRECT)) for bit in range(INPUT_BITS)]
    top.inputs = list(top.data)
    top.fill(size=25, depth=chooser.choice([1, 1, 1, 2]))
    outputs = top.outputs(OUTPUT_BITS)
    top.close()
    ports = f"input clk, input [{INPUT_BITS - 1}:0] in, output [{OUTPUT_BITS - 1}:0] out"
    return "".join([_MACROS, wires.MODULES, *design.modules, top.text("top", ports, outputs)])


class _Design:
    def __init__(self, chooser, features):
        self.chooser = chooser
        self.features = features
        self.modules = []
        self.copies = chooser.choice([0, 0, 0.5, 1])  # the share of instances that get a module of their own

    def renamed(self, module):
        """A copy that differs only in its names, as a tool that uniquifies writes it."""
        text = next(text for text in self.modules if text.startswith(f"module {module} "))
        number = len(self.modules)
        if self.chooser.random() < 0.2:
            text = re.sub(r"\b(n|u)(?=\d)", rf"copy{number}_\1", text)
        self.modules.append(text.replace(f"module {module} ", f"module {module}_{number} "))
        return f"{module}_{number}"


class _Module:
    def __init__(self, design, controls, data):
        self.design = design
        self.chooser = design.chooser
        self.controls, self.data = list(controls), list(data)
        self.inputs = []  # of the chip
        self.unread = []
        self.wires, self.lines = [], []
        self.open_pins = []  # wires that are driven last, each with the moves that it may make

    def fill(self, size, depth):
        for _ in range(3):
            self.flip_flop()
        self.grow(size // 2)
        for _ in range(self.chooser.choice([1, 1, 1, 2]) if depth else 0):
            interface = self.define_child(depth - 1)
            for _ in range(self.chooser.randint(2, 3) if depth > 1 or not self.inputs else self.chooser.randint(4, 6)):
                self.instantiate(interface)
                self.grow(self.chooser.choice([0, 0, 3]))
        self.grow(size // 2)

    def grow(self, count):
        for _ in range(count):
            luck = self.chooser.random()
            if luck < 0.25 and self.design.features:
                getattr(self, self.chooser.choice(self.design.features))()
            elif luck < 0.5:
                self.flip_flop()
            else:
                self.gate()

    def outputs(self, count):
        """Signals that between them show what nothing else has read."""
        chosen = []
        for index in range(count):
            parts = self.unread[index::count] or [self.pick()]
            moves = frozenset().union(*(part.moves for part in parts))
            chosen.append(Signal(self.assign(" ^ ".join(part.name for part in parts)), moves))
        return chosen

    def close(self):
        for name, allowed in self.open_pins:
            self.lines.append(f"  assign {name} = {self.gate(allowed).name};")

    def text(self, name, ports, outputs):
        head = [f"module {name} ({ports});", f"  wire {', '.join(self.wires)};"]
        return "\n".join([*head, *self.lines, f"  assign out = {_bus(outputs)};", "endmodule\n\n"])

    # Nets

    def wire(self):
        self.wires.append(f"n{len(self.wires)}")
        return self.wires[-1]

    def assign(self, expression):
        name = self.wire()
        self.lines.append(f"  assign {name} = {expression};")
        return name

    def add(self, name, moves):
        self.data.append(Signal(name, moves))
        self.unread.append(self.data[-1])
        return self.data[-1]

    def pick(self, allowed=EVERY_MOVE):
        """A signal that makes only these moves. Recent ones are likelier, which makes deep logic."""
        pool = self.data
        if self.chooser.random() < 0.02:  # a clock as data, but not one that Icarus delays
            pool, allowed = self.controls, allowed & moving(EVERY_STEP, DIRECT)
        fitting = [signal for signal in pool if signal.moves <= allowed]
        if not fitting or self.chooser.random() < 0.01:
            return Signal(self.chooser.choice(["1'b0", "1'b1"]))
        signal = self.chooser.choice(fitting[-self.chooser.choice([6, len(fitting)]) :])
        if signal in self.unread:
            self.unread.remove(signal)
        return signal

    def pick_control(self, fits=lambda control: True):
        """The first, which is the freest clock, is likelier than the others."""
        fitting = [control for control in self.controls if fits(control)]
        return self.chooser.choice(fitting[: self.chooser.choice([1, None, None])]) if fitting else None

    def open_pin(self, allowed):
        self.open_pins.append((self.wire(), allowed))
        return self.wires[-1]

    def cell(self, kind, **pins):
        output = pins["Q"] = pins.get("Q") or self.wire()
        self.lines.append(f"  \\$_{kind}_ {output}_cell ({', '.join(f'.{pin}({net})' for pin, net in pins.items())});")
        return output

    # Data

    def gate(self, allowed=EVERY_MOVE):
        form = self.chooser.choice(_GATES)
        inputs = {pin: self.pick(allowed) for pin in "abc" if f"{{{pin}}}" in form}
        name = self.wire()
        self.lines.append("  " + form.format(y=name, **{pin: signal.name for pin, signal in inputs.items()}))
        return self.add(name, frozenset().union(*(signal.moves for signal in inputs.values())))

    def flip_flop(self):
        clock = self.pick_control()
        data = self.open_pin(signals.safe_to_sample(clock))
        if self.chooser.random() < 0.2:
            name = self.cell("DFFE_PP", C=clock.name, D=data, E=self.open_pin(signals.safe_to_sample(clock)))
        elif "inverted_clock" in self.design.features and self.chooser.random() < 0.3:
            name = self.cell("DFF_N", C=self.assign(f"~{clock.name}"), D=data)
        else:
            name = self.cell("DFF_P", C=clock.name, D=data)
        return self.add(name, signals.after_edges(clock))

    def reset_flip_flop(self):
        clock = self.pick_control()
        (self.input_control if self.inputs and self.chooser.random() < 0.5 else self.derived_control)()
        if reset := self.pick_control(lambda control: signals.can_reset(control, clock)):
            value = self.chooser.randrange(2)
            name = self.cell(
                f"DFF_PP{value}", C=clock.name, R=reset.name, D=self.open_pin(signals.safe_to_sample(clock))
            )
            output = self.add(name, signals.after_edges(clock) | moving(reset.steps & reset.rises, LEVEL))
            # A reset to 1 changes it in the first cycle, and a reset in the step of an edge may change it twice.
            if not value and not reset.steps & clock.steps:
                self.as_control(output)

    def latch(self):
        enable = self.pick_control()
        data = self.pick(signals.safe_to_latch(enable))
        self.add(self.cell("DLATCH_P", E=enable.name, D=data.name), signals.after_latch(enable, data))

    def latch_pair(self):
        """A flip-flop made of two latches, so that loops go through them."""
        if clock := self.pick_control(lambda control: control.moves == moving([RISE, FALL], DIRECT)):
            master = self.cell("DLATCH_N", E=clock.name, D=self.open_pin(signals.safe_to_sample(clock)))
            self.add(self.cell("DLATCH_P", E=clock.name, D=master), moving(clock.high | clock.rises, LEVEL))

    def contended_wire(self):
        name, moves = self.wire(), frozenset()
        for form in wires.drivers(self.chooser):
            data, enable = self.pick(), self.pick()
            self.lines.append("  " + form.format(y=name, a=data.name, e=enable.name, t=self.wire()))
            moves |= data.moves | enable.moves
        self.add(name, moves)

    def kept_wire(self):
        """A latch, but one that passes its data on at once."""
        enable, name = self.pick_control(), self.wire()
        data = self.pick(signals.safe_to_latch(enable))
        self.lines.append("  " + wires.kept(self.chooser, name, data.name, enable.name))
        opening = {(step, kind if kind == DIRECT else LEVEL) for step, kind in enable.moves}  # Icarus delays it
        self.add(name, data.moves | opening)

    def memory(self):
        clock, name = self.pick_control(), f"memory{len(self.lines)}"
        width, depth = self.chooser.randint(1, 3), self.chooser.randint(3, 8)

        def pins(count):
            return "{" + ", ".join(self.open_pin(signals.safe_to_sample(clock)) for _ in range(count)) + "}"

        writes = [f"    if ({pins(1)}) {name}[{pins(3)}] <= #10 {pins(width)};"]
        if self.chooser.random() < 0.4:
            writes += [f"    if ({pins(1)}) {name}[{pins(3)}][0] <= #10 {pins(1)};"]
        self.lines.append(
            _MEMORY.format(name=name, top=width - 1, last=depth - 1, clock=clock.name, writes="\n".join(writes))
        )
        for _ in range(self.chooser.randint(1, 2)):
            address = [self.pick() for _ in range(3)]
            moves = signals.after_edges(clock).union(*(bit.moves for bit in address))
            word = [self.add(self.wire(), moves) for _ in range(width)]
            read = f"`ZERO_UNLESS({_bus(address)} < {depth}) {name}[{_bus(address)}]"
            self.lines.append(f"  assign {_bus(word)} = {read};")

    # Clocks, enables and resets

    def inverted_clock(self):
        clock = self.pick_control()
        self.controls.append(clock.inverted(self.assign(f"~{clock.name}")))

    def gated_clock(self):
        if clock := self.pick_control(lambda control: control.fits(replace(signals.main_clock(""), low=EVERY_STEP))):
            if clock.low == EVERY_STEP or self.chooser.random() < 0.3:
                enable = self.pick(moving([INPUTS], *signals.KINDS) | moving([FALL], CLOCKED, LEVEL)).name
            else:
                enable = self.cell("DLATCH_N", E=clock.name, D=self.pick(EVERY_MOVE - {(RISE, DIRECT)}).name)
            self.controls.append(replace(clock, name=self.assign(f"{clock.name} & {enable}"), low=EVERY_STEP))

    def or_gated_clock(self):
        if clock := self.pick_control(lambda control: control.fits(replace(signals.main_clock(""), high=EVERY_STEP))):
            idle = self.pick(moving([RISE], CLOCKED, LEVEL))
            self.controls.append(replace(clock, name=self.assign(f"{clock.name} | {idle.name}"), high=EVERY_STEP))

    def input_control(self):
        if self.inputs:
            source = self.chooser.choice(self.inputs)
            self.controls.append(Control(source.name, source.moves))

    def derived_control(self):
        self.as_control(self.flip_flop())

    def joined_control(self):
        first = self.pick_control()
        if second := self.pick_control(lambda control: not control.steps & first.steps):
            name = self.assign(f"{first.name} {self.chooser.choice('&|^')} {second.name}")
            self.controls.append(Control(name, first.moves | second.moves))

    def ripple_counter(self):
        """Any edge that the reset causes comes while it holds every stage."""
        clock = self.pick_control()
        reset = self.pick_control(lambda control: not control.steps & clock.steps)
        moves = signals.after_edges(clock) | moving(reset.steps if reset else (), LEVEL)
        for _ in range(self.chooser.randint(2, 3)):
            state = self.wire()
            inverse = self.assign(f"~{state}")
            self.cell("DFF_PP0", C=clock.name, R=reset.name if reset else "1'b0", D=inverse, Q=state)
            clock = self.as_control(self.add(state, moves))

    def as_control(self, state):
        """In Icarus, the delay puts the clock after all that changed with the flip-flop that makes it."""
        name = self.wire()
        self.lines.append(f"  buf #5 ({name}, {state.name});")
        self.controls.append(Control(name, state.moves))
        return self.controls[-1]

    # Hierarchy

    def define_child(self, depth):
        chooser = self.chooser
        models = [self.controls[0]] * chooser.randrange(2) + chooser.choices(self.controls, k=chooser.randint(1, 2))
        controls = [_loosened(model, chooser, f"control[{index}]") for index, model in enumerate(models)]
        early = [Signal(f"early[{index}]", chooser.choice(_PORT_KINDS)) for index in range(chooser.randint(2, 5))]
        late = [Signal(f"late[{index}]", chooser.choice(_PORT_KINDS)) for index in range(chooser.randint(1, 3))]

        child = _Module(self.design, controls, early)
        child.fill(size=12 if depth else chooser.randint(35, 60), depth=depth)
        outputs = child.outputs(chooser.randint(2, 5))
        outputs += chooser.choices(child.data, k=chooser.randint(1, 2))
        outputs += [chooser.choice(child.controls[-3:])] * chooser.randrange(2)
        child.data += late
        child.close()

        name = f"block{len(self.design.modules)}"
        buses = {"input control": controls, "input early": early, "input late": late, "output out": outputs}
        ports = ", ".join(port.replace(" ", f" [{len(bits) - 1}:0] ") for port, bits in buses.items())
        self.design.modules.append(child.text(name, ports, outputs))
        return Interface(name, controls, early, late, outputs)

    def instantiate(self, child):
        controls = [self.pick_control(lambda control, port=port: control.fits(port)) for port in child.controls]
        early = [self.pick(port.moves) for port in child.early]
        late = [Signal(self.open_pin(port.moves)) for port in child.late]
        outputs = [replace(port, name=self.wire()) for port in child.outputs]
        buses = ", ".join(map(_bus, (controls, early, late, outputs)))
        module = self.design.renamed(child.name) if self.chooser.random() < self.design.copies else child.name
        self.lines.append(f"  {module} u{len(self.lines)} ({buses});")
        for output in outputs:
            if isinstance(output, Control):
                self.controls.append(output)
            else:
                self.add(output.name, output.moves)


def _loosened(control, chooser, name):
    """A port for this control, which may let other instances take a gated clock in place of a free one."""
    return replace(control, name=name, low=EVERY_STEP if chooser.random() < 0.5 else control.low)


def _bus(bits):
    return "{" + ", ".join(bit.name for bit in reversed(bits)) + "}"
