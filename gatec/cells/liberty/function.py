"""Liberty's Boolean expressions. Unlike in Verilog, XOR binds tighter than AND.

OR   = AND { (+ | "|") AND }
AND  = XOR { [* | &] XOR }
XOR  = TERM { ^ TERM }
TERM = { ! } (NAME | 0 | 1 | "(" OR ")") { ' }
"""

from __future__ import annotations

import re
from collections.abc import Callable

from gatec.cells.cell import CannotModel
from gatec.cells.circuit import Function

_TOKEN = re.compile(r'\\"[^"]*\\"|[\w.$]+(?:[\[<]\d+(?::\d+)?[\]>])?|&&|\|\||\S')
_END = ""
_OR = ("+", "|", "||")
_AND = ("*", "&", "&&")


def evaluate(expression: str, value_of: Callable[[str], Function]) -> Function:
    """The function that an expression stands for. `value_of` gives those of names, and of `0` and `1`."""
    parser = _Parser(expression, value_of)
    function = parser.disjunction()
    parser.expect(_END)
    return function


class _Parser:
    def __init__(self, expression: str, value_of: Callable[[str], Function]) -> None:
        self._expression = expression
        self._value_of = value_of
        self._tokens = [_END, *reversed(_TOKEN.findall(expression))]

    def disjunction(self) -> Function:
        function = self._conjunction()
        while self._accept(*_OR):
            function |= self._conjunction()
        return function

    def expect(self, token: str) -> None:
        if not self._accept(token):
            raise self._malformed()

    def _conjunction(self) -> Function:
        function = self._parity()
        while self._accept(*_AND) or self._tokens[-1] not in (*_OR, ")", _END):
            function &= self._parity()
        return function

    def _parity(self) -> Function:
        function = self._term()
        while self._accept("^"):
            function ^= self._term()
        return function

    def _term(self) -> Function:
        if self._accept("!", "~"):
            return ~self._term()
        if self._accept("("):
            function = self.disjunction()
            self.expect(")")
        elif re.match(r'\w|\\"', self._tokens[-1]):
            function = self._value_of(self._tokens.pop().strip('\\"'))
        else:
            raise self._malformed()
        while self._accept("'"):
            function = ~function
        return function

    def _accept(self, *tokens: str) -> bool:
        if self._tokens[-1] not in tokens:
            return False
        self._tokens.pop()
        return True

    def _malformed(self) -> CannotModel:
        token = self._tokens[-1]
        problem = f"has an unexpected '{token}'" if token else "ends too soon"
        return CannotModel(f'the expression "{self._expression}" {problem}')
