"""`peakline.record()`, in interpreters that the launcher did and did not start."""

import signal
import sys
import time
import zipfile

import pytest

import peakline
from support.harness import (
    AMPLE_TIME,
    MIB,
    PEAKLINE,
    PYTHON_PRELUDE,
    ROOT,
    interpreter_name,
    interpreters,
)
from support.jax_fixtures import VERSIONS, python_with
from support.torch_fixtures import torch_settings

PRELUDE = """\
import os, sys, threading, time, peakline
MIB = 1 << 20

def held(run, space="host"):
    return sorted(row.bytes // MIB for row in run.space(space).at_peak if row.bytes >= MIB)
"""


@pytest.fixture(params=["alone", "launched"])
def both(request, harness, alone):
    def run(source, python=sys.executable, **options):
        if request.param == "alone":
            return alone(PRELUDE + source, python, **options)
        return harness.profile(
            python, harness.write("program.py", PRELUDE + source), **options
        ).result

    return run


@pytest.mark.parametrize("python", interpreters(), ids=interpreter_name)
def test_a_block_has_its_own_memory_and_time_in_any_interpreter(harness, alone, python):
    source = """
before = bytes(64 * MIB)
for size in (8, 4):
    with peakline.record() as run:
        block = bytes(size * MIB)  # @block
        del before
        end = time.thread_time() + 0.2
        while (left := end - time.thread_time()) > 0:
            until = time.monotonic() + left
            while time.monotonic() < until: sum(range(1000))  # @spin
        time.sleep(0.2)  # @sleep
    before = bytes(32 * MIB)
    lines = {line.line: line for line in run.lines}
    print(held(run), run.space("host").at_peak[0].line, run.complete)
    assert 0.12 < lines[int(sys.argv[1])].cpu_s < 0.28, run.text(all=True)
    assert 0.12 < lines[int(sys.argv[2])].wait_s, run.text(all=True)
"""
    script = harness.write("program.py", PRELUDE + source)
    (wheel,) = (ROOT / "build" / "wheel").glob("*.whl")
    packages = harness.folder / "prefix" / "lib" / "python3" / "site-packages"
    zipfile.ZipFile(wheel).extractall(packages)
    for part in ("bin", "lib/peakline"):
        (harness.folder / "prefix" / part).symlink_to(PEAKLINE.parents[1] / part)
    marks = harness.lines["spin"], harness.lines["sleep"]
    result = harness.execute(python, script, *marks, env={"PYTHONPATH": str(packages)})
    line = harness.lines["block"]
    assert (result.stdout, result.stderr) == (f"[8] {line} True\n[4] {line} True\n", "")


def test_nesting_threads_exceptions_and_reading_too_early(both):
    result = both("""
def attempt(action):
    try:
        action()
    except peakline.PeaklineError as error:
        print(str(error).split(":")[0])

go, done, kept = threading.Event(), threading.Event(), []
def older():
    go.wait()
    kept.append(bytes(2 * MIB))
    done.set()
threading.Thread(target=older).start()

with peakline.record() as outer:
    first = bytes(8 * MIB)
    try:
        with peakline.record() as inner:
            second = bytes(4 * MIB)
            raise KeyError
    except KeyError:
        print(held(inner), "until an exception" in inner.text())
    attempt(lambda: outer.spaces)
    go.set()
    done.wait()
print(held(outer))
attempt(outer.__enter__)
attempt(peakline.record(outer.folder).__enter__)
""")
    *lines, used = result.stdout.splitlines()
    assert lines == [
        "[4] True",
        "the recording has not ended",
        "[2, 4, 8]",
        "a recording serves once",
    ]
    assert used.endswith("is already in use")


def test_a_forked_child_is_in_its_parents_recording_and_may_have_its_own(both):
    result = both("""
with peakline.record() as run:
    child = os.fork()
    block = bytes((8 if child else 4) * MIB)
    if child:
        assert os.waitpid(child, 0)[1] == 0
if child:
    print(sorted(s.at_peak[0].bytes // MIB for s in run.spaces if s.at_peak)[-2:])
    sys.exit()
try:
    run.spaces
except peakline.PeaklineError as error:
    print("forked" in str(error))
with peakline.record() as own:
    small = bytes(2 * MIB)
print(held(own), flush=True)
os._exit(0)
""")
    assert result.stdout == "True\n[2]\n[4, 8]\n"


def test_many_recordings_leave_no_process_file_descriptor_or_timer(harness, alone):
    source = """
def state():
    timers = open("/proc/self/timers").read() if os.path.exists("/proc/self/timers") else ""
    return len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task")), timers

def churn():
    while not stop.is_set():
        [bytes(200_000) for _ in range(10)]

before, stop = state(), threading.Event()
thread = threading.Thread(target=churn)
thread.start()
for _ in range(25):
    with peakline.record() as run:
        block = bytes(16 * MIB)
    assert 16 in held(run)
stop.set()
thread.join()
time.sleep(0.1)
assert state() == before
"""
    (harness.folder / "tmp").mkdir()
    alone(PRELUDE + source, env={"TMPDIR": str(harness.folder / "tmp")})
    assert not list((harness.folder / "tmp").iterdir())


def test_a_kill_leaves_the_run_in_the_folder_that_was_named(harness):
    source = (
        "with peakline.record('kept'):\n    block = bytes(8 * MIB)\n    os.kill(os.getpid(), 9)"
    )
    result = harness.execute(sys.executable, harness.write("program.py", PRELUDE + source))
    assert result.returncode == -signal.SIGKILL
    deadline = time.monotonic() + 20
    while any(path.is_dir() for path in (harness.folder / "kept").iterdir()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    run = peakline.load(harness.folder / "kept")
    assert (run.space("host").peak_bytes // MIB, run.complete) == (8, False)


def test_load_gives_the_jsons_figures_as_objects(harness):
    report = harness.profile(harness.compile(ROOT / "examples" / "solver.c"))
    run = peakline.load(report.folder)
    assert run.json == dict(report)
    assert (run.space("opencl:0").peak_bytes, run.plan[-1].peak_bytes_after) == (24 * MIB, 12 * MIB)
    (finding,) = run.plan[0].findings
    assert (finding.pattern, finding.name) == ("unused_allocation", "history")
    assert str(finding.change_at).endswith("solver.c:19")
    assert [line.device_s for line in run.lines] == [row["device_s"] for row in report["lines"]]
    with pytest.raises(KeyError, match="it has: host, opencl:0"):
        run.space("cuda:0")
    with pytest.raises(peakline.PeaklineError, match="missing"):
        peakline.load(harness.folder / "missing")


def test_torch_that_was_imported_before(both, torch_cache):
    source = """
import torch
weights = torch.ones(16 * MIB // 4)
for _ in range(2):
    with peakline.record() as run:
        def work():
            scaled = weights * 2
            assert peakline.label(scaled, "scaled up")
            total = scaled.sum()
            large = torch.ones(32 * MIB // 4)
            return total + large.sum()
        work()
    space = run.space("torch:cpu")
    print(held(run, "torch:cpu"), [row.label for row in space.at_peak][:2])
    print([finding.advice.split(": ")[-1] for step in run.plan for finding in step.findings])
"""
    result = both(source, env=torch_settings(torch_cache) | AMPLE_TIME)
    assert result.stdout == "[16, 32] [None, 'scaled up']\n['del scaled.']\n" * 2


@pytest.mark.parametrize("version", VERSIONS)
def test_a_jax_function_that_was_warmed_up_before_has_its_scratch_and_is_not_traced_again(
    both, version
):
    source = """
import jax, jax.numpy as jnp
traces = []

@jax.jit
def work(a):
    traces.append(1)
    return jnp.tanh(a @ a) @ a + jnp.sort(a)

a = jnp.ones((1024, 1024))
work(a), work(a)
for _ in range(2):
    with peakline.record() as run:
        result = work(a)
        assert peakline.label(result, "answer")
        work(a)
    space = run.space("jax:cpu:0")
    print(len(traces), space.peak_bytes, [row.bytes for row in space.at_peak if row.label])
print(work.lower(a).compile().memory_analysis().temp_size_in_bytes)
"""
    *lines, scratch = both(source, python_with(version)).stdout.splitlines()
    assert lines == [f"1 {8 * MIB + int(scratch)} [{4 * MIB}]"] * 2
    assert int(scratch) >= 4 * MIB


POOL = f"""{PYTHON_PRELUDE}
import pyopencl.tools
pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))
(cla.zeros(queue, MIB, np.float32, allocator=pool) + 1).get()
with peakline.record() as run:
    field = cla.zeros(queue, MIB, np.float32, allocator=pool)
    fresh = cla.zeros(queue, 2 * MIB, np.float32, allocator=pool)
    peakline.label(fresh, "wider")
print([(row.bytes // MIB, row.label) for row in run.space("pyopencl:0").at_peak], run.complete)
print(*run.notes)
"""


def test_pyopencls_older_blocks_are_counted_and_its_older_queue_is_named(alone):
    figures, notes = alone(PRELUDE + POOL).stdout.splitlines()
    assert figures == "[(8, 'wider'), (4, None)] True"
    assert "queue was made before the recording" in notes


def test_under_the_launcher_a_pools_older_blocks_are_said_to_be_missing(harness):
    report = harness.profile(sys.executable, harness.write("program.py", PRELUDE + POOL))
    figures, notes = report.result.stdout.splitlines()
    assert figures == "[(8, 'wider')] False"
    assert "call free_held() first" in notes


def test_an_opencl_program_that_is_wholly_in_the_block_gets_its_plan(alone):
    source = f"""
import runpy
main = runpy.run_path({str(ROOT / "examples" / "stencil.py")!r})["main"]
with peakline.record() as run:
    main()
print(run.space("pyopencl:0").peak_bytes // MIB, run.plan[-1].peak_bytes_after // MIB)
"""
    assert alone(PRELUDE + source).stdout.splitlines()[-1] == "32 12"


def test_what_cannot_be_hooked_is_named(alone, stand_ins):
    source = f"""
import ctypes, subprocess
ctypes.CDLL({str(stand_ins / "driver" / "libcuda.so.1")!r}).cuInit(0)
with peakline.record() as run:
    subprocess.run(["true"])
print(*run.notes)
"""
    notes = alone(PRELUDE + source).stdout
    assert "CUDA's driver can be followed only from the program's start" in notes
    assert "Programs that were started during the recording are not in it" in notes


def test_children_that_another_thread_forks_meanwhile_are_not_waited_for(alone):
    source = """
import warnings
warnings.simplefilter("ignore")
reading, writing = os.pipe()
stop = threading.Event()

def fork():
    for _ in range(150):
        if not os.fork():
            os.close(writing)
            os._exit(len(os.read(reading, 1)))  # It lives until its parent has ended.
        if stop.wait(0.002):
            break

thread = threading.Thread(target=fork)
thread.start()
for _ in range(5):
    with peakline.record() as run:
        block = bytes(8 * MIB)
    print(8 in held(run))
stop.set()
"""
    assert alone(PRELUDE + source, timeout=60).stdout == "True\n" * 5


def test_tracemalloc_across_a_recordings_edges_changes_no_later_figure(alone):
    source = """
import tracemalloc
def measure():
    with peakline.record() as run:
        rows = [(i, -i) for i in range(300_000)]
    return run.space("host").peak_bytes
first = measure()
with peakline.record():
    tracemalloc.start()
tracemalloc.stop()
second = measure()
tracemalloc.start()
with peakline.record():
    tracemalloc.stop()
print(second / first, measure() / first)
"""
    ratios = map(float, alone(PRELUDE + source).stdout.split())
    assert list(ratios) == pytest.approx([1, 1], abs=0.35)


def test_an_interrupt_as_a_recording_starts_ends_it(alone):
    source = """
from peakline import _recording, _session
def interrupt():
    raise KeyboardInterrupt
_recording.Span = interrupt
try:
    peakline.record().__enter__()
except KeyboardInterrupt:
    print(_session.folder())
"""
    assert alone(PRELUDE + source).stdout == "None\n"


def test_a_graph_that_outlasts_the_block_is_not_called_unused(alone, torch_cache):
    source = """
import torch
model = torch.nn.Sequential(torch.nn.Linear(512, 2048), torch.nn.Tanh(), torch.nn.Linear(2048, 1))
x = torch.ones(512, 512)
for keeps in (True, False):
    with peakline.record() as run:
        for _ in range(8):
            loss = model(x).mean()
        loss = loss if keeps else None
    print("unused_graph" in [finding.pattern for finding in run.findings])
"""
    assert alone(PRELUDE + source, env=torch_settings(torch_cache)).stdout == "False\nTrue\n"
