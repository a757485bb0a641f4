"""All of `make gpu-check` on the stand-ins. Only `make gpu-rehearsal` runs it."""

from gpu.checks import CHECKS

from support.cuda_fixtures import SOURCES
from support.deep_fixtures import deep_harness
from support.gpu_check import gpu_check, wheel_folder
from support.jax_fixtures import python_with

# These need kernels that run, a tool of NVIDIA's, or a GPU's speed. And tensor_map is made to hang.
NEED_A_GPU = {
    *("overhead", "launch_overhead", "torch_profiler", "compiled", "expandable_segments"),
    *("jax_lines", "jax_profiler", "deep", "deep_tensors", "sanitizer", "tensor_map"),
}

# Points PyTorch and CuPy at the stand-ins.
SITE = """
    import ctypes, runpy, sys
    command = " ".join(sys.orig_argv)
    if "cupy" in command:
        ctypes.CDLL("{wheel}/libcudart.so.13")
        kept = runpy.run_path("{sources}/cupy_on_stand_in.py")
    elif "transformer" in command or "import torch" in command:
        sys.path.remove("{packages}")  # PyTorch would look here for the real libraries.
        ctypes.CDLL("{stand_ins}/libcudart.foreign.so", ctypes.RTLD_GLOBAL)
        ctypes.CDLL("{wheel}/blas.so", ctypes.RTLD_GLOBAL)
        import torch
        torch.backends.cuda.enable_mem_efficient_sdp(False)
"""


def test_every_check_has_a_result_although_one_hangs(harness, torch_cache):
    wheel = wheel_folder(harness)
    library = harness.compile(SOURCES / "libraries.c", "-shared").read_bytes()
    site = SITE.format(
        wheel=wheel, packages=wheel.parents[2], sources=SOURCES, stand_ins=harness.stand_ins
    )
    harness.write("site-packages/sitecustomize.py", site)
    wheel.mkdir(parents=True)
    for name in ("libcublas.so.13", "libnccl.so.2", "blas.so"):
        (wheel / name).write_bytes(library)
    deep = deep_harness("cuda", harness.folder, harness.stand_ins).environment
    env = {
        "STAND_IN_HANG": "cuTensorMapEncodeTiled",
        "STAND_IN_BYTES": str(12 << 30),
        "STAND_IN_QUEUE": "100",
        "STAND_IN_CONTEXT": str(300 << 20),
        "NVML_STATE": "state",
        "CUDA_VISIBLE_DEVICES": "1",
        "PEAKLINE_CACHE": torch_cache,
        "PEAKLINE_SANITIZER": deep["PEAKLINE_SANITIZER"],
        "CUPY_COMPILE_WITH_PTX": "1",
        "DISABLE_ADDMM_CUDA_LT": "1",
        "JAX_PYTHON": str(python_with("newest")),
        "JAX_PLATFORMS": "cpu",
    }
    limits = [f"{check.__name__}=300" for check in CHECKS] + ["tensor_map=5"]
    options = f"OPTIONS=--budget 3000 --limit {' '.join(limits)}"
    result, checks = gpu_check(harness, options, env=env, timeout=3100)
    print(result.stdout)
    assert list(checks) == [check.__name__ for check in CHECKS]
    assert "ran out of time" in checks["tensor_map"]["detail"]
    assert all(check["passed"] is not None for check in checks.values())
    assert {name for name, check in checks.items() if not check["passed"]} <= NEED_A_GPU
