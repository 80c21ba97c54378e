"""A `specify` block is about timing, except that `$setuphold` and `$recrem` drive delayed copies of their signals."""

from __future__ import annotations

import re

from gatec.verilog.parse.operands import SIMPLE, operand
from gatec.verilog.parse.syntax import Assignment
from gatec.verilog.source.diagnostics import Problem

_END = re.compile(r"(?<![\w$\\])end(specify|module)(?![\w$])", re.ASCII)
_CHECK = re.compile(r"\$(?:setuphold|recrem)\s*\(([^;]*)\)\s*;")
_PIECE = re.compile(r"\\\S+|[][(){},]", re.ASCII)
_SIGNAL = re.compile(
    rf"\s*(?:(?:posedge|negedge)\s|edge\s*\[[^\]]*\])?\s*({SIMPLE})\s*(?:&&&.*)?", re.ASCII | re.DOTALL
)
_FIRST_DELAYED = 7


def read_specify(text: str, start: int, stop: int) -> tuple[list[Assignment], int]:
    """The connections that the block at `start` makes, and where it ends."""
    end = _END.search(text, start, stop)
    if not end or end[1] != "specify":
        raise Problem(start, "syntax error: this specify block has no 'endspecify'")
    assignments = []
    for check in _CHECK.finditer(text, start, end.start()):
        at, arguments = check.start(), _arguments(check[1])
        for event, delayed in zip(arguments[:2], arguments[_FIRST_DELAYED:], strict=False):
            if not delayed.strip():
                continue
            source, target = _SIGNAL.fullmatch(event), _SIGNAL.fullmatch(delayed)
            if not source or not target:
                raise Problem(at, "a timing check's delayed signals must be plain names, with constant selects")
            assignments.append(Assignment(at, operand(target[1], at), operand(source[1], at)))
    return assignments, end.end()


def _arguments(text: str) -> list[str]:
    arguments, start, depth = [], 0, 0
    for piece in _PIECE.finditer(text):
        depth += (piece[0] in "([{") - (piece[0] in ")]}")
        if piece[0] == "," and depth == 0:
            arguments.append(text[start : piece.start()])
            start = piece.end()
    return [*arguments, text[start:]]
