#include "launch/compactor/compactor.h"

#include "base/clock.h"
#include "base/path.h"
#include "launch/compactor/bundler.h"
#include "launch/monitor/gauges.h"
#include "load/trace_files.h"
#include "trace/bundle.h"
#include "trace/writer.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    FIRST_PAUSE_NS = 50 * 1000 * 1000,
    SHORTEST_PAUSE_MS = 4,
    LONGEST_PAUSE_MS = 64,
    LISTING_NS = 2000 * 1000 * 1000,
    /* The first iteration of a loop in each packed block compresses worst, so make blocks as large
     * as the size limit allows. */
    LARGEST_ROUND = 4 << 20,
    ROUNDS_PER_LIMIT = 16,
    DISK_BLOCK = 4096,
    FILES_PER_LIMIT = 64,
    WORTH_PACKING = 1 << 20,
    WORTH_COMPACTING = PL_LARGEST_BUNDLED,
    CROWD = 256, /* Files. */
    TIME_FOR_WAITS_NS = 100 * 1000 * 1000,
    LOW_FILES = 1024,
};

/* Fractions of the size limit. They leave room for a compacted copy beside its original, and for
 * the symbols, which are written last. */
#define USABLE 0.9
#define COMPACTED_AT 0.65
#define KEPT 0.4
#define DROPPED_AT 0.75
#define CROWDED_AT 0.1

typedef struct {
    pl_run_compactor *of;
    pl_arena arena;
    pl_run_files files;
    pl_bundler bundler;
    pl_map known;
    uint64_t other_bytes, listed_at;
    uint32_t files_made;
    const pl_run_file *compaction;
    int program; /* A pidfd that becomes readable when the program ends, or -1. */
    bool is_orphan;
    bool is_crowded; /* So many processes have ended that their files are packed and bundled. */
} store;

static void list_files(store *state) {
    state->files_made = state->of->manifest->files;
    state->listed_at = pl_now();
    state->other_bytes = 0;
    PL_EACH_FILE (entry, folder, state->of->folder) {
        const char *name = entry->d_name;
        uint64_t key = pl_hash_bytes(0, name, strlen(name));
        uint32_t pid;
        struct stat status;
        if (pl_map_get(&state->known, key) || pl_ends_with(name, PL_PACK_SUFFIX) ||
            strcmp(name, PL_BUNDLE_NAME) == 0)
            continue;
        pl_run_file file;
        if ((pl_split_file_name(name, state->of->host, PL_TRACE_SUFFIX, &pid) ||
             pl_split_file_name(name, state->of->host, PL_WAITS_SUFFIX, &pid)) &&
            pl_run_file_open(&file, &state->arena,
                             pl_intern_format(&state->arena, "%s/%s", state->of->folder, name),
                             (pid_t)pid)) {
            pl_push(&state->files, memcpy(pl_allocate(sizeof file), &file, sizeof file));
            pl_map_put(&state->known, key, 1);
        } else if (fstatat(dirfd(folder), name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                   strcmp(name, "..") != 0) {
            state->other_bytes += (uint64_t)status.st_size;
        }
    }
}

/* Returns whether any file is growing so fast that the next call should come sooner. */
static bool pack_files(const store *state) {
    uint64_t busy = 1;
    PL_EACH (file, &state->files)
        busy += (*file)->header && (*file)->header->written > PL_USUAL_CHUNK * 2ULL;
    uint64_t round =
        PL_MIN(state->of->manifest->limit / ROUNDS_PER_LIMIT / busy * 2, LARGEST_ROUND);
    bool is_behind = false;
    round = PL_MAX(round, PL_USUAL_CHUNK);
    PL_EACH (file, &state->files) {
        uint64_t written = (*file)->header ? (*file)->header->written : 0;
        if (written)
            pl_reserve_for_writer((*file)->path, (*file)->header);
        if (written < PL_MAX((*file)->written, PL_USUAL_CHUNK) + round)
            continue;
        is_behind |= written > (*file)->written + round + round / 2;
        pl_run_file_pack(*file);
    }
    return is_behind;
}

static void end_files(const store *state) {
    uint64_t small = state->is_crowded
                         ? PL_LARGEST_BUNDLED
                         : PL_MIN(state->of->manifest->limit / FILES_PER_LIMIT, WORTH_PACKING);
    PL_EACH (file, &state->files)
        if ((*file)->header && pl_run_file_has_ended(*file))
            pl_run_file_end(*file, small);
}

/* Sleeps, and returns false once the launcher has finished. If the launcher has died, this process
 * exits when the program does. */
static bool rest(store *state, int milliseconds) {
    struct pollfd watched = {state->is_orphan ? state->program : state->of->line, POLLIN, 0};
    bool has_news = poll(&watched, 1, milliseconds) > 0;
    if (state->of->manifest->closing)
        return false;
    if (state->is_orphan && (has_news || (kill(state->of->program, 0) != 0 && errno == ESRCH))) {
        if (state->compaction)
            unlink(state->compaction->part_path);
        _exit(0);
    }
    state->is_orphan |= has_news;
    return true;
}

static void go_on_meanwhile(void *context, double fraction) {
    (void)fraction;
    if (rest(context, 0))
        pack_files(context);
}

static uint64_t count_bytes(const store *state, uint64_t *packed) {
    uint64_t bytes = state->other_bytes + state->bundler.bytes;
    *packed = 0;
    PL_EACH (file, &state->files) {
        bytes += pl_run_file_bytes(*file) + DISK_BLOCK;
        *packed += pl_run_file_packed_bytes(*file);
    }
    return bytes;
}

static void compact_files(store *state) {
    pl_run run = {.folder = state->of->folder};
    pl_read_manifest(&run, &(pl_error){0});
    PL_EACH (file, &state->files) {
        state->compaction = *file;
        if (pl_run_file_packed_bytes(*file) >
            PL_MAX((*file)->irreducible_bytes * 5 / 4, WORTH_COMPACTING))
            pl_run_file_compact(*file, KEPT,
                                (pl_compaction_request){.pauses = &run.times.pauses,
                                                        .meanwhile = go_on_meanwhile,
                                                        .context = state});
    }
    state->compaction = NULL;
    pl_run_free(&run);
}

static bool can_compact(const store *state) {
    PL_EACH (file, &state->files)
        if (pl_run_file_packed_bytes(*file) >
            PL_MAX((*file)->irreducible_bytes * 5 / 4, WORTH_COMPACTING))
            return true;
    return false;
}

static int smallest_first(const void *left, const void *right) {
    return PL_ORDER(pl_run_file_bytes(*(pl_run_file *const *)left),
                    pl_run_file_bytes(*(pl_run_file *const *)right));
}

static void remove_unwanted(store *state) {
    size_t kept = 0;
    PL_EACH (file, &state->files) {
        if (!(*file)->is_unwanted) {
            state->files.items[kept++] = *file;
            continue;
        }
        const char *name = pl_base_name((*file)->path);
        unlink((*file)->path);
        pl_map_remove(&state->known, pl_hash_bytes(0, name, strlen(name)));
        pl_run_file_close(*file);
        pl_free(*file, 0);
    }
    state->files.count = kept;
}

/* The last resort, when nothing can be compacted or bundled: deletes the smallest ended traces. */
static void drop_processes(store *state, uint64_t excess) {
    pl_map stems = {0};
    pl_sort(&state->files, smallest_first);
    PL_EACH (file, &state->files) {
        if (!excess || (*file)->header || (*file)->pid == state->of->program ||
            !pl_run_file_is_trace(*file) ||
            (*file)->ended_bytes > state->of->manifest->limit / ROUNDS_PER_LIMIT)
            continue;
        excess -= PL_MIN(excess, (*file)->ended_bytes + DISK_BLOCK);
        pl_map_put(&stems, pl_run_file_stem(*file), 1);
        state->of->manifest->dropped++;
    }
    PL_EACH (file, &state->files)
        (*file)->is_unwanted = pl_map_get(&stems, pl_run_file_stem(*file)) != 0;
    remove_unwanted(state);
    pl_map_free(&stems);
}

static double usable_bytes(const store *state) {
    return (double)state->of->manifest->limit * USABLE;
}

/* The bytes of the files that have ended and are not in the bundle. */
static uint64_t count_ended_bytes(const store *state) {
    uint64_t bytes = 0;
    PL_EACH (file, &state->files)
        bytes += (*file)->header ? 0 : (*file)->ended_bytes + DISK_BLOCK;
    return bytes;
}

/* The launcher may still be writing an ended process's waits, so files are bundled only after a
 * short delay, unless room is short. Returns false if a reader holds the folder's lock. */
static bool bundle_files(store *state) {
    double ended = (double)count_ended_bytes(state);
    state->is_crowded |= state->files.count > CROWD || ended > usable_bytes(state) * CROWDED_AT;
    if (!state->is_crowded)
        return true;
    int lock = pl_lock_for_bundling(state->of->folder);
    if (lock < 0)
        return false;
    bool hurries = state->of->manifest->closing || ended > usable_bytes(state) * KEPT / 2;
    pl_bundle_files(&state->bundler, state->of, &state->files,
                    pl_now() - (hurries ? 0 : TIME_FOR_WAITS_NS),
                    (uint64_t)(usable_bytes(state) * KEPT));
    remove_unwanted(state);
    close(lock);
    return true;
}

static void keep_within_limit(store *state) {
    double dropped_at = bundle_files(state) ? DROPPED_AT : 1, limit = usable_bytes(state);
    uint64_t packed, bytes = count_bytes(state, &packed);
    if ((double)packed > (limit - (double)(bytes - packed)) * COMPACTED_AT && can_compact(state))
        compact_files(state);
    uint64_t ended = count_ended_bytes(state);
    if ((double)count_bytes(state, &packed) > limit * dropped_at &&
        (double)(ended + state->bundler.bytes) > limit * KEPT)
        drop_processes(state, ended / 3);
}

static void finish(store *state) {
    list_files(state);
    end_files(state);
    keep_within_limit(state);
    PL_EACH (file, &state->files) {
        pl_run_file_close(*file);
        pl_free(*file, 0);
    }
    pl_array_free(&state->files);
    pl_map_free(&state->known);
    pl_map_free(&state->bundler.ranks);
    pl_arena_free(&state->arena);
}

/* The compactor's process. It closes inherited descriptors, so that it holds open neither the pipes
 * of the program's output nor the lock that shows that the launcher is alive. */
static void serve(pl_run_compactor *compactor) {
    setpgid(0, 0);
    signal(SIGXFSZ, SIG_IGN);
    for (int file = 0; file < LOW_FILES; file++)
        if (file != compactor->line)
            close(file);
    for (int file = 0; file <= STDERR_FILENO; file++)
        open("/dev/null", O_RDWR);
    store state = {.of = compactor, .program = (int)syscall(SYS_pidfd_open, compactor->program, 0)};
    for (int pause = 0; rest(&state, pause);) {
        if (compactor->manifest->files != state.files_made ||
            pl_now() - state.listed_at > LISTING_NS)
            list_files(&state);
        pause =
            pack_files(&state) || !pause ? SHORTEST_PAUSE_MS : PL_MIN(pause + 1, LONGEST_PAUSE_MS);
        end_files(&state);
        keep_within_limit(&state);
    }
    finish(&state);
    _exit(0);
}

void pl_compactor_attend(pl_run_compactor *compactor) {
    int line[2];
    if (compactor->process || pl_now() - compactor->began < FIRST_PAUSE_NS)
        return;
    compactor->process = -1;
    if (madvise(compactor->manifest, sizeof *compactor->manifest, MADV_DOFORK) != 0 ||
        pipe2(line, O_CLOEXEC) != 0)
        return;
    compactor->process = fork();
    compactor->line = line[compactor->process != 0];
    close(line[compactor->process == 0]);
    if (!compactor->process)
        serve(compactor);
}

void pl_compactor_finish(pl_run_compactor *compactor) {
    compactor->manifest->closing = PL_CLOSING;
    signal(SIGXFSZ, SIG_IGN);
    if (compactor->process <= 0) {
        finish(&(store){.of = compactor, .program = -1});
        return;
    }
    close(compactor->line);
    while (waitpid(compactor->process, NULL, 0) < 0 && errno == EINTR)
        continue;
}
