from gatec.netlist.inline import inline
from tests.verilog.bench import evaluate, read

VERILOG = """
module leaf (input a, b, output y); assign y = a ^ b; endmodule
module middle (input [1:0] i, output y, again, through, one);
  reg table_ [0:1];
  leaf l (i[0], i[1], y);
  assign again = y, through = i[0], one = 1;
endmodule
module top (input [1:0] a, output [3:0] first, second);
  middle m0 (a, first[0], first[1], first[2], first[3]);
  middle m1 (first[2:1], second[0], second[1], second[2], second[3]);
endmodule
"""
WANTED = {"first": [8, 15, 11, 12], "second": [8, 12, 15, 11]}


def test_kept_instances_are_lifted_with_longer_paths(tmp_path):
    top = read(tmp_path, VERILOG)
    leaf = top.instances[0].module.instances[0].module
    result = inline(top, lambda module: module is leaf)
    assert [(instance.path, instance.module) for instance in result.instances] == [
        (("m0", "l"), leaf),
        (("m1", "l"), leaf),
    ]
    assert [memory.path for memory in result.memories] == [("m0", "table_"), ("m1", "table_")]
    assert result.gate_count == 0
    assert evaluate(result, a=[0, 1, 2, 3]) == WANTED


def test_inlining_everything_leaves_only_driven_nets_and_keeps_the_names(tmp_path):
    result = inline(read(tmp_path, VERILOG), lambda module: False)
    assert (result.gate_count, result.net_count, result.instances) == (2, 6, ())
    names = result.names
    nets = {
        (*names.scopes[scope], name): names.nets[start]
        for scope, name, start in zip(names.scope, names.name, names.start, strict=False)
    }
    assert nets["m1", "l", "y"] == nets["second",] == result.gates.output[1]
