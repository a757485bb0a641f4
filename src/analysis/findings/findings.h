/* What the patterns find in one process, and what they find it with. */
#ifndef PL_ANALYSIS_FINDINGS_FINDINGS_H
#define PL_ANALYSIS_FINDINGS_FINDINGS_H

#include "analysis/edits/references.h"
#include "model/tensors.h"
#include "model/times.h"
#include "source/codebase/codebase.h"
#include "source/script/script.h"

typedef enum {
    PL_EARLY_ALLOCATION,
    PL_LATE_DEALLOCATION,
    PL_UNUSED_ALLOCATION,
    PL_MEMORY_LEAK,
    PL_TEMPORARY_IDLENESS,
    PL_DEAD_WRITE,
    PL_REDUNDANT_ALLOCATION,
    PL_GROWTH,
    PL_UNUSED_GRAPH,
    PL_POOL_SLACK,
    PL_UNDONATED_ARGUMENT,
    PL_RECOMPILATION,
    /* The rest need deep mode. */
    PL_OVERALLOCATION,
    PL_NON_UNIFORM_ACCESS,
    PL_STRUCTURED_ACCESS,
    PL_REDUNDANT_WRITE,
    PL_DUPLICATE_VALUES,
    PL_CONSTANT_VALUES,
    PL_INDEX_VALUES,
    PL_FEW_VALUES,
    PL_WIDE_TYPE,
    PL_PATTERNS,
} pl_pattern;

static inline bool pl_is_deep_pattern(pl_pattern pattern) {
    return pattern >= PL_OVERALLOCATION;
}

const char *pl_pattern_name(pl_pattern pattern);
const char *pl_evidence_name(unsigned evidence);

static inline const char *pl_safety_name(const pl_edit *edit) {
    return pl_edit_is_safe(edit) ? "safe" : "check";
}

/* An edit as it is to be made. */
typedef struct {
    const pl_edit *edit;
    bool waits;
} pl_fix;

/* The edit that gains most, and the one that is easiest to get right. They may be the same. */
typedef struct {
    pl_edit *strongest, *simplest;
} pl_options;

typedef struct {
    pl_pattern pattern;
    uint32_t space;
    pl_options options;
    pl_fix fix; /* The simplest way that is worth as much as the strongest. */
    uint64_t bytes, count, saves_bytes;
    unsigned evidence; /* The weakest of its objects' uses: a pl_use_mode bit, or 0 for possible. */
    bool by_owner;     /* The release is not to be made with the vendor's own call. */
    bool planned;
    bool to_check;       /* It is in a step that may follow the plan once its doubts are cleared. */
    bool ruled_out;      /* The plan reuses its objects instead. */
    bool beside_plan;    /* An offload that lowers the planned peak, or an edit that one needs. */
    const char *summary; /* The edit in a few words. */
    pl_notes cautions;   /* Whatever else it takes to make the edit safely. */
} pl_finding;

typedef struct {
    uint32_t space;
    pl_indexes findings;
    uint64_t peak_bytes_after;
} pl_plan_step;

typedef PL_ARRAY(pl_plan_step) pl_plan;

typedef struct {
    uint64_t planned_peak_bytes;
    uint64_t offloaded_peak_bytes; /* With the plan and what is beside it. */
    uint64_t checked_peak_bytes;   /* With the plan and the steps to check. */
    uint64_t idle_bytes; /* Tensors at the peak that its statement and all later ones can spare. */
} pl_outlook;

/* Layers of one type under one parent, and the planned peak if they recomputed what they save. */
typedef struct {
    uint32_t space;
    const pl_nn_module *first;
    uint32_t count;
    uint64_t peak_bytes_after;
} pl_recompute;

/* An edit that the run suggests, and that is not advised. */
typedef struct {
    uint32_t space;
    pl_place at;
    uint64_t bytes; /* What it would have taken off the peak, at most. */
    const char *reason;
} pl_withheld;

typedef struct {
    const pl_heap *heap;
    const pl_times *times;
    pl_context_tree contexts;
    PL_ARRAY(pl_finding) findings;
    pl_plan plan;   /* Of safe edits alone. */
    pl_plan checks; /* Steps that go on from the plan, and need edits with doubts. */
    PL_ARRAY(pl_withheld) withheld;
    PL_ARRAY(pl_outlook) outlooks; /* For each space. */
    PL_ARRAY(pl_edit *) edits;     /* All that the findings point to. */
    pl_map smaller_groups;         /* Those that get no edits: see largest.h. */
    bool has_passed_over;          /* One of those, or such a variable, might have had one. */
    pl_map claimed;                /* Pairs of a pattern and a group that have a finding. */

    pl_codebase *codebase; /* Empty until an edit is reviewed. */
    pl_scripts *scripts;
    pl_map usual_holders; /* By allocation site, for objects that no search saw. */
    pl_map
        successions; /* By object: the next of its allocation site, if that came while it lived. */
    PL_ARRAY(pl_edit *)
    proposals; /* Edits that act on holders. Those with an index are findings'. */
    pl_reference_intervals intervals;
    PL_ARRAY(pl_recompute) recomputes;
} pl_analysis;

/* Whether a pattern has nothing more to say of a group. */
bool pl_is_settled(const pl_analysis *analysis, pl_pattern pattern, const pl_group *group);
/* Whether a group is too small among too many to get an edit. Ask only if it might have had one. */
bool pl_passes_over(pl_analysis *analysis, const pl_group *group);
void pl_settle(pl_analysis *analysis, pl_pattern pattern, const pl_group *group);

/* Takes over the edits, and adds a finding for each space that they touch. */
void pl_add_finding(pl_analysis *analysis, pl_pattern pattern, pl_options options);

/* Lists an edit that is not advised, unless it is worth under 5% of its space's peak or is listed
 * already. The reason is an interned clause that names the edit and what stands in its way. */
void pl_withhold(pl_analysis *analysis, uint32_t space, pl_place at, uint64_t bytes,
                 const char *reason);

static inline pl_options pl_only_option(pl_edit *edit) {
    return (pl_options){edit, edit};
}

/* The same, for an edit to a device's objects, which first gets its doubts. It may be NULL. */
pl_options pl_reviewed(pl_analysis *analysis, pl_edit *edit);

/* Returns the edit for an insertion point, or NULL if the run shows it to be wrong. */
typedef pl_edit *pl_try_insertion(const pl_context_tree *contexts, const pl_group *group,
                                  pl_insertion_point insertion, const void *argument);

/* Tries one side of every statement on the way to some events, and keeps the best edits. A safe one
 * is better than any with doubts. */
pl_options pl_choose_insertion(pl_analysis *analysis, const pl_group *group,
                               const pl_indexes *events, bool after,
                               pl_try_insertion *try_insertion, const void *argument);

/* Adds an event to those to choose among, unless there are enough or one has its leaf. */
void pl_suggest_event(const pl_context_tree *contexts, pl_indexes *events, uint32_t event);

/* Whether the thread of one event does any work before a later one. What other threads happen to do
 * between two neighbouring calls is no reason to change the code. */
bool pl_thread_works_between(const pl_heap *heap, uint32_t from, uint32_t to);

/* Returns, for each position, how many events before it pass a test. The caller frees it. */
uint32_t *pl_count_events(const pl_heap *heap, bool (*counts)(const pl_event *));

/* The number of such events from one position to a later one, which may be PL_NONE for the end. */
static inline uint32_t pl_events_between(const pl_heap *heap, const uint32_t *counts, uint32_t from,
                                         uint32_t to) {
    to = PL_MIN(to, (uint32_t)heap->events.count);
    return from < to ? counts[to] - counts[from] : 0;
}

/* Whether an edit is safe only if each kernel's uses were all found among its arguments. */
bool pl_rests_on_scans(const pl_heap *heap, const pl_edit *edit);

#endif
