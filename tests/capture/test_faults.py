"""Whatever happens to Peakline, the program goes on, and the run says what is missing."""

import json
import mmap
import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.harness import MIB, PEAKLINE, PROGRAMS

KILLS = int(os.environ.get("PEAKLINE_KILLS", "15"))
BLOCK = 1 << 18
COUNT, STOP, PID = range(3)
BUSY = """
    for (int i = 0; i < 300000; i++) {
        void *volatile block = malloc(MIB);
        free(block);
    }
    puts("finished");
"""


def wait_until(condition):
    limit = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < limit
        time.sleep(0.001)


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def members_of(session):
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = path.read_text().rpartition(")")[2].split()
        except (FileNotFoundError, ProcessLookupError):
            continue
        if int(fields[3]) == session and fields[0] != "Z":
            found.append(path.parent.name)
    return found


@contextmanager
def counting(harness, program, *options, **how):
    """Starts counted.c under the launcher, and gives that and the program's shared words."""
    shutil.rmtree(harness.folder / "run", ignore_errors=True)
    (harness.folder / "words").write_bytes(bytes(24))
    command = [PEAKLINE, "run", "-o", "run", "--max-size", "8MiB", *options, program, "words"]
    with open(harness.folder / "words", "r+b") as file:
        words = memoryview(mmap.mmap(file.fileno(), 24)).cast("Q")
    with subprocess.Popen(
        command, cwd=harness.folder, **(how or {"start_new_session": True})
    ) as launcher:
        try:
            wait_until(lambda: words[COUNT])
            yield launcher, words
        finally:
            words[STOP] = 1


def blocks_in_run(harness):
    result = harness.peakline("report", "--json", "run")
    assert result.returncode == 0, result.stderr
    rows = json.loads(result.stdout)["lines"]
    return sum(row["alloc_bytes"] for row in rows if row["function"] == "main") // BLOCK


@pytest.fixture
def counted(harness):
    return harness.compile(PROGRAMS / "counted.c", libraries=())


def test_a_program_killed_at_any_moment_has_all_its_blocks_in_the_run(harness, counted):
    chance = random.Random(1)
    for _ in range(KILLS):
        with counting(harness, counted, "-q") as (launcher, words):
            time.sleep(chance.uniform(0, 0.5) ** 2)
            os.kill(words[PID], signal.SIGKILL)
        assert launcher.returncode == -signal.SIGKILL
        assert blocks_in_run(harness) - words[COUNT] in (0, 1)


@pytest.mark.parametrize("with_helpers", [False, True])
def test_a_program_whose_launcher_is_killed_runs_on_still_recording(harness, counted, with_helpers):
    chance = random.Random(2)
    for _ in range(KILLS):
        with counting(harness, counted, "-q") as (launcher, words):
            time.sleep(chance.uniform(0, 0.5) ** 2)
            for pid in map(int, members_of(launcher.pid)) if with_helpers else [launcher.pid]:
                if pid != words[PID]:
                    os.kill(pid, signal.SIGKILL)
            wait_until(lambda then=words[COUNT]: words[COUNT] > then + 5000)
        wait_until(lambda: not members_of(launcher.pid))
        assert blocks_in_run(harness) == words[COUNT]


def forking_under_filter(harness, call, verdict):
    """Profiles a parent and its child. The child starts its trace with one call filtered."""
    text = f"""
        #include <errno.h>
        #include <linux/filter.h>
        #include <linux/seccomp.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <sys/prctl.h>
        #include <sys/resource.h>
        #include <sys/syscall.h>
        #include <sys/wait.h>
        #include <unistd.h>
        void *volatile kept;
        int main(int count, char **words) {{
            if (count > 1)
                return !(kept = malloc({2 * MIB})); // @child
            kept = malloc({MIB}); // @parent
            struct sock_filter rules[] = {{
                BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_{call}, 0, 1),
                BPF_STMT(BPF_RET, {verdict}),
                BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)}};
            struct sock_fprog filter = {{sizeof rules / sizeof *rules, rules}};
            if (fork() == 0) {{
                setrlimit(RLIMIT_CORE, &(struct rlimit){{0, 0}});
                prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
                if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
                    execl(words[0], words[0], "child", NULL);
                _exit(1);
            }}
            int status;
            wait(&status);
            printf("%d", status & 0xff7f);
        }}
    """
    return harness.profile(harness.compile(harness.write("program.c", text), libraries=()))


@pytest.mark.parametrize("call", ["fallocate", "renameat"])
def test_a_process_that_dies_as_it_makes_its_file_leaves_a_run_that_opens(harness, call):
    report = forking_under_filter(harness, call, "SECCOMP_RET_KILL_PROCESS")
    assert report.result.stdout == str(signal.SIGSYS.value)
    assert report.line("parent")["alloc_bytes"] == MIB
    assert len(list(report.folder.glob("*.trace.new"))) == 1


def test_a_process_that_may_not_rename_files_is_still_recorded(harness):
    report = forking_under_filter(harness, "renameat", "SECCOMP_RET_ERRNO | EPERM")
    assert report.result.stdout == "0"
    assert report.line("child")["alloc_bytes"] == 2 * MIB
    assert not list(report.folder.glob("*.new"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_to_the_group_ends_the_program_and_still_gives_the_answer(
    harness, counted, number
):
    with counting(harness, counted, start_new_session=True, stderr=subprocess.PIPE) as (
        launcher,
        words,
    ):
        wait_until(lambda: words[COUNT] > 100_000)
        os.killpg(launcher.pid, number)
        assert f"was killed by {number.name}".encode() in launcher.communicate()[1]
    assert (launcher.returncode, members_of(launcher.pid)) == (-number, [])
    assert blocks_in_run(harness) - words[COUNT] in (0, 1)


def test_ctrl_z_stops_both_and_they_go_on(harness, counted):
    with counting(harness, counted, "-q", process_group=0) as (launcher, words):
        wait_until(lambda: words[COUNT] > 50_000)
        os.killpg(launcher.pid, signal.SIGTSTP)
        wait_until(lambda: state_of(launcher.pid) == state_of(words[PID]) == "T")
        os.killpg(launcher.pid, signal.SIGCONT)
        wait_until(lambda then=words[COUNT]: words[COUNT] > then + 5000)
    assert (launcher.returncode, blocks_in_run(harness)) == (0, words[COUNT])


def test_a_folder_that_is_deleted_does_no_harm(harness, counted):
    with counting(harness, counted, stderr=subprocess.PIPE, text=True) as (launcher, words):
        wait_until(lambda: words[COUNT] > 50_000)
        (harness.folder / "run").rename(harness.folder / "gone")
        shutil.rmtree(harness.folder / "gone")
        wait_until(lambda then=words[COUNT]: words[COUNT] > then + 500_000)
        words[STOP] = 1
        (line,) = launcher.communicate()[1].splitlines()
    assert launcher.returncode == 0
    assert "No such file" in line


@pytest.mark.parametrize("kibibytes", [8, 16, 64, 700])
def test_a_full_disk_does_no_harm(harness, kibibytes):
    script = f'mount -t tmpfs -o size={kibibytes}k none disk && exec "$@"'
    (harness.folder / "disk").mkdir()
    command = [PEAKLINE, "run", "-o", "disk/run", harness.build(BUSY)]
    result = harness.execute("unshare", "-rm", "sh", "-c", script, "sh", *command)
    assert (result.returncode, result.stdout) == (0, "finished\n"), result.stderr
    assert "No space left" in result.stderr


@pytest.mark.parametrize("limit", ["-f 200", "-n 12", "-v 3000000", "-s 256"])
def test_a_limit_that_the_program_can_live_with_does_no_harm(harness, limit):
    """The program leaves OpenCL alone, since PoCL's compiler writes large files of its own."""
    text = f'#include "device.h"\nint main(void) {{ {BUSY} }}'
    command = [PEAKLINE, "run", "-o", "run", harness.compile(harness.write("program.c", text))]
    result = harness.execute("sh", "-c", f'ulimit {limit} && exec "$@"', "sh", *command)
    assert (result.returncode, result.stdout) == (0, "finished\n"), result.stderr
    assert harness.report("run")["complete"] == (limit != "-f 200")


@pytest.mark.parametrize(
    ("hoard", "words"),
    [
        ('while (open("/dev/null", O_RDONLY) >= 0) {}', "Too many open files"),
        (
            "for (size_t size = MIB; size >= 4096; size /= 2)"
            " while (mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0) != MAP_FAILED) {}",
            "allocate memory",
        ),
    ],
    ids=["descriptors", "addresses"],
)
def test_a_program_that_has_used_everything_up_goes_on(harness, hoard, words):
    text = f"""
        #include <fcntl.h>
        #include <stdlib.h>
        #include <sys/mman.h>
        #include <sys/resource.h>
        #include <unistd.h>
        enum {{ MIB = 1 << 20 }};
        int main(void) {{
            setrlimit(RLIMIT_NOFILE, &(struct rlimit){{100, 100}});
            setrlimit(RLIMIT_AS, &(struct rlimit){{200 * MIB, 200 * MIB}});
            void *volatile block = malloc(100);
            {hoard}
            for (int i = 0; i < 3000000; i++)
                free(block = malloc(1000));
            return write(1, "finished", 8) != 8;
        }}
    """
    report = harness.profile(harness.compile(harness.write("program.c", text), libraries=()))
    assert (report.result.stdout, report["complete"]) == ("finished", False)
    assert words in report.notes


def test_the_launcher_running_out_of_memory_leaves_the_programs_status(harness):
    command = [
        PEAKLINE,
        "run",
        "-o",
        "run",
        harness.build(BUSY.replace("300000", "1500000"), name="program.c"),
    ]
    script = 'ulimit -Sv 60000 && exec "$1" "$2" "$3" "$4" sh -c "ulimit -Sv unlimited; $5; exit 7"'
    result = harness.execute("sh", "-c", script, "sh", *command)
    assert (result.returncode, result.stdout) == (7, "finished\n")
    assert "out of memory" in result.stderr


def test_a_closed_pipe_ends_the_program_as_it_would_alone(harness):
    script = f"set -o pipefail; {PEAKLINE} run -o run yes 2>&1 | head -1"
    result = harness.execute("bash", "-c", script)
    assert (result.returncode, result.stdout) == (128 + signal.SIGPIPE, "y\n")
    assert harness.report("run")["exit"]["signal"] == signal.SIGPIPE


@pytest.mark.parametrize("options", [[], ["--exact", "--native"]], ids=["usual", "exact"])
def test_storms_of_forks_execs_libraries_and_threads(harness, options):
    report = harness.profile(harness.compile(PROGRAMS / "storm.c"), options=options, timeout=120)
    assert report.result.stdout == f"{10 * 150}\n"
    assert report.space["peak_bytes"] in (MIB, 2 * MIB)
    assert sum(row["transfer_bytes"] for row in report["lines"]) == 2 * 150 * 64


def test_a_run_from_someone_else_reads_nothing_outside_it(harness):
    """Its traces name a file of this user's, on this very host, and it has no symbols."""
    made = harness.profile(
        harness.write("program.py", "held = bytearray(1 << 20)  # private words")
    )
    (made.folder / "symbols").unlink()
    sent = shutil.copytree(made.folder, harness.folder / "sent")
    assert (
        "private words" in harness.peakline("report", "--source", "program.py", made.folder).stdout
    )
    assert "private words" not in harness.peakline("report", "--source", "program.py", sent).stdout
    sealed = harness.profile(harness.folder / "program.py")
    (sent / "symbols").symlink_to(sealed.folder / "symbols")
    assert (
        "private words"
        not in harness.peakline("report", "--salvage", "--source", "program.py", sent).stdout
    )
