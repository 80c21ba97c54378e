"""Save a run and take it up again, on any device and with any number of copies.

    folder     = lock, results.log, and the two latest checkpoint-NUMBER.ckpt
    checkpoint = "gatec checkpoint FORMAT" newline, header in JSON, newline, verdicts, block..., SHA-256 of all that
    block      = state as [instance][slot][a bit for each data set], then each memory that has a write port as
                 [instance][row][data set]
    log        = (region in JSON, newline, its values)...

Outputs and dumps only grow, so they go to the log once. A header says how much of the log it stands on, and its digest.
"""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gatec_runtime.bundle import Bundle
from gatec_runtime.bundle.memories import instance_slices, slices
from gatec_runtime.bundle.plan import Indices
from gatec_runtime.errors import InputError
from gatec_runtime.inputs.scenario import Scenario
from gatec_runtime.options import OPEN_END, Options
from gatec_runtime.results.recorder import Recorder
from gatec_runtime.results.verdicts import Verdicts
from gatec_runtime.support import mapped
from gatec_runtime.support.files import Draft, writing
from gatec_runtime.support.guard import log
from gatec_runtime.support.values import value_type, word_count
from gatec_runtime.workers.loaded import LoadedChip

FORMAT = 1

_SIGNATURE = b"gatec checkpoint "
_LOG = "results.log"
_DIGEST_SIZE = 32
_DEFAULT_SECONDS = 600


@dataclass(frozen=True)
class Position:
    """How far a run has come: all earlier data sets are done."""

    datasets: range
    cycle: int = 0
    seconds: float = 0.0


class Checkpoints:
    def __init__(
        self, bundle: Bundle, scenario: Scenario, options: Options, has_outputs: bool, stack: contextlib.ExitStack
    ) -> None:
        assert options.checkpoint
        self.folder = Path(options.checkpoint)
        self._scenario = scenario
        self._every = options.checkpoint_every
        self._ties = {"bundle": bundle.identity, "inputs": scenario.fingerprint(), "outputs": has_outputs}
        self._cycles_since, self._saved_at = 0, time.monotonic()
        self._latest: Path | None = None
        self._log_length, self._log_digest = 0, hashlib.sha256()
        self._lock(stack)
        self.position = self._find_latest() if options.resume else None
        if not options.resume and self._files():
            log.warning(
                "starting over, and replacing the checkpoints in %s; --resume would go on from them", self.folder
            )

    def cycles_left(self) -> int:
        """Until the next one is due."""
        return self._every - self._cycles_since if self._every else OPEN_END

    def is_due(self, cycles_run: int) -> bool:
        self._cycles_since += cycles_run
        return self.cycles_left() <= 0 if self._every else time.monotonic() - self._saved_at > _DEFAULT_SECONDS

    def save(self, position: Position, chip: LoadedChip, verdicts: Verdicts, recorder: Recorder) -> None:
        older = self._files()
        number = _number(older[0]) + 1 if older else 1
        path = self.folder / f"checkpoint-{number:06}.ckpt"
        with writing(path), contextlib.closing(Draft(path)) as draft:
            self._extend_log(recorder)
            digest = hashlib.sha256()
            for data in self._contents(position, chip, verdicts):
                digest.update(data)
                draft.file.write(data)
            draft.write(digest.digest())
            os.fsync(draft.file.fileno())
            draft.commit()
            _sync_folder(self.folder)
            for stale in set(older) - {self._latest}:
                stale.unlink()
        self._latest = path
        self._cycles_since, self._saved_at = 0, time.monotonic()

    def restore(self, chip: LoadedChip, verdicts: Verdicts, recorder: Recorder) -> None:
        """Bring a chip that holds the data sets of `position`, and the results so far, to that position."""
        assert self._latest
        with open(self._latest, "rb") as file:
            file.readline()
            file.readline()
            for array in verdicts.arrays:
                array[...] = _take(file, array.shape, array.dtype)
            for section in _sections(self._scenario, len(chip.datasets)):
                section.restore(chip, file)
        with open(self.folder / _LOG, "rb") as file:
            while file.tell() < self._log_length:
                number, *ends = json.loads(file.readline())
                view = mapped.visit(recorder.arrays[number][tuple(slice(*pair) for pair in ends)])
                view[...] = _take(file, view.shape, view.dtype)

    def _lock(self, stack: contextlib.ExitStack) -> None:
        with writing(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            lock = stack.enter_context((self.folder / "lock").open("ab"))
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(
                    f"another run is using the checkpoint folder {self.folder}; give each its own"
                ) from None
            (self.folder / _LOG).open("ab").close()

    def _files(self) -> list[Path]:
        """Latest first."""
        found = [path for path in self.folder.iterdir() if re.fullmatch(r"checkpoint-[0-9]+\.ckpt", path.name)]
        return sorted(found, key=_number, reverse=True)

    def _find_latest(self) -> Position | None:
        for path in self._files():
            header = _read_header(path)
            if header:
                self._check_ties(header)
                with open(self.folder / _LOG, "rb") as file:
                    digest = _digest(file, header["log_length"])
            if not header or digest.hexdigest() != header["log_digest"]:
                log.warning("the checkpoint %s is damaged; going back to the one before it, or to the start", path)
                continue
            self._latest, self._log_length, self._log_digest = path, header["log_length"], digest
            log.info("resuming at cycle %d from %s", header["cycle"], path)
            return Position(range(*header["datasets"]), header["cycle"], header["seconds"])
        return None

    def _check_ties(self, header: dict[str, Any]) -> None:
        differences = {
            "bundle": "another bundle",
            "inputs": "other inputs (vectors, images, seeds, sizes or checks)",
            "outputs": "no --output" if self._ties["outputs"] else "--output",
        }
        for tie, difference in differences.items():
            if header[tie] != self._ties[tie]:
                raise InputError(
                    f"the checkpoint in {self.folder} is of a run with {difference}; "
                    "repeat that run's command, or start over in another folder"
                )

    def _extend_log(self, recorder: Recorder) -> None:
        with open(self.folder / _LOG, "r+b") as file:
            file.truncate(self._log_length)
            file.seek(self._log_length)
            for data in _log_entries(recorder):
                self._log_digest.update(data)
                file.write(data)
            file.flush()
            os.fsync(file.fileno())
            self._log_length = file.tell()

    def _contents(self, position: Position, chip: LoadedChip, verdicts: Verdicts) -> Iterator[bytes]:
        header = {
            **self._ties,
            "datasets": [position.datasets.start, position.datasets.stop],
            "cycle": position.cycle,
            "seconds": position.seconds,
            "log_length": self._log_length,
            "log_digest": self._log_digest.hexdigest(),
        }
        yield b"%s%d\n%s\n" % (_SIGNATURE, FORMAT, json.dumps(header).encode())
        yield from (array.tobytes() for array in verdicts.arrays)
        yield from (section.read(chip).tobytes() for section in _sections(self._scenario, len(chip.datasets)))


@dataclass(frozen=True, eq=False)
class _StateSection:
    block: int
    instances: Indices
    slots: int
    size: int
    """The bytes of one slot."""

    def read(self, chip: LoadedChip) -> NDArray[Any]:
        return chip.read_state(self.block, self.instances).view(np.uint8)[..., : self.size]

    def restore(self, chip: LoadedChip, file: BinaryIO) -> None:
        saved = _take(file, (len(self.instances), self.slots, self.size), np.uint8)
        padded = np.pad(saved, ((0, 0), (0, 0), (0, -self.size % 8)))
        chip.write_state(self.block, self.instances, padded.view(np.uint64))


@dataclass(frozen=True, eq=False)
class _MemorySection:
    block: int
    memory: int
    instances: Indices
    rows: range
    width: int

    def read(self, chip: LoadedChip) -> NDArray[Any]:
        words = chip.read_memory(self.block, self.memory, self.instances, self.rows)
        return words.swapaxes(1, 2).astype(value_type(self.width), order="C")

    def restore(self, chip: LoadedChip, file: BinaryIO) -> None:
        shape = (len(self.instances), len(self.rows), len(chip.datasets), word_count(self.width))
        saved = _take(file, shape, value_type(self.width))
        chip.write_memory(self.block, self.memory, self.instances, self.rows.start, saved.swapaxes(1, 2))


def _sections(scenario: Scenario, datasets: int) -> Iterator[_StateSection | _MemorySection]:
    """All of the chip that a cycle can change, in the order in which it is saved."""
    for number, block in enumerate(scenario.plan.blocks):
        instances = np.arange(len(block.paths), dtype=np.int32)
        for some in instance_slices(len(instances), 8 * word_count(datasets) * len(block.initial)):
            yield _StateSection(number, instances[some], len(block.initial), -(-datasets // 8))
        for place, memory in enumerate(block.memories):
            if memory.written:
                for some, rows in slices(len(instances), memory.depth, 8 * word_count(memory.width) * datasets):
                    yield _MemorySection(number, place, instances[some], rows, memory.width)


def _log_entries(recorder: Recorder) -> Iterator[bytes]:
    for number, (first, second) in recorder.take_new_regions():
        region = recorder.arrays[number][first.start : first.stop, second.start : second.stop]
        for section in mapped.portions(region):
            starts = [first.start, second.start, 0, 0][: len(section)]
            ends = [[start + inner.start, start + inner.stop] for start, inner in zip(starts, section, strict=True)]
            yield json.dumps([number, *ends]).encode() + b"\n"
            yield mapped.visit(region[section]).tobytes()


def _read_header(path: Path) -> dict[str, Any] | None:
    """None if the file is damaged."""
    try:
        with open(path, "rb") as file:
            if _digest(file, path.stat().st_size - _DIGEST_SIZE).digest() != file.read():
                return None
            file.seek(0)
            version = file.readline().removeprefix(_SIGNATURE).strip().decode(errors="replace")
            if version != str(FORMAT):
                raise InputError(
                    f"{path} has checkpoint format version {version}, and this gatec reads version {FORMAT}; "
                    "resume it with the bundle's own run program"
                )
            return json.loads(file.readline())
    except OSError:
        return None


def _digest(file: BinaryIO, length: int) -> Any:
    digest = hashlib.sha256()
    while length > 0 and (data := file.read(min(length, 1 << 20))):
        digest.update(data)
        length -= len(data)
    return digest


def _take(file: BinaryIO, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(file.read(size), dtype).reshape(shape)


def _number(path: Path) -> int:
    return int(path.stem.removeprefix("checkpoint-"))


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
