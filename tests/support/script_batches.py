"""Profiles many whole PyTorch scripts with one import of torch, and reports on each alone."""

import json
import os
import re

from support.torch_fixtures import PYTHON, TORCH_PROGRAMS, TorchReport

EACH_SCRIPT = TORCH_PROGRAMS / "each_script.py"


def profile_each(harness, scripts):
    """Each report is of a run that has one script's trace only, so that no script's source can
    bear on the advice for another."""
    harness.runs += 1
    whole = harness.folder / f"run{harness.runs}"
    result = harness.peakline("run", "-o", whole, PYTHON, EACH_SCRIPT, "record", *scripts)
    assert result.returncode == 0, result.stderr
    reports = []
    for script, pid in zip(scripts, result.stdout.split(), strict=True):
        alone = script.parent / "run"
        alone.mkdir()
        for file in [whole / "manifest", *whole.glob(f"*-{pid}-1.*")]:
            os.link(file, alone / file.name)
        marks = {
            mark: number
            for number, line in enumerate(script.read_text().splitlines(), 1)
            for mark in re.findall(r"# @(\w+)", line)
        }
        report = harness.report(alone, "--salvage", "--exclude", f"*{EACH_SCRIPT.name}")
        report["processes"] = [one for one in report["processes"] if one["pid"] == int(pid)]
        reports.append(TorchReport(report, result, alone, marks, report.options))
    return reports


def outputs_of(harness, scripts, inputs):
    """For each script, what it prints or raises with each list of arguments."""
    return json.loads(harness.plain(EACH_SCRIPT, "outputs", json.dumps(inputs), *scripts))
