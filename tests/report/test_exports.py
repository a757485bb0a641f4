"""Each export, read back by its own consumer or schema."""

import csv
import io
import json
import re
import sys
from collections import Counter

import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

from support.harness import MIB, SANITIZED


def export(harness, report, form, *options):
    path = harness.folder / f"exported.{form}"
    words = ["export", "--format", form, *options, report.folder, "-o"]
    result = harness.peakline(*words, path)
    assert result.returncode == 0, result.stderr
    assert harness.execute(SANITIZED, *words, "/dev/null").returncode == 0
    return path


def read_perfetto(path):
    """Returns slices and counters by their track's name. No track may have two slices open."""
    trace = Trace.FromString(path.read_bytes())
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size
    tracks, begun, ended, slices, counters = {}, {}, {}, {}, {}
    for packet in trace.packet:
        if packet.HasField("track_descriptor"):
            assert packet.track_descriptor.parent_uuid in (0, *tracks)
            tracks[packet.track_descriptor.uuid] = packet.track_descriptor.name
            continue
        event, track = packet.track_event, packet.track_event.track_uuid
        if event.type == TrackEvent.TYPE_COUNTER:
            counters.setdefault(tracks[track], []).append(event.counter_value)
        elif event.type == TrackEvent.TYPE_SLICE_END:
            start, name = begun.pop(track)
            ended[track] = packet.timestamp
            slices.setdefault(tracks[track], []).append((name, packet.timestamp - start))
        elif event.type == TrackEvent.TYPE_SLICE_BEGIN:
            assert track not in begun
            assert packet.timestamp >= ended.get(track, 0)
            begun[track] = (packet.timestamp, event.name)
    assert not begun
    return slices, counters


def test_perfetto_has_queues_objects_and_counters(harness, solver):
    slices, counters = read_perfetto(export(harness, solver, "perfetto"))
    assert counters["opencl:0"] == [4 * MIB * n for n in (1, 2, 3, 4, 5, 6, 5, 4, 3, 2, 1, 0)]
    assert {name for name, _ in slices["opencl:0 objects"]} == {
        row["name"] for row in solver.space["at_peak"]
    }
    work = slices["opencl:0 queue 1"]
    assert Counter(name for name, _ in work)["smooth"] == 40
    assert sum(length for _, length in work) / 1e9 == pytest.approx(
        sum(line["device_s"] for line in solver["lines"]), abs=1e-5
    )


def test_perfetto_has_steps(harness):
    script = harness.write(
        "program.py",
        """
        import peakline
        profiler = peakline.Profiler()
        for _ in range(3):
            with profiler.profile("epoch"), profiler.profile("batch"):
                pass
    """,
    )
    slices, _ = read_perfetto(export(harness, harness.profile(sys.executable, script), "perfetto"))
    assert Counter(name for name, _ in slices["steps"]) == {"epoch": 3, "batch": 3}


def test_googles_pprof_reads_the_peak_by_line(harness, solver):
    path = export(harness, solver, "pprof")
    top = harness.execute("go", "tool", "pprof", "-top", "-lines", "-unit=B", path)
    assert top.stderr == ""
    assert "Type: opencl:0" in top.stdout
    assert f"of {24 * MIB}B total" in top.stdout
    assert re.search(rf"{4 * MIB}B +16.67% +main \S+solver.c:19", top.stdout)
    tags = harness.execute("go", "tool", "pprof", "-tags", "-sample_index=device", path)
    assert "sharpen" in tags.stdout + tags.stderr


def test_speedscope_and_folded_stacks_agree_with_the_report(harness, solver):
    data = json.loads(export(harness, solver, "speedscope").read_text())
    frames = [frame["name"] for frame in data["shared"]["frames"]]
    (peak,) = (one for one in data["profiles"] if one["name"] == "opencl:0")
    stacks = {
        ";".join(frames[i] for i in stack): weight
        for stack, weight in zip(peak["samples"], peak["weights"], strict=True)
    }
    assert (peak["type"], peak["unit"], peak["endValue"]) == ("sampled", "bytes", 24 * MIB)
    assert list(stacks.values()) == [4 * MIB] * 6
    assert any(re.fullmatch(r"main \(solver.c:19\);.*history", stack) for stack in stacks)
    folded = export(harness, solver, "folded", "--profile", "opencl:0").read_text()
    assert folded == "".join(f"{stack} {weight}\n" for stack, weight in stacks.items())


def test_sqlite_joins_objects_to_operations(harness, solver):
    path = export(harness, solver, "sqlite")

    def ask(query):
        return harness.execute("sqlite3", path, query).stdout.split()

    assert ask("pragma integrity_check") == ["ok"]
    assert ask("select peak_bytes, planned_peak_bytes from spaces where space = 'opencl:0'") == [
        f"{24 * MIB}|{12 * MIB}"
    ]
    assert ask("select what from objects where space = 'opencl:0' and last_use_s is null") == [
        "history"
    ]
    assert ask("""select name, count(*) from uses join objects on objects.id = object
                  join operations on operations.id = operation
                  where what = 'weights' and kind = 'launch'""") == ["smooth|40"]


def test_each_csv_table_has_the_rows_of_its_sqlite_twin(harness, solver):
    database = export(harness, solver, "sqlite")
    for table in harness.execute("sqlite3", database, ".tables").stdout.split():
        with export(harness, solver, "csv", "--table", table).open(newline="") as file:
            rows = list(csv.reader(file, strict=True))
        twin = harness.execute("sqlite3", "-csv", database, f"select * from {table}").stdout
        assert len({len(row) for row in rows}) == 1
        assert [row[:2] for row in rows[1:]] == [row[:2] for row in csv.reader(io.StringIO(twin))]


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("--format svg -o out", "--format takes"),
        ("--format csv", "needs -o"),
        ("--format csv --table cats -o out", "choose among lines"),
        ("--format folded --profile cuda:0 -o out", "it has time, device, opencl:0"),
        ("--format csv -o /dev/full", "No space left"),
    ],
)
def test_a_failed_export_says_why_and_spoils_no_file(harness, solver, words, reason):
    harness.write("out", "old")
    result = harness.peakline("export", *words.split(), solver.folder)
    assert result.returncode == 2
    assert reason in result.stderr
    assert [path.read_text() for path in harness.folder.iterdir()] == ["old"]


def test_markdown_gives_each_change_with_its_source(harness, solver):
    text = harness.peakline("report", "--markdown", solver.folder).stdout
    assert "## opencl:0: peak 24.0 MiB, or 12.0 MiB with the plan" in text
    assert re.search(
        r"### Change 1: 24.0 MiB → 20.0 MiB\n\nAt \S*examples/solver.c:19 .*never used", text
    )
    assert re.search(r"^>  19 +cl_mem history", text, re.MULTILINE)
    assert text.count("```c") == len(solver.planned)
