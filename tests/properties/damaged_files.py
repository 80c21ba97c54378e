"""Feed gatec damaged files. Each must give a result or a clean error. For a long run:

    python -m tests.properties.damaged_files --count 10000

A file that fails is kept in the folder `--keep`, and `--first SEED --count 1` runs it again.
"""

import argparse
import gzip
import io
import logging
import random
import resource
import shutil
import signal
import sys
import tempfile
import traceback
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import gatec
import gatec_runtime
from gatec.verilog import Sources, read_design
from gatec_runtime.bundle import Bundle
from gatec_runtime.options import Options
from gatec_runtime.run import job
from tests.lowering import lower
from tests.properties.mutations import mutated, mutated_archive
from tests.tools import ROOT

# Folders with a netlist.v, and perhaps a cells.lib. Our own use the most of each language, so they count three times.
SAMPLES = sorted([*ROOT.glob("tests/verilog/cases/*"), *[*ROOT.glob("tests/properties/samples/*")] * 3])
KINDS = ("verilog", "liberty", "image", "verilog", "vectors", "bundle", "verilog", "vectors")
PATIENCE = 30  # CPU seconds, after which a case counts as a hang

_CHIP = """
module top (input clk, input [2:0] address, input [69:0] wide, output reg [69:0] y);
  reg [11:0] rom [0:7];
  always @(posedge clk) y <= wide ^ rom[address];
endmodule
"""
_HEX = b"// words\n001 0a_b\n/* gap */ @4\nfff x12\n@2 7 # back\n"
_CSV = b"Run 1\ndataset;address;wide;y\n0;1;0x3f00000000000000ff;x\n0;3'd7;-5;0b1x\n1;0;12;0\n1;2;70'h1;12\n"
_VCD = b"""$timescale 1ns $end
$scope module bench $end
$var reg 1 ! clk $end
$scope module dut $end
$var wire 1 ! clk $end
$var wire 3 " address [2:0] $end
$var wire 64 # wide [63:0] $end
$var wire 6 % wide [69:64] $end
$var reg 70 $ y[69:0] $end
$upscope $end
$upscope $end
$enddefinitions $end
#0
$dumpvars
0!
b1 "
b101 #
b0 %
bx $
$end
#5
1!
b100 $
#10
0!
b111 "
#15
1!
"""


class Hang(BaseException):
    pass


class Victims:
    """Each method damages one kind of file, leaves its path in `damaged`, and hands it to gatec."""

    def __init__(self, folder):
        self.folder = folder
        self.damaged = None
        (folder / "chip.v").write_text(_CHIP)
        self.chip = gatec.compile(folder / "chip.v", clocks=["clk"], output=folder / "bundle")
        self.options = {"random": 1, "cycles": 4, "images": {"rom": np.arange(8)}, "device": "cpu", "threads": 1}
        self.outputs = self.chip.run(**self.options)

    def outcome(self, seed):
        """Whether the case of this seed gave "a result" or "an error". Any other end is raised."""
        with _patience():
            try:
                getattr(self, KINDS[seed % len(KINDS)])(random.Random(seed))
            except gatec.InputError as error:
                assert str(error).strip()
                return "an error"
        return "a result"

    def verilog(self, chooser):
        sample = chooser.choice(SAMPLES)
        _plan(self._damaged_copy(sample / "netlist.v", chooser), sample / "cells.lib")

    def liberty(self, chooser):
        sample = chooser.choice([sample for sample in SAMPLES if (sample / "cells.lib").exists()])
        _plan(sample / "netlist.v", self._damaged_copy(sample / "cells.lib", chooser))

    def image(self, chooser):
        (self.folder / "sound.hex").write_bytes(_HEX)
        name, data = chooser.choice(
            [
                ("rom.hex", _HEX),
                ("rom.npy", _saved(np.save, np.arange(8))),
                ("list", b"sound.hex\n# two\n./sound.hex\n"),
            ]
        )
        path = self._write(name, mutated(data, chooser))
        self.chip.run(**self.options | {"images": {"rom": f"@{path}" if name == "list" else path}})

    def vectors(self, chooser):
        form = chooser.choice(["csv", "vcd", "npz"])
        is_expected = chooser.random() < 0.5
        if form == "npz":
            wide = np.ones((2, 4, 2), np.uint64)
            arrays = {"y": wide, "y.mask": wide[:1]} if is_expected else {"address": [[1, 2, 3, 4]], "wide": wide}
            data = _saved(chooser.choice([np.savez, np.savez_compressed]), **arrays)
            path = self._write("vectors.npz", chooser.choice([mutated, mutated_archive])(data, chooser))
        else:
            path = self._write(f"vectors.{form}", mutated(_CSV if form == "csv" else _VCD, chooser))
        options = self.options | {"cycles": None, "expect" if is_expected else "stimulus": path}
        job.run(Bundle(self.folder / "bundle"), Options(**options))

    def bundle(self, chooser):
        bundle = self.folder / "bundle"
        files = sorted(path for path in bundle.rglob("*") if path.suffix in (".json", ".tables", ".so"))
        path = chooser.choice(files)
        sound = path.read_bytes()
        try:
            path.write_bytes(self._write(path.name, mutated(sound, chooser)).read_bytes())
            outputs = gatec_runtime.load(bundle).run(**self.options)
        finally:
            path.write_bytes(sound)
        np.testing.assert_array_equal(outputs["y"], self.outputs["y"])

    def _damaged_copy(self, path, chooser):
        name, data = path.name, path.read_bytes()
        if chooser.random() < 0.03:
            return self._write(f"{name}.gz", mutated(gzip.compress(data, mtime=0), chooser))
        return self._write(name, mutated(data, chooser))

    def _write(self, name, data):
        self.damaged = self.folder / name
        self.damaged.write_bytes(data)
        return self.damaged


def _plan(verilog, liberty):
    lower(read_design(Sources(files=(verilog,), liberty=(liberty,) if liberty.exists() else ())))


def _saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


@contextmanager
def _patience():
    def give_up(number, frame):
        raise Hang

    before = signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, PATIENCE)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--keep", type=Path, default=Path("build/failures"))
    arguments = parser.parse_args()
    logging.getLogger("gatec").setLevel(logging.ERROR)
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))  # a runaway fails, and spares the machine
    tally = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        victims = Victims(Path(scratch))
        for seed in range(arguments.first, arguments.first + arguments.count):
            try:
                outcome = victims.outcome(seed)
            except (Exception, Hang) as error:
                outcome = "a fault"
                place = traceback.extract_tb(error.__traceback__)[-1]
                print(f"seed {seed}: {place.filename}:{place.lineno}: {error!r:.200}", flush=True)
                arguments.keep.mkdir(parents=True, exist_ok=True)
                shutil.copy(victims.damaged, arguments.keep / f"seed{seed}-{victims.damaged.name}")
            tally[KINDS[seed % len(KINDS)], outcome] += 1
    for (kind, outcome), count in sorted(tally.items()):
        print(f"{kind}: {count} gave {outcome}")
    return int(any(outcome == "a fault" for _, outcome in tally))


if __name__ == "__main__":
    sys.exit(main())
