"""peakline.h, as it is installed."""

import pytest

from support.cuda_fixtures import CudaHarness
from support.harness import KIB, MIB, PEAKLINE

PREFIX = PEAKLINE.parents[1]
INCLUDE = f"-I{PREFIX / 'include'}"

STEPS = """
    #include <errno.h>
    #include <peakline.h>
    #include <stdio.h>

    int main(void) {
        errno = 42;
        peakline_start_step("outer");
        peakline_start_step(NULL);
        peakline_pause();
        peakline_start_step("paused");
        peakline_end_step("paused");
        peakline_resume();
        peakline_end_step("never started");
        peakline_end_step("outer");
        printf("%d\\n", errno);
        return 0;
    }
"""


@pytest.mark.parametrize(
    ("name", "flags", "steps"),
    [
        ("a.c", ["-std=c99", "-O2"], ["outer"]),
        ("a.cpp", ["-std=c++11"], ["outer"]),
        ("a.c", ["-DPEAKLINE_DISABLE"], []),
        ("a.c", ["-static"], []),
    ],
)
def test_it_builds_without_warnings_or_libraries_and_changes_nothing(harness, name, flags, steps):
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", INCLUDE]
    program = harness.compile(harness.write(name, STEPS), *flags, *strict, libraries=())
    report = harness.profile(program)
    assert harness.execute(program).stdout == report.result.stdout == "42\n"
    assert [step["name"] for step in report["steps"]] == steps


def test_cmake_and_pkg_config_find_it(harness):
    harness.write("a.c", STEPS)
    project = """
        cmake_minimum_required(VERSION 3.18)
        project(a C)
        find_package(peakline 0.1 REQUIRED)
        add_executable(a a.c)
        target_link_libraries(a peakline::peakline)
    """
    harness.write("CMakeLists.txt", project)
    for words in (["-B", "b", f"-DCMAKE_PREFIX_PATH={PREFIX}"], ["--build", "b"]):
        result = harness.execute("cmake", *words)
        assert result.returncode == 0, result.stdout + result.stderr
    env = {"PKG_CONFIG_PATH": str(PREFIX / "share" / "pkgconfig")}
    flags = harness.execute("pkg-config", "--cflags", "--libs", "peakline", env=env).stdout.split()
    assert harness.execute(harness.compile(harness.folder / "a.c", *flags)).stdout == "42\n"


def test_nvcc_takes_it_and_a_label_names_device_memory(harness, stand_ins):
    harness = CudaHarness(harness.folder, stand_ins)
    source = """
        #include <peakline.h>
        int main() {
            peakline::step whole("all");
            void *field;
            cudaMalloc(&field, 1 << 20);
            peakline_label(field, "pressure");
            return cudaFree(field);
        }
    """
    report = harness.profile(
        harness.link(harness.nvcc_object(harness.write("a.cu", source), "-g", INCLUDE))
    )
    assert [row["label"] for row in report.space["at_peak"]] == ["pressure"]
    assert report["steps"][0]["peak_bytes"]["cuda:0"] == MIB


POOL = """
    #include <peakline.h>
    static const peakline_pool arena = {"arena", FLAGS};
    static char *take(size_t offset, size_t size) {
        peakline_pool_allocate(&arena, (char *)4096 + offset, size);
        return (char *)4096 + offset;
    }
    static void touch(char *address, size_t size) {
        peakline_pool_operation(&arena, "touch", &(peakline_use){address, size, 3}, 1);
    }
    int main(void) {
        char *spare = take(0, 1024);
        char *left = take(1024, 1024);
        char *right = take(2048, 1024);
        touch(left + 1000, 100);
        char *last = take(LAST, 4096);
        touch(last + 7, 0);
        peakline_pool_release(&arena, spare);
        peakline_pool_release(&arena, left);
        peakline_pool_release(&arena, right);
        peakline_pool_release(&arena, last);
        return 0;
    }
"""


@pytest.mark.parametrize(
    ("flags", "last", "peak", "planned", "words"),
    [
        ("PEAKLINE_REPORTS_USES", 4096, 7, 4, ""),
        ("0", 4096, 7, 7, "does not have PEAKLINE_REPORTS_USES"),
        ("PEAKLINE_REPORTS_USES", 2500, 6, 6, "allocated over one"),
    ],
)
def test_a_pool_gets_a_plan_only_if_it_reports_all(harness, flags, last, peak, planned, words):
    source = harness.write("program.c", POOL)
    report = harness.profile(
        harness.compile(source, "-g", INCLUDE, f"-DFLAGS={flags}", f"-DLAST={last}")
    )
    (pool,) = (space for space in report["spaces"] if space["name"] == "pool:arena")
    assert (pool["peak_bytes"], pool["planned_peak_bytes"]) == (peak * KIB, planned * KIB)
    assert [f["name"] for f in report.all("unused_allocation")] == ["spare"] * (planned < peak)
    assert words in report.notes
