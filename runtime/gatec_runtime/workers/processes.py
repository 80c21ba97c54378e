"""Run each part in a process of its own on this machine, and notice when one dies or hangs.

The launcher and a part talk over a socket pair that only they hold:

    message = count size... pickle buffer...     (count and sizes in 8 bytes each; the buffers are the arrays)
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import pickle
import select
import signal
import socket
import struct
import subprocess
import sys
import threading
import traceback
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gatec_runtime.bundle import Bundle
from gatec_runtime.engines import link
from gatec_runtime.errors import GatecError, RunError
from gatec_runtime.support.guard import deferring_stops, describe, exit_status, log
from gatec_runtime.workers.crew import fault, hang
from gatec_runtime.workers.placement import Seat, seat_name
from gatec_runtime.workers.worker import Request, Worker

_TICK = 0.2
_START_TIMEOUT = 120.0
_PR_SET_PDEATHSIG = 1
_BOOT = (
    "import sys; sys.path[:] = sys.argv[3:]; from gatec_runtime.workers.processes import serve; serve(int(sys.argv[2]))"
)


class ProcessCrew:
    resident = None

    def __init__(self, bundle: Bundle, copies: int, timeout: float, saves_on_stop: bool) -> None:
        self._parts = len(bundle.plan.parts)
        self._copies = copies
        self._exchanges = len(link.exchanges(bundle.plan.parts[0]))
        self._timeout = timeout
        self._memories: list[int] = []
        self._sockets: list[socket.socket] = []
        self._processes: list[subprocess.Popen[bytes]] = []
        self._cycle: int | None = None
        self._meetings_before: list[int] = []
        try:
            self._start(bundle, saves_on_stop)
        except BaseException:
            self.close()
            raise

    def _start(self, bundle: Bundle, saves_on_stop: bool) -> None:
        # The kernel ends a part when the *thread* that started it ends, which only suits the main thread.
        launcher = (os.getpid(), threading.current_thread() is threading.main_thread(), saves_on_stop)
        for index in range(self._parts * self._copies):
            if index % self._parts == 0:
                self._memories.append(link.create_memory(self._parts))
            ours, theirs = socket.socketpair()
            self._sockets.append(ours)
            with theirs, deferring_stops():  # a part that is not yet in the list would not be ended
                self._processes.append(_spawn(self._name(index), theirs.fileno(), self._memories[-1]))
            _send(ours, (bundle.folder, bundle.identity, self._memories[-1], launcher))
            ours.settimeout(min(self._timeout, 1e6))
        self._meetings_before = self._meetings()
        self._gather(set(range(len(self._sockets))), max(self._timeout, _START_TIMEOUT))

    def call(self, requests: Mapping[int, Request], cycle: int | None) -> dict[int, Any]:
        self._cycle, self._meetings_before = cycle, self._meetings()
        for index, request in requests.items():
            with self._talking_to(index):
                _send(self._sockets[index], request)
        return self._gather(set(requests), self._timeout)

    def _gather(self, waiting: set[int], timeout: float) -> dict[int, Any]:
        indices = {self._sockets[index].fileno(): index for index in waiting}
        poll = select.poll()
        for descriptor in indices:
            poll.register(descriptor, select.POLLIN)
        replies = {}
        errors: dict[int, GatecError] = {}
        meetings = self._meetings_before
        quiet = 0.0  # counted in ticks and not by the clock, so that a run can be suspended
        while waiting and (not errors or self._could_fail_sooner(waiting, errors)):
            ready = poll.poll(1000 * _TICK)
            for descriptor, _ in ready:
                poll.unregister(descriptor)
                waiting.remove(index := indices[descriptor])
                with self._talking_to(index):
                    status, *reply = _receive(self._sockets[index])
                replies[index] = reply[0]
                if status:
                    log.debug("%s", reply[1])
                    errors[index] = self._fault(index, reply[0], status)
            if not ready:
                earlier, meetings = meetings, self._meetings()
                quiet = quiet + _TICK if meetings == earlier else 0.0
                if quiet >= timeout:
                    raise self._fault(self._laggard(waiting), hang(timeout))
        if errors:
            raise errors[self._laggard(errors)]
        return replies

    def _could_fail_sooner(self, waiting: Collection[int], failed: Collection[int]) -> bool:
        """A part can be ahead of its readers, and the error to report is the one that the whole chip would give."""
        return self._meetings_in_call(self._laggard(waiting)) < self._meetings_in_call(self._laggard(failed))

    @contextlib.contextmanager
    def _talking_to(self, index: int) -> Iterator[None]:
        try:
            yield
        except TimeoutError as error:
            raise self._fault(index, hang(self._timeout)) from error
        except (EOFError, ConnectionError) as error:
            raise self._fault(index, _cause_of_death(self._processes[index])) from error

    def _meetings(self) -> list[int]:
        return [link.meetings(memory, part) for memory in self._memories for part in range(self._parts)]

    def _meetings_in_call(self, index: int) -> int:
        return self._meetings()[index] - self._meetings_before[index]

    def _laggard(self, parts: Collection[int]) -> int:
        """The one that is furthest behind, which any others are waiting for."""
        return min(sorted(parts), key=self._meetings_in_call)

    def _fault(self, index: int, what: str, status: int = RunError.exit_status) -> GatecError:
        cycle = self._cycle
        if cycle is not None and self._exchanges:
            cycle += self._meetings_in_call(index) // self._exchanges
        return fault(self._name(index), cycle, what, exact=bool(self._exchanges), status=status)

    def _name(self, index: int) -> str:
        return seat_name(index, self._parts, self._copies)

    def close(self) -> None:
        for process in self._processes:
            process.kill()
        while self._processes:
            self._processes.pop().wait()
        while self._sockets:
            self._sockets.pop().close()
        while self._memories:
            os.close(self._memories.pop())


def _spawn(name: str, *descriptors: int) -> subprocess.Popen[bytes]:
    """Start a part with this very copy of the runtime, which may be a bundle's."""
    home = str(Path(__file__).absolute().parent.parent)
    paths = [*([] if home in sys.path else [home]), *map(str, sys.path)]
    flags = ["-B"] if sys.dont_write_bytecode else []
    command = [sys.executable, *flags, "-c", _BOOT, f"gatec {name}", str(descriptors[0]), *paths]
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    # Ctrl-C reaches every process of the terminal, and is the launcher's alone to act on. A part inherits this mask.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=descriptors, env=environment)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _cause_of_death(process: subprocess.Popen[bytes]) -> str:
    try:
        status = process.wait(2)
    except subprocess.TimeoutExpired:
        return "it stopped answering"
    if status >= 0:
        return f"it exited with status {status}"
    name = next((known.name for known in signal.Signals if known == -status), f"signal {-status}")
    return f"it was killed by {name}" + (", perhaps for lack of memory" if -status == signal.SIGKILL else "")


def _send(channel: socket.socket, message: object) -> None:
    buffers: list[pickle.PickleBuffer] = []
    pickled = pickle.dumps(message, protocol=5, buffer_callback=buffers.append)
    arrays = [buffer.raw() for buffer in buffers]
    sizes = struct.pack(f"<{len(arrays) + 2}Q", len(arrays) + 1, len(pickled), *map(len, arrays))
    for piece in (memoryview(sizes + pickled), *arrays):
        channel.sendall(piece, socket.MSG_NOSIGNAL)


def _receive(channel: socket.socket) -> Any:
    def take(size: int) -> memoryview:
        data = rest = np.empty(size, np.uint8).data
        while rest:
            if not (count := channel.recv_into(rest)):
                raise EOFError
            rest = rest[count:]
        return data

    (count,) = struct.unpack("<Q", take(8))
    pickled, *buffers = map(take, struct.unpack(f"<{count}Q", take(8 * count)))
    return pickle.loads(pickled, buffers=buffers)


def serve(descriptor: int) -> None:
    """The life of a part's process."""
    channel = socket.socket(fileno=descriptor)
    with contextlib.suppress(EOFError, ConnectionError):
        folder, identity, memory, launcher = _receive(channel)
        _follow(channel, *launcher)
        try:
            bundle = Bundle(folder)
            if bundle.identity != identity:
                raise RunError(f"{folder} was compiled again after it was loaded; load it again")

            def connect(seat: Seat, words: int) -> link.SharedLink:
                return link.SharedLink(bundle, memory, seat.part, words, seat.has_own_cores)

            worker = Worker(bundle, connect)
            _send(channel, (0, None))
            while True:
                _send(channel, (0, worker.perform(_receive(channel))))
        except Exception as error:
            _send(channel, (exit_status(error), describe(error), traceback.format_exc()))
            _receive(channel)


def _follow(channel: socket.socket, launcher: int, from_main_thread: bool, saves_on_stop: bool) -> None:
    """Tie this process's life to the launcher's."""

    def watch() -> None:
        poll = select.poll()
        poll.register(channel, select.POLLRDHUP)
        poll.poll()
        os._exit(0)

    if from_main_thread:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    threading.Thread(target=watch, daemon=True).start()
    if saves_on_stop:  # schedulers signal every process, and the launcher needs its parts for the last checkpoint
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda number, _: os.kill(launcher, number))
