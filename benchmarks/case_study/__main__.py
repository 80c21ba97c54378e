"""Run rows of the case study, and print their figures.

example: python -m benchmarks.case_study big scaling --json figures.json
"""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.case_study.chips import Shelf
from benchmarks.case_study.measure import Figures
from benchmarks.case_study.rows import ROWS, Study
from gatec.designs.transformer.stages import STAGES
from gatec_runtime.support.guard import guarded


def main() -> int:
    rows = "\n".join(f"  {name:10} {row.__doc__}" for name, row in ROWS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"rows:\n{rows}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="+", choices=ROWS, metavar="ROW")
    parser.add_argument("--cut-down", action="store_true", help="at the sizes that the tests use")
    parser.add_argument("--stage", choices=STAGES, help="instead of the full one")
    parser.add_argument("--work", type=Path, default=Path("build/case-study"), help="the folder for compiled chips")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the figures there too")
    arguments = parser.parse_args()

    arguments.work.mkdir(parents=True, exist_ok=True)
    study = Study(Shelf(arguments.work))
    study = study.cut_down() if arguments.cut_down else study
    study = replace(study, stage=STAGES[arguments.stage]) if arguments.stage else study
    found = {}
    for name in arguments.rows:
        found[name] = ROWS[name](study)
        table = [f"| {key} | {value} |" for key, value in _flattened(found[name])]
        print(f"\n## {name}\n", "| Figure | Value |", "|---|---|", *table, sep="\n", flush=True)
        if arguments.json:
            arguments.json.write_text(json.dumps(found, indent=1) + "\n")
    return 0


def _flattened(figures: Figures, prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in figures.items():
        name = prefix + key.replace("_", " ")
        if isinstance(value, dict):
            yield from _flattened(value, f"{name}: ")
        else:
            yield name, format(value, {float: ".4g", int: ","}.get(type(value), ""))


if __name__ == "__main__":
    sys.exit(guarded(main, debug=False))
