/* The text report's view of arrays, whose space lies on a device's. The first screen tells each
 * thing once: without a pool the device's space speaks for both, and with one the arrays' does. */
#ifndef PL_REPORT_TEXT_ARRAYS_H
#define PL_REPORT_TEXT_ARRAYS_H

#include "answer/holdings.h"
#include "report/screen.h"

/* Whether the first screen leaves out a space's list of objects. */
bool pl_is_listed_by_other_part(const pl_screen *screen, const pl_heap *heap, uint32_t space);

/* The lines under the heading of either space: counts, the pools' parts, and their slack. */
void pl_show_arrays(pl_screen *screen, const pl_answer *answer, const pl_analysis *analysis,
                    uint32_t space);

/* What the last column says of a row of arrays. `fate` is what it says of any other object. */
const char *pl_array_words(pl_screen *screen, const pl_analysis *analysis,
                           const pl_holding *holding, const char *fate);

/* A sentence that says where the rest of a space's advice is, or NULL. */
const char *pl_where_advice_is(pl_arena *arena, const pl_heap *heap, uint32_t space);

#endif
