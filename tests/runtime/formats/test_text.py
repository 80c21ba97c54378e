import gzip
import os

import pytest

from gatec_runtime.errors import InputError
from gatec_runtime.formats import text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("piece", [3, 4, 5, 1 << 20])
def test_text_is_the_same_wherever_its_pieces_end(tmp_path, monkeypatch, encoding, piece):
    monkeypatch.setattr(text, "_PIECE", piece)
    (tmp_path / "a").write_bytes(gzip.compress("é\r\nab\r\r\nc\r\nd\r\x1a".encode(encoding)))
    assert text.read_text(tmp_path / "a") == "é\nab\n\nc\nd\n".encode()


def test_raw_bytes_are_decompressed_only_if_the_name_says_so(tmp_path):
    packed = gzip.compress(b"\0\1")
    for name in ("a.bin", "a.bin.gz"):
        (tmp_path / name).write_bytes(packed)
    assert [text.read_bytes(tmp_path / name) for name in ("a.bin", "a.bin.gz")] == [packed, b"\0\1"]


def test_a_file_past_the_limit_is_refused_before_it_is_read(tmp_path):
    (tmp_path / "big").touch()
    os.truncate(tmp_path / "big", text.LARGEST_FILE + 1)
    with pytest.raises(InputError, match="big: the file is longer than the limit of 4 GiB"):
        text.read_text(tmp_path / "big")


def test_the_limit_holds_after_decompression(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "LARGEST_FILE", 1000)
    (tmp_path / "a.gz").write_bytes(gzip.compress(b" " * 1001))
    with pytest.raises(InputError, match="longer than the limit"):
        text.read_text(tmp_path / "a.gz")


def test_one_endless_item_is_refused_with_its_line(monkeypatch):
    monkeypatch.setattr(text, "LONGEST_ITEM", 5)
    cursor = text.Cursor("a", [b"1\n2\n345", b"678", b"9"])
    cursor.advance(4)
    with pytest.raises(InputError, match="a:3: what starts here is longer"):
        cursor.advance(0)
