"""`peakline check`. The solver peaks at 24 MiB, which is 25,165,824 bytes, and its twin at half."""

import pytest

from support.harness import SANITIZED


def check(harness, report, *words):
    result = harness.peakline("check", *words, report.folder)
    assert harness.execute(SANITIZED, "check", *words, report.folder).stdout == result.stdout
    return result


@pytest.mark.parametrize(
    ("size", "count"),
    [
        ("8GiB", 8 << 30),
        ("8 gb", 8 * 10**9),
        ("8G", 8 << 30),
        ("1.5e9", 15 * 10**8),
        ("24Mi", 24 << 20),
        (".5 TB", 5 * 10**11),
        ("25165824", 24 << 20),
    ],
)
def test_sizes_are_read_as_people_type_them(harness, solver, size, count):
    result = check(harness, solver, "--max-peak", f"opencl:0={size}")
    assert result.returncode == 0
    assert f"({count} bytes)" in result.stdout


def test_one_byte_over_fails_and_shows_the_lines(harness, solver):
    result = check(harness, solver, "--max-peak", "opencl:*=25165823", "--max-peak", "host=1T")
    assert result.returncode == 1
    assert "FAIL  opencl:0 peaks at 24.0 MiB, 1 B over" in result.stdout
    assert "history is never used" in result.stdout
    assert "ok    host peaks" in result.stdout


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("--max-peak opencl:0=8", "ambiguous without a unit"),
        ("--max-peak opencl:0=1,5GB", "comma"),
        ("--max-peak opencl:0=2048.5", "no whole number"),
        ("--max-peak opencl:0=-1G", "is no size"),
        ("--max-peak opencl:0=inf", "is no size"),
        ("--max-peak opencl:0=0x10G", "is no size"),
        ("--max-peak opencl:0=8Gbit", "is no size"),
        ("--max-peak 8G", "a space and a size"),
        ("--max-peak cuda:0=8G", "no space cuda:0; it has opencl:0, host"),
        ("--fail-on leak", "choose among early_allocation"),
        ("--fail-on growth --tolerance 5%", "only with --baseline"),
        ("--baseline x --tolerance 5", "a share such as 5%"),
        ("--baseline missing", "cannot open the run"),
        ("--salvage", "check needs"),
    ],
)
def test_what_cannot_be_checked_is_an_error(harness, solver, words, reason):
    result = check(harness, solver, *words.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert reason in result.stderr


def test_patterns(harness, solver, mended_solver):
    failed = check(harness, solver, "--fail-on", "growth,unused_allocation")
    assert failed.returncode == 1
    assert "FAIL  unused_allocation in opencl:0 at solver.c:19" in failed.stdout
    assert "ok    no growth" in failed.stdout
    assert check(harness, solver, "--fail-on", "any").returncode == 1
    assert check(harness, mended_solver, "--fail-on", "unused_allocation").returncode == 0
    assert check(harness, harness.profile("true"), "--fail-on", "dead_write").returncode == 2


def test_a_baseline_with_its_tolerance(harness, solver, mended_solver):
    def against(report, baseline, *words):
        lines = check(harness, report, "--baseline", baseline.folder, *words).stdout.splitlines()
        return next(line.split()[0] for line in lines if "opencl:0 against" in line)

    assert against(mended_solver, solver) == "ok"
    assert against(solver, mended_solver) == "FAIL"
    assert against(solver, mended_solver, "--tolerance", "99%") == "FAIL"
    assert against(solver, mended_solver, "--tolerance", "100%") == "ok"
    assert against(solver, mended_solver, "--tolerance", "12MiB") == "ok"
    assert check(harness, solver, "--baseline", mended_solver.folder).returncode == 1
    assert check(harness, solver, "--baseline", solver.folder).returncode == 2
    assert check(harness, harness.profile("true"), "--baseline", solver.folder).returncode == 2


def test_a_run_that_failed_or_was_not_measured_never_passes(harness):
    failed = harness.profile("false", status=1)
    assert check(harness, failed, "--max-peak", "host=1G").returncode == 1
    assert check(harness, failed, "--max-peak", "host=1G", "--allow-incomplete").returncode == 0
    for option in ("--paused", "--cpu-only"):
        assert (
            check(
                harness, harness.profile("true", options=[option]), "--max-peak", "host=1G"
            ).returncode
            == 2
        )
