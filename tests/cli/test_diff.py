"""`peakline diff`."""

import json

from support.harness import MIB, SANITIZED

BEFORE = """
    cl_mem field = make(2 * MIB); // @field
    cl_mem spare = make(1 * MIB);
    cl_mem other = make(3 * MIB);
    touch(field);
    finish();
    release(other);
    release(spare);
    release(field);
"""


def diff(harness, before, after):
    assert harness.execute(SANITIZED, "diff", "--all", before.folder, after.folder).returncode == 0
    spaces = json.loads(harness.peakline("diff", "--json", before.folder, after.folder).stdout)[
        "spaces"
    ]
    return next(space for space in spaces if space["name"] == "opencl:0")


def without(source, name):
    return "\n".join(line for line in source.split("\n") if name not in line)


def test_the_mended_solver_makes_the_plan_come_true(harness, solver, mended_solver):
    space = diff(harness, solver, mended_solver)
    assert (space["peak_bytes_before"], space["peak_bytes_after"]) == (24 * MIB, 12 * MIB)
    assert space["plan"] == "came_true"
    assert [row["after"]["bytes"] - row["before"]["bytes"] for row in space["at_peak"]] == [
        -4 * MIB
    ] * 3
    text = harness.peakline("diff", solver.folder, mended_solver.folder).stdout
    assert "opencl:0   peak 24.0 MiB → 12.0 MiB (−50%)\n  The plan came true, to the byte." in text
    assert "gone  solver.c:19  history is never used" in text


def test_lines_are_matched_though_they_move_and_change(harness):
    before = harness.c(BEFORE)
    moved = harness.c("\n    // Two\n    // more lines." + BEFORE)
    space = diff(harness, before, moved)
    assert (space["at_peak"], space["plan"]) == ([], "not_followed")
    assert {pair["after"]["line"] - pair["before"]["line"] for pair in space["findings"]} == {2}

    edited = harness.c("\n" + without(BEFORE, "spare").replace("2 * MIB", "6 * MIB"), name="new.c")
    grown, gone = diff(harness, before, edited)["at_peak"]
    assert (grown["before"]["line"], grown["after"]["line"]) == (
        before.lines["field"],
        edited.lines["field"],
    )
    assert (grown["before"]["bytes"], grown["after"]["bytes"]) == (2 * MIB, 6 * MIB)
    assert (gone["before"]["bytes"], gone["after"]["bytes"]) == (MIB, 0)


def test_each_way_for_a_plan_not_to_come_true(harness):
    before = harness.c(BEFORE)
    half = without(BEFORE, "spare")
    whole = without(half, "other")
    assert diff(harness, before, harness.c(half))["plan"] == "partly_followed"
    assert diff(harness, before, harness.c(whole.replace("2 *", "4 *")))["plan"] == "fell_short"
    assert diff(harness, before, harness.c(whole + "exit(3);", status=3))["plan"] == "unknown"


def test_a_run_is_not_compared_with_itself_by_accident(harness):
    result = harness.peakline("diff", harness.profile("true").folder)
    assert result.returncode == 2
    assert "is the newest run itself" in result.stderr
