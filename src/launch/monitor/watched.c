#include "launch/monitor/watched.h"

#include "base/clock.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>

enum {
    PATIENCE_NS = 50 * 1000 * 1000,
    MOST_IDLE_PER_SAMPLE = 32,
};

uint32_t pl_new_id(pl_id_kind kind) {
    static uint32_t ids[PL_ID_KINDS];
    return ++ids[kind];
}

static int create_file(pl_watched *process) {
    int error = pl_writer_add(&process->writer, process->path);
    if (!error) {
        process->writer.header->limit = process->manifest->limit;
        process->manifest->files++;
    }
    return error;
}

/* The file is made with its first record, so that a brief process leaves none. */
void pl_record_text(pl_thread *thread, pl_record_kind kind, const uint64_t *fields, size_t count,
                    const char *text, size_t size) {
    pl_watched *process = (pl_watched *)((char *)thread - offsetof(pl_watched, walker));
    if (process->refusal)
        return;
    int error = process->writer.header ? 0 : create_file(process);
    process->refusal =
        error ? error
              : pl_stream_write(&thread->stream,
                                &(pl_record){kind, thread->time, fields, count, text, size});
}

pl_watched *pl_watched_new(const char *folder, const char *trace, uint32_t pid,
                           char (*copies)[PL_PEEK_PAGE]) {
    pl_watched *process = pl_allocate(sizeof *process);
    pl_text path = {0};
    pl_text_add(&path, "%s/%s", folder, trace);
    process->path = path.items;
    process->pid = pid;
    process->walker.runtime_addresses = &process->runtime_addresses;
    process->walker.memory = (pl_safe_reader){.guarded = true, .pid = (int)pid, .copies = copies};
    pl_stream_open(&process->walker.stream, &process->writer);
    return process;
}

static bool find_control_block(pl_watched *process) {
    pl_file_header *header = pl_map_header(process->path, false);
    if (!header)
        return false;
    process->control_block = header->control_block;
    process->cookie = header->cookie;
    pl_unmap_pages(header, sizeof *header);
    _Static_assert(sizeof PL_WAITS_SUFFIX == sizeof PL_TRACE_SUFFIX, "one replaces the other");
    if (process->control_block)
        memcpy(strrchr(process->path, '.'), PL_WAITS_SUFFIX, sizeof PL_WAITS_SUFFIX);
    return process->control_block != 0;
}

static bool is_refusal(int error) {
    return error && error != ESRCH && error != EFAULT && error != ENOENT;
}

/* Returns false once errors have lasted for PATIENCE_NS. A single error is not enough, since the
 * /proc files of an exiting thread are briefly denied too. */
static bool goes_on_after(pl_watched *process, int error) {
    uint64_t now = pl_now();
    if (!error || !process->refused_since)
        process->refused_since = error ? now : 0;
    if (error && now - process->refused_since > PATIENCE_NS)
        process->refusal = error;
    return !process->refusal;
}

/* A process lives on after its main thread exits, but must then be read through another thread's
 * id. */
static void choose_reader(pl_watched *process) {
    pl_safe_reader *memory = &process->walker.memory;
    pl_peek_afresh(memory);
    pl_peek_byte(memory, process->control_block);
    if (!memory->failed || errno != ESRCH)
        return;
    char path[32];
    snprintf(path, sizeof path, "/proc/%u/task", process->pid);
    DIR *threads = opendir(path);
    for (const struct dirent *entry; threads && memory->failed && (entry = readdir(threads));) {
        long tid = strtol(entry->d_name, NULL, 10);
        if (tid <= 0)
            continue;
        memory->pid = (int)tid;
        pl_peek_afresh(memory);
        pl_peek_byte(memory, process->control_block);
    }
    if (threads)
        closedir(threads);
}

#define MEMBER(name) (process->control_block + offsetof(pl_control_block, name))

bool pl_watched_sample(pl_watched *process, bool paused, uint64_t mean_interval) {
    if (!process->control_block && !find_control_block(process))
        return kill((pid_t)process->pid, 0) == 0;
    pl_safe_reader *memory = &process->walker.memory;
    choose_reader(process);
    if (pl_peek_word(memory, MEMBER(cookie)) != process->cookie ||
        pl_peek_word(memory, MEMBER(size)) != sizeof(pl_control_block))
        return memory->failed && is_refusal(errno) && goes_on_after(process, errno);
    pl_runtime_addresses *runtime_addresses = &process->runtime_addresses;
    pl_peek(memory, MEMBER(runtime_addresses), runtime_addresses, sizeof *runtime_addresses);
    if (runtime_addresses->layout)
        runtime_addresses->layout =
            pl_find_python_layout(runtime_addresses->minor, runtime_addresses->free_threaded);
    size_t count = pl_peek_word(memory, MEMBER(thread_count));
    while (process->threads.count < PL_MIN(count, PL_MOST_THREADS))
        pl_push(&process->threads, (pl_seen_thread){0});
    /* Read all entries first, since sampling a thread clears the safe reader's page cache. */
    PL_EACH (seen, &process->threads)
        pl_peek(memory,
                MEMBER(threads) + (size_t)(seen - process->threads.items) * sizeof seen->entry,
                &seen->entry, sizeof seen->entry);
    int refusal = 0;
    /* Sample idle threads in rotation, so that a large idle pool does not slow the sampling of the
     * rest. */
    size_t rounds = process->threads.count / MOST_IDLE_PER_SAMPLE + 1, turn = process->samples++;
    PL_EACH (seen, &process->threads) {
        if (turn++ % rounds && !paused && seen->idle_samples >= PL_IDLE_SAMPLES &&
            seen->tid != process->pid && seen->tid == seen->entry.tid)
            continue;
        int error = pl_sample_thread(&process->walker, seen, paused, mean_interval);
        if (is_refusal(error)) {
            refusal = error;
            pl_stop_sampling(&process->walker, seen);
        }
    }
    return goes_on_after(process, refusal);
}

void pl_watched_free(pl_watched *process) {
    PL_EACH (seen, &process->threads)
        pl_stop_sampling(&process->walker, seen);
    pl_array_free(&process->threads);
    pl_thread_forget(&process->walker);
    pl_stream_close(&process->walker.stream);
    if (process->writer.header)
        process->writer.header->closing = PL_CLOSED;
    pl_writer_close(&process->writer);
    pl_free(process->path, 0);
    pl_free(process, 0);
}
