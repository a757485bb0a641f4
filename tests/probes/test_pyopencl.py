"""PyOpenCL's arrays and pools, as the space pyopencl:0."""

import json
import sys
import sysconfig

import pytest

from support.harness import KIB, MIB, PYTHON_PRELUDE
from support.pyopencl_fixtures import POOLS, arrays_of, pooled, rows_by_line

CHECKS = 8
MARKER = 64 * MIB

# A buffer that is larger than any before marks each moment at which the pool is asked.
CHURN = f"""
    import json, random
    random.seed(1)
    kept, figures, most = [], [], 0
    for check in range({CHECKS}):
        for _ in range(25):
            size = random.choice([1, 1000, 1020, 5000, 70000])
            choice = random.randrange(7)
            if choice == 0:
                kept.append(pool(size=np.int64(size)))
            elif choice < 3:
                kept.append(cla.empty(queue, size, np.int16, allocator=pool))
            elif choice == 3 and kept and isinstance(kept[-1], cla.Array):
                kept.insert(0, kept[-1][:1])
            elif choice == 4 and kept and not isinstance(kept[-1], cla.Array):
                kept.pop().release()
            elif kept:
                del kept[random.randrange(len(kept))]
            most = max(most, pool.active_bytes)
        if check == 3:
            pool.free_held()
        if check == 6:
            pool.stop_holding()
        cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, {MARKER} + check)
        figures.append([pool.active_bytes, pool.managed_bytes, pool.active_blocks])
    print(json.dumps([most, figures]))
"""


@pytest.mark.parametrize("pool", POOLS)
def test_live_and_reserved_bytes_are_the_pools_own_at_every_check(harness, pool):
    report = pooled(harness, CHURN, pool)
    most, figures = json.loads(report.result.stdout)
    assert arrays_of(report)["peak_bytes"] == most
    assert any(active < managed * 0.9 for active, managed, _ in figures)
    for check, expected in enumerate(figures):
        moment = harness.report(report.folder, "--min-size", MARKER + check).space["most_large_s"]
        space = arrays_of(harness.report(report.folder, "--at", f"{moment:.9f}"))
        parts = space["at_pool"]
        reserved = parts["live_bytes"] + parts["cached_bytes"] + parts["fragmented_bytes"]
        assert [space["at_bytes"], reserved, space["at_count"]] == expected
        assert (parts["live_bytes"], parts["reserved_bytes"]) == tuple(expected[:2])


@pytest.mark.parametrize("pool", ["immediate", "svm", None])
def test_each_array_has_its_shape_dtype_line_and_holder_and_views_count_once(harness, pool):
    body = """
        class Grid:
            pass
        def main():
            grid = Grid()
            grid.cells = cla.empty(queue, (np.int64(512), 1024), "f8", allocator=pool) # @cells
            whole = cla.empty(queue, (2, 3, 1000), np.complex64, allocator=pool) # @viewed
            rows = {"second": whole[1]}
            flat = whole.ravel()
            del whole, flat
            history = []
            for _ in range(3):
                history.append(cla.empty(queue, MIB, np.uint8, allocator=pool)) # @history
            points = cla.empty(queue, 10, cl.cltypes.float4, allocator=pool) # @points
            points.get()
            grid.cells.get()
        main()
    """
    report = pooled(harness, body, pool)
    space = arrays_of(report)
    rows = rows_by_line(report, space["at_peak"])
    described = {
        mark: (row["count"], row["bytes"], part["dtype"], part["shape"], row["held_by"])
        for mark, row in rows.items()
        for part in row["tensors"]
    }
    assert described == {
        "cells": (1, 4 * MIB, "float64", [512, 1024], "grid.cells"),
        "viewed": (1, 48000, "complex64", [2, 3, 1000], 'rows["second"]'),
        "history": (3, 3 * MIB, "uint8", [MIB], "history[0]"),
        "points": (1, 160, "void128", [10], "points"),
    }
    assert (space["peak_count"], space["most_large_count"]) == (6, 4)
    screen = report.result.stderr
    assert screen.count("float64[512, 1024]") == 1
    assert "6 arrays alive; at most 4 of 1.0 MiB or more at once" in " ".join(screen.split())


def test_a_released_buffer_does_not_hold_the_array_that_gets_its_handle(harness):
    report = harness.pyopencl("""
        stale = []
        for _ in range(20):
            stale.append(cla.empty(queue, 256, np.float32))
            stale[-1].base_data.release()
        fresh = cla.empty(queue, 512, np.float32)
        fresh.get()
        print(fresh.data.int_ptr in [old.data.int_ptr for old in stale])
    """)
    if report.result.stdout != "True\n":
        pytest.skip("the driver gave out a new handle")
    assert [row["held_by"] for row in arrays_of(report)["at_peak"]] == ["fresh"]


UNUSUAL = """
    import gc, os, threading, traceback
    from pyopencl.tools import ImmediateAllocator, MemoryPool

    class Counting(MemoryPool):
        def __call__(self, size):
            print("asked for", size)
            return super().__call__(size)

    class Size:
        def __index__(self):
            print("converted")
            return 1000

    def attempt(function, *arguments):
        try:
            print(type(function(*arguments)).__name__)
        except Exception as error:
            print(type(error).__name__, len(traceback.extract_tb(error.__traceback__)))

    def fail_while_holding():
        return [pool(100), 1 / 0]

    pool = Counting(ImmediateAllocator(queue))
    kept = cla.empty(queue, (3, 1000), np.int8, allocator=pool) # @kept
    block = pool.allocate(Size()) # @block
    for size in (0, -1, "large", 1 << 50):
        attempt(pool.allocate, size)
    attempt(pool.allocate)
    attempt(MemoryPool.allocate, None, 1)
    attempt(fail_while_holding)
    twice = pool.allocate(10)
    attempt(twice.release)
    attempt(twice.release)
    cycle = pool.allocate(10)
    cycle.itself = cycle
    del cycle
    gc.collect()
    threads = [
        threading.Thread(target=lambda: [pool.allocate(1).release() for _ in range(500)])
        for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    print(pool.active_bytes, flush=True)
    os._exit(0)
"""


def test_a_pool_that_is_used_in_unusual_ways_behaves_as_it_does_alone(harness):
    report = harness.pyopencl(UNUSUAL)
    assert report.result.stdout == harness.execute(sys.executable, "program.py").stdout
    space = arrays_of(harness.report(report.folder, "--at", "exit"))
    assert space["at_bytes"] == int(report.result.stdout.split()[-1]) == 4000
    assert [part["shape"] for row in space["at"] for part in row["tensors"]] == [[3, 1000], None]
    (failure,) = report["failures"]
    assert (failure["space"], failure["alive_bytes"]) == ("pyopencl:0", 4000)


def test_a_child_that_is_forked_after_the_import_has_its_own_arrays(harness):
    imports, setup = PYTHON_PRELUDE.split("\n\n")
    text = f"{imports}\nimport os\nif os.fork():\n    os.wait()\n    os._exit(0)\n{setup}"
    text += f"pool = {POOLS['immediate']}\na = cla.empty(queue, 256, np.float32, allocator=pool)"
    report = harness.profile(sys.executable, harness.write("program.py", text))
    assert arrays_of(report)["peak_bytes"] == KIB


def test_pyopencl_is_not_imported_for_the_program(harness):
    text = "import sys, numpy; print([name for name in sys.modules if 'opencl' in name])"
    report = harness.profile(sys.executable, "-c", text)
    assert (report.result.stdout, report.notes.count("OpenCL")) == ("[]\n", 0)


def test_a_version_that_is_not_understood_gets_a_note_and_runs_as_it_does_alone(harness):
    source = harness.write(
        "_cl.c",
        """
        #include <Python.h>
        static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "pyopencl._cl"};
        PyMODINIT_FUNC PyInit__cl(void) { return PyModuleDef_Init(&definition); }
        """,
    )
    flags = ["-shared", "-fPIC", f"-I{sysconfig.get_path('include')}"]
    harness.write("pyopencl/__init__.py", "from . import _cl")
    harness.compile(source, *flags, libraries=()).rename(harness.folder / "pyopencl" / "_cl.so")
    report = harness.profile(
        sys.executable, harness.write("program.py", "import pyopencl\nprint('ran')")
    )
    assert report.result.stdout == "ran\n"
    assert "This version of PyOpenCL is not understood" in report.notes
