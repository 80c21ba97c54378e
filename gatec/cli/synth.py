"""Turn RTL into a netlist with Yosys, keeping memories as memories.

example:
  gatec synth stage.v --top stage -G WIDTH=16 -o netlist.v
  gatec synth -f files.f --top soc --blackbox sram -o netlist.v.gz

Files that end in .sv are read as SystemVerilog. -f, -F, +define+, +incdir+ and +libext+ work as for
'gatec compile'. Cells of a --liberty library stay instances.
"""

from __future__ import annotations

import argparse
import gzip
import logging
from contextlib import closing
from pathlib import Path

from gatec.cli.options import add_repeatable, add_verilog_options
from gatec.synth import Rtl, find_yosys, synthesize
from gatec.verilog import Sources
from gatec_runtime.errors import InputError
from gatec_runtime.support.files import Draft, writing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", metavar="RTL", nargs="+", type=Path, help="Verilog or SystemVerilog")
    parser.add_argument("--top", metavar="MODULE", required=True, help="the module to synthesize")
    parser.add_argument("-o", "--output", metavar="NETLIST.v", required=True, type=Path, help="may end in .gz")
    add_verilog_options(parser)
    add_repeatable(parser, "--blackbox", "blackboxes", "MODULE", "keep its instances, and leave its body out")


def run(arguments: argparse.Namespace) -> int:
    rtl = Rtl(
        files=arguments.files,
        top=arguments.top,
        parameters=_settings(arguments.parameters, bare=""),
        defines=_settings(arguments.defines, bare="1"),
        includes=[Path(folder) for folder in arguments.includes],
        blackboxes=arguments.blackboxes,
        libraries=[Path(file) for file in arguments.libraries],
        folders=[Path(folder) for folder in arguments.library_folders],
        suffixes=arguments.library_suffixes,
        cells=Sources((), liberty=tuple(map(Path, arguments.liberty))),
    )
    output: Path = arguments.output
    if any(output.resolve() == file.resolve() for file in (*rtl.files, *rtl.libraries, *rtl.cells.liberty)):
        raise InputError(f"-o {output} would overwrite a source; choose another name")
    with writing(output):
        output.parent.mkdir(parents=True, exist_ok=True)
    with closing(Draft(output)) as draft:
        netlist = synthesize(rtl)
        draft.write(gzip.compress(netlist, mtime=0) if output.suffix == ".gz" else netlist)
        draft.commit()
    logging.getLogger("gatec").info("wrote %s, with %s", output, find_yosys().version)
    return 0


def _settings(texts: list[str], bare: str) -> dict[str, str]:
    return {name: value if equals else bare for name, equals, value in (text.partition("=") for text in texts)}
