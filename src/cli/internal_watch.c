/* Does for a program that records itself what the launcher does beside one that it started. */
#include "base/clock.h"
#include "base/path.h"
#include "cli/internal.h"
#include "launch/monitor/monitor.h"
#include "source/privacy/secrets.h"
#include "trace/stamp.h"

#include <errno.h>
#include <stdio.h>
#include <sys/utsname.h>

enum {
    LONGEST_SLEEP_NS = 5 * 1000 * 1000,
    LOW_FILES = 1024,
    STARTED_FIELD = 22, /* Of /proc/PID/stat. */
};

typedef struct {
    const char *folder;
    pid_t pid;
    struct utsname system;
    pl_writer manifest;
    pl_stream stream;
} watch;

/* A source file that is newer than this may not be what the process has run. The kernel rounds
 * down.
 */
static uint64_t started_at(pid_t pid) {
    pl_text path = {0}, status = {0};
    pl_text_add(&path, "/proc/%d/stat", pid);
    const char *at = pl_text_add_file(&status, path.items, 1 << 16)
                         ? strrchr(pl_text_string(&status), ')')
                         : NULL;
    for (int field = 2; at && field < STARTED_FIELD; field++)
        at = strchr(at + 1, ' ');
    uint64_t uptime = pl_read_clock(CLOCK_BOOTTIME), now = pl_read_clock(CLOCK_REALTIME);
    uint64_t tick = 1000000000 / (uint64_t)sysconf(_SC_CLK_TCK);
    uint64_t since_boot = at ? (strtoull(at, NULL, 10) + 1) * tick : uptime;
    pl_array_free(&path);
    pl_array_free(&status);
    return now - (uptime - PL_MIN(since_boot, uptime));
}

static int write_text(watch *state, pl_record_kind kind, const char *text) {
    return pl_stream_write(&state->stream, &(pl_record){.kind = kind, PL_WITH_TEXT(text)});
}

static int start_manifest(watch *state, const pl_words *command) {
    char path[PATH_MAX], working[PATH_MAX];
    if ((size_t)snprintf(path, sizeof path, "%s/" PL_MANIFEST_NAME, state->folder) >= sizeof path)
        return ENAMETOOLONG;
    int cause = pl_writer_create(&state->manifest, path);
    if (!cause)
        state->manifest.header->stamp = pl_stamp_of(path);
    pl_hold_file(path);
    pl_stream_open(&state->stream, &state->manifest);
    pl_arena arena = {0};
    for (size_t i = 0; !cause && i < command->count; i++)
        cause =
            write_text(state, PL_RECORD_ARGUMENT, pl_masked_argument(&arena, command->items, i));
    pl_arena_free(&arena);
    if (!cause && getcwd(working, sizeof working))
        cause = write_text(state, PL_RECORD_FOLDER, working);
    const char *host = state->system.nodename;
    pl_record launch = {PL_MEMBERS(LAUNCH, state->pid, 0, started_at(state->pid),
                                   PL_OPTION_WINDOW | PL_OPTION_LATE),
                        .time = pl_now(), PL_WITH_TEXT(host)};
    return cause ? cause : pl_stream_write(&state->stream, &launch);
}

/* Returns whether the program closed the run itself. */
static bool follow(watch *state) {
    pl_file_header *header = state->manifest.header;
    pl_monitor monitor;
    pl_monitor_start(&monitor, &state->stream, state->folder, state->system.nodename, false, false);
    while (!header->closing && kill(state->pid, 0) == 0 &&
           access(state->manifest.path, F_OK) == 0) {
        uint64_t pause = pl_monitor_sample(&monitor);
        nanosleep(&(struct timespec){0, (long)PL_MIN(pause, LONGEST_SLEEP_NS)}, NULL);
    }
    /* The program goes on, so nothing is waited for. */
    monitor.is_leaving_early = true;
    pl_monitor_finish(&monitor);
    return atomic_exchange(&header->closing, PL_CLOSED) != 0;
}

/* After a crash, what was recorded moves up into the folder that the program named. */
static void dispose_of(const char *path, bool is_kept) {
    pl_text above = {0};
    PL_EACH_FILE (entry, folder, path) {
        above.count = 0;
        pl_text_add(&above, "../%s", entry->d_name);
        if (entry->d_name[0] != '.' &&
            (!is_kept || linkat(dirfd(folder), entry->d_name, dirfd(folder), above.items, 0) == 0))
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    rmdir(path);
    pl_array_free(&above);
}

/* It is no child of the program's, and Ctrl-C is not for it. */
bool pl_internal_watch(char **arguments, const pl_words *words, pl_error *error) {
    watch state = {.folder = arguments[0], .pid = (pid_t)strtol(arguments[1], NULL, 10)};
    if (state.pid <= 0)
        return pl_fail(error, "%s is no process", arguments[1]);
    /* Whoever waits for the end of one of the program's pipes must not wait for this. */
    for (int file = STDERR_FILENO + 1; file < LOW_FILES; file++)
        close(file);
    int ready[2];
    pid_t child = pipe(ready) == 0 ? fork() : -1;
    if (child < 0)
        return pl_fail(error, "cannot start a watcher: %s", strerror(errno));
    if (child) {
        close(ready[1]);
        return read(ready[0], &(char){0}, 1) == 0 || pl_fail(error, "the watcher did not start");
    }
    setsid();
    uname(&state.system);
    int cause = start_manifest(&state, words);
    if (cause)
        return pl_fail(error, "cannot write in %s: %s", state.folder, strerror(cause));
    printf("%d\n", getpid());
    fflush(stdout);
    int nothing = open("/dev/null", O_RDWR);
    for (int file = 0; file <= STDERR_FILENO; file++)
        dup2(nothing, file);
    close(ready[1]);
    if (!follow(&state))
        dispose_of(state.folder, strcmp(arguments[2], "keep") == 0);
    pl_stream_close(&state.stream);
    pl_writer_close(&state.manifest);
    return true;
}
