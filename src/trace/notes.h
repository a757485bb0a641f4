/* The memory that a note says its recording could not see. No budget may pass, and no comparison
 * conclude, from a peak that such a note puts in doubt. The numbers are stored in runs. */
#ifndef PL_TRACE_NOTES_H
#define PL_TRACE_NOTES_H

typedef enum {
    PL_UNSEEN_NOTHING,
    PL_UNSEEN_ANY, /* Any space may be missing, or have a higher peak. */
    PL_UNSEEN_HOST,
    PL_UNSEEN_JAX,
    PL_UNSEEN_KINDS,
} pl_unseen;

#endif
