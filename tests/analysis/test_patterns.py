"""Each pattern has a program that shows it, and near misses that must not."""

import pytest

from support.harness import KIB, MIB


def test_a_tight_program_has_no_findings(harness):
    report = harness.c("""
        cl_mem a = make(MIB);
        upload(a, 0, MIB);
        cl_mem b = make(2 * MIB);
        for (int i = 0; i < 5; i++)
            add(a, a, b);
        release(a);
        download(b, 0, MIB);
        release(b);
    """)
    assert report["findings"] == report["plan"] == report["notes"] == []
    assert report.space["peak_bytes"] == report.space["floor_bytes"] == 3 * MIB


def test_early_allocation_moves_with_its_upload(harness):
    report = harness.c("""
        cl_mem late = make(2 * MIB); // @made
        upload(late, 0, MIB); // @upload
        cl_mem first = make(3 * MIB);
        touch(first);
        finish();
        release(first);
        touch(late); // @needed
        finish();
        release(late);
    """)
    finding = report.one("early_allocation")
    assert report.patterns == ["early_allocation"]
    assert finding["change_at"]["line"] == report.lines["needed"]
    assert finding["edit"]["allocation"]["line"] == report.lines["made"]
    assert [move["line"] for move in finding["edit"]["moves"]] == [report.lines["upload"]]
    assert finding["saves_bytes"] == finding["bytes"] == 2 * MIB
    assert report.space["planned_peak_bytes"] == 3 * MIB


def test_buffers_prepared_together_for_one_launch_are_not_early(harness):
    report = harness.c("""
        cl_mem a = make(MIB);
        cl_mem b = make(MIB);
        cl_mem c = make(MIB);
        upload(a, 0, MIB);
        upload(b, 0, MIB);
        add(a, b, c);
        finish();
        release(a), release(b), release(c);
    """)
    assert report["findings"] == []


def test_early_allocation_goes_before_the_arguments_are_set(harness):
    report = harness.c("""
        cl_mem a = make(MIB);
        cl_mem b = make(MIB);
        touch(a);
        finish();
        release(a);
        clSetKernelArg(add_kernel, 0, sizeof b, &b); // @first
        clSetKernelArg(add_kernel, 1, sizeof b, &b);
        clSetKernelArg(add_kernel, 2, sizeof b, &b);
        enqueue(queue, add_kernel);
        finish();
        release(b);
    """)
    finding = report.one("early_allocation")
    assert finding["change_at"]["line"] == report.lines["first"]
    assert finding["edit"]["moves"] == []


def test_an_argument_that_was_set_long_before_moves_too(harness):
    report = harness.c("""
        cl_mem a = make(MIB);
        cl_mem b = make(MIB);
        clSetKernelArg(look_kernel, 0, sizeof b, &b); // @bind
        touch(a);
        finish();
        release(a);
        enqueue(queue, look_kernel);
        finish();
        release(b);
    """)
    moves = report.one("early_allocation")["edit"]["moves"]
    assert [move["line"] for move in moves] == [report.lines["bind"]]


def test_late_deallocation(harness):
    report = harness.c("""
        cl_mem a = make(2 * MIB);
        touch(a);
        download(a, 0, MIB); // @last
        cl_mem b = make(3 * MIB);
        touch(b);
        finish();
        release(b);
        release(a); // @old
    """)
    finding = report.one("late_deallocation")
    assert report.patterns == ["late_deallocation"]
    assert (finding["name"], finding["change_at"]["line"]) == ("a", report.lines["last"])
    assert [old["line"] for old in finding["edit"]["old_releases"]] == [report.lines["old"]]
    assert finding["edit"]["wait_for"] == []
    assert finding["saves_bytes"] == 2 * MIB


def test_a_buffer_that_is_used_again_is_idle_and_not_late(harness):
    report = harness.c("""
        cl_mem a = make(2 * MIB);
        upload(a, 0, 2 * MIB);
        touch(a); // @leave
        cl_mem b = make(3 * MIB);
        touch(b);
        finish();
        release(b);
        download(a, 0, MIB); // @back
        release(a);
    """)
    finding = report.one("temporary_idleness")
    assert report.patterns == ["temporary_idleness"]
    assert finding["change_at"]["line"] == report.lines["leave"]
    assert finding["edit"]["resume_before"]["line"] == report.lines["back"]
    assert finding["edit"]["transfer_bytes"] == 2 * 2 * MIB
    assert finding["edit"]["transfer_s"] > 0
    assert finding["saves_bytes"] == 2 * MIB
    assert report["plan"] == []
    assert report.space["planned_peak_bytes"] == 5 * MIB
    assert report.space["offloaded_peak_bytes"] == 3 * MIB


def test_offloading_what_kernels_only_read_costs_one_transfer(harness):
    report = harness.c("""
        cl_mem a = make(2 * MIB);
        upload(a, 0, 2 * MIB);
        look(a);
        cl_mem b = make(3 * MIB);
        touch(b);
        finish();
        release(b);
        look(a);
        finish();
        release(a);
    """)
    finding = report.one("temporary_idleness")
    assert finding["edit"]["transfer_bytes"] == 2 * MIB
    assert finding["evidence"] == "declared"


def test_idleness_away_from_the_peak_is_no_finding(harness):
    report = harness.c("""
        cl_mem a = make(2 * MIB);
        touch(a);
        cl_mem b = make(MIB);
        touch(b);
        finish();
        release(b);
        touch(a);
        cl_mem c = make(3 * MIB);
        add(a, a, c);
        finish();
        release(a), release(c);
    """)
    assert report["findings"] == []


@pytest.mark.parametrize("initialise", ["", "upload(spare, 0, MIB);", "fill(spare, 0, MIB);"])
def test_unused_allocation(harness, initialise):
    report = harness.c(f"""
        cl_mem spare = make(2 * MIB); // @made
        {initialise}
        cl_mem a = make(MIB);
        touch(a);
        finish();
        release(a);
        release(spare);
    """)
    finding = report.one("unused_allocation")
    assert report.patterns == ["unused_allocation"]
    assert finding["change_at"]["line"] == report.lines["made"]
    assert len(finding["edit"]["moves"]) == bool(initialise)
    assert report.space["planned_peak_bytes"] == report.space["floor_bytes"] == MIB


@pytest.mark.parametrize("use", ["download(a, 0, 4);", "look(a);"])
def test_a_single_small_use_is_a_use(harness, use):
    report = harness.c(f"cl_mem a = make(MIB);\nupload(a, 0, MIB);\n{use}\nfinish();\nrelease(a);")
    assert report["findings"] == []


def test_a_leak_in_a_loop_is_one_finding(harness):
    report = harness.c("""
        for (int i = 0; i < 1000; i++) {
            cl_mem scratch = make(KIB);
            touch(scratch);
            download(scratch, 0, 4); // @last
        }
    """)
    (finding,) = report["findings"]
    assert (finding["pattern"], finding["count"]) == ("memory_leak", 1000)
    assert finding["change_at"]["line"] == report.lines["last"]
    assert (report.space["peak_bytes"], report.space["planned_peak_bytes"]) == (1000 * KIB, KIB)


def test_an_extra_reference_is_a_leak(harness):
    report = harness.c("""
        cl_mem a = make(MIB);
        OK(clRetainMemObject(a));
        download(a, 0, 4);
        finish();
        release(a);
    """)
    assert "further references" in report.one("memory_leak")["advice"]


def test_a_release_in_an_exit_handler_is_no_leak(harness):
    before = "static cl_mem a;\nstatic void clean_up(void) { release(a); }"
    report = harness.c("atexit(clean_up);\na = make(MIB);\ndownload(a, 0, 4);", before=before)
    assert report["findings"] == []


def test_what_python_holds_at_exit_is_no_leak(harness):
    report = harness.pyopencl("""
        import os
        a = cla.to_device(queue, host)
        a.get()
        os._exit(0)
    """)
    assert report["findings"] == []
    assert report["complete"]


WRITES = """
    cl_mem a = make(MIB);
    cl_mem b = make(MIB);
    size_t corner[3] = {{0, 0, 0}}, beside[3] = {{512, 0, 0}}, box[3] = {{512, 8, 1}};
    {first} // @first
    {between}
    {second}
    add(a, a, b);
    finish();
    release(a), release(b);
"""
RECT = "OK(clEnqueueWriteBufferRect(queue, a, 1, {}, corner, box, KIB, 0, 0, 0, host, 0, 0, 0));"


@pytest.mark.parametrize(
    ("first", "between", "second", "dead", "action"),
    [
        ("fill(a, 0, MIB);", "", "upload(a, 0, MIB);", MIB, "drop_write"),
        ("upload(a, 0, KIB);", "download(a, KIB, KIB);", "fill(a, 0, MIB);", KIB, "drop_write"),
        ("fill(a, 0, MIB);", "", "upload(a, KIB, 3 * KIB);", 3 * KIB, "trim_write"),
        ("fill(a, 0, MIB);", "download(a, 0, KIB);", "fill(a, 0, MIB);", MIB - KIB, "trim_write"),
        (RECT.format("corner"), "", "fill(a, 0, 8 * KIB);", 8 * 512, "drop_write"),
        ("fill(a, 0, MIB);", "", RECT.format("beside"), 8 * 512, "trim_write"),
        (
            "OK(clEnqueueCopyBuffer(queue, b, a, 0, 0, KIB, 0, 0, 0));",
            "",
            "upload(a, 0, KIB);",
            KIB,
            "drop_write",
        ),
    ],
)
def test_dead_write(harness, first, between, second, dead, action):
    report = harness.c(WRITES.format(first=first, between=between, second=second))
    finding = report.one("dead_write")
    assert finding["change_at"]["line"] == report.lines["first"]
    assert (finding["bytes"], finding["edit"]["action"]) == (dead, action)
    assert finding["saves_bytes"] == 0


@pytest.mark.parametrize(
    ("first", "between", "second"),
    [
        ("upload(a, 0, MIB);", "download(a, 0, MIB);", "upload(a, 0, MIB);"),
        ("upload(a, 0, MIB);", "look(a);", "upload(a, 0, MIB);"),
        ("upload(a, 0, KIB);", "", "upload(a, KIB, KIB);"),
        ("upload(a, 0, MIB);", "", "touch(a);"),
        (RECT.format("corner"), "", RECT.format("beside")),
        ("for (int i = 0; i < 3; i++) upload(a, 0, MIB);", "", ""),
    ],
    ids=["download", "const kernel", "other bytes", "kernel", "interleaved rows", "last one read"],
)
def test_no_dead_write(harness, first, between, second):
    report = harness.c(WRITES.format(first=first, between=between, second=second))
    assert report.all("dead_write") == []


REUSE = """
    cl_mem donor = make({donor});
    touch(donor);
    cl_mem taker = make(1000 * KIB); // @taker
    touch(taker);
    {then}
    finish();
    release(taker), release(donor);
"""


@pytest.mark.parametrize("donor", [1000, 1100])
def test_redundant_allocation(harness, donor):
    report = harness.c(REUSE.format(donor=donor * KIB, then=""))
    finding = report.one("redundant_allocation")
    assert finding["change_at"]["line"] == report.lines["taker"]
    assert finding["saves_bytes"] == 1000 * KIB
    assert "donor" in finding["advice"]


@pytest.mark.parametrize(
    ("donor", "then"),
    [(1000 * KIB - 4, ""), (1100 * KIB + 4, ""), (1000 * KIB, "add(donor, donor, taker);")],
    ids=["too small", "too large", "still needed"],
)
def test_no_redundant_allocation(harness, donor, then):
    assert harness.c(REUSE.format(donor=donor, then=then)).all("redundant_allocation") == []


def test_a_donor_serves_one_taker_at_a_time(harness):
    report = harness.c("""
        cl_mem donor = make(MIB);
        touch(donor);
        cl_mem first = make(MIB);
        cl_mem second = make(MIB);
        add(first, first, second);
        cl_mem third = make(MIB);
        add(second, second, third);
        finish();
        release(donor), release(first), release(second), release(third);
    """)
    assert [finding["name"] for finding in report.all("redundant_allocation")] == ["first", "third"]


def test_edits_that_pay_only_together_are_one_step(harness):
    report = harness.c("""
        cl_mem a = make(2 * MIB);
        cl_mem b = make(3 * MIB);
        download(a, 0, 4);
        download(b, 0, 4);
        release(a);
        release(b);
    """)
    (step,) = report["plan"]
    assert sorted(f["pattern"] for f in report.planned) == ["early_allocation", "late_deallocation"]
    assert [finding["saves_bytes"] for finding in report.planned] == [0, 0]
    assert step["peak_bytes_after"] == 3 * MIB


def test_an_edit_that_pays_only_after_a_higher_peak_has_gone_comes_second(harness):
    report = harness.c("""
        cl_mem small = make(2 * MIB);
        download(small, 0, 4);
        cl_mem a = make(3 * MIB);
        download(a, 0, 4);
        release(a);
        release(small);
        cl_mem spare = make(7 * MIB);
        cl_mem b = make(MIB);
        download(b, 0, 4);
        release(b);
        release(spare);
    """)
    assert [(f["name"], f["saves_bytes"]) for f in report.planned] == [
        ("spare", 3 * MIB),
        ("small", 0),
    ]
    assert [step["peak_bytes_after"] for step in report["plan"]] == [5 * MIB, 3 * MIB]


def test_an_allocation_helper_does_not_merge_its_callers(harness):
    report = harness.c("""
        cl_mem used = make(MIB);
        cl_mem spare = make(2 * MIB);
        download(used, 0, 4);
        release(used);
        release(spare);
    """)
    rows = report.space["at_peak"]
    assert [(row["name"], row["bytes"]) for row in rows] == [("spare", 2 * MIB), ("used", MIB)]
    assert rows[0]["function"] == rows[1]["function"] == "make"
    assert report.one("unused_allocation")["change_at"]["function"] == "main"


def test_an_array_of_buffers_is_released_after_its_loop(harness):
    report = harness.c("""
        cl_mem parts[8];
        for (int i = 0; i < 8; i++)
            parts[i] = make(MIB);
        for (int i = 0; i < 8; i++) {
            download(parts[i], 0, 4);
        } // @end
        cl_mem b = make(9 * MIB);
        download(b, 0, 4);
        release(b);
        for (int i = 0; i < 8; i++)
            release(parts[i]);
    """)
    (finding,) = report.planned
    assert (finding["count"], finding["change_at"]["line"]) == (8, report.lines["end"])
    assert report.space["planned_peak_bytes"] == 9 * MIB


def test_a_python_loop_that_rebinds_gets_the_peak_that_its_plan_says(harness):
    source = """
        state = cla.to_device(queue, host)
        for step in range(20):
            doubled = state * 2
            state = doubled + 1 # @sum
            {}
            scratch = cla.zeros(queue, MIB, np.float32)
            scratch.get()
            del scratch
    """
    report = harness.pyopencl(source.format("pass"))
    (finding,) = report.planned
    assert (finding["name"], finding["count"]) == ("doubled", 20)
    assert finding["change_at"]["line"] == report.lines["sum"]
    assert finding["edit"]["wait_for"]
    mended = harness.pyopencl(source.format("queue.finish(); doubled.base_data.release()"))
    assert report.space["planned_peak_bytes"] == mended.space["peak_bytes"] == 5 * MIB


def test_three_products_go_from_seven_buffers_to_four_and_to_three_with_an_offload(harness):
    names = "abcdefg"
    report = harness.c(
        "".join(f"cl_mem {name} = make(MIB);\nupload({name}, 0, MIB);\n" for name in names)
        + "add(a, b, e);\nadd(c, d, f);\nadd(e, f, g);\ndownload(g, 0, MIB);\n"
        + "".join(f"release({name});\n" for name in names)
    )
    peaks = [report.space[f"{kind}peak_bytes"] for kind in ("", "planned_", "offloaded_")]
    assert peaks == [7 * MIB, 4 * MIB, 3 * MIB]
    offload = report.one("temporary_idleness", "e")
    assert (offload["saves_bytes"], offload["beside_plan"]) == (MIB, True)
    assert "4.0 → 3.0 MiB" in report.result.stderr
