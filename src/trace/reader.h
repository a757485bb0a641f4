/* Reads a trace's records in the order of their times: those of a digest, those that have been
 * packed, and then the rest. The file may be damaged, hostile, or still being written. */
#ifndef PL_TRACE_READER_H
#define PL_TRACE_READER_H

#include "base/text.h"
#include "trace/format.h"

typedef struct pl_reader pl_reader;

typedef struct {
    /* How many records it has, which is an estimate for those that are not packed; how many are;
     * and how many have been read or passed over. */
    uint64_t records, packed, done;
    uint64_t edition; /* Of the packed part, or else of the whole file as it is now. */
    pl_file_header header;
    bool damaged; /* Some records cannot be read, and `damage` says why. */
    pl_error damage;
} pl_reader_status;

/* Returns NULL if this is no trace, or one of a later version. */
pl_reader *pl_reader_open(const char *path, pl_error *error);

/* The same, of a descriptor that it takes over, which is -1 if opening it failed. */
pl_reader *pl_reader_adopt(int file, const char *path, pl_error *error);
int pl_open_in_run(const char *path);

/* Returns false unless the file has a whole header. */
bool pl_read_file_header(const char *path, pl_file_header *header);

/* Reads a digest in place of the records that it stands for, if it was made from this edition. Call
 * it before the first record. It takes over the descriptor. */
bool pl_reader_use_digest(pl_reader *reader, int file);

/* Makes `records` exact, in place of reading them. */
void pl_reader_count(pl_reader *reader);

/* Between two blocks, returns the offset of the next one in the packed file, and otherwise 0. */
uint64_t pl_reader_block_offset(const pl_reader *reader);

/* Closes the reader. Returns false if it is NULL, or if the file turned out to be damaged. */
bool pl_reader_finish(pl_reader *reader, pl_error *error);

/* Returns NULL at the end. The record and its stream's number last until the next call. */
const pl_record *pl_reader_next(pl_reader *reader, uint32_t *stream);

/* The remaining records, whatever their streams. A NULL reader has none. */
#define PL_EACH_RECORD(record, reader)                                                             \
    for (const pl_record *record; (reader) && (record = pl_reader_next(reader, &(uint32_t){0}));)

const pl_reader_status *pl_reader_state(const pl_reader *reader);

#endif
