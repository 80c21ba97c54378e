"""A campaign's findings as rows, as a report and as a summary."""

from __future__ import annotations

import csv
import io
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.faults.choice import Choice
from gatec_runtime.faults.lanes import NEVER
from gatec_runtime.support.names import counted, natural_key

FORMAT = 1
CLASSES = ("DD", "DU", "SD", "SU")

_Z = 1.959964  # of a two-sided 95% interval
_MOST_PLACES = 8
_POINTS = 200


@dataclass(frozen=True, eq=False)
class Grades:
    choice: Choice
    table: NDArray[np.void]
    """As in `Tally`."""
    has_alarms: bool

    @cached_property
    def records(self) -> NDArray[np.void]:
        """For every fault, equivalent ones too."""
        return self.table[self.choice.leader_of]

    @cached_property
    def is_detected(self) -> NDArray[np.bool_]:
        return self.records["cycle"] < NEVER

    @property
    def columns(self) -> list[str]:
        return ["site", "fault", "status", "dataset", "cycle", *["alarm_cycle", "class"] * self.has_alarms]

    def rows(self) -> Iterator[dict[str, Any]]:
        model, faults, columns = self.choice.model, self.choice.faults, self.columns
        for site, kind, record, which in zip(faults.site, faults.kind, self.records, self.classes(), strict=True):
            _, dataset, cycle, alarm_cycle, _, _ = record.item()
            found = ("detected", dataset, cycle) if cycle < NEVER else ("undetected", None, None)
            alarm = alarm_cycle if alarm_cycle < NEVER else None
            cells = (model.describe(int(site))[0], model.spell(int(kind)), *found, alarm, CLASSES[which])
            yield dict(zip(columns, cells, strict=False))

    def csv_lines(self) -> Iterator[bytes]:
        line = io.StringIO()
        writer = csv.DictWriter(line, self.columns, lineterminator="\n")
        writer.writeheader()
        for row in self.rows():
            writer.writerow(row)
            if line.tell() > io.DEFAULT_BUFFER_SIZE:
                yield line.getvalue().encode(errors="surrogateescape")
                line.truncate(line.seek(0))
        yield line.getvalue().encode(errors="surrogateescape")

    def report(self) -> dict[str, Any]:
        count, detected = len(self.records), int(self.is_detected.sum())
        facts: dict[str, Any] = {
            "model": self.choice.model.name,
            "faults": count,
            "detected": detected,
            "coverage": detected / count if count else None,
            "collapsed": len(self.table),
            "collapsed_detected": int((self.table["cycle"] < NEVER).sum()),
            "never_activated": int((~self.records["is_activated"] & ~self.is_detected).sum()),
            "never_ended": int(self.records["is_late"].sum()),
            "population": self.choice.population,
        }
        if self.choice.is_sample and count:
            facts["interval"] = _wilson(detected, count, self.choice.population)
        if self.has_alarms:
            facts["classes"] = dict(zip(CLASSES, np.bincount(self.classes(), minlength=4).tolist(), strict=True))
        return facts | {"instances": self._by_instance()}

    def curve(self, cycles: int, datasets: range) -> list[tuple[int, float]]:
        """The coverage after some numbers of cycles, with the data sets end to end."""
        found = self.records[self.is_detected]
        times = np.sort((found["dataset"] - datasets.start) * float(cycles) + found["cycle"] + 1)
        ends = np.unique(np.geomspace(1, max(2, times.max(initial=0)), _POINTS).round())
        shares = np.searchsorted(times, ends, side="right") / max(1, len(self.records))
        return list(zip(map(int, ends), shares.tolist(), strict=True))

    def classes(self) -> NDArray[np.intp]:
        return 2 * ~self.is_detected + (self.records["alarm_cycle"] == NEVER)

    def _by_instance(self) -> list[dict[str, Any]]:
        """Each counts only what lies directly in it."""
        sites, of_fault = np.unique(self.choice.faults.site, return_inverse=True)
        tried, detected = Counter[str](), Counter[str]()
        counts = zip(np.bincount(of_fault).tolist(), np.bincount(of_fault, self.is_detected).tolist(), strict=True)
        for site, (all_here, detected_here) in zip(sites.tolist(), counts, strict=True):
            path = self.choice.model.describe(site)[1]
            tried[path] += all_here
            detected[path] += int(detected_here)
        return [
            {"path": path, "faults": tried[path], "detected": detected[path]} for path in sorted(tried, key=natural_key)
        ]


def _wilson(detected: int, count: int, population: int) -> list[float]:
    """Wilson's interval, for a sample that was drawn without replacement."""
    share, spread = detected / count, _Z**2 / count * (population - count) / (population - 1)
    half = math.sqrt(spread * share * (1 - share) + spread**2 / 4)
    return [min(1.0, max(0.0, (share + spread / 2 + sign * half) / (1 + spread))) for sign in (-1, 1)]


def summary_lines(report: dict[str, Any]) -> Iterator[str]:
    yield from _worst_places(report)
    if report["never_activated"]:
        yield f"{counted(report['never_activated'], 'undetected fault')} never activated: no site took the other value"
    if report["never_ended"]:
        yield f"{counted(report['never_ended'], 'faulty run')} never ended, or not by the good run's end: detected"
    if classes := report.get("classes"):
        dangerous = classes["DD"] + classes["DU"]
        diagnosed = f"; the alarms diagnose {_percent(classes['DD'], dangerous)} of the dangerous" * bool(dangerous)
        yield ", ".join(f"{count:,} {name}" for name, count in classes.items()) + diagnosed
    if interval := report.get("interval"):
        low, high = interval
        yield f"a sample from {report['population']:,} faults, whose coverage is {low:.1%} to {high:.1%} (95% sure)"
    size = f"{counted(report['datasets'], 'data set')} of {counted(report['cycles'], 'cycle')}"
    yield f"{report['top']}: {size}, on {report['device_name']}, in {report['seconds']:,.2f} s"
    collapsed = f"; collapsed, {report['collapsed_detected']:,} of {report['collapsed']:,}" * (
        report["model"] != "flip"
    )
    total = f"{report['detected']:,} of {counted(report['faults'], report['model'] + ' fault')} detected"
    yield f"{total} ({_percent(report['detected'], report['faults'])}){collapsed}"


def _worst_places(report: dict[str, Any]) -> Iterator[str]:
    places = sorted(report["instances"], key=lambda each: each["detected"] - each["faults"])[:_MOST_PLACES]
    if len(report["instances"]) > 1 and report["detected"] < report["faults"]:
        yield "undetected  coverage  instance"
        for each in places:
            if missed := each["faults"] - each["detected"]:
                yield f"{missed:10,}  {_percent(each['detected'], each['faults']):>8}  {each['path'] or report['top']}"


def _percent(some: int, total: int) -> str:
    """Rounded down, so that only all is 100%."""
    return f"{1000 * some // max(total, 1) / 10:.1f}%"
