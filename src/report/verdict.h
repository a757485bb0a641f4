/* What the text, the Markdown and the page all say under a space's advice. */
#ifndef PL_REPORT_VERDICT_H
#define PL_REPORT_VERDICT_H

#include "analysis/findings/findings.h"
#include "model/run.h"

#define PL_CHECKS_HEADING "Not known to be safe: check first"

/* Whether the answer has an edit that lowers the peak at no cost in time. */
bool pl_has_changes(const pl_analysis *analysis, uint32_t space);

/* Whole sentences: what was examined if nothing was found, and how low the peak could go. They
 * are shorter for a space that follows another on the same screen. */
const char *pl_verdict_words(pl_arena *arena, const pl_analysis *analysis, uint32_t space,
                             bool is_brief);

#endif
