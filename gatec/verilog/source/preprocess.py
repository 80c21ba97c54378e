"""Read source files, obey compiler directives, and blank out comments and attributes."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gatec.verilog.source import limits
from gatec.verilog.source.diagnostics import Problem, Stretch, Text, quote
from gatec_runtime.errors import InputError, nearest
from gatec_runtime.formats.text import decoded, read_text

_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_PLAIN = re.compile(rf'(?:[^`/"\\(]++|\((?!\*(?!\s*\)))|\\\S*+|/(?![/*])|{_STRING}|")*+', re.ASCII | re.DOTALL)
_REMARK = re.compile(rf'//[^\n]*+|/\*.*?\*/|\(\*(?:[^"*]++|{_STRING}|\*(?!\)))*+\*\)', re.DOTALL)
_SKIPPED = re.compile(rf"(?:[^`/\"\\]++|//[^\n]*+|/\*.*?\*/|\\\S*+|{_STRING}|[/\"])*+", re.ASCII | re.DOTALL)
_NAME = re.compile(r"[ \t]*+([A-Za-z_][\w$]*+)", re.ASCII)
_DIRECTIVE = re.compile(r"`([A-Za-z_][\w$]*+)?", re.ASCII)
_FORMALS = re.compile(r"\(([\w$,\s]*)\)", re.ASCII)
_BODY = re.compile(rf"(?:{_STRING}|/\*.*?\*/|\\\n|//[^\n]*\\\n|/(?!/)|[^\n/])*+", re.DOTALL)
_BODY_REMARK = re.compile(rf"({_STRING})|/\*.*?\*/|//[^\n]*\n|\\?\n", re.DOTALL)
_BODY_WORD = re.compile(rf"{_STRING}|``|[`'\\]?[\w$]+", re.ASCII)
_ARGUMENT_PIECE = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/|\\\S+|[^\"/\\(){{}}\[\],]+|.", re.ASCII | re.DOTALL)
_OPENING = re.compile(r"\s*\(")
_FILE_NAME = re.compile(r'[ \t]*"([^"\n]+)"')
_TIMESCALE = re.compile(r"[ \t]*[\d.]+\s*\w?s\s*/\s*[\d.]+\s*\w?s")
_LINE = re.compile(r"[^\n]*")

_CONDITIONS = {"ifdef", "ifndef", "elsif", "else", "endif"}
_IGNORED = {
    *("accelerate", "noaccelerate", "autoexpand_vectornets", "expand_vectornets", "noexpand_vectornets"),
    *("delay_mode_distributed", "delay_mode_path", "delay_mode_unit", "delay_mode_zero"),
    *("suppress_faults", "nosuppress_faults", "enable_portfaults", "disable_portfaults"),
    *("remove_gatenames", "noremove_gatenames", "remove_netnames", "noremove_netnames"),
    *("protect", "endprotect", "nounconnected_drive", "end_keywords"),
}
_IGNORED_LINES = {"timescale", "line", "pragma", "begin_keywords", "default_decay_time", "default_trireg_strength"}


@dataclass(frozen=True)
class Settings:
    """What directives have said, from `position` on."""

    position: int = 0
    net_type: str = "wire"
    in_cell: bool = False


@dataclass(frozen=True)
class Preprocessed:
    text: Text
    ends: tuple[int, ...]
    """Where each of the files that were asked for ends."""
    settings: tuple[Settings, ...]


@dataclass(frozen=True)
class _Macro:
    formals: tuple[str, ...] | None
    body: str


def preprocess(files: Sequence[Path], defines: Mapping[str, str], includes: Sequence[Path]) -> Preprocessed:
    return Preprocessor(defines, includes).add(files)


class Preprocessor:
    """A `Problem` raised in here has an offset into the text being scanned, which `read` turns into a message."""

    def __init__(self, defines: Mapping[str, str], includes: Sequence[Path]) -> None:
        self.macros = {name: _Macro(None, str(body)) for name, body in defines.items()}
        self.includes = [Path(folder) for folder in includes]
        self.pieces: list[str] = []
        self.size = 0
        self.ends: list[int] = []
        self.files: dict[str, str] = {}
        self.stretches: list[Stretch] = []
        self.settings = [Settings()]
        self.open_files: list[Path] = []
        self.open_macros: list[str] = []
        self.uses_left = 0
        self.size_allowed = 0

    def add(self, files: Sequence[Path]) -> Preprocessed:
        """All the text so far, with these files at its end."""
        for file in files:
            self.read(Path(file))
            self.ends.append(self.size)
        self.pieces = ["".join(self.pieces)]
        text = Text(self.pieces[0], tuple(self.files), tuple(self.files.values()), tuple(self.stretches))
        return Preprocessed(text, tuple(self.ends), tuple(self.settings))

    def read(self, path: Path) -> None:
        if str(path) not in self.files:
            self.files[str(path)] = decoded(read_text(path))
        text = self.files[str(path)]
        self.open_files.append(path)
        self._start_stretch(1)
        try:
            self._scan(text)
            self._emit("\n")
        except Problem as problem:
            line = text.count("\n", 0, problem.position) + 1
            column = problem.position - text.rfind("\n", 0, problem.position)
            raise InputError(quote(str(path), text, line, column, problem.message)) from None
        self.open_files.pop()

    def _start_stretch(self, line: int) -> None:
        self.stretches.append(Stretch(self.size, list(self.files).index(str(self.open_files[-1])), line))

    def _emit(self, piece: str) -> None:
        self.pieces.append(piece)
        self.size += len(piece)
        if self.size > limits.TEXT_BYTES:
            raise Problem(0, f"the sources are larger than the limit of {limits.TEXT_BYTES:,} bytes")

    def _blank(self, piece: str) -> None:
        self._emit("\n" * piece.count("\n") + " " * (len(piece) - piece.rfind("\n") - 1))

    def _scan(self, text: str) -> None:
        conditions: list[tuple[int, str]] = []  # where each began, and "taking", "waiting" or "done"
        at = 0
        while True:
            active = not conditions or conditions[-1][1] == "taking"
            end = _end_of(_PLAIN if active else _SKIPPED, text, at)
            (self._emit if active else self._blank)(text[at:end])
            if end == len(text):
                break
            directive = _DIRECTIVE.match(text, end)
            if not directive:
                at = self._remark(text, end)
            elif directive[1] in _CONDITIONS:
                at = self._condition(text, directive, conditions)
            else:
                at = self._directive(text, directive) if active else directive.end()
        if conditions:
            raise Problem(conditions[-1][0], "this condition has no `endif")

    def _remark(self, text: str, at: int) -> int:
        remark = _REMARK.match(text, at)
        if not remark:
            raise Problem(at, f"this {'comment' if text[at] == '/' else 'attribute'} is never closed")
        self._blank(remark[0])
        return remark.end()

    def _condition(self, text: str, directive: re.Match[str], conditions: list[tuple[int, str]]) -> int:
        word, end, holds = directive[1], directive.end(), True
        if word in ("ifdef", "ifndef", "elsif"):
            name, end = _name_after(text, directive)
            holds = (name in self.macros) != (word == "ifndef")
        if word in ("ifdef", "ifndef"):
            active = not conditions or conditions[-1][1] == "taking"
            conditions.append((directive.start(), "waiting" if active else "done"))
        if not conditions:
            raise Problem(directive.start(), f"`{word} has no `ifdef before it")
        start, state = conditions.pop()
        if word != "endif":
            conditions.append((start, ("taking" if holds else "waiting") if state == "waiting" else "done"))
        self._blank(text[directive.start() : end])
        return end

    def _directive(self, text: str, directive: re.Match[str]) -> int:
        word, start, end = directive[1], directive.start(), directive.end()
        now = self.settings[-1]
        if word == "include":
            return self._include(text, directive)
        if word == "define":
            end = self._define(text, directive)
        elif word == "undef":
            name, end = _name_after(text, directive)
            self.macros.pop(name, None)
        elif word == "default_nettype":
            name, end = _name_after(text, directive)
            self.settings.append(Settings(self.size, name, now.in_cell))
        elif word in ("celldefine", "endcelldefine"):
            self.settings.append(Settings(self.size, now.net_type, word == "celldefine"))
        elif word == "resetall":
            self.settings.append(Settings(self.size))
        elif word in _IGNORED_LINES:
            end = _end_of(_TIMESCALE if _TIMESCALE.match(text, end) else _LINE, text, end)
        elif word in self.macros:
            return self._expand(text, directive)
        elif word in ("unconnected_drive", "protected", "uselib"):
            raise Problem(start, f"`{word} is not supported; give a netlist that does not need it")
        elif not word:
            raise Problem(start, "syntax error: expected a directive or a macro's name after '`'")
        elif word not in _IGNORED:
            raise Problem(start, f"the macro `{word} is not defined; define it with -D{nearest(word, self.macros)}")
        self._blank(text[start:end])
        return end

    def _define(self, text: str, directive: re.Match[str]) -> int:
        name, at = _name_after(text, directive)
        formals = None
        if listed := _FORMALS.match(text, at):
            formals, at = tuple(formal.strip() for formal in listed[1].split(",")), listed.end()
        end = _end_of(_BODY, text, at)
        self.macros[name] = _Macro(formals, _one_line(text[at:end]))
        return end

    def _include(self, text: str, directive: re.Match[str]) -> int:
        name, end = self._included_name(text, directive)
        folders = [self.open_files[-1].parent, *self.includes, Path()]
        path = next((folder / name for folder in folders if is_file(folder / name)), None)
        if path is None:
            raise Problem(directive.start(), f"cannot find the included file '{name}'; name its folder with -I")
        if len(self.open_files) >= limits.INCLUDE_DEPTH:
            again = sum(path.samefile(other) for other in self.open_files) > 1
            reason = f"'{name}' includes itself" if again else "includes are nested too deeply"
            raise Problem(directive.start(), f"{reason} (the limit is {limits.INCLUDE_DEPTH} levels)")
        if len(self.stretches) > limits.MACRO_USES:
            raise Problem(directive.start(), "files are included too many times; guard them with `ifndef")
        self._emit("\n")
        self.read(path)
        self._start_stretch(text.count("\n", 0, end) + 1)
        return end

    def _included_name(self, text: str, directive: re.Match[str]) -> tuple[str, int]:
        if quoted := _FILE_NAME.match(text, directive.end()):
            return quoted[1], quoted.end()
        use = _DIRECTIVE.match(text, _end_of(re.compile("[ \t]*"), text, directive.end()))
        if use and use[1] in self.macros and (quoted := _FILE_NAME.match(self.macros[use[1]].body)):
            return quoted[1], use.end()
        raise Problem(directive.start(), "`include needs a file name in double quotes")

    def _expand(self, text: str, use: re.Match[str]) -> int:
        name, start, end = use[1], use.start(), use.end()
        macro = self.macros[name]
        body = macro.body
        if macro.formals is not None:
            actuals, end = _actuals(text, use)
            if len(actuals) != len(macro.formals):
                raise Problem(start, f"the macro `{name} takes {len(macro.formals)} arguments, not {len(actuals)}")
            values = {"``": "", **dict(zip(macro.formals, actuals, strict=True))}
            body = _BODY_WORD.sub(lambda word: values.get(word[0], word[0]), body)
        if not self.open_macros:
            self.uses_left, self.size_allowed = limits.MACRO_USES, self.size + limits.MACRO_BYTES
        self.uses_left -= 1
        if len(self.open_macros) >= limits.MACRO_DEPTH:
            reason = f"the macro `{name} uses itself" if name in self.open_macros else "macros are nested too deeply"
            raise Problem(start, f"{reason} (the limit is {limits.MACRO_DEPTH} levels)")
        if self.uses_left < 0 or self.size + len(body) > self.size_allowed:
            limit = f"{limits.MACRO_USES:,} uses or {limits.MACRO_BYTES:,} bytes"
            raise Problem(start, f"this macro expands to more than the limit of {limit}")
        self.open_macros.append(name)
        try:
            self._scan(body)
        except Problem as problem:
            raise Problem(start, problem.message) from None
        self.open_macros.pop()
        self._emit("\n" * text.count("\n", start, end))
        return end


def is_file(path: Path) -> bool:
    """As `Path.is_file`, for a name from the source, which may be too long or otherwise impossible."""
    try:
        return path.is_file()
    except OSError:
        return False


def _end_of(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at


def _name_after(text: str, directive: re.Match[str]) -> tuple[str, int]:
    name = _NAME.match(text, directive.end())
    if not name:
        raise Problem(directive.start(), f"`{directive[1]} needs a name after it")
    return name[1], name.end()


def _one_line(text: str) -> str:
    """`text` without comments or line ends. An escaped name at the end keeps the space that closes it."""
    line = _BODY_REMARK.sub(lambda found: found[1] or " ", text).strip()
    return line + " " if "\\" in line.rpartition(" ")[2] else line


def _actuals(text: str, use: re.Match[str]) -> tuple[list[str], int]:
    opening = _OPENING.match(text, use.end())
    if not opening:
        raise Problem(use.start(), f"the macro `{use[1]} needs arguments in parentheses")
    actuals, start, depth = [], opening.end(), 0
    for piece in _ARGUMENT_PIECE.finditer(text, start):
        if depth == 0 and piece[0] in (",", ")"):
            actuals.append(_one_line(text[start : piece.start()]))
            start = piece.end()
            if piece[0] == ")":
                return actuals, start
        depth += (piece[0] in ("(", "[", "{")) - (piece[0] in (")", "]", "}"))
    raise Problem(use.start(), f"the arguments of the macro `{use[1]} are never closed")
