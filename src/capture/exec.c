/* Hooks exec and spawn, to record an exec and to count the programs that will not be recorded.
 *
 * A process that has changed its user or its root may be unable to read Peakline's library. The
 * dynamic linker would then print an error for each program that it starts, so the library is
 * removed from their LD_PRELOAD. All of this may run in the child of a vfork, and so allocates
 * nothing. */
#include "capture/exports.h"
#include "capture/recorder.h"

#include <alloca.h>
#include <errno.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>

#define PRELOAD "LD_PRELOAD="
#define SEPARATORS ": "

static struct {
    __typeof__(&execve) execve, execvpe;
    __typeof__(&execv) execv, execvp;
    __typeof__(&fexecve) fexecve;
    __typeof__(&posix_spawn) posix_spawn, posix_spawnp;
    __typeof__(&system) system;
    __typeof__(&popen) popen;
} next;

/* Hooks call this too, since the program's constructors may run before this library's. */
__attribute__((constructor)) static void find_next(void) {
    if (next.popen)
        return;
    *(void **)&next.execve = pl_find_later_function("execve");
    *(void **)&next.execvpe = pl_find_later_function("execvpe");
    *(void **)&next.execv = pl_find_later_function("execv");
    *(void **)&next.execvp = pl_find_later_function("execvp");
    *(void **)&next.fexecve = pl_find_later_function("fexecve");
    *(void **)&next.posix_spawn = pl_find_later_function("posix_spawn");
    *(void **)&next.posix_spawnp = pl_find_later_function("posix_spawnp");
    *(void **)&next.system = pl_find_later_function("system");
    *(void **)&next.popen = pl_find_later_function("popen");
}

static char *find_variable(char *const *variables, const char *name_and_sign) {
    for (; variables && *variables; variables++)
        if (strncmp(*variables, name_and_sign, strlen(name_and_sign)) == 0)
            return *variables;
    return NULL;
}

/* Finds Peakline's entry in an `LD_PRELOAD=...` string, which may be NULL. Returns NULL if
 * absent. */
static char *find_own_entry(char *preload) {
    char *at = preload ? strstr(preload, "libpeakline") : NULL;
    while (at && at > preload + strlen(PRELOAD) && !strchr(SEPARATORS, at[-1]))
        at--;
    return at;
}

/* faccessat checks as the real user, without the capabilities that an exec would drop. */
static bool is_denied(const char *path, int mode) {
    int saved_errno = errno;
    bool denied = syscall(SYS_faccessat, AT_FDCWD, path, mode) != 0 &&
                  (errno == EACCES || errno == ENOENT || errno == ENOTDIR);
    errno = saved_errno;
    return denied;
}

static bool cannot_be_preloaded(char *preload) {
    const char *entry = find_own_entry(preload);
    if (!entry || entry[0] != '/')
        return false;
    size_t length = strcspn(entry, SEPARATORS);
    char *path = memcpy(alloca(length + 1), entry, length);
    path[length] = '\0';
    return is_denied(path, R_OK);
}

static void remove_own_entry(char *preload) {
    char *entry = find_own_entry(preload);
    const char *rest = entry + strcspn(entry, SEPARATORS);
    rest += *rest != '\0';
    memmove(entry, rest, strlen(rest) + 1);
}

/* Programs whose absence from the run needs no warning: ldconfig, which ctypes runs with an empty
 * environment during `import torch`, and `peakline`, which the Python package runs. */
static bool is_of_no_interest(const char *path) {
    const char *name = path ? strrchr(path, '/') : NULL;
    return name && (strcmp(path, "/sbin/ldconfig") == 0 || strcmp(name, "/peakline") == 0);
}

/* Counts a program that will be missing from the run. A `change` of -1 undoes that. */
static void count_if_missing(const char *path, char *const *variables, int change) {
    char *preload = find_variable(variables, PRELOAD);
    if (is_of_no_interest(path) || !pl_recording_wanted())
        return;
    if (is_denied(pl_run_folder_path(), W_OK | X_OK) || cannot_be_preloaded(preload))
        pl_count_unrecorded(change);
    else if (!find_own_entry(preload) || !find_variable(variables, PL_RUN_VARIABLE "="))
        pl_count_unhooked(change);
}

typedef enum {
    EXEC,
    EXEC_DESCRIPTOR,
    SPAWN,
} method;

/* The arguments of one exec or spawn call. */
typedef struct {
    method how;
    const char *path;
    char *const *arguments, *const *variables;
    bool searches, has_own_variables;
    int descriptor;
    pid_t *pid;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
} launch;

static int call_next(const launch *call) {
    if (call->how == SPAWN)
        return (call->searches ? next.posix_spawnp : next.posix_spawn)(
            call->pid, call->path, call->actions, call->attributes, call->arguments,
            call->variables);
    if (call->how == EXEC_DESCRIPTOR)
        return next.fexecve(call->descriptor, call->arguments, call->variables);
    if (call->has_own_variables)
        return (call->searches ? next.execvpe : next.execve)(call->path, call->arguments,
                                                             call->variables);
    return (call->searches ? next.execvp : next.execv)(call->path, call->arguments);
}

static int call_without_library(launch call, const char *preload) {
    char *shorter = memcpy(alloca(strlen(preload) + 1), preload, strlen(preload) + 1);
    remove_own_entry(shorter);
    size_t count = 0, kept = 0;
    while (call.variables[count])
        count++;
    char **variables = alloca((count + 1) * sizeof *variables);
    for (size_t i = 0; i <= count; i++)
        if (call.variables[i] != preload || strcmp(shorter, PRELOAD) != 0)
            variables[kept++] = call.variables[i] == preload ? shorter : call.variables[i];
    call.variables = variables;
    call.has_own_variables = true;
    return call_next(&call);
}

static void announce(const launch *call, bool starting) {
    pl_thread *thread = call->how == SPAWN ? NULL : pl_enter_own_process();
    count_if_missing(call->path, call->variables, starting ? 1 : -1);
    if (thread) {
        pl_record_fields(thread, PL_RECORD(EXEC, starting));
        pl_leave(thread);
    }
}

/* On success a spawn returns 0 and an exec does not return, so any other result is a failure. */
static int start(launch call) {
    find_next();
    announce(&call, true);
    char *preload = find_variable(call.variables, PRELOAD);
    int result =
        cannot_be_preloaded(preload) ? call_without_library(call, preload) : call_next(&call);
    if (result)
        announce(&call, false);
    return result;
}

PL_EXPORT int execve(const char *path, char *const argv[], char *const envp[]) {
    return start((launch){EXEC, path, argv, envp, .has_own_variables = true});
}

PL_EXPORT int execvpe(const char *file, char *const argv[], char *const envp[]) {
    return start((launch){EXEC, file, argv, envp, .searches = true, .has_own_variables = true});
}

PL_EXPORT int execv(const char *path, char *const argv[]) {
    return start((launch){EXEC, path, argv, .variables = environ});
}

PL_EXPORT int execvp(const char *file, char *const argv[]) {
    return start((launch){EXEC, file, argv, environ, .searches = true});
}

PL_EXPORT int fexecve(int fd, char *const argv[], char *const envp[]) {
    return start((launch){EXEC_DESCRIPTOR, NULL, argv, envp, .descriptor = fd});
}

/* The list has the arguments after the first, a NULL, and for execle the variables. */
static int start_with_list(launch call, const char *first, va_list list) {
    va_list copy;
    size_t count = 1;
    va_copy(copy, list);
    for (const char *word = first; word; word = va_arg(copy, const char *))
        count++;
    va_end(copy);
    char **arguments = alloca(count * sizeof *arguments);
    arguments[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        arguments[i] = va_arg(list, char *);
    call.arguments = arguments;
    call.variables = call.has_own_variables ? va_arg(list, char *const *) : environ;
    return start(call);
}

PL_EXPORT int execl(const char *path, const char *arg, ...) {
    va_list list;
    va_start(list, arg);
    int result = start_with_list((launch){EXEC, .path = path}, arg, list);
    va_end(list);
    return result;
}

PL_EXPORT int execlp(const char *file, const char *arg, ...) {
    va_list list;
    va_start(list, arg);
    int result = start_with_list((launch){EXEC, file, .searches = true}, arg, list);
    va_end(list);
    return result;
}

PL_EXPORT int execle(const char *path, const char *arg, ...) {
    va_list list;
    va_start(list, arg);
    int result = start_with_list((launch){EXEC, path, .has_own_variables = true}, arg, list);
    va_end(list);
    return result;
}

PL_EXPORT int posix_spawn(pid_t *restrict pid, const char *restrict path,
                          const posix_spawn_file_actions_t *restrict file_actions,
                          const posix_spawnattr_t *restrict attrp, char *const argv[restrict],
                          char *const envp[restrict]) {
    return start((launch){SPAWN, path, argv, envp, .pid = pid, .actions = file_actions,
                          .attributes = attrp});
}

PL_EXPORT int posix_spawnp(pid_t *pid, const char *file,
                           const posix_spawn_file_actions_t *file_actions,
                           const posix_spawnattr_t *attrp, char *const argv[], char *const envp[]) {
    return start((launch){SPAWN, file, argv, envp, .searches = true, .pid = pid,
                          .actions = file_actions, .attributes = attrp});
}

/* system and popen take no environment, so the process's own is changed. */
static void prepare_for_shell(void) {
    find_next();
    count_if_missing(NULL, environ, 1);
    char *preload = find_variable(environ, PRELOAD);
    if (cannot_be_preloaded(preload))
        remove_own_entry(preload);
}

PL_EXPORT int system(const char *command) {
    prepare_for_shell();
    return next.system(command);
}

PL_EXPORT FILE *popen(const char *command, const char *modes) {
    prepare_for_shell();
    return next.popen(command, modes);
}
