"""What only a GPU can settle. A check returns what it measured, if anything, or raises."""

import csv
import functools
import json
import os
import re
import shutil
import sys
import time
from pathlib import Path

from gpu.machine import wheel_library

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parents[1] / "examples" / "cuda"
QUESTIONS = HERE / "questions.cu"
MIB = 1 << 20
FIELD = 4 * MIB
MOST_OVERHEAD = 1.05
MOST_ADDED_TO_A_LAUNCH_S = 10e-6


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


def solver_with(machine, *flags):
    program = machine.build(EXAMPLES / "solver.cu", *flags)
    report = machine.native(program)
    same("output", report["output"], machine.run(program))
    same("peak", report["cuda:0"]["peak_bytes"], 6 * FIELD)
    same("planned peak", report["cuda:0"]["planned_peak_bytes"], 3 * FIELD)
    same("unused", named(report, "unused_allocation"), ["history"])
    return report


def static_runtime(machine):
    """The driver's callbacks fire beneath a static runtime, and the plan comes true."""
    report = solver_with(machine)
    mended = machine.profile(machine.build(EXAMPLES / "solver_mended.cu"))
    same("mended peak", mended["cuda:0"]["peak_bytes"], report["cuda:0"]["planned_peak_bytes"])
    same("mended output", mended["output"], report["output"])


def shared_runtime(machine):
    """They fire beneath a shared runtime too."""
    solver_with(machine, "-cudart=shared")


def per_thread_streams(machine):
    """The solver's figures are the same with a default stream for each thread."""
    lacks(solver_with(machine, "-default-stream=per-thread"), "no device time")


def correlation(machine):
    """Each kernel's time finds its launch, although no API activity is enabled."""
    report = machine.profile(machine.build(EXAMPLES / "solver.cu"))
    lacks(report, "no device time", "did not say which calls")
    same("timed launches", sum(n["operations"] for n in kernel_lines(report) if n["device_s"]), 41)
    same("their files", {Path(line["file"]).name for line in kernel_lines(report)}, {"solver.cu"})


def arguments(machine):
    """The driver describes a kernel's parameters from within a callback."""
    report = machine.native(machine.build(QUESTIONS), "arguments")
    lacks(report, "taken to use every object")
    same("unused", named(report, "unused_allocation"), ["spare"])


def pointers(machine):
    """Uploads of a table and of a symbol arrive as the driver's copies."""
    report = machine.native(machine.build(QUESTIONS), "pointers")
    same("unused", named(report, "unused_allocation"), [])
    has_note(report, "2 objects that are reached through pointers")


def kinds(machine):
    """Pitched, managed, stream-ordered, array and pinned memory are all heard of."""
    report = machine.native(machine.build(QUESTIONS), "kinds")
    same("peak", report["cuda:0"]["peak_bytes"], 15 * MIB)
    same("pinned peak", report["cuda:pinned"]["peak_bytes"], 16 * MIB)
    same("leaks", named(report, "memory_leak"), [])


def graph(machine):
    """A replayed graph runs unharmed, and its kernels carry the launch's correlation id."""
    report = machine.native(machine.build(EXAMPLES / "graph.cu"))
    same("output", report["output"], machine.run(machine.build(EXAMPLES / "graph.cu")))
    same(
        "timed", [(n["operations"], n["device_s"] > 0) for n in kernel_lines(report)], [(20, True)]
    )
    same("findings", [finding["name"] for finding in report["findings"]], ["spare"])


def graph_memory(machine):
    """A captured allocation is counted once at a time, when the graph runs."""
    report = machine.native(machine.build(QUESTIONS), "graph_memory")
    same("peak", report["cuda:0"]["peak_bytes"], 4 * MIB)


def streams(machine):
    """Two streams are ordered by their event, and NVTX ranges are steps."""
    report = machine.native(machine.build(EXAMPLES / "streams.cu"))
    same("output", report["output"], machine.run(machine.build(EXAMPLES / "streams.cu")))
    same("planned peak", report["cuda:0"]["planned_peak_bytes"], 3 * FIELD)
    same("steps", sorted(step["name"] for step in report["steps"]), ["sharpen", "smooth"])


def tensor_map(machine):
    """What a tensor map describes has escaped."""
    report = machine.native(machine.build(QUESTIONS), "tensor_map")
    if report["output"] != "0\n":
        return "this GPU has no tensor maps"
    has_note(report, "a tensor map")
    return None


def with_library(machine, question, name):
    library = wheel_library(name) or name
    report = machine.profile(machine.build(QUESTIONS), question, QUESTION_LIBRARY=str(library))
    same("unused", named(report, "unused_allocation"), ["spare"])
    same("steps", report["steps"], [])
    return report


def cublas(machine):
    """The operands of a matrix product from C count as used, and still get advice."""
    report = with_library(machine, "cublas", "libcublas.so.13")
    lacks(report, "a tensor map", "taken to use every object")
    assert "left" in named(report, "late_deallocation"), "no advice for an operand"


def nccl(machine):
    """A communicator takes no advice away from the program's own kernels."""
    with_library(machine, "nccl", "libnccl.so.2")


def full_queue(machine):
    """A loop that is far ahead of the GPU is seen to wait in its launches."""
    report = machine.profile(machine.build(QUESTIONS), "full_queue")
    own = float(report["output"])
    line = max(kernel_lines(report), key=lambda line: line["operations"])
    result = f"of {own:.3f} s, {line['hidden_wait_s']:.3f} s wait and {line['cpu_s']:.3f} s CPU"
    assert own / 2 < line["hidden_wait_s"] < own * 1.1 and line["cpu_s"] < own / 2, result
    return result


def launch_overhead(machine):
    """Peakline adds at most 10 µs to the launch of a kernel that does nothing."""
    command = [machine.build(QUESTIONS), "launches"]
    before, report = float(machine.run(*command)), machine.profile(*command)
    after = float(report["output"])
    result = f"{before * 1e6:.2f} µs, then {after * 1e6:.2f} µs"
    assert after - before <= MOST_ADDED_TO_A_LAUNCH_S, result
    lacks(report, "no device time")
    return result


def fork(machine):
    """A forked child exits as it would, and its parent goes on being timed."""
    report = machine.profile(machine.build(QUESTIONS), "forks")
    same("the child's status", report["output"], f"{7 << 8}\n")
    lacks(report, "no device time")


def free_waits(machine):
    """The hidden wait in cudaFree is what the program itself measures."""
    report = machine.profile(machine.build(QUESTIONS), "free_waits")
    own, found = float(report["output"]), max(line["hidden_wait_s"] for line in report["lines"])
    assert abs(found - own) < 0.01 + own / 10, f"{found} s, and the program measured {own} s"
    return f"cudaFree held the host up for {own:.3f} s"


def nvml(machine):
    """NVML knows the device by the probe's UUID, and sees the same rise of 1 GiB."""
    report = machine.profile(machine.build(QUESTIONS), "holds")
    (device,) = report["devices"]
    own = [row for row in device["timeline"] if row["pid"] is not None and row["used_bytes"]]
    rows = own or [row for row in device["timeline"] if row["pid"] is None]
    before = [row["used_bytes"] for row in rows if row["time_s"] < report["cuda:0"]["peak_s"] - 0.2]
    rise = max(row["used_bytes"] for row in rows) - before[-1]
    same("peak", report["cuda:0"]["peak_bytes"], 1024 * MIB)
    assert abs(rise - 1024 * MIB) <= 8 * MIB, f"NVML saw a rise of {rise} bytes"
    return f"{device['id']}, by {'its pid' if own else 'the whole device, since pids are foreign'}"


def sanitizer(machine):
    """Under compute-sanitizer the program runs, and a note says why nothing was recorded."""
    program = machine.build(QUESTIONS)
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
    """Returns a copy of a script that follows the plan. The machine may lack `patch`."""
    assert any(step["space"] == space for step in report["plan"]), f"{space} has no plan"
    old, new, done = source.read_text().splitlines(keepends=True), [], 0
    for hunk in re.split(r"^@@ -", report["patch"], flags=re.MULTILINE)[1:]:
        head, *lines = hunk.splitlines(keepends=True)
        start = int(re.match(r"\d+", head)[0]) - 1
        before = [line[1:] for line in lines if line[0] in " -"]
        same("the patched lines", old[start : start + len(before)], before)
        new += old[done:start] + [line[1:] for line in lines if line[0] in " +"]
        done = start + len(before)
    copy = machine.work / f"mended_{source.name}"
    copy.write_text("".join(new + old[done:]))
    return copy


def cupy(machine):
    """cupy:0 has the peak of CuPy's own counter, and the plan comes true."""
    script = own_copy(machine, EXAMPLES / "spectrum_cupy.py")
    counted = machine.profile(sys.executable, HERE / "cupy_counter.py", script)
    agrees_with_counter(counted, "cupy:0")
    report = machine.profile(sys.executable, script)
    mended = machine.profile(sys.executable, mend(machine, script, report, "cupy:0"))
    same("mended output", mended["output"], machine.run(sys.executable, script))
    same("mended peak", mended["cupy:0"]["peak_bytes"], report["cupy:0"]["planned_peak_bytes"])


def training(machine, form):
    machine.allow_for("the PyTorch shim", 90)
    return [sys.executable, own_copy(machine, HERE / "transformer.py"), form]


@functools.cache
def transformer(machine, form, **variables):
    return machine.profile(*training(machine, form), **variables)


def plan_comes_true(machine, report, form):
    script = mend(machine, machine.work / "transformer.py", report, "torch:cuda:0")
    found = machine.profile(sys.executable, script, form)["torch:cuda:0"]["peak_bytes"]
    planned = report["torch:cuda:0"]["planned_peak_bytes"]
    # The allocator rounds a block up by what is left of its segment, which the edit changes.
    assert abs(found - planned) <= planned / 100, f"planned {planned}, and got {found}"


def torch(machine):
    """torch:cuda:0 has the peak of torch's own counter, and the plan comes true."""
    report = transformer(machine, "plain")
    agrees_with_counter(report, "torch:cuda:0")
    same("findings for segments", [f for f in report["findings"] if f["space"] == "cuda:0"], [])
    assert all(line["file"] for line in kernel_lines(report)), "some kernels have no line"
    same("steps", report["steps"], [])
    plan_comes_true(machine, report, "plain")


def slowdown(machine, form):
    before = figures_of(machine.run(*training(machine, form)))
    after = figures_of(transformer(machine, form)["output"])
    assert abs(after["loss"] - before["loss"]) <= before["loss"] / 100, "the loss changed"
    ratio = after["step_s"] / before["step_s"]
    times = f"{before['step_s'] * 1e3:.2f} ms, then {after['step_s'] * 1e3:.2f} ms"
    return ratio, f"{ratio:.3f}× ({times})"


def overhead(machine):
    """A transformer's training step takes at most 1.05 times as long, and gives the same loss."""
    ratio, result = slowdown(machine, "plain")
    assert ratio <= MOST_OVERHEAD, result
    return result


def small_overhead(machine):
    """The same is measured for a model so small that its cost is launches."""
    return slowdown(machine, "small")[1]


def torch_profiler(machine):
    """torch.profiler sees as many kernels as it does alone, because Peakline gives CUPTI up."""
    alone = figures_of(machine.run(*training(machine, "profiled")))["kernels"]
    report = transformer(machine, "profiled")
    assert alone > 0, "torch.profiler sees no kernels by itself"
    same("kernels", figures_of(report["output"])["kernels"], alone)
    has_note(report, "gave CUPTI up")


def expandable_segments(machine):
    """The peaks hold with torch's segments in virtual memory."""
    report = transformer(machine, "plain", PYTORCH_CUDA_ALLOC_CONF="expandable_segments:True")
    agrees_with_counter(report, "torch:cuda:0")


def async_allocator(machine):
    """With torch's cudaMallocAsync back end, torch:cuda:0 has the tensors."""
    report = transformer(machine, "plain", PYTORCH_CUDA_ALLOC_CONF="backend:cudaMallocAsync")
    own, found = figures_of(report["output"])["allocated"], report["torch:cuda:0"]["peak_bytes"]
    assert abs(found - own) <= own / 50, f"torch:cuda:0 {found}, and torch counted {own}"


def compiled(machine):
    """The peak holds under torch.compile, its fused kernels are timed, and the plan comes true."""
    machine.run(*training(machine, "compiled"))  # So that both of the next runs find its caches.
    report = transformer(machine, "compiled")
    names = [name for line in kernel_lines(report) if line["device_s"] for name in line["kernels"]]
    assert any(name.startswith("triton") for name in names), f"no fused kernel among {names}"
    peak, own = report["torch:cuda:0"]["peak_bytes"], figures_of(report["output"])["allocated"]
    # The compiler resets torch's counter while it tunes.
    assert peak >= own, f"peak {peak}, and torch counted {own}"
    plan_comes_true(machine, report, "compiled")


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
    same("steps", report["steps"], [])
    mended = machine.profile(python, mend(machine, script, report, name), **variables)
    same("mended output", mended["output"], machine.run(python, script, **variables))
    planned, found = report[name]["planned_peak_bytes"], mended[name]["peak_bytes"]
    assert abs(found - planned) <= planned / 20, f"planned {planned}, and got {found}"


def jax_lines(machine):
    """The time of JAX's kernels and transfers goes to the lines that asked for them."""
    python = os.environ.get("JAX_PYTHON", sys.executable)
    report = machine.profile(python, own_copy(machine, HERE / "jax_lines.py"))
    text = (HERE / "jax_lines.py").read_text().splitlines()
    at = {text[n["line"] - 1].partition("# ")[2]: n for n in report["lines"] if n["file"]}
    total = sum(line["device_s"] or 0 for line in report["lines"])
    lineless = sum(line["device_s"] or 0 for line in report["lines"] if not line["file"])
    assert lineless < total / 20, f"{lineless} s of {total} s have no line"
    assert at["upload"]["transfer_bytes"] >= 64 * MIB, at["upload"]
    assert at["call"]["device_s"] > 0, at["call"]
    assert at["wait"]["waits"]["device"] > 0, at["wait"]


def jax_profiler(machine):
    """JAX's own profiler, which finds CUPTI with dlsym, is given it."""
    python = os.environ.get("JAX_PYTHON", sys.executable)
    has_note(machine.profile(python, HERE / "jax_lines.py", "profile"), "gave CUPTI up")


def touched_by(machine, kernel, *command):
    """Returns the reads of a kernel in deep mode, and the report."""
    machine.allow_for("the patch", 60)
    report = machine.profile("--deep", *command)
    words = ["export", "--format", "csv", "--table", "touches", "-o", "-", report["folder"]]
    rows = csv.DictReader(machine.run(machine.peakline, *words).splitlines())
    return [row for row in rows if kernel in row["kernel"] and row["mode"] == "read"], report


def deep(machine):
    """Deep mode finds a strided kernel's bytes, and its slowdown is measured beside memcheck's."""
    program = machine.build(HERE / "deep.cu")
    (row,), report = touched_by(machine, "strided", program)
    same("output", report["output"], machine.run(program))
    same("spaces", {space["name"] for space in report["spaces"]} - {"host"}, {"cuda:0"})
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


def deep_tensors(machine):
    """Deep mode finds the part of a tensor in torch's pool that a kernel reads."""
    machine.allow_for("the PyTorch shim", 90)
    source = "import torch; print(torch.ones(8192, device='cuda')[:2048].neg().sum().item())"
    (row,), report = touched_by(machine, "neg", sys.executable, "-c", source)
    same("output", report["output"], "-2048.0\n")
    same("reads", (row["offset"], row["bytes"]), ("0", "8192"))


def deep_tma(machine):
    """Deep mode never calls untouched what a kernel read by a bulk copy of the TMA."""
    machine.allow_for("the patch", 60)
    report = machine.profile("--deep", machine.build(QUESTIONS), "bulk_copy")
    found = named(report, "unused_allocation") + named(report, "overallocation")
    assert "source" not in found, "it is called untouched"
    return "skipped" if any("TMA" in note for note in report["notes"]) else "observed"


# With their limits in seconds. The most valuable come first, and those that may hang come last.
CHECKS = {
    static_runtime: 60,
    torch: 60,
    arguments: 60,
    correlation: 30,
    launch_overhead: 40,
    overhead: 60,
    torch_profiler: 60,
    jax: 90,
    cupy: 60,
    full_queue: 30,
    cublas: 40,
    kinds: 30,
    pointers: 30,
    graph: 40,
    graph_memory: 30,
    streams: 40,
    free_waits: 30,
    nvml: 30,
    small_overhead: 60,
    jax_lines: 40,
    deep: 60,
    compiled: 150,
    async_allocator: 40,
    expandable_segments: 40,
    shared_runtime: 40,
    per_thread_streams: 40,
    tensor_map: 30,
    deep_tma: 60,
    deep_tensors: 60,
    jax_profiler: 40,
    nccl: 40,
    sanitizer: 30,
    fork: 30,
}
