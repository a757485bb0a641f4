"""A safe edit changes no output, also for inputs that take the branches that the profiled one did
not. PEAKLINE_PROGRAMS sets how many programs of each language are tried, and PEAKLINE_FIRST_SEED
which."""

import os

import pytest

from support.branching_programs import INPUTS, C, Python
from support.many_programs import profile_in_forks, strict_opencl
from support.patches import patched
from support.strict_pyopencl import output_of

FIRST = int(os.environ.get("PEAKLINE_FIRST_SEED", "0"))
END = FIRST + int(os.environ.get("PEAKLINE_PROGRAMS", "25"))
BATCH = 25
BATCHES = [range(first, min(first + BATCH, END)) for first in range(FIRST, END, BATCH)]


def is_risky(seed):
    return seed % 5 != 0


def selections(report):
    """The plan, and then all safe edits that can be made together by moving lines."""

    def is_line_edit(finding):
        edit = finding["edit"]
        if not edit or finding["safety"] != "safe":
            return False
        return edit["action"] in ("release", "make", "remove", "wait") or (
            edit["action"] == "drop_write"
            and edit["statement"]["line"] != edit["allocation"]["line"]
        )

    plan = [finding for finding in report["findings"] if finding in report.planned]
    everything = [finding for finding in report["findings"] if is_line_edit(finding)]
    assert all(finding["safety"] == "safe" for finding in plan)
    return [chosen for chosen in (plan, everything * (everything != plan)) if chosen]


def assert_plans_are_made(seeds, reports, record_property):
    """Programs without hazards get most of the way to the floor. Others get plans and doubts."""
    plain = [one.space for seed, one in zip(seeds, reports, strict=True) if not is_risky(seed)]
    # About one in seventy would need an edit beside a loop that never ran. CI's seeds have none.
    planless = sum(space["planned_peak_bytes"] == space["peak_bytes"] for space in plain)
    assert planless <= (1 if FIRST else 0)
    gained = sum(space["peak_bytes"] - space["planned_peak_bytes"] for space in plain)
    possible = sum(space["peak_bytes"] - space["floor_bytes"] for space in plain)
    assert gained > possible / (3 if FIRST else 2)  # A batch has only five, so the share scatters.
    risky = [report for seed, report in zip(seeds, reports, strict=True) if is_risky(seed)]
    assert sum(bool(report["plan"]) for report in risky) >= len(risky) // 3
    doubted = [any(row["safety"] == "check" for row in report["findings"]) for report in risky]
    assert sum(doubted) >= len(risky) // 2
    record_property("with_plan", sum(bool(report["plan"]) for report in reports))


@pytest.mark.parametrize("seeds", BATCHES, ids=str)
def test_c_programs_keep_their_output(harness, tmp_path_factory, seeds, record_property):
    library = strict_opencl(tmp_path_factory)

    def build(name, source, *flags):
        return harness.compile(
            harness.write(name, "\n".join(source) + "\n"), *flags, libraries=[library]
        )

    def outcomes(program):
        results = [harness.execute(program, given) for given in INPUTS]
        return [(one.returncode, one.stdout) for one in results], [one.stderr for one in results]

    reports = []
    for seed in seeds:
        source = C(seed, is_risky(seed)).program()
        program = build(f"program{seed}.c", source, "-g")
        reports.append(harness.profile(program, 0))
        expected, leaks = outcomes(program)
        assert [status for status, _ in expected] == [0] * len(INPUTS), seed
        for findings in selections(reports[-1]):
            edited = patched(harness, reports[-1], findings)[program.with_suffix(".c")].splitlines()
            found, edited_leaks = outcomes(build(f"edited{seed}.c", edited, "-O0"))
            assert found == expected, seed
            for old, new in zip(leaks, edited_leaks, strict=True):
                assert int(new.split()[-1]) <= int(old.split()[-1]), seed
    assert_plans_are_made(seeds, reports, record_property)


@pytest.mark.parametrize("seeds", BATCHES, ids=str)
def test_pyopencl_programs_keep_their_output(harness, seeds, record_property):
    def outcomes(source):
        return [output_of("\n".join(source), given) for given in INPUTS]

    sources = [Python(seed, is_risky(seed)).program() for seed in seeds]
    paths = [
        harness.write(f"program{seed}.py", "\n".join(source) + "\n")
        for seed, source in zip(seeds, sources, strict=True)
    ]
    reports = profile_in_forks(harness, paths)
    # Each program is a file of its own, so one patch serves for the same selection of them all.
    chosen = [selections(report) or [[]] for report in reports]
    versions = [
        patched(harness, reports[0], [finding for some in chosen for finding in some[which]])
        for which in (0, -1)
    ]
    for seed, source, path, report in zip(seeds, sources, paths, reports, strict=True):
        expected = outcomes(source)
        assert expected[0] == report.result.splitlines(), "the model differs from PyOpenCL"
        assert "failed" not in str(expected), seed
        for texts in versions:
            assert outcomes(texts[path].splitlines()) == expected, seed
    assert_plans_are_made(seeds, reports, record_property)


def test_both_stand_ins_catch_a_use_after_release(harness, tmp_path_factory):
    body = "cl_mem a = make(KIB);\ntouch(a);\nrelease(a);\nenqueue(queue, touch_kernel);"
    program = harness.build(body, libraries=[strict_opencl(tmp_path_factory)])
    assert harness.execute(program).stdout == "misuse: a released buffer\n"
    lines = ["a = cla.empty(queue, 9, np.int32)", "b = a[:4]", "a.base_data.release()", "b.get()"]
    assert "a released buffer" in output_of("\n".join([Python.PRELUDE, *lines]), 0)[-1]
