"""Memory that libraries allocate for themselves, and the work of their threads."""

import ctypes.util
import re
import sys
import textwrap

import pytest

from support.harness import AMPLE_TIME, MIB, PROGRAMS, Harness, interpreter_name, interpreters

# A buffer is wrong by at most a granule at each end, and a sample of Python's objects may join it.
EDGES = MIB

# On a crowded machine, the pages of a brief call can go to a neighbouring line.
pytestmark = pytest.mark.alone

PRELUDE = """\
import ctypes, mmap, os, threading, time
lib = ctypes.CDLL({library!r})
lib.reserve.restype = lib.move.restype = lib.allocate_in_pool.restype = ctypes.c_void_p
for call in (lib.fill, lib.fill_in_pool, lib.fill_in_background, lib.advise, lib.advise_unseen):
    call.argtypes = ctypes.c_void_p, ctypes.c_long, ctypes.c_long, ctypes.c_int
for call in (lib.open_up, lib.unmap, lib.move):
    call.argtypes = ctypes.c_void_p, ctypes.c_long, ctypes.c_long
NONE, WRITABLE, NORESERVE, STACK, DONTNEED, FREE = 0, 3, 0x4000, 0x20000, 4, 8
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    builder = Harness(tmp_path_factory.mktemp("bundled"))
    return builder.compile(
        PROGRAMS / "bundled_allocator.c", "-D_GNU_SOURCE", "-shared", "-fPIC", libraries=()
    )


@pytest.fixture
def ample_time(harness):
    """Pages of a brief call go to its own line only if a scan can be afforded right after it."""
    harness.environment |= AMPLE_TIME


def write(harness, library, text, name="program.py"):
    return harness.write(name, PRELUDE.format(library=str(library)) + textwrap.dedent(text))


def profile(harness, library, text, interpreter=sys.executable, **options):
    return harness.profile(interpreter, write(harness, library, text), **options)


def figure(report, mark, key):
    return sum(row[key] or 0 for row in report["lines"] if row["line"] == report.lines[mark])


def about(mebibytes):
    return pytest.approx(mebibytes * MIB, abs=EDGES)


def largest(report):
    return report.host["at_peak"][0]["stack"][0]["line"]


@pytest.mark.usefixtures("ample_time")
def test_every_kind_of_reservation_counts_by_the_pages_that_each_line_touches(harness, library):
    text = """
        lazy = lib.reserve(WRITABLE, NORESERVE, 4096) # @reserves
        plain = lib.reserve(WRITABLE, 0, 512) # @maps
        closed = lib.reserve(NONE, 0, 4096)
        stack = lib.reserve(WRITABLE, STACK, 64) # @stack
        lib.fill(lazy, 0, 40, 1) # @long
        lib.fill(lazy, 100, 2, 1) # @short
        lib.fill(lazy, 200, 3, 1) # @next
        lib.fill(plain, 0, 12, 1) # @plain
        lib.open_up(closed, 0, 1024) # @opens
        lib.fill(closed, 0, 16, 1) # @opened
        os._exit(0)
    """
    report = profile(harness, library, text)
    expected = {"long": 40, "short": 2, "next": 3, "plain": 12, "opened": 16}
    expected |= dict.fromkeys(["reserves", "maps", "stack", "opens"], 0)
    for mark, size in expected.items():
        assert figure(report, mark, "held_bytes") == about(size), mark
    assert 73 * MIB < report.host["peak_bytes"] < 80 * MIB
    assert "library's allocator" in report.result.stderr


@pytest.mark.usefixtures("ample_time")
def test_pages_stop_counting_however_they_are_given_back(harness, library):
    text = """
        arena = lib.reserve(WRITABLE, NORESERVE, 1024)
        lib.fill(arena, 0, 20, 1) # @discarded
        lib.advise(arena, 0, 15, DONTNEED)
        lib.fill(arena, 100, 20, 1) # @freed
        lib.advise(arena, 100, 20, FREE)
        lib.fill(arena, 100, 8, 1) # @again
        lib.fill(arena, 200, 20, 1) # @unmapped
        lib.unmap(arena, 200, 18)
        lib.fill(arena, 300, 20, 1) # @unseen
        lib.advise_unseen(arena, 300, 20, DONTNEED)
        small = lib.reserve(WRITABLE, NORESERVE, 10)
        lib.fill(small, 0, 10, 7) # @moved
        small = lib.move(small, 10, 500) # @moves
        own = mmap.mmap(-1, 30 << 20, mmap.MAP_PRIVATE) # @own
        own.write(bytes(12 << 20))
        own.madvise(DONTNEED, 0, 4 << 20)
        print(ctypes.string_at(small + (9 << 20), 1), ctypes.string_at(arena + (107 << 20), 1))
        os.sys.stdout.flush()
        os._exit(0)
    """
    report = profile(harness, library, text)
    assert report.result.stdout == "b'\\x07' b'\\x01'\n"
    held = {"discarded": 5, "freed": 0, "again": 8, "unmapped": 2, "unseen": 0, "own": 8}
    for mark, size in (held | {"moved": 0, "moves": 10}).items():
        assert figure(report, mark, "held_bytes") == about(size), mark
    for mark in ("discarded", "freed", "unmapped", "unseen"):
        assert figure(report, mark, "peak_bytes") == about(20), mark


@pytest.mark.usefixtures("ample_time")
def test_pages_that_an_allocator_hands_out_again_go_to_the_new_line(harness, library):
    text = """
        arena = lib.reserve(WRITABLE, NORESERVE, 1024)
        lib.fill(arena, 0, 60, 1) # @first
        lib.fill(arena, 0, 80, 2) # @second
    """
    report = profile(harness, library, text)
    assert figure(report, "first", "peak_bytes") == about(60)
    assert largest(report) == report.lines["second"]
    assert report.host["at_peak"][0]["bytes"] == about(80)
    assert report.host["peak_bytes"] < 87 * MIB


@pytest.mark.usefixtures("ample_time")
def test_a_pool_works_for_the_line_that_waits_in_its_library_and_for_no_other(harness, library):
    text = """
        arena = lib.reserve(WRITABLE, NORESERVE, 1024)
        threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
        lib.fill_in_pool(arena, 0, 64, 1) # @fills
        lib.fill_in_pool(arena, 100, 2, 1) # @brief
        lib.allocate_in_pool(24) # @allocates
        lib.compute_in_pool(600) # @computes
        lib.compute_in_background(400)
        while not lib.is_idle():
            time.sleep(0.2) # @sleeps
    """
    report = profile(harness, library, text)
    assert figure(report, "fills", "held_bytes") == about(64)
    assert figure(report, "brief", "held_bytes") == about(2)
    assert figure(report, "allocates", "held_bytes") == about(24)
    # The workers count their own CPU time, so these do not depend on the machine's load.
    assert figure(report, "computes", "cpu_s") > 0.4
    assert figure(report, "sleeps", "cpu_s") < 0.05


def test_python_threads_of_a_package_work_for_the_line_that_waits_for_them(harness, library):
    package = """
        import threading
        def run_in_thread(call, *arguments):
            thread = threading.Thread(target=lambda: call(*arguments))
            thread.start()
            thread.join()
    """
    harness.write("site-packages/helpers/__init__.py", package)
    text = """
        import concurrent.futures, helpers
        helpers.run_in_thread(lib.compute_in_pool, 400) # @nested
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            pool.submit(time.sleep, 0.3)
            blocks = list(pool.map(bytearray, [8 << 20] * 3)) # @maps
            pool.submit(time.sleep, 0.1)
            unawaited = pool.submit(bytearray, 16 << 20)
            while not unawaited.done():
                time.sleep(0.5) # @sleeps
    """
    report = profile(
        harness, library, text, env={"PYTHONPATH": str(harness.folder / "site-packages")}
    )
    assert figure(report, "nested", "cpu_s") > 0.25
    assert figure(report, "maps", "peak_bytes") == about(24)
    assert figure(report, "sleeps", "peak_bytes") == about(0)


def test_memory_goes_to_the_thread_that_called_and_not_to_one_that_sleeps(harness, library):
    text = """
        arena = lib.reserve(WRITABLE, NORESERVE, 1024)
        def load():
            lib.fill_in_pool(arena, 0, 300, 1) # @loads
        loader = threading.Thread(target=load)
        loader.start()
        while loader.is_alive():
            time.sleep(0.002)
    """
    report = profile(harness, library, text)
    assert figure(report, "loads", "held_bytes") > 0.85 * 300 * MIB


@pytest.mark.parametrize("calls", [1, 100])
def test_pages_are_growth_over_many_calls_and_not_within_one(harness, library, calls):
    text = f"""
        arena, size = lib.reserve(WRITABLE, NORESERVE, 1024), 200 // {calls}
        for step in range({calls}):
            lib.fill(arena, step * size, size, 1) # @fills
        os._exit(0)
    """
    report = profile(harness, library, text)
    found = [finding["made_at"]["line"] for finding in report.all("growth")]
    assert found == ([report.lines["fills"]] if calls > 1 else [])


def test_a_forked_child_counts_only_its_own_pages_of_an_inherited_arena(harness, library):
    text = """
        arena = lib.reserve(WRITABLE, NORESERVE, 1024)
        lib.fill(arena, 0, 40, 1)
        if os.fork() == 0:
            lib.fill(arena, 100, 16, 1) # @child
            os._exit(0)
        os.wait()
    """
    report = profile(harness, library, text)
    assert figure(report, "child", "held_bytes") == about(16)
    child, parent = sorted(space["peak_bytes"] for space in report["spaces"])
    assert child == about(16)
    assert 40 * MIB < parent < 47 * MIB


@pytest.mark.parametrize("interpreter", interpreters(), ids=interpreter_name)
def test_pythons_own_objects_count_once_beside_an_arena(harness, library, interpreter):
    text = """
        lib.fill(lib.reserve(WRITABLE, NORESERVE, 1024), 0, 8, 1) # @arena
        rows = [b"x" * 400 + bytes(i % 8) for i in range(100_000)] # @rows
        print(sum(map(os.sys.getsizeof, rows)))
    """
    report = profile(harness, library, text, interpreter)
    assert figure(report, "arena", "peak_bytes") == about(8)
    assert figure(report, "rows", "peak_bytes") == pytest.approx(int(report.result.stdout), rel=0.2)
    if interpreter_name(interpreter).endswith("t"):
        unwrapped = harness.profile(interpreter, "-X", "dev", "program.py")
        assert unwrapped.host["peak_bytes"] > 8 * MIB + int(report.result.stdout)
        assert largest(unwrapped) == report.lines["rows"]


@pytest.mark.usefixtures("ample_time")
@pytest.mark.parametrize("allocator", [None, "jemalloc"])
@pytest.mark.parametrize("launched", [False, True])
def test_a_recording_counts_pages_of_an_arena_and_a_pool_from_before_it(
    harness, library, launched, allocator
):
    text = """
        import peakline
        arena = lib.reserve(WRITABLE, NORESERVE, 1024)
        lib.fill_in_pool(arena, 0, 100, 1)
        def in_a_thread():
            worker = threading.Thread(target=lambda: kept.append(b"x" * (20 << 20)))
            worker.start()
            worker.join()
        kept = []
        in_a_thread()
        with peakline.record("block"):
            lib.fill_in_pool(arena, 200, 30, 1) # @fresh
            lib.fill(arena, 0, 100, 2) # @reused
            in_a_thread()
            lib.compute_in_pool(600) # @computes
        print(len(os.listdir("/proc/self/fd")))
    """
    command = [sys.executable, write(harness, library, text)]
    env = {"LD_PRELOAD": ctypes.util.find_library(allocator)} if allocator else {}
    result = (
        harness.profile(*command, env=env).result
        if launched
        else harness.execute(*command, env=env)
    )
    assert result.stdout == "4\n", result.stderr
    report = harness.report(harness.folder / "block")
    assert figure(report, "fresh", "held_bytes") == about(30)
    assert figure(report, "reused", "held_bytes") == about(100)
    assert report.host["peak_bytes"] == pytest.approx(150 * MIB, abs=3 * MIB)
    assert figure(report, "computes", "cpu_s") > 0.3


@pytest.mark.parametrize("is_filtered", [False, True])
def test_a_recording_that_writes_the_same_bytes_again_counts_them_or_says_that_it_cannot(
    harness, library, is_filtered
):
    text = f"""
        import peakline, struct
        if {is_filtered}:
            allow_everything = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
            libc, word = ctypes.CDLL(None), ctypes.c_ulong
            assert libc.prctl(38, word(1), word(0), word(0), word(0)) == 0
            program = struct.pack("HP", 1, ctypes.addressof(allow_everything))
            assert libc.prctl(22, word(2), program) == 0
        arena = lib.reserve(WRITABLE, NORESERVE, 100)
        lib.fill(arena, 0, 100, 1)
        with peakline.record("block"):
            lib.fill(arena, 0, 40, 1) # @again
            arena = lib.move(arena, 100, 400)
        print(ctypes.string_at(arena + (99 << 20), 1))
    """
    result = harness.execute(sys.executable, write(harness, library, text))
    assert result.stdout == "b'\\x01'\n", result.stderr
    report = harness.report(harness.folder / "block")
    has_note = "the very same bytes" in report.notes
    assert has_note or not is_filtered
    assert figure(report, "again", "peak_bytes") == about(0 if has_note else 40)


@pytest.mark.parametrize("source", ["mmap(0, 1L << 30, 3, 0x22, -1, 0)", "sbrk(1L << 30)"])
def test_a_malloc_in_the_executable_counts_by_its_pages(harness, source):
    text = f"""
        #include <string.h>
        #include <sys/mman.h>
        #include <unistd.h>
        static char *next;
        void *malloc(size_t size) {{
            next = next ? next : {source};
            return (next += (size + 15) / 16 * 16) - (size + 15) / 16 * 16;
        }}
        void *calloc(size_t count, size_t size) {{ return malloc(count * size); }}
        void free(void *block) {{}}
        int main(void) {{
            char *block = malloc(200 << 20);
            memset(block, 1, 200 << 20); // @fills
        }}"""
    program = harness.compile(harness.write("program.c", text), "-g", "-fno-builtin", libraries=())
    report = harness.profile(program)
    assert report.host["peak_bytes"] == about(200)
    assert largest(report) == report.lines["fills"]


def test_a_pool_works_for_the_waiting_line_of_a_c_program(harness, library):
    text = """
        void compute_in_pool(long), *allocate_in_pool(long);
        int main(void) {
            compute_in_pool(400); // @computes
            allocate_in_pool(24); // @allocates
        }"""
    report = harness.profile(
        harness.compile(harness.write("program.c", text), "-g", libraries=[library])
    )
    assert figure(report, "computes", "cpu_s") > 0.25
    assert figure(report, "allocates", "held_bytes") == 24 * MIB


def test_rss_stands_beside_the_peak_and_a_large_difference_is_explained(harness, library):
    def answers(text):
        report = profile(harness, library, text)
        others = (["--markdown"], ["--html", "-"])
        printed = [harness.peakline("report", *form, report.folder).stdout for form in others]
        return [" ".join(one.split()) for one in (report.result.stderr, *printed)]

    lazily_freed = """
        arena = lib.reserve(WRITABLE, NORESERVE, 1024)
        for start in (0, 100, 200):
            lib.fill(arena, start, 64, 1)
            lib.advise(arena, start, 64, FREE)
    """
    for answer in answers(lazily_freed):
        assert "(RSS " in answer
        assert re.search(r"12\d\.\d MiB is freed by a library but not yet reclaimed", answer)
    for answer in answers("block = bytes(200 << 20)"):
        assert "below the peak: memory that is allocated but untouched" in answer
    for answer in answers("block = b'x' * (200 << 20)"):
        assert "(RSS " in answer
        assert "RSS is" not in answer


@pytest.mark.parametrize("is_killed", [False, True])
def test_the_rss_of_a_killed_child_is_not_explained_from_an_old_reading(harness, is_killed):
    source = f"""
        import os, time
        if not os.fork():
            block = bytes(300 << 20)
            time.sleep(0.3)
            os.kill(os.getpid(), 9) if {is_killed} else os._exit(0)
        os.wait()
    """
    answer = " ".join(harness.profile(harness.write("program.py", source)).result.stderr.split())
    assert ("allocated but untouched" in answer) == (not is_killed)
    assert not is_killed or not re.search(r"peak 30\d[^(:]*\(RSS \d", answer)
    assert ("(RSS at least" in answer) == ("The highest RSS is unknown" in answer)


REAL_LIBRARIES = {
    "pyarrow": (
        """
        import pyarrow as pa
        kept = pa.repeat(7, 8 << 20) # @small
        wide = pa.repeat(9, 25 << 20) # @large
        """,
        200,
    ),
    "polars": (
        """
        import polars as pl
        kept = pl.DataFrame({"n": pl.arange(0, 8 << 20, eager=True)}) # @small
        wide = kept.select((pl.col("n") + i).alias(str(i)) for i in range(3)) # @large
        """,
        192,
    ),
    "pandas": (
        """
        import pandas as pd
        kept = pd.Series(["a" * 56]).repeat(1 << 20).reset_index(drop=True) # @small
        wide = kept + "b" * 136 # @large
        """,
        200,
    ),
}


@pytest.mark.parametrize("name", REAL_LIBRARIES)
def test_a_data_library_has_its_columns_counted_and_fails_a_budget(harness, name):
    text, size = REAL_LIBRARIES[name]
    report = harness.profile(sys.executable, harness.write("program.py", text))
    assert largest(report) == report.lines["large"]
    assert figure(report, "large", "peak_bytes") == pytest.approx(size * MIB, rel=0.1)
    assert figure(report, "small", "peak_bytes") > 60 * MIB
    assert harness.peakline("check", "--max-peak", "host=200MiB", report.folder).returncode == 1
    assert harness.peakline("check", "--max-peak", "host=600MiB", report.folder).returncode == 0


def test_the_mark_fails_each_test_whose_library_passes_the_limit(harness):
    text = """
        import polars as pl, pyarrow as pa, pytest
        table = pa.repeat(5, 16 << 20)

        @pytest.mark.peak_memory("40 MiB")
        @pytest.mark.parametrize("start", [0, 1])
        def test_polars(start):
            assert pl.arange(start, 16 << 20, eager=True).len()

        @pytest.mark.peak_memory("40 MiB")
        @pytest.mark.parametrize("value", [1, 2])
        def test_arrow(value):
            assert len(pa.repeat(value, 16 << 20))

        @pytest.mark.peak_memory("40 MiB")
        def test_reading_is_free():
            assert table.sum().as_py() == 5 * (16 << 20)
    """
    harness.write("test_columns.py", text)
    result = harness.execute(sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider")
    assert "4 failed, 1 passed" in result.stdout
    assert "test_reading_is_free" not in result.stdout
