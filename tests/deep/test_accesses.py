"""The bytes that kernels touch, against arithmetic, on both back ends."""

import re
from pathlib import Path

import pytest

from support.cuda_fixtures import VERSIONS, nvcc, sanitizer_stand_in
from support.deep_fixtures import build, run_deep, table, touches
from support.harness import ROOT

SHAPES = """
    cl_mem source = make(MIB);
    cl_mem target = make(64 * KIB);
    for (unsigned i = 0; i < MIB / 4; i++) host[i] = i * 2654435761U;
    upload(source, 0, MIB);
    fill(target, 0, 64 * KIB);
    run("stride", 500, source, target, 37);
    run("gather", 600, source, target, 100003);
    run("block", 80, source, target, 100);
    take(target, 64 * KIB);
    release(source);
"""


def words(indexes):
    return {4 * index + byte for index in indexes for byte in range(4)}


def test_strided_gathered_and_two_dimensional_kernels(either):
    assert touches(either, run_deep(either, SHAPES)) == {
        ("stride", "source", "read"): (500, words(i * 37 for i in range(500))),
        ("stride", "target", "write"): (500, words(range(500))),
        ("gather", "source", "read"): (600, words((i * i * 7 + 3) % 100003 for i in range(600))),
        ("gather", "target", "write"): (600, words(range(600))),
        ("block", "source", "read"): (80, words(range(80))),
        ("block", "target", "write"): (
            80,
            words(y * 100 + x for y in range(2, 12) for x in range(4, 12)),
        ),
    }


def test_results_are_those_of_a_run_without_it(opencl, cuda):
    alone = opencl.execute(build(opencl, SHAPES)).stdout
    report = run_deep(opencl, SHAPES)
    assert report.result.stdout == alone == run_deep(cuda, SHAPES).result.stdout
    assert "a hundred times slower" in report.result.stderr.splitlines()[0]
    assert "ran on the simulator Oclgrind" in report.notes
    assert {line["device_s"] for line in report["lines"] if line["kernels"]} == {None}


def test_a_large_object_is_followed_in_buckets(either):
    report = run_deep(
        either,
        """
        cl_mem large = make(64 * MIB);
        cl_mem small = make(KIB);
        run("stride", 16, large, small, 1000001);
        take(small, 64);
        release(large);
    """,
    )
    buckets = {i * 4000004 // 64 for i in range(16)}
    expected = {64 * bucket + byte for bucket in buckets for byte in range(64)}
    assert touches(either, report)["stride", "large", "read"] == (16, expected)


LOOP = """
    cl_mem wide = make(64 * KIB);
    cl_mem out = make(4 * KIB);
    run("noise", 1024, 0, out, 1);
    for (int i = 0; i < 7; i++)
        run("mix", 1024, wide, out, 0);
    take(out, 4 * KIB);
    release(wide);
"""


def test_what_was_skipped_is_never_called_untouched(either):
    assert run_deep(either, LOOP).one("overallocation")["name"] == "wide"
    report = run_deep(either, LOOP, "--every", "3")
    assert (
        sum(
            row["kernel"] == "mix" and row["mode"] == "write"
            for row in table(either, report, "touches")
        )
        == 3
    )
    assert "4 of 8 launches were not observed" in report.notes
    assert not report.all("overallocation")
    report = run_deep(either, LOOP, "--kernel", "nois")
    assert {row["kernel"] for row in table(either, report, "touches")} == {"noise"}
    assert not report.all("overallocation") + report.all("unused_allocation")


def test_what_the_patch_cannot_see_is_unknown(cuda):
    for variables, count in (({"STAND_IN_TMA": "mix"}, 7), ({"STAND_IN_UNPATCHED": "1"}, 8)):
        report = run_deep(cuda, LOOP, env=variables)
        assert f"{count} of 8 launches were not observed" in report.notes
        assert not report.all("overallocation") + report.all("unused_allocation")


@pytest.mark.parametrize("version", VERSIONS)
def test_each_version_of_the_sanitizer_api_names_the_device_and_patches(cuda, version):
    env = {"PEAKLINE_SANITIZER": sanitizer_stand_in(cuda.stand_ins, version)}
    report = run_deep(cuda, "use_device(1);" + LOOP, env=env)
    assert list(report.spaces) == ["cuda:1"]
    assert report.one("overallocation")["name"] == "wide"


@pytest.mark.parametrize("version", ["12.8", "13.0"])
def test_what_tma_may_have_read_is_not_called_untouched(cuda, version):
    """These libraries say nothing of `mix`, the one kernel that has shared memory."""
    env = {"PEAKLINE_SANITIZER": sanitizer_stand_in(cuda.stand_ins, version), "STAND_IN_MAJOR": "9"}
    assert run_deep(cuda, LOOP, env=env).one("overallocation")["name"] == "wide"
    report = run_deep(cuda, LOOP, env={**env, "STAND_IN_TMA": "mix"})
    assert "7 of 8 launches were not observed" in report.notes
    assert "cannot see the TMA copies" in report.notes
    assert not report.all("overallocation") + report.all("unused_allocation")


def test_a_command_that_waits_for_the_host_does_not_hang(opencl):
    report = run_deep(
        opencl,
        """
        cl_mem field = make(64 * KIB);
        cl_event gate = clCreateUserEvent(context, NULL);
        OK(clEnqueueMarkerWithWaitList(queue, 1, &gate, NULL));
        run("noise", 16, 0, field, 1);
        OK(clSetUserEventStatus(gate, CL_COMPLETE));
        take(field, 64);
    """,
    )
    assert "1 of 1 launches were not observed" in report.notes


def test_the_patch_is_built_for_every_architecture(cuda):
    report = run_deep(cuda, 'release(make(MIB));\nputs(getenv("PEAKLINE_PATCH"));')
    image = Path(report.result.stdout.strip()).read_bytes()
    offered = cuda.execute(nvcc(), "--list-gpu-code").stdout.split()
    assert len(offered) > 5
    assert set(re.findall(rb"-arch (sm_\d+)", image)) == {name.encode() for name in offered}
    names = re.findall(
        r"PATCH (peakline_\w+)", (ROOT / "src/capture/deep/runtime/patch.cu").read_text()
    )
    assert all(image.count(f".text.{name}".encode()) >= len(offered) for name in names)


def test_what_is_missing_is_named_before_the_program_starts(opencl, cuda):
    for harness, variable, package in (
        (opencl, "PEAKLINE_OCLGRIND", "liboclgrind-dev"),
        (cuda, "PEAKLINE_SANITIZER", "peakline[deep]"),
    ):
        result = harness.peakline(
            "run", "--deep", build(harness, 'puts("ran");'), env={variable: "/missing"}
        )
        assert (result.returncode, result.stdout) == (125, "")
        assert package in result.stderr
        assert not (harness.folder / "peakline-runs").exists()


def test_calls_of_newer_versions_of_opencl_reach_the_simulator(opencl):
    body = """
        queue = clCreateCommandQueueWithProperties(context, devices[0], NULL, NULL);
        cl_mem target = clCreateBufferWithProperties(context, NULL, 0, 64 * KIB, NULL, NULL);
        run("set", 100, target, target, 1);
        take(target, 400);
    """
    assert touches(opencl, run_deep(opencl, body)) == {
        ("set", "target", "write"): (100, words(range(100)))
    }
