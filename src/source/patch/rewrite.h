/* Writes the new text of one file, for patch.c. */
#ifndef PL_SOURCE_PATCH_REWRITE_H
#define PL_SOURCE_PATCH_REWRITE_H

#include "source/patch/patch.h"

/* Bytes that stayed where they were, at their offsets in the old text and in the new. */
typedef struct {
    uint32_t old_start, new_start, size;
} pl_kept_bytes;

typedef struct {
    pl_text text;
    PL_ARRAY(pl_kept_bytes) kept; /* In order. */
} pl_rewritten;

/* Returns the first of the file's steps that could not be made, or NULL. */
const pl_patch_step *pl_rewrite(const pl_patch *patch, const pl_tree *tree, pl_rewritten *result);

#endif
