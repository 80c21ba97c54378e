"""A thin wrapper of the CUDA bindings, for the scenarios that test the stand-in."""

import ctypes

import numpy as np
from cuda.bindings import driver


class DriverError(Exception):
    """Its one argument is the result's name, less CUDA_ERROR_."""


def call(name, *arguments):
    result, *values = getattr(driver, name)(*arguments)
    if result:
        raise DriverError(result.name.removeprefix("CUDA_ERROR_"))
    return values[0] if len(values) == 1 else values


def result_of(function, *arguments):
    try:
        function(*arguments)
    except DriverError as error:
        return error.args[0]
    return "SUCCESS"


class Card:
    def __init__(self, image=None, device=0):
        call("cuInit", 0)
        self.context = call("cuCtxCreate", None, 0, device)
        self.module = call("cuModuleLoadData", image) if image else None
        self.stream = self.new_stream()

    def new_stream(self):
        return call("cuStreamCreate", driver.CUstream_flags.CU_STREAM_NON_BLOCKING)

    def empty(self, count):
        return int(call("cuMemAlloc", 4 * count))

    def pinned(self, count):
        return np.ctypeslib.as_array((ctypes.c_uint32 * count).from_address(call("cuMemHostAlloc", 4 * count, 0)))

    def upload(self, values):
        words = np.ascontiguousarray(values, np.uint32)
        address = self.empty(words.size)
        call("cuMemcpyHtoDAsync", address, words, words.nbytes, self.stream)
        return address

    def download(self, address, count):
        words = np.empty(count, np.uint32)
        call("cuMemcpyDtoHAsync", words, address, words.nbytes, self.stream)
        return words.tolist()

    def launch(self, kernel, blocks, threads, *arguments, stream=None):
        shape = (blocks, 1, 1, threads, 1, 1, 0)
        call("cuLaunchKernel", self._function(kernel), *shape, stream or self.stream, _packed(arguments), 0)

    def add_node(self, graph, after, kernel, threads, *arguments):
        node = driver.CUDA_KERNEL_NODE_PARAMS()
        node.func = self._function(kernel)
        node.gridDimX = node.gridDimY = node.gridDimZ = node.blockDimY = node.blockDimZ = 1
        node.blockDimX = threads
        node.kernelParams = _packed(arguments)
        return call("cuGraphAddKernelNode", graph, after, len(after), node)

    def run_graph(self, graph):
        call("cuGraphLaunch", call("cuGraphInstantiate", graph, 0), self.stream)

    def _function(self, kernel):
        return call("cuModuleGetFunction", self.module, kernel.encode())


def _packed(arguments):
    return tuple(arguments), (ctypes.c_uint64,) * len(arguments)
