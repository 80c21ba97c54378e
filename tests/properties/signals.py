"""When in a cycle a net can change, and the rules that keep a random netlist free of races.

A cycle has three steps. In each, a net may change with the step's cause (`DIRECT`), after it through flip-flops alone
(`CLOCKED`), or after it through a latch or an asynchronous pin (`LEVEL`). The contract orders `DIRECT` before the other
two, and a flip-flop's changes before the clocks that it makes. A netlist that relies on no other order has one right
answer.
"""

from dataclasses import dataclass, replace

INPUTS, RISE, FALL = STEPS = ("inputs", "rise", "fall")
DIRECT, CLOCKED, LEVEL = KINDS = ("direct", "clocked", "level")

EVERY_STEP = frozenset(STEPS)
EVERY_MOVE = frozenset((step, kind) for step in STEPS for kind in KINDS)


@dataclass(frozen=True)
class Signal:
    name: str
    moves: frozenset = frozenset()
    """Pairs of a step and a kind."""

    @property
    def steps(self):
        return frozenset(step for step, _ in self.moves)

    def fits(self, port):
        return self.moves <= port.moves


@dataclass(frozen=True)
class Control(Signal):
    """A net that changes at most once in a step, and so can be a clock, a latch's enable or a reset."""

    rises: frozenset = EVERY_STEP
    falls: frozenset = EVERY_STEP
    high: frozenset = EVERY_STEP
    low: frozenset = EVERY_STEP
    """The steps in which it may rise or fall, and those that it may end high or low."""

    def fits(self, port):
        return all(getattr(self, key) <= getattr(port, key) for key in ("moves", "rises", "falls", "high", "low"))

    def inverted(self, name):
        return replace(self, name=name, rises=self.falls, falls=self.rises, high=self.low, low=self.high)

    @property
    def edges(self):
        return frozenset((step, kind) for step, kind in self.moves if step in self.rises)


def moving(steps, *kinds):
    return frozenset((step, kind) for step in steps for kind in kinds)


def main_clock(name):
    rise, fall = frozenset([RISE]), frozenset([FALL])
    return Control(name, moving([RISE, FALL], DIRECT), rise, fall, high=rise, low=fall | {INPUTS})


def safe_to_sample(clock):
    """The moves that a flip-flop's data may make."""
    racing = {DIRECT: [DIRECT], CLOCKED: [LEVEL], LEVEL: KINDS}
    return EVERY_MOVE.difference(*(moving([step], *racing[kind]) for step, kind in clock.edges))


def safe_to_latch(enable):
    """The moves that a latch's data may make. Only the step's own cause is sure to close it first."""
    closings = [(step, kind) for step, kind in enable.moves if step in enable.falls]
    return EVERY_MOVE.difference(
        *(moving([step], *(KINDS[:1] if kind == DIRECT else KINDS)) for step, kind in closings)
    )


def can_reset(reset, clock):
    """A reset may change in the same step as an edge only if that is a flip-flop's doing and the edge came first."""
    shared = [(kind, other) for step, kind in clock.edges for at, other in reset.moves if at == step]
    return all(pair == (DIRECT, CLOCKED) for pair in shared)


def after_edges(clock):
    """The moves of what a clock updates."""
    return frozenset((step, LEVEL if kind == LEVEL else CLOCKED) for step, kind in clock.edges)


def after_latch(enable, data):
    return moving((enable.rises & enable.steps) | (enable.high & data.steps), LEVEL)
