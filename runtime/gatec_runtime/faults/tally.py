"""What a campaign has found so far, and the checkpoint that keeps it."""

from __future__ import annotations

import io
import time
import zipfile
from pathlib import Path

import numpy as np

from gatec_runtime.errors import InputError
from gatec_runtime.faults.batch import Findings
from gatec_runtime.faults.lanes import NEVER
from gatec_runtime.faults.models import Numbers
from gatec_runtime.support.files import write_file, writing
from gatec_runtime.support.guard import log

FORMAT = 1
"""The checkpoint is an `.npz` file of this, the campaign's identity, the seconds so far and `Tally.table`."""

_FILE = "faults.npz"
_RECORD = np.dtype(
    [
        ("next_dataset", "i4"),  # those before it have been tried
        ("dataset", "i4"),  # that detects it
        ("cycle", "i8"),
        ("alarm_cycle", "i8"),
        ("is_late", "?"),
        ("is_activated", "?"),
    ]
)


class Tally:
    """`table` has a record for each fault that is simulated."""

    def __init__(self, faults: int, first_dataset: int, identity: str) -> None:
        self.table = np.full(faults, np.array((first_dataset, -1, NEVER, NEVER, False, False), _RECORD))
        self._identity, self._started = identity, time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    def note(self, faults: Numbers, datasets: range, found: Findings) -> None:
        """The first data set that detects a fault gives its record. Until then, the first alarm stands."""
        records, rows = self.table[faults], np.arange(len(faults))
        is_detected, has_alarm = found.cycle.min(axis=1) < NEVER, found.alarm_cycle.min(axis=1) < NEVER
        column = np.where(is_detected[:, None], found.cycle < NEVER, found.alarm_cycle < NEVER).argmax(axis=1)
        takes_alarm = is_detected | (has_alarm & (records["alarm_cycle"] == NEVER))
        records["alarm_cycle"][takes_alarm] = found.alarm_cycle[rows, column][takes_alarm]
        records["cycle"], records["is_late"] = found.cycle[rows, column], found.is_late[rows, column]
        records["dataset"] = np.where(is_detected, datasets.start + column, -1)
        records["next_dataset"] = datasets.stop
        self.table[faults] = records

    def save(self, folder: Path) -> None:
        data = io.BytesIO()
        np.savez(data, format=FORMAT, identity=self._identity, seconds=self.seconds, table=self.table)
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
        write_file(folder / _FILE, data.getvalue())

    def restore(self, folder: Path) -> None:
        try:
            with np.load(folder / _FILE) as saved:
                version, identity, seconds, table = (saved[key] for key in ("format", "identity", "seconds", "table"))
        except FileNotFoundError:
            return
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            log.warning("the checkpoint %s is damaged; starting over", folder / _FILE)
            return
        if version != FORMAT:
            raise InputError(f"{folder / _FILE} has format version {version}, and this gatec reads version {FORMAT}")
        if identity != self._identity:
            raise InputError(
                f"the checkpoint in {folder} is of a campaign with another bundle, other inputs or other faults; "
                "repeat that campaign's command, or start over in another folder"
            )
        self.table, self._started = table, self._started - float(seconds)
        log.info("resuming from %s", folder / _FILE)
