"""Moving values between their forms."""

import zlib

import numpy as np
import pytest

from gatec_runtime.bundle import Bundle
from gatec_runtime.formats.crc import checksum
from gatec_runtime.support.values import from_bits, to_bits, to_int, truncate, word_axis


@pytest.mark.parametrize("width", [1, 8, 9, 17, 33, 64, 65, 130])
def test_values_become_words_of_data_sets_and_come_back(width):
    values = truncate(np.random.default_rng(width).integers(0, 1 << 64, (70, 3, *word_axis(width)), np.uint64), width)
    words = to_bits(values, width)
    assert [int(word) >> 5 & 1 for word in words[2, :, 1]] == [to_int(values[69, 2]) >> bit & 1 for bit in range(width)]
    np.testing.assert_array_equal(from_bits(words, 70), values, strict=True)


@pytest.mark.parametrize("size", [1, 63, 64, 65, 1000, 5_000_001])
def test_the_fast_checksum_is_zlibs(bundle, size):
    data = np.random.default_rng(size).integers(0, 256, size, np.uint8)
    assert checksum(b"header", data, Bundle(bundle()).functions("lib/crc.so")) == zlib.crc32(b"header" + data.tobytes())
