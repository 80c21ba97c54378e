"""A simulation as an image that C can step with no Python: see native/packed/chip.h."""

from __future__ import annotations

import numpy as np

from gatec_runtime.bundle import Bundle
from gatec_runtime.engines.packed.flat import FlatPart
from gatec_runtime.errors import InputError
from gatec_runtime.workers.loaded import LoadedChip


def image_of(bundle: Bundle, chip: LoadedChip) -> bytes:
    """With the state and memories that the first data set has now."""
    if len(bundle.plan.parts) > 1 or bundle.plan.has_models:
        raise InputError("only a chip in one part, with no C models, can be stepped without Python")
    groups = bundle.plan.parts[0].groups
    state = [chip.read_state(group.block, group.instances)[:, group.slots, 0].ravel() & 1 for group in groups]
    contents = [np.concatenate([[], *state]).astype(np.uint8)]
    for group in groups:
        memories = bundle.plan.blocks[group.block].memories
        rows = [
            chip.read_memory(group.block, memory, group.instances, range(memories[memory].depth), chip.datasets[:1])
            for memory in group.memories.tolist()
        ]
        contents += [each[instance, 0] for instance in range(len(group.instances)) for each in rows]
    return FlatPart(bundle, 0).image("avx512", contents)
