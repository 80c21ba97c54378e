"""Decide which device runs each part of each copy, and how many data sets fit in memory at once."""

from __future__ import annotations

import bisect
import contextlib
import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gatec_runtime.bundle import Bundle
from gatec_runtime.engines.engine import Link, Setup
from gatec_runtime.engines.host import Host
from gatec_runtime.errors import InputError, RunError, nearest
from gatec_runtime.options import Options
from gatec_runtime.support.guard import log
from gatec_runtime.support.names import counted, in_bytes
from gatec_runtime.support.values import word_count

if TYPE_CHECKING:
    from gatec_runtime.engines.cuda import Device

SharedMemories = frozenset[tuple[int, int]]

_PROCESS_MEMORY = 40 << 20  # Python, NumPy and the plan, in each part's process
_WORKING_MEMORY = 256 << 20  # vectors and images on their way through the launcher
_PART_BUFFERS = 64 << 20  # what does not shrink with a part
_CONTEXT_MEMORY = 600 << 20  # about the most that a CUDA context takes
_ROOMY_SHARE = 0.125  # of a card: a run that needs less does not open it to ask what is free
_IMBALANCE = 1.05
_BATCH_SHARE = 0.8  # of the free memory: one more batch costs little, and running out costs the run


@dataclass(frozen=True)
class Seat:
    """Where one part of one copy runs."""

    name: str
    copy: int
    part: int
    host: Host
    gpu: Device | None
    target: str
    threads: int
    has_own_cores: bool
    is_local: bool = True
    """Whether the launcher sees the devices as this seat does."""
    variant: int = 0
    """Of the bundle."""

    @property
    def device_name(self) -> str:
        return self.gpu.name if self.gpu else self.host.processor

    @property
    def where(self) -> str:
        return f"GPU {self.gpu.ordinal} ({self.gpu.name})" if self.gpu else f"the host {self.host.name}"

    @property
    def device_key(self) -> tuple[Any, ...]:
        """The same for seats that share a device's memory."""
        return (self.host.name, self.gpu.uuid) if self.gpu else (self.host.name,)

    def held_open(self) -> contextlib.AbstractContextManager[object]:
        """Keeps a GPU's context while one engine takes the place of another."""
        if not self.gpu:
            return contextlib.nullcontext()
        from gatec_runtime.engines.cuda.context import Context

        return Context(self.gpu.ordinal)

    def setup(self, datasets: range, shared: SharedMemories, link: Link | None = None) -> Setup:
        device = self.gpu.ordinal if self.gpu else 0
        return Setup(self.target, self.part, len(datasets), datasets.start, shared, link, self.threads, device)


def is_gpu_target(target: str) -> bool:
    return target.startswith("sm_")


def wants_gpus(options: Options) -> bool:
    return options.device != "cpu" and (options.target is None or is_gpu_target(options.target))


def seat_name(index: int, parts: int, copies: int) -> str:
    return f"part {index % parts}" + (f" of copy {index // parts}" if copies > 1 else "")


def place(bundle: Bundle, hosts: Sequence[Host], options: Options, datasets: int | None = None) -> list[Seat]:
    """A seat for each process, given the machine that it is on. The parts of one copy come together."""
    targets = _allowed_targets(bundle, options)
    parts = len(bundle.plan.parts)
    is_local = all(host is hosts[0] for host in hosts)
    usable = {id(host): _usable_gpus(host, targets) for host in {id(host): host for host in hosts}.values()}
    narrow = all(usable.values()) and _too_narrow(bundle, hosts, options, targets, datasets)
    on_gpus = not narrow and _choose_gpus(bundle, hosts, options, targets, all(usable.values()))
    sharing = Counter((host.name, host.core_set) for host in hosts)
    taken: Counter[str] = Counter()
    seats = []
    for index, host in enumerate(hosts):
        gpu, target = _take_gpu(usable[id(host)], taken, is_local) if on_gpus else (None, _cpu_target(host, targets))
        neighbours = sharing[host.name, host.core_set]
        threads = options.threads or max(1, host.cores // neighbours)
        has_own_cores = neighbours * (1 if gpu else threads) <= host.cores
        name = seat_name(index, parts, len(hosts) // parts)
        seats.append(Seat(name, index // parts, index % parts, host, gpu, target, threads, has_own_cores, is_local))
    if not narrow:
        _note_gpu_use(bundle, seats, options)
    return seats


def _too_narrow(
    bundle: Bundle, hosts: Sequence[Host], options: Options, targets: Sequence[str], datasets: int | None
) -> bool:
    if options.device != "auto" or datasets is None or not all(_cpu_target(host, targets) for host in hosts):
        return False
    from gatec_runtime.bundle.cuda_program import load_program
    from gatec_runtime.engines.cuda.cards import is_narrow

    program, at_once = load_program(bundle), min(datasets, options.datasets_at_once or datasets)
    if narrow := all(is_narrow(part, program, at_once) for part in bundle.plan.parts):
        log.info(
            "running on the CPU: with %s, this chip is too narrow for a GPU to be faster; --device cuda overrules this",
            counted(at_once, "data set"),
        )
    return narrow


def _take_gpu(gpus: list[tuple[Device, str]], taken: Counter[str], is_local: bool) -> tuple[Device, str]:
    """The card with the fewest seats so far. MPI's ranks try none: they would find each other in the way."""
    for gpu, target in sorted(gpus, key=lambda each: taken[each[0].uuid]):
        if not gpu.exclusive or (not taken[gpu.uuid] and (not is_local or gpu.free_memory)):
            taken[gpu.uuid] += 1
            return gpu, target
    raise RunError(
        f"the GPUs are in exclusive-process mode, and only {len(taken)} can be had for this run, which needs one for "
        "each part of each copy; use fewer parts or copies"
    )


def _allowed_targets(bundle: Bundle, options: Options) -> Sequence[str]:
    if options.target is None:
        return bundle.targets
    if options.target not in bundle.targets:
        hint = nearest(options.target, bundle.targets) or f"; compile it with --target {options.target}"
        raise InputError(f"the bundle has the targets {', '.join(bundle.targets)}, not '{options.target}'{hint}")
    if options.device == ("cpu" if is_gpu_target(options.target) else "cuda"):
        raise InputError(f"--target {options.target} does not run on --device {options.device}; leave one out")
    return [options.target]


def _usable_gpus(host: Host, targets: Sequence[str]) -> list[tuple[Device, str]]:
    return [(gpu, target) for gpu in host.gpus if (target := _gpu_target(gpu, targets))]


def _gpu_target(gpu: Device, targets: Sequence[str]) -> str | None:
    from gatec_runtime.engines import cuda

    try:
        return cuda.target_for(gpu, targets)
    except RunError:
        return None


def _cpu_target(host: Host, targets: Sequence[str]) -> str:
    return next((target for target in host.cpu_targets if target in targets), "")


def _choose_gpus(
    bundle: Bundle, hosts: Sequence[Host], options: Options, targets: Sequence[str], gpus_usable: bool
) -> bool:
    if gpus_usable:
        return True
    for host in hosts:
        if options.device == "cuda" and not _usable_gpus(host, targets):
            instead = ", or run with --device cpu" * bool(_cpu_target(host, targets))
            raise RunError(f"--device cuda cannot be used: {_gpu_obstacle(host, targets)}{instead}")
        if options.device != "cuda" and not _cpu_target(host, targets):
            has_gpu_code = wants_gpus(options) and any(map(is_gpu_target, targets))
            raise RunError(
                f"{bundle.folder} has no target that runs here: it has {', '.join(targets)}, and this processor runs "
                f"{', '.join(host.cpu_targets)}; compile it with --target cpu, or --target portable for any processor"
                + (f". For a GPU: {_gpu_obstacle(host, targets)}" if has_gpu_code else "")
            )
    return False


def _gpu_obstacle(host: Host, targets: Sequence[str]) -> str:
    from gatec_runtime.engines import cuda

    try:
        for gpu in host.gpus:
            cuda.target_for(gpu, targets)
    except RunError as error:
        return str(error)
    return host.no_gpu or "another machine of the run has no GPU that it can use"


def _note_gpu_use(bundle: Bundle, seats: Sequence[Seat], options: Options) -> None:
    host = seats[0].host
    if not seats[0].gpu:
        if host.gpus:
            log.warning("running on the CPU and leaving a GPU idle: %s", _gpu_obstacle(host, bundle.targets))
        elif host.no_gpu and any(map(is_gpu_target, bundle.targets)):
            log.info("running on the CPU: %s", host.no_gpu)
        return
    used = len({seat.device_key for seat in seats})
    present = len({(seat.host.name, gpu.uuid) for seat in seats for gpu in seat.host.gpus})
    if used < len(seats):
        log.warning("%s share %s", counted(len(seats), "part"), counted(used, "GPU"))
    if used < present and options.device == "auto":
        log.warning(
            "leaving %d of %d GPUs idle; --copies, or compiling with more --parts, uses them", present - used, present
        )


def share_out(datasets: range, copies: int) -> list[range]:
    """The data sets of each copy: in whole words where there are enough. Some may be empty."""
    unit = 64 if word_count(len(datasets)) >= copies else 1
    units = -(-len(datasets) // unit)
    edges = [unit * -(-units * copy // copies) for copy in range(copies + 1)]
    return [datasets[start:stop] for start, stop in itertools.pairwise(edges)]


@dataclass(frozen=True)
class Demand:
    """What the seats on one device need of its memory."""

    seats: list[Seat]
    needed: int
    free: int


def demands(bundle: Bundle, seats: Sequence[Seat], datasets: int, shared: SharedMemories) -> list[Demand]:
    shares = share_out(range(datasets), seats[-1].copy + 1)
    by_device: dict[tuple[Any, ...], list[tuple[Seat, int]]] = {}
    found = []
    for seat in seats:
        if shares[seat.copy]:
            needed = _memory_needed(bundle, seat, seat.setup(shares[seat.copy], shared))
            by_device.setdefault(seat.device_key, []).append((seat, needed))
            if not seat.gpu and seat.host.process_memory is not None:
                found.append(Demand([seat], needed, _less_working_memory(seat.host.process_memory)))
    for needs in by_device.values():
        sharing, needed = [seat for seat, _ in needs], sum(needed for _, needed in needs)
        found.append(Demand(sharing, needed, max(_free_memory(sharing, needed), 0)))
    return found


def _free_memory(sharing: Sequence[Seat], needed: int) -> int:
    """What is left on a device when each of these seats has its process."""
    gpu, others = sharing[0].gpu, len(sharing) - 1
    if gpu and sharing[0].is_local and needed > _ROOMY_SHARE * gpu.total_memory:
        return gpu.free_memory - others * min(_CONTEXT_MEMORY, gpu.total_memory - gpu.free_memory)
    if gpu:  # its engine will make sure
        return gpu.total_memory - min(len(sharing) * _CONTEXT_MEMORY, gpu.total_memory // 2)
    return _less_working_memory(sharing[0].host.free_memory) - others * _PROCESS_MEMORY


def _less_working_memory(free: int) -> int:
    return free - min(_WORKING_MEMORY, free // 2)


def _memory_needed(bundle: Bundle, seat: Seat, setup: Setup) -> int:
    if seat.gpu:
        from gatec_runtime.engines import cuda

        return cuda.memory_needed(bundle, setup)
    from gatec_runtime.engines import cpu

    return cpu.memory_needed(bundle, setup)


def datasets_that_fit(bundle: Bundle, seats: Sequence[Seat], wanted: int, least: int, shared: SharedMemories) -> int:
    """How many of the `wanted` data sets to run at once. It is an error if not even `least` fit."""

    def shortage(datasets: int, share: float = 1.0) -> Demand | None:
        return next((d for d in demands(bundle, seats, datasets, shared) if d.needed > share * d.free), None)

    if not shortage(wanted):
        return wanted
    if short := shortage(least):
        raise RunError(_refusal(bundle, seats, short, least, shared))
    counts = range(least, wanted, 64)
    too_many = bisect.bisect_left(counts, True, lo=1, key=lambda count: shortage(count, _BATCH_SHARE) is not None)
    return counts[too_many - 1]


def _refusal(bundle: Bundle, seats: Sequence[Seat], short: Demand, datasets: int, shared: SharedMemories) -> str:
    seat, parts = short.seats[0], len(bundle.plan.parts)
    share = share_out(range(datasets), seats[-1].copy + 1)[0]
    whole = sum(_memory_needed(bundle, each, each.setup(share, shared)) for each in seats[:parts])
    room = max(short.free - min(_PART_BUFFERS, short.free // 3), 1)
    enough = math.ceil(_IMBALANCE * whole / room)
    who = f"{seat.name} needs" if len(short.seats) == 1 else f"{len(short.seats)} parts need"
    home = "a GPU of its own" if seat.gpu else "a machine of its own (--mpi)"
    return (
        f"the run does not fit in memory: {who} {in_bytes(short.needed)} for {counted(datasets, 'data set')}, and "
        f"{seat.where} has {in_bytes(short.free)} to spare. It would fit in {counted(enough, 'part')}, each on {home}: "
        f"compile it with --parts {enough}"
    )
