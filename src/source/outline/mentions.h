/* Searches source text for a name. A name is a statement's target, such as
 * `grid->cells[i]` or `keys, values`. The search returns a line, or 0 if it finds nothing. */
#ifndef PL_SOURCE_OUTLINE_MENTIONS_H
#define PL_SOURCE_OUTLINE_MENTIONS_H

#include "source/outline/outline.h"

/* The lines of a node that lie strictly between two lines. */
typedef struct {
    const pl_outline *outline;
    const pl_syntax *within;
    uint32_t after, before;
} pl_passage;

static inline pl_passage pl_passage_of(const pl_outline *outline, const pl_syntax *node) {
    return (pl_passage){outline, node, 0, UINT32_MAX};
}

uint32_t pl_find_mention(pl_passage passage, const char *name);

#endif
