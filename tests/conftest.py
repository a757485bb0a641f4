import os
import signal
import sys

import pytest

from support.cuda_fixtures import build_stand_ins
from support.harness import ROOT, Harness
from support.solver import solver_runs
from support.torch_fixtures import NO_SHORTCUTS, TorchHarness, once

FIRST_PROGRAM = """
    import resource, signal
    signal.signal(signal.SIGCHLD, lambda *_: print("SIGCHLD"))
    import torch  # @import
    print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime < 1)
    a = torch.ones(1000) + 1
"""
# Even if the object is in the cache, this takes long enough to show in the program's figures.
SLOW_COMPILER = f"""\
    #!/bin/sh
    '{sys.executable}' -c 'while __import__("os").times().user < 1.5: sum(range(100_000))'
    exec '{ROOT}/tests/support/cached-c++' "$@"
"""
# These have the longest files, which start first so that no worker is left alone with one.
SLOWEST_FOLDERS = ["torch", "probes", "install", "jax", "launch", "job", "analysis"]


def pytest_collection_modifyitems(items):
    rank = {folder: place for place, folder in enumerate(SLOWEST_FOLDERS)}
    items.sort(key=lambda item: rank.get(item.path.parent.name, len(rank)))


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
        compiler = harness.write("bin/c++", SLOW_COMPILER)
        compiler.chmod(0o755)
        script = harness.write("program.py", FIRST_PROGRAM)
        report = harness.run(script, env={"CXX": str(compiler), **NO_SHORTCUTS})
        return harness.environment["PEAKLINE_CACHE"], report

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
