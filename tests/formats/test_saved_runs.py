"""Each folder is a run that a release saved, beside its reports. Never record them again.

Those of format 1 are from 05814d3. `solver` is of OpenCL and `training` of PyTorch, and `cuda` and
`cupy` ran on the stand-ins.
"""

import json
import re
import shutil
from pathlib import Path

import pytest

HERE = Path(__file__).parent
RUNS = sorted(path.stem for path in HERE.glob("*.json"))
WORDS = {"advice", "notes", "run"}


def assert_still_says(expected, found, where):
    """Keys may be added, and words may change."""
    if isinstance(expected, dict):
        for key in expected.keys() - WORDS:
            assert_still_says(expected[key], found[key], f"{where}.{key}")
    elif isinstance(expected, list):
        for index, pair in enumerate(zip(expected, found, strict=True)):
            assert_still_says(*pair, f"{where}[{index}]")
    else:
        assert found == pytest.approx(expected), where


@pytest.mark.parametrize("name", RUNS)
def test_a_saved_run_still_opens_whole(harness, name):
    report = harness.report(shutil.copytree(HERE / name, harness.folder / name))
    if name == "1-deep":
        # That release planned to shrink an object, which holds only for the run's own input.
        report["plan"] += report["checks"]
        for key in ("planned_peak_bytes", "offloaded_peak_bytes"):
            report.space[key] = report.space["checked_peak_bytes"]
    expected = json.loads((HERE / f"{name}.json").read_text())
    if name == "1-training":
        # That release took an activation's gradient of 2 MiB for a weight's, which has 1 MiB.
        expected["spaces"][0]["at_peak"][2].update(
            held_by="the backward pass", held_at=None, inferred=False
        )
    assert_still_says(expected, report, name)
    assert harness.peakline("report", "--html", "-", name).returncode == 0


@pytest.mark.parametrize("name", RUNS)
def test_its_first_screen_has_the_same_peaks(harness, name):
    def peaks(text):
        return re.findall(r"^(\S+) +peak (?:about )?([\d.]+ \w+)", text, re.MULTILINE)

    shutil.copytree(HERE / name, harness.folder / name)
    expected = peaks((HERE / f"{name}.txt").read_text())
    assert peaks(harness.peakline("report", name).stdout) == expected != []
