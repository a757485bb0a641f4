"""Files that lack something, or come from another kind of machine."""

import pickle

import pytest

from support.browser import chromium, opened
from support.caching_allocator import Allocator
from support.harness import MIB


def imported(harness, contents, name="dump.pickle"):
    harness.runs += 1
    (harness.folder / name).write_bytes(contents)
    result = harness.peakline("import", name, "-o", f"run{harness.runs}")
    assert (result.returncode, result.stderr) == (0, "")
    return harness.report(f"run{harness.runs}", "--at", "exit", result=result)


def skipping(harness, *actions):
    pool = Allocator()
    pool.churn(3)
    pool.history = [entry for entry in pool.history if entry["action"] not in actions]
    report = imported(harness, pickle.dumps(pool.snapshot()))
    (space,) = report["spaces"]
    assert space["at_bytes"] == pool.account()["live_bytes"]
    return pool, space, report.notes


@pytest.mark.parametrize("action", ["free_requested", "free_completed"])
def test_either_kind_of_free_is_enough(harness, action):
    pool, space, notes = skipping(harness, action)
    assert {key: space["pool"][key] for key in pool.at_peak} == pool.at_peak
    assert "skip_actions" not in notes


def test_without_frees_the_peak_is_an_upper_bound_within_the_pool(harness):
    pool, space, notes = skipping(harness, "free_requested", "free_completed")
    assert pool.at_peak["live_bytes"] <= space["peak_bytes"] <= space["pool"]["reserved_bytes"]
    assert "upper bound" in notes


def test_without_allocations_only_the_last_moment_is_known(harness):
    pool, space, notes = skipping(harness, "alloc")
    assert (space["peak_bytes"], space["peak_s"]) == (pool.account()["live_bytes"], None)
    assert "no allocations" in notes


@pytest.mark.parametrize("action", ["segment_alloc", "segment_free"])
def test_segments_that_do_not_add_up_leave_the_pool_unknown(harness, action):
    pool, space, notes = skipping(harness, action)
    assert (space["peak_bytes"], space.get("pool")) == (pool.at_peak["live_bytes"], None)
    assert "pool's size is unknown" in notes


@pytest.mark.parametrize(
    "library",
    [
        r"C:\Users\me\work\.venv\Lib\site-packages\torch\nn\functional.py",
        r"C:\Program Files\Python312\Lib\contextlib.py",
        r"d:\miniconda3\envs\vision\lib\contextlib.py",
    ],
)
def test_a_library_on_windows_is_not_the_users(harness, library):
    pool = Allocator()
    pool.allocate(4 * MIB)
    pool.history[-1]["frames"] = [
        {"filename": library, "line": 80, "name": "inner"},
        {"filename": r"C:\Users\me\work\lib\fit.py", "line": 7, "name": "epoch"},
    ]
    report = imported(harness, pickle.dumps(pool.snapshot()))
    (row,) = report["spaces"][0]["at_peak"]
    assert (row["file"], row["line"]) == ("C:/Users/me/work/lib/fit.py", 7)
    assert " fit.py:7" in report.result.stdout


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    return b"".join(
        varint(key << 3) + varint(value)
        if isinstance(value, int)
        else varint(key << 3 | 2) + varint(len(value)) + value
        for key, value in fields
    )


def profile_of_a_tpu():
    """In pprof's terms: two sample types, two samples, a location, a function and the strings."""
    words = ["", "allocations", "count", "space", "bytes", "kind", "buffer", "executable"]
    words += ["device", "TPU_2(process=0,(0,1,0,0))", "load", "/work/fit.py"]

    def named(*names):
        return message(*((key, words.index(name)) for key, name in enumerate(names, 1)))

    buffers = (3, named("kind", "buffer")), (3, named("device", words[9]))
    return message(
        (1, named("allocations", "count")),
        (1, named("space", "bytes")),
        (2, message((1, 1), (2, 3), (2, 12 * MIB), *buffers)),
        (2, message((1, 1), (2, 2), (2, -2), (3, named("kind", "executable")))),
        (4, message((1, 1), (4, message((1, 1), (2, 9))))),
        (5, message((1, 1), (2, words.index("load")), (4, words.index("/work/fit.py")))),
        *((6, word.encode()) for word in words),
    )


def test_executables_of_unknown_size_leave_the_buffers_readable(harness):
    report = imported(harness, profile_of_a_tpu(), "memory.prof")
    (space,) = report["spaces"]
    assert (space["name"], space["peak_bytes"]) == ("jax:tpu:2", 12 * MIB)
    assert [(row["line"], row["count"]) for row in space["at_peak"]] == [(9, 3)]
    assert "Compiled code" not in report.notes


def test_one_moment_has_no_duration_and_no_curve_but_a_history_has_both(harness):
    pool = Allocator()
    pool.churn(1)
    reports = [
        imported(harness, profile_of_a_tpu(), "memory.prof"),
        imported(harness, pickle.dumps(pool.snapshot(0))),
        imported(harness, pickle.dumps(pool.snapshot())),
    ]
    with chromium() as browser:
        for report, has_history in zip(reports, (False, False, True), strict=True):
            text = report.result.stdout
            assert ("of one moment" in text.splitlines()[0]) != has_history
            assert ("█" in text) == ("s, in " in text) == has_history
            assert (report["spaces"][0]["peak_s"] is not None) == has_history
            page = harness.folder / "page.html"
            assert harness.peakline("view", "-o", page, report.folder).returncode == 0
            with opened(browser, page) as shown:
                assert shown.locator("canvas").count() == has_history
                assert ("Total Time" in shown.locator("header").text_content()) == has_history
                assert shown.locator(".alive tr").count() > 1
