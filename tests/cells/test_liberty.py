import gzip
import itertools
import random

import pytest

from gatec.cells import read_liberty
from gatec_runtime.errors import InputError
from tests.cells.bench import Bench


def inputs(names):
    return f"pin ({names}) {{ direction : input; }}\n"


def output(name, function, more=""):
    return f'pin ({name}) {{ direction : output; function : "{function}"; {more} }}\n'


def library(body, around=""):
    return f"library (test) {{\n{around}\ncell (X) {{\n{body}}}\n}}\n"


@pytest.fixture
def cell(tmp_path):
    def read(body, around=""):
        (tmp_path / "cells.lib").write_text(library(body, around))
        return read_liberty([tmp_path / "cells.lib"]).get("X")

    return read


def trace(cell, pin, *changes):
    bench = Bench(cell)
    return [bench(**change)[pin] for change in changes]


@pytest.mark.parametrize(
    ("function", "meaning"),
    [
        ("!A !B", lambda a, b, c: not a and not b),
        ("(A B + C)'", lambda a, b, c: not ((a and b) or c)),
        ("A'B + A B'", lambda a, b, c: a != b),
        ("A ^ B * C", lambda a, b, c: (a ^ b) & c),
        ("A | B & C ^ 1", lambda a, b, c: a or (b and not c)),
        ("(A+B)(C+0)", lambda a, b, c: (a or b) and c),
    ],
)
def test_functions_follow_liberty_precedence(cell, function, meaning):
    bench = Bench(cell(inputs("A, B, C") + output("Y", function)))
    for a, b, c in itertools.product((0, 1), repeat=3):
        assert bench(A=a, B=b, C=c)["Y"] == meaning(a, b, c)


@pytest.mark.parametrize("count", [4, 7, 11, 20])
def test_random_functions_of_many_inputs_are_exact(cell, count):
    generator = random.Random(count)
    names = [f"I{index}" for index in range(count)]
    products = [{name: generator.randrange(2) for name in generator.sample(names, 4)} for _ in range(count)]
    text = "+".join(" ".join(name + "'" * (1 - level) for name, level in each.items()) for each in products)
    bench = Bench(cell(inputs(",".join(names)) + output("Y", text)))
    for _ in range(200):
        values = {name: generator.randrange(2) for name in names}
        assert bench(**values)["Y"] == any(product.items() <= values.items() for product in products)


def test_gates_do_not_depend_on_the_spelling(cell):
    groups = ["ABC", "DEF", "GHI"]
    expanded = "+".join("!" + " !".join(choice) for choice in itertools.product(*groups))
    assert len(cell(inputs(",".join("".join(groups))) + output("Y", expanded)).module.gates.table) == 4
    assert len(cell(inputs("A,B,S") + output("Y", "(A&!S) | (B&S) | (A&B)")).module.gates.table) == 1


def test_pins_keep_their_order_and_power_pins_are_not_ports(cell):
    power = "pg_pin (VDD) { pg_type : primary_power; } pin (VSS) { direction : inout; }"
    found = cell(output("Y", "A & VDD & !VSS") + power + inputs("A") + output("YN", "!Y"))
    assert (found.pins, found.power_pins) == (("Y", "VDD", "VSS", "A", "YN"), {"VDD", "VSS"})
    assert Bench(found)(A=1) == {"Y": 1, "YN": 0}
    assert (found.module.gate_count, cell(power).module.gate_count) == (1, 0)
    assert found.origin.endswith("cells.lib:3")


def test_tri_state_and_inout_pins(cell):
    pad = 'pin (PAD) { direction : inout; function : "A"; three_state : "!EN"; }'
    bench = Bench(cell(inputs("A, EN") + pad + output("Y", "PAD")))
    assert [bench(PAD=1), bench(EN=1)] == [{"PAD": "z", "Y": 1}, {"PAD": 0, "Y": 1}]
    assert Bench(cell("pin (Z) { direction : inout; driver_type : bus_hold; }"))(Z=1) == {"Z": "z"}


def flop(more="", kind="ff"):
    state = 'clocked_on : "C"; next_state : "D";' if kind == "ff" else 'enable : "C"; data_in : "D";'
    return f"{kind} (IQ, IQN) {{ {state} {more} }}" + inputs("C, D, S, R") + output("Q", "IQ") + output("QN", "IQN")


def test_q_is_the_net_of_the_storage(cell):
    module = cell(flop()).module
    assert module.storage.output.tolist() == module.outputs[:1].tolist()


@pytest.mark.parametrize("kind", ["ff", "latch"])
@pytest.mark.parametrize(("first", "second"), list(itertools.product("LHNX", repeat=2)))
def test_clear_and_preset_together_follow_the_library(cell, kind, first, second):
    found = cell(flop(f'clear : "R"; preset : "S"; clear_preset_var1 : {first}; clear_preset_var2 : {second};', kind))
    for state, (winner, loser) in itertools.product((0, 1), ("SR", "RS")):
        bench = Bench(found)
        bench(D=state), bench(C=1), bench(C=0)
        both = {"Q": {"H": 1, "N": state}.get(first, 0), "QN": {"H": 1, "N": 1 - state}.get(second, 0)}
        assert [bench(S=1, R=1), bench(D=1 - state), bench(C=1), bench(C=0)] == [both] * 4
        assert bench(**{loser: 0}) == {"Q": winner == "S", "QN": winner == "R"}


def test_a_master_and_slave_change_at_the_second_clock(cell):
    found = cell(flop('clocked_on_also : "!C";'))
    assert trace(found, "Q", {"D": 1}, {"C": 1}, {"D": 0}, {"C": 0}) == [0, 0, 0, 1]


def test_a_latch_may_have_only_clear_and_preset(cell):
    found = cell('latch (IQ, IQN) { preset : "S"; clear : "R"; }' + inputs("S, R") + output("Q", "IQ"))
    assert trace(found, "Q", {"S": 1}, {"S": 0}, {"R": 1}, {"R": 0}) == [1, 1, 0, 0]


BUS_TYPES = "type (down) { bit_width : 2; bit_from : 1; bit_to : 0; } type (up) { bit_from : 0; bit_to : 1; }"


def test_buses_pair_up_from_the_left(cell):
    body = """bus (A) { bus_type : down; pin (A[1:0]) { direction : input; } }
        bus (Y) { bus_type : up; direction : output; function : "A & E"; }
        bus (Z) { bus_type : up; direction : output;
            pin (Z[0]) { function : "A[0]"; } pin (Z[1]) { function : "0"; } }"""
    assert Bench(cell(body + inputs("E"), BUS_TYPES))(A=1, E=1) == {"Y": 1, "Z": 2}


def test_banks_serve_buses_and_bundles(cell):
    body = """ff_bank (IQ, IQN, 2) { clocked_on : "C"; next_state : "D"; }
        bundle (D) { members (D1, D0); direction : input; }
        bundle (N) { members (N1, N0); direction : output;
            pin (N1) { function : "IQN"; } pin (N0) { function : "IQN"; } }
        bus (Q) { bus_type : down; direction : output; function : "IQ"; }"""
    bench = Bench(cell(body + inputs("C"), BUS_TYPES))
    assert [bench(D1=1), bench(C=1)] == [{"N1": 1, "N0": 1, "Q": 0}, {"N1": 0, "N0": 1, "Q": 2}]


GATE_PINS = """pin (C) { direction : input; clock_gate_clock_pin : true; }
    pin (E) { direction : input; clock_gate_enable_pin : true; }
    pin (T) { direction : input; clock_gate_test_pin : true; }"""


@pytest.mark.parametrize(
    "body",
    [
        """statetable ("C E T", "M MN") { table : "L L L : - - : L H, \\\n L H - : - - : H L, L - H : - - : H L,
            H - - : - - : N N"; }
        pin (I) { direction : internal; internal_node : MN; }
        pin (G) { direction : output; state_function : "C * !I"; }""",
        'latch (M, MN) { enable : "!C"; data_in : "E+T"; }' + output("G", "C M"),
        "clock_gating_integrated_cell : latch_posedge_precontrol;"
        "pin (G) { direction : output; clock_gate_out_pin : true; }",
    ],
    ids=["statetable", "latch", "kind alone"],
)
def test_a_clock_gate_is_one_latch_however_it_is_described(cell, body):
    found = cell(GATE_PINS + body)
    changes = [{"C": 1}, {"E": 1}, {"C": 0}, {"C": 1}, {"E": 0}, {"C": 0}, {"C": 1}, {"C": 0, "T": 1}, {"C": 1}]
    assert trace(found, "G", *changes) == [0, 0, 0, 1, 1, 0, 0, 0, 1]
    assert (found.module.storage.is_latch.tolist(), len(found.module.gates.table)) == ([True], 3)
    assert found.pins == ("C", "E", "T", "G")


def test_a_falling_clock_gate_idles_high(cell):
    body = "clock_gating_integrated_cell : latch_negedge_postcontrol;"
    found = cell(GATE_PINS + body + "pin (G) { direction : output; clock_gate_out_pin : true; }")
    assert trace(found, "G", {"E": 1}, {"C": 1}, {"C": 0}, {"C": 1, "E": 0}, {"C": 0}, {"T": 1}) == [1, 1, 0, 1, 1, 0]


def node(name, internal_node, input_map=""):
    return f'pin ({name}) {{ direction : output; internal_node : "{internal_node}"; input_map : "{input_map}"; }}'


def test_a_statetable_with_edges_and_an_inverse_node(cell):
    rows = "- - - L : - - : L H, L L R H : - - : N N, H/L L/H R H : - - : H/L L/H, H H R H : L/H H/L : H/L L/H,"
    table = f'statetable ("J K C RN", "IQ IQN") {{ table : "{rows} - - ~R H : - - : N N"; }}'
    found = cell(table + inputs("J, K, C, RN") + node("Q", "IQ") + node("QN", "IQN"))
    changes = [{}, {"RN": 1, "J": 1, "K": 1}, {"C": 1}, {"C": 0}, {"C": 1}, {"C": 0, "K": 0}, {"C": 1}, {"RN": 0}]
    assert trace(found, "QN", *changes) == [1, 1, 0, 0, 1, 1, 0, 1]


def test_statetable_nodes_may_both_be_low(cell):
    rows = "H H : - - : L L, H L : - - : H L, L H : - - : L H, L L : - - : N N"
    bench = Bench(
        cell(f'statetable ("S R", "A B") {{ table : "{rows}"; }}' + inputs("S, R") + node("Q", "A") + node("N", "B"))
    )
    assert [bench(), bench(S=1), bench(R=1)] == [{"Q": 0, "N": 1}, {"Q": 1, "N": 0}, {"Q": 0, "N": 0}]


def test_input_maps_make_a_shift_register_of_one_statetable(cell):
    table = 'statetable ("D C", "IQ") { table : "L/H R : - : L/H, - ~R : - : N"; }'
    found = cell(table + inputs("IN, CK") + node("Q0", "IQ", "IN CK Q0") + node("Q1", "IQ", "Q0 CK Q1"))
    assert trace(found, "Q1", {"IN": 1}, {"CK": 1}, {"CK": 0}, {"CK": 1}) == [0, 0, 0, 1]


TEST_CELL = """test_cell () { ff (IQ, IQN) { clocked_on : "C"; next_state : "D"; } pin (C, D) { direction : input; }
    pin (SI) { direction : input; signal_type : test_scan_in; }
    pin (SE) { direction : input; signal_type : test_scan_enable; }
    pin (Q) { direction : output; function : "IQ"; signal_type : test_scan_out; } }"""


@pytest.mark.parametrize(
    "body",
    [
        'ff (IQ, IQN) { clocked_on : "C"; next_state : "SE SI + !SE D"; }' + output("Q", "IQ"),
        "pin (Q) { direction : output; }",
    ],
)
def test_a_scan_flip_flop_scans(cell, body):
    found = cell(TEST_CELL + inputs("C, D, SI, SE") + body)
    assert trace(found, "Q", {"SI": 1}, {"C": 1}, {"C": 0, "SE": 1}, {"C": 1}) == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("pin (Y) { direction : output; }", "it has no function"),
        (output("Y", "A & AA"), "reads 'AA', which it does not define; did you mean 'A'?"),
        (output("Y", "A &"), 'the expression "A &" ends too soon'),
        (output("Y", "A Y"), "depends on itself"),
        (output("Y", "(" * 2000 + "A" + ")" * 2000), "nested too deeply"),
        ('ff (I, N) { next_state : "A"; }' + output("Y", "I"), "only one of clocked_on and next_state"),
        ("latch (I, N) { clear : A; preset : A; clear_preset_var1 : T; }" + output("Y", "I"), "var1 is 'T'"),
        ('statetable ("A", "I") { table : "L : H"; }' + node("Y", "I"), "the row 'L : H' of its statetable"),
    ],
    ids=range(8),
)
def test_an_output_with_no_model_has_a_reason_and_spares_the_others(cell, body, reason):
    found = cell(inputs("A") + body + output("Z", "!A"))
    assert list(found.unmodelled) == ["Y"]
    assert reason in found.unmodelled["Y"]
    assert Bench(found)()["Z"] == 1


def test_a_fault_inside_a_cell_is_a_refusal_with_its_place(cell):
    assert "cells.lib:5:3: expected a Liberty attribute or group" in cell(inputs("A") + "  area 3;").refusal
    assert "'A' has no direction" in cell("pin (A) { }").refusal


LOOSE = """/* cell (NOT_ONE) { */ library(loose)
{ comment : "a } and /* in a string"; unit\\
  (1, pf) // }
  cell ("X") { area : 2
    pin ("A", B) { direction : input capacitance : 0.1 }
    pin (Y) { direction : "output" /* function : "A"; */
      timing () { values ("1, 2", \\
                          "3, 4"); }
      function : !A+\\
                 B ; };
  };
}"""


@pytest.mark.parametrize(
    "data",
    [
        LOOSE.encode(),
        LOOSE.replace("\n", "\r\n").encode("utf-8-sig"),
        LOOSE.encode("utf-16"),
        gzip.compress(("/* \xa9 */" + LOOSE).encode("latin-1")),
    ],
    ids=["plain", "crlf", "utf-16", "gzip"],
)
def test_loose_syntax_in_any_encoding(tmp_path, data):
    (tmp_path / "cells.lib").write_bytes(data)
    cells = read_liberty([tmp_path / "cells.lib"])
    assert (list(cells.names), cells.get("Y")) == (["X"], None)
    assert trace(cells.get("X"), "Y", {}, {"A": 1}, {"B": 1}) == [1, 0, 1]


def test_a_later_file_serves_for_a_cell_with_no_function(tmp_path):
    (tmp_path / "a.lib").write_text(library("pin (Y) { direction : output; }"))
    (tmp_path / "b.lib").write_text("library (b) { include_file (x.inc); }")
    (tmp_path / "x.inc").write_text(f"cell (X) {{ {output('Y', '1')} }}")
    assert Bench(read_liberty([tmp_path / "a.lib", tmp_path / "b.lib"]).get("X"))() == {"Y": 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (library(inputs("A"))[:-4], "cells.lib:1:1: this 'library' group is never closed"),
        ("module top; endmodule", "cells.lib:1:1: expected a Liberty attribute or group"),
        ("", "is this a Liberty file"),
        ("library (a) { include_file (cells.lib); }", "includes itself"),
    ],
)
def test_a_broken_file_is_refused(tmp_path, text, message):
    (tmp_path / "cells.lib").write_text(text)
    with pytest.raises(InputError, match=message):
        read_liberty([tmp_path / "cells.lib"])
