/* Runs every pattern and the search for a plan on each process of a run. */
#ifndef PL_ANALYSIS_ANALYSE_H
#define PL_ANALYSIS_ANALYSE_H

#include "analysis/findings/findings.h"
#include "model/run.h"

typedef struct {
    pl_run *run;
    pl_outlines outlines;
    pl_scripts scripts;
    pl_codebase codebase;
    pl_analysis *analyses; /* One for each of the run's processes. */
} pl_answer;

#define PL_EACH_ANALYSIS(analysis, answer)                                                         \
    for (const pl_analysis *analysis = (answer)->analyses;                                         \
         analysis < (answer)->analyses + (answer)->run->heaps.count; analysis++)

/* The answer points into the run, and adds to the run's notes. `progress` may be NULL. */
void pl_analyse(pl_answer *answer, pl_run *run, pl_progress *progress);
/* Gives an answer without findings, which can still say what is alive and who holds it. */
void pl_survey(pl_answer *answer, pl_run *run);
void pl_answer_free(pl_answer *answer);

#endif
