"""What the source says around an edit: names, inputs, owners, and lines with several calls."""

import pytest

from support.harness import MIB

AFTERWARDS = """
    big = cla.zeros(queue, MIB, np.float32)
    big.get()
"""


def test_moving_a_python_assignment_also_moves_the_release_of_the_old_value(harness):
    source = """
        for step in range(3):
            {early}
            scratch = cla.zeros(queue, MIB, np.float32)
            scratch.get()
            del scratch
            {late}
            out.get()
            {release}
    """
    make = "out = cla.empty(queue, MIB // 4, np.float32)"
    report = harness.pyopencl(source.format(early=make, late="", release=""))
    assert sorted(finding["edit"]["action"] for finding in report.planned) == ["make", "release"]
    moved_only = harness.pyopencl(source.format(early="", late=make, release=""))
    assert moved_only.space["peak_bytes"] == report.space["peak_bytes"] == 5 * MIB
    assert report.one("early_allocation")["saves_bytes"] == 0
    mended = harness.pyopencl(source.format(early="", late=make, release="out.data.release()"))
    assert mended.space["peak_bytes"] == report.space["planned_peak_bytes"] == 4 * MIB


def test_pythons_own_release_is_named_as_the_one_to_take_away(harness):
    body = "\n    a = cla.to_device(queue, host)\n    a.get()"
    report = harness.pyopencl(body + AFTERWARDS + "    a.data.release() # @old")
    assert f"not at line {report.lines['old']}" in report.one("late_deallocation")["advice"]


def test_a_name_that_was_rebound_is_not_the_one_to_release(harness):
    body = """
    x = cla.to_device(queue, host) # @made
    keep = x
    x = x * 2
    queue.finish()"""
    report = harness.pyopencl(body + AFTERWARDS + "    x.get()")
    (finding,) = (report["findings"][i] for i in report["checks"][0]["findings"])
    assert finding["advice"].startswith(f"the object made at line {report.lines['made']}")
    assert finding not in report.planned


def test_members_that_another_function_swaps_are_not_released_by_name(harness):
    before = """
        struct pair { cl_mem now, next; };
        static void turn(struct pair *p) { cl_mem t = p->now; p->now = p->next; p->next = t; }
    """
    body = """
        struct pair s;
        s.now = make(MIB);
        s.next = make(MIB);
        {}
        add(s.now, s.now, s.next);
        turn(&s);
        download(s.now, 0, 4);
        release(s.now), release(s.next);
    """
    later, sooner = (harness.c(body.format(text), before=before) for text in ("", "turn(&s);"))
    assert "Check program.c:4," in later["findings"][0]["advice"]
    assert "may no longer be called s.next" in sooner.one("late_deallocation", "s.next")["advice"]
    assert later["plan"] == sooner["plan"] == []


@pytest.mark.parametrize(
    ("between", "moves"),
    [("", True), ("{ int value = 1; }", True), ("value = 1;", False), ("size /= 2;", False)],
)
def test_an_allocation_is_not_moved_past_a_change_to_its_inputs(harness, between, moves):
    report = harness.c(f"""
        int value = 8;
        size_t size = MIB;
        cl_mem late = make(size);
        OK(clEnqueueFillBuffer(queue, late, &value, 4, 0, KIB, 0, NULL, NULL));
        {between}
        cl_mem first = make(2 * MIB);
        download(first, 0, 4);
        release(first);
        download(late, 0, 4);
        release(late);
    """)
    assert bool(report.all("early_allocation")) == moves


def test_a_destructors_release_is_not_to_be_repeated_by_hand(harness):
    before = "struct owner { cl_mem b; owner(size_t n) : b(make(n)) {} ~owner() { release(b); } };"
    body = "owner a(MIB);\ndownload(a.b, 0, 4);\nowner c(2 * MIB);\ndownload(c.b, 0, 4);"
    report = harness.c(body, before=before, name="program.cpp")
    finding = report.one("late_deallocation", "a")
    assert "reset its owner" in finding["advice"]
    assert finding["edit"]["old_releases"] == []
    assert "clReleaseMemObject" not in report.result.stderr


def test_each_name_on_a_shared_line_has_its_own_findings(harness):
    report = harness.c("""
        cl_mem a = make(MIB), spare = make(2 * MIB), b = make(4 * MIB);
        download(a, 0, 4);
        download(b, 0, 4);
        release(a), release(spare), release(b);
    """)
    assert {(f["pattern"], f["name"]) for f in report.planned} == {
        ("unused_allocation", "spare"),
        ("late_deallocation", "a"),
        ("early_allocation", "b"),
    }
    assert report.space["planned_peak_bytes"] == 4 * MIB


def test_entries_of_a_dictionary_are_different_names(harness):
    report = harness.pyopencl("""
        arrays = {}
        arrays["a"] = cla.to_device(queue, host)
        arrays["b"] = cla.to_device(queue, host)
        arrays["a"].get()
        arrays["b"].get()
    """)
    assert report.space["planned_peak_bytes"] == MIB


def test_reuse_is_planned_where_no_release_can_stand_in_for_it(harness):
    report = harness.c("""
        size_t size = MIB;
        cl_mem donor = make(size);
        cl_mem taker = make(size);
        size = 4;
        download(donor, 0, size);
        download(taker, 0, size);
        release(donor), release(taker);
    """)
    assert [finding["pattern"] for finding in report.planned] == ["redundant_allocation"]
    assert report.space["planned_peak_bytes"] == MIB
