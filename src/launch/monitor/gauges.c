#include "launch/monitor/gauges.h"

#include "base/clock.h"
#include "base/text.h"
#include "launch/monitor/series.h"

#include <sys/prctl.h>
#include <sys/wait.h>

enum {
    PATIENCE_NS = 200 * 1000 * 1000,
    LOW_FILES = 1024,
};

/* Detaches from the launcher's descriptors, so that a reader of the program's output sees its end
 * without waiting for the monitor. */
static void leave_launcher(pid_t launcher) {
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != launcher)
        _exit(0);
    setpgid(0, 0);
    for (int file = 0; file < LOW_FILES; file++)
        close(file);
    for (int file = 0; file <= STDERR_FILENO; file++)
        open("/dev/null", O_RDWR);
    /* Tools that the monitor starts inherit LD_PRELOAD. Unsetting this keeps them unrecorded. */
    unsetenv(PL_RUN_VARIABLE);
}

/* The launcher creates the file, so that it has a valid header however soon the monitor is
 * killed. */
pid_t pl_gauges_start(const pl_gauge_kind *kind, const char *folder, const char *host) {
    pl_gauge_file file = {.folder = folder, .host = host, .began = pl_now()};
    const char *path = pl_intern_format(&file.arena, "%s/%s" PL_GAUGES_SUFFIX, folder, kind->name);
    pid_t launcher = getpid(), monitor = -1;
    if (pl_writer_add(&file.writer, path) == 0 &&
        madvise(file.writer.header, file.writer.page_size, MADV_DOFORK) == 0)
        monitor = fork();
    if (monitor == 0) {
        leave_launcher(launcher);
        pl_stream_open(&file.stream, &file.writer);
        kind->run(&file);
        _exit(0);
    }
    pl_writer_close(&file.writer);
    pl_arena_free(&file.arena);
    return monitor;
}

static bool has_written(const pl_gauge_kind *kind, const char *folder) {
    pl_text path = {0};
    pl_text_add(&path, "%s/%s" PL_GAUGES_SUFFIX, folder, kind->name);
    pl_file_header *header = pl_map_header(path.items, false);
    bool has_chunks = header && header->extent > header->first_chunk;
    if (header)
        pl_unmap_pages(header, sizeof *header);
    pl_array_free(&path);
    return has_chunks;
}

static void pause_briefly(void) {
    nanosleep(&(struct timespec){0, PATIENCE_NS / 200}, NULL);
}

const char *pl_gauges_stop(pid_t monitor, const pl_gauge_kind *kind, const char *folder) {
    if (monitor < 0)
        return "failed";
    /* A brief program may have ended before the first reading. */
    for (uint64_t limit = pl_now() + PATIENCE_NS;; pause_briefly()) {
        int status = 0;
        if (waitpid(monitor, &status, WNOHANG) == monitor)
            return status ? "failed" : NULL;
        if (!kind->answers_at_once || has_written(kind, folder) || pl_now() >= limit)
            break;
    }
    kill(-monitor, SIGKILL);
    kill(monitor, SIGKILL);
    /* A monitor that is stuck in the driver cannot be killed, so wait only briefly. */
    for (uint64_t limit = pl_now() + PATIENCE_NS;
         !waitpid(monitor, NULL, WNOHANG) && pl_now() < limit;)
        pause_briefly();
    return has_written(kind, folder) || !kind->answers_at_once
               ? NULL
               : "gave no reading before the program ended";
}

void pl_gauges_note(pl_gauge_file *file, const char *format, ...) {
    pl_text note = {0};
    va_list arguments;
    va_start(arguments, format);
    pl_text_add_list(&note, format, arguments);
    va_end(arguments);
    /* Deduplicate by the format string, since the arguments may differ each time. */
    if (!pl_map_get(&file->noted, (uintptr_t)format))
        pl_stream_write(
            &file->stream,
            &(pl_record){.kind = PL_RECORD_NOTE, .text = note.items, .text_size = note.count});
    pl_map_put(&file->noted, (uintptr_t)format, 1);
    pl_array_free(&note);
}

void pl_gauges_define(pl_gauge_file *file, uint32_t device, const char *identity,
                      const char *name) {
    pl_stream_write(&file->stream, &(pl_record){PL_MEMBERS(TEXT, device), PL_WITH_TEXT(name)});
    pl_stream_write(&file->stream,
                    &(pl_record){PL_MEMBERS(MONITORED, device, device), PL_WITH_TEXT(identity)});
}

void pl_gauges_write(pl_gauge_file *file, uint32_t device, uint32_t pid, uint64_t span_ns,
                     const uint64_t *values) {
    uint64_t fields[PL_READING_FIELDS + PL_GAUGES] = {device, pid, span_ns},
                                        key = (uint64_t)device << 32 | pid;
    if (!pl_map_get(&file->series, key))
        pl_map_put_pointer(&file->series, key, pl_arena_new(&file->arena, pl_series, 1));
    if (!pl_series_is_due(pl_map_get_pointer(&file->series, key), pl_now() - file->began,
                          values[PL_GAUGE_BYTES] + 1))
        return;
    for (size_t i = 0; i < PL_GAUGES; i++)
        fields[PL_READING_FIELDS + i] = values[i] + 1;
    pl_stream_write(&file->stream,
                    &(pl_record){PL_RECORD_READING, pl_now(), fields, PL_COUNT(fields), NULL, 0});
}

const char *pl_split_file_name(const char *name, const char *host, const char *suffix,
                               uint32_t *pid) {
    size_t length = strlen(host);
    if (!pl_starts_with(name, host) || name[length] != '-' || !pl_ends_with(name, suffix))
        return NULL;
    char *rest;
    *pid = (uint32_t)strtoul(name + length + 1, &rest, 10);
    return *rest == '-' ? rest + 1 : NULL;
}
