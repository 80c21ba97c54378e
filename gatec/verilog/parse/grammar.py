"""Parse one module header or item with Pyverilog's grammar.

Its rules for operators and control statements are used as they are, and `productions` supplies the rest. The parse
tables are cached as data, and Pyverilog's own entry point, which runs `iverilog` and writes files, is never called.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

from ply import yacc
from pyverilog.vparser import ast
from pyverilog.vparser.parser import VerilogParser

from gatec.support.toolchain import cached
from gatec.verilog.parse.productions import PRODUCTIONS, Action, chained_if
from gatec.verilog.parse.syntax import Case, Chain, Choice, Concatenation, Loop, Replication, Unary
from gatec.verilog.parse.tokens import KEYWORDS, SYMBOLS, Item, Token
from gatec.verilog.source.diagnostics import Problem

_UNARY = {"Uminus": "-", "Ulnot": "!", "Unot": "~", "Uand": "&", "Unand": "~&", "Uor": "|", "Unor": "~|"}
_UNARY |= {"Uxor": "^", "Uxnor": "~^"}
_BINARY = {"Power": "**", "Times": "*", "Divide": "/", "Mod": "%", "Plus": "+", "Minus": "-", "Sll": "<<", "Srl": ">>"}
_BINARY |= {"Sla": "<<", "Sra": ">>>", "LessThan": "<", "GreaterThan": ">", "LessEq": "<=", "GreaterEq": ">="}
_BINARY |= {"Eq": "==", "NotEq": "!=", "Eql": "===", "NotEql": "!==", "And": "&", "Xor": "^", "Xnor": "~^", "Or": "|"}
_BINARY |= {"Land": "&&", "Lor": "||"}

_INHERITED = (
    *("concat", "repeat", "cond", "if_statement", "if_statement_woelse", "ifcontent_statement", "true_statement"),
    *("else_statement", "for_statement", "forpre", "forcond", "forcontent_statement", "while_statement"),
    *("whilecontent_statement", "case_statement", "casex_statement", "casez_statement", "case_comp"),
)
_REPLACED_EXPRESSIONS = ("partselect", "pointer", "functioncall", "systemcall", "id", "const")
_OTHER_TOKENS = ("ID", "LITERAL", "LIST", "SYSTEM", "STRENGTH")
_PRECEDENCE = (("right", "COND"), *VerilogParser.precedence)
_SYSTEMVERILOG = re.compile(r"\b(?:logic|always_ff|always_comb|always_latch|typedef|import)\b")
_SPELLINGS = {kind: f"'{text}'" for text, kind in (*SYMBOLS.items(), *reversed(KEYWORDS.items()))} | {"ID": "a name"}


def parse(item: Item) -> Any:
    """A `ModuleSyntax` for a header, and else a list of nodes."""
    tokens = iter(item)
    productions, actions, gotos = _tables()

    def refuse(token: Token | None) -> None:
        expected = set(actions[parser.state])
        hint = " or ".join(_SPELLINGS[kind] for kind in sorted(expected) if kind in _SPELLINGS)
        remedy = f"expected {hint}" if len(expected) <= 4 and hint else "check this statement and the one before it"
        if len(expected) > 4 and "SEMICOLON" in expected:
            remedy = "check for a missing ';', ',' or bracket before it"
        if word := _SYSTEMVERILOG.search(item.text, item.start, item.end):
            remedy = f"'{word[0]}' is SystemVerilog; make a netlist of this with 'gatec synth' first"
        if token is None:
            raise Problem(max(0, item.end - 1), f"syntax error: the text ends in the middle of a statement; {remedy}")
        raise Problem(token.lineno, f"syntax error at '{item.text[token.lineno : token.end][:40]}': {remedy}")

    parser = _Parser(SimpleNamespace(lr_productions=productions, lr_action=actions, lr_goto=gotos), refuse)
    return parser.parse(lexer=item, tokenfunc=partial(next, tokens, None))


class _Parser(yacc.LRParser):
    """Without the search for default states, which would be repeated for every item."""

    def set_defaulted_states(self) -> None:
        self.defaulted_states: dict[int, int] = {}


@cache
def _tables() -> tuple[list[Any], dict[int, dict[str, int]], dict[int, dict[str, int]]]:
    rules = {text: partial(_run_own, action) for text, action in PRODUCTIONS.items()} | _inherited_rules()
    grammar = yacc.Grammar(sorted({*KEYWORDS.values(), *SYMBOLS.values(), *_OTHER_TOKENS}))
    for level, (associativity, *terminals) in enumerate(_PRECEDENCE, 1):
        for terminal in terminals:
            grammar.set_precedence(terminal, associativity, level)
    for text, action in rules.items():
        name, _, *symbols = text.split()
        grammar.add_production(name, symbols)
        grammar.Productions[-1].callable = action
    grammar.set_start("start")

    def build() -> bytes:
        table = yacc.LRGeneratedTable(grammar)
        return json.dumps([list(table.lr_action.items()), list(table.lr_goto.items())]).encode()

    actions, gotos = json.loads(cached("grammar", [yacc.__version__, repr(_PRECEDENCE), *rules], build).read_bytes())
    return grammar.Productions, dict(actions), dict(gotos)


def _inherited_rules() -> dict[str, Any]:
    prefix = "p_expression_"
    operators = [name for name in vars(VerilogParser) if name.startswith(prefix)]
    names = [name for name in operators if name.removeprefix(prefix) not in _REPLACED_EXPRESSIONS]
    methods = [getattr(VerilogParser, name) for name in (*names, *(f"p_{name}" for name in _INHERITED))]
    return {method.__doc__: partial(_run_inherited, method) for method in methods}


def _run_own(action: Action, production: Any) -> None:
    result, *symbols = production.slice
    result.lineno = symbols[0].lineno if symbols else 0
    result.value = action(result.lineno, *[symbol.value for symbol in symbols])


def _run_inherited(method: Callable[[None, Any], None], production: Any) -> None:
    method(None, production)
    result, first, *_ = production.slice
    result.lineno = first.lineno
    if isinstance(result.value, ast.Node):
        result.value = _adopt(result.value, first.lineno)


def _adopt(node: Any, at: int) -> Any:
    """Our form of one of Pyverilog's nodes, whose children are in our form already."""
    kind = type(node).__name__
    if kind in _UNARY:
        return Unary(at, _UNARY[kind], node.right)
    if kind in _BINARY:
        chain = node.left if isinstance(node.left, Chain) else Chain(at, node.left, [])
        chain.rest.append((_BINARY[kind], node.right))
        return chain
    if kind == "Cond":
        choice = node.false_value if isinstance(node.false_value, Choice) else Choice(at, [], node.false_value)
        choice.arms.insert(0, (node.cond, node.true_value))
        choice.position = at
        return choice
    if kind == "Concat":
        return Concatenation(at, node.list)
    if kind == "Repeat":
        return Replication(at, node.times, node.value)
    if kind == "IfStatement":
        return chained_if(at, node.cond, node.true_statement, node.false_statement)
    if kind == "ForStatement":
        return Loop(at, node.pre, node.cond, node.post, node.statement)
    if kind == "WhileStatement":
        return Loop(at, None, node.cond, None, node.statement)
    return Case(at, kind.removesuffix("Statement").lower(), node.comp, node.caselist)
