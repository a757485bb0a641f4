/* Turns an edit into a patch. Where the source does not show how to write the edit so that it
 * surely means what the advice says, there is no patch, and a reason is given instead. */
#ifndef PL_ANALYSIS_PATCHES_PATCHES_H
#define PL_ANALYSIS_PATCHES_PATCHES_H

#include "analysis/findings/findings.h"
#include "source/patch/patch.h"

typedef struct {
    pl_patch steps;
    /* Keys for what it decides, such as where one variable's buffers are released. They are the
     * same in every process. Two different patches with one key would release a buffer twice. */
    PL_ARRAY(uint64_t) claims;
} pl_edit_patch;

/* `earlier` has the steps of the edits that are made with it. An upload that one of those drops
 * does not move with its buffer. The error is a clause, such as "its queue has no name at that
 * line". Whether it succeeds or not, free the patch afterwards. */
bool pl_patch_edit(const pl_analysis *analysis, pl_fix fix, const pl_patch *earlier,
                   pl_edit_patch *patch, pl_error *why);

void pl_edit_patch_free(pl_edit_patch *patch);

#endif
