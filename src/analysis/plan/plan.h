/* Searches for the plan of one space, and works out what each finding is worth. */
#ifndef PL_ANALYSIS_PLAN_PLAN_H
#define PL_ANALYSIS_PLAN_PLAN_H

#include "analysis/findings/findings.h"
#include "model/run.h"

void pl_make_plan(pl_analysis *analysis, uint32_t space, pl_progress *progress);
void pl_plan_free(pl_plan *plan);

typedef PL_ARRAY(pl_fix) pl_fixes;

/* Lists the edits under which a finding's saving is stated: the plan as far as its own step, the
 * plan and itself if it is beside that, the plan and the steps to check as far as its own, or else
 * itself alone. With NULL, the whole plan. There are none if the replay has nothing to show for it.
 */
void pl_fixes_with(pl_fixes *fixes, const pl_analysis *analysis, uint32_t space,
                   const pl_finding *finding);

/* The number of the step that has a finding, within its space's plan, from 1. Otherwise 0. */
size_t pl_step_number(const pl_analysis *analysis, const pl_finding *finding);

#endif
