"""Run one cell, a change of its inputs at a time, and hold it to Icarus Verilog."""

import random
import subprocess

from tests.tools import need


class Bench:
    """A cell whose inputs start at 0, or as given, with no edges."""

    def __init__(self, cell, **inputs):
        assert cell.refusal is None, cell.refusal
        self.cell = cell
        module = cell.module
        gates, storage = module.gates, module.storage
        self.gates = list(zip(gates.table.tolist(), gates.inputs.tolist(), gates.output.tolist(), strict=True))
        columns = (storage.is_latch, storage.control, storage.data, storage.set, storage.clear, storage.output)
        self.storage = list(zip(*(column.tolist() for column in columns), strict=True))
        self.nets = [0, 1] + [0] * (module.net_count - 2)
        for output, initial in zip(storage.output, storage.initial, strict=True):
            self.nets[output] = int(initial == 1)
        self._apply(inputs)
        self._settle(before=None)

    def __call__(self, **inputs):
        """Change some inputs, and give the outputs. A tri-state output that is off is "z"."""
        before = list(self.nets)
        self._apply(inputs)
        self._settle(before)
        outputs = {port.name: self._word(port.nets) for port in self.cell.module.ports if port.direction == "output"}
        return outputs | {name: "z" for name, nets in self.cell.enables.items() if not self._word(nets)}

    def _word(self, nets):
        return sum(self.nets[net] << place for place, net in enumerate(nets))

    def _apply(self, inputs):
        ports = {port.name: port for port in self.cell.module.ports if port.direction == "input"}
        for name, value in inputs.items():
            for place, net in enumerate(ports[name].nets):
                self.nets[net] = value >> place & 1

    def _settle(self, before):
        nets = self.nets
        for _ in range(20):
            for table, (a, b, c), output in self.gates * 2:
                nets[output] = table >> (4 * nets[a] + 2 * nets[b] + nets[c]) & 1
            now = list(nets)
            for is_latch, control, data, preset, clear, output in self.storage:
                if now[clear] or now[preset]:
                    nets[output] = 1 - now[clear]
                elif now[control] and is_latch:
                    nets[output] = now[data]
                elif now[control] and before and not before[control]:
                    nets[output] = before[data]
            if nets == now:
                return
            before = now
        raise AssertionError("the cell does not settle")


def inputs_of(cell):
    return [port.name for port in cell.module.ports if port.direction == "input"]


def walk(cell, steps, allowed=lambda before, after: True, start=None):
    """Values for the inputs, each of which differs from the one before in at most one bit."""
    generator = random.Random(cell.module.name)
    values = [dict.fromkeys(inputs_of(cell), 0) | (start or {})]
    while len(values) < steps:
        pin = generator.choice(inputs_of(cell))
        after = values[-1] | {pin: 1 - values[-1][pin]}
        if allowed(values[-1], after):
            values.append(after)
    return values


def compare_with_icarus(folder, verilog, walks):
    """Walk each one-output cell in both simulators, connected by position. Gives how often Icarus's was not x."""
    lines = ["module bench;"]
    for index, (cell, steps) in enumerate(walks):
        pins = inputs_of(cell)
        nets = ", ".join(f"in{index}[{pins.index(pin)}]" if pin in pins else f"out{index}" for pin in cell.pins)
        lines += [f"reg [{len(pins) - 1}:0] in{index}; wire out{index}; \\{cell.module.name} u{index} ({nets});"]
        lines += ["initial begin"]
        for step in steps:
            bits = "".join(str(step[pin]) for pin in reversed(pins))
            lines += [f'#1 in{index} = {len(pins)}\'b{bits}; #1 $display("{index} %b", out{index});']
        lines += ["end"]
    (folder / "bench.v").write_text("\n".join([verilog, *lines, "endmodule"]))
    subprocess.run([need("iverilog"), "-s", "bench", "-o", "bench", "bench.v"], cwd=folder, check=True)
    printed = subprocess.run([need("vvp"), "bench"], cwd=folder, check=True, capture_output=True, text=True).stdout
    results = [[] for _ in walks]
    for index, value in map(str.split, printed.splitlines()):
        results[int(index)].append(value)

    compared = {}
    for (cell, steps), theirs in zip(walks, results, strict=True):
        bench = Bench(cell, **steps[0])
        ours = [str(*bench(**step).values()) for step in steps]
        # Icarus sees edges from x at the start, so a state counts only once it has had time to be written.
        known = [step for step in range(len(steps) // 4, len(steps)) if theirs[step] != "x"]
        assert [ours[step] for step in known] == [theirs[step] for step in known], cell.module.name
        compared[cell.module.name] = len(known)
    return compared
