"""Cut the text into one module item at a time, as tokens for the grammar. Delays are dropped here."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gatec.verilog.parse import operands
from gatec.verilog.parse.syntax import LEVELS, STRONG, Real, strength_of
from gatec.verilog.source import limits
from gatec.verilog.source.diagnostics import Problem, Unsupported

DIRECTIONS = ("input", "output", "inout")
NET_TYPES = ("wire", "tri", "uwire", "tri0", "tri1", "wand", "triand", "wor", "trior", "supply0", "supply1")
VARIABLE_TYPES = ("reg", "integer", "time", "real", "realtime", "event")
PRIMITIVES = (
    *("and", "nand", "or", "nor", "xor", "xnor", "buf", "not", "bufif0", "bufif1", "notif0", "notif1"),
    *("nmos", "pmos", "cmos", "rnmos", "rpmos", "rcmos", "tran", "rtran", "pullup", "pulldown"),
    *("tranif0", "tranif1", "rtranif0", "rtranif1"),
)
_KINDS = (*DIRECTIONS, *NET_TYPES, *VARIABLE_TYPES, "parameter", "localparam", "specparam", "genvar", "signed")
_PLAIN_KEYWORDS = (
    *("module", "endmodule", "begin", "end", "function", "endfunction", "task", "endtask", "assign", "always"),
    *("initial", "if", "else", "for", "while", "repeat", "case", "casex", "casez", "endcase", "default", "defparam"),
    *("specify", "primitive", "deassign"),
)
_UNRUNNABLE = ("force", "release", "fork", "join", "wait", "forever", "disable")
_UNSUPPORTED = ("trireg",)
_DROPPED = ("generate", "endgenerate", "automatic", "scalared", "vectored")

KEYWORDS = {
    **dict.fromkeys(_KINDS, "KIND"),
    **dict.fromkeys(PRIMITIVES, "GATE"),
    **dict.fromkeys(_UNSUPPORTED, "UNSUPPORTED"),
    **dict.fromkeys(_DROPPED, "DROPPED"),
    **{word: word.upper() for word in (*_PLAIN_KEYWORDS, *_UNRUNNABLE)},
    **{"or": "SENS_OR", "posedge": "EDGE", "negedge": "EDGE", "macromodule": "MODULE"},
}
SYMBOLS = {
    **{"<<<": "LSHIFTA", ">>>": "RSHIFTA", "===": "EQL", "!==": "NEL", "<<": "LSHIFT", ">>": "RSHIFT", "==": "EQ"},
    **{"!=": "NE", "<=": "LE", ">=": "GE", "&&": "LAND", "||": "LOR", "~&": "NAND", "~|": "NOR", "~^": "XNOR"},
    **{"->": "TRIGGER"},
    **{"^~": "XNOR", "**": "POWER", "+:": "PLUSCOLON", "-:": "MINUSCOLON", "+": "PLUS", "-": "MINUS", "*": "TIMES"},
    **{"/": "DIVIDE", "%": "MOD", "~": "NOT", "!": "LNOT", "&": "AND", "|": "OR", "^": "XOR", "<": "LT", ">": "GT"},
    **{"?": "COND", "=": "EQUALS", "@": "AT", ",": "COMMA", ":": "COLON", ";": "SEMICOLON", ".": "DOT", "#": "DELAY"},
    **{"(": "LPAREN", ")": "RPAREN", "[": "LBRACKET", "]": "RBRACKET", "{": "LBRACE", "}": "RBRACE"},
}
_OPENERS = {"LPAREN", "LBRACKET", "LBRACE", "BEGIN", "CASE", "CASEX", "CASEZ", "FUNCTION", "TASK", "FORK"}
_LAST_WORDS = {"END", "JOIN", "ENDCASE", "ENDFUNCTION", "ENDTASK"}
_CLOSERS = {"RPAREN", "RBRACKET", "RBRACE", *_LAST_WORDS}

_REAL = r"\d[\d_]*+(?:\.\d[\d_]*+(?:[eE][-+]?\d+)?|[eE][-+]?\d+)"
_BASED = r"(?:\d[\d_]*+\s*+)?'[sS]?(?:[bB]\s*+[01xXzZ?_]++|[oOhH]\s*+[\w?]++|[dD]\s*+(?:[\d_]++|[xXzZ?]_*+))"
_STRENGTH = r"\s*(?:supply|strong|pull|weak|highz)[01]\s*"
_TOKEN = re.compile(
    rf"""\s*+(?:(?P<word>{operands.IDENTIFIER})
    |(?P<strength>\({_STRENGTH}(?:,{_STRENGTH})?\))
    |(?P<symbol>{"|".join(map(re.escape, SYMBOLS))})
    |(?P<real>{_REAL})
    |(?P<number>{_BASED}|\d[\d_]*+)
    |(?P<unknown>'[xX](?![\w$]))
    |(?P<system>\$[\w$]++)
    |(?P<string>"(?:[^"\\\n]++|\\.)*+")
    |(?P<other>.|\Z))""",
    re.ASCII | re.VERBOSE | re.DOTALL,
)
_LIST = re.compile(operands.LIST, re.ASCII)
_DELAY_VALUE = re.compile(rf"\s*(?:(?:{_REAL}|{_BASED}|\d[\d_]*)(?:[munpf]?s\b)?|{operands.IDENTIFIER}|(\())", re.ASCII)
_PARENTHESIS = re.compile(r"\\\S+|[();]", re.ASCII)
_ELSE = re.compile(r"\s*else(?![\w$])", re.ASCII)


@dataclass(slots=True)
class Token:
    """The parser hands `lineno` on to what it builds, so that field carries the position."""

    type: str
    value: Any
    lineno: int
    end: int
    lexer: object = None


class Item:
    """The tokens of the module header or item at `start`. After they are read, `end` is where it stops."""

    def __init__(self, text: str, start: int, stop: int, whole_lists: bool) -> None:
        self.text, self.start, self.stop, self.whole_lists = text, start, stop, whole_lists
        self.end = start
        self.first_delay: int | None = None
        self.delays: list[int] = []
        self.has_path = False

    def __iter__(self) -> Iterator[Token]:
        depth, in_process = 0, False
        recent = ("", "", "")
        while token := self._next():
            kind = token.type
            if kind == "DELAY" and not _takes_parameters(recent):
                self._skip_delay(token)
                self.delays.append(token.lineno)
                if in_process and self.first_delay is None:
                    self.first_delay = token.lineno
                continue
            if kind == "UNSUPPORTED":
                raise Unsupported(token.lineno, f"'{token.value}' is not supported; synthesize or remove this part")
            self.has_path |= kind == "DOT" and recent[2] in ("ID", "RBRACKET")
            in_process = in_process or kind in ("ALWAYS", "INITIAL")
            depth += (kind in _OPENERS) - (kind in _CLOSERS)
            if depth > limits.NESTING:
                raise Problem(token.lineno, f"brackets and blocks are nested deeper than the limit of {limits.NESTING}")
            yield token
            recent = (*recent[1:], kind)
            if depth <= 0 and (kind == "SEMICOLON" or kind in _LAST_WORDS) and not _ELSE.match(self.text, self.end):
                return

    def _next(self) -> Token | None:
        while True:
            found = _TOKEN.match(self.text, self.end, self.stop)
            if not found or found["other"] == "":
                return None
            group = str(found.lastgroup)
            word, start, self.end = found[group], found.start(group), found.end()
            if group == "word":
                kind = KEYWORDS.get(word, "ID")
                if kind != "DROPPED":
                    return Token(kind, operands.plain(word), start, self.end)
            elif group == "symbol":
                if word == "{" and self.whole_lists and (listed := _LIST.match(self.text, start, self.stop)):
                    self.end = listed.end()
                    return Token("LIST", operands.operand(listed[0], start), start, self.end)
                return Token(SYMBOLS[word], word, start, self.end)
            elif group == "system":
                return Token("SYSTEM", word, start, self.end)
            elif group == "other":
                raise Problem(start, f"syntax error: unexpected character {word!r}; gatec reads Verilog-2005")
            elif group == "unknown":  # SystemVerilog's, but common in models of SRAMs
                return Token("LITERAL", operands.number("'bx", start), start, self.end)
            elif group == "real":
                return Token("LITERAL", Real(start, float(word.replace("_", ""))), start, self.end)
            elif group == "strength":
                levels = {bit: LEVELS.index(name) for name, bit in re.findall(r"([a-z]+)([01])", word)}
                return Token("STRENGTH", strength_of(levels.get("0", STRONG), levels.get("1", STRONG)), start, self.end)
            else:
                value = (operands.number if group == "number" else operands.string)(word, start)
                return Token("LITERAL", value, start, self.end)

    def _skip_delay(self, token: Token) -> None:
        if value := _DELAY_VALUE.match(self.text, self.end, self.stop):
            self.end, depth = value.end(), int(bool(value[1]))
            marks = _PARENTHESIS.finditer(self.text, self.end, self.stop)
            while depth and (mark := next(marks, None)) and mark[0] != ";":
                self.end, depth = mark.end(), depth + (mark[0] == "(") - (mark[0] == ")")
            if not depth:
                return
        raise Problem(token.lineno, "syntax error: expected a delay after '#'")


def _takes_parameters(recent: tuple[str, str, str]) -> bool:
    """Whether `#` follows a module's name, and not a block's label or an event."""
    return recent[2] == "ID" and recent[1] != "AT" and recent[:2] not in (("BEGIN", "COLON"), ("FORK", "COLON"))
