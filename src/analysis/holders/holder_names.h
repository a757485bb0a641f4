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

/* The function or file of a variable, or NULL. */
const pl_code *pl_scope_of(pl_scripts *scripts, const pl_variable *variable);

/* The name under which a path is first indexed, or else its last: `history` for
 * `self.history[3]["loss"]`. */
const char *pl_container_of(pl_arena *arena, const pl_holder *holder);

/* A line that adds to a container or a running total, and the tokens of what it adds. */
typedef struct {
    const pl_code *code; /* NULL if there is none, or no telling which. */
    const pl_token *first, *limit;
    bool is_nested; /* The tensor is only a part of that. */
} pl_store;

pl_store pl_find_store(pl_scripts *scripts, const pl_holder *holder, const pl_stack *made);

#endif
