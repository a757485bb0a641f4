/* Searches for the plan of each space, and works out what each finding is worth. */
#ifndef PL_ANALYSIS_PLAN_PLAN_H
#define PL_ANALYSIS_PLAN_PLAN_H

#include "analysis/findings/simulation.h"
#include "model/run.h"

/* Fills in the plan, the steps to check, the outlooks and the ways to checkpoint. It adds the
 * findings about offloading, and removes those about waits that gain nothing. `progress` may be
 * NULL. */
void pl_make_plans(pl_analysis *analysis, pl_progress *progress);
void pl_plans_free(pl_analysis *analysis);

#endif
