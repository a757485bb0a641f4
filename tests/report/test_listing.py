"""`report --min-size`, which lists the live objects of every space."""

import pytest

from support.harness import KIB, MIB, Harness


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    harness = Harness(tmp_path_factory.mktemp("listing"))
    before = "static cl_mem helper(size_t size) {\n    return make(size); // @helper\n}"
    body = """
        cl_mem passing[5];
        for (int i = 0; i < 5; i++)
            passing[i] = make(MIB);
        for (int i = 0; i < 5; i++)
            release(passing[i]);
        for (int i = 0; i < 3; i++)
            helper(i ? 2 * MIB : KIB); // @first
        helper(1000 * 1000); // @second
        void *volatile block = malloc(3 * MIB); // @block
    """
    return harness, harness.c(body, before=before)


@pytest.mark.parametrize(
    ("size", "rows", "most"),
    [
        ("0", [(4 * MIB + KIB, 3), (1000000, 1)], 5),
        ("1MB", [(4 * MIB, 2), (1000000, 1)], 5),
        ("1M", [(4 * MIB, 2)], 5),
        ("1.5 MiB", [(4 * MIB, 2)], 2),
        ("1g", [], 0),
    ],
)
def test_only_objects_of_the_size_are_listed_and_the_totals_are_of_all(run, size, rows, most):
    harness, report = run
    space = harness.report(report.folder, "--at", "exit", "--min-size", size).space
    assert [(row["bytes"], row["count"]) for row in space["at"]] == rows
    assert (space["at_bytes"], space["at_count"]) == (4 * MIB + KIB + 1000000, 4)
    assert space["most_large_count"] == most


def test_the_text_has_every_space_and_each_whole_stack(run):
    harness, report = run
    text = harness.peakline("report", "--at", "exit", "--min-size", "1MB", report.folder).stdout
    device, host = (" ".join(part.split()) for part in text.split("\nhost"))
    inner = f"program.c:{report.lines['helper']} in helper"
    for mark in ("first", "second"):
        assert f"{inner} program.c:{report.lines[mark]} in main" in device
    assert "5.0 MiB in 3 objects; at most 5 at once" in device
    assert f"program.c:{report.lines['block']} in main" in host


@pytest.mark.parametrize("size", ["", "large", "-1", "1 MiBs", "nan"])
def test_a_size_that_is_none_is_refused(run, size):
    harness, report = run
    result = harness.peakline("report", f"--min-size={size}", report.folder)
    assert (result.returncode, "peakline: --min-size" in result.stderr) == (2, True)
