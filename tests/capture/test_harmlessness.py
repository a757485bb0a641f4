"""Programs that do unusual things behave under Peakline as they do alone."""

import signal
import subprocess
import sys

import pytest

from support.harness import MIB, PEAKLINE, PROGRAMS, interpreter_name, interpreters

PLUG_IN = """
    #include "device.h"
    static cl_mem buffer;
    static int calls;
    static void *clean_up(void *unused) { release(buffer); return NULL; }
    int work(void) { start(); buffer = make(MIB); return ++calls; }
    __attribute__((destructor)) static void unload(void) {
        pthread_t worker;
        pthread_create(&worker, NULL, clean_up, NULL);
        pthread_join(worker, NULL);
        puts("unloaded");
    }
"""


def test_a_plug_in_unloads_even_if_its_destructor_waits_for_a_thread(harness):
    plug_in = harness.compile(harness.write("plug.c", PLUG_IN), "-g", "-shared", "-fPIC")
    source = f"""
        #include <dlfcn.h>
        #include <stdio.h>
        int main(void) {{
            dlopen("libOpenCL.so.1", RTLD_NOW);
            for (int i = 0; i < 2; i++) {{
                void *plug_in = dlopen("{plug_in}", RTLD_NOW);
                printf("%d\\n", ((int (*)(void))dlsym(plug_in, "work"))());
                dlclose(plug_in);
            }}
        }}
    """
    report = harness.profile(
        harness.compile(harness.write("program.c", source), libraries=()), timeout=60
    )
    assert report.result.stdout == "1\nunloaded\n1\nunloaded\n"
    assert report.space["peak_bytes"] == MIB


def test_a_pending_dlerror_and_errno_survive(harness):
    body = """
        dlopen("/absent.so", RTLD_NOW);
        cl_mem a = make(MIB);
        EXPECT(strstr(dlerror(), "absent"));
        errno = 1234;
        OK(clSetKernelArg(touch_kernel, 0, sizeof a, &a));
        EXPECT(errno == 1234);
    """
    assert (
        harness.c(body, before="#include <dlfcn.h>\n#include <errno.h>").space["peak_bytes"] == MIB
    )


def test_variables_with_the_names_of_opencl_calls_are_left_alone(harness):
    shim = (
        "void *clCreateContext, *clFinish;\nvoid load(void) { clFinish = clCreateContext = load; }"
    )
    library = harness.compile(harness.write("shim.c", shim), "-shared", "-fPIC", libraries=())
    main = "extern void *clCreateContext, load(void);\n"
    main += "int main(void) { load(); return !clCreateContext; }"
    program = harness.compile(harness.write("program.c", main), "-fPIC", libraries=[library])
    assert harness.profile(program)["complete"]


@pytest.mark.parametrize("python", interpreters(), ids=interpreter_name)
def test_a_daemon_thread_may_go_on_in_native_code_while_python_ends(harness, python):
    source = """
        #include "device.h"
        static _Atomic int running;
        static void linger(void) { usleep(50000); _exit(0); }
        void wait_for_start(void) { while (!running) usleep(1000); atexit(linger); }
        void forever(void) {
            start();
            for (running = 1;; free(malloc(MIB)))
                release(make(KIB));
        }
    """
    library = harness.compile(harness.write("spin.c", source), "-g", "-shared", "-fPIC")
    script = f"""
        import ctypes, threading
        spin = ctypes.CDLL("{library}")
        threading.Thread(target=spin.forever, daemon=True).start()
        spin.wait_for_start()
    """
    result = harness.peakline("run", "-q", python, "-X", "dev", harness.write("program.py", script))
    assert result.returncode == 0


@pytest.mark.parametrize(("call", "status"), [("launch", -4), ("launch", -5), ("finish", -4)])
def test_a_failure_that_the_driver_reports_late_makes_nothing_unused(harness, call, status):
    layer = harness.compile(PROGRAMS / "failing_layer.c", "-shared", "-fPIC", libraries=())
    body = """
        cl_mem a = make(MIB), later = make(MIB);
        OK(clSetKernelArg(touch_kernel, 0, sizeof a, &a));
        if (!clEnqueueNDRangeKernel(queue, touch_kernel, 1, 0, &one_group, 0, 0, 0, 0) && !clFinish(queue))
            download(later, 0, 4);
        release(a), release(later);
    """  # noqa: E501
    report = harness.c(body, env={"OPENCL_LAYERS": str(layer), f"FAIL_{call.upper()}": str(status)})
    assert report["findings"] == []
    (failure,) = report["failures"]
    assert failure["bytes"] == (MIB if call == "launch" else None)


def test_a_real_time_signal_is_passed_on(harness):
    script = "import signal as s\ns.pthread_sigmask(s.SIG_BLOCK, [s.SIGRTMIN])\nprint(flush=True)\n"
    script += "print(s.sigtimedwait([s.SIGRTMIN], 30).si_signo)"
    command = [PEAKLINE, "run", "-q", sys.executable, "-c", script]
    with subprocess.Popen(command, cwd=harness.folder, stdout=subprocess.PIPE) as launcher:
        launcher.stdout.readline()
        launcher.send_signal(signal.SIGRTMIN)
        assert int(launcher.communicate()[0]) == signal.SIGRTMIN
    assert launcher.returncode == 0


@pytest.mark.parametrize(
    "scenario",
    ["constructor", "dlerror", "coroutine", "no_trace", "handler_fork", "handler_jump"],
)
def test_hooks_on_the_host_do_not_disturb(harness, scenario):
    source = PROGRAMS / "misbehaving.c"
    plug_in = harness.compile(source, "-DPLUG_IN", "-shared", "-fPIC", libraries=())
    plug_in = plug_in.rename(harness.folder / "plug.so")
    program = harness.compile(source, "-g", "-fno-builtin", libraries=())
    assert harness.execute(program, scenario, plug_in).returncode == 0
    report = harness.profile(program, scenario, plug_in, timeout=60)
    assert report.result.stdout == "survived\n"
    at_exit = harness.report(report.folder, "--at", "exit")
    assert max(space["at_bytes"] for space in at_exit["spaces"]) >= 100 * MIB
