"""Choose the modules that repeat enough to be blocks, and inline the rest."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from gatec.netlist.inline import inline
from gatec.netlist.latches import with_latches
from gatec.netlist.module import Module
from gatec.netlist.paths import gate_order
from gatec.support.digraph import Nodes, joined
from gatec_runtime.errors import InputError

MOST_GATES_IN_A_BLOCK = 30_000_000
MOST_INSTANCES = 20_000_000

_CELL_SIZE = 16  # anything smaller costs more to wire than to copy
_WORTH_SHARING = 256  # gates saved, for a module whose logic outweighs its ports
_MUST_SHARE = 4_000  # gates saved, for any module
_MEMORY_SIZE = 16


class MustInline(Exception):
    """These blocks cannot be run behind their ports. Inlining them is always right."""

    def __init__(self, blocks: Collection[Block], reason: str) -> None:
        super().__init__(reason)
        assert blocks, f"nothing is left to inline for {reason}"
        places = {block.origin: f"{reason} at '{'.'.join(block.paths[0])}'" for block in blocks}
        self.reasons = {module: place for module, place in places.items() if not module.model}
        if not self.reasons:
            raise InputError(
                f"a model cannot be run with {next(iter(places.values()))}; put a flip-flop on that path, or list "
                "fewer inputs in the 'follows' of the model's outputs"
            )


@dataclass(frozen=True, eq=False)
class Block:
    origin: Module
    module: Module
    """`origin` with all inlined but the blocks inside it."""
    paths: list[tuple[str, ...]]
    """The instances: by parent block, then by the parent's instance, then in the parent's order."""
    gate_order: Nodes
    had_loops: bool
    """Whether loops of gates were opened, or made latches."""

    @cached_property
    def pins(self) -> Nodes:
        """The nets that are driven from outside the block's own logic."""
        return joined([self.module.inputs, *(child.outputs for child in self.module.instances)])

    @property
    def count(self) -> int:
        return len(self.paths)


def find_blocks(top: Module, inlined: Mapping[Module, str]) -> list[Block]:
    """The blocks, parents first. `inlined` holds the modules that must not be blocks, each with the reason."""
    modules = parents_first(top)
    kept = _worth_keeping(modules, inlined)
    paths: dict[Module, list[tuple[str, ...]]] = {module: [] for module in kept} | {top: [()]}
    blocks = []
    for origin in modules:
        if origin in paths:
            module = with_latches(flat := inline(origin, kept.__contains__))
            for path in paths[origin]:
                for child in module.instances:
                    paths[child.module].append(path + child.path)
            blocks.append(
                Block(origin, module, paths[origin], gate_order(module, paths[origin][0]), module is not flat)
            )
    return blocks


def units_with_cells(top: Module) -> dict[Module, Module]:
    """For a top whose cells are instances: it and each block, with all else inlined. Each follows those inside it."""
    modules = parents_first(top)
    blocks = _worth_keeping(modules, {module: "" for module in modules if module.is_cell})
    return {
        module: inline(module, lambda child: child.is_cell or child in blocks)
        for module in reversed(modules)
        if module is top or (module in blocks and not module.model)
    }


def _children(module: Module) -> Counter[Module]:
    return Counter(child.module for child in module.instances)


def parents_first(top: Module) -> list[Module]:
    finished: dict[Module, None] = {}
    stack = [(top, iter(_children(top)))]
    while stack:
        child = next((child for child in stack[-1][1] if child not in finished), None)
        if child is None:
            finished[stack.pop()[0]] = None
        else:
            stack.append((child, iter(_children(child))))
    return list(reversed(finished))


def _worth_keeping(modules: list[Module], inlined: Mapping[Module, str]) -> set[Module]:
    count = Counter({modules[0]: 1})
    for module in modules:
        for child, uses in _children(module).items():
            count[child] += uses * count[module]

    kept: set[Module] = set()
    size: dict[Module, int] = {}
    holds_blocks: dict[Module, bool] = {}
    for module in reversed(modules):
        children = _children(module)
        own = len(module.gates.table) + len(module.storage.output) + _MEMORY_SIZE * len(module.memories)
        size[module] = own + sum(uses * size[child] for child, uses in children.items() if child not in kept)
        holds_blocks[module] = any(child in kept or holds_blocks[child] for child in children)
        if size[module] > MOST_GATES_IN_A_BLOCK:
            causes = "".join(f"; '{child.name}' had to be inlined because of {why}" for child, why in inlined.items())
            raise InputError(
                f"module '{module.name}' would be compiled as {size[module]:,} gates, and the limit is "
                f"{MOST_GATES_IN_A_BLOCK:,}{causes}; keep what repeats in modules of its own, with flip-flops "
                "on the paths that lead out of them and back in"
            )
        repeats = count[module] > 1 and module not in inlined
        if module.model or (repeats and (holds_blocks[module] or _pays(module, size[module], count[module]))):
            kept.add(module)

    instances = sum(count[module] for module in kept)
    if instances > MOST_INSTANCES:
        raise InputError(f"the chip has {instances:,} instances of blocks, and the limit is {MOST_INSTANCES:,}")
    return kept


def _pays(module: Module, size: int, count: int) -> bool:
    port_bits = sum(len(port.nets) for port in module.ports)
    return size >= _CELL_SIZE and size * (count - 1) >= (_WORTH_SHARING if size >= 2 * port_bits else _MUST_SHARE)
