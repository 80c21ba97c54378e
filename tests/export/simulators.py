"""Export a netlist, and run a testbench on it or on its export, with the commands that the manual gives."""

import subprocess

from gatec.export.folder import write_export
from gatec.export.library import build_export
from gatec.project import Project
from tests.tools import need


def call(folder, *command, status=0, **options):
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status else done.stdout


def export(folder, source, name="out", top=None, **options):
    write_export(build_export(Project(sources=(folder / source,), top=top, **options)), folder / name)
    return folder / name


def icarus(folder, *arguments, status=0):
    call(folder, need("iverilog"), "-g2012", *arguments, "-o", "sim")
    return call(folder, need("vvp"), "sim", status=status)


def icarus_on_export(folder, exported, bench="bench.v"):
    return icarus(folder, "-L", exported, "-m", "gatec", bench, exported / "model.v")


def verilator(folder, *arguments):
    """Unoptimised, which builds faster. conda-forge's Verilator names compilers that it does not bring."""
    flags = "OPT_FAST=-O0 OPT_SLOW=-O0 OPT_GLOBAL=-O0 CXX=g++ LINK=g++ AR=ar"
    call(folder, need("verilator"), "--binary", "--timing", "-MAKEFLAGS", flags, "-o", "sim", *arguments)
    lines = call(folder, "obj_dir/sim").splitlines(keepends=True)
    return "".join(line for line in lines if not line.startswith("- "))
