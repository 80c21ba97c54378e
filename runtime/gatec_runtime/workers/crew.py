"""The workers of a run, as the launcher sees them: in its own process, in processes of their own, or in MPI ranks."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol

from gatec_runtime.bundle import Bundle
from gatec_runtime.errors import GatecError, InputError, RunError
from gatec_runtime.support.guard import describe, exit_status
from gatec_runtime.workers.worker import Request, Worker

HANG_TIMEOUT = 300.0


class Crew(Protocol):
    """Workers are numbered as their seats are."""

    @property
    def resident(self) -> int | None:
        """The worker in the launcher's own process, which can be handed arrays to fill."""

    def call(self, requests: Mapping[int, Request], cycle: int | None) -> dict[int, Any]:
        """Have workers perform their requests side by side. The chip is at `cycle`, or is still being loaded."""

    def close(self) -> None:
        """End the workers, whatever they are doing."""


def fault(
    name: str, cycle: int | None, what: str, exact: bool = True, status: int = RunError.exit_status
) -> GatecError:
    """The error for a worker that failed. Between exchanges, only the burst that it was in is known."""
    when = "before the first cycle" if cycle is None else f"in cycle {cycle}" + ("" if exact else " or soon after")
    return (InputError if status == InputError.exit_status else RunError)(f"{name}, {when}: {what}")


def hang(timeout: float) -> str:
    return f"it hangs (no progress for {timeout:g} s); if it is only slow, raise --hang-timeout"


class SoloCrew:
    """A chip in one part needs no other process."""

    resident = 0

    def __init__(self, bundle: Bundle) -> None:
        self._worker = Worker(bundle)

    def call(self, requests: Mapping[int, Request], cycle: int | None) -> dict[int, Any]:
        try:
            return {index: self._worker.perform(request) for index, request in requests.items()}
        except (RunError, MemoryError, OSError) as error:
            raise fault("part 0", cycle, describe(error), exact=False, status=exit_status(error)) from error

    def close(self) -> None:
        self._worker.unload()
