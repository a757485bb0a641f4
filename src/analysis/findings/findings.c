#include "analysis/findings/findings.h"

#include "model/arrays.h"
#include "model/deep.h"

enum {
    LEAST_WITHHELD_SHARE = 20,
};

static const struct {
    const char *name;
    pl_stage stage;
} patterns[] = {
#define PL_PATTERN(constant, name, stage, find) {name, stage},
#define PL_PATTERN_FOUND_ELSEWHERE(constant, name, stage) {name, stage},
#include "analysis/findings/patterns.def"
};

const char *pl_pattern_name(pl_pattern pattern) {
    return patterns[pattern].name;
}

bool pl_is_deep_pattern(pl_pattern pattern) {
    return patterns[pattern].stage == PL_STAGE_DEEP;
}

static uint64_t claim_key(pl_pattern pattern, const pl_group *group) {
    return (uint64_t)pattern << 32 | group->index;
}

bool pl_is_settled(const pl_analysis *analysis, pl_pattern pattern, const pl_group *group) {
    return group->made->kind != PL_STATEMENT ||
           pl_map_get(&analysis->claimed, claim_key(pattern, group));
}

void pl_settle(pl_analysis *analysis, pl_pattern pattern, const pl_group *group) {
    pl_map_put(&analysis->claimed, claim_key(pattern, group), 1);
}

static unsigned weakest_evidence(const pl_heap *heap, const pl_object *object, unsigned so_far) {
    PL_EACH_USE (use, heap, object) {
        if (!so_far)
            break;
        if (use->mode)
            so_far = PL_MIN(so_far, use->mode & (PL_USE_DECLARED | PL_USE_OBSERVED));
    }
    return so_far;
}

bool pl_rests_on_scans(const pl_heap *heap, const pl_edit *edit) {
    bool is_scanned = false, launches = false;
    if (heap->deep && heap->deep->launch_count && !heap->deep->skipped.count)
        return false;
    PL_EACH (index, &edit->objects)
        is_scanned |= heap->objects.items[*index].flags & PL_ALLOCATION_SCANNED;
    for (size_t i = 0; is_scanned && !launches && i < heap->sites.count; i++)
        launches = heap->sites.items[i].kind == PL_LAUNCH;
    return launches && edit->change.action != PL_ADVISE;
}

static void measure(const pl_heap *heap, pl_finding *finding) {
    const pl_edit *edit = finding->fix.edit;
    /* These rest on the allocation and on copies alone, whatever kernels may do. */
    bool is_seen = finding->pattern == PL_MEMORY_LEAK || finding->pattern == PL_GROWTH ||
                   pl_is_deep_pattern(finding->pattern) || edit->premises.rests_on_input;
    bool needs_uses = !is_seen && finding->pattern != PL_DEAD_WRITE;
    finding->evidence = is_seen ? PL_USE_OBSERVED : PL_USE_DECLARED;
    if (!is_seen && pl_rests_on_scans(heap, edit))
        finding->evidence = 0;
    uint64_t bytes = 0;
    /* Arrays outside a pool are the device's objects too, and get their findings there. */
    bool is_told_elsewhere = heap->kind == PL_HEAP_ARRAY;
    PL_EACH (index, &edit->objects) {
        const pl_object *object = &heap->objects.items[*index];
        if (object->space != finding->space)
            continue;
        is_told_elsewhere &= object->is_plain_array;
        finding->count += object->blocks;
        bytes += object->bytes;
        if (needs_uses)
            finding->evidence = weakest_evidence(heap, object, finding->evidence);
    }
    finding->bytes = finding->bytes ? finding->bytes : bytes;
    if (is_told_elsewhere)
        finding->count = 0;
}

void pl_add_finding(pl_analysis *analysis, pl_finding found) {
    const pl_heap *heap = analysis->heap;
    pl_edit *edit = found.options.strongest.edit;
    if (!edit)
        return;
    pl_push(&analysis->edits, edit);
    if (found.options.simplest.edit != edit)
        pl_push(&analysis->edits, found.options.simplest.edit);
    pl_settle(analysis, found.pattern, edit->group);
    PL_EACH (binding, &edit->bindings)
        pl_settle(analysis, found.pattern, binding->group);
    found.fix = (pl_fix){edit, .waits = edit->effects.queues.count > 0};
    for (uint32_t space = 0; space < heap->spaces.count; space++) {
        pl_finding finding = found;
        finding.space = space;
        measure(heap, &finding);
        if (finding.count)
            pl_push(&analysis->findings, finding);
    }
}

void pl_add_advice(pl_analysis *analysis, pl_insertion_point at, uint32_t object,
                   pl_finding found) {
    pl_edit *edit = pl_edit_new(PL_ADVISE, pl_group_of(&analysis->contexts, object), at);
    pl_edit_add_object(edit, object);
    pl_push(&analysis->edits, edit);
    found.space = analysis->heap->objects.items[object].space;
    found.options = pl_only_option(edit);
    found.fix.edit = edit;
    found.evidence = PL_USE_OBSERVED;
    pl_push(&analysis->findings, found);
}

void pl_withhold(pl_analysis *analysis, uint32_t space, pl_place at, uint64_t bytes,
                 const char *reason) {
    uint64_t peak = analysis->heap->spaces.items[space].peak_bytes;
    if (!bytes || bytes < peak / LEAST_WITHHELD_SHARE)
        return;
    PL_EACH (known, &analysis->withheld)
        if (known->space == space && known->reason == reason &&
            pl_place_key(&known->at) == pl_place_key(&at))
            return;
    pl_push(&analysis->withheld, (pl_withheld){space, at, PL_MIN(bytes, peak), reason});
}

uint32_t *pl_count_events(const pl_heap *heap, bool (*counts)(const pl_event *)) {
    uint32_t *before = pl_allocate((heap->events.count + 1) * sizeof *before);
    for (size_t i = 0; i < heap->events.count; i++)
        before[i + 1] = before[i] + counts(&heap->events.items[i]);
    return before;
}
