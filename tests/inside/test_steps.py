"""The step API, as the installed package has it."""

import asyncio
import functools
import html.parser
import inspect
import sys
import threading
import time
import tracemalloc

import pytest

import peakline
import profiling_py
from peakline import Profiler, generate_profiling_report
from support.harness import CACHE, MIB, interpreter_name, interpreters


def names(profiler):
    return [row["step"] for row in profiler.steps]


def test_both_packages_have_the_same_objects_and_the_import_brings_nothing_else(alone):
    for name in profiling_py.__all__:
        assert getattr(profiling_py, name) is getattr(peakline, name)
    assert profiling_py.core.Profiler is Profiler
    assert profiling_py.report.generate_profiling_report is generate_profiling_report
    source = "import sys\nold = {*sys.modules}\nimport peakline\nprint({*sys.modules} - old)"
    assert alone(source).stdout == "{'peakline'}\n"


def test_a_row_and_the_sums():
    profiler = Profiler(metadata={"a": 1})
    before = time.perf_counter()
    profiler.start_step("outer")
    for _ in range(2):
        with profiler.profile("inner"):
            time.sleep(0.01)
    row = profiler.end_step("outer")
    assert before < row["start_time"] < row["end_time"] < time.perf_counter()
    assert row["duration"] == row["end_time"] - row["start_time"] >= 0.02
    assert (row["step"], row["memory_bytes"], row.pop("gpu_metrics")) == ("outer", None, {})
    assert (names(profiler), profiler.steps[-1]) == (["inner", "inner", "outer"], row)
    first, second, _ = (row["duration"] for row in profiler.steps)
    assert profiler.total_duration == pytest.approx(first + second + row["duration"])
    inner = profiler.get_stats()["steps"]["inner"]
    assert (inner["count"], inner["max_duration"]) == (2, max(first, second))
    assert inner["stddev_duration"] == pytest.approx(abs(first - second) / 2)


def test_a_step_cannot_start_twice_in_one_thread_or_task_nor_end_unstarted():
    profiler = Profiler()
    with pytest.raises(ValueError, match="never started"):
        profiler.end_step("a")
    profiler.start_step("a")
    with pytest.raises(ValueError, match="already running"):
        profiler.start_step("a")

    async def task():
        profiler.start_step("a")
        await asyncio.sleep(0)
        profiler.end_step("a")

    async def both():
        await asyncio.gather(task(), task())

    thread = threading.Thread(target=asyncio.run, args=(both(),))
    thread.start()
    thread.join()
    profiler.end_step("a")
    assert names(profiler) == ["a"] * 3


def test_each_kind_of_function_keeps_its_nature_and_is_timed_to_its_end():
    profiler = Profiler()

    @profiler.profile
    def factorial(n):
        """Its own words."""
        return n * factorial(n - 1) if n else 1

    @profiler.profile("rows")
    def rows():
        received = yield 1
        time.sleep(0.02)
        return received

    @profiler.profile
    async def stream():
        try:
            yield 1
            yield 2
        finally:
            await asyncio.sleep(0.02)

    @profiler.profile
    async def fails():
        source = stream()
        await anext(source)
        await source.aclose()
        raise KeyError

    assert (factorial(3), factorial.__doc__) == (6, "Its own words.")
    assert inspect.isgeneratorfunction(rows) and inspect.iscoroutinefunction(fails)
    generator = rows()
    next(generator)
    with pytest.raises(StopIteration, match="sent"):
        generator.send("sent")
    with pytest.raises(KeyError):
        asyncio.run(fails())
    assert names(profiler) == ["factorial"] * 4 + ["rows", "stream", "fails"]
    assert all(row["duration"] >= 0.02 for row in profiler.steps[4:])


def test_a_callable_that_is_no_function_keeps_its_state_and_its_binding():
    profiler = Profiler()

    class Counter:
        calls = 0

        def __call__(self):
            self.calls += 1

    class Owner:
        length = profiler.profile(len)
        cached = profiler.profile(functools.lru_cache(lambda self: self))

    counter, owner = profiler.profile(Counter()), Owner()
    counter()
    assert (counter.calls, owner.length("ab"), owner.cached()) == (1, 2, owner)
    assert Owner.cached.cache_info().misses == 1
    assert names(profiler) == ["Counter", "len", "<lambda>"]


def test_one_block_serves_many_threads_at_once():
    profiler = Profiler()
    block = profiler.profile("shared")

    def work():
        for _ in range(3000):
            with block, block:
                pass

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    threads = [threading.Thread(target=work) for _ in range(4)]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert profiler.get_stats()["count"] == len(profiler.steps) == 4 * 3000 * 2
    assert all(row["duration"] >= 0 for row in profiler.steps)


@pytest.mark.parametrize(("max_rows", "most_bytes"), [(0, 0), (100, 0), (None, 26 * 50_000)])
def test_many_steps_take_only_the_memory_of_the_rows_that_are_kept(max_rows, most_bytes):
    profiler = Profiler(max_rows=max_rows)
    tracemalloc.start()
    for _ in range(50_000):
        with profiler.profile("step"):
            pass
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < most_bytes + 200_000
    assert profiler.get_stats()["count"] == 50_000
    assert len(profiler.steps) == (50_000 if max_rows is None else max_rows)


def test_the_peak_within_a_step_is_found_below_an_earlier_one(alone):
    source = """
        import resource
        from peakline import Profiler
        profiler = Profiler(enable_memory=True)
        for size in (200, 50, 0):
            with profiler.profile("outer"), profiler.profile("inner"):
                bytearray(b"x") * (size << 20)
        for row in profiler.steps:
            print(round((row["peak_memory_bytes"] - row["memory_bytes"]) / 10 / 2**20) * 10)
        assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss > 200 << 10
    """
    assert alone(source).stdout.split() == ["200", "200", "50", "50", "0", "0"]


def test_the_peak_within_a_step_has_pages_that_are_given_back_with_madvise(alone):
    source = """
        import mmap
        from peakline import Profiler
        bytearray(b"x") * (200 << 20)
        profiler = Profiler(enable_memory=True)
        arena = mmap.mmap(-1, 50 << 20, flags=mmap.MAP_PRIVATE)
        with profiler.profile("step"):
            for at in range(0, len(arena), mmap.PAGESIZE):
                arena[at] = 1
            arena.madvise(mmap.MADV_DONTNEED)
        (row,) = profiler.steps
        print(round((row["peak_memory_bytes"] - row["memory_bytes"]) / 10 / 2**20) * 10)
    """
    assert alone(source).stdout.split() == ["50"]


def test_a_gpus_metrics_are_nvmls(alone, stand_ins):
    source = """
        from profiling_py import GPUProfiler, Profiler
        with GPUProfiler(1) as gpu:
            print(gpu.get_gpu_metrics())
        profiler = Profiler(enable_gpu=True, gpu_device=1)
        with profiler.profile("step"):
            pass
        print(profiler.steps[0]["gpu_temperature_gpu"], "gpu_metrics" in profiler.steps[0])
    """
    output = alone(source, env={"LD_LIBRARY_PATH": str(stand_ins / "driver")}).stdout
    metrics, row = output.splitlines()
    metrics = eval(metrics)
    assert metrics.pop("memory_utilization") == 100 * metrics.pop("memory_used_mb") / 16384
    assert metrics == {
        "name": "Busy stand-in",
        "gpu_utilization": 80,
        "memory_total_mb": 16384,
        "temperature_gpu": 71,
        "power_usage_w": 250.5,
        "power_limit_w": 300,
    }
    assert row == "71 False"


def test_without_a_gpu_there_is_one_warning(harness, alone):
    harness.write("libnvidia-ml.so.1", "")
    source = """
        import warnings
        from peakline import GPUProfiler, Profiler
        warnings.simplefilter("always")
        with GPUProfiler() as gpu:
            print(gpu.get_gpu_metrics(), gpu.get_gpu_metrics())
        profiler = Profiler(enable_gpu=True)
        profiler.start_step("a")
        print(profiler.end_step("a")["gpu_metrics"])
    """
    result = alone(source, env={"LD_LIBRARY_PATH": str(harness.folder)})
    assert (result.stdout, result.stderr.count("RuntimeWarning: ")) == ("{} {}\n{}\n", 1)


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_the_page_has_the_steps_as_text_and_is_written_only_if_asked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    profiler = Profiler(metadata={"<b>": "<script>é"})
    with pytest.raises(ValueError, match="No profiling data"):
        generate_profiling_report(profiler)
    with profiler.profile("<img>"):
        pass
    text = generate_profiling_report(profiler, output_dir=None)
    page = Page(text)
    assert {"Profiling Report", "Total Time", "<img>", "<b>", "<script>é"} <= {*page.texts}
    assert not {"img", "b", "script"} & page.tags
    assert not list(tmp_path.iterdir())
    assert generate_profiling_report(profiler, "a/b", "c", open_browser=False) == text
    assert (tmp_path / "a/b/c.html").read_text() == text
    assert "Total Time" not in generate_profiling_report(profiler, None, measure_time=False)


def test_a_run_has_each_steps_spread_device_time_and_peaks_and_its_page_the_plan(harness):
    report = harness.pyopencl("""
        import time, peakline
        def main():
            spare = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 8 * MIB)
            kept = cla.to_device(queue, host)
            for pause in (0.1, 0.3):
                with peakline.profile("work"):
                    (kept + 1).get()  # @work
                    time.sleep(pause)
            spare.release()
            with peakline.profile("rest"):
                pass
        main()
        print(*(row["duration"] for row in peakline.default_profiler.steps))
        peakline.generate_profiling_report(file_name="page", open_browser=False)
    """)
    first, second, _ = map(float, report.result.stdout.split())
    work, rest = report["steps"]
    figures = [work[key] for key in ("total_s", "min_s", "max_s", "stddev_s")]
    expected = [first + second, *sorted([first, second]), abs(first - second) / 2]
    assert figures == pytest.approx(expected, abs=0.02)
    assert (work["peak_bytes"]["opencl:0"], rest["peak_bytes"]["opencl:0"]) == (10 * MIB, MIB)
    assert (work["device_s"], rest["device_s"]) == (report.line("work")["device_s"], 0)
    assert "work" in report.result.stderr.partition("\nSteps")[2]
    assert harness.peakline("report", "--html", "run.html", report.folder).returncode == 0
    for name in ("reports/page.html", "run.html"):
        texts = Page((harness.folder / name).read_text()).texts
        assert {"work", "Peak of opencl:0", "10.0 MiB"} <= {*texts}
        assert any("spare is never used" in text for text in texts)


@pytest.mark.parametrize("python", interpreters(), ids=interpreter_name)
def test_a_bare_profile_needs_no_import_and_narrows_the_lines(harness, python):
    source = """
        import time
        def helper():
            time.sleep(0.1)  # @helper
        @profile
        def wanted():
            helper()  # @wanted
        wanted()
        with profile("other"):
            helper()
    """
    report = harness.profile(python, harness.write("program.py", source))
    assert {step["name"] for step in report["steps"]} == {"wanted", "other"}
    assert [row["line"] for row in report["lines"] if row["wait_s"]] == [report.lines["wanted"]]
    assert harness.report(report.folder, "--all").line("helper")["wait_s"] > 0.15


def test_the_package_ships_its_types(harness):
    source = """
        import peakline
        from profiling_py import Profiler

        with peakline.record() as run:
            pass
        reveal_type(run.plan[0].findings[0].change_at.line)
        reveal_type(Profiler().total_duration)
    """
    mypy = [sys.executable, "-m", "mypy", "--strict", "--cache-dir", CACHE / "mypy-as-a-user"]
    result = harness.execute(*mypy, harness.write("a.py", source))
    assert result.returncode == 0, result.stdout
    assert '"int | None"' in result.stdout.replace("builtins.", "")
