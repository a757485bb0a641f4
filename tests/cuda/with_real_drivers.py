"""NVIDIA's own driver library, which finds no device, and Intel's OpenCL driver for CPUs. They are
large downloads, so only `make vendor-check` runs this."""

import os
import shutil
from pathlib import Path

import pytest

from support.cuda_fixtures import C_FLAGS, FETCHED, VERSIONS, nvcc, real_cupti
from support.harness import MIB, PEAKLINE, ROOT, Harness

DRIVER = FETCHED / "cuda-compat-impl" / "cuda-compat"
# With root's capabilities the driver would create /dev/nvidiactl, which then passes for a GPU.
POWERLESS = [] if os.getuid() else ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
PROGRAM = """
    #include <cuda.h>
    #include <stdio.h>
    int main(void) { printf("%d\\n", cuInit(0)); }
"""


@pytest.fixture
def harness(tmp_path):
    return Harness(tmp_path)


@pytest.fixture
def with_driver(harness):
    if Path("/dev/nvidiactl").exists():
        pytest.skip("This machine has a driver of its own: use `make gpu-check`.")
    harness.environment["LD_LIBRARY_PATH"] = str(DRIVER)
    yield lambda *command, **options: harness.execute(*POWERLESS, *command, **options)
    assert not Path("/dev/nvidiactl").exists()


def notes_of(harness, with_driver, program, env):
    plain = with_driver(program)
    result = with_driver(PEAKLINE, "run", "-o", "run", program, env=env)
    assert (result.returncode, result.stdout) == (plain.returncode, plain.stdout)
    return harness.report("run").notes


@pytest.mark.parametrize("version", VERSIONS)
def test_the_driver_injects_the_probe_which_reaches_the_real_cupti(harness, with_driver, version):
    source = harness.write("program.c", PROGRAM)
    program = harness.compile(source, *C_FLAGS, libraries=[DRIVER / "libcuda.so.1"])
    notes = notes_of(harness, with_driver, program, {"PEAKLINE_CUPTI": str(real_cupti(version))})
    assert f"{real_cupti(version)} refused with error" in notes
    assert "(CUPTI_ERROR_" in notes


def test_a_static_runtime_is_injected_too_and_a_wheels_cupti_is_found(harness, with_driver):
    assert harness.execute(nvcc(), ROOT / "examples/cuda/solver.cu", "-o", "solver").returncode == 0
    wheel = harness.folder / "venv/lib/python3.12/site-packages/nvidia/cu13/lib"
    wheel.mkdir(parents=True)
    shutil.copy(real_cupti("13.0"), wheel)
    env = {"VIRTUAL_ENV": str(harness.folder / "venv")}
    assert f"{wheel}/libcupti.so.13 refused" in notes_of(harness, with_driver, "./solver", env)
    doctor = " ".join(with_driver(PEAKLINE, "doctor", env=env).stdout.split())
    assert "ok CUDA driver for CUDA 13." in doctor
    assert f"missing CUPTI {wheel}/libcupti.so.13 refuses" in doctor
    assert "missing CUDA device the driver sees none" in doctor


def test_the_solvers_plan_comes_true_on_intels_opencl_driver(harness):
    (icd,) = (FETCHED / "intel-opencl-rt" / "etc" / "OpenCL" / "vendors").glob("intel*.icd")
    harness.environment["OCL_ICD_VENDORS"] = str(icd)
    programs = [harness.compile(ROOT / "examples" / f"{n}.c") for n in ("solver", "solver_mended")]
    report, mended = (harness.profile(program) for program in programs)
    assert report.result.stdout == mended.result.stdout == harness.execute(programs[0]).stdout
    assert "pthread" not in report.space["device"]
    assert report.space["peak_bytes"] == 6 * 4 * MIB
    assert mended.space["peak_bytes"] == report.space["planned_peak_bytes"] == 3 * 4 * MIB
    assert all(line["device_s"] for line in report["lines"] if line["kernels"])
    assert "no device time" not in report.notes
