"""Compile the built-in transformer chip, run it in parts, and check it against its C model.

examples:
  gatec demo
  gatec demo --layers 2 --experts 3 --keep build/demo
  gatec demo --stage full --layers 16 --experts 1024 --parts 4 --tokens 4

The full stage has over 652,000 gates. Its first use synthesizes it, which takes a few minutes.
"""

from __future__ import annotations

import argparse
import logging
import tempfile
from collections.abc import Callable
from pathlib import Path

from gatec.backends import is_gpu, resolve_targets
from gatec.bundle.output import check_destination, write_bundle
from gatec.designs.transformer import folder as files
from gatec.designs.transformer.stages import STAGES
from gatec.designs.transformer.workload import PATTERN, Workload
from gatec.pipeline import build
from gatec.project import MOST_PARTS, Project, resolve
from gatec_runtime.bundle import Bundle
from gatec_runtime.options import DEVICES, Options
from gatec_runtime.run import job
from gatec_runtime.support.files import Draft, writing
from gatec_runtime.support.names import counted

log = logging.getLogger("gatec")

_TOKENS = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def count(option: str, default: int | None, most: int, text: str) -> None:
        text += f" (default {default})" if default else ""
        parser.add_argument(option, type=_count_up_to(most), default=default, metavar="N", help=text)

    parser.add_argument("--stage", choices=STAGES, default="small", help="4 or 16 wide (default small)")
    count("--layers", 4, 1 << 12, "layers of the chip")
    count("--experts", 8, 1 << 16, "stages in a layer")
    count("--parts", 2, MOST_PARTS, "processes or GPUs to split it among")
    count("--datasets", 64, 1 << 24, "data sets, each with tokens of its own")
    count("--tokens", None, 1 << 40, f"tokens in a data set (default {_TOKENS}, or as many as --cycles has room for)")
    count("--cycles", None, 1 << 40, "stop after N cycles, and not when the last token has left")
    count("--threads", None, 4096, "CPU threads for each part")
    parser.add_argument("--device", choices=DEVICES, default="auto", help="what to run on (default auto)")
    parser.add_argument("--target", action="append", default=[], metavar="T", help="as for 'gatec compile'")
    parser.add_argument("--report", metavar="FILE.json", help="write the figures of the run")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave there all that is needed to repeat the run")


def run(arguments: argparse.Namespace) -> int:
    tokens = arguments.tokens or (None if arguments.cycles else _TOKENS)
    stage, keep = STAGES[arguments.stage], arguments.keep
    workload = Workload(stage, arguments.layers, arguments.experts, arguments.datasets, tokens, arguments.cycles)
    targets = _targets(arguments.target, arguments.device)
    _check_destinations(keep, arguments.report)

    with tempfile.TemporaryDirectory(prefix="gatec-demo-") as scratch:
        folder = keep or Path(scratch)
        stimulus, expected = Path(scratch, "stimulus"), Path(scratch, "expected")
        with writing(folder):
            files.write_design(folder, workload, arguments.parts)
        log.info("compiling %d x %d %s stages for %s", workload.layers, workload.experts, stage.name, " ".join(targets))
        write_bundle(build(resolve(Project((folder / files.PROJECT,), targets=targets))), folder / files.BUNDLE)

        log.info("running the C model for %s", counted(workload.cycles, "cycle"))
        workload.write_vectors(stimulus, expected)
        if keep:
            with writing(keep):
                stimulus = files.pack(stimulus, keep / "stimulus.npz")
                expected = files.pack(expected, keep / "expected.npz")
                files.write_instructions(keep, workload)

        options = Options(
            stimulus=stimulus,
            expect=expected,
            images={PATTERN: folder / files.IMAGE},
            device=arguments.device,
            threads=arguments.threads,
            report=arguments.report,
        )
        outcome = job.run(Bundle(folder / files.BUNDLE), options)
    print(outcome.summary)
    return outcome.exit_status


def _targets(asked: list[str], device: str) -> tuple[str, ...]:
    """Those asked for, and one that the device can run if there is none among them."""
    if device == "cuda":
        from gatec_runtime.engines.cuda import devices

        present = [gpu.target for gpu in devices()]
        return tuple(resolve_targets(asked if any(map(is_gpu, asked)) else [*asked, *present]))
    if all(map(is_gpu, asked)) and (asked or device == "cpu"):
        asked = [*asked, "cpu"]
    return tuple(resolve_targets(asked))


def _check_destinations(keep: Path | None, report: str | None) -> None:
    """Refuse now what would otherwise fail after minutes of work."""
    if keep:
        files.check_unused(keep)
        check_destination(keep / files.BUNDLE)
        with writing(keep):
            keep.mkdir(parents=True, exist_ok=True)
    if report:
        Draft(report).close()


def _count_up_to(most: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if not (text.isdecimal() and 1 <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"must be a whole number from 1 to {most:,}, not '{text}'")
        return int(text)

    return count
