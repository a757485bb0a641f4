"""`peakline run` leaves the program as it is, and says clearly what went wrong."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from support.harness import MIB, PEAKLINE


def assert_one_line(result, status, *words):
    assert result.returncode == status
    assert result.stdout == ""
    assert len(result.stderr.splitlines()) == 1, result.stderr
    for word in words:
        assert word in result.stderr


@pytest.mark.parametrize("status", [0, 1, 42, 255])
def test_output_input_and_status_are_the_programs(harness, status):
    script = f"cat; echo out; echo err >&2; exit {status}"
    result = harness.peakline("run", "-q", "sh", "-c", script, input="in\n")
    assert (result.stdout, result.stderr, result.returncode) == ("in\nout\n", "err\n", status)


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGKILL, signal.SIGINT, signal.SIGPIPE])
def test_a_fatal_signal_is_passed_on(harness, number):
    report = harness.profile("sh", "-c", f"kill -{number} $$", status=-number)
    assert report["exit"] == {"code": None, "signal": number}
    assert not report["complete"]
    assert f"was killed by {number.name}" in report.result.stderr


def test_everything_after_the_program_belongs_to_it(harness):
    script = harness.write("sub/program.py", "import sys\nprint(sys.argv, __name__, sys.path[0])")
    words = ["sub/program.py", "-o", "x", "--help", "-q", "--", "a b"]
    assert harness.profile(*words).result.stdout == harness.execute(sys.executable, *words).stdout
    module = harness.profile("-m", "program", "-o", "x", cwd=script.parent).result.stdout
    assert module.startswith(f"['{script}', '-o', 'x'] __main__")


def test_descriptors_signal_state_and_the_users_variables_are_kept(harness):
    script = (
        "ls /proc/$$/fd; grep '^Sig[BI]' /proc/self/status; echo $LD_PRELOAD $OPENCL_LAYERS >&2"
    )
    variables = {"LD_PRELOAD": "libm.so.6", "OPENCL_LAYERS": "mine.so"}

    def prepare():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

    alone = harness.execute("bash", "-c", script, env=variables, preexec_fn=prepare)
    under = harness.peakline("run", "-q", "bash", "-c", script, env=variables, preexec_fn=prepare)
    assert (under.stdout, under.returncode) == (alone.stdout, 0)
    assert ":libm.so.6 mine.so:" in under.stderr


COUNTS_SIGNALS = """
    import signal, sys, time
    count = 0
    def heard(*_):
        global count
        count += 1
    signal.signal(signal.SIGINT, heard)
    print("ready", flush=True)
    sys.stdin.read()
    print(count)
"""


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["launcher", "group"])
def test_a_signal_reaches_the_program_exactly_once(harness, send):
    command = [PEAKLINE, "run", "-q", harness.write("program.py", COUNTS_SIGNALS)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=harness.folder, start_new_session=True, **pipes) as launcher:
        assert launcher.stdout.readline() == "ready\n"
        send(launcher.pid, signal.SIGINT)
        time.sleep(1)
        assert launcher.communicate("")[0] == "1\n"
    assert launcher.returncode == 0


def test_a_run_whose_launcher_was_killed_still_opens(harness):
    program = harness.build("""
        cl_mem a = make(MIB);
        puts("ready"), fflush(stdout);
        getchar();
        cl_mem b = make(2 * MIB);
        puts("finished");
    """)
    command = [PEAKLINE, "run", "-o", "run", program]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        command, cwd=harness.folder, env=harness.environment, **pipes
    ) as launcher:
        assert launcher.stdout.readline() == "ready\n"
        assert harness.report("run").space["peak_bytes"] == MIB
        launcher.kill()
        assert launcher.communicate("\n")[0] == "finished\n"
    report = harness.report("run")
    assert [row["name"] for row in report.space["at_peak"]] == ["b", "a"]
    assert report["exit"] == {"code": None, "signal": None}
    assert not report["complete"]


def test_children_write_their_own_traces_wherever_they_change_to(harness):
    program = harness.build("""
        cl_mem a = make(atoi(getenv("SIZE")));
        if (fork() == 0)
            _exit(0);
        for (int file = 3; file < 1000; file++)
            close(file);
        for (int i = 0; i < 3000; i++)
            download(a, 0, 4);
        release(a);
    """)
    report = harness.profile("sh", "-c", f"cd /; SIZE=100 {program} & SIZE=200 {program}; wait")
    spaces = [space for space in report["spaces"] if space["name"] == "opencl:0"]
    assert sorted(space["peak_bytes"] for space in spaces) == [100, 200]
    assert {space["pid"] for space in spaces} < {process["pid"] for process in report["processes"]}
    assert report["complete"]


def test_a_program_built_with_a_sanitizer_or_statically_still_runs(harness):
    source = harness.write(
        "program.c", '#include <stdio.h>\nint main(void) { puts("hi"); return 3; }'
    )
    sanitized = harness.profile(
        harness.compile(source, "-fsanitize=address", libraries=()), status=3
    )
    static = harness.profile(harness.compile(source, "-static", libraries=()), status=3)
    assert sanitized.result.stdout == static.result.stdout == "hi\n"
    assert "linked statically" in static.notes
    assert "under a sanitizer" in sanitized.notes


def test_an_installation_under_a_path_with_spaces_records(harness):
    prefix = harness.folder / "my tools: é"
    shutil.copytree(PEAKLINE.parents[1] / "lib" / "peakline", prefix / "lib" / "peakline")
    (prefix / "bin").mkdir()
    command = shutil.copy(PEAKLINE, prefix / "bin")
    program = harness.build("make(MIB);")
    result = harness.execute(command, "run", "-q", program, env={"TMPDIR": str(harness.folder)})
    assert (result.returncode, result.stderr) == (0, "")
    assert "peak 1.0 MiB" in harness.peakline("report").stdout


def test_a_missing_or_unrunnable_program_gets_one_line_and_leaves_nothing(harness):
    harness.write("data", "")
    assert_one_line(harness.peakline("run", "./absent"), 127, "./absent", "No such file")
    assert_one_line(harness.peakline("run", "absent.py"), 127, "absent.py")
    assert_one_line(harness.peakline("run", "data"), 127, "write ./data")
    assert_one_line(harness.peakline("run", "-o", "run", "./data"), 126, "Permission denied")
    assert [path.name for path in harness.folder.iterdir()] == ["data"]


@pytest.mark.parametrize("words", [[], ["-o"], ["--bogus", "true"], ["-o", "run"], ["-m"]])
def test_bad_usage_gets_one_line(harness, words):
    assert_one_line(harness.peakline("run", *words), 125)


@pytest.mark.parametrize("folder", ["/proc/run", "absent/run", "file/run"])
def test_an_unwritable_folder_gets_one_line_and_the_program_does_not_start(harness, folder):
    harness.write("file", "")
    assert_one_line(harness.peakline("run", "-o", folder, "echo", "started"), 125, folder, "-o")


@pytest.mark.parametrize("taken", ["run1", "file", "."])
def test_a_used_folder_gets_one_line_and_nothing_is_overwritten(harness, taken):
    harness.write("file", "precious")
    harness.profile("true")

    def contents():
        return {path: path.read_bytes() for path in harness.folder.rglob("*") if path.is_file()}

    before = contents()
    assert_one_line(harness.peakline("run", "-o", taken, "echo", "started"), 125, "already in use")
    assert contents() == before


def test_runs_in_the_same_second_get_their_own_folders_and_the_newest_is_reported(harness):
    for word in "abc":
        harness.peakline("run", "echo", word)
        time.sleep(0.02)
    assert len(list((harness.folder / "peakline-runs").glob("echo-*"))) == 3
    assert '"c"' in harness.peakline("report", "--json").stdout


def test_a_closed_standard_error_does_not_change_the_status(harness):
    read_end, write_end = os.pipe()
    os.close(read_end)
    result = harness.peakline("run", "sh", "-c", "exit 7", capture_output=False, stderr=write_end)
    os.close(write_end)
    assert result.returncode == 7
