"""A GPU with one part's code loaded: what the engine's classes share."""

from __future__ import annotations

from typing import Any

from numpy.typing import NDArray

from gatec_runtime.bundle import Bundle
from gatec_runtime.bundle.cuda_program import SUPPORT, cubin_name
from gatec_runtime.engines.cuda.context import Address, Call, Context
from gatec_runtime.engines.cuda.driver import call
from gatec_runtime.engines.cuda.layout import Layout


class Gpu:
    def __init__(self, context: Context, bundle: Bundle, layout: Layout) -> None:
        self.context = context
        self.layout = layout
        self.stream = context.stream()
        """Where every kernel runs."""
        self._bundle = bundle
        self._modules: dict[str, Any] = {}
        self._functions: dict[tuple[str, str], Any] = {}

    def function(self, file: str, name: str) -> Any:
        if file not in self._modules:
            self._modules[file] = self.context.module(self._bundle.read(cubin_name(file, self.layout.setup.target)))
        if (file, name) not in self._functions:
            self._functions[file, name] = call("cuModuleGetFunction", self._modules[file], name.encode())
        return self._functions[file, name]

    def support(self, name: str, items: int, *arguments: int) -> Call:
        """A call of a kernel in templates/cuda/support.cu."""
        return Call(self.function(SUPPORT, name), items, (items, *arguments))

    def run(self, name: str, items: int, *arguments: int) -> None:
        if items:
            self.stream.launch(self.support(name, items, *arguments))

    def filled(self, size: int, word: int = 0) -> Address:
        address = self.context.allocate(size)
        self.stream.fill(address, size, word)
        return address

    def table(self, array: NDArray[Any]) -> Address:
        address = self.context.allocate(array.nbytes)
        self.stream.upload(address, array)
        return address
