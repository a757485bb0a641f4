import sys
from pathlib import Path

import pytest

from support.harness import MIB, PROGRAMS

PROGRAM = """
    import os, time
    def use(percent, size):
        with open("next", "w") as state: print(os.getpid(), percent, size << 20, file=state)
        os.rename("next", "neuron-state")
    use(10, 100)
    time.sleep(1.5) # @light
    use(60, 300)
    time.sleep(1.5) # @heavy
    print("done")
"""


@pytest.fixture
def profile(harness):
    stand_in = PROGRAMS / "neuron_stand_in.py"
    tool = harness.write("bin/neuron-monitor", f'#!/bin/sh\nexec {sys.executable} {stand_in} "$@"')
    tool.chmod(0o755)
    harness.environment["PATH"] = f"{tool.parent}:{harness.environment['PATH']}"

    def run(fault=""):
        script = harness.write("program.py", PROGRAM)
        report = harness.profile(sys.executable, script, env={"NEURON_FAULT": fault})
        assert report.result.stdout == "done\n"
        return report

    return run


def test_the_runs_own_use_is_on_the_timeline_and_by_line(harness, profile):
    report = profile()
    (device,) = report["devices"]
    (process,) = report["processes"]
    readings = {(row["pid"], row["utilisation"], row["used_bytes"]) for row in device["timeline"]}
    assert readings == {(process["pid"], 0.1, 100 * MIB), (process["pid"], 0.6, 300 * MIB)}
    assert report.line("light")["neuron_utilisation"] == pytest.approx(0.1, abs=0.06)
    assert report.line("heavy")["neuron_utilisation"] == pytest.approx(0.6, abs=0.06)
    assert report.line("heavy")["neuron_bytes"] == 300 * MIB
    assert "read at up to 300.0 MiB" in report.result.stderr
    assert report["notes"] == []
    tool = Path("/proc", (harness.folder / "neuron-pid").read_text(), "cmdline")
    assert not tool.exists() or not tool.read_bytes()
    assert "bin/neuron-monitor" in harness.peakline("doctor").stdout


@pytest.mark.parametrize(
    ("fault", "words"),
    [("dies", "ended before"), ("rubbish", "is no report"), ("error", 'says "no answer"')],
)
def test_a_monitor_that_fails_costs_one_note(profile, fault, words):
    report = profile(fault)
    assert len(report["notes"]) == 1
    assert words in report.notes
    sizes = {row["used_bytes"] for device in report["devices"] for row in device["timeline"]}
    assert sizes == {"dies": set(), "rubbish": {100 * MIB, 300 * MIB}, "error": {None}}[fault]
