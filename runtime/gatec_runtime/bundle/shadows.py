"""How a bundle that was compiled with `--xprop` knows which bits of a memory are known.

A memory is followed by one named with `KNOWN`, whose words have a 1 for each known bit. If it has a write port, those
words end in the *epoch* in which they were last written, and a third memory of one word, named with `SPOILT`, holds

    the present epoch, the address bits that may have been 0, and those that may have been 1

in writes to unknown addresses. Each such write starts a new epoch. An older word whose address fits is all unknown, so
no write has to touch more than one word. When the epochs run out, every word whose address fits stays unknown.
"""

from __future__ import annotations

import numpy as np

from gatec_runtime.bundle.plan import Memory
from gatec_runtime.support.values import Words, word_count

KNOWN, SPOILT = " known", " spoilt"
"""The space keeps them apart from users' names."""

EPOCH_BITS, ADDRESS_BITS = 16, 32


def is_shadow(memory: Memory) -> bool:
    return memory.name.endswith((KNOWN, SPOILT))


def all_known(width: int, shadow_width: int, epoch: int = 0) -> Words:
    """A word of the shadow."""
    number = (1 << width) - 1 | epoch << width
    return np.frombuffer(number.to_bytes(8 * word_count(shadow_width), "little"), np.uint64)
