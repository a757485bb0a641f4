import pytest

from support.jax_fixtures import VERSIONS, JaxHarness


@pytest.fixture
def harness(tmp_path):
    return JaxHarness(tmp_path)


@pytest.fixture(params=VERSIONS)
def each_harness(tmp_path, request):
    return JaxHarness(tmp_path, request.param)
