"""Put a bundle in its folder all at once, or compare it with the one that is there."""

from __future__ import annotations

import ctypes
import fcntl
import glob
import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from gatec.bundle.assemble import LAUNCHER
from gatec_runtime.bundle import MANIFEST
from gatec_runtime.errors import InputError, RunError

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def manifest_in(folder: Path) -> dict[str, Any] | None:
    """The manifest, if this folder is a bundle of any version. Other tools write files of that name too."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError, RecursionError):
        return None
    ours = isinstance(manifest, dict) and {"format", "gatec"} <= manifest.keys()
    return manifest if ours and isinstance(manifest.get("files"), dict) else None


def check_destination(folder: Path) -> None:
    """Refuse a folder that holds something and is not a bundle."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give -o a new folder, an empty one or an earlier bundle")
    if folder.exists() and any(folder.iterdir()) and manifest_in(folder) is None:
        raise InputError(
            f"{folder} is not a bundle, and gatec will not replace it; give -o a new folder, or delete this one"
        )
    parent = next(parent for parent in folder.resolve().parents if parent.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise InputError(f"cannot write {folder}: {parent} is not a writable folder")


def write_bundle(files: Mapping[str, bytes], folder: Path) -> None:
    """However this ends, the folder holds the old bundle or the new one, whole. Files of the user's own stay."""
    check_destination(folder)
    folder = folder.resolve()
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with _scratch_beside(folder) as scratch:
            draft = Path(scratch, "bundle")
            draft.mkdir()
            _carry_over(folder, draft, files)
            for name, data in files.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_bytes(data)
            (draft / LAUNCHER).chmod(draft.stat().st_mode & 0o777)
            inside = Path.cwd().is_relative_to(folder) and Path.cwd()
            _swap(draft, folder)
            if inside and inside.is_dir():
                os.chdir(inside)
    except OSError as error:
        raise RunError(f"cannot write the bundle {folder}: {error.strerror}") from error


def differences(files: Mapping[str, bytes], folder: Path) -> list[str]:
    """What is not as it should be, a line for each file, and one for all of the runtime."""
    lines = []
    for name, data in sorted(files.items()):
        if not (folder / name).is_file():
            lines.append(f"{name} is missing")
        elif (folder / name).read_bytes() != data:
            lines.append(f"{name} differs")
    listed = (manifest_in(folder) or {}).get("files", {})
    lines += [f"{name} is left over" for name in listed if name not in files]
    others = [line for line in lines if not line.startswith("gatec_runtime/")]
    return lines if len(lines) - len(others) < 2 else ["gatec_runtime/ is that of another version of gatec", *others]


@contextmanager
def _scratch_beside(folder: Path) -> Iterator[str]:
    """Its maker holds a lock on it, so one that is not locked was left by a compile that was killed."""
    prefix = f".{folder.name}.draft-"
    for left in folder.parent.glob(glob.escape(prefix) + "*"):
        if "." not in left.name.removeprefix(prefix):
            with suppress(OSError), _locked(left):
                if os.listdir(left) == ["bundle"]:  # an empty one may not have been locked yet
                    shutil.rmtree(left)
    with ExitStack() as locks, tempfile.TemporaryDirectory(prefix=prefix, dir=folder.parent) as scratch:
        with suppress(OSError):  # not every file system has locks
            locks.enter_context(_locked(Path(scratch), wait=True))
        yield scratch


@contextmanager
def _locked(folder: Path, wait: bool = False) -> Iterator[None]:
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(handle)


def _carry_over(folder: Path, draft: Path, new: Mapping[str, bytes]) -> None:
    """Bring along whatever the old manifest does not list, such as vectors that were saved beside the bundle."""
    generated = {*(manifest_in(folder) or {}).get("files", ()), *new}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != "__pycache__"]
        for path in (Path(parent, name) for name in folders + names):
            name = path.relative_to(folder).as_posix()
            if name in generated or (path.is_dir() and not path.is_symlink()):
                continue
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(path, draft / name, follow_symlinks=False)
            except OSError:
                shutil.copy2(path, draft / name, follow_symlinks=False)


def _swap(draft: Path, folder: Path) -> None:
    if not folder.exists():
        draft.rename(folder)
        return
    exchange = getattr(ctypes.CDLL(None), "renameat2", None)
    if exchange and exchange(_AT_FDCWD, bytes(draft), _AT_FDCWD, bytes(folder), _RENAME_EXCHANGE) == 0:
        return
    # This file system cannot exchange two names. The old bundle waits beside the folder for the moment between.
    old = draft.parent.with_name(f"{draft.parent.name}.old")
    try:
        folder.rename(old)
        draft.rename(folder)
    finally:
        if old.exists():
            old.rename(draft if folder.exists() else folder)
