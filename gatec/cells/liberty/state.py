"""Liberty's `ff` and `latch` groups, and their banks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from gatec.cells.cell import CannotModel
from gatec.cells.circuit import Circuit, Function
from gatec.cells.liberty.pins import WIDEST_BUS, Pins, whole_number
from gatec.cells.liberty.syntax import Group

KINDS = ("ff", "latch", "ff_bank", "latch_bank")

_INVERSE = {"L": "H", "H": "L", "N": "N"}


@dataclass(frozen=True, eq=False)
class StateGroup:
    names: tuple[str, ...]
    """The variable for the state, and the one for its inverse."""
    is_latch: bool
    attributes: Mapping[str, str]
    width: int = 1
    keeps_unknowns: bool = False

    @property
    def when_both(self) -> tuple[str, str]:
        """What each variable does while clear and preset are both active: L, H or N for no change."""
        if "clear" not in self.attributes or "preset" not in self.attributes:
            return "L", "H"
        first = self._rule("clear_preset_var1", "L")
        return first, self._rule("clear_preset_var2", _INVERSE[first])

    def is_unknown_when_both(self, variable: int) -> bool:
        """Whether a variable, 0 or 1, is `x` while clear and preset are both active, in place of `when_both`."""
        has_both = "clear" in self.attributes and "preset" in self.attributes
        rule = self.attributes.get(f"clear_preset_var{variable + 1}", "X")
        return self.keeps_unknowns and has_both and rule.upper() == "X"

    def _rule(self, attribute: str, default: str) -> str:
        rule = self.attributes.get(attribute, default).upper().replace("X", "L")
        if rule not in _INVERSE:
            raise CannotModel(f"its {attribute} is '{rule}', and only L, H, N and X have a value without timing")
        return rule


def state_group(group: Group) -> StateGroup:
    names, width = group.arguments, 1
    if group.kind.endswith("_bank") and names:
        names, width = names[:-1], whole_number(names[-1], f"the width of its {group.kind}")
    if not 1 <= len(names) <= 2 or not 1 <= width <= WIDEST_BUS:
        raise CannotModel(f"its {group.kind} group needs two variables" + (" and a width" if width != 1 else ""))
    return StateGroup(names, group.kind.startswith("latch"), group.attributes, width)


def with_scan(group: StateGroup, test_pins: Pins) -> StateGroup:
    """A `test_cell` says what a cell does outside test mode. Put back the multiplexer that its pins' roles imply."""

    def signals(role: str) -> list[str]:
        inverted = test_pins.marked("signal_type", f"{role}_inverted")
        return test_pins.marked("signal_type", role) + [f"!{pin}" for pin in inverted]

    scan_in, enable = signals("test_scan_in"), signals("test_scan_enable")
    if group.is_latch or group.width > 1 or len(scan_in) != 1 or len(enable) != 1:
        raise CannotModel("only its test_cell has a function, and it is not a flip-flop with one scan multiplexer")
    next_state = f"{enable[0]} & {scan_in[0]} | !{enable[0]} & ({group.attributes.get('next_state', '')})"
    return StateGroup(group.names, False, {**group.attributes, "next_state": next_state})


def build_state(
    circuit: Circuit, group: StateGroup, state: Function, evaluate: Callable[[str], Function], inverse: bool = False
) -> None:
    """Drive `state` from one bit of a group. With `inverse`, it is the inverse of the group's second variable."""

    def function(attribute: str) -> Function:
        return evaluate(group.attributes.get(attribute, "0"))

    control_name, data_name = ("enable", "data_in") if group.is_latch else ("clocked_on", "next_state")
    if (control_name in group.attributes) != (data_name in group.attributes):
        raise CannotModel(f"its state '{group.names[0]}' has only one of {control_name} and {data_name}")
    control, data, preset, clear = map(function, (control_name, data_name, "preset", "clear"))

    rule = _INVERSE[group.when_both[1]] if inverse else group.when_both[0]
    both = preset & clear
    if group.is_unknown_when_both(inverse):
        clear = circuit.unknown_while(both, clear)
    elif rule != "L":
        clear &= ~both
    if rule == "N" and not group.is_unknown_when_both(inverse):
        preset &= ~both
        if group.is_latch:
            control &= ~both
        else:
            data = both.choose(state, data)

    is_latch = group.is_latch or control_name not in group.attributes
    if f"{control_name}_also" in group.attributes:
        master = circuit.variable()
        circuit.store(master, is_latch=is_latch, control=control, data=data, preset=preset, clear=clear)
        is_latch, control, data = True, function(f"{control_name}_also"), master
    circuit.store(state, is_latch=is_latch, control=control, data=data, preset=preset, clear=clear)
