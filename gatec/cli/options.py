"""The options that `synth`, `compile` and `export` share."""

from __future__ import annotations

import argparse
from functools import partial
from pathlib import Path

from gatec.project import Project, assignment
from gatec_runtime.errors import InputError


def add_repeatable(parser: argparse.ArgumentParser, flag: str, destination: str, metavar: str, text: str) -> None:
    parser.add_argument(flag, dest=destination, metavar=metavar, action="append", default=[], help=text)


def add_verilog_options(parser: argparse.ArgumentParser) -> None:
    repeatable = partial(add_repeatable, parser)
    repeatable("--liberty", "liberty", "FILE", "a cell library, .lib or .lib.gz")
    repeatable("-v", "libraries", "FILE", "Verilog modules that the design may use, such as cells")
    repeatable("-y", "library_folders", "DIR", "a folder of such modules, each in a file of its name")
    repeatable("--libext", "library_suffixes", "SUFFIX", "how the names of those files end (default: .v)")
    repeatable("-G", "parameters", "NAME=VALUE", "a parameter of the top module")
    repeatable("-D", "defines", "NAME[=VALUE]", "a macro")
    repeatable("-I", "includes", "DIR", "a folder for `include")


def add_project_options(parser: argparse.ArgumentParser) -> None:
    """The sources, and an option for each key of `gatec.toml`."""
    repeatable = partial(add_repeatable, parser)
    parser.add_argument("sources", nargs="+", type=Path, metavar="SOURCE", help="Verilog files, or one gatec.toml")
    parser.add_argument("--top", metavar="MODULE", help="needed when more than one module could be the top")
    repeatable("--clock", "clocks", "PORT", "an input to toggle once a cycle (default: the one that clocks everything)")
    parser.add_argument("--no-clock", action="store_true", help="clocks are ordinary inputs, and a cycle is an instant")
    add_verilog_options(parser)
    repeatable("--tie", "ties", "PATTERN=VALUE", "cut the matching nets from their drivers, and hold them")
    parser.add_argument("--xprop", action="store_true", help="values are 0, 1 or unknown, and state starts unknown")
    repeatable("--target", "targets", "T", "sm_NN, avx512, avx2, portable or cpu (default: cpu and each GPU present)")
    repeatable("--model", "models", "MODULE=FILE", "run a module as a C model: C source, or a shared library")
    parser.add_argument("--parts", type=int, metavar="N", help="split the chip among N processes or GPUs (default 1)")


def project_from(arguments: argparse.Namespace) -> Project:
    """What `add_project_options` parsed. A `gatec.toml` among the sources is not yet read."""
    for parameter in arguments.parameters:
        if "=" not in parameter:
            raise InputError(f"-G {parameter} has no value; write -G {parameter}=VALUE")
    return Project(
        sources=tuple(arguments.sources),
        top=arguments.top,
        clocks=tuple(arguments.clocks),
        no_clock=arguments.no_clock,
        xprop=arguments.xprop,
        liberty=tuple(map(Path, arguments.liberty)),
        libraries=tuple(map(Path, arguments.libraries)),
        library_folders=tuple(map(Path, arguments.library_folders)),
        library_suffixes=tuple(arguments.library_suffixes),
        parameters=dict(map(assignment, arguments.parameters)),
        defines=dict(map(assignment, arguments.defines)),
        includes=tuple(map(Path, arguments.includes)),
        ties=dict(map(_tie, arguments.ties)),
        targets=tuple(arguments.targets),
        parts=arguments.parts,
        models=_models(arguments.models),
    )


def _tie(option: str) -> tuple[str, str]:
    pattern, _, value = option.rpartition("=")
    if not pattern or not value:
        raise InputError(f"--tie {option}: write --tie PATTERN=VALUE, such as --tie pll.locked=1")
    return pattern, value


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
