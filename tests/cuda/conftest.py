import pytest

from support.cuda_fixtures import CudaHarness


@pytest.fixture
def harness(tmp_path, stand_ins):
    return CudaHarness(tmp_path, stand_ins)
