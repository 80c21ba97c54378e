"""Write a stand-in for a netlist, which a Verilog or cocotb testbench runs in its place.

The options are those of compile. Clocks come from the testbench, and the library picks its own
instructions, so --clock, --no-clock, --target and --parts change nothing.

examples:
  gatec export netlist.v --liberty cells.lib -o fast
  iverilog -g2012 -L fast -m gatec bench.v fast/model.v -o sim && vvp sim
  verilator --binary --timing bench.v fast/model.v $PWD/fast/libgatec.so
"""

from __future__ import annotations

import argparse
from pathlib import Path

from gatec.cli.options import add_project_options, add_repeatable, project_from
from gatec.export.folder import check_destination, stale_files, write_export
from gatec.export.library import build_export
from gatec.project import resolve
from gatec_runtime.cli import add_image_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_project_options(parser)
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="DIR", help="the export's folder")
    add_repeatable(parser, "--keep-nets", "keep_nets", "PATTERN", "let the testbench read the inner nets that match")
    add_image_options(parser)
    parser.add_argument("--check", action="store_true", help="write nothing; exit 1 if DIR is stale")


def run(arguments: argparse.Namespace) -> int:
    folder = arguments.output
    if not arguments.check:
        check_destination(folder)
    loads = {name: value for name in ("images", "image_base") if (value := getattr(arguments, name))}
    files = build_export(resolve(project_from(arguments)), arguments.keep_nets, **loads)
    if arguments.check:
        stale = stale_files(files, folder)
        print(f"{folder} is stale: {', '.join(stale)}" if stale else f"{folder} is up to date")
        return 1 if stale else 0
    write_export(files, folder)
    print(f"{folder}: {', '.join(sorted(files))}")
    return 0
