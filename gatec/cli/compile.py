"""Turn a netlist into a bundle.

Lists of files and options come in through -f FILE (paths from here) and -F FILE (paths from
its folder). +define+, +incdir+ and +libext+ serve for -D, -I and --libext.

examples:
  gatec compile netlist.v --clock clk -o build/chip
  gatec compile chip.v stage.v -G EXPERTS=1024 --parts 4 --target sm_89 -o build/chip
  gatec compile routed.v.gz --liberty cells.lib -o build/chip
  gatec compile fifo.sv --no-clock -o build/fifo
  gatec compile gatec.toml -o build/chip --check
"""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

from gatec.bundle.output import check_destination, differences, manifest_in, write_bundle
from gatec.cli.options import add_project_options, project_from
from gatec.pipeline import build
from gatec.project import Project, resolve
from gatec_runtime.bundle import Bundle
from gatec_runtime.support.names import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_project_options(parser)
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="DIR", help="the bundle's folder")
    parser.add_argument("--faults", action="store_true", help="add what 'gatec faults' needs; plain runs get slower")
    parser.add_argument("--check", action="store_true", help="write nothing; exit 1 if DIR is stale")


def run(arguments: argparse.Namespace) -> int:
    project = replace(project_from(arguments), faults=arguments.faults)
    if arguments.check:
        return _check(project, arguments.output)
    check_destination(arguments.output)
    folder = arguments.output.absolute()
    write_bundle(build(resolve(project)), folder)
    manifest = Bundle(folder).manifest
    size = f"{counted(manifest['gates'], 'gate')}, {counted(manifest['parts'], 'part')}"
    print(f"{arguments.output}: {manifest['top']}, {size}, for", *manifest["targets"])
    return 0


def _check(given: Project, folder: Path) -> int:
    project = resolve(given)
    manifest = manifest_in(folder)
    if manifest is None:
        print(f"{folder} is stale: it is not a bundle")
        return 1
    faults = differences(build(project.over(_as_recorded(manifest))), folder)
    print(f"{folder} is stale:" if faults else f"{folder} is up to date", *faults, sep="\n  ")
    return 1 if faults else 0


def _as_recorded(manifest: dict[str, object]) -> Project:
    targets, parts = manifest.get("targets"), manifest.get("parts_asked")
    return Project(
        targets=tuple(map(str, targets)) if isinstance(targets, list) else (),
        parts=parts if isinstance(parts, int) else None,
    )
