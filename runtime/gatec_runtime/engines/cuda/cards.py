"""The GPUs of this machine, and which cubins they can run."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gatec_runtime.engines.cuda.context import Context
from gatec_runtime.engines.cuda.driver import bindings, call
from gatec_runtime.errors import RunError

_OLDEST = 75
_EMBEDDED = {87, 88, 101, 110}  # cubins do not carry over to or from these


@dataclass(frozen=True)
class Device:
    ordinal: int
    name: str
    target: str
    total_memory: int
    free_memory: int
    """What is left beside one process's context."""


def devices() -> list[Device]:
    """Every GPU that can be used, and at least one: otherwise a `RunError` says why there is none."""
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
    with Context(ordinal) as context, context.current():
        free, total = call("cuMemGetInfo")
        return Device(ordinal, context.name, f"sm_{_capability(ordinal)}", total, free)


def _capability(ordinal: int) -> int:
    device, attribute = call("cuDeviceGet", ordinal), bindings().CUdevice_attribute
    major = call("cuDeviceGetAttribute", attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device)
    minor = call("cuDeviceGetAttribute", attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device)
    return int(10 * major + minor)
