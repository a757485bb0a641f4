"""The caching allocator's segments, worked out from what a stand-in reports to torch's hooks."""

import json

import pytest

from support.harness import MIB, ROOT

CASES = f"""
    import json, sys
    sys.path.append("{ROOT / "tests"}")
    from support.caching_allocator import Allocator

    def churn(name, seed, **settings):
        pool = Allocator(hooks=True, **settings)
        pool.churn(seed)
        pool.fail(500 * MIB)
        with open(name + ".json", "w") as file: json.dump([pool.at_peak, pool.account()], file)

    def case_first(): churn("first", 1)
    def case_second(): churn("second", 2)
    def case_other_settings(): churn("other_settings", 3, small_segment=4 * MIB)

    def case_pinned():
        pool = Allocator(hooks=True)
        for size in (100, 120, 140):
            pool.free(pool.allocate(size * MIB))
            filler = pool.allocate((size - 4) * MIB)
            pool.allocate(2 * MIB)  # @pins
            pool.free(filler)
        pool.fail(200 * MIB)
"""


def pools(harness):
    return harness.cases(CASES, options=["--exclude", "caching_allocator"])


def figures(report, name):
    pid = report.cases[name]["processes"][0]["pid"]
    (space,) = (s for s in report["spaces"] if (s["pid"], s["name"]) == (pid, "torch:cuda:0"))
    (failure,) = (failure for failure in report["failures"] if failure["pid"] == pid)
    return space, failure


def accounts(report, name):
    return json.loads((report.folder.parent / f"{name}.json").read_text())


@pytest.mark.parametrize("name", ["first", "second"])
def test_the_pool_is_divided_as_the_allocator_itself_says(shared, name):
    report = shared(pools)
    for part, own in zip(figures(report, name), accounts(report, name), strict=True):
        assert {key: part["pool"][key] for key in own} == own


def test_segments_that_do_not_add_up_are_unknown(shared):
    report = shared(pools)
    pool, own = figures(report, "other_settings")[0]["pool"], accounts(report, "other_settings")[0]
    assert (pool["reserved_bytes"], pool["live_bytes"]) == (
        own["reserved_bytes"],
        own["live_bytes"],
    )
    assert pool["fragmented_bytes"] is pool["cached_bytes"] is pool["largest_free_bytes"] is None


def test_small_blocks_that_pin_segments_are_named(shared, harness):
    report = shared(pools)
    space, failure = figures(report, "pinned")
    (pin,) = failure["pool"]["pins"]
    assert (failure["bytes"], pin["line"], pin["bytes"]) == (
        200 * MIB,
        report.lines["pins"],
        6 * MIB,
    )
    assert pin["pinned_bytes"] == failure["pool"]["reserved_bytes"] - 6 * MIB
    (slack,) = (f for f in report.all("pool_slack") if f["pid"] == space["pid"])
    assert (slack["bytes"], slack["saves_bytes"]) == ((360 - 144) * MIB, 0)
    assert slack["change_at"]["line"] == report.lines["pins"]
    text = " ".join(harness.text(report, "--all").split())
    assert f"was pinned by 6.0 MiB ×3 from cases.py:{report.lines['pins']}" in text
    assert "reserved 360.0 MiB = tensors 144.0 MiB + cached 120.0 MiB + fragmented 96.0 MiB" in text
