/* What the searches for the plan, and for what goes beside it, have in common.
 *
 * Nearly all edits shorten lives, so making them all gives the lowest peak that can be had. Each
 * search starts there, and takes away the edits that this peak does not need. Adding edits one at a
 * time would miss those that pay only together, such as one for each of two equal peaks. */
#ifndef PL_ANALYSIS_PLAN_PLANNER_H
#define PL_ANALYSIS_PLAN_PLANNER_H

#include "analysis/findings/simulation.h"
#include "model/run.h"

/* Adding a finding to the analysis makes these pointers invalid. */
typedef struct {
    PL_ARRAY(pl_finding *) findings;
    size_t fixed; /* So many, at the start, are taken as given. */
} pl_selection;

typedef struct {
    pl_analysis *analysis;
    uint32_t space;
    uint64_t least_saving; /* That is worth a step: 1% of the space's peak. */
    pl_simulator simulator;
    const pl_effects *extra; /* An edit of no finding that every simulation makes, or NULL. */
    pl_made_edits made;
    pl_progress *progress;
    size_t simulations, expected_simulations;
} pl_planner;

typedef bool pl_finding_test(const pl_finding *finding);

/* Call this whenever findings have been added, or `extra` is to change. */
void pl_planner_restart(pl_planner *planner, const pl_effects *extra);

pl_peak pl_peak_with(pl_planner *planner, pl_finding *const *findings, size_t count);

static inline pl_peak pl_peak_with_all(pl_planner *planner, const pl_selection *selection) {
    return pl_peak_with(planner, selection->findings.items, selection->findings.count);
}

/* Selects the space's findings that pass the first test as fixed, and then those that pass the
 * second, which may be NULL. The caller frees the array. */
pl_selection pl_select(const pl_planner *planner, pl_finding_test *is_fixed,
                       pl_finding_test *is_optional);

/* Tests for that. The second is for the safe edits that the plan could have had, and has not. */
bool pl_is_planned(const pl_finding *finding);
bool pl_is_spare(const pl_finding *finding);

/* Takes away the edits that are not worth making. Returns the peak with the rest. */
uint64_t pl_prune(pl_planner *planner, pl_selection *selection);

/* Gives one of some findings the easiest form of its edit with which they still reach a peak. With
 * no findings, that is the easiest form of all. */
void pl_simplify(pl_planner *planner, pl_finding *finding, pl_finding *const *findings,
                 size_t count, uint64_t peak);
/* The same for each optional one whose form is still open. */
void pl_simplify_all(pl_planner *planner, const pl_selection *selection, uint64_t peak);

/* In beside.c. They need the plan. */
void pl_plan_offloads(pl_planner *planner, uint32_t recorded_peak_position);
void pl_plan_checkpointing(pl_planner *planner);

#endif
