/* A run as weighted stacks, which is what a flame graph and most other tools take. */
#ifndef PL_ANSWER_PROFILES_H
#define PL_ANSWER_PROFILES_H

#include "answer/answer.h"

typedef struct {
    const pl_stack *stack;
    const char *leaf; /* What the innermost line did or made, or NULL. Never NULL without a line. */
    uint64_t value;
} pl_weight;

typedef struct {
    const char *name; /* `time`, `device`, or a space's title. */
    const char *meaning;
    bool is_bytes; /* Otherwise nanoseconds. */
    uint64_t total;
    PL_ARRAY(pl_weight) weights; /* No two have the same lines and leaf. */
} pl_profile;

typedef PL_ARRAY(pl_profile) pl_profiles;

/* Time, device time, and the peaks of the first few spaces. What is empty is left out. They last as
 * long as the answer. */
pl_profiles pl_profiles_of(const pl_answer *answer, size_t most_spaces);

#define PL_NO_PROFILES "the run has neither time nor memory to export"

/* A frame's function, or else its library. */
const char *pl_frame_name(const pl_place *place);
/* The same, with its line if it has one: `main (solver.c:19)`. */
const char *pl_frame_title(pl_arena *arena, const pl_place *place);

#endif
