"""Result files that appear whole or not at all.

A draft has no name until it is committed, so even a killed run leaves nothing behind.
"""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, cast

from gatec_runtime.errors import InputError, RunError
from gatec_runtime.support.names import in_bytes, listed

FileName = str | os.PathLike[str]

_NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EMFILE, errno.ENFILE}


def write_file(path: FileName, data: bytes) -> None:
    with contextlib.closing(Draft(path)) as draft:
        draft.write(data)
        draft.commit()


def reserve(file: int, size: int, name: FileName) -> None:
    """Take the disk space now. A mapped file that meets a full disk later would crash the process."""
    with writing(name):
        disk = os.fstatvfs(file)
        free = disk.f_bavail * disk.f_frsize
        if disk.f_blocks and size > free:
            raise RunError(
                f"cannot write {name}: it needs {in_bytes(size)}, and the disk has space for {in_bytes(free)}"
            )
        os.posix_fallocate(file, 0, size)


@contextlib.contextmanager
def writing(name: FileName) -> Iterator[None]:
    """Name the file in any failure to write it."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        kind = RunError if error.errno in _NO_ROOM else InputError
        raise kind(f"cannot write {name}: {error.strerror}") from error


@contextlib.contextmanager
def reading(name: FileName) -> Iterator[None]:
    """Name the file in any failure to read it."""
    try:
        yield
    except OSError as error:
        kind = RunError if error.errno == errno.ENOMEM else InputError
        raise kind(f"cannot read {name}: {error.strerror or error}") from error


class Draft:
    """A file that takes the place of `path` when it is committed. Making one proves that `path` can be written."""

    def __init__(self, path: FileName) -> None:
        self.path = path
        self._target = Path(os.path.realpath(path))
        self._spare = _spare_name(self._target)
        with writing(path):
            if os.path.isdir(path) or os.fspath(path).endswith("/"):
                raise InputError(f"cannot write {path}: it is a folder; name a file")
            if os.path.exists(path) and not os.access(path, os.W_OK):
                raise InputError(f"cannot write {path}: it is read-only")
            # A device or a pipe must be written into, never replaced.
            self._is_stream = os.path.exists(path) and (not os.path.isfile(path) or _is_descriptor(path))
            self.file = self._open()

    def _open(self) -> BinaryIO:
        if self._is_stream:
            return cast(BinaryIO, tempfile.TemporaryFile())
        try:
            return open(os.open(self._target.parent, os.O_TMPFILE | os.O_RDWR, 0o666), "w+b")
        except OSError:  # not every file system has nameless files
            _remove_abandoned(self._target)
            return open(self._spare, "w+b")

    @property
    def name(self) -> str:
        """A path by which this process can open the draft again."""
        return f"/proc/self/fd/{self.file.fileno()}"

    def write(self, data: bytes) -> None:
        self.writelines([data])

    def writelines(self, lines: Iterable[bytes]) -> None:
        with writing(self.path):
            self.file.writelines(lines)
            self.file.flush()

    def commit(self) -> None:
        with writing(self.path):
            self.file.flush()
            if self._is_stream:
                self.file.seek(0)
                with open(self.path, "ab") as stream:
                    shutil.copyfileobj(self.file, stream)
                return
            if not os.fstat(self.file.fileno()).st_nlink:
                self._spare.unlink(missing_ok=True)
                # Giving a folder makes Python use linkat, which alone follows the link in /proc.
                os.link(self.name, self._spare, src_dir_fd=self.file.fileno())
            os.replace(self._spare, self._target)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.file.close()
        with contextlib.suppress(OSError):
            self._spare.unlink()


class FolderDraft:
    """The same for a folder that will hold the files `names`. It replaces only a folder that holds no others."""

    def __init__(self, path: FileName, names: Collection[str]) -> None:
        self.path = path
        self._target = Path(os.path.realpath(path))
        self.folder = _spare_name(self._target)
        with writing(path):
            others = sorted(set(os.listdir(path)).difference(names)) if os.path.exists(path) else []
            if others:
                raise InputError(f"cannot write {path}: it holds other files ({listed(others, 3)}); name a new folder")
            _remove_abandoned(self._target)
            self.folder.mkdir()

    def commit(self) -> None:
        old = self.folder.with_suffix(".old")
        with writing(self.path):
            if self._target.exists():
                self._target.rename(old)
            self.folder.rename(self._target)
        shutil.rmtree(old, ignore_errors=True)

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def _is_descriptor(path: FileName) -> bool:
    return os.path.abspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))


def _spare_prefix(target: Path) -> str:
    return f".{target.name[:50]}.{os.uname().nodename}."


def _spare_name(target: Path) -> Path:
    return target.parent / f"{_spare_prefix(target)}{os.getpid()}.{os.urandom(3).hex()}.partial"


def _remove_abandoned(target: Path) -> None:
    """Remove the named drafts of `target` that killed runs on this machine left."""
    prefix = _spare_prefix(target)
    for entry in os.scandir(target.parent):
        if not (entry.name.startswith(prefix) and entry.name.endswith(".partial")):
            continue
        process = entry.name.removeprefix(prefix).partition(".")[0]
        if process.isdigit() and not os.path.exists(f"/proc/{process}"):
            with contextlib.suppress(OSError):
                (shutil.rmtree if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)
