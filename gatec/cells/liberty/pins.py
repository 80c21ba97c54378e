"""The pins of a Liberty cell: single pins, buses, bundles and power pins."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from gatec.cells.cell import SUPPLY_NAME, CannotModel
from gatec.cells.liberty.syntax import Group

WIDEST_BUS = 1 << 16

_SELECT = re.compile(r"(.+)[\[<](\d{1,9})(?::(\d{1,9}))?[\]>]")
_GROUND = re.compile(r"ground|pwell|gnd|vss|vee|vnb|vpw", re.IGNORECASE)


@dataclass(eq=False)
class Bit:
    """A single pin, or one member of a bus or a bundle."""

    attributes: dict[str, str] = field(default_factory=dict)
    position: int = 0
    width: int = 1
    """Its place, from the left, in its bus or bundle, and the size of that."""

    @property
    def direction(self) -> str:
        """A bus holder reads its pin, even one that is an output."""
        direction = self.attributes.get("direction", "").lower()
        return "inout" if direction == "output" and "bus_hold" in self.driver_types else direction

    @property
    def driver_types(self) -> set[str]:
        return set(re.findall(r"\w+", self.attributes.get("driver_type", "").lower()))


class Pins:
    def __init__(self, cell: Group, library_types: Mapping[str, Group]) -> None:
        self.bits: dict[str, Bit] = {}
        self.vectors: dict[str, list[str]] = {}
        """The bits of each bus and bundle, leftmost first."""
        self.ports: dict[str, list[str]] = {}
        """The bits of what a netlist connects by each name, leftmost first. A power pin has none."""
        self.supplies: dict[str, bool] = {}
        """The level of each power pin."""

        types = {**library_types, **{group.name: group for group in cell.groups("type")}}
        for group in cell.groups("pg_pin", "pin", "bus", "bundle"):
            for name in group.arguments:
                self._declare(name, group, types)
        for name, bit in self.bits.items():
            if bit.direction not in ("input", "output", "inout", "internal"):
                raise CannotModel(f"its pin '{name}' has no direction")
        self.ports = {name: bits for name, bits in self.ports.items() if self.direction(name) != "internal"}

    def direction(self, port: str) -> str:
        directions = {self.bits[bit].direction for bit in self.ports[port]}
        if len(directions) > 1:
            raise CannotModel(f"the bits of its bus '{port}' have different directions")
        return directions.pop() if directions else "power"

    def expand(self, name: str) -> list[str]:
        """The names of the bits that `A`, `A[1]` or `A[3:0]` stands for."""
        if name in self.vectors:
            return self.vectors[name]
        found = _SELECT.fullmatch(name)
        return _bit_names(found[1], int(found[2]), int(found[3] or found[2])) if found else [name]

    def marked(self, attribute: str, value: str = "true") -> list[str]:
        return [name for name, bit in self.bits.items() if bit.attributes.get(attribute, "").lower() == value]

    def _declare(self, name: str, group: Group, types: Mapping[str, Group]) -> None:
        attributes = group.attributes
        is_plain_supply = attributes.get("direction") == "inout" and "function" not in attributes
        if group.kind == "pg_pin" or (is_plain_supply and SUPPLY_NAME.fullmatch(name)):
            self.supplies[name] = not _GROUND.search(attributes.get("pg_type", name))
            self.ports[name] = []
        elif group.kind == "pin":
            self._declare_pin(name, attributes)
        elif group.kind == "bus":
            self.ports[name] = _bus_bits(name, types.get(attributes.get("bus_type", "")))
            self._declare_vector(name, self.ports[name], group)
        else:
            members = [member for listed in group.groups("members") for member in listed.arguments]
            self.ports.update({member: [member] for member in members})
            self._declare_vector(name, members, group)

    def _declare_pin(self, name: str, attributes: Mapping[str, str]) -> None:
        for bit in self.expand(name):
            if bit not in self.bits:
                self.bits[bit] = Bit()
                # Pins named like the bits of a bus make one, with the highest index on the left.
                found = _SELECT.fullmatch(bit)
                bits = self.ports.setdefault(found[1] if found else bit, [])
                bits.append(bit)
                bits.sort(key=lambda each: (len(each), each), reverse=True)
            self.bits[bit].attributes.update(attributes)

    def _declare_vector(self, name: str, members: list[str], group: Group) -> None:
        self.vectors[name] = members
        for position, member in enumerate(members):
            earlier = self.bits[member].attributes if member in self.bits else {}
            self.bits[member] = Bit({**group.attributes, **earlier}, position, len(members))
        for pin in group.groups("pin"):
            for member in (member for argument in pin.arguments for member in self.expand(argument)):
                if member not in self.bits:
                    raise CannotModel(f"its pin '{member}' is not a member of '{name}'")
                self.bits[member].attributes.update(pin.attributes)


def whole_number(text: str, what: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise CannotModel(f"{what} is '{text}', which is not a whole number")
    return int(text)


def _bus_bits(name: str, bus_type: Group | None) -> list[str]:
    if not bus_type:
        raise CannotModel(f"its bus '{name}' has no 'bus_type' that the library defines")
    given = bus_type.attributes
    left, right, width = (
        whole_number(given.get(key, "0"), f"the {key} of '{name}'") for key in ("bit_from", "bit_to", "bit_width")
    )
    if left == right == 0 and width > 1:
        left, right = (width - 1, 0) if given.get("downto") == "true" else (0, width - 1)
    return _bit_names(name, left, right)


def _bit_names(name: str, left: int, right: int) -> list[str]:
    if abs(left - right) >= WIDEST_BUS:
        raise CannotModel(f"its bus '{name}' is wider than the limit of {WIDEST_BUS} bits")
    step = 1 if left <= right else -1
    return [f"{name}[{index}]" for index in range(left, right + step, step)]
