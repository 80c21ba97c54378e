from xml.etree import ElementTree

import numpy as np

import gatec
from gatec import cli
from gatec.inspect.picture import draw
from gatec_runtime.bundle.plan import Block, Exchange, Group, Part, Plan, Wiring

NONE = np.zeros(0, np.int32)


def plan_of(parts, links, modules=("stage",), instances=16384):
    """Each part has an equal run of every block's instances. `links` gives the signals from one part to another."""
    paths = tuple(f"layer[{i // 1024}].expert[{i % 1024}]" for i in range(instances))
    blocks = [Block("chip", ("",), 10 * parts, NONE, ()), *(Block(name, paths, 652_000, NONE, ()) for name in modules)]
    sent = [max([0, *(count for (source, _), count in links.items() if source == part)]) for part in range(parts)]
    first = np.cumsum([0, *sent])

    def part(number):
        own = np.array_split(np.arange(instances), parts)[number]
        rows = [first[source] + np.arange(count) for (source, target), count in links.items() if target == number]
        exchange = Exchange(0, first[-1], np.arange(sent[number]), first[number], np.concatenate([NONE, *rows]), 2)
        groups = tuple(Group(block, own, NONE, NONE) for block in range(1, len(blocks)))
        signals = 2 + len(exchange.receive_rows)
        reader = Wiring(0, 0, np.arange(signals)[:, None], signals)
        return Part(10 + 652_000 * len(own) * len(modules), signals, groups, (reader,), (exchange,), NONE, NONE, NONE)

    return Plan("chip", (), (), (), tuple(blocks), (), tuple(map(part, range(parts))), sum(sent))


def texts(svg, tag="text"):
    return [element.text for element in ElementTree.fromstring(svg).iterfind(f".//{{*}}{tag}")]


def test_a_huge_chip_is_a_small_picture_of_blocks_parts_and_crossing_signals():
    svg = draw(plan_of(4, {(0, 1): 1400, (1, 2): 130, (3, 0): 1}))
    assert len(svg) < 10_000
    assert {
        "10,682,368,040 gates, 4 parts, 1,531 crossing signals",
        "16,384 instances of 652,000 gates",
        "4,096 \N{MULTIPLICATION SIGN} stage",
        "layer[8].expert[0] \N{HORIZONTAL ELLIPSIS} layer[11].expert[1023]",
        "1,400 signals in, 130 out",
    } <= set(texts(svg))
    assert [title for title in texts(svg, "title") if " to " in title] == [
        "part 0 to part 1: 1,400 signals",
        "part 1 to part 2: 130 signals",
        "part 3 to part 0: 1 signal",
    ]


def test_odd_names_stay_text():
    long = "m" * 100 + "<end>"
    svg = draw(plan_of(1, {}, ["</text><b>&amp;\"'", "bell\a", long], instances=2))
    assert {"</text><b>&amp;\"'", "bell\\x07"} <= set(texts(svg))
    assert long in texts(svg, "title")


def test_many_blocks_and_links_are_summed_up():
    links = {(source, target): 1 + source for source in range(8) for target in range(8) if source != target}
    shown = texts(draw(plan_of(8, links, [f"block{number}" for number in range(40)], instances=8)))
    assert "33 more blocks" in shown
    assert shown[-1].endswith("Only the busiest 24 of 56 are drawn.")


def test_inspect_draws_the_signals_that_cross_but_not_those_gathered_for_an_output(tmp_path):
    (tmp_path / "chip.v").write_text("""
        module stage (input clk, input [7:0] x, output reg [7:0] y); always @(posedge clk) y <= y * x + 1; endmodule
        module top (input clk, input [7:0] x, output [15:0] both);
            stage first (clk, x, both[7:0]), second (clk, both[7:0], both[15:8]);
        endmodule
    """)
    gatec.compile(tmp_path / "chip.v", parts=2, targets=["cpu"], output=tmp_path / "bundle")
    assert cli.main(["inspect", f"{tmp_path}/bundle", "--svg", f"{tmp_path}/chip.svg"]) == 0
    svg = (tmp_path / "chip.svg").read_text()
    assert [title for title in texts(svg, "title") if " to " in title] == ["part 0 to part 1: 8 signals"]
