/* The bytes of one object that copies and fills have written, and nothing has read since. */
#ifndef PL_ANALYSIS_BUFFERS_WRITTEN_H
#define PL_ANALYSIS_BUFFERS_WRITTEN_H

#include "base/array.h"

typedef struct {
    uint64_t start, end;
    uint32_t writer;
} pl_written_range;

typedef PL_ARRAY(pl_written_range) pl_stretches;

/* Takes a stretch of bytes out of `written`, which is sorted and has no overlaps, and
 * appends what was there to `removed`. Unless its writer is PL_NONE, the stretch goes in. */
void pl_replace_stretch(pl_stretches *written, pl_written_range stretch, pl_stretches *removed);

#endif
