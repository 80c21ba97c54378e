"""The command-line habits of Verilog tools: `-f` and `-F` lists, `+define+` and `+incdir+`."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from gatec_runtime.errors import InputError

_WORD = re.compile(r"""/\*.*?\*/|(?://|\#)[^\n]*|((?:"[^"\n]*"|(?!/\*\s)\S)+)""", re.DOTALL)
_VARIABLE = re.compile(r"\$(?:(\w+)|\((\w+)\)|\{(\w+)\})")
_PATH_OPTIONS = ("-f", "-F", "-v", "-I", "--liberty")
_MOST_WORDS = 1_000_000


def expand(argv: Sequence[str]) -> list[str]:
    """`argv` with lists replaced by their words, and with `-D` and `-I` in place of the options that start with `+`.

    Paths in a `-f` list start from the current folder, and those in a `-F` list from the list's own.
    """
    return _expand(list(argv), None, ())


def _expand(words: list[str], folder: Path | None, open_lists: tuple[Path, ...]) -> list[str]:
    def rebase(path: str) -> str:
        return str(folder / path) if folder else path

    expanded: list[str] = []
    pending = iter(words)
    previous = ""
    for word in pending:
        if word in _PATH_OPTIONS:
            value = next(pending, None)
            if value is None:
                raise InputError(f"{word} needs a path after it")
            is_list = word in ("-f", "-F")
            expanded += _read_list(word, Path(rebase(value)), open_lists) if is_list else [word, rebase(value)]
            word = ""
        elif word.startswith("+define+"):
            expanded += [f"-D{definition}" for definition in word.split("+")[2:] if definition]
        elif word.startswith("+incdir+"):
            expanded += [f"-I{rebase(path)}" for path in word.split("+")[2:] if path]
        elif word.startswith("-I"):
            expanded.append(f"-I{rebase(word[2:])}")
        elif word.startswith("+"):
            raise InputError(f"the option '{word}' is not supported; only +define+ and +incdir+ are")
        else:
            expanded.append(word if word.startswith("-") or _takes_value(previous) else rebase(word))
        previous = word
        if len(expanded) > _MOST_WORDS:
            raise InputError(f"the lists of files expand to more than the limit of {_MOST_WORDS:,} words")
    return expanded


def _takes_value(option: str) -> bool:
    if option.startswith("--"):
        return "=" not in option and option not in ("--check", "--debug")
    return option in ("-D", "-G", "-o")


def _read_list(option: str, path: Path, open_lists: tuple[Path, ...]) -> list[str]:
    try:
        text = path.read_text(encoding="utf-8-sig", errors="surrogateescape")
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot read this list: {getattr(error, 'strerror', error)}") from None
    if path.resolve() in open_lists:
        raise InputError(f"{path}: this list includes itself; remove the {option} that names it")

    def substitute(word: re.Match[str]) -> str:
        def value(variable: re.Match[str]) -> str:
            name = variable[1] or variable[2] or variable[3]
            if name not in os.environ:
                line = text.count("\n", 0, word.start()) + 1
                raise InputError(f"{path}:{line}: the environment variable {name} is not set")
            return os.environ[name]

        written = _VARIABLE.sub(value, word[1])
        return written[1:-1] if len(written) > 1 and written[0] == written[-1] == '"' else written

    words = [substitute(word) for word in _WORD.finditer(text) if word[1]]
    return _expand(words, path.parent if option == "-F" else None, (*open_lists, path.resolve()))
