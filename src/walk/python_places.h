/* Reads the file, function and line of a Python frame that has been walked.
 *
 * A thread that is read from outside runs on meanwhile. By the time its frame is described, the
 * function may have returned, and its code and names may have been freed and written over, as when
 * an import ends. So nothing is recorded or remembered until it is known to be whole. */
#ifndef PL_WALK_PYTHON_PLACES_H
#define PL_WALK_PYTHON_PLACES_H

#include "walk/thread.h"

typedef struct {
    uint32_t file, function; /* Text ids. Both are 0 if the code could not be read whole. */
    uint32_t line;
} pl_python_place;

/* Unless the safe reader is guarded, the frame must still be running. The safe reader's `failed` is
 * left as it was. */
pl_python_place pl_describe_python_frame(pl_thread *thread, const pl_python_frame *frame);

#endif
