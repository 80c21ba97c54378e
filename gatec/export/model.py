"""model.v: the module that takes the netlist's place."""

from __future__ import annotations

import math
import re
import string
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from gatec.export.additions import WORD
from gatec.export.wires import Wire, array_word
from gatec.netlist.module import ONE, ZERO, Nets
from gatec.support.templating import template
from gatec_runtime.errors import InputError

MODEL = "model.v"
FIRST_WORDS = "// Written by gatec export"

_PLAIN = string.ascii_letters + string.digits + "_"
_GENERATED = re.compile(r"([A-Za-z_][\w$]*)\[(-?[0-9]+)\]")


def escaped(name: str) -> str:
    """To Verilog this is the same name, and never a keyword."""
    return f"\\{name} "


def _string(text: str) -> str:
    return '"' + "".join(chr(byte) if chr(byte) in _PLAIN else f"\\{byte:03o}" for byte in text.encode()) + '"'


class Model:
    """`inputs` and `outputs` are the nets of the machine's signals, in the order that the module hands them over."""

    def __init__(self, top: str, ports: Sequence[Wire], kept: Sequence[Wire], has_unknowns: bool) -> None:
        self._top, self._ports, self._has_unknowns = top, ports, has_unknowns
        self._own = "gatec_"
        while any(wire.path[0].startswith(self._own) for wire in (*ports, *kept)):
            self._own += "x_"
        self._read = [wire for wire in ports if len(wire.seen)]
        self._shown: dict[str, Nets] = {}
        self._unknown_ports: list[tuple[str, str]] = []
        self._assignments = [line for wire in (*ports, *kept) for line in self._drive(wire)]
        self._declarations = list(_scopes(kept).declarations(f"{self._own}index", [wire.path[0] for wire in ports]))
        self.inputs, self.outputs = [wire.seen for wire in self._read], list(self._shown.values())

    def text(self, identity: str) -> str:
        return template("export/model.v.j2").render(
            first_words=FIRST_WORDS,
            identity=identity,
            own=self._own,
            escaped=escaped,
            top=self._top,
            ports=self._ports,
            inputs=[escaped(wire.path[0]) for wire in self._read],
            outputs={name: len(nets) for name, nets in self._shown.items()},
            has_unknowns=self._has_unknowns,
            unknown_ports=self._unknown_ports,
            input_bits=self._bits(self.inputs),
            output_bits=self._bits(self.outputs),
            declarations=self._declarations,
            assignments=self._assignments,
        )

    def _bits(self, signals: Sequence[Nets]) -> int:
        """In whole words. With unknowns, each bit of a signal takes two."""
        bits = sum(map(len, signals)) * (1 + self._has_unknowns)
        return max(WORD, bits + -bits % WORD)

    def _show(self, nets: Nets) -> str:
        name = f"{self._own}{len(self._shown)}"
        self._shown[name] = nets
        return name

    def _drive(self, wire: Wire) -> Iterator[str]:
        if not len(wire.value):
            return
        *scopes, name = wire.path
        target = ".".join([*map(_scope_name, scopes), escaped(name)])
        value = self._show(wire.value)
        unknown = [f"{value}_unknown"] * (not len(wire.enable))
        if not len(wire.enable):
            yield f"assign {target}= {value};"
        left, right = map(int, wire.range[1:-1].split(":")) if wire.range else (0, 0)
        for strength, enables in (("", wire.enable), ("(weak0, weak1) ", wire.weak)):
            enable = self._show(enables) if (enables > ONE).any() else ""
            if enable:
                unknown.append(f"{value}_unknown & {enable} | {enable}_unknown")
            elif enables.any():
                unknown.append(f"{value}_unknown & {len(enables)}'b{''.join(map(str, enables[::-1].tolist()))}")
            for bit, net in enumerate(enables.tolist()):
                select = f"[{right + bit if left >= right else right - bit}] " if wire.range else ""
                source = f"{value}[{bit}]" if net == ONE else f"{enable}[{bit}] ? {value}[{bit}] : 1'bz"
                if net != ZERO:
                    yield f"assign {strength}{target}{select}= {source};"
        if wire.direction and unknown:
            self._unknown_ports.append((_string(name), " | ".join(unknown)))


@dataclass
class _Scope:
    """A named block that stands for an instance. One block serves all the steps of a generate loop."""

    steps: set[int] = field(default_factory=set)
    ranges: dict[str, str] = field(default_factory=dict)
    inner: dict[str, _Scope] = field(default_factory=dict)

    def declarations(self, index: str, ports: Collection[str] = ()) -> Iterator[str]:
        yield from (f"wire {range_}{escaped(name)};" for name, range_ in self.ranges.items())
        yield from self._arrays(taken={*ports, *self.ranges, *self.inner})
        if any(scope.steps for scope in self.inner.values()):
            yield f"genvar {index};"
        for name, scope in self.inner.items():
            if scope.steps:
                loop = f"{index} = {min(scope.steps)}; {index} <= {max(scope.steps)}; {index} = {index} + 1"
                yield f"for ({loop}) begin : {escaped(name)}"
            else:
                yield f"if (1) begin : {escaped(name)}"
            yield from (f"    {line}" for line in scope.declarations(f"{index}_"))
            yield "end"

    def _arrays(self, taken: Collection[str]) -> Iterator[str]:
        """`regs[3]` may have been an array's word or an escaped name, so names that fill an array are both."""
        arrays: dict[str, dict[tuple[int, ...], str]] = {}
        for name in self.ranges:
            array, indices = array_word(name)
            if array not in taken:
                arrays.setdefault(array, {})[indices] = name
        for array, words in arrays.items():
            (range_, _), *others = {(self.ranges[name], len(indices)) for indices, name in words.items()}
            bounds = [(min(each), max(each)) for each in zip(*words, strict=False)]
            if not others and len(words) == math.prod(high - low + 1 for low, high in bounds):
                yield f"wire {range_}{escaped(array)}{''.join(f'[{low}:{high}]' for low, high in bounds)};"
                for name in words.values():
                    yield f"assign {escaped(array)}{name[len(array) :]} = {escaped(name)};"


def _scopes(kept: Sequence[Wire]) -> _Scope:
    top = _Scope()
    for wire in kept:
        scope = top
        for name in wire.path[:-1]:
            step = _GENERATED.fullmatch(name)
            scope = scope.inner.setdefault(step[1] if step else name, _Scope())
            scope.steps.update([int(step[2])] if step else [])
        if scope.ranges.setdefault(wire.path[-1], wire.range) != wire.range:
            raise InputError(
                f"--keep-nets: '{'.'.join(wire.path)}' has another range in another step of its generate loop; "
                "keep only the steps in which it has the same one"
            )
    return top


def _scope_name(name: str) -> str:
    step = _GENERATED.fullmatch(name)
    return f"{escaped(step[1])}[{step[2]}]" if step else escaped(name)
