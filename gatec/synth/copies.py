"""slang writes a module for each instance. Find those that are the same, so that each is mapped once."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from functools import cache

from gatec.synth.rtl import IDENTIFIER

_MODULE = re.compile(r"^module \\?((?<=\\)\S+|[^\s(]+) ?(\(.*?)^endmodule", re.MULTILINE | re.DOTALL)
_INSTANCE = re.compile(r"^  \\(\S+\$\S+) (?= )", re.MULTILINE)


def modules_in(netlist: str) -> dict[str, str]:
    """The text of each module that Yosys wrote, from its list of ports on."""
    return dict(_MODULE.findall(netlist))


def originals(modules: Mapping[str, str], top: str) -> dict[str, str]:
    """For each module from `top` down, the first that has the same text and instances of the same modules."""
    first: dict[str, str] = {}
    found: dict[str, str] = {}

    @cache
    def original(name: str) -> str:
        if name not in modules:
            return name
        text = _INSTANCE.sub(lambda instance: original(instance[1]), modules[name])
        found[name] = first.setdefault(f"{source_name(name, top)} {text}", name)
        return found[name]

    original(top)
    return found


def source_name(name: str, top: str) -> str:
    """`worker` for `worker$top.slot[0].w`."""
    return name.partition(f"${top}.")[0]


def short_names(original_of: Mapping[str, str], top: str) -> dict[str, str]:
    """A module has its name in the source, and with other parameters `NAME$2`, `NAME$3` and so on."""
    count: Counter[str] = Counter()
    names = {}
    for original in dict.fromkeys(original_of.values()):
        name = source_name(original, top)
        count[name] += 1
        names[original] = name if count[name] == 1 else f"{name}${count[name]}"
    return {name: names[original] for name, original in original_of.items()}


def without_copies(modules: Mapping[str, str], names: Mapping[str, str]) -> str:
    """The netlist of the modules that have a name in `names`, with one module for each name."""

    def spelled(name: str) -> str:
        return name if IDENTIFIER.fullmatch(name) else f"\\{name} "

    texts = {names[name]: modules[name] for name in names if name in modules}
    return "".join(
        f"module {spelled(name)}{_INSTANCE.sub(lambda used: f'  {spelled(names.get(used[1], used[1]))}', text)}"
        "endmodule\n\n"
        for name, text in texts.items()
    )
