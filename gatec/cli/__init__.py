"""The `gatec` command. Each subcommand is a module with `add_arguments` and `run`, imported only when chosen."""

from __future__ import annotations

import argparse
import importlib
import sys
from collections.abc import Sequence

from gatec_runtime.errors import InputError, nearest
from gatec_runtime.support.guard import guarded

_COMMANDS = {
    "demo": (
        "gatec.designs.transformer.demo",
        "compile the built-in transformer chip, run it and check it against its C model",
    ),
    "synth": ("gatec.cli.synth", "turn RTL into a netlist with Yosys"),
    "compile": ("gatec.cli.compile", "turn a netlist into a bundle"),
    "run": ("gatec_runtime.cli", "simulate a bundle"),
    "export": ("gatec.cli.export", "write a stand-in for a netlist, for your own simulator and testbench"),
    "faults": ("gatec.cli.faults", "find the stuck-at faults or bit flips that a test detects"),
    "inspect": ("gatec.cli.inspect", "show what is in a bundle, and what it will cost to run"),
    "doctor": ("gatec.cli.doctor", "show what this machine can do, and test each device"),
}
_TAKE_FILE_LISTS = ("compile", "export", "synth")

_HELP = """\
usage: gatec [--version] [--debug] COMMAND ...

Compile a gate-level netlist to CUDA or CPU kernels, and simulate many data sets at once.

commands:
{commands}

example:
  gatec compile netlist.v --clock clk -o build/chip
  gatec run build/chip --stimulus inputs.npz --expect outputs.npz

'gatec COMMAND --help' lists a command's options."""


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    return guarded(lambda: _dispatch([word for word in words if word != "--debug"]), "--debug" in words)


def _dispatch(words: list[str]) -> int:
    if not words or words[0] in ("-h", "--help"):
        commands = "\n".join(f"  {name:9} {summary}" for name, (_, summary) in _COMMANDS.items())
        print(_HELP.format(commands=commands), file=sys.stdout if words else sys.stderr)
        return 0 if words else InputError.exit_status
    name, *rest = words
    if name == "--version":
        from importlib import metadata

        print("gatec", metadata.version("gatec"))
        return 0
    if name not in _COMMANDS:
        raise InputError(f"unknown command '{name}'{nearest(name, _COMMANDS) or '; try gatec --help'}")
    if name in _TAKE_FILE_LISTS:
        from gatec.cli.arguments import expand

        rest = expand(rest)

    command = importlib.import_module(_COMMANDS[name][0])
    description, _, epilog = (command.__doc__ or "").partition("\n")
    parser = argparse.ArgumentParser(
        prog=f"gatec {name}",
        description=description,
        epilog=epilog.strip("\n"),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
        conflict_handler="resolve",
    )
    command.add_arguments(parser)
    parser.add_argument("--debug", action="store_true", help="show a traceback with an error")
    return command.run(parser.parse_intermixed_args(rest))
