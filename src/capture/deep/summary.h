/* What can be said of some bytes without giving them away. */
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
        distinct[3]; /* Of 2, 4 and 8 bytes. 0 if there are many, or the size does not divide. */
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

/* Spares reading a whole object again after a write to a little of it. Zeros are a valid start. */
typedef struct {
    pl_piece pieces[PL_SLICES];
    bool is_current[PL_SLICES];
} pl_pieces;

/* Says that some bytes of an object of this size have changed. */
void pl_forget_pieces(pl_pieces *memo, size_t size, size_t from, size_t end);

/* A hash says nothing of the bytes to anyone who lacks its salt. `memo` may be NULL. */
pl_summary pl_summarise(const void *bytes, size_t size, uint64_t salt, pl_pieces *memo);

#endif
