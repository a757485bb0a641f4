import os
import signal

import pytest

from support.cuda_fixtures import build_stand_ins
from support.harness import Harness
from support.solver import solver_runs
from support.torch_fixtures import TorchHarness, once

FIRST_PROGRAM = """
    import resource, signal
    signal.signal(signal.SIGCHLD, lambda *_: print("SIGCHLD"))
    import torch  # @import
    print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime < 1)
    a = torch.ones(1000) + 1
"""


def pytest_configure():
    """A background job or nohup ignores these, and so would the programs that tests signal."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            # Unlike ignoring, a handler is not passed on to a program that is executed.
            signal.signal(number, lambda *_: None)


@pytest.fixture
def harness(tmp_path):
    return Harness(tmp_path)


@pytest.fixture(scope="session")
def stand_ins(tmp_path_factory):
    """The folder of the stand-ins for NVIDIA's libraries."""
    return once(tmp_path_factory, "cuda-stand-ins", build_stand_ins)


@pytest.fixture(scope="session")
def first_run(tmp_path_factory):
    """The one run of the session that finds the cache empty, and so has the shim built."""

    def run(folder):
        harness = TorchHarness(folder, os.environ.get("PEAKLINE_TEST_CACHE", folder / "cache"))
        return harness.environment["PEAKLINE_CACHE"], harness.run(
            harness.write("program.py", FIRST_PROGRAM)
        )

    return once(tmp_path_factory, "first-torch-run", run)


@pytest.fixture
def torch_cache(first_run):
    return first_run[0]


@pytest.fixture(scope="session")
def solver(tmp_path_factory):
    return solver_runs(tmp_path_factory)[0]


@pytest.fixture(scope="session")
def mended_solver(tmp_path_factory):
    return solver_runs(tmp_path_factory)[1]
