#include "trace/reader.h"

#include "base/clock.h"
#include "base/map.h"
#include "trace/block.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    USUAL_RECORD = 8,
};

typedef struct {
    int file;
    pl_file_header header;
    uint64_t size, changed_at;
    uint64_t next, end; /* In a packed file: the blocks that are still to be read. */
} source;

struct pl_reader {
    pl_text path;
    pl_reader_status status;
    source digest, pack, live;
    pl_packed_block block;
    pl_chunks chunks;
    uint64_t to_skip, time;
    bool is_in_digest;
    pl_record late;
};

static void mark_damaged(pl_reader *reader, uint64_t offset) {
    if (!reader->status.damaged)
        pl_fail(&reader->status.damage, "%s is damaged near byte %" PRIu64, reader->path.items,
                offset);
    reader->status.damaged = true;
}

/* A device or a pipe in a run's place could block, or never end. */
static bool read_header(source *from, const char *path, pl_error *error) {
    pl_file_header *header = &from->header;
    struct stat status;
    if (from->file < 0 || fstat(from->file, &status) != 0)
        return pl_fail(error, "cannot read %s: %s", path, strerror(errno));
    ssize_t got = S_ISREG(status.st_mode) ? pread(from->file, header, sizeof *header, 0)
                                          : (ssize_t)sizeof *header;
    /* The size is read second: a running program extends the file before it says so. */
    if (got < 0 || fstat(from->file, &status) != 0)
        return pl_fail(error, "cannot read %s: %s", path, strerror(errno));
    if (memcmp(header->magic, PL_TRACE_MAGIC, PL_MIN((size_t)got, sizeof header->magic)) != 0)
        return pl_fail(error, "%s is not a Peakline trace: move it out of the run", path);
    if (got != sizeof *header)
        return pl_fail(error, "%s is truncated to %zd bytes: copy the run again", path, got);
    if (header->version > PL_TRACE_VERSION)
        return pl_fail(error, "%s has format %u, and this Peakline reads up to %d: upgrade it",
                       path, header->version, PL_TRACE_VERSION);
    from->size = (uint64_t)status.st_size;
    from->changed_at = pl_nanoseconds(status.st_mtim);
    return true;
}

/* Does not follow a symbolic link, by which someone else's run could point to any file of ours. */
int pl_open_in_run(const char *path) {
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
}

static bool open_source(pl_reader *reader, source *from, int file, const char *path,
                        pl_error *error) {
    *from = (source){.file = file};
    if (!read_header(from, path, error))
        return false;
    if (from->size < from->header.extent) {
        reader->status.damaged = true;
        pl_fail(&reader->status.damage, "%s is truncated to %" PRIu64 " of %" PRIu64 " bytes", path,
                from->size, (uint64_t)from->header.extent);
    }
    return true;
}

static void close_source(source *from) {
    if (from->file >= 0)
        close(from->file);
    *from = (source){.file = -1};
}

bool pl_read_file_header(const char *path, pl_file_header *header) {
    source from = {.file = pl_open_in_run(path)};
    bool is_whole = read_header(&from, path, NULL);
    *header = from.header;
    close_source(&from);
    return is_whole;
}

static bool read_block_header(const source *from, uint64_t offset, pl_block_header *header) {
    return pread(from->file, header, sizeof *header, (off_t)offset) == sizeof *header &&
           header->size >= sizeof *header &&
           header->size <= from->size - PL_MIN(offset, from->size) &&
           (header->magic == PL_BLOCK_MAGIC
                ? header->count <= PL_MOST_BLOCK_RECORDS
                : header->magic == PL_CURSORS_MAGIC &&
                      header->count == (header->size - sizeof *header) / sizeof(pl_cursor));
}

/* Returns how many records the whole blocks have, and reads the last cursors. */
static uint64_t list_blocks(source *from, pl_cursors *cursors) {
    pl_block_header header;
    uint64_t records = 0, cursors_at = 0, count = 0;
    for (from->end = from->next = from->header.first_chunk;
         from->end < from->header.extent && read_block_header(from, from->end, &header);
         from->end += header.size) {
        records += header.magic == PL_BLOCK_MAGIC ? header.count : 0;
        cursors_at = header.magic == PL_CURSORS_MAGIC ? from->end + sizeof header : cursors_at;
        count = header.magic == PL_CURSORS_MAGIC ? header.count : count;
    }
    if (cursors && count && pl_reserve(cursors, count) &&
        pread(from->file, cursors->items, count * sizeof(pl_cursor), (off_t)cursors_at) > 0)
        cursors->count = count;
    return records;
}

/* The compactor moves records from a live trace's chunks to its pack, and the chunks are then
 * reused. So the chunks are read first: whatever is gone from them by then is in the pack. */
static bool open_live(pl_reader *reader, pl_error *error) {
    source *live = &reader->live;
    pl_chunks_list(&reader->chunks, live->file, &live->header, live->size);
    if (live->header.limit)
        pl_chunks_load(&reader->chunks);
    pl_file_header later;
    if (pread(live->file, &later, sizeof later, 0) != sizeof later || !later.has_pack)
        return true;
    reader->chunks.may_change = true;
    pl_text path = {0};
    pl_text_add(&path, "%s" PL_PACK_SUFFIX, reader->path.items);
    bool is_open =
        open_source(reader, &reader->pack, pl_open_in_run(path.items), path.items, error);
    pl_array_free(&path);
    return is_open;
}

static bool open_all(pl_reader *reader, int file, pl_error *error) {
    pl_reader_status *status = &reader->status;
    if (!open_source(reader, &reader->live, file, reader->path.items, error))
        return false;
    const pl_file_header *header = &reader->live.header;
    status->header = *header;
    if (header->is_packed) {
        reader->pack = reader->live;
        reader->live.file = -1;
    } else if (!open_live(reader, error)) {
        return false;
    }
    pl_cursors cursors = {0};
    status->packed = reader->pack.file < 0 ? 0 : list_blocks(&reader->pack, &cursors);
    if (reader->pack.end < reader->pack.header.extent)
        mark_damaged(reader, reader->pack.end);
    pl_chunks_start(&reader->chunks, &cursors);
    pl_array_free(&cursors);
    status->records = status->packed + reader->chunks.bytes / USUAL_RECORD;
    status->edition = reader->pack.file >= 0
                          ? reader->pack.header.edition
                          : pl_hash(reader->live.changed_at, reader->chunks.bytes);
    return true;
}

pl_reader *pl_reader_adopt(int file, const char *path, pl_error *error) {
    int cause = errno;
    pl_reader *reader = pl_allocate(sizeof *reader);
    reader->digest.file = reader->pack.file = -1;
    pl_text_add(&reader->path, "%s", path);
    errno = cause;
    if (open_all(reader, file, error))
        return reader;
    pl_reader_finish(reader, NULL);
    return NULL;
}

/* When a process ends, its pack is renamed over its trace. If that happens after the trace is
 * opened and before the pack is, opening fails, and a second try finds the renamed file. */
pl_reader *pl_reader_open(const char *path, pl_error *error) {
    pl_reader *reader = pl_reader_adopt(pl_open_in_run(path), path, error);
    return reader ? reader : pl_reader_adopt(pl_open_in_run(path), path, error);
}

bool pl_reader_use_digest(pl_reader *reader, int file) {
    PL_ASSERT(!reader->status.done);
    source digest = {.file = file};
    pl_reader_status *status = &reader->status;
    bool fits = read_header(&digest, "", NULL) && digest.header.is_packed &&
                digest.header.edition == status->edition;
    uint64_t records = fits ? list_blocks(&digest, NULL) : 0;
    if (!records || digest.end < digest.header.extent) {
        close_source(&digest);
        return false;
    }
    close_source(&reader->digest);
    reader->digest = digest;
    status->done = reader->to_skip = digest.header.replaced;
    return true;
}

bool pl_reader_finish(pl_reader *reader, pl_error *error) {
    if (!reader)
        return false;
    if (reader->chunks.damaged_at)
        mark_damaged(reader, reader->chunks.damaged_at);
    bool whole = !reader->status.damaged || pl_fail(error, "%s", reader->status.damage.message);
    pl_chunks_free(&reader->chunks);
    pl_block_free(&reader->block);
    pl_array_free(&reader->path);
    close_source(&reader->digest);
    close_source(&reader->pack);
    close_source(&reader->live);
    pl_free(reader, sizeof *reader);
    return whole;
}

/* Stops at a damaged block: later records would refer to stacks and objects that it defined. */
static void give_up(pl_reader *reader, uint64_t offset) {
    mark_damaged(reader, offset);
    reader->block.count = 0;
    reader->digest.next = reader->digest.end;
    reader->pack.next = reader->pack.end;
    pl_chunks_free(&reader->chunks);
}

static void open_next_block(pl_reader *reader, source *from) {
    pl_block_header header;
    pl_bytes bytes = {0};
    uint64_t offset = from->next;
    reader->is_in_digest = from == &reader->digest;
    if (!read_block_header(from, offset, &header)) {
        give_up(reader, offset);
        return;
    }
    from->next += header.size;
    if (header.magic != PL_BLOCK_MAGIC)
        return;
    if (!reader->is_in_digest && header.count <= reader->to_skip) {
        reader->to_skip -= header.count;
        return;
    }
    if (!pl_reserve(&bytes, header.size) ||
        pread(from->file, bytes.items, header.size, (off_t)offset) != header.size ||
        !pl_block_open(&reader->block, &header, bytes.items + sizeof header))
        give_up(reader, offset);
    pl_array_free(&bytes);
}

static const pl_record *next_record(pl_reader *reader, uint32_t *stream) {
    while (!reader->block.count && reader->digest.next < reader->digest.end)
        open_next_block(reader, &reader->digest);
    while (!reader->block.count && reader->pack.next < reader->pack.end)
        open_next_block(reader, &reader->pack);
    const pl_record *record;
    if (reader->block.count) {
        if (!(record = pl_block_next(&reader->block, stream)))
            give_up(reader, reader->pack.next);
        return record;
    }
    reader->is_in_digest = false;
    if (!(record = pl_chunks_next(&reader->chunks, stream)) && reader->chunks.damaged_at)
        mark_damaged(reader, reader->chunks.damaged_at);
    return record;
}

const pl_record *pl_reader_next(pl_reader *reader, uint32_t *stream) {
    const pl_record *record;
    while ((record = next_record(reader, stream)) && !reader->is_in_digest && reader->to_skip)
        reader->to_skip--;
    if (!record)
        return NULL;
    reader->status.done += !reader->is_in_digest;
    if (record->time >= reader->time) {
        reader->time = record->time;
        return record;
    }
    /* The record is earlier than the one before: its thread was descheduled between reading the
     * clock and writing, while later records were packed. Callers rely on time never going back. */
    reader->late = *record;
    reader->late.time = reader->time;
    return &reader->late;
}

void pl_reader_count(pl_reader *reader) {
    uint32_t stream;
    reader->status.records = reader->status.packed;
    while (pl_chunks_next(&reader->chunks, &stream))
        reader->status.records++;
}

uint64_t pl_reader_block_offset(const pl_reader *reader) {
    return reader->block.count || reader->is_in_digest ? 0 : reader->pack.next;
}

const pl_reader_status *pl_reader_state(const pl_reader *reader) {
    return &reader->status;
}
