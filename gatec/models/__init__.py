"""C models in place of modules: `--model MODULE=FILE`.

A modelled module becomes a block of placeholder logic with the model's dependences (`placeholder`), so it is wired,
ordered and placed like any other. Where that block's kernels would run, the part calls the model (`schedule.calls`).
"""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from gatec.netlist.module import Module


def apply_models(top: Module, files: Mapping[str, Path]) -> tuple[Module, dict[str, bytes]]:
    """The chip with these modules modelled, and the libraries that its bundle must hold."""
    if not files:
        return top, {}
    from gatec.models.library import read_library
    from gatec.models.placeholder import with_placeholders

    libraries = {module: read_library(files[module], f"models/{n}.so") for n, module in enumerate(sorted(files))}
    return with_placeholders(top, libraries), {library.name: library.code for library in libraries.values()}
