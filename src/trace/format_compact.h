/* The records that stand for an old stretch of a trace. They continue the list of format.h, and the
 * same rule applies: add, and never renumber. */
#ifndef PL_TRACE_FORMAT_COMPACT_H
#define PL_TRACE_FORMAT_COMPACT_H

/* After the name of a trace or its waits: its old stretch, compacted, as a cache. */
#define PL_DIGEST_SUFFIX ".digest"

typedef enum {
    /* The time at which the detail begins, how many records and failed allocations came before it,
     * a pl_compaction_cause, the time before which the run itself has no detail, or 0, and the
     * bytes that were released with commands pending at the end. Until then only some objects are
     * told of. */
    PL_RECORD_COMPACTED = 130,
    PL_RECORD_DETAIL = 131,
    /* pl_part, space, the bytes that objects which are not told of hold at most, from now on */
    PL_RECORD_AGGREGATE = 132,
    PL_RECORD_TOTAL = 133,      /* see pl_total_field */
    PL_RECORD_STEP_TOTAL = 134, /* see pl_step_field */
    /* pl_part, the stack that made some objects, and one more than a stack that used one of them,
     * or 0 if one escaped */
    PL_RECORD_OLD_USE = 135,
} pl_compact_record_kind;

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

/* The sum of the dropped records that agree in the first five. */
typedef enum {
    PL_TOTAL_KIND,
    PL_TOTAL_VARIANT, /* A pl_command_kind or pl_activity, or pl_block_flags plus 1 for a sample. */
    PL_TOTAL_TID,     /* 0 for all but the first few hundred threads. */
    PL_TOTAL_STACK,
    PL_TOTAL_NAME,
    PL_TOTAL_COUNT,
    PL_TOTAL_BYTES, /* For samples, what their activity adds. */
    PL_TOTAL_WAITED,
    PL_TOTAL_HIDDEN,
    PL_TOTAL_PAGEABLE,
    PL_TOTAL_TIMED,
    PL_TOTAL_NS,
    PL_TOTAL_MOST_HELD, /* The one that is no sum. */
    PL_TOTAL_FIELDS,
} pl_total_field;

/* The dropped runs of a step. A pl_part, a space and its peak follow, for each space. */
typedef enum {
    PL_STEP_NAME,
    PL_STEP_COUNT,
    PL_STEP_NS,
    PL_STEP_SHORTEST,
    PL_STEP_LONGEST,
    PL_STEP_DEVIATION,
    PL_STEP_OPERATIONS,
    PL_STEP_TIMED,
    PL_STEP_DEVICE_NS,
    PL_STEP_FIELDS,
} pl_step_field;

#endif
