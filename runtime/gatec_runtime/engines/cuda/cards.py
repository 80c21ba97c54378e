"""The GPUs of this machine, which cubins they can run, and whether a run is wide enough for one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from gatec_runtime.bundle.cuda_program import Program
from gatec_runtime.bundle.plan import Part, Run
from gatec_runtime.engines.cuda.context import Context, name_of
from gatec_runtime.engines.cuda.driver import attribute, call
from gatec_runtime.errors import RunError

_OLDEST = 75
_EMBEDDED = {87, 88, 101, 110}  # cubins do not carry over to or from these
_PROHIBITED, _EXCLUSIVE = 2, 3  # compute modes
_CPU_WORDS = 8  # of 32 lanes, in one AVX2 operation
_CPU_NANOSECONDS = 0.33  # for one such: mac8 with 4,096 data sets, on one core of an AMD EPYC
_GPU_NANOSECONDS = 3  # for an operation that must wait for the one before; estimated from an H100's stall counts
_WAVE_NANOSECONDS = 1000  # the least that a barrier or a launch with its first loads may take; not measured


@dataclass(frozen=True)
class Device:
    ordinal: int
    name: str
    target: str
    total_memory: int
    uuid: str
    """The same in every process, whatever number the card has there."""
    exclusive: bool
    """Whether it takes only one process at a time."""

    @cached_property
    def free_memory(self) -> int:
        """What is left beside one process's context, which is opened to ask; 0 if the card is taken."""
        try:
            with Context(self.ordinal) as context, context.current():
                return int(call("cuMemGetInfo")[0])
        except RunError:
            return 0


def devices() -> list[Device]:
    """The GPUs, none of which is opened. There is at least one: otherwise a `RunError` says why not."""
    found, failure = [], RunError("the NVIDIA driver finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES")
    for ordinal in range(call("cuDeviceGetCount")):
        try:
            found.append(_describe(ordinal))
        except RunError as error:
            failure = error
    if not found:
        raise failure
    return found


def present_targets() -> list[str]:
    """The targets of the GPUs that are present; none without a driver."""
    try:
        numbers = {_capability(ordinal) for ordinal in range(call("cuDeviceGetCount"))}
    except RunError:
        return []
    return [f"sm_{number}" for number in sorted(numbers) if number >= _OLDEST]


def best_target(gpu: str, targets: Iterable[str]) -> str | None:
    """Of `targets`, for a GPU of target `gpu`. A cubin also runs on the later minor versions of its architecture."""
    own, built = int(gpu[3:]), [int(target[3:]) for target in targets if target.startswith("sm_")]
    earlier = [number for number in built if number // 10 == own // 10 and number < own]
    usable = [own] if own in built else [number for number in earlier if not {number, own} & _EMBEDDED]
    return f"sm_{max(usable)}" if usable else None


def target_for(device: Device, targets: Sequence[str]) -> str:
    """The best of a bundle's targets for a GPU. If there is none, a `RunError` says how to get one."""
    if best := best_target(device.target, targets):
        return best
    built = ", ".join(target for target in targets if target.startswith("sm_"))
    too_old = int(device.target[3:]) < _OLDEST
    remedy = f"gatec needs sm_{_OLDEST} or later" if too_old else f"compile it with --target {device.target}"
    raise RunError(
        f"the bundle has no cubin for {device.name} ({device.target}): "
        f"it has {f'only {built}' if built else 'no GPU target'}; {remedy}"
    )


def _describe(ordinal: int) -> Device:
    device, mode = call("cuDeviceGet", ordinal), attribute(ordinal, "COMPUTE_MODE")
    if mode == _PROHIBITED:
        raise RunError(f"GPU {ordinal} is set to take no computing work; see nvidia-smi --compute-mode")
    memory, uuid = call("cuDeviceTotalMem", device), bytes(call("cuDeviceGetUuid", device).bytes).hex()
    return Device(ordinal, name_of(device), f"sm_{_capability(ordinal)}", memory, uuid, mode == _EXCLUSIVE)


def _capability(ordinal: int) -> int:
    return 10 * attribute(ordinal, "COMPUTE_CAPABILITY_MAJOR") + attribute(ordinal, "COMPUTE_CAPABILITY_MINOR")


def is_narrow(part: Part, program: Program, datasets: int) -> bool:
    """Whether one core would finish the part's cycle before a GPU has been through its longest chain."""
    on_cpu = 0.0
    on_gpu: Counter[int] = Counter({-1: _WAVE_NANOSECONDS})
    for run in part.steps:
        if isinstance(run, Run):
            routine = program.kernels[part.wirings[run.wiring].kernel]
            tiles = -(-(run.stop - run.start) * -(-datasets // 32) // _CPU_WORDS)
            on_cpu += tiles * routine.operations * _CPU_NANOSECONDS
            chain = routine.longest_chain * _GPU_NANOSECONDS + len(routine.waves) * _WAVE_NANOSECONDS
            on_gpu[run.level] = max(on_gpu[run.level], chain)
    return on_cpu < on_gpu.total()
