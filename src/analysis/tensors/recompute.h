/* Checkpointing: some modules keep only their inputs, and make their activations again in the
 * backward pass. Modules of one type under one parent are checkpointed together. */
#ifndef PL_ANALYSIS_TENSORS_RECOMPUTE_H
#define PL_ANALYSIS_TENSORS_RECOMPUTE_H

#include "analysis/findings/findings.h"

/* Lists the few ways to checkpoint that drop most bytes from a space. They have no figures yet. */
void pl_list_recomputes(const pl_heap *heap, uint32_t space, pl_recomputes *ways);

void pl_add_recompute_effects(const pl_heap *heap, const pl_recompute *one, pl_effects *effects);

/* "each of the 4 Block from model.blocks[0] on" */
const char *pl_recomputed_nn_modules(pl_arena *arena, const pl_recompute *one);

/* Checkpointing runs a forward pass twice. Returns why that changes results, as a clause, or NULL
 * if they stay the same. */
const char *pl_recompute_effect(const pl_analysis *analysis, const pl_recompute *one);

#endif
