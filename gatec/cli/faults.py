"""Grade a test: find the stuck-at faults or bit flips that it detects.

The bundle must have been compiled with --faults. The good machine gives the expected values.

examples:
  gatec faults build/chip --stimulus test.vcd --results faults.csv --report faults.json
  gatec faults build/cpu --image 'ram=@programs.txt' --reset rst --tohost ram --cycles 50000 --sample 10000
  gatec faults build/chip --random 1 --cycles 1000 --model flip --window 10:900 --alarm error
"""

from __future__ import annotations

import argparse

from gatec_runtime import cli
from gatec_runtime.faults.options import NOT_FOR_FAULTS, split_keywords
from gatec_runtime.options import flag


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s DIR [options]"
    parser.add_argument("bundle", metavar="DIR", nargs="?", help="a folder made by gatec compile --faults")
    add = parser.add_argument_group("faults").add_argument
    add("--model", metavar="stuck-at|flip", help="default: stuck-at, or that of the --list")
    add("--window", metavar="A:B", help="flip at the start of each of the cycles A to B - 1")
    add("--sites", metavar="PATTERN", action="append", help="only these sites")
    add("--list", metavar="FILE.csv", help="only these faults: the first two columns of the results")
    add("--fault", metavar="SITE=FAULT", action="append", help="only these; --trace can show a single one")
    add("--sample", metavar="N", type=int, help="only N, chosen at random")
    add("--seed", metavar="N", type=int, help="for the sample (default: 0)")
    add("--shard", metavar="K/N", help="only the Kth of N shares")
    add("--observe", metavar="PATTERN", action="append", help="the outputs that count (default: all but the alarms)")
    add("--alarm", metavar="PATTERN", action="append", help="the outputs by which the design reports a fault")
    add("--results", metavar="FILE.csv", help="write a row for each fault")
    add("--svg", metavar="FILE", help="draw the coverage against cycles")
    cli.add_options(parser, without=list(map(flag, NOT_FOR_FAULTS)))


def run(arguments: argparse.Namespace) -> int:
    from gatec_runtime.bundle import Bundle
    from gatec_runtime.faults import job

    folder = arguments.bundle or cli.bundle_after_files(arguments)
    options = split_keywords(
        {name: value for name, value in vars(arguments).items() if name not in ("bundle", "debug")}
    )
    cli.show(job.run(Bundle(folder), *options, command=["gatec", "faults", folder]).summary)
    return 0
