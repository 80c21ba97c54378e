"""The initial words of memories: assignments in initial blocks, `$readmemh` and `$readmemb`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from gatec.verilog.behaviour.references import Access, Reader, Window
from gatec.verilog.draft.module import X, Z
from gatec.verilog.draft.scope import Signal
from gatec.verilog.draft.values import Data
from gatec.verilog.draft.words import from_integer, to_integer
from gatec.verilog.parse.operands import number, operand
from gatec.verilog.parse.syntax import Assignment, Call, Name, Words
from gatec.verilog.source.diagnostics import Problem, Unsupported
from gatec.verilog.source.preprocess import is_file
from gatec_runtime.formats.readmem import read_with_unknowns


def set_word(reader: Reader, access: Access, mask: int | None, data: Data, position: int) -> None:
    memory, row = access.signal.memory, access.word
    assert memory
    value = data if isinstance(data, int) else to_integer(data)
    if mask is None or value is None or not isinstance(row, int) or len(reader.variables.layers) > 1:
        raise Problem(position, f"the initial words of '{access.signal.name}' must be constants at constant addresses")
    if row < memory.depth:
        unknown = 0 if isinstance(data, int) else sum(1 << place for place, bit in enumerate(data) if bit in (X, Z))
        memory.start_with(row, mask, value, unknown)


def load_words(reader: Reader, words: Words) -> Iterator[Assignment]:
    """Put the lines straight into their memory. Any that are not that simple come back as statements."""
    signal, at = reader.symbol(Name(words.position, words.name)), words.position
    for address, literal in words.lines:
        value, row = number(literal, at), int(address)
        if isinstance(signal, Signal) and signal.memory and len(signal.dimensions) == 1 and row in signal.dimensions[0]:
            signal.memory.start_with(
                row - signal.memory.first_address, (1 << signal.width) - 1, value.value, value.x | value.z
            )
            if value.x:
                reader.warnings.unknown_constants.add(at)
        else:
            yield Assignment(at, operand(f"\\{words.name} [{address}]", at), value)


def read_file(reader: Reader, call: Call) -> Iterator[tuple[Access, Data]]:
    """The words that a `$readmemh` or `$readmemb` assigns."""
    arguments = [argument for argument in call.arguments if argument]
    if not reader.variables.at_start:
        raise Unsupported(call.position, f"{call.name} is supported only in an initial block")
    target = arguments[1] if 2 <= len(arguments) <= 4 else None
    signal = reader.symbol(target) if isinstance(target, Name) and not target.selects else None
    if not isinstance(signal, Signal) or not signal.dimensions:
        raise Problem(call.position, f"{call.name} takes a file's name, an array, and at most two addresses")
    lowest = signal.dimensions[0].start if len(signal.dimensions) == 1 else 0
    declared = range(lowest, lowest + signal.depth)
    given = [reader.constant(argument) for argument in arguments[2:]]
    first, last = [*given, *[declared[0], declared[-1]][len(given) :]]
    if first not in declared or last not in declared:
        raise Problem(call.position, f"the addresses of {call.name} must lie inside '{signal.name}'")
    path = _find(reader, call, abs(reader.constant(arguments[0])))
    radix, start = 16 if call.name[-1] == "h" else 2, min(first, last)
    rows, words, unknown = read_with_unknowns(path, signal.width, abs(last - first) + 1, start, radix, first > last)
    whole = Window(0, signal.width)
    for index, row in enumerate(rows.tolist()):
        value, marks = int.from_bytes(words[index].tobytes(), "little"), 0
        if unknown is not None and reader.draft.keeps_unknowns:
            marks = int.from_bytes(unknown[index].tobytes(), "little")
        yield Access(signal, row + start - lowest, whole, False), _marked(value, marks, signal.width)


def _marked(value: int, unknown: int, width: int) -> Data:
    if not unknown:
        return value
    return [X if unknown >> place & 1 else bit for place, bit in enumerate(from_integer(value, width))]


def _find(reader: Reader, call: Call, text: int) -> Path:
    name = os.fsdecode(text.to_bytes((text.bit_length() + 7) // 8).replace(b"\0", b""))
    source, _ = reader.warnings.text.place(call.position)
    for path in (Path(source).parent / name, Path(name)):
        if is_file(path):
            return path
    raise Problem(call.position, f"cannot find '{name}' beside this file or in the current folder")
