"""The host space: what each line allocates, holds and copies, and what is resident."""

import ctypes.util
import sys

import pytest

from support.harness import KIB, MIB, interpreter_name, interpreters

HEADERS = """
    #define _GNU_SOURCE
    #include <errno.h>
    #include <malloc.h>
    #include <pthread.h>
    #include <stdint.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #include <sys/mman.h>
    #include <sys/wait.h>
    #include <unistd.h>
    #define MIB ((size_t)1 << 20)
    #define ANONYMOUS PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0
"""


def native(harness, body, before="", name="program.c", **options):
    source = harness.write(name, f"{HEADERS}{before}\n    int main(void) {{{body}\n    }}")
    return harness.profile(
        harness.compile(source, "-g", "-w", "-fno-builtin", libraries=()), **options
    )


def python(harness, text, interpreter=sys.executable, **options):
    return harness.profile(interpreter, harness.write("program.py", text), **options)


def figures(report, mark):
    line = report.line(mark)
    return line["alloc_bytes"], line["peak_bytes"], line["held_bytes"]


@pytest.mark.parametrize("allocator", [None, "jemalloc", "tcmalloc_minimal"])
def test_every_way_to_allocate_is_exact_for_large_blocks(harness, allocator):
    body = """
        void *blocks[8];
        blocks[0] = malloc(MIB + 1); // @malloc
        blocks[1] = calloc(2, MIB); // @calloc
        blocks[2] = aligned_alloc(4096, 3 * MIB); // @aligned_alloc
        posix_memalign(&blocks[3], 1 << 16, 4 * MIB); // @posix_memalign
        blocks[4] = memalign(256, 5 * MIB); // @memalign
        blocks[5] = valloc(6 * MIB); // @valloc
        blocks[6] = reallocarray(NULL, 7, MIB); // @reallocarray
        blocks[0] = realloc(blocks[0], 8 * MIB); // @realloc
        if (realloc(blocks[1], SIZE_MAX / 2) || (uintptr_t)blocks[3] % 65536)
            return 1;
        for (int i = 2; i < 7; i++)
            free(blocks[i]);
        free(blocks[0]);
        return 0;"""
    library = ctypes.util.find_library(allocator) if allocator else ""
    assert library is not None
    report = native(harness, body, env={"LD_PRELOAD": library})
    assert figures(report, "malloc") == (MIB + 1, MIB + 1, 0)
    assert figures(report, "calloc") == (2 * MIB, 2 * MIB, 2 * MIB)
    names = ["aligned_alloc", "posix_memalign", "memalign", "valloc", "reallocarray", "realloc"]
    for size, name in enumerate(names, 3):
        assert figures(report, name) == (size * MIB, size * MIB, 0)
    assert report.host["peak_bytes"] == pytest.approx(35 * MIB, abs=MIB)
    assert report.host["floor_bytes"] is None
    assert report["findings"] == []


@pytest.mark.parametrize("allocator", [None, "jemalloc", "tcmalloc_minimal"])
def test_cpp_containers_are_charged_to_the_users_line(harness, allocator):
    body = """
        std::vector<double> field(MIB); // @vector
        delete[] new char[3 * MIB]; // @new
        try { new char[SIZE_MAX / 4]; } catch (const std::bad_alloc &) { return 0; }
        return 1;"""
    library = ctypes.util.find_library(allocator) if allocator else ""
    report = native(harness, body, "#include <vector>", "program.cpp", env={"LD_PRELOAD": library})
    assert figures(report, "vector") == (8 * MIB, 8 * MIB, 0)
    assert figures(report, "new") == (3 * MIB, 3 * MIB, 0)
    assert report.notes == ""


@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc_minimal"])
def test_an_allocators_own_new_is_followed_into_a_library_that_is_loaded_later(harness, allocator):
    source = """
        #include <string>
        extern "C" void *grab() {
            std::string passing(8 << 20, 'x');
            return new char[4 << 20];
        }"""
    library = harness.compile(harness.write("grab.cpp", source), "-shared", "-fPIC", libraries=())
    text = f"import ctypes\nctypes.CDLL({str(library)!r}).grab() # @grab"
    report = python(harness, text, env={"LD_PRELOAD": ctypes.util.find_library(allocator)})
    assert figures(report, "grab") == pytest.approx((12 * MIB, 12 * MIB, 4 * MIB), abs=MIB)


def test_mappings_can_shrink_and_move_and_reservations_do_not_count(harness):
    body = """
        char *a = mmap(NULL, 8 * MIB, ANONYMOUS); // @mapped
        munmap(a + MIB, 2 * MIB);
        char *b = mmap(NULL, MIB, ANONYMOUS); // @moved
        b = mremap(b, MIB, 16 * MIB, MREMAP_MAYMOVE); // @remapped
        munmap(b, 16 * MIB);
        munmap(mremap(mmap(NULL, 4096, ANONYMOUS), 4096, 9 * MIB, 1), 9 * MIB); // @grown
        mmap(NULL, 1024 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        mmap(NULL, 64 * MIB, PROT_READ, MAP_PRIVATE, fileno(fopen("/proc/self/exe", "r")), 0);"""
    report = native(harness, body)
    assert figures(report, "mapped") == (8 * MIB, 8 * MIB, 6 * MIB)
    assert figures(report, "moved") == (MIB, MIB, 0)
    assert report.line("grown")["peak_bytes"] == 9 * MIB
    assert figures(report, "remapped") == (16 * MIB, 16 * MIB, 0)
    assert report.host["peak_bytes"] == pytest.approx(22 * MIB, abs=MIB)


SMALL = """
        for (int i = 0; i < 819200; i++) {
            malloc(64); // @kept
            free(malloc(192)); // @passing
        }"""


def test_small_blocks_are_sampled_without_bias_and_exact_records_all(harness):
    sampled = native(harness, SMALL)
    assert sampled.line("kept")["peak_bytes"] == pytest.approx(50 * MIB, rel=0.2)
    assert sampled.line("passing")["alloc_bytes"] == pytest.approx(150 * MIB, rel=0.1)
    assert sampled.line("kept")["sampled"]
    exact = native(harness, SMALL.replace("819200", "8192"), options=["--exact"])
    assert figures(exact, "kept") == (512 * KIB,) * 3
    assert figures(exact, "passing") == (1536 * KIB, 192, 0)
    assert not exact.line("kept")["sampled"]


def test_two_hundred_short_threads_are_seen(harness):
    before = """
    static void *work(void *unused) {
        for (int i = 0; i < 1000; i++)
            malloc(100); // @small
        return malloc(MIB); // @large
    }"""
    body = """
        pthread_t threads[200];
        for (int i = 0; i < 200; i++)
            pthread_create(&threads[i], NULL, work, NULL);
        for (int i = 0; i < 200; i++)
            pthread_join(threads[i], NULL);"""
    report = native(harness, body, before)
    assert report.line("large")["held_bytes"] == 200 * MIB
    assert report.line("small")["held_bytes"] == pytest.approx(200 * 1000 * 100, rel=0.45)


def test_forks_beside_allocating_threads_never_hang(harness):
    before = """
    static void *churn(void *unused) {
        for (;;)
            free(malloc(MIB));
    }"""
    body = """
        pthread_t thread;
        for (int i = 0; i < 3; i++)
            pthread_create(&thread, NULL, churn, NULL);
        for (int i = 0; i < 100; i++) {
            if (fork() == 0)
                _exit(!malloc(2 * MIB)); // @child
            wait(NULL);
        }"""
    report = native(harness, body, before, timeout=100)
    assert len(report["processes"]) == 101
    assert figures(report, "child") == (200 * MIB, 2 * MIB, 200 * MIB)
    assert report["complete"]


@pytest.mark.parametrize("interpreter", interpreters(), ids=interpreter_name)
def test_python_lines_are_told_their_peak_total_and_share(harness, interpreter):
    text = """
        import ctypes, sys, threading
        libc = ctypes.CDLL(None)
        rows = [None] * 500_000
        for i in range(len(rows)):
            rows[i] = f"{i:056}" # @small
        for _ in range(5):
            block = bytes(8 << 20) # @repeated
            del block
        libc.malloc(ctypes.c_size_t(3 << 20)) # @native
        total = 0.0
        for i in range(1_000_000):
            total += i * 0.5 # @floats
        def deep(n):
            return deep(n - 1) if n else bytes(2 << 20) # @deep
        sys.setrecursionlimit(6000)
        threading.stack_size(64 << 20)
        worker = threading.Thread(target=deep, args=(5000,))
        worker.start()
        worker.join()
        print(sum(map(sys.getsizeof, rows)), sys.getsizeof(bytes(8 << 20)))
    """
    report = python(harness, text, interpreter)
    strings, block = map(int, report.result.stdout.split())
    small = report.line("small")
    assert small["peak_bytes"] == pytest.approx(strings, rel=0.2)
    assert small["python_bytes"] == small["alloc_bytes"]
    assert report.line("repeated")["peak_bytes"] == pytest.approx(block, abs=256 * KIB)
    assert report.line("repeated")["alloc_bytes"] == pytest.approx(5 * block, abs=256 * KIB)
    assert report.line("native")["held_bytes"] == pytest.approx(3 * MIB, abs=256 * KIB)
    assert report.line("deep")["peak_bytes"] >= 2 * MIB
    floats = [row for row in report["lines"] if row["line"] == report.lines["floats"]]
    assert sum(row["peak_bytes"] for row in floats) <= 512 * KIB


def test_an_untouched_array_is_allocated_but_stays_out_of_resident_memory(harness):
    text = """
        import numpy as np, time
        zeros = np.zeros(4 << 30, np.uint8) # @zeros
        ones = np.ones(64 << 20, np.uint8)
        again = ones.copy() # @copy
        time.sleep(0.5)
    """
    report = python(harness, text)
    (process,) = report["processes"]
    assert report.line("zeros")["peak_bytes"] == pytest.approx(4 << 30, abs=256 * KIB)
    assert report.line("copy")["copy_bytes"] == pytest.approx(64 * MIB, abs=MIB)
    assert 128 * MIB < process["resident"]["anonymous_bytes"] < 256 * MIB
    assert process["resident"]["file_bytes"] > 0
    assert process["resident"]["reserved_bytes"] > 4 << 30
    assert 128 * MIB < process["peak_rss_bytes"] < 256 * MIB


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_are_processes_of_their_own_and_shared_pages_count_once(harness, method):
    text = f"""
        import multiprocessing, time
        def work(barrier):
            own = b"x" * (32 << 20) # @own
            barrier.wait()
            time.sleep(3)
        if __name__ == "__main__":
            shared = b"x" * (128 << 20)
            context = multiprocessing.get_context("{method}")
            barrier = context.Barrier(3)
            workers = [context.Process(target=work, args=(barrier,)) for _ in range(3)]
            [worker.start() for worker in workers]
            [worker.join() for worker in workers]
    """
    report = python(harness, text)
    assert len(report["processes"]) >= 4
    assert report.line("own")["alloc_bytes"] == pytest.approx(3 * 32 * MIB, abs=MIB)
    assert report.line("own")["peak_bytes"] == pytest.approx(32 * MIB, abs=MIB)
    assert (128 + 3 * 32) * MIB < report["resident"]["peak_bytes"] < (128 + 3 * 32 + 100) * MIB
    assert "with shared pages counted once" in report.result.stderr


def test_a_shell_that_becomes_the_program_is_one_process(harness):
    script = harness.write("program.py", "block = bytes(8 << 20) # @block")
    report = harness.profile("sh", "-c", f"exec env {sys.executable} {script}")
    assert len(report["processes"]) == 1
    assert report.host["peak_bytes"] > 8 * MIB
    assert report["complete"]
    assert harness.profile("env", "-i", "/bin/true")["complete"]


@pytest.mark.parametrize(("keep", "grows"), [("step >= 0", True), ("step < 40", False)])
def test_growth_on_the_host(harness, keep, grows):
    text = f"""
        import time
        kept = []
        for step in range(100):
            rows = [str(step * i) for i in range(5000)] # @rows
            if {keep}:
                kept.append(rows)
            time.sleep(0.01)
    """
    report = python(harness, text)
    found = [(f["space"], f["made_at"]["line"]) for f in report.all("growth")]
    assert found == ([("host", report.lines["rows"])] if grows else [])
    timeline = report.line("rows")["timeline"]
    assert (timeline[-2] > 1.2 * timeline[6]) == grows


def test_native_follows_memory_into_an_extension(harness):
    source = "#include <stdlib.h>\nvoid *grab(void) { return malloc(1 << 22); }"
    library = harness.compile(
        harness.write("grab.c", source), "-g", "-shared", "-fPIC", libraries=()
    )
    text = f"import ctypes\nctypes.CDLL({str(library)!r}).grab()"

    def functions(*options):
        stack = python(harness, text, options=options).host["at_peak"][0]["stack"]
        return [frame["function"] for frame in stack]

    assert functions() == ["<module>"]
    assert functions("--native") == ["grab", "<module>"]


def test_greenlets_may_switch_stacks(harness):
    text = """
        import greenlet
        def nest(depth, other):
            return list(map(lambda _: nest(depth - 1, other), [0])) if depth else other().switch()
        def run(depth, other):
            for _ in range(20000):
                nest(depth, other)
        shallow = greenlet.greenlet(lambda: run(1, lambda: deep))
        deep = greenlet.greenlet(lambda: run(12, lambda: shallow))
        shallow.switch()
        print("done")
    """
    assert python(harness, text, options=["--native"]).result.stdout == "done\n"


def test_a_child_does_not_inherit_its_parents_resident_peak(harness):
    report = python(harness, "import subprocess\nbig = b'x' * (200 << 20)\nsubprocess.run('true')")
    parent, child = report["processes"]
    assert child["peak_rss_bytes"] < 20 * MIB < 200 * MIB < parent["peak_rss_bytes"]


def test_memory_that_cannot_be_counted_gets_a_note(harness):
    assert "allocator was replaced" in harness.profile(sys.executable, "-X", "dev", "-c", "0").notes
    assert harness.profile(sys.executable, "-c", "0").notes == ""
    body = "static char data[200 * MIB];\nmemset(data, 1, sizeof data);\nusleep(300000);"
    assert "Far more was resident" in native(harness, body).notes


def test_a_short_program_that_only_imports_is_not_growing(harness):
    text = "import numpy.testing, asyncio, pyopencl, pytest, os\nos._exit(0)"
    assert python(harness, text, options=["--exact"])["findings"] == []
