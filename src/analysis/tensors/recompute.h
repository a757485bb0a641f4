/* What the reports say of a way to checkpoint. */
#ifndef PL_ANALYSIS_TENSORS_RECOMPUTE_H
#define PL_ANALYSIS_TENSORS_RECOMPUTE_H

#include "analysis/findings/findings.h"

/* "each of the 4 Block from model.blocks[0] on" */
const char *pl_recomputed_nn_modules(pl_arena *arena, const pl_recompute *one);

/* Checkpointing runs a forward pass twice. Returns why that changes results, as a clause, or NULL
 * if they stay the same. */
const char *pl_recompute_effect(const pl_analysis *analysis, const pl_recompute *one);

#endif
