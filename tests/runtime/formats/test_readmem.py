import numpy as np
import pytest

from gatec_runtime.errors import InputError
from gatec_runtime.formats.readmem import read_memory_text, read_with_unknowns
from gatec_runtime.support.values import to_int


@pytest.fixture
def read(tmp_path):
    def contents(text, width=8, depth=16, first_address=0, radix=16):
        (tmp_path / "image.hex").write_bytes(text.encode())
        rows, words = read_memory_text(tmp_path / "image.hex", width, depth, first_address, radix)
        assert (rows.dtype, words.dtype, words.shape) == (np.int64, np.uint64, (len(rows), -(-width // 64)))
        assert (np.diff(rows) > 0).all()
        return {row: int.from_bytes(word.tobytes(), "little") for row, word in zip(rows.tolist(), words, strict=True)}

    return contents


@pytest.mark.parametrize(
    "text",
    [
        "01\n2f\nA0\n",
        "1 2f\ta0",
        "\ufeff01\r\n\r\n2_f\r\n000a0\r\n",
        "// ff\n1 # ff\n/* ff\n// ff */2f/**/ax // /*",
        "@2 a0 @0 ff 2f@0 1",
        "0x01 0x2f 0xa0",
    ],
)
def test_spellings_of_one_image(read, text):
    assert read(text) == {0: 0x01, 1: 0x2F, 2: 0xA0}


def test_addresses_are_the_declared_ones(read):
    assert read("5 @1F 6 @12 7 8", first_address=16) == {0: 5, 2: 7, 3: 8, 15: 6}


def test_binary_words_have_hexadecimal_addresses(read):
    assert read("1_01 @a 1x1z", width=4, radix=2) == {0: 5, 10: 10}


def test_wide_words(read):
    assert read(f"{3**80:x} 7", width=130) == {0: 3**80, 1: 7}


def test_an_empty_file_gets_a_warning(read, caplog):
    assert read("// nothing") == {}
    assert "has no words" in caplog.text


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("1\n/*\n*/ 2g", {}, "image.hex:3: '2g' is not a hexadecimal number"),
        ("1 2", {"radix": 2}, "'2' is not a binary number"),
        ("0\n100", {}, "image.hex:2: '100' is too wide for the memory's words of 8 bits"),
        ("20", {"width": 5}, "'20' is too wide"),
        ("1 2 3", {"depth": 2}, "'3' falls outside the memory, whose addresses are @0 to @1"),
        ("@3 1", {"first_address": 4}, "falls outside"),
        ("@ffffffffffffffffff 1", {}, "is outside"),
        ("@ 3 1", {}, "needs an address"),
        ("1\n/* 2", {}, "image.hex:2: this comment is never closed"),
    ],
)
def test_a_fault_is_named_with_its_line(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


def test_unknown_digits_reach_over_words_and_a_leading_one_fills_the_bits_above(tmp_path):
    (tmp_path / "image.hex").write_text("x 1Z3 ?0 7 x_0000_0000_0000_0001_0 // x")
    _, words, unknown = read_with_unknowns(tmp_path / "image.hex", 70, 5, 0)
    assert list(map(to_int, words)) == [0, 0x103, 0, 7, 0x10]
    assert list(map(to_int, unknown)) == [2**70 - 1, 0xF0, 2**70 - 16, 0, 3 << 68]
