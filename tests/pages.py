"""Run the commands of a page of the manual, and hold each to the output that the page shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.tools import ROOT


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)


def _pattern(shown):
    return "".join("(?:.*\n)*" if line == "..." else re.escape(line).replace(r"\.\.\.", ".*") + "\n" for line in shown)


def follow(page, folder):
    """Gives the folder in which it ends. The page's Python is `look.py` in a folder that it enters."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for step in re.split(r"^\$ ", "".join(blocks(page, "console")).replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        command, _, output = step.partition("\n")
        if command.startswith("cd "):
            folder /= command.removeprefix("cd ")
            (folder / "look.py").write_text("".join(blocks(page, "python")))
            continue
        done = subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == int(command.partition("# exit status")[2] or 0), (command, done.stderr)
        assert re.fullmatch(_pattern(output.splitlines()), done.stdout), (command, done.stdout)
    return folder
