"""The patterns, seen through PyOpenCL's pools."""

import sys

import pytest

from support.harness import KIB, MIB, ROOT
from support.pyopencl_fixtures import arrays_of, pooled


def test_the_pooled_stencil_solvers_plan_reaches_the_stated_peak_and_comes_true(harness):
    stated = 3 * 4 * MIB
    before = harness.profile(sys.executable, ROOT / "examples" / "stencil.py")
    after = harness.profile(sys.executable, ROOT / "examples" / "stencil_mended.py")
    assert arrays_of(before)["peak_bytes"] == 8 * 4 * MIB
    assert arrays_of(before)["planned_peak_bytes"] == arrays_of(after)["peak_bytes"] == stated
    assert sorted((row["edit"]["action"], row["name"]) for row in before.planned) == [
        ("make", "result"),
        ("release", "change"),
        ("release", "edges"),
        ("release", "raw"),
        ("remove", "backup"),
    ]
    assert after["plan"] == []
    assert after.result.stdout == before.result.stdout
    assert "\nopencl:0" not in before.result.stderr


def test_a_recycled_buffer_has_none_of_its_earlier_arrays_uses_or_escapes(harness):
    report = pooled(
        harness,
        """
        first = cla.to_device(queue, host, allocator=pool)
        first.map_to_host()
        queue.finish()
        del first
        spare = cla.empty(queue, host.size, np.float32, allocator=pool)
        shown = cla.empty(queue, host.size, np.float32, allocator=pool)
        cl.enqueue_fill_buffer(queue, shown.data, np.float32(0), 0, MIB) # @dead
        shown.set(host)
        shown.get()
        del shown
        mapped = cla.to_device(queue, host, allocator=pool)
        window = mapped.map_to_host()
        cla.empty(queue, MIB, np.float32, allocator=pool).get()
        """,
    )
    assert report.one("unused_allocation")["name"] == "spare"
    assert report.one("dead_write")["change_at"]["line"] == report.lines["dead"]
    assert report.all(name="mapped") == []
    assert (arrays_of(report)["peak_bytes"], arrays_of(report)["planned_peak_bytes"]) == (
        6 * MIB,
        5 * MIB,
    )


@pytest.mark.parametrize(("second", "waits"), [("queue", False), ("cl.CommandQueue(ctx)", True)])
def test_an_early_release_waits_only_where_another_queue_could_get_the_block(
    harness, second, waits
):
    body = f"""
        ctx = queue.context
        other = {second}
        a = cla.to_device(queue, host, allocator=pool)
        b = cla.empty_like(a)
        cl.enqueue_copy(queue, b.data, a.data)
        c = cla.to_device(other, host, allocator=pool)
        b.get(), c.get()
    """
    finding = pooled(harness, body).one("late_deallocation", "a")
    assert (finding["held_by"], bool(finding["edit"]["wait_for"])) == ("a", waits)


def test_an_array_outside_the_pool_is_advised_on_once_and_growth_names_its_list(harness):
    body = """
        import time
        plain = cla.to_device(queue, host)
        plain.get()
        kept = []
        for _ in range(60):
            result = cla.to_device(queue, host[:256], allocator=pool)
            result.get()
            kept.append(result) # @store
            time.sleep(0.005)
    """
    report = pooled(harness, body)
    assert report.one("late_deallocation", "plain")["space"] == "opencl:0"
    growth = report.one("growth")
    assert (growth["space"], growth["bytes"]) == ("pyopencl:0", 60 * KIB)
    assert growth["advice"].startswith("kept keeps growing")
    assert growth["change_at"]["line"] == report.lines["store"]
    assert report.result.stderr.count("At the peak") == 1


STAGES = """
    def stage(size):
        for _ in range(3):
            a = cla.empty(queue, size, np.uint8, allocator=pool)
            b = a.copy()
            del a, b
    stage(2 * MIB)
    {}
    {} # @second
"""
FREE = "queue.finish(); pool.free_held()"
RAW = "cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 6 * MIB)"


@pytest.mark.parametrize(
    ("pool", "second", "edit"),
    [("immediate", RAW, FREE), ("svm", "stage(3 * MIB)", FREE + "; queue.finish()")],
    ids=["a buffer follows", "larger arrays follow"],
)
def test_free_held_lowers_the_devices_peak_by_what_was_said(harness, pool, second, edit):
    report = pooled(harness, STAGES.format("pass", second), pool)
    finding = report.one("pool_slack")
    # The pool rounds 2 MiB up to just under the next sixteenth.
    assert finding["saves_bytes"] == finding["bytes"] == 2 * (2 * MIB + MIB // 8 - 1)
    assert finding["change_at"]["line"] == report.lines["second"]
    assert ("wait again" in finding["advice"]) == (pool == "svm")
    assert report.result.stderr.count("free_held()") == 1
    mended = pooled(harness, STAGES.format(edit, second), pool)
    assert mended.space["peak_bytes"] == report.space["peak_bytes"] - finding["saves_bytes"]
    assert mended.all("pool_slack") == []


def test_free_held_and_the_plan_together_give_the_peak_that_was_said(harness):
    unused = "spare = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, MIB)"
    second = f"raw = {RAW}; cl.enqueue_copy(queue, host[:8], raw)"
    report = pooled(harness, STAGES.format(unused, second), "immediate")
    assert report.space["planned_peak_bytes"] == report.space["peak_bytes"] - MIB
    (pool,) = (one for one in report.space["suggestions"] if one["remedy"] == "pool")
    mended = pooled(harness, STAGES.format(FREE, second), "immediate")
    assert pool["peak_bytes_after"] == mended.space["peak_bytes"] == 6 * MIB


def test_blocks_that_are_cached_and_then_recycled_are_no_slack(harness):
    later = "kept = [cla.empty(queue, 2 * MIB, np.uint8, allocator=pool) for _ in range(3)]"
    assert pooled(harness, STAGES.format("pass", later)).all("pool_slack") == []


def test_a_view_that_a_line_which_did_not_run_needs_is_pointed_out(harness):
    body = """
        a = cla.zeros(queue, MIB, np.float32, allocator=pool)
        head = a[:1000]
        a.get()
        b = cla.zeros(queue, MIB, np.float32, allocator=pool)
        b.get()
        if b is None:
            head.get()  # @later
    """
    report = pooled(harness, body)
    assert f"Check program.py:{report.lines['later']}," in report.one(None, "a")["advice"]


def test_an_array_with_a_second_name_is_not_offloaded(harness):
    body = """
        u = cla.zeros(queue, MIB, np.float32, allocator=pool)
        for _ in range(4):
            old = u
            u = old + 1
            (u - old).get()
            cla.zeros(queue, 4 * MIB, np.float32, allocator=pool).get()
    """
    assert pooled(harness, body).all("temporary_idleness") == []
