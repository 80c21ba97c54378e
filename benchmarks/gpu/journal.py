"""A pytest plugin that writes a line of JSON for each event as it happens, and leaves out the tests already begun."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

JOURNAL = "journal.jsonl"


def read(folder: Path) -> dict[str, dict[str, str]]:
    """The latest that is known of each test: its `outcome`, and any `output`."""
    file = folder / JOURNAL
    lines = file.read_text().split("\n")[:-1] if file.exists() else []  # the last may be half written
    return dict(map(json.loads, lines))


def _note(test: str, outcome: str, **more: str) -> None:
    with open(JOURNAL, "a") as file:
        file.write(json.dumps([test.partition("::")[2], {"outcome": outcome, **more}]) + "\n")


def pytest_collection_finish(session: Any) -> None:
    known = read(Path())
    begun = {test for test in known if known[test]["outcome"] != "not run"}
    session.items[:] = [item for item in session.items if item.nodeid.partition("::")[2] not in begun]
    for item in session.items:
        _note(item.nodeid, "not run")


def pytest_runtest_logstart(nodeid: str) -> None:
    _note(nodeid, "did not end")


def pytest_runtest_logreport(report: Any) -> None:
    if not report.passed:
        _note(report.nodeid, report.outcome, output=(report.longreprtext + report.capstderr)[-2000:])
    elif report.when == "call":
        _note(report.nodeid, "passed")
