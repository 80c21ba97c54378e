"""The errors that users are meant to see. Any other exception is a fault in gatec."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class GatecError(Exception):
    """A failure whose message names the cause and, where there is one, the remedy."""

    exit_status = 3


class InputError(GatecError):
    """Bad input or usage."""

    exit_status = 2


class RunError(GatecError):
    """A device, a worker, a tool, the memory or the disk failed."""


def nearest(name: str, candidates: Iterable[str]) -> str:
    """A suggestion to append to a message about a mistyped name; empty if nothing is close."""
    by_lower_case = {candidate.lower(): candidate for candidate in candidates}
    close = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return f"; did you mean '{by_lower_case[close[0]]}'?" if close else ""
