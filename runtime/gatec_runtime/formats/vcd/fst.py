"""FST waveforms, which GTKWave's converters turn into VCD and back."""

from __future__ import annotations

import os
import shutil
import struct
import subprocess
import tempfile
from collections.abc import Iterator

from gatec_runtime.errors import InputError, RunError
from gatec_runtime.support.files import Draft, FileName, reading, writing

_PIECE = 1 << 20
_BLOCK = struct.Struct(">BQ")  # a kind, and a length that counts itself
_HEADER, _HEADER_LENGTH, _PACKED_WHOLE = 0, 329, 254
_HIERARCHIES = {4, 6, 7}


def is_fst(start: bytes) -> bool:
    """Whether a file with these first bytes is FST. Icarus writes it under whatever name `$dumpfile` gives."""
    return start.startswith((_BLOCK.pack(_HEADER, _HEADER_LENGTH), bytes([_PACKED_WHOLE, 0, 0, 0])))


def vcd_pieces(path: FileName) -> Iterator[bytes]:
    """The file as VCD text, which is never stored."""
    command = [_converter("fst2vcd", f"read {path}"), "-f", os.path.abspath(path)]
    damaged = InputError(f"{path}: the FST file is damaged or cut short; did the simulator close it?")
    if os.fspath(path).lower().endswith(".gz") or not os.path.isfile(path):
        raise InputError(f"{path}: FST is read only from a plain file, not from gzip or a pipe")
    if not _is_whole(path):
        raise damaged
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as tool:
        assert tool.stdout
        try:
            while piece := tool.stdout.read(_PIECE):
                yield piece
            if tool.wait():
                raise damaged
        finally:
            tool.kill()


def check_writer(path: FileName) -> None:
    _converter("vcd2fst", f"write {path}")


def convert(draft: Draft) -> None:
    """Turn a draft that holds a finished VCD into FST."""
    converter = _converter("vcd2fst", f"write {draft.path}")
    with writing(draft.path), tempfile.TemporaryDirectory(prefix="gatec-") as folder:
        draft.file.flush()
        made = os.path.join(folder, "waveform.fst")
        with open(draft.name, "rb") as text:
            done = subprocess.run([converter, "-v", "-", "-f", made], stdin=text, capture_output=True, check=False)
        if done.returncode or not os.path.exists(made) or not _is_whole(made):  # it does not notice a full disk
            raise RunError(
                f"cannot write {draft.path}: vcd2fst failed; is there room in {tempfile.gettempdir()}? "
                "TMPDIR chooses that folder"
            )
        draft.file.seek(0)
        draft.file.truncate()
        with open(made, "rb") as file:
            shutil.copyfileobj(file, draft.file)


def _converter(name: str, purpose: str) -> str:
    found = shutil.which(name)
    if not found:
        raise InputError(f"cannot {purpose}: FST needs GTKWave's {name} on the PATH; install gtkwave, or use VCD")
    return found


def _is_whole(path: FileName) -> bool:
    """Whether the blocks fill the file, with the names among them, which are written last."""
    kinds = set()
    with reading(path), open(path, "rb") as file:
        place, size = 0, os.fstat(file.fileno()).st_size
        while place + _BLOCK.size <= size:
            kind, length = _BLOCK.unpack(os.pread(file.fileno(), _BLOCK.size, place))
            if length < _BLOCK.size - 1:
                return False
            kinds.add(kind)
            place += 1 + length
    return place == size and bool(kinds & {*_HIERARCHIES, _PACKED_WHOLE})
