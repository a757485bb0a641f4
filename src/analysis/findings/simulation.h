/* Says which findings' edits go into a simulation. */
#ifndef PL_ANALYSIS_FINDINGS_SIMULATION_H
#define PL_ANALYSIS_FINDINGS_SIMULATION_H

#include "analysis/findings/findings.h"
#include "analysis/simulator/simulator.h"

static inline pl_made_edit pl_as_made(pl_fix fix) {
    return (pl_made_edit){&fix.edit->effects, fix.waits};
}

/* Starts a simulator that can make the edits of a space's findings, and `extra` if that is given.
 */
void pl_simulate_findings(pl_simulator *simulator, const pl_analysis *analysis, uint32_t space,
                          bool draws_curves, const pl_effects *extra);

/* Lists the edits under which a finding's saving is stated:
 * - for one in the plan, the plan as far as its own step;
 * - for one to check, the plan and the steps to check as far as its own;
 * - for one beside the plan, the plan, itself, and the edits that it needs;
 * - for any other, itself alone, or nothing if it has no effect on memory.
 * With NULL, it lists the whole plan. */
void pl_fixes_with(pl_made_edits *fixes, const pl_analysis *analysis, uint32_t space,
                   const pl_finding *finding);

/* The number of the step that has a finding, within its space's plan, from 1. Otherwise 0. */
size_t pl_step_number(const pl_analysis *analysis, const pl_finding *finding);

static inline bool pl_is_in_a_step(const pl_finding *finding) {
    return finding->planned || finding->to_check;
}

static inline pl_planning pl_planning_of(const pl_finding *finding) {
    return pl_edit_traits(finding->fix.edit)->planning;
}

#endif
