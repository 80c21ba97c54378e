import json
import re

import pytest

from gatec.backends.cuda import emitter, nvrtc
from gatec.support import toolchain
from gatec_runtime.errors import InputError
from tests.behaviour.bundles import compile_design
from tests.tools import gatec


def files_of(bundle):
    return json.loads((bundle / "manifest.json").read_text())["files"]


def test_every_source_has_a_cubin_for_the_oldest_and_the_newest_target(tmp_path):
    bundle = compile_design(tmp_path, "counter", 1, ["sm_75", "sm_120"])
    sources = list(bundle.glob("*.cu"))
    assert any("lop3.b32" in source.read_text() for source in sources)
    for source in sources:
        for target in ("sm_75", "sm_120"):
            assert source.with_suffix(f".{target}.cubin").read_bytes().startswith(b"\x7fELF")


def test_chunks_build_for_every_target(ring):
    source = min(ring.glob("*.cu"), key=lambda file: file.stat().st_size)
    for target in emitter.TARGETS:
        assert nvrtc.compile_source(source.name, source.read_text(), target).resources.instructions > 0


def test_a_cubin_is_the_same_from_any_folder_and_the_second_comes_from_the_cache(ring, tmp_path, monkeypatch):
    source = min(ring.glob("*.cu"), key=lambda file: file.stat().st_size)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(toolchain, "cache_folder", lambda: tmp_path)
    fresh = nvrtc.compile_source(source.name, source.read_text(), "sm_90")
    assert fresh.data == source.with_suffix(".sm_90.cubin").read_bytes()
    monkeypatch.delattr(nvrtc, "_compile")
    assert nvrtc.compile_source(source.name, source.read_text(), "sm_90").data == fresh.data


def test_compiling_again_gives_the_same_files(ring, tmp_path):
    assert files_of(compile_design(tmp_path, "ring", 2, ["sm_90"])) == files_of(ring)


def test_a_target_that_nvrtc_lacks_is_refused_with_those_that_it_has(tmp_path):
    with pytest.raises(InputError, match=r"no target 'sm_70'.*sm_75"):
        compile_design(tmp_path, "counter", 1, ["sm_70"])


def test_inspect_gives_estimates_for_each_card(ring):
    few, many = (json.loads(gatec("inspect", ring, "--json", "--datasets", n).stdout)["gpu"] for n in (64, 400_000_000))
    assert [card["each_part_fits"] for card in few["sm_90"]["cards"]] == [True] * 6
    fits = {card["name"]: card["each_part_fits"] for card in many["sm_90"]["cards"]}
    assert (fits["RTX 4090"], fits["B200"]) == (False, True)
    text = gatec("inspect", ring).stdout
    assert "estimates for 64 data sets" in text
    assert re.search(r"L40S +yes +yes .*needs --target sm_89", text)
