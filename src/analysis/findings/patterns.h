/* The constants and functions that patterns.def names. */
#ifndef PL_ANALYSIS_FINDINGS_PATTERNS_H
#define PL_ANALYSIS_FINDINGS_PATTERNS_H

#include <stdbool.h>

typedef struct pl_analysis pl_analysis;

typedef enum {
#define PL_PATTERN(constant, name, stage, find) constant,
#define PL_PATTERN_FOUND_ELSEWHERE(constant, name, stage) constant,
#include "analysis/findings/patterns.def"
    PL_PATTERNS,
} pl_pattern;

/* When a pattern is sought, in order. */
typedef enum {
    /* The first four are for a device's own objects. An object that can be removed needs no other
     * advice, and one that is never released cannot be released late, so those come first. */
    PL_STAGE_REMOVALS,
    PL_STAGE_LEAKS,
    PL_STAGE_RELEASES,
    PL_STAGE_BUFFERS,
    PL_STAGE_TENSORS,  /* In place of those four, for a framework's tensors. */
    PL_STAGE_DEEP,     /* Only where deep mode saw something. */
    PL_STAGE_ANY_HEAP, /* Even where the objects' uses are not known. */
    PL_STAGE_AFTER_PLAN,
} pl_stage;

#define PL_PATTERN(constant, name, stage, find) void find(pl_analysis *analysis);
#define PL_PATTERN_FOUND_ELSEWHERE(constant, name, stage)
#include "analysis/findings/patterns.def"

bool pl_is_deep_pattern(pl_pattern pattern);
const char *pl_pattern_name(pl_pattern pattern);

#endif
