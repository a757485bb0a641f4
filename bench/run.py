"""Measures Peakline against its targets, and exits with 1 if it misses one.

Each comparison is of alternating pairs within this one run, because machines are noisy. Set PAIRS
for more of them, and name benchmarks as arguments to run only those.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from data_libraries import data_libraries
from instructions import instructions
from long_runs import long_runs
from measuring import HERE, PAIRS, PEAKLINE, output_of, seconds_of, usage_of, verdict
from overhead import overhead
from playwright.sync_api import sync_playwright
from scale import scale


def opencl_calls() -> bool:
    print("Time added to each OpenCL call, with Python stacks")
    return adds_at_most(3, sys.executable, HERE / "opencl_calls.py")


def analysis() -> bool:
    print("Analysis of a million operations")
    output_of("cc", "-g", "-O2", HERE / "million.c", "-lOpenCL", "-o", "million")
    output_of(PEAKLINE, "run", "-q", "-o", "million-run", "./million")
    report = json.loads(output_of(PEAKLINE, "report", "--json", "million-run"))
    if sum(line["operations"] for line in report["lines"]) != 1_000_000 or not report["plan"]:
        sys.exit("the run does not hold a million operations and a plan")
    seconds, mebibytes = zip(
        *(usage_of(PEAKLINE, "report", "million-run") for _ in range(PAIRS)), strict=True
    )
    met = [verdict("time", seconds, "s", 1), verdict("peak memory", mebibytes, "MiB", 150)]
    return all(met)


def page() -> bool:
    print("The page of a million objects")
    output_of("cc", "-g", "-O2", HERE / "many_objects.c", "-lOpenCL", "-o", "many")
    output_of(PEAKLINE, "run", "-q", "-o", "many-run", "./many")
    path = Path(output_of(PEAKLINE, "view", "--no-open", "many-run").strip())
    met = [verdict("size", [path.stat().st_size / 1e6], "MB", 10)]
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium-headless-shell"))
        for view in ("plan", "lifetimes"):
            seconds = []
            for _ in range(PAIRS):
                tab = browser.new_page()
                tab.goto(f"{path.as_uri()}#view={view}")
                tab.wait_for_selector("body[data-drawn]")
                seconds.append(tab.evaluate("performance.now()") / 1000)
                tab.close()
            met.append(verdict(f"until its {view} view is drawn", seconds, "s", 2))
    return all(met)


def deep() -> bool:
    print("Deep mode on buffers of 4 MiB, with its report, over bare Oclgrind")
    output_of("cc", "-g", "-O2", HERE / "deep.c", "-lOpenCL", "-o", "deep")
    seconds_of(PEAKLINE, "run", "--deep", "true")
    met = []
    for kind in ("long", "short"):
        ratios = [
            seconds_of(PEAKLINE, "run", "--deep", "./deep", kind)
            / seconds_of("oclgrind", "./deep", kind)
            for _ in range(PAIRS)
        ]
        met.append(verdict(f"{kind} kernels", ratios, "×", 1.5))
    return all(met)


def paired_times(*command: str | Path) -> dict[str, list[tuple[float, float]]]:
    """For a load that times its own pieces: the seconds of each, alone and profiled."""
    results: dict[str, list[tuple[float, float]]] = {}
    for pair in range(PAIRS):
        commands: list[list[str | Path]] = [[*command], [PEAKLINE, "run", "-q", *command]]
        times = [json.loads(output_of(*words)) for words in commands[:: (-1) ** pair]]
        alone, profiled = times[:: (-1) ** pair]
        for name in alone:
            results.setdefault(name, []).append((alone[name], profiled[name]))
    return results


def adds_at_most(microseconds: float, *command: str | Path) -> bool:
    met = [
        verdict(name, [(profiled - alone) * 1e6 for alone, profiled in pairs], "µs", microseconds)
        for name, pairs in paired_times(*command).items()
    ]
    return all(met)


def slows_at_most(ratio: float, *command: str | Path) -> bool:
    met = [
        verdict(name, [profiled / alone for alone, profiled in pairs], "×", ratio)
        for name, pairs in paired_times(*command).items()
    ]
    return all(met)


def pytorch() -> bool:
    print("PyTorch on the CPU: a small transformer's steps, and time added to each operator")
    step = slows_at_most(1.05, sys.executable, HERE / "torch_loads.py", "transformer")
    return adds_at_most(1.5, sys.executable, HERE / "torch_loads.py", "operators") and step


def jax() -> bool:
    print("JAX on the CPU: a training loop, over its time alone")
    return slows_at_most(1.10, HERE.parent / "build/jax/newest/bin/python", HERE / "jax_loads.py")


def pyopencl() -> bool:
    print("PyOpenCL: loops of short launches on pooled arrays, over their time alone")
    return slows_at_most(1.10, sys.executable, HERE / "pyopencl_loads.py")


def steps() -> bool:
    print("The Python package: a timed step, a million of them, and the import")
    command = [sys.executable, str(HERE / "step_loads.py")]
    runs = [json.loads(output_of(*command)) for _ in range(PAIRS)]
    recorded = [json.loads(output_of(PEAKLINE, "run", "-q", *command)) for _ in range(PAIRS)]
    met = [verdict(name, [run[name] for run in runs], "µs", 2) for name in ("with", "decorator")]
    met.append(verdict("with, under peakline run", [run["with"] for run in recorded], "µs", 2))
    verdict("start_step and end_step", [run["calls"] for run in runs], "µs", None)
    met.append(verdict("a million, without rows", [run["million"] for run in runs], "MiB", 1))
    met.append(verdict("import peakline", [run["import"] for run in runs], "ms", 20))
    verdict("and its Profiler", [run["profiler"] for run in runs], "ms", None)
    return all(met)


def main() -> None:
    functions = (
        opencl_calls,
        analysis,
        page,
        deep,
        long_runs,
        scale,
        overhead,
        instructions,
        data_libraries,
        pytorch,
        jax,
        pyopencl,
        steps,
    )
    benchmarks = {function.__name__: function for function in functions}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        met = [benchmarks[name]() for name in sys.argv[1:] or benchmarks]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
