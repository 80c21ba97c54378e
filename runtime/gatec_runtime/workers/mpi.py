"""One MPI rank for each part of each copy. Rank 0 is also the launcher, and alone reads and writes files.

Every wait polls and then sleeps, since MPI's own waits spin, never time out and keep signals from being seen.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NoReturn

import numpy as np

from gatec_runtime.bundle import Bundle
from gatec_runtime.engines import host
from gatec_runtime.engines.link import Calls, exchanges, rows_passed
from gatec_runtime.errors import GatecError, InputError, RunError
from gatec_runtime.options import Options
from gatec_runtime.support.guard import describe, exit_status, handling_stops, log
from gatec_runtime.support.names import counted
from gatec_runtime.support.values import Words
from gatec_runtime.workers.crew import HANG_TIMEOUT, fault, hang
from gatec_runtime.workers.placement import Seat, seat_name, wants_gpus
from gatec_runtime.workers.worker import Request, Worker

_CONTROL, _ROWS = 0, 1  # message tags
_BUSY_SECONDS = 0.002
_LONGEST_NAP = 0.002


def _library() -> Any:
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError, OSError) as error:
        raise RunError(f"--mpi needs mpi4py and an MPI library ({error}); pip install mpi4py mpich") from error
    return MPI


def refuse_to_join() -> None:
    """Tell the other ranks that this one has no bundle, so that they do not wait for it."""
    with contextlib.suppress(RunError):
        _library().COMM_WORLD.allgather(None)


def _wait(is_done: Callable[[], Any], timeout: float) -> Any:
    """What `is_done` gives once that is true, or None when the time is up."""
    started = time.monotonic()
    while not (result := is_done()):
        waited = time.monotonic() - started
        if waited > timeout:
            return None
        if waited < _BUSY_SECONDS:
            os.sched_yield()
        else:
            time.sleep(min(waited / 16, _LONGEST_NAP))
    return result


class MpiLink:
    """Each part sends every other only the stretch of its rows that the other reads."""

    def __init__(self, world: Any, bundle: Bundle, seat: Seat, words: int, timeout: float) -> None:
        self.meetings = 0
        self.late: int | None = None
        """The rank that a meeting gave up on."""
        self.interruption: BaseException | None = None
        self._world, self._timeout = world, timeout
        self._mailboxes: dict[int, Words] = {}
        self._routes: dict[int, tuple[list[tuple[int, Words]], list[tuple[int, Words]]]] = {}
        first_rank = seat.copy * len(bundle.plan.parts)
        for steps in zip(*map(exchanges, bundle.plan.parts), strict=True):
            own = steps[seat.part]
            mailbox = self._mailboxes[own.number] = np.zeros((own.rows, words), np.uint64)
            others = [(first_rank + part, step) for part, step in enumerate(steps) if part != seat.part]
            self._routes[own.number] = (
                [(rank, mailbox[rows]) for rank, step in others if (rows := rows_passed(step, own))],
                [(rank, mailbox[rows]) for rank, step in others if (rows := rows_passed(own, step))],
            )
        self._calls = Calls(Calls.Open(self._open_for_c), Calls.Meet(self._meet_for_c))
        self.address = ctypes.addressof(self._calls)

    def open(self, exchange: int) -> Words:
        return self._mailboxes[exchange]

    def meet(self, exchange: int) -> None:
        incoming, outgoing = self._routes[exchange]
        transfers = [(rank, self._world.Irecv(rows, rank, _ROWS)) for rank, rows in incoming]
        transfers += [(rank, self._world.Isend(rows, rank, _ROWS)) for rank, rows in outgoing]
        for rank, transfer in transfers:
            if not _wait(transfer.Test, self._timeout):
                self.late = rank
                raise RunError(hang(self._timeout))
        self.meetings += 1

    def _open_for_c(self, _link: int, exchange: int) -> int:
        return self._mailboxes[exchange].ctypes.data

    def _meet_for_c(self, _link: int, exchange: int) -> int:
        try:
            self.meet(exchange)
        except BaseException as error:  # it cannot pass through C, and is raised again beyond it
            self.interruption = error
            return 1
        return 0


class MpiCrew:
    resident = 0

    def __init__(self, bundle: Bundle, options: Options) -> None:
        """Every rank makes one, and all refuse together if they cannot run together."""
        self._world = _library().COMM_WORLD
        self._bundle, self._copies = bundle, options.copies
        self._timeout = options.hang_timeout or HANG_TIMEOUT
        self._worker = Worker(bundle, self._connect)
        self._link: MpiLink | None = None
        self._in_call = False
        self.is_launcher = self._world.rank == 0
        self._cycle: int | None = None
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGQUIT, self._quit)
        self._agree(self._world.allgather(bundle.identity))
        self.hosts = self._world.gather(host.survey(wants_gpus(options)))

    def _agree(self, identities: list[str | None]) -> None:
        if len(set(identities)) > 1:
            other = next(rank for rank, identity in enumerate(identities) if identity != self._bundle.identity)
            raise InputError(
                f"MPI ranks {self._world.rank} and {other} hold different bundles; copy the same one to every machine"
            )
        parts = len(self._bundle.plan.parts)
        if self._world.size != parts * self._copies:
            raise InputError(
                f"--mpi needs a rank for each part of each copy: {counted(parts, 'part')} and "
                f"{counted(self._copies, 'copy')}, but {counted(self._world.size, 'rank')}; "
                f"start it with mpiexec -n {parts * self._copies}"
            )

    @contextlib.contextmanager
    def leading(self) -> Iterator[None]:
        """Rank 0's run. However it ends, the other ranks end too."""
        try:
            yield
        except BaseException as error:
            if self._in_call:
                self._abort(error)
            raise
        finally:
            self.close()

    def call(self, requests: Mapping[int, Request], cycle: int | None) -> dict[int, Any]:
        self._in_call = True
        others = [rank for rank in requests if rank]
        for rank in others:
            self._await(self._world.isend((requests[rank], cycle), rank, _CONTROL).Test, rank, cycle)
        replies = {0: self._perform(requests[0], cycle)} if 0 in requests else {}
        for rank in others:
            replies[rank] = self._await(self._message_from(rank), rank, cycle).recv()
        self._in_call = False
        return replies

    def close(self) -> None:
        for rank in range(1, self._world.size):
            self._world.send(None, rank, _CONTROL)
        self._worker.unload()

    def serve(self) -> None:
        """The run of any other rank. Stopping is left to rank 0, which may want a checkpoint first."""
        with handling_stops(lambda number, frame: None):
            try:
                while order := _wait(self._message_from(0), np.inf).recv():
                    _wait(self._world.isend(self._perform(*order), 0, _CONTROL).Test, np.inf)
                self._worker.unload()
            except BaseException as error:
                self._abort(error)

    def _connect(self, seat: Seat, words: int) -> MpiLink:
        self._link = MpiLink(self._world, self._bundle, seat, words, self._timeout)
        return self._link

    def _perform(self, request: Request, cycle: int | None) -> Any:
        link, self._cycle = self._link, cycle
        before = link.meetings if link else 0
        try:
            return self._worker.perform(request)
        except Exception as error:
            cause = link.interruption if link and link.interruption else error
            if not isinstance(cause, Exception):
                raise cause from None
            if link and cycle is not None:
                cycle += (link.meetings - before) // len(exchanges(self._bundle.plan.parts[0]))
            rank = self._world.rank if link is None or link.late is None else link.late
            raise self._fault(rank, cycle, describe(cause), exact=link is not None) from cause

    def _message_from(self, rank: int) -> Callable[[], Any]:
        return lambda: self._world.improbe(rank, _CONTROL)

    def _await(self, is_done: Callable[[], Any], rank: int, cycle: int | None) -> Any:
        if not (result := _wait(is_done, self._timeout)):
            raise self._fault(rank, cycle, hang(self._timeout), exact=False)
        return result

    def _fault(self, rank: int, cycle: int | None, what: str, exact: bool) -> GatecError:
        name = seat_name(rank, len(self._bundle.plan.parts), self._copies)
        return fault(f"{name} (rank {rank})", cycle, what, exact)

    def _quit(self, _number: int, _frame: object) -> None:
        """Some launchers send SIGQUIT when a rank has died, and report success unless another exits with a status."""
        when = "before the first cycle" if self._cycle is None else f"in cycle {self._cycle} or soon after"
        log.error("the MPI launcher ended rank %d %s, as it does when another rank has died", self._world.rank, when)
        os._exit(RunError.exit_status)

    def _abort(self, error: BaseException) -> NoReturn:
        """Other ranks may be in the middle of a cycle, where only MPI can reach them."""
        log.error("%s", describe(error))
        sys.stderr.flush()
        self._world.Abort(exit_status(error))
        raise error
