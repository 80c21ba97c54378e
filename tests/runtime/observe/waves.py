"""Waveforms of chip.v from Icarus Verilog, and readers of VCD and SAIF that share nothing with gatec's writers."""

import re
import subprocess
from bisect import bisect_right
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from vcd.reader import TokenKind, tokenize

from gatec_runtime.support.values import to_int
from tests.tools import need

WIDTHS = {"enable": 1, "clear": 3, "a": 8, "wide": 70, "spare": 1}
PERIOD, RISE, FALL = 10_000, 3_000, 8_000


def stimulus(datasets, cycles):
    random = np.random.default_rng(7)
    arrays = {
        name: random.integers(0, 1 << min(bits, 64), (datasets, cycles), np.uint64) for name, bits in WIDTHS.items()
    }
    arrays["wide"] = np.stack([arrays["wide"], random.integers(0, 64, (datasets, cycles), np.uint64)], axis=-1)
    arrays["spare"][:] = 0
    return arrays


@dataclass
class Wave:
    width: int
    bounds: object
    changes: list = field(default_factory=list)

    def at(self, time):
        return self.changes[bisect_right(self.changes, time, key=lambda change: change[0]) - 1][1]


def read_vcd(path, outer_scopes=1):
    """The waves by name, and the last time."""
    waves, by_code, scopes, time = {}, {}, [], 0
    with open(path, "rb") as file:
        for kind, _, data in tokenize(file):
            if kind is TokenKind.SCOPE:
                scopes.append(data.ident)
            elif kind is TokenKind.UPSCOPE:
                scopes.pop()
            elif kind is TokenKind.VAR:
                name = ".".join([*scopes[outer_scopes:], data.reference])
                assert name not in waves
                waves[name] = Wave(data.size, data.bit_index, by_code.setdefault(data.id_code, []))
            elif kind is TokenKind.CHANGE_TIME:
                assert data >= time
                time = data
            elif kind in (TokenKind.CHANGE_SCALAR, TokenKind.CHANGE_VECTOR):
                by_code[data.id_code].append((time, int(data.value) if data.value in ("0", "1") else data.value))
    assert not scopes
    return waves, time


def icarus_waves(folder, arrays, dataset):
    lines = ["`timescale 1ps/1ps", "module bench;", "reg clk = 0;"]
    lines += [f"reg [{width - 1}:0] {name};" for name, width in WIDTHS.items()]
    lines += [f"top chip ({', '.join(f'.{name}({name})' for name in ['clk', *WIDTHS])});"]
    lines += ['initial begin $dumpfile("icarus.vcd"); $dumpvars(0, chip);']
    for cycle in range(arrays["a"].shape[1]):
        lines += [f"{name} = {width}'d{to_int(arrays[name][dataset, cycle])};" for name, width in WIDTHS.items()]
        lines += [f"#{RISE} clk = 1; #{FALL - RISE} clk = 0; #{PERIOD - FALL};"]
    (folder / "bench.v").write_text("\n".join([*lines, "end", "endmodule"]))
    sources = ["bench.v", Path(__file__).with_name("chip.v")]
    subprocess.run([need("iverilog"), "-s", "bench", "-o", "bench.vvp", *sources], cwd=folder, check=True)
    subprocess.run([need("vvp"), "bench.vvp"], cwd=folder, check=True, capture_output=True)
    waves, _ = read_vcd(folder / "icarus.vcd", outer_scopes=2)
    return {name: wave for name, wave in waves.items() if name.split(".")[-1] not in ("i", "k")}


def settled_times(cycles):
    return [cycle * PERIOD + offset for cycle in cycles for offset in (0, RISE, FALL)]


_SAIF_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_$\[\]\\.]*")
_SAIF_KEYWORDS = {"INSTANCE", "NET", "PORT", "T0", "T1", "TX", "TZ", "TB", "TC", "IG"}


def read_saif(path):
    """The header and the nets. It is as strict as OpenSTA's reader about names and about empty lists."""
    stack = [[]]
    for token in re.findall(r'"[^"]*"|[()]|[^\s()]+', Path(path).read_text()):
        if token == "(":
            stack.append([])
        else:
            item = stack.pop() if token == ")" else token
            stack[-1].append(item)
    [[[keyword, *header, top]]] = stack
    assert keyword == "SAIFILE"

    def name(token):
        assert _SAIF_NAME.fullmatch(token) and token not in _SAIF_KEYWORDS, token
        return token.replace("\\", "")

    def nets(instance, path):
        assert instance[0] == "INSTANCE"
        for kind, *items in instance[2:]:
            if kind == "INSTANCE":
                yield from nets([kind, *items], [*path, name(items[0])])
                continue
            assert kind == "NET" and items
            for net, *counts in items:
                yield ".".join([*path, name(net)]), {key: int(value) for key, value in counts}

    return {key: values for key, *values in header} | {"top": name(top[1])}, dict(nets(top, []))
