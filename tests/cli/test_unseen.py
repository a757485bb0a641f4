"""`check` and `diff` neither pass nor conclude from what a run could not see."""

import json
import math
import re
import shutil
import sys

import pytest

from support.harness import KIB, MIB, ROOT, Harness
from support.torch_fixtures import once, torch_settings

HOLDER = """
    #include <stdlib.h>
    #include <string.h>
    #include <unistd.h>
    void *volatile kept;
    /* Holds so many MiB in one block, and so many small blocks, between which as many are freed. */
    int main(int count, char **words) {
        size_t size = (size_t)atoi(words[1]) << 20;
        memset(kept = malloc(size), 1, size); // @large
        for (int i = 0; count > 2 && i < atoi(words[2]); i++) {
            free(kept = malloc(100));
            kept = malloc(100);
        }
        usleep(30000);
    }
"""


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    def build(folder):
        harness = Harness(folder)
        return (
            harness.compile(harness.write("holder.c", HOLDER), libraries=()),
            harness.compile(harness.write("static.c", HOLDER), "-static", libraries=()),
        )

    return once(tmp_path_factory, "holders", build)


@pytest.fixture
def holder(programs):
    return programs[0]


def record(harness, name, *words, status=0, **options):
    assert harness.peakline("run", "-q", "-o", name, *words, **options).returncode == status
    return harness.folder / name


def check(harness, *words):
    result = harness.peakline("check", *words)
    return result.returncode, " ".join((result.stdout + result.stderr).split())


def diff(harness, before, after):
    data = json.loads(harness.peakline("diff", "--json", before, after).stdout)
    data["spaces"] = {space["name"]: space for space in data["spaces"]}
    return data, " ".join(harness.peakline("diff", before, after).stdout.split())


def test_a_run_that_lacks_any_one_trace_is_refused(harness, holder):
    run = record(harness, "run", "sh", "-c", f"{holder} 50; {holder} 1; true")
    assert check(harness, "--max-peak", "host=20MiB", run)[0] == 1
    traces = [path.name for path in run.glob("*.trace")]
    assert len(traces) >= 3
    for number, name in enumerate(traces):
        ignored = shutil.ignore_patterns(name.replace(".trace", ".*"))
        copy = shutil.copytree(run, harness.folder / f"copy{number}", ignore=ignored)
        result = harness.peakline("report", copy)
        assert (result.returncode, f"lacks {name}" in result.stderr) == (2, True)
        assert check(harness, "--max-peak", "host=1GiB", copy)[0] == 2
        assert check(harness, "--salvage", "--max-peak", "host=1GiB", copy)[0] == 2
        assert harness.peakline("diff", run, copy).returncode == 2
        assert not harness.report(copy, "--salvage")["complete"]


def test_a_run_that_lacks_some_of_its_brief_processes_is_refused(harness):
    run = record(harness, "run", "bash", "-c", "for i in {1..300}; do /bin/true; done")
    assert check(harness, "--max-peak", "host=1GiB", run)[0] == 0
    whole = (run / "bundle").read_bytes()
    (run / "bundle").write_bytes(whole[: len(whole) // 2])
    assert check(harness, "--max-peak", "host=1GiB", run)[0] == 2
    (run / "bundle").unlink()
    assert check(harness, "--max-peak", "host=1GiB", run)[0] == 2


@pytest.mark.parametrize("pattern", ["*.waits", "symbols"])
def test_a_run_that_lacks_another_file_opens_but_is_not_complete(harness, pattern):
    run = record(harness, "run", "sleep", "0.3")
    copy = shutil.copytree(run, harness.folder / "copy", ignore=shutil.ignore_patterns(pattern))
    assert check(harness, "--max-peak", "host=1GiB", run)[0] == 0
    assert check(harness, "--max-peak", "host=1GiB", copy)[0] == 2
    assert check(harness, "--max-peak", "host=1GiB", "--allow-incomplete", copy)[0] == 0
    report = harness.report(copy)
    assert (report["complete"], "The run lacks" in report.notes) == (False, True)
    assert diff(harness, run, copy)[0]["host_time"] == []


@pytest.mark.parametrize("patterns", [["*.trace"], ["*.trace", "*.waits"], ["*.waits"]])
def test_a_run_without_a_list_of_its_files_is_held_to_its_count(harness, patterns):
    ignored = shutil.ignore_patterns(*patterns)
    copy = shutil.copytree(ROOT / "tests/formats/1-solver", harness.folder / "copy", ignore=ignored)
    status, words = check(harness, "--max-peak", "*=1GiB", copy)
    assert (status, "lacks" in words) == (2, True)


def test_the_hidden_files_that_macos_adds_are_passed_over(harness, holder):
    for rank in "01":
        record(harness, "job", holder, 3, env={"RANK": rank, "WORLD_SIZE": "2"})
    whole = harness.report("job")
    for path in list(harness.folder.glob("job/**/*")):
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7" + bytes(200))
    assert harness.report("job") == whole


def test_a_job_is_checked_only_with_all_its_ranks_seen(harness, holder):
    half = record(
        harness, "half", "sh", "-c", f"for r in 0 1; do RANK=$r WORLD_SIZE=4 {holder} 1; done"
    )
    assert check(harness, "--max-peak", "host=1GiB", half)[0] == 2
    for name, options in (("whole", []), ("paused", ["--paused"])):
        record(harness, name, holder, 30, env={"RANK": "0", "WORLD_SIZE": "2"})
        record(harness, name, *options, holder, 1, env={"RANK": "1", "WORLD_SIZE": "2"})
    for words in (["--max-peak", "host=1GiB"], ["--fail-on", "growth"]):
        assert (check(harness, *words, "whole")[0], check(harness, *words, "paused")[0]) == (0, 2)
    assert check(harness, "--baseline", "whole", "paused")[0] == 2
    assert check(harness, "--max-peak", "resident=20MiB", "whole")[0] == 1
    part = shutil.copytree(harness.folder / "whole", harness.folder / "part")
    shutil.rmtree(part / "rank-0")
    data, text = diff(harness, "whole", part)
    assert not data["spaces"]["host"]["comparable"]
    assert "some ranks of the later run are missing" in text


def test_a_sampled_peak_is_an_estimate_and_decides_nothing_within_its_error(harness, holder):
    truth = MIB + 200_000 * 100
    runs = [record(harness, f"run{number}", holder, 1, 200_000) for number in range(4)]
    host = harness.report(runs[0]).host
    peak, error = host["peak_bytes"], host["peak_error_bytes"]
    assert host["estimated"]
    assert error == pytest.approx(3 * math.sqrt((peak - MIB) * 128 * KIB), abs=1)
    for form in ([], ["--markdown"]):
        assert "MiB, estimated (RSS" in harness.peakline("report", *form, runs[0]).stdout
    assert "Peak of host (estimated)" in harness.peakline("report", "--html", "-", runs[0]).stdout
    limits = (peak - error - 1, peak - 1, peak + 1, peak + error)
    results = [check(harness, "--max-peak", f"host={limit}", runs[0]) for limit in limits]
    assert [status for status, _ in results] == [1, 2, 2, 0]
    assert all("estimated" in words for _, words in results)

    for later in runs[1:]:
        assert check(harness, "--baseline", runs[0], later)[0] == 0
    assert (
        check(harness, "--baseline", runs[0], record(harness, "more", holder, 21, 200_000))[0] == 1
    )
    assert "(estimated, ±" in diff(harness, runs[0], runs[1])[1]

    exact = record(harness, "exact", "--exact", holder, 1, 200_000)
    assert not harness.report(exact).host["estimated"]
    assert check(harness, "--max-peak", f"host={truth + 16 * KIB}", exact)[0] == 0


def test_a_broken_limit_decides_though_another_is_in_doubt(harness, holder):
    run = record(harness, "run", "--paused", holder, 40)
    status, words = check(harness, "--max-peak", "host=1GiB", "--max-peak", "resident=30MiB", run)
    assert (status, "paused" in words) == (1, True)


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("{static} 100", "linked statically"),
        ("env {static} 100", "cannot be recorded"),
        ("sh -c {static}\\ 100;true", "far more than was seen"),
        ("env -i {holder} 100", "without Peakline's LD_PRELOAD"),
        ("--paused {holder} 100", "paused"),
        ("--cpu-only {holder} 100", "--cpu-only"),
    ],
)
def test_memory_that_was_not_recorded_passes_no_budget(harness, programs, command, reason):
    text = command.format(holder=programs[0], static=programs[1])
    run = record(harness, "run", *(word.replace("\\", "") for word in re.split(r"(?<!\\) ", text)))
    seen = record(harness, "seen", programs[0], 1)
    status, words = check(harness, "--max-peak", "host=50MiB", run)
    assert (status, reason in words) == (2, True)
    assert check(harness, "--baseline", seen, run)[0] == 2
    assert check(harness, "--max-peak", "host=50MiB", seen)[0] == 0
    # The kernel counts what is resident, whatever the program is.
    assert check(harness, "--max-peak", "resident=99MiB", run)[0] == 1
    assert check(harness, "--max-peak", "resident=130MiB", run)[0] == 0


def test_a_program_under_a_sanitizer_passes_no_budget(harness):
    program = harness.compile(
        harness.write("program.c", HOLDER), "-fsanitize=address", libraries=()
    )
    run = record(harness, "run", program, 30, env={"ASAN_OPTIONS": "detect_leaks=0"})
    status, words = check(harness, "--max-peak", "host=20MiB", run)
    assert (status, "sanitizer" in words) == (2, True)


def test_diff_gives_rss_beside_the_hosts_peak(harness, holder):
    data, text = diff(harness, record(harness, "a", holder, 80), record(harness, "b", holder, 40))
    before, after = (data["resident"][f"peak_bytes_{side}"] for side in ("before", "after"))
    assert (before - after) / MIB == pytest.approx(40, abs=2)
    assert data["resident"]["comparable"]
    assert re.search(r"host peak 80.\d MiB → 40.\d MiB .* resident \(RSS\) 8\d.\d MiB → 4\d", text)


@pytest.mark.parametrize("options", [["--paused"], ["--cpu-only"]])
def test_diff_claims_no_saving_from_a_run_that_did_not_look(harness, holder, options):
    data, text = diff(
        harness, record(harness, "a", holder, 80), record(harness, "b", *options, holder, 80)
    )
    host = data["spaces"]["host"]
    assert (host["comparable"], host["at_peak"]) == (False, [])
    assert "cannot be compared" in text
    assert "−80" not in text


def test_diff_claims_no_saving_from_a_run_that_failed(harness, holder):
    failed = record(harness, "b", "sh", "-c", f"{holder} 8; exit 3", status=3)
    data, text = diff(harness, record(harness, "a", holder, 80), failed)
    assert data["spaces"]["host"]["reason"] == "the later run did not end well"
    assert "%" not in text


def test_a_deep_run_is_not_held_against_a_plain_one_for_what_only_it_saw(harness):
    program = harness.build("""
        cl_mem barely_used = make(MIB);
        cl_mem only_passed = make(MIB);
        touch(barely_used);
        look(only_passed);
        finish();
        release(only_passed);
        release(barely_used);
    """)
    plain, deep = harness.profile(program), harness.profile(program, options=["--deep"])
    assert {"overallocation", "unused_allocation"} <= set(deep.patterns) - set(plain.patterns)
    for pair in ((deep.folder, plain.folder), (plain.folder, deep.folder)):
        data, text = diff(harness, *pair)
        device = data["spaces"]["opencl:0"]
        assert all(finding["before"] and finding["after"] for finding in device["findings"])
        assert (device["comparable"], device["findings_not_compared"] > 0) == (True, True)
        assert device["plan"] in (None, "unknown")
        assert not data["spaces"]["host"]["comparable"]
        assert data["host_time"] == data["device_time"] == []
        assert not re.search(r"\b(gone|new)\b", text)
        status, words = check(harness, "--baseline", *pair)
        assert (status, "ok opencl:0" in words, "--deep" in words) == (2, True, True)


def test_any_pattern_is_not_passed_where_uses_were_thinned_away(harness):
    run = harness.c("""
        cl_mem field = make(MIB);
        for (int i = 0; i < 2000; i++) {
            touch(field);
            finish();
        }
        release(field);
    """).folder
    assert check(harness, "--fail-on", "any", run)[0] == 0
    thinned = harness.peakline("check", "--fail-on", "any", run, env={"PEAKLINE_DETAIL": "500"})
    assert (thinned.returncode, "only the end" in thinned.stderr) == (2, True)


def test_a_change_is_named_after_the_kind_of_tensor_that_changed(harness, torch_cache):
    source = """
        import sys, torch
        layer = torch.nn.Linear(1024, 4096, bias=False)
        optimizer = torch.optim.Adam(layer.parameters(), fused=True)
        steps = '''
        layer(torch.ones(1024)).sum().backward(); optimizer.step(); optimizer.zero_grad()
        logits = torch.ones(int(sys.argv[1]), 1 << 18)
        '''
        exec(steps)
    """
    script, env = harness.write("program.py", source), torch_settings(torch_cache)
    runs = [
        record(harness, f"run{rows}", sys.executable, script, rows, env=env) for rows in (28, 20)
    ]
    (row,) = diff(harness, *runs)[0]["spaces"]["torch:cpu"]["at_peak"]
    assert row["before"]["bytes"] - row["after"]["bytes"] == 8 * MIB
    assert "optimizer" not in row["what"]
    assert "[28, 262144]" in row["what"]


MARKED = """
    import subprocess, sys, pytest

    @pytest.mark.peak_memory("21 MiB")
    def test_within_error():
        held = [bytes(100_000) for _ in range(200)]

    @pytest.mark.peak_memory("40 MiB")
    def test_beyond_error():
        held = [bytes(100_000) for _ in range(200)]

    @pytest.mark.peak_memory("50 MiB")
    def test_small_child():
        subprocess.run(["true"], check=True)

    @pytest.mark.peak_memory("50 MiB")
    def test_large_child():
        subprocess.run([sys.executable, "-c", "bytearray(300 << 20)"], check=True)

    @pytest.mark.peak_memory("150 MiB", space="resident")
    def test_untouched():
        bytes(200 << 20)

    @pytest.mark.peak_memory("150 MiB", space="resident")
    def test_touched():
        b"x" * (200 << 20)

    @pytest.mark.peak_memory("150 MiB", space="resident")
    def test_after_a_higher_peak():
        pass
"""


def test_the_pytest_mark_is_held_to_the_same(harness):
    harness.write("test_it.py", MARKED)
    output = harness.execute(sys.executable, "-m", "pytest").stdout
    parts = re.split(r"\n_+ test_(\w+) _+\n", output.partition("short test summary")[0])
    reasons = dict(zip(parts[1::2], parts[2::2], strict=True))
    assert reasons.keys() == {"within_error", "large_child", "touched"}
    assert "within the sampling error" in reasons["within_error"]
    assert "started a program that is not recorded" in reasons["large_child"]
    assert re.search("resident peaks at .* over the limit of 150 MiB", reasons["touched"])


def test_named_shared_memory_passes_no_budget_that_it_exceeds(harness):
    source = """
        import mmap, os, time
        file = os.memfd_create("block")
        os.ftruncate(file, 200 << 20)
        block = mmap.mmap(file, 0)
        for at in range(0, len(block), 4096):
            block[at] = 1
        time.sleep(0.3)
    """
    run = record(harness, "run", sys.executable, harness.write("share.py", source))
    status, words = check(harness, "--max-peak", "host=100MiB", run)
    assert (status, "far more than was seen" in words) == (2, True)
    assert check(harness, "--max-peak", "host=400MiB", run)[0] == 0


def test_rss_that_peaks_between_two_readings_is_of_unknown_kind(harness):
    """The program holds its launcher still, so that no reading falls within the peak."""
    source = """
        import mmap, os, signal, time
        time.sleep(0.3)
        os.kill(os.getppid(), signal.SIGSTOP)
        try:
            file = os.memfd_create("block")
            os.ftruncate(file, 200 << 20)
            with mmap.mmap(file, 0) as block:
                for at in range(0, len(block), 4096):
                    block[at] = 1
        finally:
            os.kill(os.getppid(), signal.SIGCONT)
    """
    run = record(harness, "run", sys.executable, harness.write("spike.py", source))
    assert "of unknown kind" in " ".join(harness.peakline("report", run).stdout.split())
    assert check(harness, "--max-peak", "host=100MiB", run)[0] == 2


@pytest.mark.parametrize("method", ["spawn", "fork", "forkserver"])
def test_workers_that_the_program_terminates_have_lost_nothing(harness, method):
    source = f"""
        import multiprocessing, time
        def work(ready):
            held = b"x" * (40 << 20)
            ready.send(1)
            time.sleep(600)
        if __name__ == "__main__":
            context = multiprocessing.get_context("{method}")
            mine, theirs = context.Pipe()
            context.Process(target=work, args=[theirs], daemon=True).start()
            mine.recv()
            with context.Pool(2) as pool:
                pool.map(abs, range(4))
    """
    run = record(harness, "run", harness.write("program.py", source))
    assert check(harness, "--max-peak", "host=1GiB", run)[0] == 0
    status, text = check(harness, "--max-peak", "host=20MiB", run)
    assert (status, "incomplete" in text) == (1, False)


@pytest.mark.parametrize(
    ("in_child", "in_parent", "words"),
    [
        ("pass", "os.kill(child, 15); os.kill(child, 9); os.wait()", "was killed by SIGKILL"),
        (
            "os.abort()",
            "os.waitid(os.P_PID, child, ENDED); os.kill(child, 15); os.wait()",
            "was killed by SIGABRT",
        ),
        ("unblock(); signal.raise_signal(15)", "os.wait()", "was killed by SIGTERM"),
        ("pass", "os.kill(child, 9); os.waitid(os.P_PID, child, ENDED)", "was not seen to end"),
    ],
    ids=["after ignoring SIGTERM", "crash", "another's SIGTERM", "never reaped"],
)
def test_a_child_that_died_otherwise_fails_the_check_by_its_number(
    harness, in_child, in_parent, words
):
    source = f"""
        import os, resource, signal, time
        ENDED = os.WEXITED | os.WNOWAIT
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.pthread_sigmask(signal.SIG_BLOCK, [15])
        def unblock(): signal.pthread_sigmask(signal.SIG_UNBLOCK, [15])
        reading, writing = os.pipe()
        if not (child := os.fork()):
            os.write(writing, b"x")
            {in_child}
            time.sleep(600)
        os.read(reading, 1)
        {in_parent}
        print(child)
    """
    report = harness.profile(harness.write("program.py", source))
    status, text = check(harness, "--max-peak", "host=1GiB", report.folder)
    assert (status, report["complete"]) == (1, False)
    assert f"process {report.result.stdout.strip()} {words}" in text
