"""--cpu-only, --paused, and the commands pause and resume."""

import subprocess
import sys

import pytest

from support.harness import MIB, PEAKLINE

PHASES = """
    import subprocess, sys, time
    def tell(word): subprocess.run([sys.argv[1], word], check=True)
    def phase():
        end = time.thread_time() + 0.2
        while (left := end - time.thread_time()) > 0:
            until = time.monotonic() + left
            while time.monotonic() < until: sum(range(2000)) # @spin
        time.sleep(0.2) # @sleep
        return bytearray(8 << 20) # @block
    first = phase()
    tell("resume")
    second = phase()
    tell("pause")
    del second
    third = phase()
"""


@pytest.mark.parametrize(("options", "phases"), [(["--paused"], 1), ([], 2)])
def test_only_what_happens_outside_pauses_is_measured(harness, options, phases):
    script = harness.write("program.py", PHASES)
    report = harness.profile(sys.executable, script, PEAKLINE, options=options)
    assert report.line("spin")["cpu_s"] == pytest.approx(0.2 * phases, abs=0.05)
    assert report.line("sleep")["wait_s"] == pytest.approx(0.2 * phases, abs=0.05)
    assert report.line("block")["alloc_bytes"] // MIB == 8 * phases
    assert report.line("block")["held_bytes"] == 0
    assert 0.4 * (3 - phases) < report["paused_s"] < report["processes"][0]["wall_s"] - 0.4 * phases
    assert "paused" in report.notes


def test_a_run_is_resumed_from_another_shell(harness):
    text = "print(flush=True)\nbytes(2 << 20)\ninput()\nbytes(4 << 20) # @after"
    script = harness.write("program.py", text)
    command = [PEAKLINE, "run", "-q", "--paused", sys.executable, script]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=harness.folder, **pipes) as launcher:
        launcher.stdout.readline()
        assert harness.peakline("resume").returncode == 0
        launcher.communicate(b"\n")
    (run,) = (harness.folder / "peakline-runs").glob("[!.]*")
    assert harness.report(run).line("after")["peak_bytes"] // MIB == 4
    late = harness.peakline("pause")
    assert (late.returncode, late.stderr.count("\n")) == (2, 1)
    assert "has ended" in late.stderr


@pytest.mark.parametrize(
    "words", [["pause"], ["resume", "."], ["pause", "-x"], ["pause", "a", "b"]]
)
def test_bad_usage_gets_one_line(harness, words):
    result = harness.peakline(*words)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)


DEVICE = """
    cl_mem a = make(MIB), unused = make(MIB);
    touch(a); // @touch
    clFinish(queue);
    usleep(200000); // @sleep
    release(a), release(unused);
"""


def test_a_devices_memory_is_recorded_throughout_a_pause(harness):
    report = harness.profile(harness.build(DEVICE), options=["--paused"])
    assert (report.space["peak_bytes"], report.space["planned_peak_bytes"]) == (2 * MIB, MIB)
    assert all(row["device_s"] == row["wait_s"] == 0 for row in report["lines"])


def test_cpu_only_measures_time_and_calls_memory_unknown(harness):
    report = harness.profile(harness.build(DEVICE), options=["--cpu-only"])
    assert (report["spaces"], report["findings"]) == ([], [])
    row = report.line("sleep")
    assert row["wait_s"] == pytest.approx(0.2, abs=0.04)
    assert row["alloc_bytes"] is row["device_s"] is None
    assert "peak" not in report.result.stderr.replace("peakline", "")
    assert harness.peakline("run", "--cpu-only", "--exact", "true").returncode == 125
