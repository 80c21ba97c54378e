"""Fill a new folder with the tutorial's processor and its test programs.

python -m gatec.designs.processor tutorial
"""

from __future__ import annotations

import argparse
import shutil
from pathlib import Path

from gatec.designs.processor import programs

_SOURCES = ("processor.v", "rom.v", "testbench.v", "cells.lib", "map.ys", "netlist.v.gz", "gatec.toml")


def write(folder: Path) -> None:
    folder.mkdir(parents=True)
    for source in _SOURCES:
        shutil.copyfile(Path(__file__).with_name(source), folder / source)
    (folder / "programs").mkdir()
    files = [f"programs/{programs.name(number)}.hex" for number in range(programs.COUNT)]
    for number, file in enumerate(files):
        (folder / file).write_text("@0\n" + "".join(f"{word:06x}\n" for word in programs.program(number)))
    (folder / "programs.txt").write_text("".join(f"{file}\n" for file in files))


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m gatec.designs.processor", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    try:
        write(folder)
    except OSError as error:
        parser.error(f"cannot make {folder} ({error.strerror}); name a new folder")


if __name__ == "__main__":
    main()
