/* Turns a snapshot of PyTorch's CUDA allocator into a trace. It has the segments and blocks as they
 * were at the end, and perhaps the latest part of their history. */
#ifndef PL_LOAD_IMPORT_SNAPSHOT_H
#define PL_LOAD_IMPORT_SNAPSHOT_H

#include "load/import/pickle.h"
#include "trace/writer.h"

bool pl_is_snapshot(const pl_pickled *value);

/* Writes the records from time 0 on, and leaves the last time in `end`. Returns 0 or an errno. */
int pl_write_snapshot(pl_stream *stream, const pl_pickled *snapshot, uint64_t *end);

#endif
