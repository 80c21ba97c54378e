"""What a run found, for programs (the JSON report and JUnit) and for people (the summary)."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from gatec_runtime.bundle.plan import UNKNOWN
from gatec_runtime.inputs.scenario import Scenario
from gatec_runtime.results.verdicts import NONE, UNKNOWN_WORD, Verdicts
from gatec_runtime.support.names import counted, listed
from gatec_runtime.support.values import to_int
from gatec_runtime.workers.placement import Seat

FORMAT = 1

_WHOLE_TABLE = 40
_MISMATCHES_SHOWN = 10
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


@dataclass(frozen=True)
class Mismatch:
    cycle: int
    port: str
    expected: str
    seen: str
    mask: str | None
    unknown: str | None = None
    """The bits that are compared and are unknown. `seen` is then `x`."""

    def entry(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "unknown" or value}

    def __str__(self) -> str:
        mask = f" under the mask {self.mask}" if self.mask else ""
        return (
            f"port {self.port}: expected {self.expected}{mask}, got {self.seen}"
            + f" in the bits {self.unknown}" * bool(self.unknown)
        )


@dataclass(frozen=True)
class Difference:
    """The first that `--compare-nets` found."""

    cycle: int
    net: str
    driver: str | None
    source: str | None
    unknown_at: tuple[int, ...] | None = None
    """The net's block, instance and number, if it differs by being unknown."""

    def entry(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "unknown_at"}


@dataclass(frozen=True)
class Result:
    """One data set's."""

    dataset: int
    name: str
    status: str
    cycle: int
    """In which it ended; without `--until` or `--tohost`, that of its first mismatch or else the last."""
    reason: str = ""
    mismatch: Mismatch | None = None
    differing_cycles: int | None = None
    differing_ports: list[str] | None = None
    unknown_sources: list[str] | None = None
    unknown_bits: tuple[str | None, int] | None = None
    """The output whose unknown bits failed it, or None for `--tohost`; and those bits."""
    first_difference: Difference | None = None

    @property
    def wrong_from(self) -> int | None:
        """The first cycle in which a compared value was wrong."""
        return min((each.cycle for each in (self.mismatch, self.first_difference) if each), default=None)

    def entry(self) -> dict[str, Any]:
        entry = {**vars(self), "mismatch": self.mismatch and self.mismatch.entry(), "unknown_bits": None}
        entry["first_difference"] = self.first_difference and self.first_difference.entry()
        return {key: value for key, value in entry.items() if value not in (None, "")}


class Results:
    """Only the data sets that did not pass cost any time, until all are asked for."""

    def __init__(self, scenario: Scenario, verdicts: Verdicts) -> None:
        self._scenario, self._verdicts = scenario, verdicts
        self.failures = [_failure(scenario, verdicts, row) for row in verdicts.failures().tolist()]

    def add_differences(self, found: Mapping[int, Difference]) -> None:
        """A difference in an inner net fails a data set as a mismatch does."""
        scenario, failed, lengths = (
            self._scenario,
            {each.dataset: each for each in self.failures},
            self._verdicts.lengths(),
        )
        for dataset, first in found.items():
            cycle = int(lengths[dataset - scenario.datasets.start]) - 1 if scenario.has_endings else first.cycle
            known = failed.get(dataset) or Result(dataset, scenario.name(dataset), "fail", cycle)
            reason = "; ".join(filter(None, [known.reason, f"net {first.net} differs in cycle {first.cycle}"]))
            failed[dataset] = replace(known, status="fail", reason=reason, first_difference=first)
        self.failures = [failed[dataset] for dataset in sorted(failed)]

    def all(self) -> list[Result]:
        failed = {result.dataset: result for result in self.failures}
        ends = zip(self._scenario.datasets, (self._verdicts.lengths() - 1).tolist(), strict=True)
        return [
            failed.get(dataset) or Result(dataset, self._scenario.name(dataset), "pass", end) for dataset, end in ends
        ]

    def entries(self) -> list[dict[str, Any]]:
        datasets, name = self._scenario.datasets, self._scenario.name
        ends = zip(datasets, (self._verdicts.lengths() - 1).tolist(), strict=True)
        entries = [{"dataset": dataset, "name": name(dataset), "status": "pass", "cycle": end} for dataset, end in ends]
        for result in self.failures:
            entries[result.dataset - datasets.start] = result.entry()
        return entries


def _failure(scenario: Scenario, verdicts: Verdicts, row: int) -> Result:
    dataset, end, outputs = scenario.datasets[row], int(verdicts.end[row]), scenario.plan.outputs
    name, last = scenario.name(dataset), scenario.cycles - 1 if end == NONE else end
    if verdicts.mismatch_cycle[row] != NONE:
        mismatch = _mismatch(scenario, verdicts, row)
        cycle = last if scenario.has_endings else mismatch.cycle
        ports = list(
            dict.fromkeys(_own_name(scenario, port) for port in compress(scenario.expected, verdicts.wrong_ports[row]))
        )
        return Result(
            dataset,
            name,
            "fail",
            cycle,
            f"mismatch in cycle {mismatch.cycle}, {mismatch}",
            mismatch,
            int(verdicts.wrong_cycles[row]) if ports else None,
            ports or None,
            unknown_bits=(mismatch.port, int(mismatch.unknown, 16)) if mismatch.unknown else None,
        )
    if end == NONE:
        watched = [
            *([] if scenario.until is None else [outputs[scenario.until].name]),
            *["tohost"] * bool(scenario.tohost),
        ]
        level = "0 or unknown" if scenario.plan.has_unknowns else "0"
        reason = f"{' and '.join(watched)} stayed {level} for {counted(scenario.cycles, 'cycle')}"
        return Result(dataset, name, "timeout", last, reason)
    if scenario.tohost and verdicts.tohost[row] == UNKNOWN_WORD and scenario.plan.has_unknowns:
        return Result(dataset, name, "fail", last, "tohost has unknown bits", unknown_bits=(None, 0))
    if scenario.tohost and (word := int(verdicts.tohost[row])) != 1:
        code = f" (exit code {word >> 1})" if word % 2 else ""
        return Result(dataset, name, "fail", last, f"tohost is {word:#x}{code}, not 0x1")
    port = int(verdicts.failed_port[row])
    seen, wanted = to_int(verdicts.failed_value[row]), to_int(scenario.passing[port])
    if scenario.plan.tells_unknowns(port):
        own = _own_name(scenario, port)
        return Result(dataset, name, "fail", last, f"{own} is x in the bits {seen:#x}", unknown_bits=(own, seen))
    return Result(dataset, name, "fail", last, f"{outputs[port].name} is {seen:#x}, not {wanted:#x}")


def _own_name(scenario: Scenario, port: int) -> str:
    name = scenario.plan.outputs[port].name
    return name.removesuffix(UNKNOWN) if scenario.plan.tells_unknowns(port) else name


def _mismatch(scenario: Scenario, verdicts: Verdicts, row: int) -> Mismatch:
    cycle, port = int(verdicts.mismatch_cycle[row]), int(verdicts.mismatch_port[row])
    name = _own_name(scenario, port)
    own = next(number for number in scenario.expected if scenario.plan.outputs[number].name == name)
    expected = scenario.expected[own].window(scenario.datasets[row : row + 1], range(cycle, cycle + 1))
    output = scenario.plan.outputs[port]
    every_bit = (1 << output.width) - 1
    mask = every_bit if expected.mask is None else to_int(expected.mask)
    seen = to_int(verdicts.mismatch_value[row]) & every_bit
    shown = (cycle, name, hex(to_int(expected.values)))
    if own != port:
        return Mismatch(*shown, "x", None if mask == every_bit else hex(mask), hex(seen & mask))
    return Mismatch(*shown, hex(seen), None if mask == every_bit else hex(mask))


def describe_run(scenario: Scenario, seats: Sequence[Seat], at_once: int) -> dict[str, Any]:
    """The part of the report that is known before the run."""
    return {
        "format": FORMAT,
        "top": scenario.plan.top,
        "gates": scenario.plan.gates,
        "datasets": len(scenario.datasets),
        "first_dataset": scenario.datasets.start,
        "datasets_at_once": at_once,
        "cycles": scenario.cycles,
        "parts": len(scenario.plan.parts),
        "copies": seats[-1].copy + 1,
        "device": "cuda" if seats[0].gpu else "cpu",
        "device_name": ", ".join(dict.fromkeys(seat.device_name for seat in seats)),
        "devices": list({seat.device_key: seat.device_name for seat in seats}.values()),
        "target": ", ".join(dict.fromkeys(seat.target for seat in seats)),
        "threads": seats[0].threads,
    }


def describe_checks(scenario: Scenario, results: Results, compared_bits: int, listing: bool) -> dict[str, Any]:
    """`listing` asks for an entry for each data set."""
    checks: dict[str, Any] = {}
    total, failures = len(scenario.datasets), results.failures
    if scenario.expected:
        wrong = sum(each.wrong_from is not None for each in failures)
        checks |= {"matching": total - wrong, "compared_bits": compared_bits}
    if scenario.expected or scenario.has_endings:
        counts = Counter(result.status for result in failures)
        checks |= {"passed": total - len(failures), "failed": counts["fail"], "timed_out": counts["timeout"]}
        if listing:
            checks["results"] = results.entries()
    return checks


def size_line(report: dict[str, Any]) -> str:
    copies = f", {counted(report['copies'], 'copy')}" if report["copies"] > 1 else ""
    return (
        f"{counted(report['gates'], 'gate')}, {counted(report['datasets'], 'data set')}, "
        f"{counted(report['cycles'], 'cycle')}, {counted(report['parts'], 'part')}{copies} "
        f"on {report['device_name']} ({report['target']})"
    )


def speed_line(report: dict[str, Any]) -> str:
    rate = report["evaluations_per_second"]
    scale, prefix = next(
        pair for pair in ((1e12, "T "), (1e9, "G "), (1e6, "M "), (1e3, "k "), (0, "")) if rate >= pair[0]
    )
    seconds = f"{report['seconds']:,.{3 if report['seconds'] < 10 else 1}f}"
    return f"{size_line(report)}: {seconds} s, {rate / (scale or 1):,.1f} {prefix}evaluations a second"


def first_failure(results: Results) -> Result | None:
    """The one to look at first: the earliest mismatch, or else the first that failed, or else a time-out."""
    return min(
        results.failures, key=lambda r: (np.inf if r.wrong_from is None else r.wrong_from, r.status), default=None
    )


def failure_lines(scenario: Scenario, results: Results) -> Iterator[str]:
    wrong = sorted(((r.mismatch.cycle, r) for r in results.failures if r.mismatch), key=lambda item: item[0])
    for cycle, result in wrong[:_MISMATCHES_SHOWN]:
        name = f" ({_plain(result.name)})" if scenario.names else ""
        yield f"mismatch in cycle {cycle}, data set {result.dataset}{name}, {result.mismatch}"
    if len(wrong) > _MISMATCHES_SHOWN:
        yield f"and {counted(len(wrong) - _MISMATCHES_SHOWN, 'more data set')}; --report lists them all"
    if scenario.has_endings:
        yield from _table(results.all() if len(scenario.datasets) <= _WHOLE_TABLE else results.failures)


def extent_lines(results: Results) -> Iterator[str]:
    """How far the mismatches reach."""
    wrong = [result for result in results.failures if result.differing_ports]
    if wrong:
        ports = list(dict.fromkeys(port for result in wrong for port in result.differing_ports or ()))
        among = f" in {counted(len(wrong), 'data set')}" if len(wrong) > 1 else ""
        cycles = counted(sum(result.differing_cycles or 0 for result in wrong), "cycle")
        yield f"{cycles} differed{among}, on {counted(len(ports), 'port')}: {listed(ports, 50)}"


def total_lines(report: dict[str, Any], has_endings: bool) -> Iterator[str]:
    total = report["datasets"]
    if "matching" in report:
        yield f"{report['matching']} of {total} exact ({counted(report['compared_bits'], 'bit')} compared)"
    if has_endings:
        yield f"{report['passed']} of {total} passed, {report['failed']} failed, {report['timed_out']} timed out"


def _table(results: Sequence[Result]) -> Iterator[str]:
    rows = [("data set", "name", "status", "cycle", "")] if results else []
    rows += [(str(r.dataset), _plain(r.name), r.status, str(r.cycle), r.reason) for r in results]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (f"{text:{side}{width}}" for text, side, width in zip(row, "><<><", widths, strict=True))
        yield "  ".join(cells).rstrip()


def _plain(name: str) -> str:
    """A file's name may hold anything, a terminal's control codes included."""
    return name if name.isprintable() else ascii(name)


def junit(top: str, results: Sequence[Result], seconds: float) -> bytes:
    from xml.etree import ElementTree

    def add(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
        texts = {key: _NOT_XML.sub("\ufffd", str(value)) for key, value in attributes.items()}
        return ElementTree.SubElement(parent, tag, texts)

    totals = {"tests": len(results), "failures": sum(r.status != "pass" for r in results), "errors": 0}
    root = ElementTree.Element("testsuites", {key: str(value) for key, value in totals.items()})
    suite = add(root, "testsuite", name=top, **totals, skipped=0, time=f"{seconds:.3f}")
    uses = Counter(result.name for result in results)
    for result in results:
        name = result.name if uses[result.name] == 1 else f"{result.name} (data set {result.dataset})"
        case = add(suite, "testcase", classname=top, name=name, time=f"{seconds / len(results):.6f}")
        if result.status != "pass":
            failure = add(case, "failure", type=result.status, message=result.reason)
            failure.text = f"data set {result.dataset}, cycle {result.cycle}: {failure.get('message')}"
            if result.unknown_sources:
                failure.text += _NOT_XML.sub("\ufffd", f"; the unknown began at {listed(result.unknown_sources)}")
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True) + b"\n"
