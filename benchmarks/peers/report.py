"""The measurements as tables of ratios and a chart."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from benchmarks.peers.tools import render

Figures = Mapping[str, Mapping[str, float]]
"""By design and by name."""

TIMES = "\N{MULTIPLICATION SIGN}"

_SIMULATORS = {
    "gatec": "gatec, 4,096 data sets",
    "gatec_one": "gatec, 1 data set",
    "verilator_rtl": "Verilator, RTL",
    "verilator": "Verilator, netlist",
    "abc": "ABC &sim",
    "icarus": "Icarus Verilog",
}


@dataclass(frozen=True)
class Goal:
    measure: str
    design: str
    above: str
    below: str
    least: float
    aim: float


_GOALS = (
    Goal("against Verilator on its RTL", "mac8", "gatec", "verilator_rtl", 6, 10),
    Goal("the same, with `--stimulus` and `--expect` files", "mac8", "gatec_files", "verilator_rtl", 4, 8),
    Goal("against ABC `&sim`", "mac8", "gatec", "abc", 40, 80),
    Goal("against Verilator on the netlist", "mac8", "gatec", "verilator", 1000, 2000),
    *(
        Goal("against Verilator on the netlist", name, "gatec", "verilator", 200, 1000)
        for name in ("stage", "ibex", "aes", "s38417")
    ),
    Goal("one data set, against Verilator on the netlist", "mac8", "gatec_one", "verilator", 1.5, 5),
    Goal("Verilator's time to the first result over gatec's", "mac8", "verilator_build", "gatec_first_result", 30, 100),
    Goal("two threads against one", "mac8", "gatec_two_threads", "gatec", 1.8, 2),
    Goal("64 data sets against 4,096, per evaluation", "transformer", "gatec_64", "gatec", 0.8, 1),
)


def _number(value: float) -> str:
    """Three significant digits."""
    places = 2 - math.floor(math.log10(value))
    return f"{round(value, places):,.{max(0, places)}f}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _goal_row(goal: Goal, ratio: float) -> list[str]:
    verdict = "aim met" if ratio >= goal.aim else "met" if ratio >= goal.least else "**missed**"
    bounds = [f"{goal.least:,}{TIMES}", f"{goal.aim:,}{TIMES}"]
    return [f"`{goal.design}`, {goal.measure}", _number(ratio) + TIMES, *bounds, verdict]


def tables(figures: Figures) -> str:
    def row(title: str, key: str) -> list[str]:
        return [title, *(_number(own[key]) if key in own else "" for own in figures.values())]

    def ratios(title: str, above: str, below: str) -> list[str]:
        return [title, *(_number(own[above] / own[below]) + TIMES if below in own else "" for own in figures.values())]

    goals = [
        _goal_row(goal, own[goal.above] / own[goal.below])
        for goal in _GOALS
        if {goal.above, goal.below} <= (own := figures.get(goal.design, {})).keys()
    ]
    details = [
        ["Gates", *(f"{own['gates']:,.0f}" for own in figures.values())],
        *(row(title.replace("&sim", "`&sim`"), key) for key, title in _SIMULATORS.items()),
        row("gatec, 4,096 data sets, no outputs written", "gatec_no_outputs"),
        row("gatec, 4,096 data sets, skipping idle logic", "gatec_skipping"),
        ratios("1 data set against Verilator, netlist", "gatec_one", "verilator"),
        ratios("1 data set against Verilator, RTL", "gatec_one", "verilator_rtl"),
        ratios("4,096 data sets against Verilator, RTL", "gatec", "verilator_rtl"),
        row("gatec, T evaluations a second", "tera_evaluations"),
        row("gatec, % of the peak vector logic rate", "percent_of_peak"),
        row("gatec, seconds to the first result", "gatec_first_result"),
        row("Verilator, CPU seconds to build the netlist", "verilator_build"),
    ]
    names = [f"`{name}`" for name in figures]
    return "\n\n".join(
        [
            _table(["Measure", "Ratio", "At least", "Aim", ""], goals),
            _table([f"Cycles {TIMES} data sets a second", *names], details),
        ]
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
