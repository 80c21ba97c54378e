"""RTL to a flat netlist, through Yosys's own Verilog reader.

Each distinct module is synthesized once, and the hierarchy is flattened afterwards, so ABC's time follows the distinct
logic. Macros and parameters reach Yosys as Verilog text.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from gatec.synth.rtl import Rtl, is_systemverilog
from gatec.synth.yosys import ABC, Scratch, crash, find_yosys, pass_on_warnings, scratch_folder
from gatec_runtime.errors import InputError, RunError

RECIPE = f"""
# Yosys's own `synth`, less the passes that turn memories into logic, logic into memories or memories into constants
# (an image may replace what they hold), and less `fsm`, which would rename and recode registers.
proc -norom; tribuf; chformal -remove; delete t:$print
opt_expr; opt_clean; check; opt -nodffe -nosdff; opt
wreduce; peepopt; opt_clean; alumacc; opt
memory_share -nowiden -nosat; opt -fast -full; memory_collect; opt -full
techmap t:$tribuf %n; opt -fast; {ABC}; opt -fast
rename -hide w:*$func$*
setattr -unset keep_hierarchy; setattr -mod -unset keep_hierarchy; flatten -noscopeinfo; opt -fast

# Map once more the logic that constants now reach. Tie cells stand in for them just long enough to select it.
hilomap -singleton -hicell gatec_one y -locell gatec_zero y
read_verilog <<END
module gatec_one(output y); assign y = 1; endmodule
module gatec_zero(output y); assign y = 0; endmodule
END
select -set tied t:gatec_one t:gatec_zero %u %co1 %coe*
flatten -noscopeinfo; {ABC} @tied; opt -fast

# Of the RTL's names, registers keep theirs.
setattr -set keep 1 t:$_*DFF* t:$_DLATCH* %u %co1:+[Q] w:* %i; opt_clean -purge
"""

_WRAPPER = "gatec_wrapper"
_MISREAD = r"Identifier `.*[.:].*' is implicitly declared"
"""This reader takes a name that it cannot find in a package, an interface or a structure for a new wire."""


def synthesize(rtl: Rtl) -> bytes:
    with scratch_folder(find_yosys()) as scratch:
        options = ("-e", _MISREAD) if any(map(is_systemverilog, rtl.files)) else ()
        status, messages = scratch.run(_script(rtl, scratch), *options)
        if status:
            raise _failure(rtl, messages, status)
        pass_on_warnings(messages)
        return scratch.read("netlist.v")


def _script(rtl: Rtl, scratch: Scratch) -> list[str]:
    macros = scratch.write("macros.v", "\n".join(f"`define {name} {value}" for name, value in rtl.defines.items()))
    includes = " ".join(f"-I{scratch.link(folder)}" for folder in rtl.includes)
    sources = [macros] + [
        f"{'-sv' if is_systemverilog(file) else ''} {includes} {scratch.source(file)}"
        for file in (*rtl.files, *rtl.libraries)
    ]

    # Setting parameters from an instance keeps their signs and types, which `chparam` loses.
    settings = ", ".join(f".{name}({value})" for name, value in rtl.parameters.items())
    instance = f"{rtl.top} {f'#({settings})' if settings else ''} top ();"
    wrapper = scratch.write("wrapper.v", f"module {_WRAPPER}; {instance} endmodule")
    return [
        *_declare_blackboxes(rtl.blackboxes, sources),
        *(f"read_verilog -defer {source}" for source in [*sources, wrapper]),
        f"hierarchy -check -top {_WRAPPER}",
        f"setattr -mod -set top 1 {_WRAPPER}/top %M; delete {_WRAPPER}; rename -top {rtl.top}",
        RECIPE,
        f"hierarchy -top {rtl.top}; write_verilog -noattr {scratch.name('netlist.v')}",
    ]


def _declare_blackboxes(modules: Sequence[str], sources: Sequence[str]) -> list[str]:
    """Read only the ports of these modules, whose bodies need not be fit for synthesis."""
    if not modules:
        return []
    return [
        *(f"read_verilog -lib {source}" for source in sources),
        *(f"select -assert-any ={module}" for module in modules),
        "delete =* " + " ".join(f"={module} %d" for module in modules),
        "design -save declared; design -reset-vlog; design -load declared",
    ]


def _failure(rtl: Rtl, messages: str, status: int) -> InputError | RunError:
    error = re.search(r"^(.*)ERROR: ?(.*)", messages, re.MULTILINE)
    if not error or re.match("ABC|Assert `|Can't open (output|ABC)", error[2]):
        return crash(status, messages)
    place, text = error.groups()
    if missing := re.match(r"Module `\\?(.*?)' referenced in module `\\?(.*?)'", text):
        if missing[2] == _WRAPPER:
            return InputError(f"the sources define no module '{rtl.top}'; check --top")
        return InputError(
            f"module '{missing[1]}', used in '{missing[2]}', is not defined; add the file that defines it"
        )
    if text.startswith("No top module found"):
        return InputError(f"module '{rtl.top}' is empty or marked as a black box, so there is nothing to synthesize")
    if missing := re.search(r"selection is empty: =(\S+)", text):
        return InputError(f"--blackbox {missing[1]}: no such module; add a file that declares its ports")
    if missing := re.search(r"object for defparam `(.*?)`|does not have a parameter named '(.*?)'", text):
        name = missing[1] or missing[2]
        if name in rtl.parameters:
            return InputError(f"-G {name}: module '{rtl.top}' has no such parameter")
    hint = "; a file in SystemVerilog must end in .sv" if text.startswith("syntax error") else ""
    return InputError(f"{place}{text} (from Yosys){hint}")
