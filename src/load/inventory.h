/* A run with a missing trace would look like a run of a smaller program. So the manifest ends with
 * a list of the run's files, and a reader checks that each is there. */
#ifndef PL_LOAD_INVENTORY_H
#define PL_LOAD_INVENTORY_H

#include "load/run.h"
#include "trace/writer.h"

/* Whether a name has this suffix and is not hidden. Copying through macOS adds a `._NAME` for each
 * file, which is no part of the run. */
static inline bool pl_is_run_file(const char *name, const char *suffix) {
    return name[0] != '.' && pl_ends_with(name, suffix);
}

/* Call it once no file of the folder will be removed any more. Returns 0 or an errno. */
int pl_write_inventory(pl_stream *manifest, const char *folder);

/* A missing trace is an error, or a note with --salvage. Any other missing file is a note. Either
 * way the run is marked incomplete. */
bool pl_check_inventory(pl_run *run, pl_read_options options, pl_error *error);

#endif
