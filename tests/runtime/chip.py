"""Vectors and a model for pipeline.v."""

from pathlib import Path

import numpy as np

SOURCE = Path(__file__).with_name("pipeline.v")
STAGES = 12
DEPTH = 16
ROMS = np.random.default_rng(0).integers(0, 256, (STAGES, DEPTH), np.uint8)
IMAGES = {"*.rom": ROMS}


def stimulus(datasets, cycles, seed=1):
    random = np.random.default_rng(seed)
    w = random.integers(0, 1 << 64, (datasets, cycles, 2), np.uint64)
    w[..., 1] &= 63
    return {
        "rst": (np.arange(cycles) < 2)[None],
        "d": random.integers(0, 256, (datasets, cycles), np.uint8),
        "a": random.integers(0, DEPTH, (datasets, cycles), np.uint8),
        "w": w,
    }


def model(inputs, roms=ROMS, rams=0):
    """The outputs, and the memories after each cycle, of shape (cycles, stages, data sets, depth)."""
    datasets, cycles = np.broadcast_shapes(*(array.shape[:2] for array in inputs.values()))
    rst, d, a = (np.broadcast_to(inputs[port], (datasets, cycles)).astype(np.uint8) for port in ("rst", "d", "a"))
    roms = np.broadcast_to(roms if roms.ndim == 3 else roms[..., None, :], (STAGES, datasets, DEPTH))
    ram = np.array(np.broadcast_to(rams, roms.shape), np.uint8)
    q = np.zeros((STAGES, datasets), np.uint8)
    states, memories = [], []
    for cycle in range(cycles):
        states.append(q)
        into = np.concatenate([d[None, :, cycle], q[:-1]])
        word = (slice(None), np.arange(datasets), a[:, cycle])
        q = ((q + into) ^ roms[word] ^ ram[word]) * (1 - rst[:, cycle])
        ram[word] = into
        memories.append(ram.copy())
    first, y = np.stack(states, axis=-1)[[0, -1]]
    outputs = {
        "y": y,
        "z": np.broadcast_to(inputs["w"], (datasets, cycles, 2)) ^ np.array([2**64 - 1, 63], np.uint64),
        "first": first,
        "done": (y & 15 == 15).astype(np.uint8),
        "code": y >> 4 & 3,
        "ticks": np.tile((np.arange(cycles) + 5) % 32, (datasets, 1)).astype(np.uint8),
    }
    return outputs, np.array(memories)


def assert_same(outputs, expected):
    assert sorted(outputs) == sorted(expected)
    for port in expected:
        np.testing.assert_array_equal(outputs[port], expected[port], err_msg=port, strict=True)
