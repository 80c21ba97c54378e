"""Random inputs and images for a design, and the outputs that its model gives for them."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from tests.behaviour.models import DESIGNS


@dataclass(frozen=True)
class Case:
    """Arrays as gatec takes and gives them."""

    stimulus: dict
    images: dict
    expected: dict


def make_case(name, datasets, cycles):
    design, random = DESIGNS[name], np.random.default_rng([datasets, cycles])
    inputs = {}
    for port, width in design.inputs.items():
        a, b, c = (random_integers(random, (datasets, cycles), width) for _ in range(3))
        inputs[port] = a & b & c if port in design.rare else a | b | c if port in design.usual else a
    images = {
        memory: random_integers(
            random, (image.instances, *[datasets] * image.for_each_dataset, image.depth), image.width
        )
        for memory, image in design.images.items()
    }
    return Case(
        {port: to_words(values, design.inputs[port]) for port, values in inputs.items()},
        {f"*.{memory}": to_words(values, design.images[memory].width) for memory, values in images.items()},
        expected_outputs(name, inputs, images),
    )


def expected_outputs(name, inputs, images):
    """From arrays of Python integers."""
    design = DESIGNS[name]
    datasets, cycles = next(iter(inputs.values())).shape
    each_cycle = [SimpleNamespace(**{port: inputs[port][:, cycle] for port in inputs}) for cycle in range(cycles)]
    outputs = {port: np.zeros((datasets, cycles), object) for port in design.outputs}
    for cycle, seen in enumerate(design.model(each_cycle, **images)):
        for port, values in outputs.items():
            values[:, cycle] = seen[port]
    return {port: to_words(values, design.outputs[port]) for port, values in outputs.items()}


def random_integers(random, shape, width):
    words = random.integers(0, 1 << 64, (*shape, width // 64 + 1), np.uint64)
    return to_integers(words, 65) & (1 << width) - 1


def to_integers(values, width):
    words = values if width > 64 else values[..., None]
    return sum(words[..., index].astype(object) << 64 * index for index in range(words.shape[-1]))


def to_words(integers, width):
    words = [(integers >> first & (1 << 64) - 1).astype(np.uint64) for first in range(0, width, 64)]
    return np.stack(words, axis=-1) if width > 64 else words[0].astype(np.min_scalar_type((1 << width) - 1))
