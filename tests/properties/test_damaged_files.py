import pytest

from tests.properties.damaged_files import KINDS, Victims


@pytest.fixture(scope="module")
def victims(tmp_path_factory):
    return Victims(tmp_path_factory.mktemp("victims"))


@pytest.mark.parametrize("kind", dict.fromkeys(KINDS))
def test_a_damaged_file_gives_a_result_or_a_clean_error(victims, kind):
    outcomes = {victims.outcome(seed) for seed in range(480) if KINDS[seed % len(KINDS)] == kind}
    assert outcomes == {"a result", "an error"}
