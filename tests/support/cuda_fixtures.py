"""Builds CUDA programs, and runs them on stand-ins for NVIDIA's driver and CUPTI."""

import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

from support.harness import MIB, PROGRAMS, ROOT, Harness

SOURCES = PROGRAMS / "cuda"
EXAMPLES = ROOT / "examples" / "cuda"
CUDA_13 = Path(sysconfig.get_path("purelib")) / "nvidia" / "cu13"
INCLUDE = CUDA_13 / "include"
FETCHED = ROOT / "build" / "cuda"
VERSIONS = ["12.4", "12.8", "13.0", "13.5"]
C_FLAGS = ["-D_GNU_SOURCE", f"-isystem{INCLUDE}", f"-I{SOURCES}", "-fPIC"]

# Only the second card is busy in the stand-in for NVML.
BUSY_CARD = "GPU-a0a1a2a3-a4a5-a6a7-a8a9-aaabacadae01"
MONITORED = {
    "CUDA_VISIBLE_DEVICES": "1",
    "NVML_STATE": "state",
    "NVML_AWAITED": "awaited",
    "STAND_IN_CONTEXT": str(300 * MIB),
}
# Of three readings, the second has a quiet spell on either side.
AWAIT_READINGS = """
import os, time

def await_readings():
    for _ in range(3):
        open("awaited", "w").close()
        while os.path.exists("awaited"):
            time.sleep(0.01)
"""


def nvcc():
    """The machine's own if it is of CUDA 13, and otherwise the one that `make test` installs."""
    fetched = FETCHED / "nvcc" / "nvidia" / "cu13" / "bin" / "nvcc"
    return fetched if fetched.exists() else Path(shutil.which("nvcc") or fetched)


def vendor_file(version, name):
    """A header or library of NVIDIA's, as scripts/install-cuda fetched it."""
    (found,) = (FETCHED / version / "nvidia").rglob(name)
    return found


def real_cupti(version):
    return vendor_file(version, "libcupti.so.1?")


def sanitizer_flags(version):
    header = vendor_file(version, "sanitizer_patching.h")
    ids = re.findall(r"SANITIZER_INSTRUCTION_\w+ *= *(\d+)\b", header.read_text())
    return [f"-isystem{header.parent}", f"-DLAST_INSTRUCTION={max(map(int, ids))}"]


def callback_ids(header=INCLUDE / "cupti_driver_cbid.h"):
    text = header.read_text()
    return {name: int(id_) for name, id_ in re.findall(r"CBID_(cu\w+) *= *(\d+)", text)}


def parameters():
    """The declarations of each driver call's parameters, as CUPTI hands them over."""
    text = (INCLUDE / "generated_cuda_meta.h").read_text()
    found = re.findall(r"typedef struct (\w+)_params_st \{(.*?)\}", text, re.DOTALL)
    return {name: [f.strip() for f in body.split(";") if f.strip()] for name, body in found}


def original_of(name):
    return re.sub(r"_pt(sz|ds)$", "", name)


def entry_points():
    """The source of every function of the driver."""
    behaviours = re.findall(
        r"^(?:BEHAVIOUR|MAKES|DROPS)\((\w+)", (SOURCES / "driver.c").read_text(), re.MULTILINE
    )
    ids = callback_ids()
    lines = ['#include "stand_in.h"', *(f"stand_in_behaviour do_{name};" for name in behaviours)]
    for name, fields in {"cuCtxSynchronize": [], **parameters()}.items():
        if name not in ids:
            continue
        values = ", ".join(re.split(r"[ *]", field)[-1] for field in fields)
        given = f"&({name}_params){{{values}}}" if fields else "NULL"
        behaviour = f"do_{original_of(name)}" if original_of(name) in behaviours else "NULL"
        head = f"CUresult entry_{name}({', '.join(fields) or 'void'})"
        lines.append(f'{head} __asm__("{name}");')
        lines.append(
            f'{head} {{ return stand_in_call({ids[name]}, "{name}", {given}, {behaviour}); }}'
        )
    return "\n".join(lines)


def sanitizer_stand_in(stand_ins, version=VERSIONS[-1]):
    return str(stand_ins / version / "libsanitizer-public.so")


def build_stand_ins(folder):
    """The driver and CUPTI get a folder each."""

    def library(path, *rest):
        (folder / path).parent.mkdir(exist_ok=True)
        shared = ["-shared", f"-Wl,-soname,{Path(path).name}", "-o", folder / path]
        subprocess.run(["cc", *C_FLAGS, *shared, *rest, "-ldl", "-pthread"], check=True)

    (folder / "entries.c").write_text(entry_points())
    driver = folder / "driver" / "libcuda.so.1"
    library(driver, SOURCES / "driver.c", folder / "entries.c")
    library("cupti/libcupti.so.13", SOURCES / "cupti.c", driver)
    library("cupti/libcupti.so.12", SOURCES / "cupti.c", driver)
    runtime = [SOURCES / "runtime.c", SOURCES / "runtime_kernels.c"]
    library("driver/libcudart.so.13", *runtime, driver)
    library("libcudart.foreign.so", runtime[0], SOURCES / "runtime_foreign.c", driver)
    library("driver/libnvidia-ml.so.1", PROGRAMS / "nvml_stand_in.c")
    patch = ["-xc++", ROOT / "src/capture/deep/runtime/patch.cu", f"-I{ROOT}/src", "-O2"]
    subprocess.run(["cc", *C_FLAGS, "-c", *patch, "-o", folder / "patch.o"], check=True)
    for version in VERSIONS:
        sanitizer = [SOURCES / "sanitizer.c", *sanitizer_flags(version), folder / "patch.o", driver]
        library(f"{version}/libsanitizer-public.so", f"-Wl,-rpath,{driver.parent}", *sanitizer)
    one_object = ["-r", *runtime, "-o", folder / "runtime.o"]
    subprocess.run(["cc", *C_FLAGS, *one_object], check=True)
    return folder


class CudaHarness(Harness):
    def __init__(self, folder, stand_ins):
        super().__init__(folder)
        self.stand_ins = stand_ins
        self.driver = stand_ins / "driver" / "libcuda.so.1"
        self.cupti = stand_ins / "cupti" / "libcupti.so.13"
        for name in [name for name in self.environment if re.match("CUDA_|NVTX_|CONDA_", name)]:
            del self.environment[name]
        self.environment["LD_LIBRARY_PATH"] = f"{self.driver.parent}:{self.cupti.parent}"

    def compile(self, source, *flags, libraries=()):
        binary = self.folder / source.stem
        command = ["cc", *C_FLAGS, "-w", *(flags or ["-g"]), source, "-o", binary, *libraries]
        subprocess.run([*command, self.driver, "-pthread", "-ldl"], check=True)
        return binary

    def nvcc_object(self, source, *flags):
        """With its PTX as text, from which the stand-in learns the kernels' parameters."""
        plain = ["-arch=compute_75", "-code=compute_75", "-Xfatbin", "-compress=false"]
        return self.compile_object(source, nvcc(), *plain, *(flags or ["-g"]))

    def link(self, compiled, runtime="static"):
        binary = compiled.with_name(f"{compiled.stem}-{runtime}")
        libraries = {
            "static": [self.stand_ins / "runtime.o", self.driver],
            "shared": [
                self.driver.with_name("libcudart.so.13"),
                f"-Wl,-rpath,{self.driver.parent}",
            ],
            "real": [CUDA_13 / "lib" / "libcudart_static.a", "-lrt"],
        }[runtime]
        subprocess.run(["c++", compiled, "-o", binary, *libraries, "-ldl", "-pthread"], check=True)
        return binary
