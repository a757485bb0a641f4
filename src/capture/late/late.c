#include "capture/late/late.h"

#include "base/clock.h"
#include "capture/control_block.h"
#include "capture/exports.h"
#include "capture/extensions/extensions.h"
#include "capture/late/rebind.h"
#include "capture/lifetime.h"
#include "capture/probes/table.h"
#include "capture/python.h"

#include <errno.h>
#include <stdio.h>
#include <sys/prctl.h>

enum {
    PATIENCE_NS = 1000 * 1000 * 1000,
    POLL_NS = 200 * 1000,
};

static bool is_started;
static pid_t owner, own_watcher;
static bool has_named_tracer;
static size_t older_threads;

static long number_in(const char *path, const char *label) {
    char text[4096] = "";
    int file = pl_open(path, O_RDONLY);
    if (file < 0)
        return 0;
    syscall(SYS_read, file, text, sizeof text - 1);
    pl_close(file);
    const char *found = strstr(text, label);
    return found ? strtol(found + strlen(label), NULL, 10) : 0;
}

static void run_stage(pl_late_stage stage) {
    PL_TELL_PROBES(late[stage], ());
}

void pl_settle_late_hooks(void) {
    pl_rebind(is_started                                ? PL_BIND_ALL
              : PL_ASK_PROBES(is_watching_resident, ()) ? PL_BIND_RELEASES
                                                        : PL_BIND_NOTHING);
}

int pl_start_late(const char *folder, pid_t watcher) {
    if (!pl_is_loaded_late() || pl_recording_wanted())
        return EBUSY;
    run_stage(PL_LATE_PREPARE);
    int error = pl_recording_begin(folder);
    if (error)
        return error;
    is_started = true;
    owner = getpid();
    own_watcher = watcher;
    older_threads = (size_t)PL_MAX(number_in("/proc/self/status", "\nThreads:"), 1) - 1;
    /* With Yama's ptrace_scope 1, only an ancestor or a named tracer may read this process. */
    has_named_tracer = number_in("/proc/sys/kernel/yama/ptrace_scope", "") == 1 &&
                       prctl(PR_SET_PTRACER, (unsigned long)watcher, 0UL, 0UL, 0UL) == 0;
    pl_watch_process_late();
    run_stage(PL_LATE_SAMPLE);
    run_stage(PL_LATE_WRAP);
    pl_settle_late_hooks();
    run_stage(PL_LATE_INTERPOSED);
    pl_run_import_hooks();
    run_stage(PL_LATE_IMPORTED);
    return 0;
}

void pl_add_late_thread(uint32_t tid, uintptr_t pthread) {
    if (is_started && tid != (uint32_t)syscall(SYS_gettid) &&
        pl_invite_to_control_block(tid, pthread))
        older_threads -= older_threads > 0;
}

/* Notes what a late recording missed. Idle thread pools are common, so older threads are only
 * counted here. The loader mentions them if CPU time is in fact missing. */
static void note_what_was_unseen(void) {
    char text[512], library[128];
    size_t count = pl_count_unbound(library, sizeof library);
    if (count) {
        snprintf(text, sizeof text,
                 "Native code loaded %s%s during the recording, whose own host memory is missing: "
                 "run the block once before, or use `peakline run`",
                 library, count > 1 ? " and more" : "");
        pl_enter_and_note_unseen(PL_UNSEEN_HOST, text);
    }
    int (*count_devices)(int *), devices = 0;
    *(void **)&count_devices = pl_find_export("cuDeviceGetCount");
    /* This call fails, and starts nothing, unless the program has initialised the driver. */
    if (count_devices && count_devices(&devices) == 0)
        pl_enter_and_note(
            "CUDA's driver can be followed only from the program's start, so cuda:N, CuPy and "
            "the kernels' times are missing: use `peakline run`");
    pl_thread *thread = older_threads ? pl_enter() : NULL;
    if (thread) {
        pl_record_fields(thread, PL_RECORD(OLDER_THREADS, older_threads));
        pl_leave(thread);
    }
}

static void dismiss_watcher(pl_file_header *manifest) {
    manifest->closing = PL_CLOSING;
    for (uint64_t limit = pl_now() + PATIENCE_NS;
         manifest->closing != PL_CLOSED && pl_now() < limit && kill(own_watcher, 0) == 0;)
        nanosleep(&(struct timespec){0, POLL_NS}, NULL);
    if (has_named_tracer)
        prctl(PR_SET_PTRACER, 0UL, 0UL, 0UL, 0UL);
}

void pl_stop_late(void) {
    if (!is_started)
        return;
    bool is_owner = owner == getpid();
    run_stage(PL_LATE_STOP_SAMPLING);
    if (is_owner)
        note_what_was_unseen();
    run_stage(PL_LATE_STOP);
    run_stage(PL_LATE_UNWRAP);
    is_started = false;
    pl_settle_late_hooks();
    pl_recording_end();
    if (is_owner)
        dismiss_watcher(pl_own_manifest());
}
