/* The values that fields can have in the records that stand for the compacted start of a trace.
 * They are stored in runs: add, and never renumber. */
#ifndef PL_TRACE_FORMAT_COMPACT_H
#define PL_TRACE_FORMAT_COMPACT_H

/* After the name of a trace or its waits: its old stretch, compacted, as a cache. */
#define PL_DIGEST_SUFFIX ".digest"

typedef enum {
    PL_FOR_SIZE = 1,     /* The rest is gone. */
    PL_FOR_ANALYSIS = 2, /* It is still in the run. */
    PL_FOR_RANGE = 3,    /* It was not asked for, and has no totals. */
} pl_compaction_cause;

typedef enum {
    PL_PART_DEVICES,
    PL_PART_TENSORS,
    PL_PART_ARRAYS,
    PL_PART_HOST,
    PL_PARTS,
} pl_part;

#endif
