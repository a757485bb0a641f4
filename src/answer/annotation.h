/* One of the user's source files, with what each line made and cost, and its advice. */
#ifndef PL_ANSWER_ANNOTATION_H
#define PL_ANSWER_ANNOTATION_H

#include "answer/answer.h"

typedef struct {
    uint64_t peak_bytes; /* Of the devices' peaks. */
    const pl_line *cost; /* May be NULL. */
    pl_notes advice;
} pl_annotation;

typedef struct {
    const pl_source *source;
    PL_ARRAY(pl_annotation) lines; /* By number, up to the last that has anything. */
} pl_annotated_source;

/* Fails unless `name` is the path, or the end of the path, of exactly one of the run's sources. The
 * result lasts as long as the answer. */
bool pl_annotate(pl_annotated_source *file, const pl_answer *answer, const char *name,
                 pl_error *error);

#endif
