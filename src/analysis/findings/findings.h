/* What the patterns find in one heap, and what they find it with. */
#ifndef PL_ANALYSIS_FINDINGS_FINDINGS_H
#define PL_ANALYSIS_FINDINGS_FINDINGS_H

#include "analysis/edits/edit.h"
#include "analysis/findings/patterns.h"
#include "model/tensors.h"
#include "model/times.h"
#include "source/dataflow/dataflow.h"

/* An edit as it is to be made. */
typedef struct {
    const pl_edit *edit;
    bool waits;
} pl_fix;

/* One of the edits that could mend a finding. */
typedef struct {
    pl_edit *edit;
    double gain;       /* Bytes times the work that they no longer sit through. */
    bool makes_room;   /* A release that comes before some allocation which the old one does not. */
    bool only_lingers; /* All of the gain comes from waiting for commands. */
} pl_candidate;

/* The edit that gains most, and the one that is easiest to get right. They may be the same. */
typedef struct {
    pl_candidate strongest, simplest;
} pl_options;

typedef struct {
    pl_pattern pattern;
    uint32_t space;
    pl_options options;
    pl_fix fix; /* The simplest way that is worth as much as the strongest. */
    uint64_t bytes, count, saves_bytes;
    unsigned evidence; /* The weakest of its objects' uses: a pl_use_mode bit, or 0 for possible. */
    bool by_owner;     /* Its C++ owner is to be reset, with no call to the driver. */
    bool planned;
    bool to_check;       /* It is in a step that may follow the plan once its doubts are cleared. */
    bool ruled_out;      /* The plan reuses its objects instead. */
    bool beside_plan;    /* An offload that lowers the planned peak, or an edit that one needs. */
    const char *held_by; /* What keeps the objects alive, or NULL. */
    uint64_t bytes_per_second; /* Of PL_GROWTH. */
    uint64_t peak_with_plan;   /* Of PL_POOL_SLACK, if it has a `saves_bytes`. */
    uint64_t compile_ns;       /* Of PL_RECOMPILATION. */

    /* A pattern gives the first two where its edit's change does not say all. Otherwise they are
     * made from that change. */
    const char *summary; /* The edit in a few words. */
    const char *caution;
    pl_notes cautions; /* That one, the doubts, and whatever else it takes to make the edit. */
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

/* A way to checkpoint: `count` modules of one type under one parent recompute what they save. */
typedef struct {
    uint32_t space;
    const pl_nn_module *first;
    uint32_t count;
    uint64_t peak_bytes_after;   /* With the plan too. */
    pl_indexes further;          /* Safe findings outside the plan, which pay once this is done. */
    uint64_t further_peak_bytes; /* With those too. */
} pl_recompute;

typedef PL_ARRAY(pl_recompute) pl_recomputes;

/* An edit that the run suggests, and that is not advised. */
typedef struct {
    uint32_t space;
    pl_place at;
    uint64_t bytes; /* What it would have taken off the peak, at most. */
    const char *reason;
} pl_withheld;

typedef struct pl_analysis {
    const pl_heap *heap;
    const pl_times *times;
    pl_context_tree contexts;
    PL_ARRAY(pl_finding) findings;
    pl_plan plan;   /* Of safe edits alone. */
    pl_plan checks; /* Steps that go on from the plan, and need edits with doubts. */
    PL_ARRAY(pl_withheld) withheld;
    PL_ARRAY(pl_outlook) outlooks; /* For each space. */
    pl_edits edits;                /* It owns these, which include all that findings point to. */
    pl_map smaller_groups;         /* Those that get no edits: see largest.h. */
    bool has_passed_over;          /* One of those, or such a variable, might have had one. */
    bool has_host_variables;       /* It is a host, and was searched for dead variables. */
    pl_map claimed;                /* Pairs of a pattern and a group that have a finding. */

    pl_dataflow *dataflow; /* Not started until an edit is reviewed. */
    pl_project *project;
    pl_map usual_holders; /* By allocation site, for objects that no search saw. */
    pl_map successions;   /* By object: its site's next, if that was made while it lived. */
    pl_reference_intervals intervals; /* Of the objects that edits to holders can free. */
    pl_recomputes recomputes;
} pl_analysis;

/* A group is settled for a pattern once it has a finding, or is not to get one. So is any group
 * that no line of the user's made. */
bool pl_is_settled(const pl_analysis *analysis, pl_pattern pattern, const pl_group *group);
void pl_settle(pl_analysis *analysis, pl_pattern pattern, const pl_group *group);

/* Takes over the edits of `found`, and adds a copy of it for each space that they touch. A pattern
 * fills in `pattern`, `options` and what else it knows. The rest is measured from the objects. */
void pl_add_finding(pl_analysis *analysis, pl_finding found);

/* Adds a finding that has only words, at a line. It is for the space of `object`, and is shown with
 * that object's stack. Nothing is measured: the pattern fills in all the figures. */
void pl_add_advice(pl_analysis *analysis, pl_insertion_point at, uint32_t object, pl_finding found);

/* Lists an edit that is not advised, unless it is worth under 5% of its space's peak or is listed
 * already. The reason is an interned clause that names the edit and what stands in its way. */
void pl_withhold(pl_analysis *analysis, uint32_t space, pl_place at, uint64_t bytes,
                 const char *reason);

static inline pl_options pl_only_option(pl_edit *edit) {
    return (pl_options){{.edit = edit}, {.edit = edit}};
}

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
