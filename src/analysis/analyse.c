#include "analysis/analyse.h"

#include "analysis/findings/advice.h"
#include "analysis/findings/largest.h"
#include "analysis/limits.h"
#include "analysis/patterns/patterns.h"
#include "analysis/plan/plan.h"
#include "analysis/pools.h"
#include "analysis/stalls.h"
#include "analysis/tensors/study.h"
#include "model/arrays.h"

static const struct {
    pl_stage stage;
    void (*find)(pl_analysis *);
} finders[] = {
#define PL_PATTERN(constant, name, stage, find) {stage, find},
#define PL_PATTERN_FOUND_ELSEWHERE(constant, name, stage)
#include "analysis/findings/patterns.def"
};

static void find_patterns(pl_analysis *analysis, pl_stage stage) {
    for (size_t i = 0; i < PL_COUNT(finders); i++)
        if (finders[i].stage == stage)
            finders[i].find(analysis);
}

static void find_buffer_patterns(pl_analysis *analysis, pl_progress *progress) {
    pl_mark_smaller_groups(&analysis->contexts, &analysis->smaller_groups, analysis);
    for (pl_stage stage = 0; stage <= PL_STAGE_BUFFERS; stage++) {
        if (progress)
            progress("searching", (double)stage / (PL_STAGE_BUFFERS + 1));
        find_patterns(analysis, stage);
    }
}

static int largest_first(const void *left, const void *right) {
    const pl_withheld *a = left, *b = right;
    return a->bytes != b->bytes ? PL_ORDER(b->bytes, a->bytes) : PL_ORDER(a->at.line, b->at.line);
}

/* With `--to`, the run's end was not read. A safe edit holds on every path through the source, but
 * one with doubts rests on what ran, and the unread part may contradict it. */
static void doubt_the_unread_end(pl_analysis *analysis) {
    PL_EACH (edit, &analysis->edits)
        if ((*edit)->objects.count && !pl_edit_is_safe(*edit))
            pl_edit_doubt(
                *edit, NULL, 0,
                pl_intern(analysis->contexts.arena,
                          "What came after --to was not read: check that it has no other use."));
}

static void analyse_heap(pl_analysis *analysis, const pl_run *run, pl_progress *progress) {
    const pl_heap *heap = analysis->heap;
    bool has_uses = !(heap->limits & PL_LIMIT_HIDDEN_USES);
    if (heap->kind == PL_HEAP_ARRAY && !heap->arrays->changes.count)
        return; /* Without a pool, all advice is the device heap's. */
    if (has_uses && heap->kind == PL_HEAP_TENSOR) {
        pl_study_tensors(analysis);
        find_patterns(analysis, PL_STAGE_TENSORS);
    } else if (has_uses) {
        find_buffer_patterns(analysis, progress);
    } else if (heap->kind == PL_HEAP_HOST) {
        pl_study_host(analysis);
    }
    bool has_edits = has_uses || analysis->findings.count;
    if (has_uses && heap->deep)
        find_patterns(analysis, PL_STAGE_DEEP);
    find_patterns(analysis, PL_STAGE_ANY_HEAP);
    if (has_edits)
        pl_make_plans(analysis, progress);
    pl_sort(&analysis->withheld, largest_first);
    find_patterns(analysis, PL_STAGE_AFTER_PLAN);
    pl_name_arrays_holders(analysis);
    if (run->to != UINT64_MAX)
        doubt_the_unread_end(analysis);
    PL_EACH (finding, &analysis->findings)
        pl_write_advice(analysis, finding);
}

/* A driver may keep a device's objects in host memory. Where those grow or pile up in graphs, the
 * host's growth at the lines that call the driver is the same news. Devices are analysed before
 * hosts. */
static void claim_drivers_growth(pl_analysis *host, const pl_analysis *first) {
    pl_map stacks = {0};
    for (const pl_analysis *device = first; device->heap->kind != PL_HEAP_HOST; device++) {
        bool grows = false;
        PL_EACH (finding, &device->findings)
            grows |= finding->pattern == PL_GROWTH || finding->pattern == PL_MEMORY_LEAK ||
                     finding->pattern == PL_UNUSED_GRAPH;
        if (grows && device->heap->process == host->heap->process)
            PL_EACH (site, &device->heap->sites)
                pl_map_put(&stacks, site->stack->key, 1);
    }
    PL_EACH (group, &host->contexts.groups)
        if (pl_map_get(&stacks, (*group)->stack->key))
            pl_settle(host, PL_GROWTH, *group);
    pl_map_free(&stacks);
}

void pl_survey(pl_analyses *all, pl_run *run) {
    *all = (pl_analyses){.run = run, .project.arena = &run->arena};
    PL_EACH (source, &run->symbols.sources)
        if (pl_source_code(*source))
            pl_project_add(&all->project, (*source)->path, pl_source_code(*source),
                           !(*source)->text);
    all->of_heaps = pl_arena_new(&run->arena, pl_analysis, run->heaps.count);
    for (size_t i = 0; i < run->heaps.count; i++) {
        pl_analysis *analysis = &all->of_heaps[i];
        analysis->heap = run->heaps.items[i];
        analysis->times = &run->times;
        analysis->dataflow = &all->dataflow;
        analysis->project = &all->project;
        pl_contexts_build(&analysis->contexts, analysis->heap, &all->project);
        PL_EACH (space, &analysis->heap->spaces)
            pl_push(&analysis->outlooks,
                    (pl_outlook){space->peak_bytes, space->peak_bytes, space->peak_bytes, 0});
        pl_learn_holder_names(analysis);
    }
}

void pl_analyse(pl_analyses *all, pl_run *run, pl_progress *progress) {
    pl_survey(all, run);
    for (size_t i = 0; i < run->heaps.count; i++) {
        pl_analysis *analysis = &all->of_heaps[i];
        if (analysis->heap->kind == PL_HEAP_HOST)
            claim_drivers_growth(analysis, all->of_heaps);
        pl_exclude_batches_from_growth(analysis);
        analyse_heap(analysis, run, progress);
        run->has_unexamined_lines |= analysis->has_passed_over;
        if (analysis->has_passed_over)
            PL_ADD_NOTE(
                run,
                "So many lines make objects that edits were sought only for those that hold most: the rest may save more");
    }
    pl_caution_about_queues(all);
    pl_note_stalls(run);
    pl_note_limits(run);
}

void pl_analyses_free(pl_analyses *all) {
    for (size_t i = 0; i < all->run->heaps.count; i++) {
        pl_analysis *analysis = &all->of_heaps[i];
        PL_EACH (finding, &analysis->findings)
            pl_array_free(&finding->cautions);
        pl_plans_free(analysis);
        PL_EACH (edit, &analysis->edits)
            pl_edit_free(*edit);
        pl_array_free(&analysis->findings);
        pl_array_free(&analysis->withheld);
        pl_array_free(&analysis->outlooks);
        pl_array_free(&analysis->edits);
        pl_array_free(&analysis->intervals);
        pl_map_free(&analysis->usual_holders);
        pl_map_free(&analysis->successions);
        pl_map_free(&analysis->claimed);
        pl_map_free(&analysis->smaller_groups);
        pl_contexts_free(&analysis->contexts);
    }
    pl_dataflow_free(&all->dataflow);
    pl_project_free(&all->project);
}
