/* Writes a patch as a unified diff for `patch -p1`.
 *
 * The trees were parsed from a run's copy of the files, which is in UTF-8 and has its secrets
 * masked. The diff must fit the real files. So it is in each file's own encoding, and no masked
 * line appears in it: such a line ends a hunk's context, and a patch that would change one is
 * refused. */
#ifndef PL_SOURCE_PATCH_DIFF_H
#define PL_SOURCE_PATCH_DIFF_H

#include "source/patch/patch.h"
#include "source/privacy/saved.h"

typedef struct {
    const pl_sources *sources; /* Those of the patch's trees, by path. */
    const char *folder;        /* Where `patch` will run. It changes no file outside that. */
    bool stays_utf8;           /* For a page that shows it: no other encoding, and no BOM. */
} pl_diff_options;

/* Appends the diff. If the patch cannot be applied or written, fails and appends nothing. */
bool pl_patch_diff(const pl_patch *patch, pl_diff_options options, pl_text *diff, pl_error *error);

#endif
