"""The example solver and its mended twin, each run once for all tests."""

from support.harness import ROOT, Harness
from support.torch_fixtures import once


def solver_runs(tmp_path_factory):
    def run(folder):
        harness = Harness(folder)
        sources = (ROOT / "examples" / name for name in ("solver.c", "solver_mended.c"))
        return [harness.profile(harness.compile(source)) for source in sources]

    return once(tmp_path_factory, "solver", run)
