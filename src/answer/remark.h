/* How much a part of the answer matters to a reader with only one screen. */
#ifndef PL_ANSWER_REMARK_H
#define PL_ANSWER_REMARK_H

#include <stdbool.h>

typedef enum {
    PL_ESSENTIAL,
    PL_IF_ROOM, /* It is the first to go when the screen is too full. */
    PL_DETAIL,  /* It is only for those who ask for everything. */
} pl_priority;

typedef struct {
    const char *text; /* NULL if there is nothing to say. */
    pl_priority priority;
} pl_remark;

#endif
