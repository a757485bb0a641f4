"""Checks Peakline on a real NVIDIA GPU, without a network. `make gpu-check` runs it.

It needs nvcc, a Python with PyTorch, CuPy and JAX, and the folder that `make gpu-kit` made.
"""

import argparse
import csv
import functools
import json
import os
import shutil
import subprocess
import sys
import tarfile
import time
import zipfile
from pathlib import Path

from support.patches import apply_to_copies

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parents[1] / "examples" / "cuda"
MIB = 1 << 20
FIELD = 4 * MIB
BUDGET_S = 450
MOST_OVERHEAD = 1.05
CHECKS = []


class Machine:
    def __init__(self, kit, results):
        self.kit, self.work = kit.resolve(), results.resolve() / "work"
        self.work.mkdir(parents=True)
        self.deadline = time.monotonic() + BUDGET_S
        self.environment = {**os.environ, "PYTHONUNBUFFERED": "1"}
        self.runs = 0
        self.streams = []
        self.peakline = self.unpack()
        if "missing Native lines" in self.doctor():
            folders = [os.environ.get("LD_LIBRARY_PATH"), str(self.kit / "elfutils")]
            self.environment["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))

    def unpack(self):
        (wheel,) = self.kit.glob("*.whl")
        zipfile.ZipFile(wheel).extractall(self.work / "wheel")
        (data,) = (self.work / "wheel").glob("*.data")
        (data / "scripts").rename(data / "data" / "bin")
        for path in (data / "data").rglob("*"):
            path.chmod(0o755)
        return data / "data" / "bin" / "peakline"

    def run(self, *command, **variables):
        result = subprocess.run(
            [str(word) for word in command],
            cwd=self.work,
            env={**self.environment, **variables},
            capture_output=True,
            text=True,
            timeout=max(self.deadline - time.monotonic(), 0.01),
            check=False,
        )
        assert result.returncode == 0, (
            f"{command} exited {result.returncode}: {result.stderr[-900:]}"
        )
        return result.stdout

    def doctor(self):
        lines = self.run(self.peakline, "doctor").splitlines()
        return "\n".join(" ".join(line.split()) for line in lines)

    def build(self, source, runtime="static"):
        binary = self.work / f"{source.stem}-{runtime}"
        if not binary.exists():
            nvcc = os.environ.get("NVCC", "nvcc")
            flags = ["-g", "-O2", "-arch=native", "-cudart", runtime]
            self.run(nvcc, *flags, source, "-o", binary, "-ldl")
        return binary

    def profile(self, *command, **variables):
        """Returns the report, with the program's output and its spaces by name."""
        self.runs += 1
        folder = self.work / f"run{self.runs}"
        output = self.run(self.peakline, "run", "-q", "-o", folder, *command, **variables)
        report = json.loads(self.run(self.peakline, "report", "--json", folder))
        (self.work / f"run{self.runs}.txt").write_text(self.run(self.peakline, "report", folder))
        spaces = sorted(report["spaces"], key=lambda space: space["peak_bytes"])
        return {**report, **{space["name"]: space for space in spaces}, "output": output}

    def native(self, source, *arguments, runtime="static"):
        """The same for a CUDA program, whose raw callbacks are saved from a second run."""
        command = [self.build(source, runtime), *arguments]
        report = self.profile(*command)
        stream = self.work / ("-".join([command[0].name, *arguments]) + ".stream")
        (cupti,) = (line[9:] for line in self.doctor().splitlines() if line.startswith("ok CUPTI"))
        tap = {"CUDA_INJECTION64_PATH": str(self.kit / "tap.so"), "TAP_CUPTI": cupti}
        self.run(*command, **tap, TAP_STREAM=str(stream))
        expected = {
            "peaks": {s["name"]: s["peak_bytes"] for s in report["spaces"] if s["name"] != "host"},
            "operations": sum(line["operations"] for line in report["lines"]),
        }
        stream.with_suffix(".json").write_text(json.dumps(expected))
        self.streams += [stream, stream.with_suffix(".json")]
        return report


def check(function):
    CHECKS.append(function)
    return function


def same(what, found, expected):
    assert found == expected, f"{what}: {found}, and should be {expected}"


def lacks(report, *phrases):
    for note in report["notes"]:
        assert not any(phrase in note for phrase in phrases), note


def has_note(report, phrase):
    assert any(phrase in note for note in report["notes"]), (
        f"no note of {phrase}: {report['notes']}"
    )


def named(report, pattern):
    return [finding["name"] for finding in report["findings"] if finding["pattern"] == pattern]


def kernel_lines(report):
    return [line for line in report["lines"] if line["kernels"]]


def solver_with(machine, runtime):
    report = machine.native(EXAMPLES / "solver.cu", runtime=runtime)
    same("output", report["output"], machine.run(machine.build(EXAMPLES / "solver.cu", runtime)))
    same("peak", report["cuda:0"]["peak_bytes"], 6 * FIELD)
    same("planned peak", report["cuda:0"]["planned_peak_bytes"], 3 * FIELD)
    same("unused", named(report, "unused_allocation"), ["history"])
    return report


@check
def static_runtime(machine):
    """The driver's callbacks fire beneath a static runtime, and the plan comes true."""
    report = solver_with(machine, "static")
    mended = machine.profile(machine.build(EXAMPLES / "solver_mended.cu"))
    same("mended peak", mended["cuda:0"]["peak_bytes"], report["cuda:0"]["planned_peak_bytes"])
    same("mended output", mended["output"], report["output"])


@check
def shared_runtime(machine):
    """They fire beneath a shared runtime too."""
    solver_with(machine, "shared")


@check
def correlation(machine):
    """Each kernel's time finds its launch, although no API activity is enabled."""
    report = machine.profile(machine.build(EXAMPLES / "solver.cu"))
    lacks(report, "no device time", "did not say which calls")
    same("timed launches", sum(n["operations"] for n in kernel_lines(report) if n["device_s"]), 41)
    same("their files", {Path(line["file"]).name for line in kernel_lines(report)}, {"solver.cu"})


@check
def arguments(machine):
    """The driver describes a kernel's parameters from within a callback."""
    report = machine.native(HERE / "questions.cu", "arguments")
    lacks(report, "taken to use every object")
    same("unused", named(report, "unused_allocation"), ["spare"])


@check
def pointers(machine):
    """Uploads of a table and of a symbol arrive as the driver's copies."""
    report = machine.native(HERE / "questions.cu", "pointers")
    same("unused", named(report, "unused_allocation"), [])
    has_note(report, "2 objects that are reached through pointers")


@check
def kinds(machine):
    """Pitched, managed, stream-ordered, array and pinned memory are all heard of."""
    report = machine.native(HERE / "questions.cu", "kinds")
    same("peak", report["cuda:0"]["peak_bytes"], 15 * MIB)
    same("pinned peak", report["cuda:pinned"]["peak_bytes"], 16 * MIB)
    same("leaks", named(report, "memory_leak"), [])


@check
def graph(machine):
    """A replayed graph runs unharmed, and its kernels carry the launch's correlation id."""
    report = machine.native(EXAMPLES / "graph.cu")
    same("output", report["output"], machine.run(machine.build(EXAMPLES / "graph.cu")))
    same(
        "timed", [(n["operations"], n["device_s"] > 0) for n in kernel_lines(report)], [(20, True)]
    )
    same("findings", [finding["name"] for finding in report["findings"]], ["spare"])


@check
def graph_memory(machine):
    """A captured allocation is counted once at a time, when the graph runs."""
    report = machine.native(HERE / "questions.cu", "graph_memory")
    same("peak", report["cuda:0"]["peak_bytes"], 4 * MIB)


@check
def streams(machine):
    """Two streams are ordered by their event, and NVTX ranges are steps."""
    report = machine.native(EXAMPLES / "streams.cu")
    same("output", report["output"], machine.run(machine.build(EXAMPLES / "streams.cu")))
    same("planned peak", report["cuda:0"]["planned_peak_bytes"], 3 * FIELD)
    same("steps", sorted(step["name"] for step in report["steps"]), ["sharpen", "smooth"])


@check
def tensor_map(machine):
    """What a tensor map describes has escaped."""
    report = machine.native(HERE / "questions.cu", "tensor_map")
    if report["output"] != "0\n":
        return "this GPU has no tensor maps"
    has_note(report, "a tensor map")
    return None


@check
def fork(machine):
    """A forked child exits as it would, and its parent goes on being timed."""
    report = machine.profile(machine.build(HERE / "questions.cu"), "forks")
    same("the child's status", report["output"], f"{7 << 8}\n")
    lacks(report, "no device time")


@check
def free_waits(machine):
    """The hidden wait in cudaFree is what the program itself measures."""
    report = machine.profile(machine.build(HERE / "questions.cu"), "free_waits")
    own, found = float(report["output"]), max(line["hidden_wait_s"] for line in report["lines"])
    assert abs(found - own) < 0.01 + own / 10, f"{found} s, and the program measured {own} s"
    return f"cudaFree held the host up for {own:.3f} s"


@check
def nvml(machine):
    """NVML knows the device by the probe's UUID, and sees the same rise of 1 GiB."""
    report = machine.profile(machine.build(HERE / "questions.cu"), "holds")
    (device,) = report["devices"]
    own = [row for row in device["timeline"] if row["pid"] is not None and row["used_bytes"]]
    rows = own or [row for row in device["timeline"] if row["pid"] is None]
    before = [row["used_bytes"] for row in rows if row["time_s"] < report["cuda:0"]["peak_s"] - 0.2]
    rise = max(row["used_bytes"] for row in rows) - before[-1]
    same("peak", report["cuda:0"]["peak_bytes"], 1024 * MIB)
    assert abs(rise - 1024 * MIB) <= 8 * MIB, f"NVML saw a rise of {rise} bytes"
    return f"{device['id']}, by {'its pid' if own else 'the whole device, since pids are foreign'}"


@check
def sanitizer(machine):
    """Under compute-sanitizer the program runs, and a note says why nothing was recorded."""
    program = machine.build(HERE / "questions.cu")
    report = machine.profile("compute-sanitizer", program, "arguments")
    if "cuda:0" in report:
        return "both tools ran"
    has_note(report, "not recorded")
    return None


def figures_of(output):
    return json.loads(output.splitlines()[-1])


def agrees_with_counter(report, space):
    own = figures_of(report["output"])
    same(f"peak of {space}", report[space]["peak_bytes"], own["allocated"])
    base = report["cuda:0"]["peak_bytes"]
    assert own["reserved"] <= base <= own["reserved"] + 256 * MIB, f"cuda:0 {base}, pool {own}"


def own_copy(machine, script):
    """A patch is for the files under the run's working directory."""
    return Path(shutil.copy(script, machine.work))


def mend(machine, source, report, space):
    """Returns a copy of a script that follows the plan."""
    assert any(step["space"] == space for step in report["plan"]), f"{space} has no plan"
    copy = machine.work / f"mended_{source.name}"
    copy.write_text(apply_to_copies(report["patch"].encode(), machine.work)[source])
    return copy


@check
def cupy(machine):
    """cupy:0 has the peak of CuPy's own counter, and the plan comes true."""
    script = own_copy(machine, EXAMPLES / "spectrum_cupy.py")
    counted = machine.profile(sys.executable, HERE / "cupy_counter.py", script)
    agrees_with_counter(counted, "cupy:0")
    report = machine.profile(sys.executable, script)
    mended = machine.profile(sys.executable, mend(machine, script, report, "cupy:0"))
    same("mended output", mended["output"], machine.run(sys.executable, script))
    same("mended peak", mended["cupy:0"]["peak_bytes"], report["cupy:0"]["planned_peak_bytes"])


@functools.cache
def transformer(machine, form="plain", **variables):
    return machine.profile(sys.executable, HERE / "transformer.py", form, **variables)


@check
def torch(machine):
    """torch:cuda:0 has the peak of torch's own counter, and the plan comes true."""
    report = transformer(machine)
    agrees_with_counter(report, "torch:cuda:0")
    same("findings for segments", [f for f in report["findings"] if f["space"] == "cuda:0"], [])
    assert all(line["file"] for line in kernel_lines(report)), "some kernels have no line"
    script = mend(machine, HERE / "transformer.py", report, "torch:cuda:0")
    found = figures_of(machine.run(sys.executable, script, "plain"))["allocated"]
    planned = report["torch:cuda:0"]["planned_peak_bytes"]
    # The allocator rounds a block up by what is left of its segment, which the edit changes.
    assert abs(found - planned) <= planned / 100, f"planned {planned}, and got {found}"


@check
def overhead(machine):
    """A transformer's training step takes at most 1.05 times as long, and gives the same loss."""
    command = [sys.executable, HERE / "transformer.py", "plain"]
    plain = [figures_of(machine.run(*command)) for _ in range(2)]
    profiled = [figures_of(r["output"]) for r in (transformer(machine), machine.profile(*command))]
    before, after = (min(each["step_s"] for each in runs) for runs in (plain, profiled))
    result = f"{after / before:.3f}× ({before * 1e3:.2f} ms, then {after * 1e3:.2f} ms)"
    assert abs(profiled[0]["loss"] - plain[0]["loss"]) <= plain[0]["loss"] / 100, "the loss changed"
    assert after / before <= MOST_OVERHEAD, result
    return result


@check
def torch_profiler(machine):
    """torch.profiler still sees its kernels, because Peakline gives CUPTI up."""
    report = transformer(machine, "profiled")
    assert figures_of(report["output"])["kernels"] > 0, "torch.profiler saw no kernels"
    has_note(report, "CUPTI")


@check
def expandable_segments(machine):
    """The peaks hold with torch's segments in virtual memory."""
    report = transformer(machine, PYTORCH_CUDA_ALLOC_CONF="expandable_segments:True")
    agrees_with_counter(report, "torch:cuda:0")


@check
def async_allocator(machine):
    """With torch's cudaMallocAsync back end, cuda:0 has the tensors."""
    report = transformer(machine, PYTORCH_CUDA_ALLOC_CONF="backend:cudaMallocAsync")
    own, found = figures_of(report["output"])["allocated"], report["cuda:0"]["peak_bytes"]
    assert own * 0.99 <= found <= own + 256 * MIB, f"cuda:0 {found}, and torch counted {own}"
    return f"torch:cuda:0 is {'there too' if 'torch:cuda:0' in report else 'missing'}"


@check
def compiled(machine):
    """The peak holds under torch.compile, whose fused kernels are timed."""
    report = transformer(machine, "compiled")
    names = [name for line in kernel_lines(report) if line["device_s"] for name in line["kernels"]]
    assert any(name.startswith("triton") for name in names), f"no fused kernel among {names}"
    peak, own = report["torch:cuda:0"]["peak_bytes"], figures_of(report["output"])["allocated"]
    # The compiler resets torch's counter while it tunes.
    assert peak >= own, f"peak {peak}, and torch counted {own}"


@check
def jax(machine):
    """JAX's space has the peak of its allocator, within its pool, and the plan comes true."""
    python = os.environ.get("JAX_PYTHON", sys.executable)
    script = own_copy(machine, EXAMPLES.parent / "descent.py")
    platform = os.environ.get("JAX_PLATFORMS", "cuda")
    # Tuning kernels takes memory that belongs to no array and no call.
    variables = {"JAX_PLATFORMS": platform, "XLA_FLAGS": "--xla_gpu_autotune_level=0"}
    name = f"jax:{platform}:0"
    if platform != "cpu":
        counted = machine.profile(python, HERE / "jax_counter.py", script, **variables)
        own, space = figures_of(counted["output"]), counted[name]
        same("pool", space["pool"]["reserved_bytes"], own["pool_bytes"])
        error = abs(space["peak_bytes"] - own["peak_bytes_in_use"])
        assert error <= space["peak_bytes"] / 20, f"{space['peak_bytes']}, and JAX counted {own}"
    report = machine.profile(python, script, **variables)
    mended = machine.profile(python, mend(machine, script, report, name), **variables)
    same("mended output", mended["output"], machine.run(python, script, **variables))
    planned, found = report[name]["planned_peak_bytes"], mended[name]["peak_bytes"]
    assert abs(found - planned) <= planned / 20, f"planned {planned}, and got {found}"


def touched_by(machine, kernel, *command):
    """Returns the reads of a kernel in deep mode, and the program's output."""
    folder = machine.work / f"deep-{kernel}"
    output = machine.run(machine.peakline, "run", "-q", "--deep", "-o", folder, *command)
    words = ["export", "--format", "csv", "--table", "touches", "-o", "-", folder]
    rows = csv.DictReader(machine.run(machine.peakline, *words).splitlines())
    return [row for row in rows if kernel in row["kernel"] and row["mode"] == "read"], output


@check
def deep(machine):
    """Deep mode finds a strided kernel's bytes, and its slowdown is measured beside memcheck's."""
    program = machine.build(HERE / "deep.cu")
    (row,), output = touched_by(machine, "strided", program)
    same("output", output, machine.run(program))
    found = [int(row[key]) for key in ("accesses", "offset", "bytes", "repeats", "stride")]
    same("reads", found, [1024, 0, 4, 1024, 4 * 37])
    tools = {
        "alone": [],
        "deep": [machine.peakline, "run", "-q", "--deep"],
        "memcheck": ["compute-sanitizer"],
    }
    seconds = {}
    for name, words in tools.items():
        start = time.monotonic()
        machine.run(*words, program)
        seconds[name] = time.monotonic() - start
    return ", ".join(
        f"{name} {seconds[name] / seconds['alone']:.1f}×" for name in ("deep", "memcheck")
    )


@check
def deep_tensors(machine):
    """Deep mode finds the part of a tensor in torch's pool that a kernel reads."""
    source = "import torch; print(torch.ones(8192, device='cuda')[:2048].neg().sum().item())"
    (row,), output = touched_by(machine, "neg", sys.executable, "-c", source)
    same("output and reads", (output, row["offset"], row["bytes"]), ("-2048.0\n", "0", "8192"))


def attempt(function, machine):
    start = time.monotonic()
    try:
        passed, detail = True, function(machine)
    except Exception as error:
        passed, detail = False, f"{type(error).__name__}: {error}"
    seconds = round(time.monotonic() - start, 1)
    print(f"{'ok' if passed else 'FAILED':7}{function.__name__:21}{function.__doc__}", flush=True)
    if detail:
        print(f"{'':28}{detail}", flush=True)
    return {"name": function.__name__, "passed": passed, "detail": detail, "seconds": seconds}


def main():
    names = [function.__name__ for function in CHECKS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kit", type=Path)
    parser.add_argument("results", type=Path, help="a folder that has no earlier results")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    options = parser.parse_args()
    if not list(options.kit.glob("*.whl")):
        sys.exit(f"{options.kit} has no wheel: run `make gpu-kit` on a machine with a network")
    if (options.results / "work").exists():
        sys.exit(f"{options.results} has earlier results: remove it, or choose another folder")
    machine = Machine(options.kit, options.results)
    doctor = machine.doctor()
    print(doctor, end="\n\n", flush=True)
    if "ok CUDA device" not in doctor:
        sys.exit("There is no CUDA device to check on.")
    outcomes = [attempt(each, machine) for each in CHECKS if each.__name__ in options.only]
    summary = {"doctor": doctor.splitlines(), "checks": outcomes}
    (options.results / "results.json").write_text(json.dumps(summary, indent=1))
    kept = {"streams": machine.streams, "reports": sorted(machine.work.glob("run*.txt"))}
    for name, paths in kept.items():
        with tarfile.open(options.results / f"{name}.tar.xz", "w:xz") as archive:
            for path in paths:
                archive.add(path, path.name)
    sys.exit(not all(outcome["passed"] for outcome in outcomes))


if __name__ == "__main__":
    main()
