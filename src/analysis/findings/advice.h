/* Puts findings into words. */
#ifndef PL_ANALYSIS_FINDINGS_ADVICE_H
#define PL_ANALYSIS_FINDINGS_ADVICE_H

#include "analysis/findings/findings.h"

/* Fills in the summary and the cautions. */
void pl_write_advice(const pl_analysis *analysis, pl_finding *finding);

/* The same for a change to a holder, which needs nothing else. There may be no caution. */
const char *pl_holder_summary(pl_arena *arena, const pl_source_change *change);
const char *pl_holder_caution(pl_arena *arena, const pl_source_change *change);

/* A finding's summary and cautions in one text. */
const char *pl_full_advice(pl_arena *arena, const pl_finding *finding);

/* Where a statement is, and its caller if it has several. */
const char *pl_statement_via(const pl_context_tree *contexts, const pl_node *statement);

/* A list of statements may have one piece of source several times, once for each context. */
bool pl_is_first_of_its_source(const pl_node *const *statements, size_t index);

/* The time that offloading would take, at the speed of this run's own transfers; 0 if unknown. */
uint64_t pl_transfer_ns(const pl_heap *heap, const pl_edit *edit);

#endif
