"""`gatec export`: its options, the ports that it writes, and what it refuses."""

import pytest

from gatec.cli import main
from tests.export.simulators import icarus, icarus_on_export, verilator

ROM = """
module top (input [1:0] address, output [7:0] data);
    reg [7:0] words [0:3];
    assign data = words[address];
endmodule"""


@pytest.fixture
def export(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(source, *options, status=0):
        (tmp_path / "top.v").write_text(source)
        assert main(["export", "top.v", "-o", "out", *options]) == status

    return run


def printed(folder, body):
    (folder / "bench.v").write_text(f"module bench; {body} endmodule")
    return icarus_on_export(folder, folder / "out").split()


def test_an_image_is_loaded_and_check_sees_another(tmp_path, export, capsys):
    (tmp_path / "rom.hex").write_text("11 22\n@3 44")
    export(ROM, "--image", "words=rom.hex")
    bench = "reg [1:0] a = 0; wire [7:0] d; top dut (a, d); initial repeat (4) begin #1 $displayh(d); a = a + 1; end"
    assert printed(tmp_path, bench) == ["11", "22", "00", "44"]
    export(ROM, "--image", "words=rom.hex", "--check")
    export(ROM, "--check", status=1)
    assert "out is stale: libgatec.so, model.v" in capsys.readouterr().out


def test_ports_float_and_are_pulled_as_the_netlists_are(tmp_path, export):
    export("""
        module top (input on, d, output open, switched, inout pulled, idle, output gatec_tick);
            bufif1 (switched, d, on), (pulled, d, on);
            pullup (pulled);
            assign gatec_tick = pulled;
        endmodule""")
    bench = """
        reg on, d, outside; wire [4:0] y; top dut (on, d, y[4], y[3], y[2], y[1], y[0]);
        assign y[2] = outside ? 1'b0 : 1'bz;
        initial for (int i = 0; i < 5; i++) begin {outside, on, d} = i; #1 $displayb(y); end"""
    assert printed(tmp_path, bench) == ["zz1z1", "zz1z1", "z00z0", "z11z1", "zz0z0"]
    assert icarus(tmp_path, "bench.v", "top.v").split() == printed(tmp_path, bench)


def test_a_module_needs_no_inputs(tmp_path, export):
    export("module top (output [2:0] y); assign y = 5; endmodule")
    assert printed(tmp_path, "wire [2:0] y; top dut (y); initial #1 $display(y);") == ["5"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--keep-nets", "adress"], "--keep-nets: 'adress' matches no net; did you mean 'address'?"),
        (["--keep-nets", "words"], "the memory 'words' cannot be kept"),
        (["--keep-nets", "words[1]"], "the memory 'words' cannot be kept"),
        (["--image", "ram=rom.hex"], "--image: 'ram' matches no memory"),
        (["--model", "top=top.c"], "an export cannot hold C models"),
    ],
)
def test_a_bad_option_is_named_and_nothing_is_written(tmp_path, export, capsys, options, message):
    export(ROM, *options, status=2)
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_arrays_are_kept_whole_and_names_like_their_words_stay_names(tmp_path, export):
    source = r"""
        module top (input clk, input [3:0] d, output [3:0] y);
            reg [4:1] regs [3:1];
            integer i;
            always @(posedge clk) for (i = 1; i < 4; i = i + 1) regs[i] <= d + i;
            wire [3:0] \flat[0] = d, \flat[1] = ~d, \gap[0] = 1, \gap[2] = 2, \y[0] = 3;
            inner u (regs[2], y);
        endmodule
        module inner (input [3:0] a, output [3:0] y);
            wire [1:0] grid [0:1][2:3];
            assign {grid[0][2], grid[0][3], grid[1][2], grid[1][3]} = {a, ~a}, y = {grid[0][2], grid[1][3]};
        endmodule"""
    export(source, *(f"--keep-nets={name}" for name in ("regs", "u.grid[0][2]", "flat*", "gap*", "y[0]")))
    bench = r"""
        reg clk = 0; wire [3:0] y; top dut (clk, 4'd5, y);
        initial begin
            #1 clk = 1;
            #1 for (int i = 1; i < 4; i++) $display("%h%b", dut.regs[i], dut.regs[i][1]);
            $display("%h%h", dut.u.grid[0][3], dut.u.grid[1][2], " %h%h%h", dut.\flat[1] , dut.\gap[2] , dut.\y[0] );
            $finish;
        end"""
    wanted = ["60", "71", "80", "32", "a23"]
    assert printed(tmp_path, bench) == icarus(tmp_path, "bench.v", "top.v").split() == wanted
    assert verilator(tmp_path, "bench.v", "out/model.v", tmp_path / "out/libgatec.so").split() == wanted


def test_a_net_whose_range_differs_between_generate_steps_cannot_be_kept(export, capsys):
    source = """
        module top (input [1:0] a, output y);
            genvar i;
            for (i = 0; i < 2; i = i + 1) begin : step wire [i:0] some = a[i:0]; end
            assign y = step[0].some ^ step[1].some[1];
        endmodule"""
    export(source, "--keep-nets", "*some", status=2)
    assert "'step[1].some' has another range" in capsys.readouterr().err


def test_a_model_of_the_users_own_is_never_replaced(tmp_path, export, capsys):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/model.v").write_text("module mine; endmodule")
    export(ROM, status=2)
    assert "will not replace it" in capsys.readouterr().err
    assert (tmp_path / "out/model.v").read_text() == "module mine; endmodule"
