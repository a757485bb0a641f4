"""The real CuPy, with its real pool and its real kernels' arguments, on the stand-ins."""

import json
import sys

import pytest

from support.cuda_fixtures import AWAIT_READINGS, BUSY_CARD, EXAMPLES, MONITORED, SOURCES
from support.harness import AMPLE_TIME, CACHE, MIB, ROOT
from support.patches import patched

ON_STAND_IN = [sys.executable, SOURCES / "cupy_on_stand_in.py"]
PRELUDE = """\
import cupy as cp

def mib(count):
    return cp.zeros(count << 18, cp.float32)
"""


@pytest.fixture(autouse=True)
def cupy_settings(harness):
    harness.environment |= {
        "CUPY_COMPILE_WITH_PTX": "1",
        "CUPY_CACHE_DIR": str(CACHE / "cupy"),
        **AMPLE_TIME,
        "PEAKLINE_CUPTI": str(harness.cupti),
    }


def run(harness, body, **options):
    script = harness.write("program.py", f"{PRELUDE}def main():{body}\nmain()\n")
    return harness.profile(*ON_STAND_IN, script, **options)


def space(report, name="cupy:0"):
    (only,) = (each for each in report["spaces"] if each["name"] == name)
    return only


def advice(report):
    return [finding["advice"] for finding in report["findings"] if finding["space"] == "cupy:0"]


def test_the_examples_peak_is_that_of_cupys_counter_and_its_plan_comes_true(harness):
    script = EXAMPLES / "spectrum_cupy.py"
    counted = harness.profile(*ON_STAND_IN, ROOT / "tests" / "gpu" / "cupy_counter.py", script)
    own = json.loads(counted.result.stdout.splitlines()[-1])
    assert space(counted)["peak_bytes"] == own["allocated"] == 24 * MIB
    assert space(counted, "cuda:0")["peak_bytes"] == own["reserved"]

    program = harness.write("program.py", script.read_text())
    report = harness.profile(*ON_STAND_IN, program)
    assert {f["space"] for f in report["findings"]} == {"cupy:0"}
    mended = harness.profile(
        *ON_STAND_IN, harness.write("mended.py", patched(harness, report)[program])
    )
    assert space(mended)["peak_bytes"] == space(report)["planned_peak_bytes"] == 16 * MIB
    assert "No lifetime advice" not in report.notes
    assert "\ncuda:0" not in report.result.stderr


def test_arrays_within_one_segment_have_their_own_lines_uses_and_holders(harness):
    report = run(
        harness,
        """
        mib(64)
        done = mib(8)  # @done
        whole = mib(16)  # @whole
        part = whole[100:]
        del whole
        done += 1  # @last
        large = mib(48)
        part += 1
        large.get()
        """,
    )
    assert space(report)["peak_bytes"] == 72 * MIB
    rows = {row["stack"][1]["line"]: row["held_by"] for row in space(report)["at_peak"]}
    assert (rows[report.lines["done"]], rows[report.lines["whole"]]) == ("done", "part")
    (finding,) = report.planned
    assert (finding["edit"]["code"], finding["saves_bytes"]) == ("del done", 8 * MIB)
    assert finding["change_at"]["line"] == report.lines["last"]
    assert "several streams" not in finding["advice"]


def test_an_array_in_a_pointer_table_stays_and_other_streams_get_a_caution(harness):
    report = run(
        harness,
        """
        hidden = mib(8)
        table = cp.asarray([hidden.data.ptr], cp.uint64)
        done = mib(8)
        with cp.cuda.Stream():
            done += 1
        large = mib(32)
        table += 1
        """,
    )
    assert not any("del hidden" in each for each in advice(report))
    (text,) = (each for each in advice(report) if "del done" in each)
    assert "several streams" in text


def test_running_out_of_memory_is_one_failure_with_its_holders(harness):
    body = """
        kept = mib(48)
        kept += 1
        mib(32)  # @asked
    """
    report = run(harness, body, status=1, env={"STAND_IN_BYTES": str(64 * MIB)})
    (failure,) = report["failures"]
    assert (failure["space"], failure["bytes"]) == ("cupy:0", 32 * MIB)
    assert [(row["bytes"], row["held_by"]) for row in failure["alive"]] == [(48 * MIB, "kept")]


def test_another_threads_arrays_get_a_note(harness):
    report = run(
        harness,
        """
        import threading
        first = mib(1)
        worker = threading.Thread(target=mib, args=[4])
        worker.start()
        worker.join()
        """,
    )
    assert "only of the main thread's arrays" in report.notes
    assert space(report, "cuda:0")["peak_bytes"] == 5 * MIB


def test_the_pool_other_libraries_and_the_context_add_up_to_nvidia_smis_figure(harness):
    source = f"""{AWAIT_READINGS}
import cupy as cp
foreign = cp.cuda.runtime.malloc(5 << 20)
cp.empty(16 << 20, "u1")
kept = cp.empty(64 << 20, "u1")
await_readings()
"""
    report = harness.profile(*ON_STAND_IN, harness.write("program.py", source), env=MONITORED)
    parts = [space(report)[key] for key in ("device_id", "other_libraries_bytes", "context_bytes")]
    assert parts == [BUSY_CARD, 5 * MIB, 300 * MIB]
    (device,) = report["devices"]
    read = max(row["used_bytes"] for row in device["timeline"] if row["pid"])
    assert read == (64 + 16 + 5 + 300) * MIB
    assert (
        "device 385.0 MiB = tensors 64.0 MiB + cached 16.0 MiB"
        " + other libraries 5.0 MiB + context 300.0 MiB"
    ) in " ".join(report.result.stderr.split())
