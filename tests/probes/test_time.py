"""Time by line, function and thread. Each program measures itself, or sleeps for a known time."""

import json
import os
import shutil
import sys
import tempfile

import pytest

from support.harness import PEAKLINE, PROGRAMS, ROOT, interpreter_name, interpreters

SELF_TIMED = PROGRAMS / "self_timed.py"
# On a busy machine ticks miss a thread that keeps reading its CPU clock, so these seldom do.
NATIVE = """
    #include <pthread.h>
    #include <signal.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #include <threads.h>
    #include <time.h>
    #include <unistd.h>
    #define APART __attribute__((noinline))
    #define SPIN(seconds) for (double end = cpu() + (seconds), left; (left = end - cpu()) > 0;) \\
        for (double until = now(CLOCK_MONOTONIC) + left; now(CLOCK_MONOTONIC) < until;) \\
            for (volatile int i = 0; i < 20000; i++)
    #define now(id) ({ struct timespec t; clock_gettime(id, &t); t.tv_sec + t.tv_nsec / 1e9; })
    #define cpu() now(CLOCK_THREAD_CPUTIME_ID)
"""
SPIN = """\
import asyncio, sys, threading, time
def spin(seconds):
    end = time.thread_time() + seconds
    while (left := end - time.thread_time()) > 0:
        until = time.monotonic() + left
        while time.monotonic() < until: sum(range(2000)) # @spin
"""


def seconds(value):
    return pytest.approx(value, rel=0.1, abs=0.04)


def lies_between(reported, asked, measured):
    """On a busy machine a sleep lasts longer than was asked, so the program times it too."""
    return reported == seconds(min(max(reported, asked), measured))


def python(harness, text, interpreter=sys.executable, **options):
    script = harness.write("program.py", SPIN + harness.write("body", text).read_text())
    return harness.profile(interpreter, script, **options)


def native(harness, text, *flags):
    return harness.compile(harness.write("program.c", NATIVE + text), "-g", *flags, libraries=())


def function(report, name):
    (row,) = (row for row in report["functions"] if row["function"] == name)
    return row


def self_timed(harness, *words, interpreter=sys.executable):
    """Checks each line's share against the program's own, and returns those lines in order."""
    report = harness.profile(interpreter, SELF_TIMED, "measured.json", *words)
    truth = json.loads((harness.folder / "measured.json").read_text())
    rows = {str(row["line"]): row for row in report["lines"] if row["file"] == str(SELF_TIMED)}
    found = {line: rows[line]["cpu_s"] + rows[line]["wait_s"] for line in truth}
    for line, time in truth.items():
        share = found[line] / sum(found.values())
        assert share == pytest.approx(time / sum(truth.values()), abs=0.03), (found, truth)
    assert sum(found.values()) == pytest.approx(sum(truth.values()), rel=0.1)
    return [rows[line] for line in sorted(truth, key=int)]


@pytest.mark.alone
@pytest.mark.parametrize("interpreter", interpreters(), ids=interpreter_name)
def test_each_line_gets_its_share_and_its_kind(harness, interpreter):
    interpreted, hashing, reading, sleeping = self_timed(harness, "mixed", interpreter=interpreter)
    assert interpreted["python_s"] > 0.85 * interpreted["cpu_s"]
    assert hashing["native_s"] > 0.85 * hashing["cpu_s"]
    assert reading["system_s"] > 0.85 * reading["cpu_s"]
    assert sleeping["waits"]["sleep"] > 0.95 * sleeping["wait_s"]


@pytest.mark.alone
@pytest.mark.parametrize("milliseconds", [1, 4, 10])
def test_work_that_keeps_step_with_the_sampling_does_not_hide(harness, milliseconds):
    brief, long = self_timed(harness, "periodic", milliseconds)
    assert brief["python_s"] < long["python_s"]


@pytest.mark.parametrize("interpreter", interpreters(), ids=interpreter_name)
def test_threads_and_tasks_are_charged_at_their_own_lines(harness, interpreter):
    text = """
        threads = [threading.Thread(target=spin, args=(0.25,)) for _ in range(2)]
        for thread in threads: thread.start()
        for thread in threads: thread.join() # @join
        async def leaf():
            await asyncio.sleep(0.4) # @leaf
        async def branch():
            await leaf()
        async def main():
            for task in [asyncio.create_task(asyncio.sleep(60)) for _ in range(20)]:
                await asyncio.sleep(0)
                task.cancel()
            start = time.monotonic()
            await asyncio.gather(*[branch() for _ in range(7)]) # @gather
            print(time.monotonic() - start)
            time.sleep(0.2) # @blocks
        asyncio.run(main())
        print(getattr(sys, "_is_gil_enabled", lambda: True)())
    """
    report = python(harness, text, interpreter)
    has_gil = not interpreter_name(interpreter).endswith("t")
    awaited, gil_was_on = report.result.stdout.split()
    assert gil_was_on == str(has_gil)
    assert report.line("spin")["cpu_s"] == seconds(0.5)
    assert report.line("spin")["python_s"] > 10 * report.line("spin")["native_s"]
    assert ("gil" in report.line("spin")["waits"]) == has_gil
    assert report.line("join")["cpu_s"] < 0.05 < report.line("join")["waits"]["lock"]
    workers = [row["cpu_s"] for row in report["threads"] if row["function"] == "spin"]
    assert workers == [seconds(0.25)] * 2
    leaf, gather = report.line("leaf"), report.line("gather")
    assert (leaf["tasks"], gather["tasks"]) == (7, 1)
    assert lies_between(leaf["await_s"], 0.4, float(awaited))
    assert lies_between(leaf["waits"]["await"], 0.4 * 7 / 8, float(awaited) * 7 / 8)
    assert report.line("blocks")["waits"]["sleep"] == seconds(0.2)
    assert "7 tasks await here" in harness.peakline("report", "--all", report.folder).stdout


def test_a_task_that_blocks_the_loop_keeps_its_wait_and_many_tasks_are_estimated(harness):
    text = """
        import os, select
        async def idle():
            await asyncio.sleep(0.8) # @idle
        async def main():
            tasks = [asyncio.create_task(idle()) for _ in range(2000)]
            await asyncio.sleep(0.1)
            select.select([os.pipe()[0]], [], [], 0.3) # @blocks
            await asyncio.gather(*tasks)
        asyncio.run(main())
    """
    report = python(harness, text)
    assert report.line("blocks")["waits"]["io"] == seconds(0.3)
    assert report.line("idle")["tasks"] == pytest.approx(2000, rel=0.1)


@pytest.mark.parametrize("interpreter", interpreters(), ids=interpreter_name)
def test_awaits_in_generators_and_waits_beside_a_stopped_loop(harness, interpreter):
    text = """
        import subprocess
        async def rows():
            start = time.monotonic()
            await asyncio.sleep(0.3) # @generator
            print(time.monotonic() - start)
            yield 1
        async def main():
            async for _ in rows(): pass
            return asyncio.create_task(asyncio.sleep(60)), await asyncio.sleep(0)
        left = asyncio.new_event_loop().run_until_complete(main())
        def waited():
            with open("/proc/thread-self/schedstat") as figures:
                return time.monotonic() - time.thread_time() - int(figures.read().split()[1]) / 1e9
        start = waited()
        subprocess.check_output(["sleep", "0.3"]) # @outside
        print(waited() - start)
    """
    report = python(harness, text, interpreter)
    awaited, outside = map(float, report.result.stdout.split())
    assert lies_between(report.line("generator")["waits"]["await"], 0.3, awaited)
    assert report.line("outside")["wait_s"] == seconds(outside)


def test_a_deep_recursion_in_a_library_keeps_the_users_line(harness):
    text = """
        import copy
        nested = []
        for _ in range(1000): nested = [nested]
        sys.setrecursionlimit(5000)
        end = time.thread_time() + 2.5
        while time.thread_time() < end: copy.deepcopy(nested) # @copy
    """
    # A stack this deep is sampled seldom, so the line needs a long run.
    assert python(harness, text).line("copy")["cpu_s"] == seconds(2.5)


def test_waits_are_seen_after_the_first_thread_has_ended(harness):
    text = """
        static void *rest(void *unused) { usleep(400000); return NULL; } // @rest
        int main(void) { pthread_create(&(pthread_t){0}, NULL, rest, NULL); pthread_exit(NULL); }
    """
    assert harness.profile(native(harness, text)).line("rest")["wait_s"] == seconds(0.4)


def test_idle_threads_do_not_blur_the_first_threads_lines(harness):
    text = """
        static void *rest(void *unused) { pause(); return NULL; }
        int main(void) {
            for (int i = 0; i < 500; i++) pthread_create(&(pthread_t){0}, NULL, rest, NULL);
            sleep(1);
            usleep(500000); // @first
            usleep(500000); // @second
        }
    """
    report = harness.profile(native(harness, text))
    assert [report.line(mark)["wait_s"] for mark in ("first", "second")] == [seconds(0.5)] * 2


def test_time_that_no_sample_stands_for_is_said_to_be_missing(harness):
    text = """
        #include <sys/wait.h>
        int main(void) {
            for (int i = 0; i < 100; i++) {
                if (!fork()) { SPIN(0.005); _exit(0); }
                wait(NULL); // @wait
            }
            SPIN(0.1); // @spin
        }
    """
    report = harness.profile(native(harness, text))
    assert report["unplaced_cpu_s"] > 0.45
    assert "is at no line" in report.notes
    for path in report.folder.glob("*.waits"):
        path.unlink()
    without = harness.report(report.folder)
    assert without.line("spin")["wait_s"] is None
    assert "were not sampled" in without.notes


def test_each_kind_of_wait_is_named(harness):
    text = """
        import os, select, subprocess
        lock = threading.Lock()
        lock.acquire()
        lock.acquire(timeout=0.3) # @lock
        select.select([os.pipe()[0]], [], [], 0.3) # @io
        subprocess.run(["sleep", "0.3"]) # @child
    """
    report = python(harness, text)
    for kind in ("lock", "io", "child"):
        assert report.line(kind)["waits"][kind] == seconds(0.3)
    assert sum(row["wait_s"] for row in report["lines"]) == seconds(0.9)


def test_a_wait_for_the_device_counts_once(harness):
    before = "static double now(void) { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t);"
    before = f"#include <time.h>\n{before} return t.tv_sec + t.tv_nsec / 1e9; }}"
    body = """
        cl_mem a = make(256 * MIB);
        for (int i = 0; i < 8; i++)
            OK(clEnqueueFillBuffer(queue, a, &i, sizeof i, 0, 256 * MIB, 0, NULL, NULL));
        double began = now();
        clFinish(queue); // @finish
        printf("%f", now() - began);
    """
    report = harness.c(body, before=before)
    waited = pytest.approx(float(report.result.stdout), rel=0.1)
    assert report.line("finish")["waits"]["device"] == report.line("finish")["wait_s"] == waited


def test_the_line_that_keeps_the_device_busy_is_listed_among_longer_waits(harness):
    before = "".join(
        f"void *idle{i}(void *a) {{ pause(); return a; }} // @idle{i}\n" for i in range(5)
    )
    body = "pthread_t thread;\n"
    body += "".join(f"pthread_create(&thread, NULL, idle{i}, NULL);\n" for i in range(5))
    body += """cl_mem a = make(256 * MIB);
        for (int i = 0; i < 16; i++)
            OK(clEnqueueFillBuffer(queue, a, &i, sizeof i, 0, 256 * MIB, 0, NULL, NULL)); // @fill
        clFinish(queue);
        usleep(300000);
    """
    report = harness.c(body, before=before)
    assert all(
        report.line(f"idle{i}")["wait_s"] > report.line("fill")["device_s"] for i in range(5)
    )
    table = report.result.stderr.partition("\nTime")[2]
    assert f"program.c:{harness.lines['fill']} " in table
    assert "libpocl" not in table
    assert "the device's own work" in harness.peakline("report", "--all", report.folder).stdout
    assert sum(f"program.c:{harness.lines[f'idle{i}']} " in table for i in range(5)) < 5


def test_imports_and_start_up_are_apart(harness):
    slow = "import time\nwhile time.thread_time() < 0.3: pass\ntime.sleep(0.2)"
    harness.write("lib/site-packages/slow.py", slow)
    text = "import slow # @import\nspin(0.3)"
    report = python(harness, text, env={"PYTHONPATH": str(harness.folder / "lib/site-packages")})
    assert report["startup_s"] == seconds(0.5)
    assert report.line("import")["import_s"] > 0.25
    assert report.line("import")["cpu_s"] + report.line("import")["wait_s"] < 0.02
    assert "of it start-up)" in report.result.stderr
    assert f"at program.py:{report.lines['import']}" in report.result.stderr


def test_a_function_has_its_own_time_and_its_callees_counted_once(harness):
    text = """
        def outer():
            time.sleep(0.2)
            descend(5000)
            descend(20)
        def descend(depth):
            return descend(depth - 1) if depth else spin(0.3)
        sys.setrecursionlimit(6000)
        outer()
    """
    report = python(harness, text)
    assert function(report, "spin")["cpu_s"] == seconds(0.6)
    assert function(report, "descend")["total_s"] == seconds(0.6)
    assert function(report, "descend")["cpu_s"] < 0.05
    assert function(report, "outer")["wait_s"] == seconds(0.2)
    assert "descend()" in harness.peakline("report", "--all", report.folder).stdout
    source = harness.peakline("report", "--source", "program.py", report.folder).stdout
    assert source.split()[0] == "python"


@pytest.mark.parametrize(
    "flags",
    [["-O0"], ["-O2"], ["-O2", "-fno-omit-frame-pointer", "-fno-plt"], ["-O1", "-no-pie"]],
    ids=" ".join,
)
def test_native_programs_get_lines_and_callers(harness, flags):
    text = """
        static volatile int after;
        static int order(const void *a, const void *b) { return *(int *)a - *(int *)b; }
        APART void rest(int size) {
            volatile char room[size];
            room[0] = usleep(300000); // @rest
        }
        APART void aligned(int size) {
            _Alignas(64) volatile char wide[64];
            volatile char room[size];
            SPIN(0.2) room[0] = wide[0] = 1; // @aligned
        }
        APART void handler(int number) { SPIN(0.2); } // @handler
        APART void sort(void) {
            static int numbers[100000];
            for (double end = cpu() + 0.2; cpu() < end;)
                qsort(numbers, 100000, sizeof(int), order);
        }
        APART void work(void) { rest(100); aligned(100); sort(); raise(SIGUSR1); after++; }
        int main(void) { signal(SIGUSR1, handler); work(); return after - 1; }
    """
    report = harness.profile(native(harness, text, *flags))
    assert report.line("rest")["waits"]["sleep"] == seconds(0.3)
    assert report.line("aligned")["cpu_s"] == seconds(0.2)
    assert report.line("handler")["native_s"] == seconds(0.2)
    assert function(report, "sort")["total_s"] == seconds(0.2)
    assert function(report, "work")["total_s"] == seconds(0.9)
    assert function(report, "main")["total_s"] == seconds(0.9)
    assert all(row["python_s"] == 0 for row in report["lines"])


def test_code_without_lines_is_timed_by_function(harness):
    text = "APART void work(void) { SPIN(0.3); }\nint main(void) { work(); return 0; }"
    report = harness.profile(native(harness, text, "-g0"))
    (row,) = (row for row in report["lines"] if row["function"] == "work")
    assert row["cpu_s"] == seconds(0.3)
    assert "work()" in report.result.stderr


def test_two_hundred_threads_and_very_brief_ones(harness):
    text = """
        static pthread_barrier_t all;
        static void *lasting(void *unused) {
            pthread_barrier_wait(&all);
            usleep(500000); // @sleep
            return NULL;
        }
        static int brief(void *unused) { SPIN(0.001); return 7; }
        int main(void) {
            pthread_t threads[200];
            pthread_barrier_init(&all, NULL, 200);
            for (int i = 0; i < 200; i++) pthread_create(&threads[i], NULL, lasting, NULL);
            for (int i = 0; i < 200; i++) pthread_join(threads[i], NULL);
            for (int i = 0, result; i < 600; i++) {
                thrd_t thread;
                thrd_create(&thread, brief, NULL);
                if (thrd_join(thread, &result) != thrd_success || result != 7) return 1;
            }
        }
    """
    report = harness.profile(native(harness, text))
    assert report.line("sleep")["waiting_threads"] == 200
    assert report.line("sleep")["wait_s"] == pytest.approx(200 * 0.5, rel=0.3)
    assert function(report, "brief")["total_s"] == pytest.approx(0.6, rel=0.2)
    assert "in each of 200 threads" in report.result.stderr


def test_native_follows_time_into_an_extension(harness):
    text = "void work(void) {\nSPIN(0.3); // @works\nusleep(200000); // @rests\n}"
    library = native(harness, text, "-shared", "-fPIC").rename(harness.folder / "work.so")
    text = f"import ctypes\ndef call(): ctypes.CDLL('{library}').work() # @call\ncall()"
    plain = python(harness, text)
    assert (plain.line("call")["native_s"], plain.line("call")["wait_s"]) == seconds((0.3, 0.2))
    joined = python(harness, text, options=["--native"])
    rows = {row["line"]: row for row in joined["lines"] if row["function"] == "work"}
    assert rows[joined.lines["works"]]["native_s"] == seconds(0.3)
    assert rows[joined.lines["rests"]]["wait_s"] == seconds(0.2)
    assert function(joined, "call")["total_s"] == seconds(0.5)


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_are_timed_too(harness, method):
    text = f"""
        import multiprocessing
        def work():
            spin(0.3)
            time.sleep(0.3) # @sleep
        if __name__ == "__main__":
            workers = [multiprocessing.get_context("{method}").Process(target=work) for _ in "ab"]
            for worker in workers: worker.start()
            for worker in workers: worker.join()
    """
    report = python(harness, text)
    assert report.line("spin")["cpu_s"] == seconds(0.6)
    assert (report.line("sleep")["wait_s"], report.line("sleep")["waiting_threads"]) == (
        seconds(0.6),
        2,
    )


def test_greenlets_are_charged_at_their_own_lines(harness):
    text = """
        import greenlet
        def work(seconds):
            for _ in range(200):
                spin(seconds / 200)
                greenlet.getcurrent().parent.switch()
        def little(): work(0.3)
        def much(): work(1.5)
        both = [greenlet.greenlet(little), greenlet.greenlet(much)]
        while [one.switch() for one in both if not one.dead]: pass
    """
    report = python(harness, text)
    assert function(report, "little")["total_s"] == pytest.approx(0.3, abs=0.15)
    assert function(report, "much")["total_s"] == pytest.approx(1.5, abs=0.15)


def test_the_trace_grows_with_time_and_not_with_the_lines_that_run(harness):
    report = python(harness, "def add(x): return x + 1\nfor i in range(10_000_000): add(i)")
    wall = report["processes"][0]["wall_s"]
    sizes = [path.stat().st_size for path in report.folder.iterdir()]
    assert sum(sizes) < 200_000 + 100_000 * wall


def test_a_python_that_is_not_understood_gets_native_stacks_and_a_note(harness):
    old = ROOT / "build" / "pythons" / "unknown" / "3.9" / "bin" / "python"
    if not old.exists() and not os.environ.get("CI"):
        pytest.skip("there was no conda client to install Python 3.9 with")
    library = native(harness, "void work(void) { SPIN(0.3); } // @works", "-shared", "-fPIC")
    report = harness.profile(old, "-c", f"import ctypes; ctypes.CDLL('{library}').work()")
    assert "Python 3.9" in report.notes
    assert report.line("works")["native_s"] == seconds(0.3)


@pytest.mark.parametrize("start", ["exec env LD_PRELOAD= true", "LD_PRELOAD= /bin/true; true"])
def test_a_wrapper_that_drops_the_library_gets_a_note(harness, start):
    assert "without Peakline's LD_PRELOAD" in harness.profile("sh", "-c", start).notes
    assert harness.profile("sh", "-c", "LD_PRELOAD= /absent; /bin/true").notes == ""


def test_a_killed_program_keeps_its_times(harness):
    report = python(harness, "import os\nspin(0.3)\nos.kill(os.getpid(), 9)", status=-9)
    assert report.line("spin")["cpu_s"] == seconds(0.3)


def test_an_old_kernel_gets_no_timer_and_the_kinds_are_unknown(harness):
    script = harness.write("program.py", SPIN + "spin(0.6)\ntime.sleep(0.3) # @sleep")
    command = [PEAKLINE, "run", "-o", "old", sys.executable, script]
    assert harness.execute("setarch", "--uname-2.6", *command).returncode == 0
    report = harness.report("old")
    assert "Linux 5.10" in report.notes
    assert "Linux 5.10" in harness.execute("setarch", "--uname-2.6", PEAKLINE, "doctor").stdout
    assert report.line("spin")["python_s"] is None
    assert report.line("spin")["cpu_s"] == pytest.approx(0.6, rel=0.3)
    assert report.line("sleep")["wait_s"] == seconds(0.3)


def test_waits_that_may_not_be_read_are_unknown_and_not_zero(harness):
    text = """
        #include <sys/prctl.h>
        int main(void) {
            prctl(PR_SET_DUMPABLE, 0);
            SPIN(0.3); // @spin
            usleep(200000);
        }
    """
    weaker = ["setpriv", "--bounding-set=-sys_ptrace"] if os.geteuid() == 0 else []
    assert (
        harness.execute(*weaker, PEAKLINE, "run", "-o", "shut", native(harness, text)).returncode
        == 0
    )
    report = harness.report("shut")
    assert "waits of the program could not be sampled" in report.notes
    assert (report.line("spin")["cpu_s"], report.line("spin")["wait_s"]) == (seconds(0.3), None)


def test_a_setuid_program_runs_with_a_note(harness):
    if os.geteuid() != 0:
        assert "setuid" in harness.profile(shutil.which("su"), "--version").notes
        return
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder:
        program = shutil.copy(
            native(harness, 'int main(void) { printf("%d", geteuid()); }'), folder
        )
        os.chown(program, 65534, -1)
        os.chmod(program, 0o4755)
        report = harness.profile(program)
        assert report.result.stdout == harness.execute(program).stdout
    assert "setuid" in report.notes


def test_a_workers_waits_are_not_taken_for_the_programs_own(harness):
    text = """
        import multiprocessing
        worker = multiprocessing.get_context("fork").Process(target=time.sleep, args=[0.5])
        worker.start()  # @start
        spin(0.5)
        worker.join()
    """
    assert "sleeps, in a child process" in python(harness, text).result.stderr


def test_the_line_that_forked_an_idle_pool_is_not_said_to_wait(harness):
    text = """
        import multiprocessing
        pool = multiprocessing.get_context("fork").Pool(2) # @start
        time.sleep(1) # @sleep
        pool.terminate()
    """
    report = python(harness, text)
    waited = {row["line"]: row["wait_s"] for row in report["lines"] if row["file"]}
    workers = [row for row in report["threads"] if row["pid"] != report["processes"][0]["pid"]]
    assert waited.get(report.lines["start"], 0) < sum(row["wait_s"] for row in workers) / 4
    assert report.line("sleep")["wait_s"] > 0.5


@pytest.mark.parametrize(("main", "first"), [("spin(0.5)", "spin"), ("time.sleep(0.5)", "idle")])
def test_a_workers_wait_ranks_only_as_high_as_the_program_waited(harness, main, first):
    text = f"""
        import queue
        tasks = queue.Queue()
        def work():
            tasks.get() # @idle
        threading.Thread(target=work, daemon=True).start()
        {main}
        {main}
    """
    report = python(harness, text)
    assert report.line("idle")["wait_s"] > 0.5
    assert next(row["line"] for row in report["lines"] if row["file"]) == report.lines[first]
    assert ("in the background, waits" in report.result.stderr) == (first == "spin")


def test_threads_that_spin_in_openmp_are_listed_under_it(harness):
    text = """
        int main(void) {
        #pragma omp parallel num_threads(2)
            getpid();
            usleep(500000);
        }
    """
    program = native(harness, "#include <unistd.h>\n" + text, "-fopenmp")
    report = harness.profile(program, env={"GOMP_SPINCOUNT": "infinite"})
    assert "\n  libgomp " in report.result.stderr


def test_time_after_the_last_line_is_called_pythons_shutdown(harness):
    def row_without_a_line(source):
        report = harness.profile(harness.write("program.py", SPIN + source))
        text = harness.peakline("report", "--all", report.folder).stdout
        rows = text.partition("\nTime ")[2].partition("\n\n")[0].splitlines()
        (row,) = (row for row in rows if "(no line of yours)" in row)
        return row

    at_exit = "import atexit; atexit.register(sum, range(20_000_000)); spin(0.1)"
    assert "mostly Python's shutdown" in row_without_a_line(at_exit)
    before_a_line = (
        "import atexit; atexit.register(spin, 0.1); atexit.register(sum, range(20_000_000))"
    )
    assert "shutdown" not in row_without_a_line(before_a_line)
