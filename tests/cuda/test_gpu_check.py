"""`make gpu-check` as far as stand-ins reach, and the replay of the streams that it saves."""

import json
import sys
import tarfile
from pathlib import Path

from support.cuda_fixtures import SOURCES, nvcc
from support.harness import ROOT
from support.jax_fixtures import python_with

CHECKS = ["arguments", "pointers", "kinds", "graph_memory", "tensor_map", "fork", "free_waits"]
TRY_AGAIN = 75

# Takes the place of nvcc, and links the stand-in for the runtime. The source is its sixth argument.
NVCC = """\
#!/bin/sh
{nvcc} -g -O2 -arch=compute_75 -code=compute_75 -Xfatbin -compress=false -c $6 -o $8.o
c++ $8.o {harness.stand_ins}/runtime.o {harness.driver} -o $8 -ldl
"""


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


def gpu_check(harness, *checks, env=None):
    kit, results = harness.folder / "kit", harness.folder / "results"
    assert harness.execute(ROOT / "scripts" / "make-gpu-kit", kit, cwd=ROOT).returncode == 0
    compiler = harness.write("nvcc", NVCC.format(nvcc=nvcc(), harness=harness))
    compiler.chmod(0o755)
    command = [sys.executable, ROOT / "tests" / "gpu" / "check.py", kit, results, "--only", *checks]
    return harness.execute(
        *command, env={"NVCC": str(compiler), "PYTHONPATH": str(ROOT / "tests"), **(env or {})}
    ), results


def test_its_questions_pass_on_the_stand_ins_and_every_saved_stream_replays(harness):
    result, results = gpu_check(harness, *CHECKS)
    assert result.returncode == 0, result.stdout + result.stderr
    assert len(json.loads((results / "results.json").read_text())["checks"]) == len(CHECKS)
    assert replay_all(harness, results / "streams.tar.xz") == 5
    for archive in (ROOT / "tests" / "gpu").glob("*.tar.xz"):
        assert replay_all(harness, archive)


def test_its_plan_for_jax_comes_true_on_the_cpu(harness):
    env = {"JAX_PYTHON": str(python_with("older")), "JAX_PLATFORMS": "cpu"}
    result, _ = gpu_check(harness, "jax", env=env)
    assert result.returncode == 0, result.stdout + result.stderr


def test_it_fails_where_the_driver_does_not_describe_parameters(harness):
    result, _ = gpu_check(harness, "arguments", env={"STAND_IN_DRIVER": "12020"})
    assert result.returncode == 1
    assert "FAILED arguments" in result.stdout


def test_it_fails_without_a_device(harness):
    result, _ = gpu_check(harness, "arguments", env={"CUDA_VISIBLE_DEVICES": ""})
    assert (result.returncode, result.stderr) == (1, "There is no CUDA device to check on.\n")
