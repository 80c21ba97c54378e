import pytest

from tests.compatibility.releases import RELEASES, Gatec, check_out, store_everything


@pytest.fixture(scope="session", params=RELEASES)
def release(request, tmp_path_factory):
    return store_everything(check_out(request.param, tmp_path_factory.mktemp("release")))


@pytest.fixture(scope="session")
def current(tmp_path_factory):
    return store_everything(Gatec(tmp_path_factory.mktemp("current")))
