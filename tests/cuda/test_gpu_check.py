"""`make gpu-check` as far as stand-ins reach, and the replay of the streams that it saves."""

import json
import tarfile
from pathlib import Path

from support.cuda_fixtures import SOURCES
from support.gpu_check import gpu_check
from support.harness import ROOT
from support.jax_fixtures import python_with

QUESTIONS = "arguments pointers kinds graph_memory free_waits fork"
TRY_AGAIN = 75


def replay_all(harness, archive):
    folder = harness.folder / archive.name.split(".")[0]
    with tarfile.open(archive) as streams:
        for member in streams:
            harness.write(folder / Path(member.name).name, "").write_bytes(
                streams.extractfile(member).read()
            )
    player = harness.compile(SOURCES / "replay.c")
    for stream in folder.glob("*.stream"):
        expected = json.loads(stream.with_suffix(".json").read_text())
        for attempt in range(10):
            run = folder / f"{stream.stem}-{attempt}"
            result = harness.peakline("run", "-q", "-o", run, player, stream)
            if result.returncode != TRY_AGAIN:
                break
        assert result.returncode == 0, result.stderr
        report = harness.report(run)
        assert {name: s["peak_bytes"] for name, s in report.spaces.items()} == expected["peaks"]
        assert sum(line["operations"] for line in report["lines"]) == expected["operations"]
        assert "no device time" not in report.notes
        assert "taken to use every object" not in report.notes
    return len(list(folder.glob("*.stream")))


def test_a_check_that_hangs_costs_no_other_and_every_saved_stream_replays(harness):
    result, checks = gpu_check(
        harness,
        f"ONLY={QUESTIONS} tensor_map",
        "OPTIONS=--limit tensor_map=1",
        env={"STAND_IN_HANG": "cuTensorMapEncodeTiled"},
    )
    assert list(checks)[-2:] == ["tensor_map", "fork"]
    assert "ran out of time" in checks.pop("tensor_map")["detail"]
    assert [check for check in checks.values() if not check["passed"]] == []
    assert result.returncode != 0
    assert replay_all(harness, harness.folder / "results" / "streams.tar.xz") == 4
    for archive in (ROOT / "tests" / "gpu").glob("*.tar.xz"):
        assert replay_all(harness, archive)


def test_its_plan_for_jax_comes_true_on_the_cpu(harness):
    env = {"JAX_PYTHON": str(python_with("older")), "JAX_PLATFORMS": "cpu"}
    result, _ = gpu_check(harness, "ONLY=jax", env=env)
    assert result.returncode == 0, result.stdout + result.stderr


def test_it_fails_where_the_driver_does_not_describe_parameters(harness):
    result, _ = gpu_check(harness, "ONLY=arguments", env={"STAND_IN_DRIVER": "12020"})
    assert result.returncode != 0
    assert "FAILED arguments" in result.stdout


def test_without_a_device_it_says_so_and_leaves_the_doctors_findings(harness):
    result, checks = gpu_check(harness, env={"CUDA_VISIBLE_DEVICES": ""})
    assert result.stderr.startswith("There is no CUDA device to check on.\n")
    assert {check["passed"] for check in checks.values()} == {None}
