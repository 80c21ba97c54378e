"""Turn errors and signals into messages and exit statuses. Every command runs inside `guarded`."""

from __future__ import annotations

import contextlib
import errno
import logging
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from types import FrameType

from gatec_runtime.errors import GatecError, InputError, RunError

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

_WRONG_PATH = {errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EACCES, errno.ELOOP, errno.ENAMETOOLONG, errno.EROFS}

log = logging.getLogger("gatec")


class Stopped(KeyboardInterrupt):
    """A signal asked the process to stop. Like Ctrl-C, it passes every `except Exception`."""

    def __init__(self, number: int) -> None:
        super().__init__(f"stopped by {signal.Signals(number).name}")
        self.number = number


def guarded(action: Callable[[], int], debug: bool = False) -> int:
    """Run a command with its diagnostics on standard error, and give its exit status."""
    with _diagnostics(debug):
        try:
            with handling_stops(_stop):
                status = action()
                _flush_standard_output()
                return status
        except BrokenPipeError:
            _drop_standard_output()
            return 128 + signal.SIGPIPE
        except (Exception, KeyboardInterrupt) as error:
            if debug:
                traceback.print_exc()
            log.error("%s", describe(error))
            try:
                _flush_standard_output()
            except OSError:
                _drop_standard_output()
            return exit_status(error)


def describe(error: BaseException) -> str:
    """What to tell the user about an exception."""
    if isinstance(error, GatecError):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return str(error) or "stopped by SIGINT"
    if isinstance(error, MemoryError):
        return f"out of memory ({error})" if str(error) else "out of memory"
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return place + (error.strerror or str(error))
    return f"internal error ({type(error).__name__}: {error}); please report it, with the output of --debug"


def exit_status(error: BaseException) -> int:
    if isinstance(error, GatecError):
        return error.exit_status
    if isinstance(error, KeyboardInterrupt):
        return 128 + getattr(error, "number", signal.SIGINT)
    if isinstance(error, OSError) and error.errno in _WRONG_PATH:
        return InputError.exit_status
    return RunError.exit_status


@contextlib.contextmanager
def handling_stops(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    """Send the signals that ask for a stop to `handler`. Only the main thread can, and `nohup` is respected."""
    previous = {}
    if threading.current_thread() is threading.main_thread():
        for number in STOP_SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                previous[number] = signal.signal(number, handler)
    try:
        yield
    finally:
        for number, old in previous.items():
            signal.signal(number, signal.SIG_DFL if old is None else old)


@contextlib.contextmanager
def deferring_stops() -> Iterator[None]:
    """Act on a signal that asks for a stop only when the block has ended."""
    received: list[int] = []
    with handling_stops(lambda number, _: received.append(number)):
        yield
    for number in received:
        signal.raise_signal(number)


def _stop(number: int, _frame: FrameType | None) -> None:
    raise Stopped(number)


def _flush_standard_output() -> None:
    if sys.stdout:  # there is none in a process that was started with it closed
        sys.stdout.flush()


def _drop_standard_output() -> None:
    """Keep Python from failing again, aloud, when it flushes at exit."""
    with contextlib.suppress(OSError), open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())


class _Labelled(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage()
        label = f"{record.levelname.lower()}: "
        if record.levelno < logging.WARNING:
            return f"gatec: {message}"
        if label in message.partition("\n")[0]:  # a diagnostic that starts with its own place and label
            return message
        return f"gatec: {label}{message}"


@contextlib.contextmanager
def without_repeats() -> Iterator[None]:
    """Log each message of the block once."""
    said = set[str]()

    def is_new(record: logging.LogRecord) -> bool:
        count = len(said)
        said.add(record.getMessage())
        return len(said) > count

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)


@contextlib.contextmanager
def _diagnostics(debug: bool) -> Iterator[None]:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Labelled())
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.DEBUG if debug else logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
