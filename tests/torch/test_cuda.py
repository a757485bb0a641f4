"""PyPI's torch with its real CUDA allocator and autograd threads, on the stand-ins."""

import shutil

import pytest

from support.cuda_fixtures import (
    AWAIT_READINGS,
    MONITORED,
    CudaHarness,
    nvcc,
    real_cupti,
    sanitizer_stand_in,
)
from support.deep_fixtures import DEEP_CACHE
from support.harness import AMPLE_TIME, MIB, PROGRAMS
from support.patches import patched

PROGRAM = """
    import torch

    def main():
        weight = torch.ones(1 << 20, device="cuda", requires_grad=True)
        large = torch.ones(8 << 20, device="cuda")
        part = large[: 1 << 20] * 2  # @last
        for _ in range(5):
            hidden = weight * part  # @multiply
            out = hidden.relu()  # @relu
            scratch = torch.ones(4 << 20, device="cuda")
            out.backward(part)
            del scratch
        torch.cuda.synchronize()
        print(torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved())

    main()
"""


@pytest.fixture(autouse=True)
def on_stand_ins(harness, stand_ins):
    harness.environment |= {
        "ASAN_OPTIONS": "verify_asan_link_order=0",
        "LD_LIBRARY_PATH": str(stand_ins / "driver"),
        "LD_PRELOAD": str(stand_ins / "libcudart.foreign.so"),
        "PEAKLINE_CUPTI": str(stand_ins / "cupti" / "libcupti.so.13"),
    }
    harness.environment.pop("CUDA_VISIBLE_DEVICES", None)


def peaks(report):
    return {space["name"]: space["peak_bytes"] for space in report["spaces"]}


def test_the_peaks_are_torchs_own_and_the_plan_comes_true(harness):
    script = harness.write("program.py", PROGRAM)
    report = harness.run(script)
    allocated, reserved = map(int, report.result.stdout.split())
    assert (peaks(report)["torch:cuda:0"], peaks(report)["cuda:0"]) == (allocated, reserved)
    assert {finding["space"] for finding in report.own_findings} == {"torch:cuda:0"}
    assert "No lifetime advice" not in report.notes
    assert "\ncuda:0" not in report.result.stderr

    assert report.planned[0]["change_at"]["line"] == report.lines["last"]
    mended = harness.write("mended.py", patched(harness, report)[script])
    planned = report["plan"][-1]["peak_bytes_after"]
    assert int(harness.plain(mended).split()[0]) == planned <= allocated - 32 * MIB

    # Each has one kernel forwards and one backwards, and the first then adds up its gradients.
    operations = [report.line(mark)["operations"] for mark in ("multiply", "relu")]
    assert operations == [5 + 5 + 4, 5 + 5]
    assert report.line("relu")["device_s"] == pytest.approx(10 * 100e-6)


def test_the_pools_parts_add_up_to_nvidia_smis_figure(harness):
    """The first tensor takes part of a segment of 20 MiB, and the second leaves an empty one."""
    source = f"""{AWAIT_READINGS}
import ctypes, torch
small = torch.empty(3 << 20, dtype=torch.uint8, device="cuda")
torch.empty(24 << 20, dtype=torch.uint8, device="cuda")
ctypes.CDLL(None).cudaMalloc(ctypes.byref(ctypes.c_void_p()), 5 << 20)
large = torch.empty(64 << 20, dtype=torch.uint8, device="cuda")
await_readings()
"""
    report = harness.run(harness.write("program.py", source), env=MONITORED)
    (space,) = (space for space in report["spaces"] if space["name"] == "torch:cuda:0")
    assert (space["other_libraries_bytes"], space["context_bytes"]) == (5 * MIB, 300 * MIB)
    assert (
        f"device {20 + 24 + 64 + 5 + 300}.0 MiB = tensors 67.0 MiB + cached 24.0 MiB"
        " + fragmented 17.0 MiB + other libraries 5.0 MiB + context 300.0 MiB"
    ) in " ".join(report.result.stderr.split())


def test_a_failure_that_the_pool_recovers_from_is_none(harness):
    source = """
        import torch
        torch.ones(10 << 20, device="cuda")
        torch.ones(12 << 20, device="cuda")
        print(torch.cuda.memory_stats()["num_alloc_retries"])
    """
    report = harness.run(harness.write("program.py", source), env={"STAND_IN_BYTES": str(64 * MIB)})
    assert report.result.stdout == "1\n"
    assert (report["failures"], peaks(report)["cuda:0"]) == ([], 48 * MIB)


def test_a_tensor_that_a_cuda_graph_may_replay_on_is_not_deleted(harness):
    harness.environment |= AMPLE_TIME
    source = """
        import ctypes, torch

        def main():
            runtime = ctypes.CDLL(None)
            out = torch.ones(1 << 20, device="cuda")
            captured = torch.ones(8 << 20, device="cuda")
            stream = torch.cuda.Stream()
            with torch.cuda.stream(stream):
                handle = ctypes.c_void_p(stream.cuda_stream)
                runtime.cudaStreamBeginCapture(handle, 0)
                out += captured[: 1 << 20]
                runtime.cudaStreamEndCapture(handle, ctypes.byref(ctypes.c_void_p()))
            plain = torch.ones(8 << 20, device="cuda")
            out += plain[: 1 << 20]
            large = torch.ones(16 << 20, device="cuda")
            out += large[: 1 << 20]

        main()
    """
    report = harness.run(harness.write("program.py", source))
    # The program makes a stream, which could still be using what is deleted.
    to_check = [report["findings"][i] for step in report["checks"] for i in step["findings"]]
    assert (report.planned, [finding["edit"]["code"] for finding in to_check]) == (
        [],
        ["del plain"],
    )


def test_the_async_back_end_has_its_tensors_and_the_pinned_cache_is_explained(harness):
    source = """
        import torch

        def main():
            large = torch.ones(8 << 20, device="cuda")
            part = large[: 1 << 20] * 2  # @last
            for _ in range(3):
                (torch.ones(4 << 20, device="cuda") + 1).relu_()
            torch.empty(3 << 20, dtype=torch.uint8, pin_memory=True)
            return part + 1

        main()
    """
    env = {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync", **AMPLE_TIME}
    report = harness.run(harness.write("program.py", source), env=env)
    assert peaks(report)["torch:cuda:0"] == peaks(report)["cuda:0"] == (32 + 4 + 16 + 16) * MIB
    assert report.planned[0]["edit"]["code"] == "del large"
    assert report["plan"][-1]["peak_bytes_after"] == (32 + 4) * MIB
    assert peaks(report)["cuda:pinned"] == 4 * MIB
    assert "rounded up to a power of two" in report.notes
    assert {finding["space"] for finding in report.own_findings} == {"torch:cuda:0"}


def test_an_address_that_triton_or_inductor_takes_is_a_use_and_no_escape(harness):
    """Triton's own code runs until it would compile. Inductor makes this check on GPUs."""
    source = """
        import sys
        del sys.modules["triton"]  # The tests hide it, to start sooner.
        import torch, triton
        from torch._inductor.utils import copy_misaligned_inputs
        from triton.backends.compiler import GPUTarget

        class Driver:
            get_current_device = get_current_stream = staticmethod(lambda *_: 0)
            get_current_target = staticmethod(lambda: GPUTarget("cuda", 80, 32))

        triton.runtime.driver.set_active(Driver())
        triton.knobs.runtime.jit_cache_hook = lambda **_: True

        @triton.jit
        def kernel(data):
            pass

        def main():
            launched = torch.ones(4 << 20)
            checked = torch.ones(4 << 20)
            given_out = torch.ones(4 << 20)
            kernel[(1,)](launched)  # @launched
            copy_misaligned_inputs([checked], [0])  # @checked
            address = given_out.data_ptr()
            print(torch.ones(16 << 20).sum(), address > 0)

        main()
    """
    report = harness.run(harness.write("program.py", source), env=AMPLE_TIME)
    assert {(f["edit"]["code"], f["change_at"]["line"]) for f in report.own_findings} == {
        (f"del {name}", report.lines[name]) for name in ("launched", "checked")
    }


def test_torchs_own_profiler_is_given_cupti(harness):
    source = """
        import torch
        kept = torch.ones(1 << 20, device="cuda")
        with torch.profiler.profile() as profile:
            kept += 1
        print(sum(event.name == "aten::add_" for event in profile.events()))
    """
    # The libcupti of CUDA 13.2 crashes by itself on a driver that is none.
    harness.environment["LD_PRELOAD"] += f":{real_cupti('13.0')}"
    report = harness.run(harness.write("program.py", source))
    assert report.result.stdout == "1\n"
    assert "gave CUPTI up" in report.notes
    assert peaks(report)["torch:cuda:0"] == 4 * MIB


def test_deep_mode_sees_into_tensors_within_the_pool(harness, stand_ins):
    """The stand-ins cannot run torch's own kernels, so the program brings one."""
    source = f"""
        #include "device.h"
        #include "{PROGRAMS}/kernels.h"
        void shift(cl_mem a, cl_mem b) {{ run("shift", 2048, a, b, 0); }}
    """
    library = CudaHarness(harness.folder, stand_ins).compile(
        harness.write("kernels.c", source), "-shared"
    )
    script = harness.write(
        "program.py",
        f"""
        import ctypes, torch
        wide = torch.empty(8192, device="cuda")  # @wide
        snug = torch.empty(2048, device="cuda")
        kernels = ctypes.CDLL("{library}", ctypes.RTLD_GLOBAL)
        start = torch.cuda.memory_snapshot()[0]["address"]  # data_ptr() would let them escape.
        kernels.shift(ctypes.c_void_p(start), ctypes.c_void_p(start + 32768))
    """,
    )
    env = {"PEAKLINE_SANITIZER": sanitizer_stand_in(stand_ins), "NVCC": str(nvcc())}
    for built in DEEP_CACHE.glob("*.fatbin"):
        shutil.copy(built, harness.environment["PEAKLINE_CACHE"])
    finding = harness.run(script, options=["--deep"], env=env).one("overallocation")
    assert (finding["space"], finding["made_at"]["line"]) == ("torch:cuda:0", harness.lines["wide"])
    assert "only 8.0 KiB of the 32.0 KiB" in finding["advice"]
