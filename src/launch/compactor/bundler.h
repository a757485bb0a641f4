/* Moves the files of brief processes that have ended into the run's bundle. */
#ifndef PL_LAUNCH_COMPACTOR_BUNDLER_H
#define PL_LAUNCH_COMPACTOR_BUNDLER_H

#include "launch/compactor/compactor.h"
#include "launch/compactor/files.h"

typedef PL_ARRAY(pl_run_file *) pl_run_files;

/* Initialise it with zeros. */
typedef struct {
    uint64_t bytes;
    pl_map ranks; /* By rank: the one trace that stays unbundled. */
} pl_bundler;

/* Bundles the files that had ended by `ended_by`, while the bundle is under `room` bytes, and sets
 * their `is_unwanted`. The caller must hold the bundling lock, and deletes those files. */
void pl_bundle_files(pl_bundler *bundler, const pl_run_compactor *compactor,
                     const pl_run_files *files, uint64_t ended_by, uint64_t room);

#endif
