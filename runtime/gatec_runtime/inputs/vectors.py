"""Read a stimulus or expected outputs in any of their forms, and hold each array to its port."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.plan import Plan, Port
from gatec_runtime.errors import InputError
from gatec_runtime.formats.npy_reader import read_folder, read_npz
from gatec_runtime.inputs.sizes import Length
from gatec_runtime.options import Options, Vectors, several
from gatec_runtime.support.files import FileName, reading
from gatec_runtime.support.guard import log
from gatec_runtime.support.names import counted, hint, listed
from gatec_runtime.support.values import check_fit, to_array, word_axis
from gatec_runtime.workers.sources import Mask, Reference, Vector

_MASK = ".mask"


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


def read_stimulus(plan: Plan, options: Options) -> VectorSet:
    if options.stimulus is None:
        return VectorSet("the stimulus")
    arrays, stimulus = _read(options.stimulus, plan, options, expected=False)
    numbers = {port.name: number for number, port in enumerate(plan.inputs)}
    outputs = {port.name for port in plan.outputs} if _is_one_file(options) else set()
    for name, given in arrays.items():
        if name not in numbers:
            if name not in outputs and name.removesuffix(_MASK) not in outputs:
                raise InputError(f"{stimulus.label}: array {not_a_port(name, plan, 'input')}")
        elif (port := plan.inputs[numbers[name]]).used:
            stimulus.values[numbers[name]] = Vector(stimulus.take(name, given, port.width), port.width)
        elif isinstance(given, np.ndarray) and given.ndim >= 2 and given.size:
            stimulus.lengths.append(Length(stimulus.label, name, len(given), given.shape[1], binding=False))
    return stimulus


def read_expected(plan: Plan, options: Options) -> VectorSet:
    if options.expect is None:
        return VectorSet("the expected outputs")
    arrays, expected = _read(options.expect, plan, options, expected=True)
    numbers = {port.name: number for number, port in enumerate(plan.outputs)}
    is_one_file = _is_one_file(options)
    ignored = {port.name for port in plan.inputs if is_one_file or not port.used}
    for name, given in arrays.items():
        masked = name.removesuffix(_MASK)
        if name in numbers:
            width = plan.outputs[numbers[name]].width
            expected.values[numbers[name]] = Vector(expected.take(name, given, width), width)
        elif masked in numbers:
            if masked not in arrays:
                raise InputError(f"{expected.label}: array '{name}' masks nothing; add the array '{masked}'")
            width = plan.outputs[numbers[masked]].width
            expected.masks[numbers[masked]] = Mask(expected.take(name, given, width, is_mask=True), width)
        elif masked not in ignored:
            raise InputError(f"{expected.label}: array {not_a_port(name, plan, 'output')}")
    if not expected.values:
        raise InputError(f"{expected.label} has no array for any output, so no bits would be compared")
    if missing := [name for name, number in numbers.items() if number not in expected.values]:
        log.warning(
            "%s has no values for these outputs, which are not compared: %s", expected.label, listed(missing, 50)
        )
    return expected


def not_a_port(name: str, plan: Plan, direction: str) -> str:
    """Why a name is not an "input", or an "output", of the design."""
    ports, others = (plan.inputs, plan.outputs) if direction == "input" else (plan.outputs, plan.inputs)
    start = f"'{name}' is not an {direction} of '{plan.top}'"
    if name in plan.clocks:
        return f"'{name}' is a clock, which gatec toggles once a cycle; leave it out"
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


def _read(given: Vectors, plan: Plan, options: Options, expected: bool) -> tuple[Mapping[str, Any], VectorSet]:
    if isinstance(given, Mapping):
        return given, VectorSet("the expected outputs" if expected else "the stimulus")
    files = several(given)
    for file in files:
        with reading(file):
            os.stat(file)
    kinds = {Path(os.fspath(file).lower().removesuffix(".gz")).suffix for file in files}
    first = os.fspath(files[0])
    vectors = VectorSet(first if len(files) == 1 else f"{first} and the other files")
    sides = [{port.name: port.width for port in ports} for ports in (plan.inputs, plan.outputs)]
    widths, others = reversed(sides) if expected else sides
    if kinds == {".vcd"}:
        from gatec_runtime.formats.vcd_vectors import read_vcd

        arrays = read_vcd(files, widths, plan.clocks, expected, others, options.vcd_scope, plan.top)
        if len(files) > 1:
            vectors.names = names_from(files)
            paths = zip(map(os.fspath, files), arrays.cycles, strict=True)
            vectors.waveforms = [Length(path, path, 1, cycles) for path, cycles in paths]
        return arrays, vectors
    if len(files) > 1:
        raise InputError(f"{vectors.label}: only .vcd files can be given several at a time, one for each data set")
    if os.path.isdir(first):
        return read_folder(first), vectors
    if kinds <= {".csv", ".tsv"}:
        from gatec_runtime.formats.csv_vectors import read_csv

        return read_csv(first, widths, plan.clocks, expected, others), vectors
    if kinds == {".npy"}:
        raise InputError(f"{first} is one array; give the folder that holds a PORT.npy for each port, or an .npz file")
    return read_npz(first), vectors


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
