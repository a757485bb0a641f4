/* Compacts the old stretch of a trace, in one reading and in memory that does not grow with its
 * length.
 *
 * What stays is every definition, the objects that are alive at each space's peak or at the end of
 * the stretch, each space's curve, and totals by stack and by step. The result is again a trace,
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
        from; /* For a range, the time at which the detail begins. Otherwise about which record. */
    uint64_t detail; /* And about how many records follow that. */
    const pl_pauses *pauses;
    pl_take_record *take;
    void *taker;
    /* Called now and then. May be NULL. */
    void (*meanwhile)(void *context, double fraction);
    void *context;
} pl_compaction_request;

/* Where the rest of the trace goes on. For PL_FOR_SIZE that is between two blocks. */
typedef struct {
    uint64_t records, block_offset;
} pl_compacted;

/* Gives the taker what stands for the first records. Only for a range can the reader go on from
 * there. */
pl_compacted pl_compact(pl_reader *reader, const pl_compaction_request *how);

/* The runs that a PL_RECORD_STEP_TOTAL stands for. */
pl_spread pl_spread_in(const pl_record *record);

#endif
