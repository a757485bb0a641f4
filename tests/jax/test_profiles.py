"""JaxProfiler, `python -m jaxprof` and `peakline import`, on profiles that JAX really wrote."""

import gzip
import json
import os
import random
import shutil

import pytest

from support.harness import MIB, SANITIZED
from support.jax_fixtures import PRELUDE, VERSIONS, JaxHarness
from support.torch_fixtures import once

SERIES = """
from jaxprof import JaxProfiler
import peakline
assert peakline.JaxProfiler is JaxProfiler

def load():
    return jnp.ones(4 * MIB, jnp.int8)  # @load

def grow():
    return jnp.ones(MIB, jnp.int8, device=jax.devices()[1])

profiler = JaxProfiler("series")
data, kept = load(), []
for i in range(12):
    kept = [*kept, grow()] if i < 11 else []
    time.sleep(0.02)
    profiler.capture(label=f"step {i}", desc="about $x")
"""


@pytest.fixture(scope="session", params=VERSIONS)
def series(tmp_path_factory, request):
    """It has 4 MiB on one device throughout, and on another 1 to 11 MiB, and then nothing."""

    def make(folder):
        harness = JaxHarness(folder, request.param)
        harness.plain(
            harness.write("program.py", PRELUDE + SERIES), env={"JAX_NUM_CPU_DEVICES": "2"}
        )
        return folder / "series", harness.lines["load"]

    return once(tmp_path_factory, f"jax-series-{request.param}", make)


@pytest.fixture
def folder(harness, series):
    return shutil.copytree(series[0], harness.folder / "series")


def imported(harness, path):
    harness.runs += 1
    result = harness.peakline("import", path, "-o", f"run{harness.runs}")
    assert (result.returncode, result.stderr) == (0, "")
    return harness.report(f"run{harness.runs}", "--at", "exit", result=result)


def mebibytes(report, key):
    return {name: space[key] // MIB for name, space in report.spaces.items()}


def test_a_folder_is_imported_gzipped_or_not_and_among_other_files(harness, folder, series):
    meta = json.loads((folder / "prof_003_meta.json").read_text())
    assert (meta["i"], meta["label"], meta["desc"]) == (3, "step 3", "about $x")
    largest = folder / "prof_010.prof"
    times = largest.stat()
    largest.write_bytes(gzip.decompress(largest.read_bytes()))
    os.utime(largest, ns=(times.st_atime_ns, times.st_mtime_ns))
    (folder / "notes.txt.gz").write_bytes(gzip.compress(b"notes"))
    (folder / "plots").mkdir()
    os.mkfifo(folder / "pipe")
    report = imported(harness, "series/")
    assert mebibytes(report, "peak_bytes") == {"jax:cpu:0": 4, "jax:cpu:1": 11}
    assert mebibytes(report, "at_bytes") == {"jax:cpu:0": 4, "jax:cpu:1": 0}
    row = report.spaces["jax:cpu:0"]["at_peak"][0]
    assert (row["function"], row["line"]) == ("load", series[1])
    elapsed = times.st_mtime - (folder / "prof_000.prof").stat().st_mtime
    assert report.spaces["jax:cpu:1"]["peak_s"] == pytest.approx(elapsed, abs=0.001)
    assert (report["plan"], len(report["notes"])) == ([], 1)
    assert mebibytes(imported(harness, "series/prof_001.prof"), "peak_bytes")["jax:cpu:1"] == 2


def test_numbers_give_the_order_where_times_were_lost_and_else_times_do(harness, folder):
    for path in folder.glob("*.prof"):
        number = int(path.stem[-3:])
        os.utime(path.rename(folder / f"step{number}.prof"), (100 - number, 100 - number))
    report = imported(harness, folder)
    assert report.spaces["jax:cpu:1"]["peak_s"] == pytest.approx(10, abs=0.001)
    assert "each stands for a second" in report.notes
    (folder / "step0.prof").rename(folder / "after.prof")
    assert mebibytes(imported(harness, folder), "at_bytes")["jax:cpu:1"] == 1


def test_a_damaged_profile_is_named(harness, folder):
    damaged = folder / "prof_010.prof"
    damaged.write_bytes(damaged.read_bytes()[:-20])
    report = imported(harness, folder)
    assert "prof_010.prof is damaged" in report.notes
    assert mebibytes(report, "peak_bytes")["jax:cpu:1"] == 10
    (harness.folder / "empty").mkdir()
    for path, words in ((damaged, "prof_010.prof is damaged"), ("empty", "has no file of jax")):
        result = harness.peakline("import", path, "-o", "never")
        assert (result.returncode, result.stderr.count("\n")) == (2, 1)
        assert words in result.stderr
    assert not (harness.folder / "never").exists()


def test_no_damage_makes_either_reader_misbehave(harness, folder):
    whole, chance = gzip.decompress((folder / "prof_002.prof").read_bytes()), random.Random(1)
    for number in range(100, 300):
        data = bytearray(whole[: chance.randrange(len(whole))] if number % 4 == 0 else whole)
        for _ in range(chance.randrange(1, 4) if data else 0):
            data[chance.randrange(len(data))] = chance.randrange(256)
        (folder / f"prof_{number}.prof").write_bytes(data)
    result = harness.execute(SANITIZED, "import", folder)
    assert (result.returncode, result.stderr) == (0, "")
    read = (
        "import pathlib, jaxprof.profiles as p; print(len(p.read_captures(pathlib.Path('series'))))"
    )
    assert 12 < int(harness.plain("-c", read)) < 212


def test_the_plot_has_each_function_and_label(harness, folder):
    (folder / "prof_005.prof").write_bytes(b"rubbish")
    command = ["-m", "jaxprof", "--profile-path", folder, "--save"]
    result = harness.execute(harness.python, *command, "plot.svg", "--delta", "0.5")
    assert [line.split() for line in result.stdout.splitlines()[:3]] == [
        ["plot.svg:", "11", "captures,", "at", "most", "15.0", "MiB"],
        ["11.0", "MiB", "grow", "(program.py)"],
        ["4.0", "MiB", "load", "(program.py)"],
    ]
    assert "prof_005.prof is damaged" in result.stderr
    plot = (harness.folder / "plot.svg").read_text()
    assert all(words in plot for words in ("Total memory", "grow (program.py)", "step 11"))
    harness.plain(*command, "plot.png")
    assert (harness.folder / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_plot_without_its_library_or_its_profiles_says_what_to_do(tmp_path, folder):
    harness = JaxHarness(tmp_path, "older")
    for path, words in ((folder, "peakline[plot]"), ("none", "No such"), (".", "no readable")):
        result = harness.execute(
            harness.python, "-m", "jaxprof", "--profile-path", path, "--save", "a.png"
        )
        assert (result.returncode, result.stderr.count("\n")) == (1, 1)
        assert words in result.stderr


def test_captures_in_the_background_wait_for_jax_stop_and_overwrite_nothing(harness):
    source = """
        import sys, time
        from peakline import JaxProfiler

        profiler = JaxProfiler()
        profiler.capture_in_background(delta_s=0.01)
        import jax
        time.sleep(0.1)
        jax.config.update("jax_num_cpu_devices", 3)
        assert (profiler.i, len(jax.devices())) == (0, 3)
        while profiler.i < 3:
            jax.numpy.ones(10) + 1
        profiler.stop()
        count = profiler.i
        time.sleep(0.1)
        assert profiler.i == count == len(list(profiler.profile_dir.glob("*.prof")))
        assert JaxProfiler().profile_dir != profiler.profile_dir
        again = JaxProfiler(str(profiler.profile_dir))
        assert again.capture().name == f"prof_{count:03d}.prof"
        again.capture_in_background(0.001)
        print(profiler.profile_dir.parent)
    """
    result = harness.execute(harness.python, harness.write("program.py", source))
    assert (result.returncode, result.stdout, result.stderr) == (0, "profiles\n", "")
