"""Read SystemVerilog sources for the compiler: synthesize them, keep the netlist in the cache, and read that."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from gatec.netlist.module import Module
from gatec.support.toolchain import cached
from gatec.synth import copies, slang
from gatec.synth.rtl import Rtl, check, is_systemverilog
from gatec.verilog import Sources, read_design


def has_systemverilog(sources: Sources) -> bool:
    return ".sv" in sources.library_suffixes or any(map(is_systemverilog, [*sources.files, *sources.libraries]))


def read_systemverilog(sources: Sources) -> Module:
    """The top module. Cells in Liberty or Verilog stay instances, so they mean what they do in a netlist."""
    cells = replace(sources, libraries=tuple(file for file in sources.libraries if not is_systemverilog(file)))
    rtl = Rtl(
        files=sources.files,
        top=sources.top,
        parameters={name: str(int(v) if isinstance(v, bool) else v) for name, v in sources.parameters.items()},
        defines=sources.defines,
        includes=sources.includes,
        libraries=list(filter(is_systemverilog, sources.libraries)),
        folders=sources.library_folders,
        suffixes=sources.library_suffixes,
        cells=cells,
    )
    check(rtl)
    with slang.elaborated(rtl) as design:
        # The elaborated text is the key, since it covers every included file and every image.
        words = design.words()
        if sources.ties:  # optimised logic could bypass a net that is to be held
            netlist = cached("netlists", [words], lambda: words)
        else:
            netlist = cached("netlists", [words, slang.RECIPE, design.scratch.yosys.version], design.mapped)
    in_source = {short: copies.source_name(name, design.top) for name, short in design.names.items()}
    modelled = sources.modelled | {short for short, name in in_source.items() if name in sources.modelled}
    top = read_design(replace(cells, files=(netlist,), top=design.top, parameters={}, modelled=modelled))
    return _renamed(top, in_source)


def _renamed(top: Module, names: Mapping[str, str]) -> Module:
    @cache
    def renamed(module: Module) -> Module:
        instances = tuple(replace(instance, module=renamed(instance.module)) for instance in module.instances)
        return replace(module, name=names.get(module.name, module.name), instances=instances)

    return renamed(top)
