"""An engine for a part that has models. It wraps a device's engine, to which a call is one more exchange."""

from __future__ import annotations

import copy
import ctypes
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle import Bundle
from gatec_runtime.bundle.plan import Call, Exchange
from gatec_runtime.engines.engine import Burst, Engine, Mismatches, Setup
from gatec_runtime.engines.link import exchanges
from gatec_runtime.engines.models import records
from gatec_runtime.engines.models.group import ModelGroup
from gatec_runtime.errors import RunError
from gatec_runtime.support.values import Words, word_count


class ModelledEngine:
    """An `Engine` of gatec_runtime.engines.engine."""

    def __init__(self, bundle: Bundle, setup: Setup, make_engine: Callable[[Bundle, Setup], Engine]) -> None:
        self._models = {
            number: ModelGroup(bundle, group, setup)
            for number, group in enumerate(bundle.plan.parts[setup.part].groups)
            if bundle.plan.blocks[group.block].model
        }
        self._link = _ModelLink(bundle, setup, self._models)
        self._gates = make_engine(_gates_only(bundle, setup.part), replace(setup, link=self._link))

    def run(self, burst: Burst) -> Mismatches | None:
        self._link.start(burst)
        try:
            return self._gates.run(burst)
        except RunError:
            self._link.raise_failure()
            raise

    def read_state(self, group: int, start: int, stop: int) -> Words:
        if group in self._models:
            return self._models[group].read_state(start, stop)
        return self._gates.read_state(group, start, stop)

    def write_state(self, group: int, start: int, state: Words) -> None:
        if group in self._models:
            self._models[group].write_state(start, state)
        else:
            self._gates.write_state(group, start, state)

    def read_memory(
        self, group: int, memory: int, instances: range, rows: range, datasets: range | None = None
    ) -> Words:
        if group in self._models:
            return self._models[group].read_memory(memory, instances, rows, datasets)
        return self._gates.read_memory(group, memory, instances, rows, datasets)

    def write_memory(self, group: int, memory: int, instances: range, first_row: int, contents: Words) -> None:
        if group in self._models:
            self._models[group].write_memory(memory, instances, first_row, contents)
        else:
            self._gates.write_memory(group, memory, instances, first_row, contents)

    def number_datasets(self, numbers: NDArray[np.int64]) -> None:
        self._link.numbers[:] = numbers

    def close(self) -> None:
        self._gates.close()


def _gates_only(bundle: Bundle, number: int) -> Bundle:
    """The bundle as the device's engine sees it: the part has no groups of models, and exchanges for its calls."""
    plan, part = bundle.plan, bundle.plan.parts[number]
    steps = list(part.steps)
    for exchange, call in reversed(list(enumerate(part.calls, len(exchanges(part))))):
        rows = np.arange(len(call.send), _rows(call), dtype=np.int32)
        steps.insert(call.before_step, Exchange(exchange, _rows(call), call.send, 0, rows, call.first_received))
    groups = tuple(group for group in part.groups if not plan.blocks[group.block].model)
    parts = list(plan.parts)
    parts[number] = replace(part, groups=groups, steps=tuple(steps), calls=())
    seen = copy.copy(bundle)
    seen.plan = replace(plan, parts=tuple(parts))
    return seen


def _rows(call: Call) -> int:
    return (len(call.input_bits) + len(call.output_bits)) * len(call.instances)


class _ModelLink:
    """A `Link` whose exchanges, after those between the parts, are the calls."""

    def __init__(self, bundle: Bundle, setup: Setup, models: Mapping[int, ModelGroup]) -> None:
        part = bundle.plan.parts[setup.part]
        self._parts = setup.link
        self._calls = part.calls
        self._first_cycle = 0
        self.numbers = setup.first_dataset + np.arange(setup.datasets, dtype=np.int64)
        self._mailbox = np.zeros((max(1, *map(_rows, part.calls)), word_count(setup.datasets)), np.uint64)
        calls = [_call_record(call, models[call.group]) for call in part.calls]
        self._host = records.Host(
            parts=setup.link.address if setup.link else None,
            first_call=len(exchanges(part)),
            calls=(records.Call * len(calls))(*calls),
            mailbox=self._mailbox.ctypes.data,
            numbers=self.numbers.ctypes.data,
            datasets=setup.datasets,
            words=word_count(setup.datasets),
        )
        self.address = ctypes.addressof(self._host)
        bundle.functions("lib/models.so").host_models(self._host)

    def start(self, burst: Burst) -> None:
        self._first_cycle = burst.first_cycle
        self._host.commit, self._host.calls_done, self._host.failed = burst.commit, 0, None

    def open(self, exchange: int) -> Words:
        if self._parts and exchange < self._host.first_call:
            return self._parts.open(exchange)
        return self._mailbox

    def meet(self, exchange: int) -> None:
        if self._parts and exchange < self._host.first_call:
            self._parts.meet(exchange)
        elif self._host.link.meet(self.address, exchange):
            self.raise_failure()

    def raise_failure(self) -> None:
        """Raise the error of a model that has failed, if one has."""
        host = self._host
        if not host.failed:
            return
        if host.message is not None:
            cause = host.message.decode(errors="replace")
        else:
            cause = (
                f"its output '{host.port.decode()}' changed within the cycle; list in its 'follows' every input that "
                "it depends on, and change the state only in 'tick'"
            )
        instance, cycle = host.failed.contents, self._first_cycle + host.calls_done // len(self._calls)
        raise RunError(
            f"the model at '{instance.path.decode()}' failed in cycle {cycle} of data set {instance.dataset}: {cause}"
        ) from None


def _call_record(call: Call, group: ModelGroup) -> records.Call:
    tables = (call.instances, call.input_bits, call.output_bits)
    return records.Call(ctypes.pointer(group.record), call.ticks, *map(len, tables), *(t.ctypes.data for t in tables))
