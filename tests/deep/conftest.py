import pytest

from support.deep_fixtures import deep_harness


@pytest.fixture(params=["opencl", "cuda"])
def either(request, tmp_path, stand_ins):
    return deep_harness(request.param, tmp_path, stand_ins)


@pytest.fixture
def opencl(tmp_path):
    return deep_harness("opencl", tmp_path, None)


@pytest.fixture
def cuda(tmp_path, stand_ins):
    (tmp_path / "cuda").mkdir()
    return deep_harness("cuda", tmp_path / "cuda", stand_ins)
