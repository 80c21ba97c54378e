"""A cache that cannot be written is passed over."""

import errno
import os
import sys

import pytest

from gatec.support import toolchain
from gatec.synth import yosys


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(toolchain, "cache_folder", lambda: tmp_path)
    return tmp_path


def test_what_is_cached_is_made_once(cache):
    made = []
    for _ in range(2):
        assert toolchain.cached("kind", ["key"], lambda: made.append(1) or b"data").read_bytes() == b"data"
    assert made == [1]


def test_a_folder_that_cannot_be_made_is_passed_over(cache):
    (cache / "kind").write_text("in the way")
    assert toolchain.cached("kind", ["key"], lambda: b"data").read_bytes() == b"data"


def test_a_cache_that_fills_up_is_passed_over_and_keeps_no_draft(cache, monkeypatch):
    def replace(draft, target, real=os.replace):
        if target.is_relative_to(cache):
            raise OSError(errno.ENOSPC, "No space left on device")
        real(draft, target)

    monkeypatch.setattr(os, "replace", replace)
    assert toolchain.cached("kind", ["key"], lambda: b"data").read_bytes() == b"data"
    assert os.listdir(cache / "kind") == []


def test_the_cache_of_yosys_is_passed_over_too(tmp_path, monkeypatch):
    (tmp_path / "yosys.py").write_text("import os\ncache_file = open(os.environ['YOWASP_CACHE_DIR'] + '/code', 'w')")
    monkeypatch.setenv("YOWASP_CACHE_DIR", str(tmp_path / "yosys.py"))
    monkeypatch.setattr(yosys, "_spare_cache", {})
    with yosys.scratch_folder(yosys.Yosys((sys.executable, str(tmp_path / "yosys.py")), "", True)) as scratch:
        assert scratch.run([]) == (0, "")
