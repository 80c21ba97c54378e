"""Put an export in its folder, or compare it with the one that is there."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from gatec.export.model import FIRST_WORDS, MODEL
from gatec_runtime.errors import InputError, RunError


def check_destination(folder: Path) -> None:
    """The folder may hold anything but a model.v of the user's own."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give -o a folder")
    if (model := folder / MODEL).exists() and not _contents(model).startswith(FIRST_WORDS.encode()):
        raise InputError(f"gatec did not write {model}, and will not replace it; give -o another folder")


def write_export(files: Mapping[str, bytes], folder: Path) -> None:
    """Each file is replaced whole, so a running simulation keeps its own. A mix of old and new will not start."""
    check_destination(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".gatec-", dir=folder) as drafts:
            for name, data in files.items():
                Path(drafts, name).write_bytes(data)
            for name in files:
                os.replace(Path(drafts, name), folder / name)
    except OSError as error:
        raise RunError(f"cannot write the export {folder}: {error.strerror}") from error


def stale_files(files: Mapping[str, bytes], folder: Path) -> list[str]:
    return [name for name, data in files.items() if _contents(folder / name) != data]


def _contents(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError:
        return b""
