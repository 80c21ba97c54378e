"""The drafts that a bundle is written in."""

import os
import subprocess
import sys

from gatec.bundle import output

FILES = {"run": b"", "manifest.json": b'{"format": 3, "gatec": "0", "files": {"run": ""}}'}
KILLED = f"""
import os, pathlib, sys
from gatec.bundle import output
output._swap = lambda *_: os.kill(os.getpid(), 9)
output.write_bundle({FILES}, pathlib.Path(sys.argv[1]))
"""


def test_the_draft_of_a_killed_compile_is_removed_by_the_next(tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path / "out[1]"]).returncode == -9
    assert len(os.listdir(tmp_path)) == 1
    (tmp_path / ".out[1].draft-mine" / "notes").mkdir(parents=True)
    output.write_bundle(FILES, tmp_path / "out[1]")
    assert sorted(os.listdir(tmp_path)) == [".out[1].draft-mine", "out[1]"]


def test_the_draft_of_a_compile_that_still_runs_is_left_alone(tmp_path, monkeypatch):
    def after_another_compile(draft, folder):
        monkeypatch.undo()
        output.write_bundle(FILES, folder)
        output._swap(draft, folder)

    monkeypatch.setattr(output, "_swap", after_another_compile)
    output.write_bundle(FILES | {"run": b"last"}, tmp_path / "out")
    assert (tmp_path / "out" / "run").read_bytes() == b"last"
