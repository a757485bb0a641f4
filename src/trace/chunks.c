#include "trace/chunks.h"

#include "trace/numbers.h"

#include <unistd.h>

/* One stream, as it is being read. */
typedef struct pl_strand {
    pl_chunk *chunk, *last;
    size_t at, record_at;
    PL_ARRAY(uint64_t) fields;
    pl_record record;
} strand;

static bool mark_damaged(pl_chunks *chunks, uint64_t offset) {
    chunks->damaged_at = chunks->damaged_at ? chunks->damaged_at : PL_MAX(offset, 1);
    return false;
}

static int by_stream_and_serial(const void *left, const void *right) {
    const pl_chunk *a = left, *b = right;
    return a->stream != b->stream ? PL_ORDER(a->stream, b->stream) : PL_ORDER(a->serial, b->serial);
}

void pl_chunks_list(pl_chunks *chunks, int file, const pl_file_header *header, uint64_t size) {
    struct {
        pl_chunk_header header;
        uint8_t start[1 + PL_LONGEST_VARINT];
    } got = {0};
    const pl_chunk_header *chunk = &got.header;
    *chunks = (pl_chunks){.file = file};
    for (uint64_t offset = header->first_chunk;
         offset < header->extent && offset + sizeof *chunk <= size; offset += chunk->size) {
        if (pread(file, &got, sizeof got, (off_t)offset) < (ssize_t)sizeof *chunk ||
            chunk->magic != PL_CHUNK_MAGIC || chunk->size < sizeof *chunk ||
            chunk->size > PL_LARGEST_CHUNK || chunk->used > chunk->size - sizeof *chunk) {
            mark_damaged(chunks, offset);
            break;
        }
        uint32_t room = (uint32_t)PL_MIN(chunk->size, size - offset);
        uint64_t time = 0;
        pl_get_varint(got.start + 1, got.start + PL_MIN(chunk->used, sizeof got.start), &time);
        if (chunk->serial)
            pl_push(&chunks->all, (pl_chunk){offset,
                                             chunk->serial,
                                             time,
                                             chunk->stream,
                                             room,
                                             PL_MIN(chunk->used, room - (uint32_t)sizeof *chunk),
                                             {0}});
    }
    pl_sort(&chunks->all, by_stream_and_serial);
}

static bool is_unchanged(const pl_chunks *chunks, const pl_chunk *chunk, pl_chunk_header *header) {
    return pread(chunks->file, header, sizeof *header, (off_t)chunk->offset) == sizeof *header &&
           header->serial == chunk->serial && header->stream == chunk->stream;
}

/* Reads a chunk's bytes. The writer may be reusing the chunk, so its header is checked before and
 * after. If its stream has a later chunk, the writer may have added records between the listing of
 * the two, so its length is read again. */
static bool load(const pl_chunks *chunks, pl_chunk *chunk) {
    pl_chunk_header header;
    if (chunk->bytes.items)
        return true;
    if (!is_unchanged(chunks, chunk, &header))
        return false;
    if (chunk != pl_last(&chunks->all) && chunk[1].stream == chunk->stream)
        chunk->used = PL_MIN(header.used, chunk->size - (uint32_t)sizeof header);
    if (pl_reserve(&chunk->bytes, chunk->used + 1) &&
        pread(chunks->file, chunk->bytes.items, chunk->used,
              (off_t)(chunk->offset + sizeof header)) == chunk->used &&
        is_unchanged(chunks, chunk, &header))
        return true;
    pl_array_free(&chunk->bytes);
    return false;
}

void pl_chunks_load(pl_chunks *chunks) {
    PL_EACH (chunk, &chunks->all)
        load(chunks, chunk);
}

static bool decode(strand *of) {
    const uint8_t *start = of->chunk->bytes.items, *at = start + of->at,
                  *end = start + of->chunk->used;
    pl_record *record = &of->record;
    uint64_t elapsed, shape, text_size = 0;
    record->kind = *at++;
    at = pl_get_varint(pl_get_varint(at, end, &elapsed), end, &shape);
    if (!at || shape / 2 > (size_t)(end - at) || !pl_reserve(&of->fields, shape / 2))
        return false;
    for (size_t i = 0; i < shape / 2; i++)
        at = pl_get_varint(at, end, &of->fields.items[i]);
    if (shape % 2)
        at = pl_get_varint(at, end, &text_size);
    if (!at || text_size > (size_t)(end - at))
        return false;
    record->time += elapsed;
    record->fields = of->fields.items;
    record->field_count = shape / 2;
    record->text = (const char *)at;
    record->text_size = text_size;
    of->at = (size_t)(at + text_size - start);
    return true;
}

/* Ends a stream at a gap in its serial numbers, such as 4, 5, 7. That is damage, unless the program
 * is still reusing chunks: then chunk 6 may lie at an offset that the listing had passed
 * already. */
static bool is_missing(pl_chunks *chunks, const pl_chunk *chunk) {
    return chunks->may_change ? false : mark_damaged(chunks, chunk->offset);
}

static bool advance(pl_chunks *chunks, strand *of) {
    of->record_at = of->at;
    while (of->at >= of->chunk->used) {
        if (of->chunk == of->last)
            return false;
        if (of->chunk[1].serial != of->chunk->serial + 1 || !load(chunks, of->chunk + 1))
            return is_missing(chunks, of->chunk + 1);
        pl_array_free(&of->chunk->bytes);
        of->chunk++;
        of->at = of->record_at = 0;
        of->record.time = 0;
    }
    return decode(of) || mark_damaged(chunks, of->chunk->offset + sizeof(pl_chunk_header) + of->at);
}

pl_cursor *pl_cursor_of(const pl_cursors *cursors, uint32_t stream) {
    if (stream < cursors->count && cursors->items[stream].stream == stream)
        return &cursors->items[stream];
    PL_EACH (cursor, cursors)
        if (cursor->stream == stream)
            return cursor;
    return NULL;
}

static void start_strand(pl_chunks *chunks, pl_chunk *first, pl_chunk *last,
                         const pl_cursor *cursor) {
    pl_cursor from = cursor ? *cursor : (pl_cursor){.serial = 1};
    for (; first <= last && first->serial < from.serial; first++)
        pl_array_free(&first->bytes);
    if (first > last)
        return;
    if (first->serial != from.serial || !load(chunks, first)) {
        is_missing(chunks, first);
        return;
    }
    pl_push(&chunks->strands, (strand){.chunk = first, .last = last});
    strand *added = pl_last(&chunks->strands);
    while (added->at < PL_MIN(from.offset, first->used) && decode(added))
        continue;
    for (const pl_chunk *chunk = first; chunk <= last; chunk++)
        chunks->bytes += chunk->used - (chunk == first ? added->at : 0);
    /* The pack was read after this chunk, so it may have records that our copy of the chunk lacks.
     * The stream then ends here, so as not to go on out of step with the pack. */
    if (added->at < from.offset)
        added->last = first;
}

void pl_chunks_start(pl_chunks *chunks, const pl_cursors *cursors) {
    PL_ASSERT(!chunks->is_started);
    pl_chunk *first = chunks->all.items;
    PL_EACH (chunk, &chunks->all) {
        if (chunk != pl_last(&chunks->all) && chunk[1].stream == chunk->stream)
            continue;
        start_strand(chunks, first, chunk, pl_cursor_of(cursors, chunk->stream));
        first = chunk + 1;
    }
}

static uint64_t time_at(const pl_chunks *chunks, size_t position) {
    return chunks->strands.items[chunks->heap.items[position]].record.time;
}

static void sift_down(pl_chunks *chunks, size_t position) {
    uint32_t *heap = chunks->heap.items;
    for (size_t child; (child = position * 2 + 1) < chunks->heap.count; position = child) {
        if (child + 1 < chunks->heap.count && time_at(chunks, child + 1) < time_at(chunks, child))
            child++;
        if (time_at(chunks, position) <= time_at(chunks, child))
            return;
        uint32_t moved = heap[position];
        heap[position] = heap[child];
        heap[child] = moved;
    }
}

const pl_record *pl_chunks_next(pl_chunks *chunks, uint32_t *stream) {
    pl_indexes *heap = &chunks->heap;
    if (!chunks->is_started) {
        chunks->is_started = true;
        for (uint32_t i = 0; i < chunks->strands.count; i++)
            if (advance(chunks, &chunks->strands.items[i]))
                pl_push(heap, i);
        for (size_t i = heap->count / 2; i-- > 0;)
            sift_down(chunks, i);
    } else if (heap->count) {
        if (!advance(chunks, &chunks->strands.items[heap->items[0]]))
            heap->items[0] = heap->items[--heap->count];
        sift_down(chunks, 0);
    }
    if (!heap->count)
        return NULL;
    const strand *earliest = &chunks->strands.items[heap->items[0]];
    *stream = earliest->chunk->stream;
    return &earliest->record;
}

void pl_chunks_tell(const pl_chunks *chunks, pl_cursors *cursors) {
    PL_EACH (one, &chunks->strands) {
        pl_cursor now = {one->chunk->stream, (uint32_t)one->record_at, one->chunk->serial};
        pl_cursor *known = pl_cursor_of(cursors, now.stream);
        if (known)
            *known = now;
        else
            pl_push(cursors, now);
    }
}

void pl_chunks_free(pl_chunks *chunks) {
    PL_EACH (chunk, &chunks->all)
        pl_array_free(&chunk->bytes);
    PL_EACH (one, &chunks->strands)
        pl_array_free(&one->fields);
    pl_array_free(&chunks->all);
    pl_array_free(&chunks->strands);
    pl_array_free(&chunks->heap);
}
