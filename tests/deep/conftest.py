import os

import pytest

from support.deep_fixtures import deep_harness
from support.torch_fixtures import once


@pytest.fixture(scope="session")
def deep_cache(tmp_path_factory):
    return os.environ.get("PEAKLINE_TEST_CACHE") or once(tmp_path_factory, "deep-cache", str)


@pytest.fixture(params=["opencl", "cuda"])
def either(request, tmp_path, deep_cache, stand_ins):
    return deep_harness(request.param, tmp_path, deep_cache, stand_ins)


@pytest.fixture
def opencl(tmp_path, deep_cache):
    return deep_harness("opencl", tmp_path, deep_cache, None)


@pytest.fixture
def cuda(tmp_path, deep_cache, stand_ins):
    (tmp_path / "cuda").mkdir()
    return deep_harness("cuda", tmp_path / "cuda", deep_cache, stand_ins)
