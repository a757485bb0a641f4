import pytest

from support.torch_fixtures import TorchHarness, once


@pytest.fixture(scope="session")
def shared(tmp_path_factory, first_run):
    """Gives several tests the result of one function of a harness."""

    def share(make):
        return once(
            tmp_path_factory, make.__name__, lambda at: make(TorchHarness(at, first_run[0]))
        )

    return share


@pytest.fixture
def harness(tmp_path, first_run):
    return TorchHarness(tmp_path, first_run[0])
