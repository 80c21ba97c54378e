"""The options that `compile` and `synth` share."""

from __future__ import annotations

import argparse


def add_repeatable(parser: argparse.ArgumentParser, flag: str, destination: str, metavar: str, text: str) -> None:
    parser.add_argument(flag, dest=destination, metavar=metavar, action="append", default=[], help=text)


def add_verilog_options(parser: argparse.ArgumentParser) -> None:
    add_repeatable(parser, "-v", "libraries", "FILE", "Verilog modules that the design may use, such as cells")
    add_repeatable(parser, "-G", "parameters", "NAME=VALUE", "a parameter of the top module")
    add_repeatable(parser, "-D", "defines", "NAME[=VALUE]", "a macro")
    add_repeatable(parser, "-I", "includes", "DIR", "a folder for `include")
