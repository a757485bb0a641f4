/* Copies the analysis's findings into the answer, and judges which leaks and growth matter. */
#include "analysis/findings/advice.h"
#include "analysis/findings/simulation.h"
#include "answer/build.h"

enum {
    LEAST_LOSS_BYTES = 4096,
    LARGE_LOSS_BYTES = 1 << 20,
    NOTABLE_SHARE = 100,
    LONG_RUN_SECONDS = 3600,
};

/* A short run is the normal case, so growth is also judged by where it leads. 200 KiB in a space of
 * 1 GiB is nothing, but at 400 KiB a second it would double that peak within an hour. */
bool pl_loss_matters(uint64_t bytes, uint64_t bytes_per_second, uint64_t peak_bytes) {
    return bytes >= LEAST_LOSS_BYTES &&
           (bytes >= PL_MIN(peak_bytes / NOTABLE_SHARE, LARGE_LOSS_BYTES) ||
            bytes_per_second >= peak_bytes / LONG_RUN_SECONDS);
}

const char *pl_evidence_name(unsigned mode) {
    return mode & PL_USE_OBSERVED ? "observed" : mode ? "declared" : "possible";
}

static pl_advice advice_from(const pl_answer *answer, const pl_analysis *analysis,
                             const pl_finding *finding) {
    const pl_edit *edit = finding->fix.edit;
    const pl_space_answer *space = pl_space_in(answer, analysis->heap, finding->space);
    bool grows = finding->pattern == PL_GROWTH;
    pl_advice advice = {
        .space = space,
        .number = (uint32_t)(finding - analysis->findings.items),
        .pattern = finding->pattern,
        .pattern_name = pl_pattern_name(finding->pattern),
        .safety = pl_edit_is_safe(edit) ? "safe" : "check",
        .is_estimated = edit->why_estimated != NULL,
        .evidence = pl_evidence_name(finding->evidence),
        .at = pl_insertion_place(edit->change.insertion),
        .stack = edit->group->stack,
        .assigned_at = edit->group->named->place,
        .name = edit->group->name,
        .held_by = finding->held_by,
        .bytes = finding->bytes,
        .count = finding->count,
        .saves_bytes = finding->saves_bytes,
        .bytes_per_second = grows ? finding->bytes_per_second : PL_UNREAD,
        .compile_ns = finding->pattern == PL_RECOMPILATION ? finding->compile_ns : PL_UNREAD,
        .step = finding->planned ? pl_step_number(analysis, finding) : 0,
        .to_check = finding->to_check,
        .beside_plan = finding->beside_plan,
        .rests_on_input = edit->premises.rests_on_input,
        .is_alarming = (grows || finding->pattern == PL_MEMORY_LEAK) &&
                       pl_loss_matters(finding->bytes, grows ? finding->bytes_per_second : 0,
                                       space->peak_bytes),
        .needs_release_hint = (edit->change.action == PL_RELEASE && !finding->by_owner) ||
                              edit->change.action == PL_WAIT,
        .summary = finding->summary,
        .cautions = finding->cautions,
        .text = pl_full_advice(answer->arena, finding),
        .recipe = pl_recipe_of(answer, analysis, finding)};
    PL_EACH (doubt, &edit->doubts)
        pl_push(&advice.doubts, (pl_advice_doubt){doubt->file, doubt->line, doubt->reason});
    pl_keep(answer, &advice.doubts);
    return advice;
}

/* A Python program releases its buffers with other words than a C program does. */
static const char *release_hint(const pl_space_answer *space) {
    const pl_space *of = &space->heap->spaces.items[space->index];
    PL_EACH (finding, &space->findings)
        if ((*finding)->needs_release_hint && (*finding)->at.python)
            return of->python_hint;
    return of->native_hint;
}

void pl_answer_findings(pl_answer *answer) {
    PL_EACH_ANALYSIS (analysis, answer->analyses)
        PL_EACH (finding, &analysis->findings)
            pl_push(&answer->findings, advice_from(answer, analysis, finding));
    pl_keep(answer, &answer->findings);
    PL_EACH (finding, &answer->findings)
        pl_push(&answer->spaces.items[finding->space - answer->spaces.items].findings, finding);
    PL_EACH (space, &answer->spaces) {
        pl_keep(answer, &space->findings);
        space->release_hint = release_hint(space);
    }
}

/* A heap's findings lie together in the answer, in their own order. So any one of them tells where
 * the others are. */
const pl_advice *pl_advice_numbered(const pl_space_answer *space, uint32_t number) {
    const pl_advice *known = space->findings.items[0];
    return known - known->number + number;
}
