/* Finds the shim that was built for this torch, or has it built. The compiler is no child of the
 * program's and is not profiled, so the program gets no SIGCHLD and is charged nothing. */
#include "base/cache.h"
#include "base/system.h"
#include "capture/exports.h"
#include "capture/memory.h"
#include "capture/modules.h"
#include "probes/torch/state.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    STACK_SIZE = 64 * 1024,
    BLOCK_SIZE = 4096,
    MOST_VARIABLES = 4096,
};

static uint64_t hash_source(uint64_t hash, const char *name) {
    char path[PATH_MAX], block[BLOCK_SIZE];
    int file = pl_installed_file(name, path) ? pl_open(path, O_RDONLY) : -1;
    if (file < 0)
        return hash;
    for (long size; (size = syscall(SYS_read, file, block, sizeof block)) > 0;)
        hash = pl_hash_bytes(hash, block, (size_t)size);
    pl_close(file);
    return hash;
}

static uint64_t identify(const char *libraries) {
    static const char *const sources[] = {"torch/shim.cpp", "torch/watch.hpp", "torch/bridge.h",
                                          "torch/trace/format_tensors.h", "torch/build.sh"};
    char path[PATH_MAX];
    struct stat status = {0};
    if (PL_FORMAT_PATH(path, "%s/libtorch_cpu.so", libraries))
        stat(path, &status);
    uint64_t hash = pl_hash_bytes((uint64_t)status.st_size, libraries, strlen(libraries));
    hash = pl_hash(hash, (uint64_t)status.st_mtime);
    for (size_t i = 0; i < PL_COUNT(sources); i++)
        hash = hash_source(hash, sources[i]);
    return hash;
}

typedef struct {
    const char *arguments[6];
    const char *variables[MOST_VARIABLES];
    int done; /* A pipe that is the script's stdout, and so closes when it ends. */
    _Alignas(16) char stacks[2][STACK_SIZE];
} launch;

/* These two share the program's memory, so they make only system calls. */
static int become_script(void *argument) {
    const launch *what = argument;
    long nothing = syscall(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR);
    syscall(SYS_dup3, what->done, 1, 0);
    syscall(SYS_dup3, nothing, 0, 0);
    syscall(SYS_dup3, nothing, 2, 0);
    /* Reset the program's handlers before unblocking signals, so that none of them can run here. */
    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, (const uint64_t[4]){0}, NULL, sizeof(uint64_t));
    pl_restore_signals(0);
    return (int)syscall(SYS_execve, what->arguments[0], what->arguments, what->variables);
}

static int orphan_script(void *argument) {
    launch *what = argument;
    return clone(become_script, what->stacks[1] + STACK_SIZE, CLONE_VM | CLONE_VFORK, what) < 0;
}

static void run_script(launch *what) {
    size_t count = 0;
    for (char **variable = environ; *variable && count + 1 < MOST_VARIABLES; variable++)
        if (strncmp(*variable, "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0 &&
            strncmp(*variable, PL_RUN_VARIABLE "=", sizeof PL_RUN_VARIABLE) != 0)
            what->variables[count++] = *variable;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    what->done = ends[1];
    uint64_t mask = pl_hold_signals();
    /* The middle process has no exit signal, so only a wait with __WCLONE or __WALL sees it. */
    pid_t middle = clone(orphan_script, what->stacks[0] + STACK_SIZE, CLONE_VM | CLONE_VFORK, what);
    if (middle > 0)
        syscall(SYS_wait4, middle, NULL, __WCLONE, NULL);
    pl_restore_signals(mask);
    pl_close(ends[1]);
    char byte;
    for (long size; (size = syscall(SYS_read, ends[0], &byte, 1)) != 0;)
        if (size < 0 && errno != EINTR)
            break;
    pl_close(ends[0]);
}

static void build(const char *libraries, const char *output) {
    char script[PATH_MAX];
    launch *what = pl_installed_file("torch/build.sh", script) ? pl_allocate(sizeof *what) : NULL;
    if (!what)
        return;
    bool new_strings = !pl_find_export("_ZN3c1011LogAPIUsageERKSs");
    memcpy((void *)what->arguments,
           (const char *[]){"/bin/sh", script, libraries, new_strings ? "1" : "0", output, NULL},
           sizeof what->arguments);
    run_script(what);
    pl_free(what, sizeof *what);
}

bool pl_torch_find_shim(const void *in_c10, char path[static PATH_MAX], bool *built) {
    char libraries[PATH_MAX], cache[PATH_MAX], log[PATH_MAX];
    bool named = pl_folder_around(in_c10, libraries) && pl_find_cache(cache) &&
                 PL_FORMAT_PATH(path, "%s/libpeakline-torch-%016" PRIx64 ".so", cache,
                                identify(libraries)) &&
                 PL_FORMAT_PATH(log, "%s.log", path);
    *built = named && access(path, R_OK) != 0 && access(log, F_OK) != 0;
    if (*built)
        build(libraries, path);
    if (named && access(path, R_OK) == 0)
        return true;
    stpcpy(path, named && access(log, F_OK) == 0 ? log : "");
    return false;
}
