/* The statements that bind and initialise an object before its first use. They have to move, or
 * go, with the statement that makes it. */
#ifndef PL_ANALYSIS_BUFFERS_PREPARATION_H
#define PL_ANALYSIS_BUFFERS_PREPARATION_H

#include "analysis/edits/edit.h"

/* Adds the statement of such an event to the edit's moves. Returns false if that statement does
 * anything else, or if it runs more or less often than the allocation and `must_keep_step`. */
bool pl_take_along(const pl_context_tree *contexts, pl_edit *edit, const pl_group *group,
                   uint32_t event, bool must_keep_step);

/* Lists the objects that a group's statement releases, as a Python assignment does what its name
 * held before. */
void pl_list_dropped(const pl_context_tree *contexts, const pl_group *group, pl_indexes *objects);

/* Whether a statement that moves or goes waits for other statements' commands. */
bool pl_moves_a_needed_wait(const pl_context_tree *contexts, const pl_edit *edit);

#endif
