"""Patterns over names, and the order in which matches are counted."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from gatec_runtime.errors import nearest

SUPPLY_NAME = re.compile(r"[ad]?v(dd|ss|cc|ee|pwr|gnd|nb|pb|nw|pw)\w*!?|[ad]?gnd!?|kapwr", re.IGNORECASE)
"""What power and well pins are called, for sources that do not mark them."""

_DIGITS = re.compile(r"([0-9]+)")
_MOST_COMPARED = 2000


def natural_key(name: str) -> list[str | int]:
    """Sorts `[2]` before `[10]`."""
    return [int(piece) if index % 2 else piece for index, piece in enumerate(_DIGITS.split(name))]


def matcher(pattern: str) -> Callable[[str], object]:
    """A test of whether a name matches. `*` matches any text, and all else is plain."""
    first, *rest = map(re.escape, pattern.split("*"))
    if rest:  # atomic groups keep a pattern with many stars from backtracking for ever
        first += "".join(f"(?>.*?{piece})" for piece in rest[:-1]) + f".*{rest[-1]}"
    return re.compile(first, re.DOTALL).fullmatch


def matching(pattern: str, names: Sequence[str]) -> list[int]:
    """The places of the names that match, in natural order."""
    matches = matcher(pattern)
    found = [index for index, name in enumerate(names) if matches(name)]
    return sorted(found, key=lambda index: natural_key(names[index]))


def hint(name: str, names: Sequence[str], kind: str) -> str:
    """What to append to a message about a name that is not among `names`, which are the design's `kind`."""
    if not names:
        return f"; the design has no {kind}"
    inner = [candidate for candidate in names if candidate.endswith(f".{name}")]
    if inner:
        return f"; did you mean '{inner[0] if len(inner) == 1 else f'*.{name}'}'?"
    spread = names[:: len(names) // _MOST_COMPARED + 1]
    return nearest(name, [*names[:_MOST_COMPARED], *spread]) or f"; the {kind} are {listed(names)}"


def listed(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(f"'{name}'" for name in names[:most]) + more


def counted(count: int, thing: str) -> str:
    """As in "1 cycle" and "2,000 copies"."""
    plural = f"{thing[:-1]}ies" if thing.endswith("y") else f"{thing}s"
    return f"{count:,} {thing if count == 1 else plural}"


def in_bytes(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"
