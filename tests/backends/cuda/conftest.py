import pytest

from tests.behaviour.bundles import compile_design


@pytest.fixture(scope="session")
def ring(tmp_path_factory):
    """A bundle in two parts, for `sm_90` only."""
    return compile_design(tmp_path_factory.mktemp("ring"), "ring", 2, ["sm_90"])
