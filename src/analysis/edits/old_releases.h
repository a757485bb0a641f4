/* Finds the lines that release an edit's objects as the program stands. */
#ifndef PL_ANALYSIS_EDITS_OLD_RELEASES_H
#define PL_ANALYSIS_EDITS_OLD_RELEASES_H

#include "analysis/edits/edit.h"

/* Whether a line of the user's asks for the object's release. Otherwise its release is a side
 * effect of dropping a Python reference or of a C++ destructor, and stays when an earlier one is
 * added. */
bool pl_is_released_by_hand(const pl_context_tree *contexts, const pl_object *object);

/* Lists the distinct statements that release some objects by hand. */
void pl_old_releases(const pl_context_tree *contexts, const pl_indexes *objects,
                     pl_statements *releases);

#endif
