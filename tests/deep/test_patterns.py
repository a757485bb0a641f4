"""Each of deep mode's findings, beside a near miss, on both back ends."""

import re
import sys

import pytest

from support.browser import chromium, opened
from support.deep_fixtures import run_deep
from support.harness import KIB, PYTHON_PRELUDE
from support.torch_fixtures import TorchHarness


def names(report, pattern):
    return sorted(finding["name"] for finding in report.all(pattern))


def test_overallocation_and_its_plan(either):
    source = """
        cl_mem out = make(16 * KIB);
        cl_mem quarter = make(QUARTER);
        cl_mem most = make(20 * KIB); /* Just 80%. */
        cl_mem sparse = make(64 * KIB);
        cl_mem fetched = make(64 * KIB);
        run("stride", 4096, sparse, out, 4);
        for (int i = 0; i < 2; i++) {
            run("mix", 4096, quarter, out, 0);
            run("mix", 4096, most, out, 0);
            run("mix", 4096, fetched, out, 0);
            run("stride", 4096, sparse, out, 4);
            download(fetched, 0, 64 * KIB);
        }
        take(out, 16 * KIB);
        release(quarter), release(most), release(sparse), release(fetched);
    """
    report = run_deep(either, source.replace("QUARTER", "64 * KIB"))
    assert names(report, "overallocation") == ["quarter", "sparse"]
    assert (
        "one piece at its end: shrink it to 16384 bytes"
        in report.one("overallocation", "quarter")["advice"]
    )
    assert "lies in 4096 pieces" in report.one("overallocation", "sparse")["advice"]
    assert report.one("overallocation", "sparse")["saves_bytes"] == 0
    assert report.one("overallocation", "quarter")["saves_bytes"] == 48 * KIB
    mended = run_deep(either, source.replace("QUARTER", "16384"))
    assert mended.space["peak_bytes"] == report.space["peak_bytes"] - 48 * KIB
    assert mended.result.stdout == report.result.stdout


def test_structured_access(either):
    report = run_deep(
        either,
        """
        cl_mem out = make(4 * KIB);
        cl_mem rows = make(32 * KIB);
        cl_mem again = make(32 * KIB);
        cl_mem overlapping = make(32 * KIB);
        run("noise", 1024, 0, out, 1);
        for (unsigned row = 0; row < 8; row++) {
            run("mix", 1024, rows, out, row * 1024);
            run("mix", 1024, rows, out, row * 1024);
            run("mix", 1024, again, out, row * 1024);
            run("mix", 1024, overlapping, out, row * 1023);
        }
        run("mix", 1, again, out, 0);
        take(out, 4 * KIB);
        release(rows), release(again), release(overlapping);
    """,
    )
    finding = report.one("structured_access")
    assert (finding["name"], finding["saves_bytes"], finding["edit"]["kept_bytes"]) == (
        "rows",
        28 * KIB,
        4 * KIB,
    )
    assert "8 slices of at most 4.0 KiB" in finding["advice"]
    assert finding["safety"] == "check"
    assert report.space["floor_bytes"] <= report.space["planned_peak_bytes"]
    assert report.space["checked_peak_bytes"] == 72 * KIB


def test_a_scatter_is_not_called_slices(either):
    report = run_deep(
        either,
        """
        const unsigned ids[] = {3, 5, 11, 12, 20, 29};
        cl_mem out = make(4 * KIB);
        cl_mem evenly = make(32 * KIB);
        cl_mem by_data = make(32 * KIB);
        cl_mem backwards = make(32 * KIB);
        cl_mem read_whole = make(32 * KIB);
        for (unsigned i = 0; i < 6; i++) {
            run("mix", 16, evenly, out, i * 256);
            run("mix", 16, by_data, out, ids[i] * 256);
            run("mix", 16, backwards, out, (5 - i) * 16);
            run("mix", 16, read_whole, out, i * 256);
        }
        take(read_whole, 32 * KIB), take(out, 4 * KIB);
        release(evenly), release(by_data), release(backwards);
    """,
    )
    assert names(report, "structured_access") == ["backwards", "evenly"]


def test_a_narrower_type_comes_with_the_values_that_were_seen(opencl):
    report = run_deep(
        opencl,
        """
        cl_mem out = make(4 * KIB);
        cl_mem counts = make(4 * KIB);
        for (unsigned round = 1; round <= 2; round++) {
            for (unsigned i = 0; i < 1024; i++) host[i] = (300 + i * 7 % 1000) * round;
            upload(counts, 0, 4 * KIB);
            run("mix", 1024, counts, out, 0);
        }
        take(out, 4 * KIB);
        release(counts);
    """,
    )
    finding = report.one("wide_type", "counts")
    assert "they were from 300 to 2598, and uint16 holds 0 to 65535" in finding["advice"]
    assert finding["safety"] == "check"


def test_non_uniform_access(either):
    report = run_deep(
        either,
        """
        cl_mem out = make(16 * KIB);
        cl_mem hot = make(16 * KIB);
        cl_mem mild = make(16 * KIB);
        run("hot", 4096, hot, out, 256);
        for (int i = 0; i < 2; i++)
            run("mix", 4096, mild, out, 0);
        run("mix", 4096, mild, out, 0);
        run("mix", 2048, mild, out, 0); /* 4 and 3 times: a variation of 14%. */
        take(out, 16 * KIB);
        release(hot), release(mild);
    """,
    )
    finding = report.one("non_uniform_access")
    # A sixteenth is read 17 times and the rest once, so the mean is 2 and the deviation 15 ** 0.5.
    assert finding["name"] == "hot"
    assert "(variation 194%): bytes 0 to 1024 take 53%" in finding["advice"]


def test_observed_uses_sharpen_lifetimes(either):
    report = run_deep(
        either,
        """
        cl_mem idle = make(8 * KIB);
        cl_mem early = make(4 * KIB);
        cl_mem out = make(4 * KIB);
        run("noise", 1024, idle, early, 1);
        run("shift", 1024, early, out, 0);
        run("noise", 16, early, out, 2);
        run("noise", 16, early, out, 3);
        take(out, 4 * KIB);
        release(idle);
        release(early);
    """,
    )
    unused = report.one("unused_allocation")
    assert (unused["name"], unused["evidence"]) == ("idle", "declared")
    assert "give them NULL instead" in unused["advice"]
    assert (
        report.one("late_deallocation", "early")["change_at"]["line"]
        == report.one("unused_allocation")["change_at"]["line"] + 4
    )


def test_dead_writes(either):
    report = run_deep(
        either,
        """
        cl_mem unread = make(4 * KIB);
        cl_mem replaced = make(4 * KIB);
        cl_mem filled = make(4 * KIB);
        cl_mem kept = make(4 * KIB);
        run("noise", 1024, 0, unread, 1);
        run("noise", 1024, 0, replaced, 2); // @replaced
        run("noise", 1024, 0, replaced, 3);
        fill(filled, 0, 4 * KIB);
        run("noise", 1024, 0, filled, 4);
        run("noise", 1024, 0, kept, 5);
        run("noise", 1023, 0, kept, 6);
        release(unread);
        take(replaced, 4 * KIB), take(filled, 4 * KIB), take(kept, 4 * KIB);
    """,
    )
    assert names(report, "dead_write") == ["filled", "replaced", "unread"]
    assert report.one("dead_write", "replaced")["change_at"]["line"] == report.lines["replaced"]
    assert all("this run's input" in finding["advice"] for finding in report.all("dead_write"))


VALUES = """
    cl_mem out = make(4 * KIB);
    run("noise", 1024, 0, out, 99);
    cl_mem zeros = make(4 * KIB);
    cl_mem sevens = make(4 * KIB);
    cl_mem nearly = make(4 * KIB);
    cl_mem ramp = make(4 * KIB);
    cl_mem kinked = make(4 * KIB);
    cl_mem sixteen = make(4 * KIB);
    cl_mem seventeen = make(4 * KIB);
    cl_mem shorts = make(4 * KIB);
    cl_mem original = make(4 * KIB);
    cl_mem copy = make(4 * KIB);
    cl_mem changed = make(4 * KIB);
    cl_mem constant_input = make(4 * KIB);
    cl_mem fresh_input = make(4 * KIB);
    run("set", 1024, 0, zeros, 0);
    run("set", 1024, 0, sevens, 7);
    run("set", 1024, 0, nearly, 0);
    run("noise", 20, 0, nearly, 1);
    run("count", 1024, 0, ramp, 100000);
    run("count", 1024, 0, kinked, 100001);
    run("set", 1, 0, kinked, 4);
    run("choose", 1024, 0, sixteen, 16);
    run("choose", 1024, 0, seventeen, 17);
    run("squares", 1024, 0, shorts, 65521);
    run("noise", 1024, 0, original, 2);
    run("shift", 1024, original, copy, 0);
    run("shift", 1024, original, changed, 0);
    run("mix", 1, original, changed, 0);
    cl_mem all[] = {zeros, sevens, nearly, ramp, kinked, sixteen, seventeen, shorts,
                    original, copy, changed, constant_input, fresh_input};
    for (unsigned round = 0; round < 3; round++) {
        for (unsigned i = 0; i < 1024; i++) host[i] = i * i * 2654435761U;
        upload(constant_input, 0, 4 * KIB); // @upload
        host[1000] += round + 1;
        upload(fresh_input, 0, 4 * KIB);
        for (int i = 0; i < 13; i++)
            run("mix", 1024, all[i], out, 0);
    }
    take(out, 4 * KIB);
    for (int i = 0; i < 13; i++) release(all[i]);
"""


def test_value_findings(either):
    report = run_deep(either, VALUES)
    assert names(report, "constant_values") == ["sevens", "zeros"]
    assert "only ever holds zeros" in report.one("constant_values", "zeros")["advice"]
    assert names(report, "index_values") == ["ramp"]
    assert names(report, "few_values") == ["sixteen"]
    assert names(report, "duplicate_values") == ["copy"]
    assert "same bytes as original" in report.one("duplicate_values")["advice"]
    again = report.one("redundant_write")
    assert (again["name"], again["bytes"], again["change_at"]["line"]) == (
        "constant_input",
        8 * KIB,
        report.lines["upload"],
    )
    assert "2 times of 3" in again["advice"]
    # Only OpenCL's kernels say what type their arguments have.
    narrow = [
        (finding["name"], "fits uint16" in finding["advice"]) for finding in report.all("wide_type")
    ]
    assert narrow == [("shorts", True)] * ("opencl:0" in report.spaces)


def test_a_run_holds_no_contents(opencl):
    report = run_deep(
        opencl,
        """
        cl_mem secret = make(4 * KIB);
        for (unsigned i = 0; i < 1024; i++) host[i] = 0x5ec2e700U + 0x51;
        upload(secret, 0, 4 * KIB);
        take(secret, 4 * KIB);
    """,
    )
    value = 0x5EC2E751
    varint = bytes(
        (value >> shift & 0x7F) | (0x80 if shift < 28 else 0) for shift in range(0, 35, 7)
    )
    assert report.one("constant_values")
    for path in report.folder.iterdir():
        assert value.to_bytes(4, "little") not in path.read_bytes()
        assert varint not in path.read_bytes()


def test_pyopencls_pooled_arrays(opencl):
    script = opencl.write(
        "program.py",
        PYTHON_PRELUDE
        + """
import pyopencl.tools
pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))
wide = cla.to_device(queue, np.random.rand(8192).astype(np.float32), allocator=pool)
print((wide[:1024] * 2).get().sum() > 0)
""",
    )
    report = opencl.profile(sys.executable, script, options=["--deep"])
    finding = report.one("overallocation")
    assert (finding["space"], finding["name"], finding["edit"]["kept_bytes"]) == (
        "pyopencl:0",
        "wide",
        4 * KIB,
    )


TENSORS = """
    noise = torch.rand(4096)
    zeros = torch.zeros(4096)  # @constant_values
    ramp = torch.arange(4096) * 1000  # @index_values
    labels = torch.randint(100, (4096,))  # @wide_type
    halves = torch.rand(4096).half().float()  # @halves
    signs = torch.where(noise > 0.5, 0.1, -0.3)  # @few_values
    twin = noise.clone()  # @duplicate_values
    changed = noise.clone()
    changed[7] = 5
    noise2 = torch.rand(4096)
    noise2.clamp_(min=0)  # @redundant_write
    noise2.clamp_(min=0.5)
    print(sum(t.sum().item() for t in (noise, zeros, ramp, labels, halves, signs, twin, changed,
                                       noise2)))
"""


def test_values_of_cpu_tensors(harness, torch_cache):
    harness = TorchHarness(harness.folder, torch_cache)
    report = harness.torch(TENSORS, options=["--deep"])
    found = {
        (f["pattern"], f["change_at"]["line"])
        for f in report["findings"]
        if "this run's input" in f["advice"]
    }
    assert found == {
        ("wide_type" if mark == "halves" else mark, line) for mark, line in report.lines.items()
    }
    advice = " ".join(finding["advice"] for finding in report.all("wide_type"))
    assert "they were from 0 to 99, and int8 holds -128 to 127" in advice
    assert re.search(r"from (0|0\.0\d+|[\d.]+e-0\d) to (1|0\.9\d+), and float16 holds", advice)
    assert {"fits int8", "fits float16"} == {
        f["advice"][f["advice"].index("fits") :].split(" without")[0]
        for f in report.all("wide_type")
    }
    assert report.result.stdout == harness.plain(harness.folder / "program.py")


def test_the_page_has_heat_maps_and_marks_needless_writes(opencl):
    report = run_deep(opencl, VALUES)
    opencl.peakline("report", "--html", "page.html", report.folder)
    with (
        chromium() as browser,
        opened(browser, opencl.folder / "page.html", "#view=inside") as page,
    ):
        assert page.locator("#inside canvas").count() == 14
        page.locator("#inside canvas").first.hover(position={"x": 66, "y": 8})
        assert "Launch 1: noise" in page.locator(".tip").inner_text()
        assert "0 B read, 64 B written" in page.locator(".tip").inner_text()
        assert page.locator(".flow .needless").count() == 1
        page.get_by_text("constant_input (redundant write)").click()
        page.wait_for_selector("body[data-drawn=plan]")


@pytest.mark.parametrize("words", ["--every 2", "--deep --every 0", "--deep --cpu-only"])
def test_options_that_make_no_sense_are_refused(harness, words):
    assert harness.peakline("run", *words.split(), "true").returncode == 125
