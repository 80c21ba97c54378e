"""Simulate a bundle.

examples:
  gatec run build/top --stimulus in.npz --expect out.npz
  gatec run build/top --random 1 --reset rst --datasets 4096 --cycles 1000 --output out.npz
  gatec run build/cpu --image 'rom=@programs.txt' --reset rst --until done --pass code=0 --cycles 50000
  gatec run build/cpu --image 'ram=@elf_files.txt' --reset rst --tohost ram --cycles 50000 --junit tests.xml
"""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import io
import os
import sys
from collections.abc import Collection, Sequence
from types import SimpleNamespace
from typing import Any

from gatec_runtime.errors import GatecError, InputError
from gatec_runtime.support.guard import guarded


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s DIR [options]"
    parser.add_argument("bundle", metavar="DIR", nargs="?", help="a folder made by gatec compile")
    add_options(parser)


def run(arguments: argparse.Namespace) -> int:
    arguments.bundle = arguments.bundle or bundle_after_files(arguments)
    return _run(arguments, ["gatec", "run", arguments.bundle])


def main(argv: Sequence[str]) -> int:
    """A bundle's own `run` program. The first argument is the bundle."""
    folder, *rest = argv
    program = os.path.join(folder, "run")
    summary, _, examples = __doc__.partition("\n\n")
    parser = argparse.ArgumentParser(
        prog=program,
        usage="%(prog)s [options]",
        description=summary,
        epilog=examples,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add_options(parser)
    parser.add_argument("--debug", action="store_true", help="show a traceback with any error")
    arguments = parser.parse_args(rest, argparse.Namespace(bundle=folder))
    return guarded(lambda: _run(arguments, [program]), arguments.debug)


def bundle_after_files(arguments: argparse.Namespace) -> str:
    """In `--stimulus FILE DIR`, the option has taken the bundle for one more file."""
    for files in (arguments.stimulus, vars(arguments).get("expect")):
        if files and len(files) > 1 and os.path.isfile(os.path.join(files[-1], "manifest.json")):
            return files.pop()
    raise InputError("no bundle given; write 'gatec run DIR', with the folder that gatec compile made")


def _run(arguments: argparse.Namespace, command: list[str]) -> int:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start a thread a core, for algebra never done here
    from gatec_runtime.bundle import Bundle
    from gatec_runtime.options import Options
    from gatec_runtime.run import job

    given = {field.name: getattr(arguments, field.name) for field in dataclasses.fields(Options)}
    given = {name: value for name, value in given.items() if value is not None and value is not False}
    options = Options(**given)
    try:
        bundle = Bundle(arguments.bundle)
    except GatecError:
        if options.mpi:
            from gatec_runtime.workers.mpi import refuse_to_join

            refuse_to_join()
        raise
    if bundle.is_older:
        from gatec_runtime import older

        older.check_options(bundle, given)
        return older.module(bundle, ".cli").run(arguments)
    outcome = job.run(bundle, options, command=command)
    show(outcome.summary)
    return outcome.exit_status


def show(summary: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if summary:
        print(summary)


def add_options(parser: argparse.ArgumentParser, without: Collection[str] = ()) -> None:
    """`without` has the flags to leave out."""

    def group(title: str) -> Any:
        add = parser.add_argument_group(title).add_argument
        return SimpleNamespace(add_argument=lambda flag, **how: flag in without or add(flag, **how))

    _add_inputs(group("inputs"))
    _add_checks(group("checks"))
    _add_results(group("results"))
    _add_devices(group("devices"))
    _add_checkpoints(group("checkpoints"))


def _add_inputs(group: Any) -> None:
    add = group.add_argument
    add("--stimulus", metavar="FILE", nargs="+", action="extend", help=".npz, .csv, a folder of .npy, or .vcd or .fst")
    add("--random", metavar="SEED", type=_number, help="random values for the inputs not otherwise given")
    add("--datasets", metavar="N", type=int, help="how many data sets (default: as the stimulus or images say)")
    add("--cycles", metavar="N", type=int, help="how many cycles (default: as the stimulus says)")
    add("--select", metavar="A:B", help="only data sets A to B - 1, which keep their numbers")
    add("--hold", metavar="PORT=VALUE", type=_port_value, action="append", help="a constant input")
    add("--reset", metavar="PORT[=0]", type=_reset, action="append", help="an input that is 1 (or 0) at first")
    add("--reset-cycles", metavar="N", type=int, help="how long resets are active (default: 4)")
    add_image_options(group)
    clock_help = "drive an input of a --no-clock bundle as a clock, in ns; cycles follow the first"
    add("--clock", metavar="PORT=PERIOD[:RISE]", type=_clock, action="append", help=clock_help)
    add("--init", metavar="zero|one|random:SEED", help="state with no initial value (default: zero, or unknown)")
    x_help = "with --xprop, random values for x constants, undriven and floating nets, and fights"
    add("--random-x", metavar="SEED", type=_number, help=x_help)
    deposit_help = "start the matching flip-flops, latches or memories at this value"
    add("--deposit", metavar="PATTERN=VALUE", type=_port_value, action="append", help=deposit_help)
    add("--vcd-scope", metavar="PATH", help="the design's scope in a dump (default: found by its ports)")


def add_image_options(group: Any) -> None:
    """`gatec export` has these too."""
    add = group.add_argument
    image_help = "load the memories that match: ELF, Intel HEX, .bin, $readmemh text, .npy, or @LIST of one a data set"
    add("--image", dest="images", metavar="PATTERN=FILE", type=_pattern_file, action="append", help=image_help)
    base_help = "the byte address of those memories' first word (default: the lowest in the program)"
    add("--image-base", metavar="PATTERN=ADDRESS", type=_pattern_address, action="append", help=base_help)


def _add_checks(group: Any) -> None:
    add = group.add_argument
    add("--expect", metavar="FILE", nargs="+", action="extend", help="compare every cycle of every data set")
    add("--compare-from", metavar="N", type=int, help="compare nothing before cycle N")
    nets_help = "also compare these inner nets with an --expect waveform, and name the first that differs"
    add("--compare-nets", metavar="PATTERN", action="append", help=nets_help)
    add("--tohost", metavar="PATTERN", help="a data set ends when it writes its ELF file's tohost there; 1 passes")
    add("--until", metavar="PORT", help="a data set ends when this output is not 0; --cycles is the time-out")
    add("--pass", dest="pass_", metavar="PORT=VALUE", type=_port_value, action="append", help="and passes with this")


def _add_results(group: Any) -> None:
    add = group.add_argument
    add("--output", metavar="FILE", help="write the outputs: .npz, .csv, .vcd, .fst or a folder")
    add("--save-stimulus", metavar="FILE", help="write the inputs that were applied")
    add("--dump", metavar="PATTERN=FILE", type=_pattern_file, action="append", help="write memories at the end")
    add("--report", metavar="FILE.json", help="write the run's size, time and results")
    add("--junit", metavar="FILE.xml", help="write a test case for each data set")
    add("--trace", metavar="FILE", help="write a waveform of the first data set: .vcd or .fst")
    add("--trace-nets", metavar="PATTERN", action="append", help="trace only these nets")
    add("--trace-cycles", metavar="A:B", help="trace only cycles A to B - 1")
    add("--saif", metavar="FILE", help="write switching activity, and sum up toggle coverage")
    add("--saif-nets", metavar="PATTERN", action="append", help="count only these nets")
    add("--period", metavar="NS", type=float, help="the clock period in the waveform and the SAIF file (default: 10)")


def _add_devices(group: Any) -> None:
    add = group.add_argument
    add("--device", metavar="auto|cpu|cuda", help="default: auto, the best target that this machine runs")
    add("--target", metavar="T", help="use this one of the bundle's targets")
    add("--threads", metavar="N", type=int, help="CPU threads per part (default: the cores, shared among the parts)")
    add("--copies", metavar="N", type=int, help="share the data sets among N copies of the chip")
    add("--datasets-at-once", metavar="N", type=int, help="run in batches of N data sets (default: all that fit)")
    add("--mpi", action="store_true", help="under mpiexec, one rank for each part of each copy")
    add("--hang-timeout", metavar="SECONDS", type=float, help="give up on a part with no progress (default: 300)")
    add("--dry-run", action="store_true", help="check the inputs, the devices and the memory, and stop")


def _add_checkpoints(group: Any) -> None:
    add = group.add_argument
    add("--checkpoint", metavar="DIR", help="save the run here now and then, and on SIGTERM or Ctrl-C")
    add("--checkpoint-every", metavar="N", type=int, help="every N cycles (default: every ten minutes)")
    add("--resume", action="store_true", help="go on from the last checkpoint, or start if there is none")


def _number(text: str) -> int:
    """Decimal, `0x...`, `0b...` or a Verilog literal."""
    size, tick, literal = text.lower().partition("'")
    try:
        if not tick:
            return int(text, 10 if text.lstrip("+-").isdigit() else 0)
        literal = literal.removeprefix("s")
        value = int(literal[1:], {"b": 2, "o": 8, "d": 10, "h": 16}[literal[:1]])
        if size and value.bit_length() > abs(int(size)):
            raise argparse.ArgumentTypeError(f"{text} is too wide for its own size")
    except (ValueError, KeyError):
        raise argparse.ArgumentTypeError(f"'{text}' is not a number; write it as 12, 0xc, 0b1100 or 4'hc") from None
    return -value if size.startswith("-") else value


def _port_value(text: str) -> tuple[str, int]:
    port, _, value = text.rpartition("=")
    if not port:
        raise argparse.ArgumentTypeError(f"'{text}' is not PORT=VALUE")
    return port, _number(value)


def _pattern_address(text: str) -> tuple[str, int]:
    if "=" not in text[1:]:
        raise argparse.ArgumentTypeError(f"'{text}' is not PATTERN=ADDRESS")
    return _port_value(text)


def _clock(text: str) -> tuple[str, tuple[float, ...]]:
    port, _, times = text.rpartition("=")
    with contextlib.suppress(ValueError):
        if port and times.count(":") <= 1:
            return port, tuple(map(float, times.split(":")))
    raise argparse.ArgumentTypeError(f"'{text}' is not PORT=PERIOD or PORT=PERIOD:RISE, in nanoseconds, as clk=12.5:3")


def _reset(text: str) -> tuple[str, int]:
    return _port_value(text) if "=" in text else (text, 1)


def _pattern_file(text: str) -> tuple[str, str]:
    pattern, _, file = text.partition("=")
    if not pattern or not file:
        raise argparse.ArgumentTypeError(f"'{text}' is not PATTERN=FILE")
    return pattern, file
