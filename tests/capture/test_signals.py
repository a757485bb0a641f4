"""Sampling goes on, and goes unnoticed, whatever the program does with signals and timers."""

import sys

import pytest

from support.harness import PROGRAMS


@pytest.mark.parametrize(
    "scenario",
    [
        "own_timers",
        "all_reset",
        "all_blocked",
        "short_waits",
        "descriptors_closed",
        "user_changed",
        "tiny_stack",
        "own_signal_stack",
        "large_forks",
        "hungry_handler",
    ],
)
def test_a_native_program_behaves_as_alone_and_is_still_sampled(harness, scenario):
    program = harness.compile(PROGRAMS / "signalled.c", "-g", libraries=())
    assert harness.execute(program, scenario).returncode == 0
    report = harness.profile(program, scenario, timeout=120)
    assert sum(thread["cpu_s"] for thread in report["threads"]) > 0.25


@pytest.mark.parametrize("scenario", ["least_signal_stack", "stale_signal_stack"])
def test_a_signal_stack_that_is_unfit_for_ticks_gets_none(harness, scenario):
    program = harness.compile(PROGRAMS / "signalled.c", "-g", libraries=())
    assert harness.execute(program, scenario).returncode == 0
    report = harness.profile(program, scenario)
    # A kernel with large signal frames refuses the small stack.
    was_sampled = sum(thread["cpu_s"] for thread in report["threads"]) > 0.25
    assert was_sampled != ("signal stack" in report.notes)
    assert was_sampled != (report["unplaced_cpu_s"] > 0.25)


def test_pythons_own_alarms_profilers_and_monitoring_work_as_alone(harness):
    text = """
        import cProfile, faulthandler, pickle, signal, sys, time
        class Own: pass
        seen = []
        faulthandler.enable()
        signal.signal(signal.SIGALRM, lambda *_: seen.append("alarm"))
        signal.signal(signal.SIGPROF, lambda *_: seen.append("profile"))
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        signal.setitimer(signal.ITIMER_PROF, 0.1)
        print(sys.gettrace(), sys.getprofile(), __name__, __file__, sys.path[0], pickle.dumps(Own))
        if hasattr(sys, "monitoring"):
            print([sys.monitoring.get_tool(slot) for slot in range(6)])
        with cProfile.Profile():
            while time.thread_time() < 0.5: pass # @spin
        print(seen, signal.pthread_sigmask(signal.SIG_BLOCK, []))
    """
    harness.write("folder/program.py", text)
    report = harness.profile(sys.executable, "folder/program.py")
    assert report.result.stdout == harness.execute(sys.executable, "folder/program.py").stdout
    assert "['alarm', 'profile']" in report.result.stdout
    assert report.line("spin")["cpu_s"] > 0.25


def test_a_library_still_finds_its_sibling_through_its_own_run_path(harness):
    def library(name, text, *flags):
        source = harness.write(f"{name}.c", text)
        return harness.compile(source, "-shared", "-fPIC", *flags, libraries=())

    (harness.folder / "private").mkdir()
    library("sibling", "int answer = 42;").rename(harness.folder / "private" / "libsibling.so")
    text = '#include <dlfcn.h>\nint ask(void) {\nreturn *(int *)dlsym(dlopen("libsibling.so", 2), '
    asker = library(
        "asker", text + '"answer");\n}', "-Wl,--enable-new-dtags,-rpath,$ORIGIN/private"
    )
    script = f"import ctypes; print(ctypes.CDLL('{asker}').ask())"
    assert harness.profile(sys.executable, "-c", script).result.stdout == "42\n"


def test_the_library_can_be_loaded_late(harness):
    script = "import os; print(os.environ['LD_PRELOAD'].split(':')[0])"
    library = harness.profile(sys.executable, "-c", script).result.stdout.strip()
    result = harness.execute(
        sys.executable, "-c", f"import ctypes, numpy; ctypes.CDLL('{library}')"
    )
    assert (result.returncode, result.stderr) == (0, "")
