"""Options on their way from the command line, lists and `gatec.toml` to a project."""

import argparse
import subprocess
import sys
from pathlib import Path

import pytest

import gatec
from gatec import InputError
from gatec.cli.arguments import expand
from gatec.cli.options import add_project_options, project_from
from gatec.project import resolve


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("top.v").write_text("module top(input clk, d, output reg q); always @(posedge clk) q <= d; endmodule")


def project(*words):
    parser = argparse.ArgumentParser()
    add_project_options(parser)
    return resolve(project_from(parser.parse_intermixed_args(expand(words))))


def test_without_a_clock_a_cycle_is_an_instant(caplog):
    chip = gatec.compile("top.v", no_clock=True)
    seen = chip.run({"clk": [[0, 1, 0, 1, 0, 1]], "d": [[1, 1, 1, 0, 0, 0]]})
    assert seen["q"].tolist() == [[0, 1, 1, 1, 1, 0]]
    assert not caplog.text


def test_the_command_line_decides_whether_there_is_a_clock():
    Path("named.toml").write_text('sources = ["top.v"]\nclocks = ["clk"]')
    Path("none.toml").write_text('sources = ["top.v"]\nno_clock = true')
    assert project("none.toml").no_clock
    assert not project("none.toml", "--clock", "clk").no_clock
    assert project("named.toml", "--no-clock").clocks == ()
    with pytest.raises(InputError, match="cannot go with --clock clk"):
        project("top.v", "--no-clock", "--clock", "clk")


def test_folders_suffixes_and_ties_reach_the_reader():
    Path("ip").mkdir()
    Path("ip/ip.f").write_text("--no-clock a.v -y cells -ymore +libext+.v+.vlib --tie u.x[3]=1")
    sources = project("-F", "ip/ip.f").verilog
    assert (sources.files, sources.library_folders) == ((Path("ip/a.v"),), (Path("ip/cells"), Path("ip/more")))
    assert (sources.library_suffixes, sources.ties) == ((".v", ".vlib"), {"u.x[3]": "1"})


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_lists_and_project_files_are_read_as_editors_save_them(encoding):
    Path("files.f").write_bytes("// é\r\ngatec.toml\r\n".encode(encoding))
    Path("gatec.toml").write_bytes('# é\r\nsources = ["top.v"]\r\n'.encode(encoding))
    assert project("-f", "files.f").sources == (Path("top.v"),)


@pytest.mark.parametrize("words", [["-f", "big.f"], ["big.toml"]])
def test_a_file_past_the_limit_is_named(words):
    with open(words[-1], "wb") as file:
        file.truncate(5 << 30)
    with pytest.raises(InputError, match=rf"{words[-1]}.*limit"):
        project(*words)


@pytest.mark.parametrize(("lists", "uses", "message"), [(30, 2, "name each list once"), (300, 1, "nested deeper")])
def test_lists_that_double_or_never_end_are_refused(lists, uses, message):
    for number in range(lists):
        Path(f"{number}.f").write_text(f"-f {number + 1}.f " * uses)
    Path(f"{lists}.f").touch()
    with pytest.raises(InputError, match=message):
        expand(["-f", "0.f"])


def test_a_bundle_whose_runtime_was_cut_short_is_called_damaged():
    gatec.compile("top.v", output="out")
    Path("out/gatec_runtime/cli.py").write_text("def main(")
    done = subprocess.run([sys.executable, "out/run", "--help"], capture_output=True, text=True)
    assert done.returncode == 2
    assert "is damaged: gatec_runtime/cli.py" in done.stderr
