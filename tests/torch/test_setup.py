"""Building the shim, doing without it, and living beside torch.compile."""

import os

import pytest

from support.harness import CACHE, MIB
from support.torch_fixtures import TORCH_PROGRAMS

CHAIN = """
    def chain():
        a = mib(8)  # @a
        b = a + 1
        c = b.mul(2)
        return c.sum().item()

    print(chain())
"""


def test_the_build_is_not_charged_to_the_program(harness, first_run):
    report = first_run[1]
    assert "which happens only once" in report.notes
    # It saw no further child end, and no time was added to its children's.
    assert report.result.stdout == harness.execute(*report["command"]).stdout
    assert report.result.stdout.endswith("True\n")
    (process,) = report["processes"]
    line = report.line("import")
    charged = sum(line[part] for part in ("python_s", "native_s", "system_s", "wait_s"))
    built = float(report.notes.split("waited ")[1].split(" s ")[0])
    assert charged < process["wall_s"] - 0.9 * built
    assert process["cpu_s"] < process["wall_s"] - 0.5 * built


def test_a_later_run_finds_the_shim_and_has_no_notes(harness):
    report = harness.torch(CHAIN, env={"CXX": "no-such-compiler"})
    assert not report["notes"]
    assert (report.cpu["planned_peak_bytes"], report.cpu["floor_bytes"]) == (16 * MIB + 12,) * 2


@pytest.mark.parametrize(
    ("compiler", "note"),
    [("no-such-compiler", "install a C++ compiler"), ("false", "This torch is not understood")],
)
def test_without_the_shim_a_dispatch_mode_sees_the_operators(harness, compiler, note):
    environment = {"CXX": compiler, "PEAKLINE_CACHE": str(harness.folder / "cache")}
    report = harness.torch("\n    torch.ones(1)" + CHAIN, env=environment)
    assert note in report.notes
    assert report.result.stdout == f"{4.0 * 2 * MIB}\n"
    assert report.cpu["peak_bytes"] == pytest.approx(24 * MIB, abs=64)
    assert report.cpu["planned_peak_bytes"] == pytest.approx(16 * MIB, abs=64)
    assert report.cpu["kinds"]["saved_activations"] is None
    (row,) = report.made_at("a")
    assert (row["held_by"], row["tensors"][0]["shape"]) == ("a", [2 * MIB])


def unusual_alone(harness):
    return harness.plain(TORCH_PROGRAMS / "unusual.py")


@pytest.mark.parametrize("observer", ["shim", "dispatch mode"])
def test_unusual_uses_of_torch_give_the_same_results(harness, shared, observer):
    no_shim = {"CXX": "no-such-compiler", "PEAKLINE_CACHE": str(harness.folder / "cache")}
    report = harness.run(TORCH_PROGRAMS / "unusual.py", env={} if observer == "shim" else no_shim)
    assert report.result.stdout == shared(unusual_alone)
    assert ("dispatch mode" in report.notes) == (observer != "shim")


def test_the_self_test_tells_of_a_hook_that_does_not_bind(harness):
    script = harness.write(
        "program.py",
        f"""
        import ctypes, importlib.util, os
        folder = importlib.util.find_spec("torch").submodule_search_locations[0]
        # This makes libc10 call its own functions, as a build with -Bsymbolic would.
        ctypes.CDLL(folder + "/lib/libc10.so", {os.RTLD_DEEPBIND})
        import torch
        print(torch.ones(4).sum().item())
        """,
    )
    report = harness.run(script)
    assert report.result.stdout == "4.0\n"
    assert "does not let its CPU allocator be observed" in report.notes


def test_cpu_only_leaves_torch_alone(harness):
    report = harness.torch(
        CHAIN, options=["--cpu-only"], env={"PEAKLINE_CACHE": str(harness.folder / "c")}
    )
    assert not report["spaces"]
    assert not (harness.folder / "c").exists()


def test_compiled_code_still_runs_compiled_and_may_use_anything(harness):
    body = """
        import itertools, sys
        from torch._dynamo.utils import counters

        hidden = mib(8)  # @hidden

        @torch.compile
        def step(x):
            return (x.sin() * hidden).cos()

        def train():
            x = mib(8, requires_grad=True)
            for _ in range(3):
                out = step(x)  # @step
                loss = out.sum()
                loss.backward()
            return loss.item().hex()

        print(train(), counters["stats"]["unique_graphs"])
        if len(sys.argv) > 1:
            with torch.profiler.profile(profile_memory=True) as profile:
                train()
            events = profile.profiler.kineto_results.events()
            sizes = [e.nbytes() for e in sorted(events, key=lambda event: event.start_ns())]
            print(hidden.nbytes + max(itertools.accumulate(sizes)))
    """
    # The last three spare the compiler most of its start-up.
    environment = {
        "TORCHINDUCTOR_CACHE_DIR": str(CACHE / "torchinductor_cache"),
        "TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS": "0",
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        "ATEN_CPU_CAPABILITY": "default",
    }
    # Under Peakline the graph is always traced and lowered anew. Only the C++ comes from the cache.
    anew = {"TORCHINDUCTOR_FX_GRAPH_CACHE": "0", "TORCHINDUCTOR_AUTOGRAD_CACHE": "0"}
    report = harness.torch(body, env=environment | anew)
    plain = harness.execute(*report["command"], "--profiler", env=environment)
    printed, peak = plain.stdout.splitlines()
    assert report.result.stdout == printed + "\n"
    assert printed.endswith(" 1")
    assert report.cpu["peak_bytes"] == pytest.approx(int(peak), rel=0.01)
    # No operator is seen to read `hidden`, which counts beside `x` and two gradients all the same.
    assert report.cpu["floor_bytes"] >= 4 * 8 * MIB
    assert {row["file"] for row in report.cpu["at_peak"]} == {str(harness.folder / "program.py")}
    assert not [advice for advice in report.advice if "hidden" in advice or "no_grad" in advice]
