/* Finds a job's ranks by the headers of their files. */
#include "answer/job/job.h"
#include "base/clock.h"
#include "base/path.h"
#include "base/rank.h"
#include "load/inventory.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DEEPEST = 2
};

static void list_runs(pl_notes *runs, pl_arena *arena, const char *folder, unsigned depth) {
    if (access(pl_intern_format(arena, "%s/" PL_MANIFEST_NAME, folder), F_OK) == 0) {
        pl_push(runs, pl_intern(arena, folder));
        return;
    }
    if (depth == DEEPEST)
        return;
    PL_EACH_FILE (entry, listing, folder)
        if (entry->d_name[0] != '.' && (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN))
            list_runs(runs, arena,
                      pl_intern_format(arena, "%s%s%s", folder,
                                       pl_ends_with(folder, "/") ? "" : "/", entry->d_name),
                      depth + 1);
}

void pl_list_runs(pl_notes *runs, pl_arena *arena, const char *folder) {
    list_runs(runs, arena, folder, 0);
}

typedef struct {
    pl_indexes numbers;
    uint32_t size;
    uint64_t key, changed_at;
    bool has_others;
} survey;

/* Where srun starts torchrun, both number their processes, and the larger job is the program's. */
static void add_trace(survey *seen, const pl_file_header *header) {
    bool has_rank = header->rank < header->ranks && header->ranks < PL_MOST_RANKS;
    seen->has_others |= !has_rank || (seen->size && header->ranks != seen->size);
    if (has_rank && header->ranks > seen->size) {
        seen->numbers.count = 0;
        seen->size = header->ranks;
    }
    if (has_rank && header->ranks == seen->size)
        pl_indexes_include(&seen->numbers, header->rank);
}

/* A folder's name tells the rank even if all its files are damaged. */
static survey survey_run(pl_job *job, const char *folder) {
    survey seen = {0};
    pl_file_header header, own = {0};
    PL_EACH_FILE (entry, listing, folder) {
        const char *name = entry->d_name;
        bool is_trace = pl_is_run_file(name, PL_TRACE_SUFFIX),
             is_manifest = strcmp(name, PL_MANIFEST_NAME) == 0;
        struct stat status;
        if ((!is_trace && !is_manifest && !pl_is_run_file(name, PL_WAITS_SUFFIX) &&
             strcmp(name, PL_SYMBOLS_NAME) != 0) ||
            fstatat(dirfd(listing), name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        seen.key += pl_hash_bytes((uint64_t)status.st_size, name, strlen(name));
        if (is_manifest)
            seen.changed_at = pl_nanoseconds(status.st_mtim);
        if (!(is_trace || is_manifest) ||
            !pl_read_file_header(pl_intern_format(&job->arena, "%s/%s", folder, name), &header))
            continue;
        seen.key += pl_hash(header.extent, header.written);
        if (is_trace)
            add_trace(&seen, &header);
        else
            own = header;
    }
    if (!seen.size) {
        add_trace(&seen, &own);
        seen.has_others = false;
    }
    if (!seen.size && pl_starts_with(pl_base_name(folder), "rank-"))
        pl_push(&seen.numbers, (uint32_t)strtoul(pl_base_name(folder) + strlen("rank-"), NULL, 10) %
                                   PL_MOST_RANKS);
    return seen;
}

static int by_number_and_age(const void *left, const void *right) {
    const pl_rank *a = left, *b = right;
    return a->number != b->number ? PL_ORDER(a->number, b->number)
                                  : PL_ORDER(b->changed_at, a->changed_at);
}

static void drop_earlier_attempts(pl_job *job) {
    const char *example = NULL;
    size_t kept = 0;
    uint64_t newest = 0;
    pl_sort(&job->ranks, by_number_and_age);
    PL_EACH (rank, &job->ranks) {
        if (rank->job_size && rank->changed_at >= newest) {
            newest = rank->changed_at;
            job->size = rank->job_size;
        }
    }
    PL_EACH (rank, &job->ranks) {
        if ((!kept || job->ranks.items[kept - 1].number != rank->number) &&
            (!rank->job_size || rank->job_size == job->size))
            job->ranks.items[kept++] = *rank;
        else
            example = example ? example : rank->folder;
    }
    if (example)
        pl_push(
            &job->notes,
            pl_intern_format(
                &job->arena,
                "Some ranks ran more than once, and the last attempt is shown: name a folder such as %s for another",
                example));
    job->ranks.count = kept;
}

/* An elastic job may change its size. */
static bool lies_beside_others(pl_job *job, const char *folder) {
    size_t length = (size_t)(pl_base_name(folder) - folder);
    const char *first = job->ranks.count ? job->ranks.items[0].folder : "";
    return pl_base_name(first) == first + length && strncmp(first, folder, length) == 0 &&
           pl_starts_with(folder + length, "rank-");
}

static bool add_run(pl_job *job, const char *folder, pl_error *error) {
    survey seen = survey_run(job, folder);
    bool fits =
        !seen.size || !job->size || seen.size == job->size || lies_beside_others(job, folder);
    job->size = job->size ? job->size : seen.size;
    PL_EACH (number, &seen.numbers)
        pl_push(&job->ranks, (pl_rank){*number, folder, seen.numbers.count > 1 || seen.has_others,
                                       seen.changed_at, .key = seen.key, .job_size = seen.size});
    pl_array_free(&seen.numbers);
    return fits ||
           pl_fail(error, "%s is of a job of %u ranks, and the others of one of %u: name one job",
                   folder, seen.size, job->size);
}

bool pl_job_find(pl_job *job, const char *const *folders, size_t count, pl_error *error) {
    pl_notes runs = {0};
    bool is_done = true;
    for (size_t i = 0; i < count && is_done; i++) {
        size_t known = runs.count;
        pl_list_runs(&runs, &job->arena, folders[i]);
        if (runs.count == known && count > 1)
            is_done = pl_fail(error, "%s holds no run: name the folders that `peakline run` saved",
                              folders[i]);
    }
    bool is_one_run = count == 1 && runs.count == 1 && strcmp(runs.items[0], folders[0]) == 0;
    PL_EACH (folder, &runs) {
        size_t known = job->ranks.count;
        is_done = is_done && add_run(job, *folder, error);
        if (is_done && job->ranks.count == known && !is_one_run)
            is_done = pl_fail(
                error, "%s is no rank of a job: name one run, or the folders of one job", *folder);
    }
    job->folder_count = runs.count;
    pl_array_free(&runs);
    drop_earlier_attempts(job);
    if (job->ranks.count)
        job->size = PL_MAX(job->size, pl_last(&job->ranks)->number + 1);
    job->is_several = job->ranks.count > is_one_run;
    return is_done;
}

pl_rank *pl_rank_numbered(const pl_job *job, uint64_t number) {
    PL_EACH (rank, &job->ranks)
        if (rank->number == number)
            return rank;
    return NULL;
}

pl_read_options pl_options_for_rank(const pl_job *job, const pl_rank *rank,
                                    pl_read_options options) {
    options.rank = rank->number;
    options.ranks = rank->shares_folder ? job->size : 0;
    return options;
}

void pl_job_free(pl_job *job) {
    PL_EACH (rank, &job->ranks) {
        pl_array_free(&rank->processes);
        pl_array_free(&rank->spaces);
        pl_array_free(&rank->lines);
        pl_array_free(&rank->findings);
        pl_array_free(&rank->failures);
    }
    pl_array_free(&job->ranks);
    pl_array_free(&job->notes);
    pl_arena_free(&job->arena);
    *job = (pl_job){0};
}
