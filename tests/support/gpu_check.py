"""Runs `make gpu-check` on the stand-ins, on a machine that has CUPTI only as a wheel."""

import json
import shutil
import sys

from support.cuda_fixtures import nvcc
from support.harness import ROOT

# Takes the place of nvcc for a program, and links the stand-in for the runtime. Only the run path
# finds the shared one.
NVCC = """\
#!/bin/sh
[ "$2" = -o ] && [ -f "$1" ] || exec {nvcc} "$@"
runtime={stand_ins}/runtime.o
case "$*" in *-cudart=shared*) runtime={wheel}/libcudart.so.13 ;; esac
{nvcc} -g -O2 -arch=compute_75 -code=compute_75 -Xfatbin -compress=false -c $1 -o $3.o &&
    c++ $3.o $runtime {driver} -o $3 -ldl -Wl,${{7#-Xlinker=}}
"""


def wheel_folder(harness):
    return harness.folder / "site-packages" / "nvidia" / "cu13" / "lib"


def gpu_check(harness, *settings, env=None, **options):
    """Returns what it printed, and its checks by name. `settings` are for make."""
    kit, results, wheel = harness.folder / "kit", harness.folder / "results", wheel_folder(harness)
    assert harness.execute(ROOT / "scripts" / "make-gpu-kit", kit, cwd=ROOT).returncode == 0
    drivers = harness.folder / "driver"
    shutil.copytree(harness.driver.parent, drivers, dirs_exist_ok=True)
    wheel.mkdir(parents=True, exist_ok=True)
    shutil.copy(harness.cupti, wheel)
    (drivers / "libcudart.so.13").rename(wheel / "libcudart.so.13")
    script = NVCC.format(
        nvcc=nvcc(), stand_ins=harness.stand_ins, driver=harness.driver, wheel=wheel
    )
    harness.write("bin/nvcc", script).chmod(0o755)
    variables = {
        "NVCC": str(harness.folder / "bin" / "nvcc"),
        "PYTHONPATH": str(wheel.parents[2]),
        "LD_LIBRARY_PATH": str(drivers),
        "MAKEFLAGS": "",
    }
    settings = [f"KIT={kit}", f"RESULTS={results}", f"PYTHON={sys.executable}", *settings]
    result = harness.execute(
        "make", "-s", "gpu-check", *settings, cwd=ROOT, env=variables | (env or {}), **options
    )
    names = sorted(path.name for path in results.iterdir())
    assert names == ["reports.tar.xz", "results.json", "streams.tar.xz"], result.stderr
    summary = json.loads((results / "results.json").read_text())
    assert f"ok CUPTI {wheel}/libcupti.so.13" in summary["doctor"]
    return result, {check["name"]: check for check in summary["checks"]}
