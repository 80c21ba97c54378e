"""The command-line habits of Verilog tools: `-f` and `-F` lists, `+define+`, `+incdir+` and `+libext+`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from gatec_runtime.errors import InputError
from gatec_runtime.formats.text import read_text

_WORD = re.compile(r"""/\*.*?\*/|(?://|\#)[^\n]*|((?:"[^"\n]*"|(?!/\*\s)\S)+)""", re.DOTALL)
_VARIABLE = re.compile(r"\$(?:(\w+)|\((\w+)\)|\{(\w+)\})")
_PATH_OPTIONS = ("-f", "-F", "-v", "-y", "-I", "--liberty")
_PLUS_OPTIONS = {"define": "-D", "incdir": "-I", "libext": "--libext="}
_FLAGS = ("--check", "--debug", "--no-clock")
_MOST_WORDS = 1_000_000
_MOST_REPEATED_WORDS = 10_000
_DEEPEST = 200


def expand(argv: Sequence[str]) -> list[str]:
    """`argv` with lists replaced by their words, and with plain options in place of those that start with `+`.

    Paths in a `-f` list start from the current folder, and those in a `-F` list from the list's own.
    """
    return list(_Lists().expand(argv, None, ()))


@dataclass
class _Lists:
    """The lists that have been read. Those that name each other twice would double at each step."""

    seen: set[Path] = field(default_factory=set)
    words: int = 0
    repeated_words: int = 0

    def expand(self, words: Sequence[str], folder: Path | None, open_lists: tuple[Path, ...]) -> Iterator[str]:
        def rebase(path: str) -> str:
            return str(folder / path) if folder else path

        pending = iter(words)
        previous = ""
        for word in pending:
            if word in _PATH_OPTIONS:
                value = next(pending, None)
                if value is None:
                    raise InputError(f"{word} needs a path after it")
                is_list = word in ("-f", "-F")
                yield from self._open(word, Path(rebase(value)), open_lists) if is_list else (word, rebase(value))
                word = ""
            elif word.startswith("+"):
                _, name, *values = word.split("+")
                if name not in _PLUS_OPTIONS or not values:
                    raise InputError(f"the option '{word}' is not supported; only +define+, +incdir+ and +libext+ are")
                for value in filter(None, values):
                    yield _PLUS_OPTIONS[name] + (rebase(value) if name == "incdir" else value)
            elif word.startswith(("-I", "-y")):
                yield word[:2] + rebase(word[2:])
            else:
                yield word if word.startswith("-") or _takes_value(previous) else rebase(word)
            previous = word

    def _open(self, option: str, path: Path, open_lists: tuple[Path, ...]) -> Iterator[str]:
        words, file = list(islice(_words(path), _MOST_WORDS + 1)), path.resolve()
        if file in open_lists:
            raise InputError(f"{path}: this list includes itself; remove the {option} that names it")
        if len(open_lists) >= _DEEPEST:
            raise InputError(f"{path}: lists are nested deeper than the limit of {_DEEPEST} levels")
        self.words += len(words)
        self.repeated_words += len(words) if file in self.seen else 0
        self.seen.add(file)
        if self.words > _MOST_WORDS:
            raise InputError(f"{path}: the lists of files expand to more than the limit of {_MOST_WORDS:,} words")
        if self.repeated_words > _MOST_REPEATED_WORDS:
            raise InputError(
                f"{path}: lists that are named again and again repeat more than the limit of "
                f"{_MOST_REPEATED_WORDS:,} words; name each list once"
            )
        return self.expand(words, path.parent if option == "-F" else None, (*open_lists, file))


def _takes_value(option: str) -> bool:
    if option.startswith("--"):
        return "=" not in option and option not in _FLAGS
    return option in ("-D", "-G", "-o")


def _words(path: Path) -> Iterator[str]:
    text = os.fsdecode(read_text(path))

    def value(variable: re.Match[str]) -> str:
        name = variable[1] or variable[2] or variable[3]
        if name not in os.environ:
            line = text.count("\n", 0, word.start()) + 1
            raise InputError(f"{path}:{line}: the environment variable {name} is not set")
        return os.environ[name]

    for word in _WORD.finditer(text):
        if word[1]:
            written = _VARIABLE.sub(value, word[1])
            yield written[1:-1] if len(written) > 1 and written[0] == written[-1] == '"' else written
