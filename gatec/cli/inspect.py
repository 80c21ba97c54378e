"""Show what is in a bundle, and what it will cost to run.

examples:
  gatec inspect build/chip
  gatec inspect build/chip --datasets 4096 --json
  gatec inspect build/chip --svg chip.svg
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from gatec.inspect.facts import facts
from gatec.inspect.text import describe
from gatec_runtime.bundle import Bundle
from gatec_runtime.errors import InputError
from gatec_runtime.support.files import write_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="DIR", help="a folder that gatec compile wrote")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    parser.add_argument(
        "--datasets", type=int, default=64, metavar="N", help="data sets for the estimates (default 64)"
    )
    parser.add_argument("--svg", type=Path, metavar="FILE", help="draw the blocks, the parts and what crosses")


def run(arguments: argparse.Namespace) -> int:
    if arguments.datasets < 1:
        raise InputError(f"--datasets must be 1 or more, not {arguments.datasets}")
    bundle = Bundle(arguments.bundle)
    if arguments.svg:
        from gatec.inspect.picture import draw

        write_file(arguments.svg, draw(bundle.plan).encode())
    found = facts(bundle, arguments.datasets)
    print(json.dumps(found, indent=2) if arguments.json else describe(found))
    return 0
