/* What each of the user's functions cost, over all threads and processes of a run. */
#ifndef PL_ANSWER_FUNCTIONS_H
#define PL_ANSWER_FUNCTIONS_H

#include "model/times.h"

typedef struct {
    const pl_place *place; /* Its earliest line that was seen. */
    pl_time own;           /* At its own lines. */
    uint64_t total_ns;     /* With the user's functions that it called. */
} pl_function;

typedef PL_ARRAY(pl_function) pl_functions;

/* The one with most time of its own comes first. Free the list with pl_array_free. */
void pl_functions_collect(pl_functions *functions, const pl_times *times);

/* The outermost of the user's functions under which a thread spent most time, or NULL. */
const pl_place *pl_thread_function(const pl_thread_time *thread);

#endif
