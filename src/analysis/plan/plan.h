/* Searches for the plan of one space, and works out what each finding is worth. */
#ifndef PL_ANALYSIS_PLAN_PLAN_H
#define PL_ANALYSIS_PLAN_PLAN_H

#include "analysis/findings/findings.h"
#include "analysis/simulator/simulator.h"
#include "model/run.h"

void pl_make_plan(pl_analysis *analysis, uint32_t space, pl_progress *progress);
void pl_plan_free(pl_plan *plan);

/* Starts a simulator that can make the edits of a space's findings, and `extra` unless it is NULL.
 */
void pl_simulate_findings(pl_simulator *simulator, const pl_analysis *analysis, uint32_t space,
                          bool draws_curves, const pl_effects *extra);

/* Lists the edits under which a finding's saving is stated: the plan as far as its own step, the
 * plan and itself if it is beside that, the plan and the steps to check as far as its own, or else
 * itself alone. With NULL, the whole plan. There are none if a simulation has nothing to show for
 * it.
 */
void pl_fixes_with(pl_made_edits *fixes, const pl_analysis *analysis, uint32_t space,
                   const pl_finding *finding);

/* The number of the step that has a finding, within its space's plan, from 1. Otherwise 0. */
size_t pl_step_number(const pl_analysis *analysis, const pl_finding *finding);

#endif
