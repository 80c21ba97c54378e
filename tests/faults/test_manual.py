from tests.pages import follow
from tests.tools import ROOT


def test_the_commands_print_what_the_page_shows(tmp_path, monkeypatch):
    monkeypatch.setenv("PROTECTED", str(ROOT / "designs" / "protected"))
    assert (follow("faults.md", tmp_path) / "coverage.svg").exists()
