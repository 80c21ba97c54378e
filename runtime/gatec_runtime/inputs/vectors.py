"""Read a stimulus or expected outputs in any of their forms, and hold each array to its port."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.plan import UNKNOWN, Plan, Port
from gatec_runtime.errors import InputError
from gatec_runtime.formats.foreign import refuse_foreign
from gatec_runtime.formats.npy_reader import read_folder, read_npz
from gatec_runtime.formats.spool import Spool
from gatec_runtime.formats.text import suffix_of, text_pieces
from gatec_runtime.formats.unknowns import without_twins
from gatec_runtime.inputs.sizes import Length
from gatec_runtime.options import Options, Vectors, pairs, several
from gatec_runtime.support.files import FileName, reading
from gatec_runtime.support.guard import log, without_repeats
from gatec_runtime.support.names import counted, hint, listed
from gatec_runtime.support.values import check_fit, to_array, value_type, word_axis
from gatec_runtime.workers.sources import Mask, Reference, Vector

if TYPE_CHECKING:  # a run that reads no dump starts sooner without these
    from gatec_runtime.inputs.waveforms import Rehearsal, Replay

_MASK = ".mask"
_FORMS = {".npz": ".npz", ".csv": ".csv", ".tsv": ".csv", ".vcd": ".vcd", ".evcd": ".vcd", ".fst": ".vcd"}


@dataclass
class VectorSet:
    """The arrays of one `--stimulus` or `--expect`, by their ports' numbers."""

    label: str
    names: list[str] | None = None
    """Of the data sets, if each came from a file of its own."""
    waveforms: list[Length] = field(default_factory=list)
    """The length of each of those files, before the short ones were padded."""
    values: dict[int, Vector] = field(default_factory=dict)
    masks: dict[int, Mask] = field(default_factory=dict)
    lengths: list[Length] = field(default_factory=list)

    def references(self) -> dict[int, Reference]:
        return {port: Reference(values, self.masks.get(port)) for port, values in sorted(self.values.items())}

    def take(self, name: str, given: object, width: int, is_mask: bool = False) -> NDArray[Any]:
        what = f"{self.label}: array '{name}'"
        array = _shaped(to_array(given, width, what, axes=2), width, what, is_mask)
        self.lengths.append(Length(self.label, what, *array.shape[:2]))
        array = array[tuple(slice(None if stride else 1) for stride in array.strides[:2])]  # undo broadcasting
        if not is_mask:
            check_fit(array, width, what, ("data set", "cycle"))
        return array


def read_vectors(
    plan: Plan, options: Options, rehearse: Rehearsal | None = None
) -> tuple[VectorSet, VectorSet, Replay | None]:
    """The stimulus, the expected outputs, and the dumps among them."""
    replay = _read_dumps(without_twins(plan), options, rehearse)
    with without_repeats():  # one file may be read as both
        return _stimulus(plan, options, replay), _expected(plan, options, replay), replay


def _stimulus(plan: Plan, options: Options, replay: Replay | None) -> VectorSet:
    if options.stimulus is None:
        return VectorSet("the stimulus")
    arrays, stimulus = _read(options.stimulus, without_twins(plan), replay, expected=False)
    numbers = {port.name: number for number, port in enumerate(plan.inputs)}
    outputs = {port.name for port in plan.outputs} if _is_one_file(options) else set()
    overridden = {name + UNKNOWN for name, _ in (*pairs(options.hold), *options.resets) if plan.has_unknowns}
    for name, given in arrays.items():
        if name in overridden:
            continue
        if name not in numbers:
            if name not in outputs and name.removesuffix(_MASK).removesuffix(UNKNOWN) not in outputs:
                raise InputError(f"{stimulus.label}: array {not_a_port(name, plan, 'input')}")
        elif (port := plan.inputs[numbers[name]]).used:
            stimulus.values[numbers[name]] = Vector(stimulus.take(name, given, port.width), port.width)
        elif isinstance(given, np.ndarray) and given.ndim >= 2 and given.size:
            stimulus.lengths.append(Length(stimulus.label, name, len(given), given.shape[1], binding=False))
    return stimulus


def _expected(plan: Plan, options: Options, replay: Replay | None) -> VectorSet:
    if options.expect is None:
        return VectorSet("the expected outputs")
    arrays, expected = _read(options.expect, without_twins(plan), replay, expected=True)
    numbers = {port.name: number for number, port in enumerate(plan.outputs) if not plan.tells_unknowns(number)}
    is_one_file = _is_one_file(options)
    ignored = {port.name for port in plan.inputs if is_one_file or not port.used}
    for name, given in arrays.items():
        masked = name.removesuffix(_MASK).removesuffix(UNKNOWN)
        if name in numbers:
            width = plan.outputs[numbers[name]].width
            expected.values[numbers[name]] = Vector(expected.take(name, given, width), width)
        elif masked in numbers:
            if masked not in arrays:
                raise InputError(f"{expected.label}: array '{name}' masks nothing; add the array '{masked}'")
            width = plan.outputs[numbers[masked]].width
            mask = Mask(expected.take(name, given, width, is_mask=True), width)
            expected.masks[numbers[masked]] = mask.narrowed(expected.masks.get(numbers[masked]), name.endswith(UNKNOWN))
        elif masked not in ignored:
            raise InputError(f"{expected.label}: array {not_a_port(name, plan, 'output')}")
    if not expected.values:
        raise InputError(f"{expected.label} has no array for any output, so no bits would be compared")
    if missing := [name for name, number in numbers.items() if number not in expected.values]:
        log.warning(
            "%s has no values for these outputs, which are not compared: %s", expected.label, listed(missing, 50)
        )
    for port in list(expected.values) if plan.has_unknowns else ():  # a bit that is compared must be known
        unknown, described = find_port(plan.outputs[port].name + UNKNOWN, plan, "output", "--expect")
        zeros = np.zeros((1, 1, *word_axis(described.width)), value_type(described.width))
        expected.values[unknown] = Vector(zeros, described.width)
        expected.masks |= {unknown: expected.masks[port]} if port in expected.masks else {}
    return expected


def not_a_port(name: str, plan: Plan, direction: str) -> str:
    """Why a name is not an "input", or an "output", of the design."""
    ports, others = (plan.inputs, plan.outputs) if direction == "input" else (plan.outputs, plan.inputs)
    start = f"'{name}' is not an {direction} of '{plan.top}'"
    if name in plan.clocks:
        return f"'{name}' is a clock, which gatec toggles once a cycle; leave it out, or compile with --no-clock"
    if not plan.has_unknowns and any(port.name + UNKNOWN == name for port in ports):
        return f"{start}; unknown values need a bundle that was compiled with --xprop"
    if any(port.name == name for port in others):
        return f"{start} but an {'output' if direction == 'input' else 'input'}; leave it out"
    return start + hint(str(name), [port.name for port in ports], f"{direction}s")


def find_port(name: str, plan: Plan, direction: str, option: str) -> tuple[int, Port]:
    for number, port in enumerate(plan.inputs if direction == "input" else plan.outputs):
        if port.name == name:
            return number, port
    raise InputError(f"{option}: {not_a_port(name, plan, direction)}")


def names_from(files: Sequence[FileName]) -> list[str]:
    """Data sets are named after their files: by the stem, or by the whole path if stems do not tell them apart."""
    stems = [Path(os.fspath(file).removesuffix(".gz")).stem for file in files]
    paths = [os.fspath(file) for file in files]
    return stems if len(set(stems)) == len(set(paths)) else paths


def _is_one_file(options: Options) -> bool:
    """Whether the same vectors serve as the stimulus and as the expected outputs."""
    both = (options.stimulus, options.expect)
    if any(given is None or isinstance(given, Mapping) for given in both):
        return options.stimulus is options.expect
    stimulus, expect = ([os.path.realpath(file) for file in several(given)] for given in both)
    return stimulus == expect


def _files(given: Vectors | None) -> list[FileName]:
    files = [] if given is None or isinstance(given, Mapping) else several(given)
    for file in files:
        with reading(file):
            os.stat(file)
    return files


def _form(path: FileName) -> str:
    """One of "folder", ".npz", ".csv" and ".vcd": by a file's name or, if that does not tell, by its first bytes."""
    if os.path.isdir(path):
        return "folder"
    if form := _FORMS.get(suffix_of(path)):
        return form
    if not os.path.isfile(path):  # a pipe, whose start would be lost
        return ".vcd"
    from gatec_runtime.formats.vcd.fst import is_fst

    with reading(path), open(path, "rb") as file:
        start = file.read(4096)
    if re.match(rb"PK\x05\x06|PK\x03\x04.{26}[^\0]*\.npy", start, re.DOTALL):
        return ".npz"
    if start.startswith(b"\x93NUMPY"):
        raise InputError(f"{path} is one array; give the folder that holds a PORT.npy for each port, or an .npz file")
    refuse_foreign(path, start, suffix_of(path))
    if is_fst(start) or re.match(rb"\s*\$[a-z]+\s", next(text_pieces(path), b"")):
        return ".vcd"
    raise InputError(
        f"cannot tell the format of {path}; vectors are .npz, .csv, .tsv, .vcd, .evcd or .fst, or a folder"
    )


def _read_dumps(plan: Plan, options: Options, rehearse: Rehearsal | None) -> Replay | None:
    """Each file is read once, however often it is named."""
    sides = [_files(options.stimulus), _files(options.expect)]
    sides = [files if all(_form(file) == ".vcd" for file in files) else [] for files in sides]
    if not any(sides):
        return None
    from gatec_runtime.formats.vcd.cycles import read_dump
    from gatec_runtime.inputs.waveforms import Replay

    spool, one_clock = Spool(), not options.clock
    files = {os.path.realpath(file): file for file in (*sides[0], *sides[1])}
    dumps = {place: read_dump(file, plan, spool, options.vcd_scope, one_clock) for place, file in files.items()}
    given, wanted = ([dumps[os.path.realpath(file)] for file in side] for side in sides)
    replay = Replay(plan, options, given, wanted).with_first_edges(rehearse)
    replay.warn()
    return replay


def _read(given: Vectors, plan: Plan, replay: Replay | None, expected: bool) -> tuple[Mapping[str, Any], VectorSet]:
    if isinstance(given, Mapping):
        return given, VectorSet("the expected outputs" if expected else "the stimulus")
    files = _files(given)
    first = os.fspath(files[0])
    vectors = VectorSet(first if len(files) == 1 else f"{first} and the other files")
    sides = [{port.name: port.width for port in ports} for ports in (plan.inputs, plan.outputs)]
    widths, others = reversed(sides) if expected else sides
    if replay and (dumps := replay.wanted if expected else replay.given):
        arrays = replay.outputs() if expected else replay.inputs()
        if widths and not arrays:
            raise InputError(f"{first}: the design's scope has none of its {'outputs' if expected else 'inputs'}")
        if len(files) > 1:
            vectors.names = names_from(files)
            paths = zip([os.fspath(file) for file in files], replay.lengths(dumps), strict=True)
            vectors.waveforms = [Length(path, path, 1, cycles) for path, cycles in paths]
        return arrays, vectors
    if len(files) > 1:
        raise InputError(f"{vectors.label}: only waveforms can be given several at a time, one for each data set")
    if (form := _form(first)) == ".csv":
        from gatec_runtime.formats.csv_vectors import read_csv

        return read_csv(first, widths, plan.clocks, expected, others, plan.has_unknowns), vectors
    return read_folder(first) if form == "folder" else read_npz(first), vectors


def _shaped(array: NDArray[Any], width: int, what: str, is_mask: bool) -> NDArray[Any]:
    words = word_axis(width)
    if array.shape == words:
        array = array[None, None]
    elif not words and array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    elif words and is_mask and array.dtype.kind == "b" and array.ndim == 2:
        array = np.broadcast_to(array[..., None], array.shape + words)
    if array.ndim != 2 + len(words) or array.shape[2:] != words:
        shape = f"(datasets, cycles, {words[0]}), in 64-bit words" if words else "(datasets, cycles)"
        raise InputError(
            f"{what} has shape {array.shape}, and a port of {counted(width, 'bit')} takes {shape}; "
            "reshape it, with length 1 for an axis that serves for all"
        )
    if not array.size:
        raise InputError(f"{what} is empty, with shape {array.shape}; give at least one data set and one cycle")
    return array
