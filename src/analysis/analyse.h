/* Runs every pattern and the search for a plan on each process of a run. */
#ifndef PL_ANALYSIS_ANALYSE_H
#define PL_ANALYSIS_ANALYSE_H

#include "analysis/findings/findings.h"
#include "model/run.h"

typedef struct pl_analyses {
    pl_run *run;
    pl_project project;
    pl_dataflow dataflow;
    pl_analysis *of_heaps; /* One for each of the run's heaps. */
} pl_analyses;

#define PL_EACH_ANALYSIS(analysis, all)                                                            \
    for (const pl_analysis *analysis = (all)->of_heaps;                                            \
         analysis < (all)->of_heaps + (all)->run->heaps.count; analysis++)

/* The analyses point into the run, and add to the run's notes. `progress` may be NULL. */
void pl_analyse(pl_analyses *all, pl_run *run, pl_progress *progress);
/* Gives analyses without findings, which can still say what is alive and who holds it. */
void pl_survey(pl_analyses *all, pl_run *run);
void pl_analyses_free(pl_analyses *all);

#endif
