"""The measurements as tables of ratios and a chart."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence

from benchmarks.peers.tools import render

Figures = Mapping[str, Mapping[str, float]]
"""By design and by name."""

TIMES = "\N{MULTIPLICATION SIGN}"

_SIMULATORS = {
    "gatec": "gatec, 4,096 data sets",
    "gatec_programs": "gatec, 1,024 programs",
    "gatec_one": "gatec, 1 data set",
    "verilator_rtl": "Verilator, RTL",
    "verilator": "Verilator, netlist",
    "abc": "ABC &sim",
    "icarus": "Icarus Verilog",
}

_RATIOS = (
    ("1 data set, against Verilator on the RTL", "gatec_one", "verilator_rtl"),
    ("1 data set, against Verilator on the netlist", "gatec_one", "verilator"),
    ("1,024 programs, against Verilator on the RTL", "gatec_programs", "verilator_programs"),
    ("4,096 data sets, against Verilator on the RTL", "gatec", "verilator_rtl"),
    ("The same, with `--stimulus` and `--expect` files", "gatec_files", "verilator_rtl"),
    ("4,096 data sets, against Verilator on the netlist", "gatec", "verilator"),
    ("4,096 data sets, against ABC `&sim`", "gatec", "abc"),
    ("Time to the first result, against Verilator on the netlist", "verilator_build", "gatec_first_result"),
    ("Two threads, against one", "gatec_two_threads", "gatec"),
    ("64 data sets, against 4,096", "gatec_64", "gatec"),
)

_DETAILS = {
    "gatec_no_outputs": "gatec, 4,096 data sets, no outputs written",
    "gatec_skipping": "gatec, 4,096 data sets, skipping idle logic",
    "verilator_programs": "Verilator, RTL, on some of the 1,024 programs",
    "tera_evaluations": "gatec, T evaluations a second",
    "percent_of_peak": "gatec, % of the peak vector logic rate",
    "gatec_first_result": "gatec, seconds to the first result",
    "verilator_build": "Verilator, CPU seconds to build the netlist",
    "verilator_rtl_build": "Verilator, CPU seconds to build the RTL",
}


def _number(value: float) -> str:
    """Three significant digits."""
    places = 2 - math.floor(math.log10(value))
    return f"{round(value, places):,.{max(0, places)}f}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Without the rows that have only a title."""
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *(row for row in rows if any(row[1:]))]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def tables(figures: Figures) -> str:
    def row(title: str, key: str) -> list[str]:
        return [title, *(_number(own[key]) if key in own else "" for own in figures.values())]

    def ratio(own: Mapping[str, float], above: str, below: str) -> str:
        return _number(own[above] / own[below]) + TIMES if {above, below} <= own.keys() else ""

    ratios = [[title, *(ratio(own, *keys) for own in figures.values())] for title, *keys in _RATIOS]
    rates = [
        ["Gates", *(f"{own['gates']:,.0f}" for own in figures.values())],
        *(row(title.replace("&sim", "`&sim`"), key) for key, title in (_SIMULATORS | _DETAILS).items()),
    ]
    names = [f"`{name}`" for name in figures]
    return "\n\n".join(
        [_table(["gatec's speed", *names], ratios), _table([f"Cycles {TIMES} data sets a second", *names], rates)]
    )


def chart(figures: Figures, caption: str) -> str:
    """A bar for each design and simulator, on a logarithmic scale."""
    groups = {
        design: [
            (title, key, math.log10(own[key]), _number(own[key])) for key, title in _SIMULATORS.items() if key in own
        ]
        for design, own in figures.items()
    }
    powers = [power for bars in groups.values() for _, _, power, _ in bars]
    decades = range(math.ceil(min(powers)) - 1, math.ceil(max(powers)) + 1)
    return render("chart.svg.j2", groups=groups, decades=decades, lines=len(powers) + len(groups), caption=caption)
