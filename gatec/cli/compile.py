"""Turn a netlist into a bundle.

Lists of files and options come in through -f FILE (paths from here) and -F FILE (paths from
its folder). +define+NAME=VALUE and +incdir+DIR serve for -D and -I.

examples:
  gatec compile netlist.v --clock clk -o build/chip
  gatec compile chip.v stage.v -G EXPERTS=1024 --parts 4 --target sm_89 -o build/chip
  gatec compile routed.v.gz --liberty cells.lib -o build/chip
  gatec compile gatec.toml -o build/chip --check
"""

from __future__ import annotations

import argparse
from functools import partial
from pathlib import Path

from gatec.bundle.output import check_destination, differences, manifest_in, write_bundle
from gatec.cli.options import add_repeatable, add_verilog_options
from gatec.pipeline import build
from gatec.project import Project, assignment, resolve
from gatec_runtime.bundle import Bundle
from gatec_runtime.errors import InputError
from gatec_runtime.support.names import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    repeatable = partial(add_repeatable, parser)
    parser.add_argument("sources", nargs="+", type=Path, metavar="SOURCE", help="Verilog files, or one gatec.toml")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="DIR", help="the bundle's folder")
    parser.add_argument("--top", metavar="MODULE", help="needed when more than one module could be the top")
    repeatable("--clock", "clocks", "PORT", "an input to toggle once a cycle (default: the one that clocks everything)")
    repeatable("--liberty", "liberty", "FILE", "a cell library, .lib or .lib.gz")
    add_verilog_options(parser)
    repeatable("--target", "targets", "T", "sm_NN, avx512, avx2, portable or cpu (default: cpu and each GPU present)")
    repeatable("--model", "models", "MODULE=FILE", "run a module as a C model: C source, or a shared library")
    parser.add_argument("--parts", type=int, metavar="N", help="split the chip among N processes or GPUs (default 1)")
    parser.add_argument("--check", action="store_true", help="write nothing; exit 1 if DIR is stale")


def run(arguments: argparse.Namespace) -> int:
    project = _project(arguments)
    if arguments.check:
        return _check(project, arguments.output)
    check_destination(arguments.output)
    folder = arguments.output.absolute()
    write_bundle(build(resolve(project)), folder)
    manifest = Bundle(folder).manifest
    size = f"{counted(manifest['gates'], 'gate')}, {counted(manifest['parts'], 'part')}"
    print(f"{arguments.output}: {manifest['top']}, {size}, for", *manifest["targets"])
    return 0


def _project(arguments: argparse.Namespace) -> Project:
    for parameter in arguments.parameters:
        if "=" not in parameter:
            raise InputError(f"-G {parameter} has no value; write -G {parameter}=VALUE")
    return Project(
        sources=tuple(arguments.sources),
        top=arguments.top,
        clocks=tuple(arguments.clocks),
        liberty=tuple(map(Path, arguments.liberty)),
        libraries=tuple(map(Path, arguments.libraries)),
        parameters=dict(map(assignment, arguments.parameters)),
        defines=dict(map(assignment, arguments.defines)),
        includes=tuple(map(Path, arguments.includes)),
        targets=tuple(arguments.targets),
        parts=arguments.parts,
        models=_models(arguments.models),
    )


def _models(options: list[str]) -> dict[str, Path]:
    models: dict[str, Path] = {}
    for option in options:
        module, _, file = option.partition("=")
        if not module or not file:
            raise InputError(f"--model {option}: write --model MODULE=FILE, such as --model cache=cache.c")
        if module in models:
            raise InputError(f"--model names '{module}' twice; give a module one model")
        models[module] = Path(file)
    return models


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
