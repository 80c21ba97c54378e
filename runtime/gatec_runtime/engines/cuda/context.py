"""One GPU's context, with all that is made in it: buffers, streams, modules and graphs."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.cuda_program import BLOCK
from gatec_runtime.engines.cuda.driver import bindings, call, clean_up
from gatec_runtime.errors import RunError

Address = int
"""Of device memory. Always a plain integer: the bindings would pass a `CUdeviceptr`'s own address to a kernel."""

_NON_BLOCKING = 1
_WITHOUT_TIMING = 2


@dataclass(frozen=True)
class Call:
    """A kernel function with its grid and its arguments, which are all 64 bits wide."""

    function: Any
    threads: int
    arguments: tuple[int, ...]
    rows: int = 1
    block: int = BLOCK
    shared_bytes: int = 0

    @property
    def blocks(self) -> int:
        return max(1, -(-self.threads // self.block))

    @contextmanager
    def parameters(self) -> Iterator[int]:
        """The address of an array of pointers to the arguments. The driver copies them during its call."""
        values = np.array(self.arguments, np.uint64)
        pointers = np.arange(len(values), dtype=np.uint64) * 8 + values.ctypes.data
        yield pointers.ctypes.data


class Stream:
    """Work that the GPU does in order, while the host goes on."""

    def __init__(self, handle: Any) -> None:
        self._handle = handle
        self._leaving: list[NDArray[Any]] = []

    def launch(self, kernel: Call) -> None:
        with kernel.parameters() as parameters:
            grid, block = (kernel.blocks, kernel.rows, 1), (kernel.block, 1, 1)
            call("cuLaunchKernel", kernel.function, *grid, *block, kernel.shared_bytes, self._handle, parameters, 0)

    def launch_graph(self, graph: Any) -> None:
        call("cuGraphLaunch", graph, self._handle)

    def fill(self, address: Address, size: int, word: int = 0) -> None:
        if size:
            call("cuMemsetD32Async", address, word, size // 4, self._handle)

    def start_upload(self, address: Address, array: NDArray[Any]) -> None:
        """The array must stay as it is until the stream has got past the copy."""
        assert array.flags.c_contiguous
        if array.size:
            call("cuMemcpyHtoDAsync", address, array.ctypes.data, array.nbytes, self._handle)

    def start_download(self, array: NDArray[Any], address: Address) -> None:
        assert array.flags.c_contiguous
        if array.size:
            call("cuMemcpyDtoHAsync", array.ctypes.data, address, array.nbytes, self._handle)

    def upload(self, address: Address, array: NDArray[Any]) -> None:
        """The same, for an array that is kept alive here until `finish`."""
        self._leaving.append(np.ascontiguousarray(array))
        self.start_upload(address, self._leaving[-1])

    def download(self, address: Address, shape: tuple[int, ...]) -> NDArray[np.uint64]:
        array = np.empty(shape, np.uint64)
        self.start_download(array, address)
        self.finish()
        return array

    def record(self, event: Any) -> None:
        call("cuEventRecord", event, self._handle)

    def wait_for(self, event: Any) -> None:
        call("cuStreamWaitEvent", self._handle, event, 0)

    def finish(self) -> None:
        call("cuStreamSynchronize", self._handle)
        self._leaving.clear()


def name_of(device: Any) -> str:
    return str(call("cuDeviceGetName", 256, device).partition(b"\0")[0].decode(errors="replace"))


class Context:
    """Makes things on one GPU, inside `with context.current()`, and destroys them all in `close`."""

    def __init__(self, ordinal: int) -> None:
        self._device = call("cuDeviceGet", ordinal)
        self.name = name_of(self._device)
        self._handle = call("cuDevicePrimaryCtxRetain", self._device)
        self._owned: list[tuple[str, Any]] = []
        self._cubins: list[bytes] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def current(self) -> Iterator[None]:
        """Leaves the calling thread with the context that it had, which may be another library's."""
        if self._handle is None:
            raise RunError("the simulation has been closed")
        call("cuCtxPushCurrent", self._handle)
        try:
            yield
        finally:
            clean_up("cuCtxPopCurrent")

    def allocate(self, size: int) -> Address:
        return self._own("cuMemFree", self._allocate(size))

    @contextmanager
    def borrowed(self, size: int) -> Iterator[Address]:
        """Memory for a while. The work that uses it must be finished before the block ends."""
        address = self._allocate(size)
        try:
            yield address
        finally:
            clean_up("cuMemFree", address)

    def pinned(self, size: int) -> NDArray[np.uint8]:
        """Host memory that the GPU can copy to and from by itself."""
        address = self._own("cuMemFreeHost", int(call("cuMemHostAlloc", max(size, 8), 0)))
        return np.ctypeslib.as_array((ctypes.c_uint8 * max(size, 8)).from_address(address))[:size]

    def stream(self) -> Stream:
        return Stream(self._own("cuStreamDestroy", call("cuStreamCreate", _NON_BLOCKING)))

    def event(self) -> Any:
        return self._own("cuEventDestroy", call("cuEventCreate", _WITHOUT_TIMING))

    def module(self, cubin: bytes) -> Any:
        self._cubins.append(cubin)  # kernels load lazily, and the driver does not promise to have taken a copy
        return self._own("cuModuleUnload", call("cuModuleLoadData", cubin))

    def graph(self, waves: Sequence[Sequence[Call]]) -> Any:
        """An executable graph in which each wave's calls run side by side, after all those of the wave before."""
        graph = call("cuGraphCreate", 0)
        try:
            before: list[Any] = []
            for wave in filter(None, waves):
                if len(before) > 1 and len(wave) > 1:  # m + n edges in place of m * n
                    before = [call("cuGraphAddEmptyNode", graph, before, len(before))]
                before = [_add_kernel_node(graph, before, kernel) for kernel in wave]
            return self._own("cuGraphExecDestroy", call("cuGraphInstantiate", graph, 0))
        finally:
            clean_up("cuGraphDestroy", graph)

    def close(self) -> None:
        """Never fails. Whatever cannot be destroyed goes with the context."""
        if self._handle is None:
            return
        with suppress(RunError), self.current():
            clean_up("cuCtxSynchronize")
            for destroy, handle in reversed(self._owned):
                clean_up(destroy, handle)
        clean_up("cuDevicePrimaryCtxRelease", self._device)
        self._handle = None

    def _allocate(self, size: int) -> Address:
        return int(call("cuMemAlloc", max(size, 8)))  # the driver refuses a size of 0

    def _own(self, destroy: str, handle: Any) -> Any:
        self._owned.append((destroy, handle))
        return handle


def _add_kernel_node(graph: Any, before: list[Any], kernel: Call) -> Any:
    node = bindings().CUDA_KERNEL_NODE_PARAMS()
    node.func = kernel.function
    node.gridDimX, node.gridDimY, node.gridDimZ = kernel.blocks, kernel.rows, 1
    node.blockDimX, node.blockDimY, node.blockDimZ = kernel.block, 1, 1
    node.sharedMemBytes = kernel.shared_bytes
    with kernel.parameters() as parameters:
        node.kernelParams = parameters
        return call("cuGraphAddKernelNode", graph, before, len(before), node)
