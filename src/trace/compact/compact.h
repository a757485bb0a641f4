/* Compacts the start of a trace, in one pass and in memory that does not grow with its length. The
 * rest of the trace, which stays as it is, is called the detail.
 *
 * What stays is every definition, the objects that are alive at each space's peak or where the
 * detail begins, each space's curve, and totals by stack and by step. The result is again a trace,
 * and can be compacted again. */
#ifndef PL_TRACE_COMPACT_COMPACT_H
#define PL_TRACE_COMPACT_COMPACT_H

#include "base/spread.h"
#include "trace/format_compact.h"
#include "trace/pauses.h"
#include "trace/reader.h"

typedef void pl_take_record(void *taker, const pl_record *record, uint32_t stream);

typedef struct {
    pl_compaction_cause cause;
    uint64_t
        /* Where the detail begins: a time for PL_FOR_RANGE, and otherwise a rough record index. */
        from;
    uint64_t detail; /* Roughly how many records follow `from`. */
    const pl_pauses *pauses;
    pl_take_record *take;
    void *taker;
    /* Called now and then. May be NULL. */
    void (*meanwhile)(void *context, double fraction);
    void *context;
} pl_compaction_request;

/* Where the rest of the trace resumes. For PL_FOR_SIZE that is between two packed blocks. */
typedef struct {
    uint64_t records, block_offset;
} pl_compacted;

/* Passes the compacted records to `how->take`. Only with PL_FOR_RANGE can the caller go on reading
 * the detail from `reader` afterwards. */
pl_compacted pl_compact(pl_reader *reader, const pl_compaction_request *how);

/* The runs that a PL_RECORD_STEP_TOTAL stands for. */
pl_spread pl_spread_in(const pl_record *record);

#endif
