"""Images, initial state and dumps."""

from pathlib import Path

import numpy as np
import pytest

import gatec
from gatec_runtime import InputError
from gatec_runtime.bundle import memories
from gatec_runtime.support.names import matching
from tests.runtime.chip import DEPTH, IMAGES, ROMS, STAGES, assert_same, model, stimulus

EACH = np.random.default_rng(3).integers(0, 256, (STAGES, 5, DEPTH), np.uint8)


def test_patterns_match_in_natural_order_with_plain_brackets():
    paths = ["s[10].m", "s[2].m", "s1.m", "s[2].mm"]
    assert matching("s[*].m", paths) == [1, 0]
    assert matching("s[12].m", paths) == []
    assert matching("*a" * 40 + "*b", ["a" * 100]) == []


@pytest.mark.parametrize("image", [ROMS[0], ROMS[:1], ROMS, EACH, EACH[:1], EACH[:, :1], EACH.astype(np.int8)])
@pytest.mark.parametrize("slice_bytes", [100, 1 << 24])
def test_an_array_gives_each_match_and_data_set_its_words(chip, image, slice_bytes, monkeypatch):
    monkeypatch.setattr(memories, "_SLICE_BYTES", slice_bytes)
    inputs = stimulus(5, 30)
    words = image.astype(np.uint8)
    rams = words if words.ndim == 3 else words[..., None, :]
    assert_same(
        chip.run(inputs, images={"s[*].u.r*m": np.repeat(image, 2, 0) if len(image) == STAGES else image}),
        model(inputs, words, rams)[0],
    )


def test_a_later_image_changes_only_the_words_that_it_gives(run):
    Path("patch.hex").write_text("@2 aa bb // two words\n@f 01")
    roms = ROMS.copy()
    roms[10, [2, 3, 15]] = [0xAA, 0xBB, 0x01]
    run("--stimulus in.npz --image s[10].u.rom=patch.hex --output got.npz")
    assert_same(np.load("got.npz"), model(dict(np.load("in.npz")), roms)[0])


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ({"s[1].u.rm": ROMS[0]}, r"matches no memory; did you mean 's\[1\].u.r.m'"),
        ({"rom": ROMS[0]}, r"did you mean '\*.rom'"),
        ({"*.rom": ROMS[:5]}, r"has shape \(5, 16\).*12 memories of 16 words"),
        ({"*.rom": ROMS[:, :15]}, r"give the shape \(16,\), \(12, 16\) or \(12, datasets, 16\)"),
        ({"*.rom": np.arange(250, 266)}, "word 6: the value 256"),
        ({"*.rom": EACH[:, :4]}, "lengths disagree"),
        ({"*.rom": "@missing.txt"}, "cannot read missing.txt"),
    ],
)
def test_bad_images_are_refused(chip, images, message):
    with pytest.raises(InputError, match=message):
        chip.run(stimulus(5, 3), images=images)


def test_a_dump_is_an_image_of_the_end(run):
    run(
        "--stimulus in.npz --dump *.ram=rams.npy --dump *.rom=roms2.npy --dump s[3].u.ram=one.hex --select 8:9", parts=3
    )
    rams = model(dict(np.load("in.npz")))[1][-1]
    np.testing.assert_array_equal(np.load("rams.npy"), rams[:, 8:9], strict=True)
    np.testing.assert_array_equal(np.load("roms2.npy"), ROMS[:, None], strict=True)
    assert Path("one.hex").read_text().split() == [f"{word:02x}" for word in rams[3, 8]]


def test_wide_words_and_declared_values_survive_any_init(tmp_path):
    (tmp_path / "wide.v").write_text("""
        module wide(input clk, input we, input [2:0] a, input [69:0] d, output [69:0] q);
          reg [69:0] m [4:7];
          initial m[5] = 70'h20_0000_0000_0000_0003;
          always @(posedge clk) if (we) m[a] <= d;
          assign q = m[a];
        endmodule""")
    (tmp_path / "m.hex").write_text("@7 100000000000000009")
    chip = gatec.compile([tmp_path / "wide.v"], clocks=["clk"], targets=["cpu"])
    inputs = {"we": 0, "d": 0, "a": [[4, 5, 6, 7]]}
    ones = [2**64 - 1, 63]
    q = chip.run(inputs, init="one", images={"m": tmp_path / "m.hex"}, dump={"m": tmp_path / "m.npy"})["q"]
    assert q.tolist() == [[ones, [3, 32], ones, [9, 16]]]
    assert chip.run(inputs, images={"m": tmp_path / "m.npy"})["q"].tolist() == q.tolist()
    assert chip.run(inputs, init="random:1")["q"][0, 1].tolist() == [3, 32]


def test_init_fills_only_state_with_no_initial_value(chip):
    inputs = {**stimulus(200, 8), "rst": 0}
    ones, first, second = (chip.run(inputs, images=IMAGES, init=init) for init in ("one", "random:1", "random:2"))
    assert (ones["y"][:, 0] == 255).all()
    assert len(set(first["y"][:, 0])) > 100 and (first["y"][:, 0] != second["y"][:, 0]).mean() > 0.9
    assert (first["y"][:, 0] != first["first"][:, 0]).mean() > 0.9
    assert (ones["ticks"][:, 0] == 5).all() and (first["ticks"][:, 0] == 5).all()


def test_random_init_exposes_a_memory_that_reset_misses(chip):
    inputs = {port: array[:1] for port, array in stimulus(1, 8).items()}
    assert len(set(chip.run(inputs, images=IMAGES, datasets=64)["first"][:, 3])) == 1
    assert len(set(chip.run(inputs, images=IMAGES, datasets=64, init="random:1")["first"][:, 3])) > 40
