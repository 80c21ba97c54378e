import re

import pytest

from gatec.cells import udp_cell
from tests.cells.bench import Bench, compare_with_icarus, walk


def primitive(name, inputs, rows):
    state = "reg q;" if rows.split(";")[0].count(":") == 2 else ""
    rows = re.sub(r"\(..\)|.", r"\g<0> ", rows).replace(";", ";\n")
    head = f"primitive {name} (q, {inputs}); output q; {state} input {inputs};"
    return f"{head}\ntable\n{rows};\nendtable\nendprimitive\n"


SOURCES = {
    "pick": ("s, a, b", "00?:0; 01?:1; 1?0:0; 1?1:1; x00:0; x11:1"),
    "flop": ("d, c", "0r:?:0; 1r:?:1; ?f:?:-; *?:?:-; 1(0x):1:1"),
    "falling": ("d, c", "0n:?:0; 1n:?:1; ?p:?:-; (??)b:?:-"),
    "set_wins": ("d, c, s, r", "??1?:?:1; ??01:?:0; 0r00:?:0; 1r00:?:1; ?f??:?:-; *???:?:-; ??f0:?:-; ??0f:?:-"),
    "both_unknown": ("d, c, s, r", "??10:?:1; ??01:?:0; 0r00:?:0; 1r00:?:1; ?f00:?:-; *?00:?:-; ??f0:?:-; ??0f:?:-"),
    "reset_by_edge": ("d, c, r", "??r:?:0; ?r1:?:0; 0r0:?:0; 1r0:?:1; ?f?:?:-; *??:?:-; ??f:?:-"),
    "enabled": ("d, c, e", "0r1:?:0; 1r1:?:1; ?r0:?:-; ?f?:?:-; *??:?:-; ??*:?:-"),
    "jk": ("j, k, c", "00r:?:-; 01r:?:0; 10r:?:1; 11r:0:1; 11r:1:0; ??f:?:-; *??:?:-; ?*?:?:-"),
    "both_edges": ("d, c, r", "??1:?:0; 0*0:?:0; 1*0:?:1; *?0:?:-; ??f:?:-"),
    "latch": ("d, g", "01:?:0; 11:?:1; ?0:?:-"),
    "latch_by_edges": (
        "d, g, r",
        "??1:?:0; f10:?:0; r10:?:1; 0r0:?:0; 1r0:?:1; ?f0:?:-; *00:?:-; ?0f:?:-; 01f:?:0; 11f:?:1",
    ),
    "agree": ("a, b", "00:?:0; 11:?:1; 01:?:-; 10:?:-"),
    "powered": ("d, c, note, VPWR, VGND", "0r?10:?:0; 1r?10:?:1; ?f?10:?:-; *??10:?:-; ??*??:?:x; ???*?:?:x"),
}


def cell(name):
    return udp_cell(primitive(name, *SOURCES[name]), "cells.v", 7)


def test_tables_do_what_icarus_does(tmp_path):
    def steady(before, after):
        return after.get("VPWR", 1) and not after.get("VGND") and not after.get("note")

    starts = {"powered": {"VPWR": 1}}
    walks = [(cell(name), walk(cell(name), 600, steady, starts.get(name))) for name in SOURCES]
    verilog = "".join(primitive(name, *source) for name, source in SOURCES.items())
    assert min(compare_with_icarus(tmp_path, verilog, walks).values()) > 200


def test_a_flip_flop_is_plain_storage_whatever_its_notifier_and_power_pins_do():
    module = cell("powered").module
    q, d, c = (port.nets[0] for port in module.ports[:3])
    storage = module.storage
    assert not len(module.gates.table)
    assert [*storage.output, *storage.data, *storage.control, *storage.set, *storage.clear] == [q, d, c, 0, 0]


def test_a_latch_written_with_edges_is_a_latch_with_a_clear_pin():
    module = cell("latch_by_edges").module
    _, d, g, r = (port.nets[0] for port in module.ports)
    storage = module.storage
    assert [*storage.is_latch, *storage.data, *storage.control, *storage.clear] == [True, d, g, r]


def test_a_power_check_passes_its_input_on_with_power_unconnected():
    bench = Bench(udp_cell(primitive("good", "a, VPWR, VGND", "010:0; 110:1; ?0?:x"), "cells.v", 1))
    assert [bench(a=1), bench(a=0)] == [{"q": 1}, {"q": 0}]


def test_a_missing_row_reads_0():
    bench = Bench(udp_cell(primitive("partial", "a, b", "11:1; 01:0"), "cells.v", 1))
    assert [bench(a=1, b=1), bench(b=0)] == [{"q": 1}, {"q": 0}]


def test_a_table_with_only_x_edges_stays_0():
    assert Bench(udp_cell(primitive("watch", "c, d", "(0x)?:?:0; (1x)?:?:1"), "cells.v", 1))(c=1) == {"q": 0}


@pytest.mark.parametrize(
    "head",
    [
        "primitive \\odd(name) (q, d, g); output q; reg q; input d, g; initial q = 1'b1;",
        "primitive \\odd(name) (output reg q = 1, /* table */ input d, // data\n input g);",
    ],
)
def test_headers_of_both_styles_give_the_pins_and_the_initial_value(head):
    found = udp_cell(head + " table 0 1:?:0; 1 1:?:1; ? 0:?:-; endtable endprimitive", "cells.v", 7)
    assert (found.module.name, found.pins, found.origin) == ("odd(name)", ("q", "d", "g"), "cells.v:7")
    assert Bench(found)() == {"q": 1}


@pytest.mark.parametrize(
    ("inputs", "rows", "reason"),
    [
        ("a, b", "r?:?:1; ?r:?:0; f?:?:-; ?f:?:-", "neither a latch nor a flip-flop with one clock"),
        ("a, b", "0?:0; ?1:1", "both 0 and 1 for the inputs 0 1"),
        ("a, b", "0:0", "'0:0' is not 2 input symbols and a result"),
        ("a, b", "rr:?:0", "more than one edge"),
        ("a, b", "r0:0", "needs a column for the state"),
        (", ".join(f"a{index}" for index in range(17)), "?" * 17 + ":0", "1 to 16 inputs"),
    ],
)
def test_a_table_with_no_exact_model_is_refused(inputs, rows, reason):
    assert reason in udp_cell(primitive("bad", inputs, rows), "cells.v", 1).refusal
