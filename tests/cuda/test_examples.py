"""The examples, as nvcc compiles them."""

from pathlib import Path

import pytest

from support.cuda_fixtures import EXAMPLES
from support.harness import MIB, ROOT, Harness

FIELD = 4 * MIB
KERNEL_S = 4096e-6


def rows(report, name):
    text = (EXAMPLES / name).read_text().splitlines()
    return {
        text[row["line"] - 1].strip(): row
        for row in report["lines"]
        if Path(row["file"] or "").name == name
    }


def advice(report):
    return sorted((f["pattern"], f["name"], f["bytes"]) for f in report["findings"])


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_the_solver_gets_the_findings_of_its_opencl_original(harness, level):
    opencl = Harness(harness.folder / "opencl")
    opencl.folder.mkdir()
    original = opencl.profile(opencl.compile(ROOT / "examples" / "solver.c", "-g", level))
    compiled = harness.nvcc_object(EXAMPLES / "solver.cu", "-g", level)
    for runtime in ("static", "shared"):
        twin = harness.profile(harness.link(compiled, runtime))
        assert advice(twin) == advice(original) != []
        assert twin.space["peak_bytes"] == 6 * FIELD
        assert twin.space["planned_peak_bytes"] == twin.space["floor_bytes"] == 3 * FIELD
        launches = [row for text, row in rows(twin, "solver.cu").items() if "<<<" in text]
        assert sorted((row["kernels"], row["device_s"]) for row in launches) == [
            (["sharpen"], pytest.approx(KERNEL_S)),
            *[(["smooth"], pytest.approx(20 * KERNEL_S))] * 2,
        ]


def test_the_mended_solver_has_the_planned_peak(harness):
    report = harness.profile(harness.link(harness.nvcc_object(EXAMPLES / "solver_mended.cu")))
    assert report.space["peak_bytes"] == 3 * FIELD
    assert report["plan"] == []


def test_a_graph_is_timed_where_it_is_launched_and_its_fields_get_no_advice(harness):
    report = harness.profile(harness.link(harness.nvcc_object(EXAMPLES / "graph.cu")))
    assert advice(report) == [("unused_allocation", "spare", FIELD)]
    timed = {text: row for text, row in rows(report, "graph.cu").items() if row["kernels"]}
    ((text, row),) = timed.items()
    assert "cudaGraphLaunch" in text
    assert (row["operations"], row["device_s"]) == (20, pytest.approx(40 * KERNEL_S))
    assert "3 objects that are in a graph" in report.notes
    assert "no device time" not in report.notes


def test_two_streams_need_a_wait_and_their_ranges_are_steps(harness):
    report = harness.profile(harness.link(harness.nvcc_object(EXAMPLES / "streams.cu")))
    (finding,) = report.planned
    assert (finding["pattern"], finding["name"]) == ("late_deallocation", "input")
    assert len(finding["edit"]["wait_for"]) == 1
    assert report.space["planned_peak_bytes"] == 3 * FIELD
    peaks = {step["name"]: step["peak_bytes"]["cuda:0"] for step in report["steps"]}
    assert peaks == {"smooth": 3 * FIELD, "sharpen": 4 * FIELD}


def test_a_template_kernel_is_charged_to_its_launch_and_its_struct_is_scanned(harness):
    source = """
        template <typename T> struct view { int count; T *data; };
        namespace physics {
        template <typename T> __global__ void main_step(char tag, view<T> v) { v.data[0] = tag; }
        }
        int main() {
            float *used, *parts[2];
            cudaError_t outcome = cudaMalloc((void **)&used, 1024);
            cudaMalloc(&parts[1], 2048); // @spare
            physics::main_step<<<7, 1>>>('a', view<float>{1, used + 9}); // @launch
            cudaDeviceSynchronize();
            cudaFree(used);
            cudaFree(parts[1]);
            return outcome;
        }
    """
    report = harness.profile(harness.link(harness.nvcc_object(harness.write("program.cu", source))))
    assert [row["name"] for row in report.space["at_peak"]] == ["parts[1]", "used"]
    assert report.one("unused_allocation")["change_at"]["line"] == report.lines["spare"]
    assert report.line("launch")["kernels"] == ["main_step"]


def test_with_the_real_runtime_and_no_driver_the_program_fails_as_it_would(harness):
    program = harness.link(harness.nvcc_object(EXAMPLES / "solver.cu"), "real")
    del harness.environment["LD_LIBRARY_PATH"]
    plain = harness.execute(program)
    report = harness.profile(program, status=plain.returncode)
    assert report.result.stdout == plain.stdout
    assert report.result.stderr.startswith(plain.stderr)
    assert ("shows no NVIDIA driver" in report.notes) == (not Path("/dev/nvidiactl").exists())
