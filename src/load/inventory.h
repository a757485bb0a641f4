/* A run that lacks a trace would pass for that of a smaller program. So its manifest ends with the
 * names of its files, and a reader looks for each. */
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

/* A missing trace is a failure, unless the options excuse it. Any other missing file is a note.
 * Either way the run is not complete. */
bool pl_check_inventory(pl_run *run, pl_read_options options, pl_error *error);

#endif
