/* A block: records in the order of their times, compressed. docs/trace-format.md has the method. */
#ifndef PL_TRACE_BLOCK_H
#define PL_TRACE_BLOCK_H

#include "trace/chunks.h"

enum {
    PL_MOST_BLOCK_RECORDS = 1 << 20,
    PL_BLOCK_CONTEXTS = 16,
    PL_ID_CLASSES = 5,
};

/* All zeros is an empty block, for writing or for reading. */
typedef struct {
    pl_bytes sections[PL_SECTIONS];
    const uint8_t *at[PL_SECTIONS];
    uint32_t count; /* Records that have been added, or that are left to read. */
    uint32_t stream;
    uint64_t time, true_time;
    struct pl_ids_seen {
        uint64_t first, newest;
    } ids[PL_ID_CLASSES];
    uint64_t contexts[PL_BLOCK_CONTEXTS];
    struct pl_guess *guesses;
    PL_ARRAY(uint64_t) fields;
    pl_record record;
} pl_packed_block;

/* The times of the commonest events come back up to a microsecond early, in the same order. */
void pl_block_add(pl_packed_block *block, const pl_record *record, uint32_t stream);
bool pl_block_is_full(const pl_packed_block *block);
/* Appends the header and the sections, and empties the block. */
void pl_block_finish(pl_packed_block *block, pl_bytes *out);

/* `bytes` are those after the header. Returns false if they are damaged. */
bool pl_block_open(pl_packed_block *block, const pl_block_header *header, const uint8_t *bytes);
/* Call it while `count` is not 0. Returns NULL if the block is damaged. */
const pl_record *pl_block_next(pl_packed_block *block, uint32_t *stream);

void pl_block_free(pl_packed_block *block);

#endif
