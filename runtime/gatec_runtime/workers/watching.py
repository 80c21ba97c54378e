"""`Latching` and `Recording` for a whole chip, with data sets, instances and ports under their own numbers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.engines.engine import Endings, Until, WatchedWord
from gatec_runtime.support.values import Words
from gatec_runtime.workers.loaded import LoadedChip
from gatec_runtime.workers.worker import Request, Worker


@dataclass(frozen=True, eq=False)
class Word:
    """A `WatchedWord` for all the data sets that are loaded."""

    block: int
    memory: int
    instance: int
    first_row: NDArray[np.int64]
    mask: Words


class Watching:
    def __init__(self, chip: LoadedChip) -> None:
        self._chip = chip
        self._latching: list[int] = []

    def parts_of(self, ports: Sequence[int], word: Word | None) -> set[int]:
        parts = {number for number, part in enumerate(self._chip.plan.parts) if np.isin(ports, part.output_ports).any()}
        return parts | {self._home(word)[0]} if word else parts

    def watch_endings(
        self, port: int | None, word: Word | None, kept: tuple[int, ...], running: NDArray[np.bool_], may_stop: bool
    ) -> bool:
        """All of these lie in one part."""
        (part,) = self.parts_of([] if port is None else [port], word)
        requests: dict[int, Request] = {}
        for copy, share in self._chip.shares.items():
            rows = self._chip.rows(share)
            own = word and WatchedWord(*self._home(word)[1:], word.first_row[rows], word.mask[rows])
            until = Until(port, own, kept, running[rows], may_stop)
            requests[self._chip.index(copy, part)] = (Worker.watch_endings, until)
        self._latching = list(requests)
        return all(self._chip.call(requests).values())

    def endings(self) -> Endings:
        replies = self._chip.call(dict.fromkeys(self._latching, (Worker.endings,)))
        each = [replies[index] for index in self._latching]
        if len(each) == 1:
            return each[0]
        kept = {port: np.concatenate([one.kept[port] for one in each]) for port in each[0].kept}
        word = None if each[0].word is None else np.concatenate([one.word for one in each])
        return Endings(np.concatenate([one.cycle for one in each]), kept, word)

    def read_word(self, word: Word) -> Words:
        rows, instances = np.empty_like(word.mask), np.array([word.instance], np.int32)
        for first in set(word.first_row.tolist()):
            own = word.first_row == first
            span = range(first, first + rows.shape[1])
            rows[own] = self._chip.read_memory(word.block, word.memory, instances, span)[0, own]
        return rows

    def _home(self, word: Word) -> tuple[int, int, int, int]:
        """A part, and in it a group, a memory and a place."""
        ((holding, number),) = self._chip.memory_holdings(word.block, word.memory, np.array([word.instance], np.int32))
        return holding.part, holding.number, number, int(holding.places[0])
