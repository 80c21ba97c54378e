"""The files that a run writes. All are opened before it starts, and get their names together when it is done."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle import Bundle
from gatec_runtime.bundle.memories import Matches, slices
from gatec_runtime.bundle.plan import Port
from gatec_runtime.errors import InputError
from gatec_runtime.formats.npy_writer import ArrayWriter, FolderWriter, Layout, NpyWriter, NpzWriter, file_name
from gatec_runtime.formats.text_writer import TextWriter, write_memories, write_waveform
from gatec_runtime.formats.unknowns import split_twins
from gatec_runtime.formats.vcd import fst
from gatec_runtime.inputs.scenario import Scenario
from gatec_runtime.observe.clock import Clock
from gatec_runtime.observe.observer import Observer
from gatec_runtime.options import Options, flag, pairs, several, to_range
from gatec_runtime.support import mapped
from gatec_runtime.support.bands import BandWriter
from gatec_runtime.support.files import Draft, FileName, FolderDraft, writing
from gatec_runtime.support.guard import log
from gatec_runtime.support.values import Values, value_type, word_axis, word_count
from gatec_runtime.workers.deposits import known_bits
from gatec_runtime.workers.loaded import LoadedChip
from gatec_runtime.workers.sources import host_values, windows

Region = tuple[int, tuple[range, range]]
"""One of `Recorder.arrays`, and a stretch of each of its first two axes."""

_SINGLE_FILES = ("output", "save_stimulus", "report", "junit", "trace", "saif")
_WAVEFORMS = (".vcd", ".fst")
_VECTOR_FILES = (".npz", ".csv", *_WAVEFORMS)


class Recorder:
    def __init__(self, bundle: Bundle, scenario: Scenario, options: Options, stack: contextlib.ExitStack) -> None:
        """Check every destination. Nothing takes room on the disk until `allocate`."""
        check_destinations(bundle, options)
        self._bundle, self._scenario, self._stack = bundle, scenario, stack
        self._output_name = options.output or "the outputs"
        self._drafts: list[Draft | FolderDraft] = []
        self._to_convert: list[Draft] = []
        self._writers: list[ArrayWriter] = []
        self._inputs = [scenario.plan.inputs[number] for number in scenario.inputs]
        self._open_output = self._vector_file(options.output, scenario.plan.outputs)
        self._open_stimulus = self._vector_file(options.save_stimulus, self._inputs)
        files = [file for _, file in pairs(options.dump)]
        self._open_dumps = [self._dump_file(file, matches) for file, matches in zip(files, scenario.dumps, strict=True)]
        self.report = self._draft(options.report) if options.report else None
        self.junit = self._draft(options.junit) if options.junit else None
        self.observers = list(self._observers(options))

        self.outputs: dict[str, Values] = {}
        self.arrays: list[NDArray[Any]] = []
        """The outputs, then the dumps."""
        self._bands: list[BandWriter] = []
        self._new_outputs: list[tuple[range, range]] = []
        self._new_dumps: list[range] = []
        self._dumps_unknowns = False

    def allocate(self, keep_outputs: bool) -> None:
        if self._open_output:
            self.outputs = dict(self._start(self._open_output))
        elif keep_outputs:
            layouts = self._layouts(self._scenario.plan.outputs)
            self.outputs = {name: np.zeros(layout.shape, layout.dtype) for name, layout in layouts.items()}
        self._bands = [BandWriter(array) for array in self.outputs.values()]
        self._stimulus = self._start(self._open_stimulus) if self._open_stimulus else {}
        self.arrays = [*self.outputs.values(), *(self._start(open_dump)[""] for open_dump in self._open_dumps)]

    def output_views(self, datasets: range, cycles: range) -> dict[int, Values]:
        """Where these cycles' outputs go, by port."""
        rows = self._rows(datasets)
        goes_on = self._new_outputs and self._new_outputs[-1][0] == rows
        first = self._new_outputs.pop()[1].start if goes_on else cycles.start
        self._new_outputs.append((rows, range(first, cycles.stop)))
        with writing(self._output_name):
            return {port: band.view(rows, cycles) for port, band in enumerate(self._bands)}

    def dump(self, chip: LoadedChip, datasets: range) -> None:
        """Record the memories of these data sets as they are now."""
        rows = self._rows(datasets)
        self._new_dumps.append(rows)
        for array, matches in zip(self.arrays[len(self.outputs) :], self._scenario.dumps, strict=True):
            dump = array[:, rows.start : rows.stop]
            for found in matches.found:
                row_size = 8 * word_count(found.memory.width) * len(datasets)
                for some, span in slices(len(found.instances), found.memory.depth, row_size):
                    words = chip.read_memory(found.block, found.number, found.instances[some], span, datasets)
                    if chip.plan.has_unknowns:
                        known = known_bits(chip, found.block, found.number, found.instances[some], span, datasets)
                        self._dumps_unknowns |= bool((np.bitwise_count(known).sum(axis=-1) < found.memory.width).any())
                        words = words & known
                    dump[found.ranks[some], :, span.start : span.stop] = words if dump.ndim == 4 else words[..., 0]
                    mapped.visit(dump[some, :, span.start : span.stop])

    def take_new_regions(self) -> list[Region]:
        """What has been filled since the last call."""
        self._flush()
        regions = [(port, window) for window in self._new_outputs for port in range(len(self.outputs))]
        for number in range(len(self.outputs), len(self.arrays)):
            regions += [(number, (range(len(self.arrays[number])), rows)) for rows in self._new_dumps]
        self._new_outputs, self._new_dumps = [], []
        return regions

    def finish(self) -> list[str]:
        """Complete the drafts. Gives the observers' lines for the summary."""
        self._flush()
        for array, source in zip(self._stimulus.values(), self._scenario.inputs.values(), strict=False):
            band = BandWriter(array)
            for datasets, cycles in windows(self._scenario.datasets, self._scenario.cycles, source.width):
                band.view(self._rows(datasets), cycles)[...] = host_values(source, datasets, cycles)
            band.flush()
        if self._dumps_unknowns:
            log.warning("--dump writes unknown bits as 0, and there are some; peek('PATH.unknown') shows them")
        for writer in self._writers:
            writer.finish()
        return [line for observer in self.observers for line in observer.finish()]

    def commit(self) -> None:
        for waveform in self._to_convert:
            fst.convert(waveform)
        for draft in self._drafts:
            if isinstance(draft, Draft):
                draft.write(b"")  # a full disk shows now, before any file has its name
        for draft in self._drafts:
            draft.commit()

    def _flush(self) -> None:
        with writing(self._output_name):
            for band in self._bands:
                band.flush()

    def _rows(self, datasets: range) -> range:
        first = self._scenario.datasets.start
        return range(datasets.start - first, datasets.stop - first)

    def _start(self, open_writer: Callable[[], ArrayWriter]) -> Mapping[str, NDArray[Any]]:
        self._writers.append(open_writer())
        return self._writers[-1].arrays

    def _draft(self, path: FileName) -> Draft:
        draft = self._stack.enter_context(contextlib.closing(Draft(path)))
        self._drafts.append(draft)
        return draft

    def _waveform_draft(self, path: FileName) -> Draft:
        """It is written as VCD, whichever it is to be."""
        draft = self._draft(path)
        if Path(path).suffix.lower() == ".fst":
            fst.check_writer(path)
            self._to_convert.append(draft)
        return draft

    def _layouts(self, ports: Iterable[Port]) -> dict[str, Layout]:
        shape = (len(self._scenario.datasets), self._scenario.cycles)
        return {port.name: Layout(shape + word_axis(port.width), value_type(port.width)) for port in ports}

    def _vector_file(self, path: FileName | None, ports: Iterable[Port]) -> Callable[[], ArrayWriter] | None:
        if path is None:
            return None
        layouts = self._layouts(ports)
        kind = _vector_kind(path, self._scenario)
        if kind == "folder":
            folder = self._stack.enter_context(contextlib.closing(FolderDraft(path, set(map(file_name, layouts)))))
            self._drafts.append(folder)
            return lambda: FolderWriter(folder, layouts)
        draft = self._waveform_draft(path) if kind in _WAVEFORMS else self._draft(path)
        if kind == ".npz":
            return lambda: NpzWriter(draft, layouts, self._bundle.functions("lib/crc.so"))

        def write(arrays: Mapping[str, Values]) -> None:
            from gatec_runtime.formats.csv_vectors import write_csv

            plan = self._scenario.plan
            widths = {port.name: port.width for port in (*plan.inputs, *plan.outputs)}
            values, unknowns = split_twins(arrays, plan)
            if kind in _WAVEFORMS:
                write_waveform(draft.file, values, unknowns, widths, plan, self._scenario.cycles)
            else:
                write_csv(draft.name, values, widths, self._scenario.datasets.start, [*plan.clocks, *widths], unknowns)

        return lambda: TextWriter(draft, layouts, write)

    def _dump_file(self, path: FileName, matches: Matches) -> Callable[[], ArrayWriter]:
        memory = matches.common_memory(f"--dump to {path}")
        datasets = self._scenario.datasets
        layout = Layout(
            (len(matches.paths), len(datasets), memory.depth, *word_axis(memory.width)), value_type(memory.width)
        )
        suffix = Path(path).suffix.lower()
        if suffix in _VECTOR_FILES:
            raise InputError(f"--dump writes an .npy array or $readmemh text (such as .hex), not {path}")
        draft = self._draft(path)
        if suffix == ".npy":
            return lambda: NpyWriter(draft, "", layout)
        return lambda: TextWriter(draft, {"": layout}, lambda a: write_memories(draft.file, a[""], matches, datasets))

    def _observers(self, options: Options) -> Iterator[Observer]:
        if options.trace:
            from gatec_runtime.observe import Trace

            file, patterns = self._waveform_draft(options.trace), several(options.trace_nets)
            cycles = _traced_cycles(options, self._scenario.cycles)
            yield Trace(
                self._bundle, file, self._scenario.datasets[0], patterns, cycles, _clock(self._scenario, options)
            )
        if options.saif:
            from gatec_runtime.observe import Activity

            file, patterns = self._draft(options.saif), several(options.saif_nets)
            yield Activity(self._bundle, file, patterns, _clock(self._scenario, options))


def _clock(scenario: Scenario, options: Options) -> Clock:
    if clocks := scenario.clocks:
        return Clock(scenario.plan.clocks, 2 * clocks.each[0].half / clocks.ticks, True, clocks.ticks)
    return Clock(scenario.plan.clocks, options.period)


def _traced_cycles(options: Options, cycles: int) -> range:
    wanted = range(cycles) if options.trace_cycles is None else to_range(options.trace_cycles, "--trace-cycles")
    if wanted.start >= cycles:
        raise InputError(f"--trace-cycles starts at {wanted.start}, after the last cycle, {cycles - 1}")
    return range(wanted.start, min(wanted.stop, cycles))


def _vector_kind(path: FileName, scenario: Scenario) -> str:
    suffix = Path(path).suffix.lower()
    if os.path.exists(path) and not os.path.isdir(path) and not os.path.isfile(path) and not suffix:
        return ".npz"  # a device or a pipe
    if not suffix or os.fspath(path).endswith("/") or (os.path.isdir(path) and suffix not in _VECTOR_FILES):
        return "folder"
    if suffix not in _VECTOR_FILES:
        raise InputError(f"cannot write vectors to {path}: name an .npz, .csv, .vcd or .fst, or a folder ending in /")
    if suffix in _WAVEFORMS and len(scenario.datasets) > 1:
        raise InputError(f"{path} can hold one data set; choose it with --select, or write .npz or .csv")
    return suffix


def check_destinations(bundle: Bundle, options: Options, more: Iterable[tuple[str, FileName | None]] = ()) -> None:
    """No result may land on another, on the vectors that the run reads, or in the bundle."""
    taken: dict[str, str] = {}
    for name in ("stimulus", "expect"):
        given = getattr(options, name)
        if given is not None and not isinstance(given, Mapping):
            taken |= {os.path.realpath(file): name for file in several(given)}
    results = [(name, getattr(options, name)) for name in (*_SINGLE_FILES, "checkpoint")]
    for name, path in [*more, *results, *(("dump", file) for _, file in pairs(options.dump))]:
        if path is None:
            continue
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise InputError(f"{flag(name)} needs the name of a file")
        with writing(path):
            place = os.path.realpath(path)
        if Path(place).is_relative_to(bundle.folder.resolve()):
            raise InputError(
                f"{flag(name)} {path} lies in the bundle, which a run never writes into; name another place"
            )
        if place in taken and not os.fspath(path).startswith("/dev/"):
            raise InputError(f"{flag(name)} {path} would overwrite the file of {flag(taken[place])}; name another")
        taken[place] = name
