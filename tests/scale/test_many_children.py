"""Programs that start more processes than a run has room for files."""

import json
import shutil
import sys

import pytest

from support.harness import MIB, PEAKLINE, Harness

CHILDREN = 1000
SPAWNER = f"""
    #include <stdlib.h>
    #include <sys/wait.h>
    #include <unistd.h>
    void *volatile block;
    int main(void) {{
        for (int child = 0; child < {CHILDREN}; child++) {{
            if (!fork()) {{
                block = malloc(child == 700 ? {64 * MIB} : {MIB}); // @child
                if (child == 700)
                    usleep(600000); // @nap
                _exit(0);
            }}
            wait(NULL);
        }}
    }}
"""


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    harness = Harness(tmp_path_factory.mktemp("crowd"))
    program = harness.compile(harness.write("program.c", SPAWNER), libraries=())
    return harness, harness.profile(program, options=["--max-size", "8MiB"])


def test_every_child_is_kept_whole_within_the_limit(crowd):
    harness, report = crowd
    assert sum(path.stat().st_blocks * 512 for path in report.folder.iterdir()) < 2 * MIB
    assert report["complete"]
    assert f"{CHILDREN + 1} processes" in report.result.stderr
    assert sum(process["cpu_s"] > 0 for process in report["processes"]) == CHILDREN + 1
    assert report.line("child")["alloc_bytes"] == (CHILDREN + 63) * MIB
    assert report.line("nap")["wait_s"] > 0
    for budget, status in (("65MiB", 0), ("63MiB", 1)):
        result = harness.peakline("check", "--max-peak", f"host={budget}", report.folder)
        assert result.returncode == status


def test_a_range_reaches_into_the_bundle_with_few_descriptors(crowd):
    harness, report = crowd
    few = ["sh", "-c", 'ulimit -Sn 64; exec "$@"', "sh", PEAKLINE]
    result = harness.execute(*few, "report", "--json", "--from", "1ms", report.folder)
    assert max(space["peak_bytes"] for space in json.loads(result.stdout)["spaces"]) == 64 * MIB


@pytest.mark.parametrize("damage", ["missing", "cut", "changed"])
def test_a_damaged_bundle_is_not_passed_over(crowd, tmp_path, damage):
    harness, report = crowd
    bundle = shutil.copytree(report.folder, tmp_path / "copy") / "bundle"
    data = bundle.read_bytes()
    bundle.unlink()
    if damage != "missing":
        bundle.write_bytes(data[:-8] + (b"" if damage == "cut" else bytes(8)))
    assert harness.peakline("check", "--max-peak", "host=1GiB", bundle.parent).returncode != 0
    assert not harness.report(bundle.parent, "--salvage")["complete"]


def test_a_pid_that_is_used_again_is_another_process(harness):
    """In a namespace of its own, the script chooses each child's pid."""
    script = "for i in 1 2 3; do echo 999 > /proc/sys/kernel/ns_last_pid; /bin/true; done"
    alone = ["unshare", "-rpf", "--mount-proc", PEAKLINE, "run", "-o", "run", "sh", "-c", script]
    result = harness.execute(*alone)
    assert result.returncode == 0, result.stderr
    assert [process["pid"] for process in harness.report("run")["processes"]].count(1000) == 3


def test_a_recording_from_inside_has_the_children_that_were_bundled(harness):
    text = f"""
        import os, time, peakline
        with peakline.record("inside"):
            for child in range(400):
                if not os.fork():
                    block = bytes({MIB})  # @child
                    os._exit(0)
                os.wait()
            run = os.environ["PEAKLINE_RUN"]
            while not os.path.exists(run + "/bundle"):
                time.sleep(0.01)
    """
    harness.profile(sys.executable, harness.write("program.py", text), options=["-q"])
    assert len(harness.report("inside")["processes"]) == 401
