#include "analysis/patches/patcher.h"

static bool patch_change(const pl_patcher *patcher) {
    switch (patcher->change->action) {
    case PL_RELEASE:
        return pl_patch_release(patcher);
    case PL_MAKE:
        return pl_patch_make(patcher);
    case PL_REMOVE:
        return pl_patch_removal(patcher);
    case PL_WAIT:
        return pl_patch_wait(patcher);
    case PL_REUSE:
        return pl_patch_reuse(patcher);
    case PL_DROP_WRITE:
        return pl_patch_dropped_write(patcher);
    case PL_OFFLOAD:
        return pl_patch_offload(patcher);
    case PL_DONATE:
        return pl_patch_donation(patcher);
    case PL_SHRINK:
        return pl_fail(patcher->why, "the kernels that index it have to change with it");
    default:
        return pl_acts_on_holders(patcher->edit)
                   ? pl_patch_holders(patcher)
                   : pl_fail(patcher->why, "it can be made in many ways");
    }
}

bool pl_patch_edit(const pl_analysis *analysis, pl_fix fix, const pl_patch *earlier,
                   pl_edit_patch *patch, pl_error *why) {
    *patch = (pl_edit_patch){0};
    return patch_change(&(pl_patcher){.contexts = &analysis->contexts,
                                      .heap = analysis->heap,
                                      .project = analysis->project,
                                      .arena = analysis->project->arena,
                                      .edit = fix.edit,
                                      .change = &fix.edit->change,
                                      .waits = fix.waits,
                                      .earlier = earlier,
                                      .result = patch,
                                      .patch = &patch->steps,
                                      .why = why});
}

void pl_edit_patch_free(pl_edit_patch *patch) {
    pl_array_free(&patch->steps);
    pl_array_free(&patch->claims);
}
