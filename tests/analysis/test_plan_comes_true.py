"""The plan's promise: its patch keeps the results and gives the peak."""

import functools
import os
import random
import shutil
import sys

import pytest

from support.harness import MIB, PROGRAMS, ROOT
from support.patches import patched
from support.random_programs import Generator

SEEDS = range(int(os.environ.get("PEAKLINE_SEEDS", "60")))


def build(harness, source, seed):
    path = harness.write("program.c", "\n".join(source) + "\n")
    optimised = ["-O2", "-fno-optimize-sibling-calls"] if seed % 3 == 0 else []
    return harness.compile(path, "-g", *optimised)


def build_edited(harness, source):
    """It is not profiled, so it needs no debug information, and its object can be cached."""
    harness.write("edited.c", "\n".join(source) + "\n")
    for header in ("device.h", "ledger.h"):
        shutil.copy(PROGRAMS / header, harness.folder)
    result = harness.execute("sh", "-c", "ccache cc -c edited.c && cc edited.o -o edited -lOpenCL")
    assert result.returncode == 0, result.stderr
    return harness.folder / "edited"


def outcome(result):
    assert result.returncode == 0, result.stderr
    return dict(zip(("checksum", "peak", "leaked"), map(int, result.stdout.split()), strict=True))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_program_gets_the_predicted_peak_and_the_same_results(harness, seed):
    source = Generator(seed).program()
    report = harness.profile(build(harness, source, seed))
    original = outcome(report.result)
    assert report.space["peak_bytes"] == original["peak"]
    assert report.space["floor_bytes"] <= report.space["planned_peak_bytes"]

    @functools.cache
    def outcome_of(text):
        return outcome(harness.execute(build_edited(harness, text.splitlines())))

    def edited(indexes):
        findings = [report["findings"][i] for i in indexes]
        after = outcome_of(patched(harness, report, findings)[harness.folder / "program.c"])
        assert after["checksum"] == original["checksum"]
        assert after["leaked"] <= original["leaked"]
        return after["peak"]

    # To move an allocation changes what the ledger prints, so those edits are among the checks.
    steps = report["plan"] + report["checks"]
    for count in {len(steps), random.Random(seed).randint(0, len(steps))} - {0}:
        indexes = [i for step in steps[:count] for i in step["findings"]]
        assert edited(indexes) == steps[count - 1]["peak_bytes_after"]
    for some, key in ((report["plan"], "planned_peak_bytes"), (steps, "checked_peak_bytes")):
        assert (some[-1]["peak_bytes_after"] if some else original["peak"]) == report.space[key]

    # Advice that is not in the plan has to be just as safe.
    def is_line_edit(finding):
        action = finding["edit"] and finding["edit"]["action"]
        own_line = (
            finding["edit"]
            and finding["change_at"]["line"] != finding["edit"]["allocation"]["line"]
        )
        return action in ("release", "make", "remove", "wait") or (
            action == "drop_write"
            and own_line
            and "only for the call" not in finding["advice"]
            and not report.all("unused_allocation", finding["name"])
        )

    everything = [i for i, finding in enumerate(report["findings"]) if is_line_edit(finding)]
    assert edited(everything) <= original["peak"]


def test_most_random_programs_get_a_plan_and_edits_that_close_most_of_the_way_to_the_floor(harness):
    possible = gained = with_plan = 0
    for seed in range(12):
        space = harness.profile(build(harness, Generator(seed).program(), 1)).space
        possible += space["peak_bytes"] - space["floor_bytes"]
        gained += space["peak_bytes"] - space["checked_peak_bytes"]
        with_plan += space["planned_peak_bytes"] < space["peak_bytes"]
    assert with_plan >= 10
    assert gained > possible / 2


@pytest.mark.parametrize("example", ["solver.c", "spectrum.py"])
def test_example_plans_the_stated_peak_and_its_twin_has_it(harness, example):
    def profile(path):
        is_c = path.suffix == ".c"
        return harness.profile(
            *([harness.compile(path, "-g", "-O2")] if is_c else [sys.executable, path])
        )

    path = ROOT / "examples" / example
    wasteful, mended = profile(path), profile(path.with_stem(path.stem + "_mended"))
    assert f"= {3 * 4 * MIB} bytes" in path.read_text()
    assert wasteful.space["peak_bytes"] == 6 * 4 * MIB
    assert wasteful["plan"][-1]["peak_bytes_after"] == 3 * 4 * MIB
    assert wasteful.space["planned_peak_bytes"] == wasteful.space["floor_bytes"] == 3 * 4 * MIB
    assert mended.space["peak_bytes"] == 3 * 4 * MIB
    assert mended.result.stdout == wasteful.result.stdout != ""
    assert mended["plan"] == []
    assert "No object can be freed sooner" in mended.result.stderr
