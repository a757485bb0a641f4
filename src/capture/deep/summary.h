/* Summaries of an object's contents that do not reveal the contents. */
#ifndef PL_CAPTURE_DEEP_SUMMARY_H
#define PL_CAPTURE_DEEP_SUMMARY_H

#include "trace/format_deep.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t hash;
    unsigned traits; /* pl_value_traits */
    unsigned
        /* Counts of distinct 2-, 4- and 8-byte values. 0 if many, or if the size is no multiple. */
        distinct[3];
    pl_value_range ranges[PL_NUMBER_KINDS];
} pl_summary;

typedef struct {
    uint64_t values[PL_MOST_DISTINCT];
    unsigned count;
    bool has_more;
} pl_distinct;

typedef struct {
    uint64_t hash;
    unsigned traits, first_byte;
    pl_distinct distinct[3];
    pl_value_range ranges[PL_NUMBER_KINDS];
} pl_piece;

/* Caches the summary of each piece, so that a small write does not mean reading the whole object
 * again. Initialise it with zeros. */
typedef struct {
    pl_piece pieces[PL_SLICES];
    bool is_current[PL_SLICES];
} pl_pieces;

/* Says that some bytes of an object of this size have changed. */
void pl_forget_pieces(pl_pieces *memo, size_t size, size_t from, size_t end);

/* Without `salt`, the hash reveals nothing about the bytes. `memo` may be NULL. */
pl_summary pl_summarise(const void *bytes, size_t size, uint64_t salt, pl_pieces *memo);

#endif
