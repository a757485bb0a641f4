/* Moves the files of brief processes that have ended into the run's bundle. */
#ifndef PL_LAUNCH_COMPACTOR_BUNDLER_H
#define PL_LAUNCH_COMPACTOR_BUNDLER_H

#include "launch/compactor/compactor.h"
#include "launch/compactor/files.h"

typedef PL_ARRAY(pl_run_file *) pl_run_files;

/* All zeros is one that has made no bundle yet. */
typedef struct {
    uint64_t bytes;
    pl_map ranks; /* For each, the one trace that stays in the folder to show that it exists. */
} pl_bundler;

/* Bundles what had ended by a time, for as long as the bundle has less than `room` bytes, and marks
 * those files as `is_unwanted`. The caller must have the lock for bundling, and removes them. */
void pl_bundle_files(pl_bundler *bundler, const pl_run_compactor *compactor,
                     const pl_run_files *files, uint64_t ended_by, uint64_t room);

#endif
