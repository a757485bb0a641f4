/* What keeps an object alive, in words, and the line at which it was put there. */
#ifndef PL_ANALYSIS_HOLDERS_HOLDER_NAMES_H
#define PL_ANALYSIS_HOLDERS_HOLDER_NAMES_H

#include "analysis/findings/findings.h"

typedef struct {
    const pl_holder *holder; /* NULL if no variable is known. */
    const char *text;        /* NULL if nothing is. */
    bool inferred;           /* No search saw it at that very moment. */
} pl_holder_name;

/* Call it once, before pl_holder_name_at. */
void pl_learn_holder_names(pl_analysis *analysis);

/* Just after an event. */
pl_holder_name pl_holder_name_at(const pl_analysis *analysis, uint32_t object, uint32_t event);

/* Gives each finding about arrays the holder that they had at their last use. */
void pl_name_arrays_holders(pl_analysis *analysis);

/* Its path, and what lies between that and the object. */
const char *pl_holder_text(pl_arena *arena, const pl_holder *holder);

/* The line that binds the holder, or stores into it. Its file is NULL if that is not known. */
pl_place pl_holder_place(const pl_analysis *analysis, const pl_holder *holder,
                         const pl_stack *made);

#endif
