import gzip
import os
import pickle
import random
import sys

import pytest

from support.caching_allocator import Allocator
from support.harness import MIB, SANITIZED


def imported(harness, snapshot, protocol=None):
    harness.runs += 1
    (harness.folder / "dump.pickle").write_bytes(pickle.dumps(snapshot, protocol))
    result = harness.peakline("import", "dump.pickle", "-o", f"run{harness.runs}")
    assert (result.returncode, result.stderr) == (0, "")
    return harness.report(f"run{harness.runs}", "--at", "exit", result=result)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_the_peak_and_the_failure_are_the_allocators_own(harness, protocol):
    pool = Allocator()
    pool.churn(protocol)
    pool.fail(500 * MIB)
    report = imported(harness, pool.snapshot(), protocol)
    ((space,), (failure,)) = report["spaces"], report["failures"]
    assert (space["name"], space["peak_bytes"]) == ("torch:cuda:0", pool.at_peak["live_bytes"])
    assert {key: space["pool"][key] for key in pool.at_peak} == pool.at_peak
    assert {key: failure["pool"][key] for key in pool.at_peak} == pool.account()
    assert failure["bytes"] == 500 * MIB
    assert (space["floor_bytes"], report["plan"], report["exit"]["code"]) == (None, [], None)
    assert set(space["kinds"].values()) == {space["at_peak"][0]["kind"]} == {None}
    assert "temporaries" not in report.result.stdout
    assert "largest free block" in " ".join(report.result.stdout.split())


@pytest.mark.parametrize(("entries", "words"), [(150, "older than"), (0, "no history")])
def test_a_history_that_starts_late_still_ends_with_what_was_alive(harness, entries, words):
    pool = Allocator()
    pool.churn(7)
    report = imported(harness, pool.snapshot(entries))
    (space,) = report["spaces"]
    assert space["at_bytes"] == pool.account()["live_bytes"]
    assert space["pool"]["fragmented_bytes"] is not None
    assert words in report.notes


def test_blocks_get_their_lines_and_a_backward_pass_the_line_that_started_it(harness):
    pool = Allocator()
    _, first = pool.allocate(30 * MIB), sys._getframe().f_lineno
    _, second = pool.allocate(512), sys._getframe().f_lineno
    pool.allocate(12 * MIB)
    engine = {"filename": "??", "line": 0, "name": "torch::autograd::Engine::thread_main()"}
    pool.history[-1]["frames"] = [engine]
    rows = imported(harness, pool.snapshot())["spaces"][0]["at_peak"]
    assert [(row["line"], row["bytes"]) for row in rows] == [
        (first, 30 * MIB),
        (second, 12 * MIB + 512),
    ]
    assert b"_getframe" not in b"".join(path.read_bytes() for path in harness.folder.glob("run1/*"))


def test_segments_that_expand_join_up(harness):
    def entry(action, start, size):
        return {"action": action, "addr": (1024 + start) * MIB, "size": size * MIB, "frames": []}

    history = [entry("segment_map", 0, 20), entry("segment_map", 20, 40), entry("alloc", 0, 30)]
    history += [entry("free_requested", 0, 30), entry("segment_unmap", 0, 60)]
    pool = imported(harness, {"segments": [], "device_traces": [[], history]})["spaces"][0]
    assert (pool["name"], pool["pool"]["largest_free_bytes"]) == ("torch:cuda:1", 30 * MIB)


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (pickle.dumps({"segments": [MakesAFolder()]}), "nothing was run"),
        (pickle.dumps({"segments": [MakesAFolder()]}, 2), "nothing was run"),
        (pickle.dumps([1, 2]), "no segments"),
        (pickle.dumps({"segments": []})[:-3], "cut short"),
        (gzip.compress(b"\x80", mtime=0), "unpack it"),
        (b"", "not a pickle"),
    ],
    ids=range(6),
)
def test_what_is_no_snapshot_gets_one_line_and_runs_nothing(harness, contents, words):
    (harness.folder / "dump.pickle").write_bytes(contents)
    result = harness.peakline("import", "dump.pickle")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert words in result.stderr
    assert [path.name for path in harness.folder.iterdir()] == ["dump.pickle"]


def test_damaged_snapshots_never_crash(harness):
    pool = Allocator()
    blocks = [pool.allocate(size * MIB) for size in (1, 3, 30)]
    pool.free(blocks[2])
    pool.fail(99 * MIB)
    for entry in pool.history:
        del entry["frames"][2:]
    whole, chance, statuses = (
        pickle.dumps(pool.snapshot() | {"segments": []}),
        random.Random(1),
        set(),
    )
    for attempt in range(100):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.randrange(256)
        (harness.folder / "dump.pickle").write_bytes(damaged)
        result = harness.execute(SANITIZED, "import", "-o", attempt, "dump.pickle")
        assert result.returncode in (0, 2), result.stderr
        statuses.add(result.returncode)
    assert statuses == {0, 2}
