"""Programs that live close to a limit on memory, or give up being root."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from support.harness import KIB, MIB, PEAKLINE

THREADS, THREADS_STACK = 400, 512 * KIB
NOBODY = 65534

# With its threads all alive, it prints the two sizes that `ulimit -v` and `ulimit -d` bound.
CROWD = f"""
    #include <pthread.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    static pthread_barrier_t all;
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    static void *work(void *rounds) {{
        pthread_mutex_lock(&turn);
        for (long i = 0; i < (long)rounds; i++) {{
            void *volatile block = malloc({MIB}); // @work
            free(block);
        }}
        pthread_mutex_unlock(&turn);
        pthread_barrier_wait(&all);
        return NULL;
    }}
    int main(int count, char **words) {{
        pthread_attr_t small;
        pthread_attr_init(&small);
        pthread_attr_setstacksize(&small, {THREADS_STACK});
        pthread_barrier_init(&all, NULL, {THREADS} + 1);
        pthread_t thread;
        for (int i = 0; i < {THREADS}; i++)
            if (count != 2 || pthread_create(&thread, &small, work, (void *)atol(words[1])))
                return 1;
        pthread_barrier_wait(&all);
        char line[100];
        for (FILE *status = fopen("/proc/self/status", "r"); fgets(line, sizeof line, status);)
            if (!strncmp(line, "VmPeak", 6) || !strncmp(line, "VmData", 6))
                printf("%ld ", atol(line + 7));
    }}
"""


def limited(option, kibibytes):
    return ["sh", "-c", f'ulimit {option} {kibibytes} && exec "$@"', "sh"]


@pytest.mark.parametrize(("option", "rounds"), [("-v", 0), ("-d", 0), ("-v", 1000)])
def test_threads_that_fit_a_limit_alone_fit_under_peakline(harness, option, rounds):
    harness.environment["MALLOC_ARENA_MAX"] = "1"
    program = harness.compile(harness.write("program.c", CROWD), libraries=())
    needed = int(harness.execute(program, rounds).stdout.split()[option == "-d"])
    assert harness.execute(*limited(option, needed * 9 // 10), program, rounds).returncode == 1
    report = harness.profile(*limited(option, needed + needed // 20), program, rounds)
    assert report["complete"]
    assert "some threads got no timer" in report.notes
    if rounds:
        assert report.line("work")["alloc_bytes"] == THREADS * rounds * MIB


def test_a_generous_limit_costs_no_detail(harness):
    harness.environment["MALLOC_ARENA_MAX"] = "1"
    program = harness.compile(harness.write("program.c", CROWD.replace(str(THREADS), "100")))
    assert "no timer" not in harness.profile(*limited("-v", 16 << 20), program, 1).notes


def test_a_limit_that_the_program_sets_itself_is_respected_too(harness):
    """Peakline's first signal stack alone would take the 8 MiB that are left."""
    text = """
        import faulthandler, resource, sys
        faulthandler.enable()
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        limit = int(sys.argv[1]) if sys.argv[1:] else size + (108 << 20)
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        faulthandler.disable()
        held = bytes(100 << 20)  # @held
        sum(range(5_000_000))  # @sum
        print(limit)
    """
    script = harness.write("program.py", text)
    report = harness.profile(sys.executable, script, harness.execute(sys.executable, script).stdout)
    assert report["complete"]
    assert report.line("held")["peak_bytes"] // MIB == 100
    assert report.line("sum")["cpu_s"] > 0


def test_recording_stops_before_its_tables_take_the_programs_room(harness):
    """A million blocks take 32 MiB, and so would a table of them."""
    text = """
        #include <stdlib.h>
        int main(void) {
            for (int i = 0; i < 1000000; i++)
                if (!malloc(16))
                    return 1;
            return !malloc(150 << 20);
        }
    """
    program = harness.compile(harness.write("program.c", text), libraries=())
    report = harness.profile(*limited("-v", 200 * KIB), program, options=["--exact"])
    assert not report["complete"]
    assert "raise `ulimit -v`" in report.notes


@pytest.fixture
def stranger(harness):
    """Gives a command that only its owner can reach, and a line of C that shuts a process out.

    Root becomes another user. Anyone else locks the folders, which comes to the same.
    """
    with tempfile.TemporaryDirectory(dir=harness.folder) as home:
        (Path(home) / "bin").mkdir()
        shutil.copytree(PEAKLINE.resolve().parents[1] / "lib/peakline", f"{home}/lib/peakline")
        step = f"setuid({NOBODY})" if os.geteuid() == 0 else f'chmod("{home}", 0)'
        yield shutil.copy(PEAKLINE, f"{home}/bin"), step


def run_as_stranger(harness, stranger, body):
    command, step = stranger
    text = f"""
        #define _GNU_SOURCE
        #include <fcntl.h>
        #include <spawn.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <sys/stat.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int main(void) {{
            if ({step})
                return 1;
            {body}
        }}
    """
    program = harness.compile(harness.write("program.c", text), libraries=())
    result = harness.execute(
        command, "run", "-q", "-o", "run", program, env={"LD_PRELOAD": "libm.so.6"}
    )
    assert (result.returncode, result.stderr) == (0, "")
    return harness.report("run", result=result)


def test_a_program_that_gives_up_root_is_still_recorded(harness, stranger):
    body = f"""
        for (int i = 0; i < 200000; i++) {{
            void *volatile block = malloc({MIB}); // @block
            free(block);
        }}
    """
    report = run_as_stranger(harness, stranger, body)
    assert report["complete"]
    assert report.line("block")["alloc_bytes"] == 200_000 * MIB


def test_its_children_start_without_a_word_from_the_linker_and_are_missed(harness, stranger):
    calls = [
        'execv("/bin/sh", words)',
        'execvp("sh", words)',
        'execve("/bin/sh", words, environ)',
        'execvpe("sh", words, environ)',
        'fexecve(open("/bin/sh", O_RDONLY), words, environ)',
        'execl("/bin/sh", "sh", "-c", words[2], NULL)',
        'execlp("sh", "sh", "-c", words[2], NULL)',
        'execle("/bin/sh", "sh", "-c", words[2], NULL, environ)',
        'posix_spawn(NULL, "/bin/sh", NULL, NULL, words, environ)',
        'posix_spawnp(NULL, "sh", NULL, NULL, words, environ)',
        "system(words[2])",
        'pclose(popen(words[2], "w"))',
    ]
    body = 'char *words[] = {"sh", "-c", "echo $LD_PRELOAD", NULL};\n' + "".join(
        f"if (!fork()) {{ {call}; wait(NULL); _exit(0); }} wait(NULL);\n" for call in calls
    )
    report = run_as_stranger(harness, stranger, body)
    assert report.result.stdout == "libm.so.6\n" * len(calls)
    assert not report["complete"]
    assert "start Peakline as that user" in report.notes
    assert "pass those on" not in report.notes


def test_a_program_that_becomes_another_out_of_reach_is_missed(harness, stranger):
    report = run_as_stranger(harness, stranger, 'execl("/bin/true", "true", NULL);')
    assert harness.peakline("check", "--max-peak", "host=1GiB", report.folder).returncode != 0
