"""Generated and recursive programs. `make bench` has their times."""

import pytest

from support.harness import AMPLE_TIME, KIB, MIB, PEAKLINE, ROOT, interpreter_name, interpreters
from support.torch_fixtures import TorchHarness

BLOCK = 200 * KIB

# Each bit of `path` chooses one of two calls, so every path is a stack of its own.
BRANCHING = f"""
    import sys
    kept = []
    def descend(path, depth):
        if not depth:
            return bytes({BLOCK})  # @leaf
        if path % 2:
            return descend(path // 2, depth - 1)  # @odd
        return descend(path // 2, depth - 1)  # @even
    for path in range(int(sys.argv[1])):
        block = descend(path, 20)  # @loop
        if path in (5, 6):
            kept.append(block)
"""


def report_memory(harness, folder):
    meter = harness.compile(ROOT / "bench" / "meter.c", libraries=())
    result = harness.execute(meter, PEAKLINE, "report", folder)
    assert result.returncode == 0, result.stderr
    return int(result.stderr.split()[-1]) * KIB


def test_many_stacks_keep_their_frames_and_take_little_memory(harness):
    script, stacks = harness.write("program.py", BRANCHING), 30_000
    one, many = (harness.profile(script, count) for count in (1, stacks))
    assert (
        report_memory(harness, many.folder) - report_memory(harness, one.folder)
        < 3 * KIB // 2 * stacks
    )
    assert many.line("leaf")["alloc_bytes"] // stacks in range(BLOCK, BLOCK + 100)
    paths = set()
    for row in many.host["at_peak"]:
        if row["line"] == harness.lines["leaf"] and row["bytes"] >= BLOCK:
            first, *calls, _ = (frame["line"] for frame in reversed(row["stack"]))
            assert (first, len(calls), row["count"]) == (harness.lines["loop"], 20, 1)
            paths.add(sum((line == harness.lines["odd"]) << bit for bit, line in enumerate(calls)))
    newest = max(paths)
    assert paths == {5, 6, newest - 1, newest}


def test_growth_is_found_among_many_stacks(harness):
    text = f"""
        import time
        def descend(path, depth):
            if not depth:
                return bytes({BLOCK})
            if path % 2:
                return descend(path // 2, depth - 1)
            return descend(path // 2, depth - 1)
        def remember():
            log.append(bytes({MIB}))  # @leak
        log = []
        for path in range(3000):
            descend(path, 20)
            if path % 30 == 0:
                remember()
                time.sleep(0.01)
    """
    report = harness.profile(harness.write("program.py", text))
    assert report.one("growth")["made_at"]["line"] == harness.lines["leak"]


@pytest.mark.parametrize("python", interpreters(), ids=interpreter_name)
def test_every_line_of_a_long_function_gets_its_own_block(harness, python):
    """The second half runs first, so lines are looked up both ahead of and behind earlier ones."""
    sizes = {line: BLOCK + line * KIB for line in [*range(3, 503), *range(504, 1004)]}
    lines = ["for turn in range(2):", "    if turn:"]
    lines += [f"        bytes({sizes[n]})" if n in sizes else "    else:" for n in range(3, 1004)]
    report = harness.profile(python, harness.write("program.py", "\n".join(lines)))
    peaks = {row["line"]: row["peak_bytes"] for row in report["lines"] if row["line"] in sizes}
    # A small block that happens to be sampled stands for 128 KiB.
    assert {line: peak % (128 * KIB) // KIB for line, peak in peaks.items()} == {
        line: size % (128 * KIB) // KIB for line, size in sizes.items()
    }


def unrolled_copies(count):
    """A chain of small buffers that all live to the end, and one large one in the middle."""
    sizes = [MIB if i == count // 2 else KIB for i in range(count)]
    lines = [
        "def main():",
        *(f"    b{i} = cl.Buffer(queue.context, 0, {size})" for i, size in enumerate(sizes)),
        f"    cl.enqueue_copy(queue, b0, bytes({KIB}))",
        *(
            f"    cl.enqueue_copy(queue, b{i + 1}, b{i}, byte_count={KIB})"
            for i in range(count - 1)
        ),
        f"    last = cl.Buffer(queue.context, 0, {MIB})",
        f"    cl.enqueue_copy(queue, last, b{count - 1}, byte_count={KIB})",
        "    queue.finish()",
        "main()",
    ]
    return "\n".join(lines)


@pytest.mark.parametrize(("count", "is_bounded"), [(100, False), (2000, True)])
def test_among_many_buffers_the_largest_get_their_edits(harness, count, is_bounded):
    report = harness.pyopencl(unrolled_copies(count))
    assert report.space["peak_bytes"] == 2 * MIB + (count - 1) * KIB
    assert f"b{count // 2}" in [finding["name"] for finding in report.planned]
    assert report["plan"][-1]["peak_bytes_after"] <= MIB + count * KIB
    assert ("only for those that hold most" in report.notes) == is_bounded
    checked = harness.peakline("check", "--fail-on", "dead_write", report.folder)
    assert (checked.returncode != 0) == is_bounded
    assert len({finding["name"] for finding in report["findings"]}) in (
        range(1, 65) if is_bounded else range(count, count + 2)
    )


def test_among_many_variables_the_largest_tensor_gets_its_del(tmp_path, torch_cache):
    lines = [
        "def main():",
        *(f"    small{i} = torch.ones(16)" for i in range(400)),
        f"    large = torch.ones({MIB})",
        "    total = large.sum()",
        "    total += 1",
        f"    other = torch.ones({MIB})",
        "    print(other.sum() + total)",
        "main()",
    ]
    report = TorchHarness(tmp_path, torch_cache).torch("\n".join(lines), env=AMPLE_TIME)
    assert "only for those that hold most" in report.notes
    assert any("del large" in finding["advice"] for finding in report.planned)
