import os

from tests.tools import ROOT

# Tests keep out of the user's own cache.
os.environ.setdefault("GATEC_CACHE", str(ROOT / "build" / "test-cache"))
