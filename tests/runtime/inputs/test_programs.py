import functools
import gzip
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

import gatec
from gatec_runtime import CheckFailed, InputError
from gatec_runtime.cli import main
from gatec_runtime.workers import worker
from tests.runtime.elf_files import elf, intel_hex
from tests.tools import need

BASE = 0x8000_0000
CODE = bytes(range(1, 38))
READ_ALL = {"we": 0, "stop": 0, "d": 0, "a": np.arange(256)[None]}
COUNT, CYCLES = 70, 90


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    source = Path(__file__).parents[1] / "memories.v"
    return functools.cache(
        lambda parts=1: gatec.compile([source], output=tmp_path_factory.mktemp("b") / "b", parts=parts, targets=["cpu"])
    )


@pytest.fixture
def chip(compiled, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return compiled()


def write(name, data):
    Path(name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return name


def contents(chip, **options):
    """The bytes of each memory, for the first data set."""
    return [row.tobytes() for row in chip.run(READ_ALL, **options)["q"][0].view(np.uint8).reshape(256, 4).T]


@pytest.mark.parametrize("zipped", ["", ".gz"])
@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("rv32ui-p-add", elf({BASE: CODE[:9], BASE + 9: CODE[9:]})),
        ("p.elf", elf({BASE << 8: CODE}, bits=64)),
        ("p.hex", intel_hex({BASE + 0xFFF0: CODE})),
        ("P.BIN", CODE),
    ],
    ids=["elf32", "elf64", "intel", "raw"],
)
def test_bytes_fill_words_of_any_width_from_the_low_end(chip, name, data, zipped):
    assert contents(chip, images={"*.ram": write(name + zipped, data)}) == [CODE.ljust(256, b"\0")] * 4


def test_a_program_is_shared_out_by_the_bases_and_clears_its_bss(chip):
    write("p", elf({BASE + 250: CODE[:10], 16: CODE[:8]}, zeros=8))
    bases = {"w8.ram": BASE, "w32.ram": BASE + 256, "w64.ram": 0, "w128.ram": 0x1000}
    first, second, third, fourth = contents(chip, images={"*.ram": "p"}, image_base=bases, init="one")
    assert first == b"\xff" * 250 + CODE[:6] and second == CODE[6:10] + b"\xff" * 252
    assert third == b"\xff" * 16 + CODE[:8] + bytes(8) + b"\xff" * 224 and fourth == b"\xff" * 256
    apart = contents(chip, images=[(path, "p") for path in bases], image_base=bases, init="one")
    assert apart == [first, second, third, fourth]


def test_objcopys_bytes_are_named_and_packed_on_request(chip, caplog):
    write("p.hex", b"@00000000\r\n01 02 03 04\r\n05\r\n")
    assert contents(chip, images={"w32.ram": "p.hex"})[1][:5] == b"\1\0\0\0\2"
    assert "holds bytes" in caplog.text
    assert contents(chip, images={"w32.ram": "p.hex"}, image_base={"w32.ram": 0})[1][:6] == b"\1\2\3\4\5\0"


def test_binary_digits_stay_binary_when_compressed(chip):
    assert contents(chip, images={"w8.ram": write("p.memb.gz", b"10 11\n")})[0][:2] == b"\2\3"


def test_a_linkers_file_loads_as_objcopy_lays_it_out(chip):
    Path("p.s").write_text(".globl _start\n_start: li a0, 5\nj _start\n.data\n.word 0x12345678\n")
    for tool, arguments in (
        ("as", "-march=rv32i -mabi=ilp32 p.s -o p.o"),
        ("ld", "-m elf32lriscv -Ttext=0x80000000 -Tdata=0x80000040 p.o -o p"),
        ("objcopy", "-O binary p p.bin"),
    ):
        subprocess.run([need(f"riscv64-unknown-elf-{tool}"), *arguments.split()], check=True)
    assert contents(chip, images={"w32.ram": "p"})[1] == Path("p.bin").read_bytes().ljust(256, b"\0")


@pytest.mark.parametrize(
    ("name", "data", "options", "message"),
    [
        ("p.bin", bytes(257), {}, "byte at 0x100 lands in no memory"),
        ("p", elf({BASE: CODE}), {"image_base": {"w32.ram": BASE + 4}}, "byte at 0x80000000 lands in no memory"),
        ("p", elf({BASE: CODE})[:-30], {}, "damaged or cut short"),
        ("p", elf({}), {}, "link it"),
        ("p.img", CODE + b"\0", {}, "ends in .bin"),
        ("p.hex", intel_hex({0: CODE}).replace(b"0102", b"0103"), {}, "p.hex:2: .* wrong checksum"),
        ("p.hex", intel_hex({0: CODE})[:-13], {}, "cut short"),
        ("p.hex", intel_hex({0: CODE[:4], 1: CODE[:4]}), {}, "addresses count words"),
        ("p.coe", b"; a ROM\nmemory_initialization_radix=16;\n", {}, "COE"),
        ("p.bin", b"\1\0\0\x10", {"images": {"rom": "p.bin"}}, "bytes at 0x2 are too wide"),
        ("p.bin", CODE, {"tohost": "w32.ram"}, "data set 0 has none"),
        ("p", elf({0: CODE}), {"tohost": "w32.ram"}, "no symbol 'tohost'"),
        ("p", elf({0: CODE}, [("tohost", 256, 4)]), {"tohost": "w32.ram"}, "not in 'w32.ram'"),
        ("p", elf({0: CODE}, [("tohost", 8, 4)]), {"tohost": "*.ram", "images": {"*.ram": "p"}}, "several memories"),
        ("p", elf({0: bytes(4)}, [("tohost", 0, 4)]), {"tohost": "rom", "images": {"rom": "p"}}, "no write port"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_loaded_is_refused_with_the_cause(chip, name, data, options, message):
    with pytest.raises(InputError, match=message):
        chip.run(READ_ALL, **{"images": {"w32.ram": write(name, data)}, **options})


def test_a_raw_binary_must_fit_wherever_it_is_loaded(chip):
    images, bases = {"w32.ram": write("p.bin", bytes(300)), "w8.ram": "p.bin"}, {"w32.ram": 0, "w8.ram": 256}
    with pytest.raises(InputError, match="lands in no memory"):
        chip.run(READ_ALL, images=images, image_base=bases)


def regression():
    """Programs whose `tohost` lies in different places, inputs that write to it and around it, and their results."""
    random = np.random.default_rng(5)
    inputs = {"we": np.zeros((COUNT, CYCLES), np.uint8), "stop": 0}
    inputs |= {port: random.integers(1, 256, (COUNT, CYCLES)) for port in ("a", "d")}
    results = []
    for dataset in range(COUNT):
        size, start, cycle = (8, 4)[dataset % 2], (64, 124, 248)[dataset % 3], int(random.integers(3, CYCLES - 1))
        symbols = [("tohost", BASE + start, size * (dataset % 4 > 1)), ("fromhost", BASE + start + size, 0)]
        write(f"p{dataset}", elf({BASE: CODE, BASE + start: bytes(size)}, symbols, bits=64))
        byte, value = ((0, 1), (0, 7), (size - 1, 1), (0, 1), (-2, 1))[dataset % 5]
        for when, offset, data in ((0, -1, 9), (1, size, 9), (cycle, byte, value), (cycle + 1, min(byte, 0), 5)):
            inputs["we"][dataset, when], inputs["a"][dataset, when] = 1, (start + offset) % 256
            inputs["d"][dataset, when] = data
        if byte < 0:
            results.append(("timeout", CYCLES - 1, f"tohost stayed 0 for {CYCLES} cycles"))
        elif (word := value << 8 * byte) == 1:
            results.append(("pass", cycle + 1, None))
        else:
            results.append(("fail", cycle + 1, f"tohost is {word:#x}{' (exit code 3)' * (word == 7)}, not 0x1"))
    Path("list").write_text("".join(f"p{dataset}\n" for dataset in range(COUNT)))
    return inputs, results


def results_of(chip, inputs, **options):
    try:
        report = chip.run(inputs, cycles=CYCLES, **options).report
    except CheckFailed as failure:
        report = failure.outputs.report
    return [(result["status"], result["cycle"], result.get("reason")) for result in report["results"]]


@pytest.mark.parametrize(
    ("memory", "parts", "layout"),
    [
        ("w8.ram", 1, {"init": "one"}),
        ("w32.ram", 1, {"select": "5:6"}),
        ("w32.ram", 2, {"copies": 2}),
        ("w64.ram", 1, {"datasets_at_once": 9}),
        ("w128.ram", 1, {}),
    ],
)
def test_tohost_ends_each_data_set_in_the_cycle_after_its_write(chip, compiled, memory, parts, layout):
    inputs, results = regression()
    found = results_of(compiled(parts), inputs, images={memory: "@list"}, tohost=memory, **layout)
    assert found == (results[5:6] if "select" in layout else results)


def test_tohost_works_on_an_engine_that_latches_nothing(chip, monkeypatch):
    monkeypatch.setattr(worker, "Latching", type(None))
    inputs, results = regression()
    assert results_of(chip, inputs, images={"w8.ram": "@list"}, tohost="w8.ram") == results


def test_tohost_goes_on_from_a_checkpoint(chip, caplog):
    caplog.set_level("INFO", "gatec")
    inputs, results = regression()
    options = {"images": {"w32.ram": "@list"}, "tohost": "w32.ram", "checkpoint": "saved", "checkpoint_every": 50}
    assert results_of(chip, inputs, **options) == results == results_of(chip, inputs, **options, resume=True)
    assert "resuming at cycle 50" in caplog.text


@pytest.mark.parametrize("parts", [1, 2])
def test_tohost_joins_until_pass_and_dump(chip, compiled, parts):
    inputs, results = regression()
    end = results[0][1]
    options = {"images": {"w32.ram": "@list"}, "tohost": "w32.ram", "select": 0, "until": "done"}
    assert results_of(compiled(parts), inputs, **options, pass_={"ticks": end}, dump={"w8.ram": "d.npy"}) == results[:1]
    assert np.load("d.npy")[0, 0, 64] == 5
    assert results_of(compiled(parts), inputs, **options, pass_={"ticks": 0})[0][2] == f"ticks is {end:#x}, not 0x0"
    stopped = inputs | {"stop": (np.arange(CYCLES) == 2)[None]}
    assert results_of(compiled(parts), stopped, **options) == [("fail", 2, "tohost is 0x0, not 0x1")]


def test_the_replay_command_has_the_programs_options(chip, capsys):
    write("p", elf({BASE + 8: bytes(8)}, [("tohost", BASE + 8, 4)]))
    line = "--image w32.ram=p --image-base w32.ram=0x80000000 --tohost w32.ram --cycles 9 --hold we=1 --hold stop=0"
    folder = str(chip._bundle.folder)
    assert main([folder, *line.split(), "--hold", "a=8", "--hold", "d=3"]) == 1
    replay = next(line for line in capsys.readouterr().out.splitlines() if "--trace" in line)
    assert main([folder, *shlex.split(replay)[1:]]) == 1
    assert "tohost is 0x3 (exit code 1)" in capsys.readouterr().out
