"""The CPU targets, as data."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    name: str
    tile_words: int
    """The 64-bit words in a vector."""
    registers: int
    ternary: bool
    """Whether one instruction gives any function of three inputs. Otherwise there are AND, OR, AND-NOT and XOR."""
    chunk_operations: int
    engine_flags: tuple[str, ...]


TARGETS = {
    target.name: target
    for target in (
        Target("avx512", 8, 32, ternary=True, chunk_operations=1500, engine_flags=("-mavx512f", "-mavx512dq")),
        Target("avx2", 4, 16, ternary=False, chunk_operations=2400, engine_flags=("-mavx2",)),
        Target("portable", 2, 16, ternary=False, chunk_operations=300, engine_flags=()),
    )
}
