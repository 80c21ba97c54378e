"""Compile one of the matrix chips, run it on random matrices, and compare it with its model.

python -m gatec.designs.check systolic --parts 4
"""

from __future__ import annotations

import argparse
import importlib
import shlex
import sys
import tempfile
import tomllib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gatec import cli
from gatec.designs.workload import Workload

CHIPS = ("systolic", "tensor_cores", "mesh")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    project = Path(__file__).parent / arguments.chip / "gatec.toml"
    size = arguments.size or tomllib.loads(project.read_text())["parameters"]["SIZE"]
    model = importlib.import_module(f"gatec.designs.{arguments.chip}.model")
    workload = model.workload(size, arguments.datasets, np.random.default_rng(0))
    with tempfile.TemporaryDirectory(prefix="gatec-") as scratch:
        folder = arguments.keep or Path(scratch)
        bundle = folder / "bundle"
        files = _save(workload, folder)
        return (
            _gatec("compile", project, "-G", f"SIZE={size}", "--parts", arguments.parts, "-o", bundle)
            or _gatec("inspect", bundle)
            or _gatec("run", bundle, *files)
        )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m gatec.designs.check", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("chip", choices=CHIPS)
    parser.add_argument("--size", type=_count, help="elements along a side (default: as in the chip's gatec.toml)")
    parser.add_argument("--parts", type=_count, default=1, help="parts to split the chip into (default: 1)")
    parser.add_argument("--datasets", type=_count, default=64, help="data sets to run (default: 64)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the vectors, the images and the bundle here")
    return parser


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 up")
    return int(text)


def _save(workload: Workload, folder: Path) -> list[object]:
    """Write the workload's files, and give the options of `gatec run` that name them."""
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "stimulus.npz", **workload.stimulus)
    np.savez(folder / "expected.npz", **workload.expected)
    options: list[object] = ["--stimulus", folder / "stimulus.npz", "--expect", folder / "expected.npz"]
    for number, (pattern, image) in enumerate(workload.images.items()):
        np.save(file := folder / f"image{number}.npy", image)
        options += ["--image", f"{pattern}={file}"]
    return options


def _gatec(*arguments: object) -> int:
    words = [str(argument) for argument in arguments]
    print("$ gatec", shlex.join(words), file=sys.stderr)
    return cli.main(words)


if __name__ == "__main__":
    sys.exit(main())
