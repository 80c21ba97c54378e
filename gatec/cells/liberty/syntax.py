"""The syntax of Liberty files, read lazily.

    STATEMENT = NAME : VALUE [;]  |  NAME ( ARGUMENTS ) [;]  |  NAME ( ARGUMENTS ) { STATEMENT ... } [;]

Nearly all of a library is timing and power tables, and a netlist uses few of its cells. So a group's body is only
skipped, brace by brace, until something asks for it. That is why this is not the `liberty-parser` package, which
builds the whole tree at about 1.5 MB a second: over 8 seconds for sky130, on every compile.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from gatec_runtime.errors import InputError
from gatec_runtime.formats.text import shown

_COMMENT = r"/\*.*?\*/|//[^\n]*+"
_STRING = r'"[^"]*+(?:(?<=\\)"[^"]*+)*"'
_CONTINUATION = r"\\[ \t]*+\n"
_GAP = rf"(?:\s++|{_CONTINUATION}|{_COMMENT})*+"
_SLASH = r"/(?![*/])"
# An unquoted value runs to the end of the line, or to the next attribute if a semicolon was left out.
_UNQUOTED = rf'(?:[^\s;{{}}"/\\]++|{_SLASH}|{_CONTINUATION}|\\|[ \t]++(?!\w++[ \t]*+:))++'
_ARGUMENTS = rf'(?:[^(){{}}"/]++|(?>{_STRING})|{_COMMENT}|{_SLASH}|\([^()]*+\))*+'

_BETWEEN_STATEMENTS = re.compile(rf"(?:{_GAP};)*+{_GAP}", re.DOTALL)
_STATEMENT = re.compile(
    rf"(?P<name>[\w.]++|{_STRING}){_GAP}"
    rf"(?:[:=]{_GAP}(?P<value>{_STRING}|{_UNQUOTED}|(?=;))|\((?P<arguments>{_ARGUMENTS})\)(?P<body>{_GAP}\{{)?)",
    re.DOTALL,
)
_TO_NEXT_BRACE = re.compile(rf'(?:[^{{}}"/]++|{_STRING}|{_COMMENT}|{_SLASH})*+[{{}}]', re.DOTALL)
_ARGUMENT = re.compile(rf'{_COMMENT}|{_CONTINUATION}|({_STRING}|(?:[^\s,"/\\]|{_SLASH}|\\(?=\S))++)', re.DOTALL)


@dataclass(frozen=True, eq=False)
class Group:
    """A group, or a complex attribute such as `members (A, B)`, which is a group with an empty body."""

    kind: str
    arguments: tuple[str, ...]
    file: str
    text: str
    start: int
    end: int
    """The body is `text[start:end]`."""
    line: int
    """The line on which the body starts."""

    @property
    def name(self) -> str:
        return self.arguments[0] if self.arguments else ""

    @cached_property
    def attributes(self) -> dict[str, str]:
        return dict(each for each in self._statements if not isinstance(each, Group))

    def groups(self, *kinds: str) -> list[Group]:
        return [each for each in self._statements if isinstance(each, Group) and each.kind in kinds]

    @cached_property
    def _statements(self) -> list[Group | tuple[str, str]]:
        return list(self._parse())

    def _parse(self) -> Iterator[Group | tuple[str, str]]:
        position = counted_to = self.start
        line = self.line
        while (position := self._skip_gap(position)) < self.end:
            found = _STATEMENT.match(self.text, position, self.end)
            if not found:
                rest = self.text[position : position + 80].partition("\n")[0]
                raise self._error(position, f"expected a Liberty attribute or group, not {shown(rest)}")
            position = found.end()
            if found["value"] is not None:
                yield _unquoted(found["name"]), _unquoted(found["value"])
                continue
            arguments = tuple(_unquoted(each) for each in _ARGUMENT.findall(found["arguments"]) if each)
            end = position
            if found["body"]:
                position = self._after_closing_brace(found)
                end = position - 1
            line += self.text.count("\n", counted_to, found.end())
            counted_to = found.end()
            yield Group(found["name"], arguments, self.file, self.text, found.end(), end, line)

    def _skip_gap(self, position: int) -> int:
        gap = _BETWEEN_STATEMENTS.match(self.text, position, self.end)
        return gap.end() if gap else position

    def _after_closing_brace(self, header: re.Match[str]) -> int:
        depth, position = 1, header.end()
        while depth:
            found = _TO_NEXT_BRACE.match(self.text, position, self.end)
            if not found:
                problem = "is never closed; is the file cut short, or a quote or a comment left open?"
                raise self._error(header.start(), f"this '{header['name']}' group {problem}")
            position = found.end()
            depth += 1 if self.text[position - 1] == "{" else -1
        return position

    def _error(self, position: int, message: str) -> InputError:
        line = self.text.count("\n", 0, position) + 1
        column = position - self.text.rfind("\n", 0, position)
        return InputError(f"{self.file}:{line}:{column}: {message}")


def whole_file(text: str, file: str) -> Group:
    """A group whose body is the file."""
    return Group("file", (), file, text, 0, len(text), line=1)


def _unquoted(value: str) -> str:
    value = re.sub(_CONTINUATION, "", value).strip()
    return value[1:-1].strip() if value.startswith('"') else value
