"""The suite's bundles: compiled here, or prepared beforehand for a machine that has no compiler."""

import fnmatch
import sys
from pathlib import Path

from tests.behaviour.models import DESIGNS

PARTS = (1, 2, 3, 4)
PREPARED = Path(__file__).with_name("prepared")
"""Exists only in what benchmarks/gpu/prepare.py packs."""


def bundle_in(folder, name, parts):
    return folder / f"{name}-{parts}"


def compile_design(folder, name, parts, targets):
    import gatec

    source = Path(__file__).with_name("designs") / f"{name}.v"
    gatec.compile(source, top=name, clocks=["clk"], parts=parts, targets=targets, output=bundle_in(folder, name, parts))
    return bundle_in(folder, name, parts)


if __name__ == "__main__":
    pattern, *targets = sys.argv[1:]
    for name in DESIGNS:
        for parts in PARTS:
            if fnmatch.fnmatch(bundle_in(PREPARED, name, parts).name, pattern):
                print("compiling", name, "in", parts, file=sys.stderr)
                compile_design(PREPARED, name, parts, targets)
