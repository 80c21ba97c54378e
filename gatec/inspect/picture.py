"""A picture of a bundle: its blocks, its parts, and the signals that cross between them.

Instances are counted and not drawn one by one, so the picture's size follows the parts alone.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import jinja2
import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.plan import Exchange, Part, Plan
from gatec_runtime.support.names import counted, natural_key

_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7a5cc4", "#8c8c30")
_OTHERS = "#8a949e"
_ROWS_IN_A_PART = 4
_MOST_ARROWS = 24
_LINE, _ROW, _PART_HEAD, _PART_GAP = 20, 38, 44, 24
"""Heights."""


@dataclass(frozen=True)
class _Row:
    """Some instances of one block, or all that is too small for a row of its own."""

    name: str
    detail: str
    gates: int
    colour: str


@dataclass(frozen=True)
class _Card:
    top: int
    height: int
    gates: int
    rows: list[_Row]
    sent: int
    received: int


@dataclass(frozen=True)
class _Arrow:
    source: int
    target: int
    signals: int
    start: float
    end: float
    reach: float
    """How far it swings out from the parts."""


def draw(plan: Plan) -> str:
    """The text of an SVG file."""
    by_size = sorted(range(len(plan.blocks)), key=lambda b: -plan.blocks[b].gates * len(plan.blocks[b].paths))
    colours = dict(zip(by_size, _COLOURS, strict=False))
    legend = _at_most(len(_COLOURS), [_block_row(plan, block, colours.get(block, _OTHERS)) for block in by_size])
    traffic = _traffic(plan)
    cards = _cards(plan, colours, traffic, top=120 + _LINE * len(legend))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gatec.templates", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(counted=counted, printable=_printable, shortened=_shortened)
    return environment.get_template("picture.svg.j2").render(
        plan=plan,
        legend=legend,
        cards=cards,
        arrows=_arrows(traffic, cards),
        links=len(traffic),
        line=_LINE,
        row_height=_ROW,
        part_head=_PART_HEAD,
    )


def _block_row(plan: Plan, number: int, colour: str) -> _Row:
    block = plan.blocks[number]
    each = "a C model" if block.model else counted(block.gates, "gate")
    detail = f"{counted(len(block.paths), 'instance')} of {each}"
    return _Row(block.module, detail if number else "the top's own logic", block.gates * len(block.paths), colour)


def _part_rows(plan: Plan, part: Part, colours: dict[int, str]) -> list[_Row]:
    rows = []
    for group in part.groups:
        if group.block and len(group.instances):
            block = plan.blocks[group.block]
            paths = sorted((block.paths[instance] for instance in group.instances), key=natural_key)
            detail = paths[0] if len(paths) == 1 else f"{paths[0]} \N{HORIZONTAL ELLIPSIS} {paths[-1]}"
            name = f"{len(paths):,} \N{MULTIPLICATION SIGN} {block.module}"
            rows.append(_Row(name, detail, block.gates * len(paths), colours.get(group.block, _OTHERS)))
    if (own := part.gates - sum(row.gates for row in rows)) > 0:
        rows.append(_Row(plan.top, "the top's own logic", own, colours.get(0, _OTHERS)))
    return _at_most(_ROWS_IN_A_PART, sorted(rows, key=lambda row: -row.gates))


def _at_most(count: int, rows: list[_Row]) -> list[_Row]:
    if len(rows) <= count + 1:
        return rows
    rest = rows[count:]
    return [*rows[:count], _Row(f"{len(rest):,} more blocks", "", sum(row.gates for row in rest), _OTHERS)]


def _traffic(plan: Plan) -> Counter[tuple[int, int]]:
    """How many signals each part takes from each other part in a cycle, other than to report them as outputs."""
    traffic: Counter[tuple[int, int]] = Counter()
    is_read = [_signals_read(part) for part in plan.parts]
    exchanges = ([step for step in part.steps if isinstance(step, Exchange)] for part in plan.parts)
    for sides in zip(*exchanges, strict=True):
        ends = np.cumsum([len(side.send) for side in sides])
        for target, side in enumerate(sides):
            rows = side.receive_rows[is_read[target][side.first_received :][: len(side.receive_rows)]]
            traffic.update((source, target) for source in np.searchsorted(ends, rows, side="right").tolist())
    return traffic


def _signals_read(part: Part) -> NDArray[np.bool_]:
    is_read = np.zeros(part.signal_count, np.bool_)
    for signals in (*(wiring.inputs for wiring in part.wirings), *(call.send for call in part.calls)):
        is_read[signals] = True
    return is_read


def _cards(plan: Plan, colours: dict[int, str], traffic: Counter[tuple[int, int]], top: int) -> list[_Card]:
    cards = []
    for number, part in enumerate(plan.parts):
        rows = _part_rows(plan, part, colours)
        sent = sum(signals for (source, _), signals in traffic.items() if source == number)
        received = sum(signals for (_, target), signals in traffic.items() if target == number)
        cards.append(_Card(top, _PART_HEAD + _ROW * len(rows), part.gates, rows, sent, received))
        top += cards[-1].height + _PART_GAP
    return cards


def _arrows(traffic: Counter[tuple[int, int]], cards: list[_Card]) -> list[_Arrow]:
    """Arrows for the busiest links. Those that go down the page run on the right, and the others on the left."""
    shown = traffic.most_common(max(_MOST_ARROWS, 2 * len(cards)))
    spans = sorted({abs(target - source) for (source, target), _ in shown})

    def attachment(part: int, other: int) -> float:
        """Short arrows keep to the edge of a card, so that long ones pass around them."""
        from_middle = 0.45 * (1 - spans.index(abs(other - part)) / len(spans))
        return cards[part].top + cards[part].height * (0.5 + (from_middle if other > part else -from_middle))

    return [
        _Arrow(
            source,
            target,
            signals,
            start=attachment(source, target),
            end=attachment(target, source),
            reach=30 + 130 * spans.index(abs(target - source)) / max(len(spans) - 1, 2),
        )
        for (source, target), signals in shown
    ]


def _printable(text: str) -> str:
    """XML has no way to hold control characters, so they are spelled out."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def _shortened(text: str, length: int) -> str:
    half = (length - 1) // 2
    return text if len(text) <= length else f"{text[:half]}\N{HORIZONTAL ELLIPSIS}{text[-half:]}"
