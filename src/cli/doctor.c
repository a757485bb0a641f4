/* `peakline doctor`. Drivers are tried in a child process, since a broken one may crash or hang. */
#include "cli/doctor.h"
#include "base/features.h"
#include "base/kernel.h"
#include "cli/commands.h"
#include "cli/depth.h"

#include "cli/terminal.h"
#include "launch/environment.h"
#include "launch/monitor/gauges.h"
#include "launch/monitor/task.h"
#include "launch/program.h"
#include "trace/format_deep.h"
#include "walk/python_layout.h"

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

static const char help[] =
    "Usage: peakline doctor\n\n"
    "Says what can be profiled on this machine, and what to install for the rest.\n"
    "Exits with 1 only if Peakline itself cannot record.\n\n"
    "Example:\n"
    "  peakline doctor\n";

enum {
    TOPIC_COLUMN = 9,
    TEXT_COLUMN = 27,
    PATIENCE_S = 30,
    MOST_LISTED = 64,
    /* From CL/cl.h, which a build may lack. */
    DEVICE_GLOBAL_MEM_SIZE = 0x101f,
    DEVICE_NAME = 0x102b,
};

void pl_say(pl_screen *screen, bool ok, const char *topic, const char *text) {
    pl_put(screen, ok ? PL_GOOD : PL_BAD, ok ? "ok" : "missing");
    pl_tab(screen, TOPIC_COLUMN);
    pl_put(screen, PL_BOLD, topic);
    pl_tab(screen, TEXT_COLUMN);
    pl_put_line(screen, PL_NORMAL, text);
    fflush(screen->out);
}

static void list_devices(pl_screen *screen, void *loader, void *const *platforms, uint32_t count) {
    int32_t (*get_devices)(void *, uint64_t, uint32_t, void **, uint32_t *);
    int32_t (*get_info)(void *, uint32_t, size_t, void *, size_t *);
    *(void **)&get_devices = dlsym(loader, "clGetDeviceIDs");
    *(void **)&get_info = dlsym(loader, "clGetDeviceInfo");
    bool any = false;
    for (uint32_t i = 0; i < PL_MIN(count, MOST_LISTED) && get_devices && get_info; i++) {
        void *devices[MOST_LISTED];
        uint32_t device_count = 0;
        get_devices(platforms[i], UINT32_MAX, MOST_LISTED, devices, &device_count);
        for (uint32_t j = 0; j < PL_MIN(device_count, MOST_LISTED); j++) {
            char name[256] = "";
            uint64_t bytes = 0;
            get_info(devices[j], DEVICE_NAME, sizeof name - 1, name, NULL);
            get_info(devices[j], DEVICE_GLOBAL_MEM_SIZE, sizeof bytes, &bytes, NULL);
            pl_say(screen, true, "OpenCL device",
                   PL_SAY(screen, "%s, %s", name, pl_size(bytes).text));
            any = true;
        }
    }
    if (!any)
        pl_say(screen, false, "OpenCL device",
               "install your GPU's OpenCL driver, or pocl-opencl-icd to use the CPU");
}

static void try_opencl(pl_screen *screen, const char *library) {
    if (library)
        pl_add_opencl_layer(&screen->arena, library);
    void *loader = dlopen("libOpenCL.so.1", RTLD_LAZY);
    int32_t (*get_platforms)(uint32_t, void **, uint32_t *);
    *(void **)&get_platforms = loader ? dlsym(loader, "clGetPlatformIDs") : NULL;
    if (!get_platforms) {
        pl_say(screen, false, "OpenCL loader",
               "there is no libOpenCL.so.1: install ocl-icd-libopencl1 (PyOpenCL brings its own)");
        return;
    }
    void *platforms[MOST_LISTED];
    uint32_t count = 0;
    get_platforms(MOST_LISTED, platforms, &count);
    bool layered = library && dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    pl_say(
        screen, true, "OpenCL loader",
        layered || !count || !library
            ? "libOpenCL.so.1"
            : "libOpenCL.so.1 has no layers, so a program that opens it with dlopen is not seen: "
              "ocl-icd 2.3 has them");
    list_devices(screen, loader, platforms, count);
}

static void try_nvml(pl_screen *screen, const char *library) {
    (void)library;
    const char *finding;
    bool works = pl_nvml_check(&screen->arena, &finding);
    pl_say(screen, works, "NVML", finding);
}

/* Runs a trial in a child process, and says whether that neither crashed nor hung. */
static bool survives(void (*trial)(pl_screen *, const char *), pl_screen *screen,
                     const char *library) {
    pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE_S);
        trial(screen, library);
        _exit(0);
    }
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) >= 0 && status == 0;
}

static void check_devices(pl_screen *screen, const char *library) {
    pl_say(screen, PL_HAVE_OPENCL, "OpenCL probe", PL_HAVE_OPENCL ? "built in" : PL_WITHOUT_OPENCL);
    if (!survives(try_opencl, screen, library))
        pl_say(screen, false, "OpenCL device",
               "a driver crashed or hung: try `clinfo`, and mend it");
    pl_say(screen, PL_HAVE_CUDA, "CUDA probe", PL_HAVE_CUDA ? "built in" : PL_WITHOUT_CUDA);
    if (!survives(pl_try_cuda, screen, library))
        pl_say(screen, false, "CUDA", "the driver or CUPTI crashed or hung: try `nvidia-smi`");
    if (!survives(try_nvml, screen, library))
        pl_say(screen, false, "NVML", "it crashed or hung: try `nvidia-smi`, and mend the driver");
    const char *neuron = pl_find_neuron_monitor(&screen->arena);
    pl_say(screen, neuron, "Neuron",
           neuron
               ? neuron
               : "there is no neuron-monitor: on an AWS Neuron machine, install aws-neuronx-tools");
}

/* Returns the first line that `python --version` prints, or "". */
static const char *python_version(pl_arena *arena, const char *python) {
    const char *output;
    pl_output_of(arena, (const char *[]){python, "--version", NULL}, &output);
    return pl_intern_bytes(arena, output, pl_line_length(output));
}

static void check_depth(pl_screen *screen) {
    const char *missing = pl_prepare_back_end(&screen->arena, "opencl");
    pl_say(screen, !missing, "Deep OpenCL", missing ? missing : "through Oclgrind");
    if (access("/dev/nvidiactl", F_OK) != 0)
        return;
    missing = pl_prepare_back_end(&screen->arena, "cuda");
    pl_say(screen, !missing, "Deep CUDA", missing ? missing : getenv(PL_SANITIZER_VARIABLE));
}

static void check_python(pl_screen *screen) {
    const char *python = pl_choose_python(&screen->arena);
    if (!python) {
        pl_say(screen, false, "Python",
               "there is no python3 on the PATH; native programs need none");
        return;
    }
    const char *version = python_version(&screen->arena, python);
    bool known =
        pl_starts_with(version, "Python 3.") &&
        pl_find_python_layout((unsigned)strtoul(version + strlen("Python 3."), NULL, 10), false);
    pl_say(screen, known, "Python",
           PL_SAY(screen, "scripts run with %s (%s)%s", pl_find_program(&screen->arena, python),
                  version, known ? "" : ", whose lines cannot be shown: use CPython 3.10 to 3.15"));
}

static bool can_read_a_child(void) {
    pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE_S);
        for (;;)
            pause();
    }
    if (child < 0)
        return false;
    char copies[PL_PEEK_PAGES][PL_PEEK_PAGE];
    pl_safe_reader memory = {.guarded = true, .pid = child, .copies = copies};
    pl_task task;
    bool can = pl_task_open(&task, (uint32_t)child, (uint32_t)child) == 0 &&
               pl_task_activity(&task, &(pl_runtime_addresses){0}, &(pl_registers){0}) &&
               pl_peek_byte(&memory, (uintptr_t)help);
    pl_task_close(&task);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return can;
}

static void check_time(pl_screen *screen) {
    bool ticks = pl_ticks_are_safe(), waits = can_read_a_child();
    pl_say(screen, ticks, "CPU time",
           ticks ? "sampled in each thread" : "only for Python's longer lines: " PL_KERNEL_REMEDY);
    pl_say(
        screen, waits, "Waiting",
        waits
            ? "sampled from outside"
            : "a child process cannot be read: allow what a debugger needs, with kernel.yama.ptrace_scope at most 1");
}

int pl_command_doctor(char **arguments) {
    if (*arguments && (strcmp(*arguments, "-h") == 0 || strcmp(*arguments, "--help") == 0))
        return fputs(help, stdout) < 0;
    if (*arguments)
        return pl_complain(PL_EXIT_BAD_INPUT, "doctor takes no arguments, and got %s", *arguments);
    pl_report_options options = pl_options_for(stdout);
    pl_screen *screen = &(pl_screen){.out = stdout, .options = &options};
    pl_error error;
    const char *library = pl_find_capture_library(&screen->arena, false, &error);
    pl_say(screen, library, "Peakline " PL_VERSION, library ? library : error.message);
    const char *no_dwarf = pl_dwarf_missing();
    pl_say(screen, !no_dwarf, "Native lines", no_dwarf ? no_dwarf : "through elfutils");
    check_time(screen);
    check_python(screen);
    check_devices(screen, library);
    check_depth(screen); /* Last, since it changes the environment. */
    pl_arena_free(&screen->arena);
    return library ? 0 : PL_EXIT_CHECK_FAILED;
}
