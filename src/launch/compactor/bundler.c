#include "launch/compactor/bundler.h"

#include "trace/bundle.h"

#include <fcntl.h>
#include <unistd.h>

static bool can_go(const pl_run_file *file, uint64_t ended_by) {
    return !file->header && file->ended_at <= ended_by && file->ended_bytes <= PL_LARGEST_BUNDLED &&
           file->stands_alone;
}

/* A job's ranks are found from the headers of the trace files, so one trace of each rank must stay
 * out of the bundle. Returns true for that trace. */
static bool shows_its_rank(pl_bundler *bundler, const pl_run_file *trace) {
    uint64_t key = pl_hash(trace->rank, trace->ranks);
    if (!pl_map_get(&bundler->ranks, key))
        pl_map_put(&bundler->ranks, key, (uintptr_t)trace->path);
    return pl_map_get(&bundler->ranks, key) == (uintptr_t)trace->path;
}

/* If the write fails, the files are kept, and the next append overwrites the partial data. */
static bool append(pl_bundler *bundler, const char *folder, const pl_text *members) {
    pl_text path = {0};
    pl_text_add(&path, "%s/" PL_BUNDLE_NAME, folder);
    int file = open(path.items, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    pl_array_free(&path);
    if (file < 0)
        return false;
    bool is_written = pwrite(file, members->items, members->count, (off_t)bundler->bytes) ==
                      (ssize_t)members->count;
    bundler->bytes += is_written ? members->count : 0;
    close(file);
    return is_written;
}

void pl_bundle_files(pl_bundler *bundler, const pl_run_compactor *compactor,
                     const pl_run_files *files, uint64_t ended_by, uint64_t room) {
    pl_map waits_of = {0};
    PL_EACH (file, files)
        if (!pl_run_file_is_trace(*file))
            pl_map_put_pointer(&waits_of, pl_run_file_stem(*file), *file);
    pl_text members = {0};
    pl_run_files taken = {0};
    uint32_t count = 0;
    PL_EACH (file, files) {
        pl_run_file *waits = pl_map_get_pointer(&waits_of, pl_run_file_stem(*file));
        if (!pl_run_file_is_trace(*file) || (*file)->pid == compactor->program ||
            !can_go(*file, ended_by) || (waits && !can_go(waits, UINT64_MAX)) ||
            bundler->bytes + members.count >= room || shows_its_rank(bundler, *file) ||
            !pl_member_make(&members, (*file)->path, waits ? waits->path : NULL))
            continue;
        count++;
        pl_push(&taken, *file);
        if (waits)
            pl_push(&taken, waits);
    }
    if (count && append(bundler, compactor->folder, &members)) {
        PL_EACH (file, &taken)
            (*file)->is_unwanted = true;
    }
    pl_array_free(&taken);
    pl_array_free(&members);
    pl_map_free(&waits_of);
}
