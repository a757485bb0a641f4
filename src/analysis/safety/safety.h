/* Decides whether an edit to a device's objects is safe. The run has shown that it holds for what
 * ran. The source has to show that it holds on every other path. */
#ifndef PL_ANALYSIS_SAFETY_SAFETY_H
#define PL_ANALYSIS_SAFETY_SAFETY_H

#include "analysis/findings/findings.h"

/* Adds the edit's doubts. Returns NULL, or else why it is sure to be wrong. */
const char *pl_review_edit(pl_analysis *analysis, pl_edit *edit);

/* Says that the edit is right only for inputs on which kernels do as they were seen to. */
void pl_doubt_other_inputs(const pl_context_tree *contexts, pl_edit *edit);

#endif
