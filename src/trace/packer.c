#include "trace/packer.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum {
    FIRST_BLOCK = 256,
    PIECE = 1 << 20,
};

_Static_assert(sizeof(pl_file_header) <= FIRST_BLOCK, "the header must fit");

static void write_at(pl_packer *packer, const void *bytes, size_t size, uint64_t offset) {
    for (size_t done = 0; done < size && !packer->error;) {
        ssize_t written =
            pwrite(packer->file, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (written > 0)
            done += (size_t)written;
        else if (!written || errno != EINTR)
            packer->error = written ? errno : ENOSPC;
    }
}

static void append(pl_packer *packer, const void *bytes, size_t size) {
    write_at(packer, bytes, size, packer->end);
    packer->end += size;
}

void pl_packer_start(pl_packer *packer, int file) {
    static const char zeros[FIRST_BLOCK];
    *packer = (pl_packer){.file = file, .error = file < 0 ? errno : 0};
    packer->header =
        (pl_file_header){.version = PL_TRACE_VERSION,
                         .first_chunk = FIRST_BLOCK,
                         .edition = pl_hash(pl_read_clock(CLOCK_REALTIME), (uint64_t)getpid()),
                         .is_packed = true};
    memcpy(packer->header.magic, PL_TRACE_MAGIC, sizeof packer->header.magic);
    append(packer, zeros, sizeof zeros);
}

static void flush(pl_packer *packer) {
    pl_bytes bytes = {0};
    if (packer->block.count)
        pl_block_finish(&packer->block, &bytes);
    append(packer, bytes.items, bytes.count);
    pl_array_free(&bytes);
}

void pl_packer_put(void *packer, const pl_record *record, uint32_t stream) {
    pl_packed_block *block = &((pl_packer *)packer)->block;
    pl_block_add(block, record, stream);
    if (pl_block_is_full(block))
        flush(packer);
}

void pl_packer_copy(pl_packer *packer, int file, uint64_t from, uint64_t end) {
    char *bytes = pl_allocate(PIECE);
    flush(packer);
    for (; from < end && !packer->error; from += PIECE) {
        size_t size = PL_MIN(end - from, PIECE);
        if (pread(file, bytes, size, (off_t)from) != (ssize_t)size)
            packer->error = EIO;
        append(packer, bytes, size);
    }
    pl_free(bytes, PIECE);
}

int pl_packer_commit(pl_packer *packer, const pl_cursors *cursors) {
    flush(packer);
    pl_block_free(&packer->block);
    if (cursors && cursors->count) {
        size_t size = cursors->count * sizeof *cursors->items;
        pl_block_header header = {.magic = PL_CURSORS_MAGIC,
                                  .size = (uint32_t)(sizeof header + size),
                                  .count = (uint32_t)cursors->count};
        append(packer, &header, sizeof header);
        append(packer, cursors->items, size);
    }
    PL_ASSERT(packer->end >= FIRST_BLOCK);
    pl_file_header header = packer->header;
    header.extent = packer->end;
    write_at(packer, &header, sizeof header, 0);
    if (!packer->error)
        packer->header.extent = packer->end;
    return packer->error;
}

void pl_packer_undo(pl_packer *packer) {
    packer->error = 0;
    packer->end = PL_MAX(packer->header.extent, FIRST_BLOCK);
}

void pl_packer_save(const pl_packer *packer, const char *path) {
    pl_text part = {0};
    pl_text_add(&part, "%s.%d", path, getpid());
    pl_packer copy;
    pl_packer_start(&copy, open(part.items, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    copy.header = packer->header;
    pl_packer_copy(&copy, packer->file, FIRST_BLOCK, packer->header.extent);
    if (copy.file >= 0 && (pl_packer_commit(&copy, NULL) || rename(part.items, path) != 0))
        unlink(part.items);
    pl_packer_close(&copy);
    pl_array_free(&part);
}

void pl_packer_describe(pl_packer *packer, const pl_file_header *trace) {
    pl_file_header *own = &packer->header;
    own->lost = trace->lost;
    own->error = trace->error;
    own->unrecorded = trace->unrecorded;
    own->unhooked = trace->unhooked;
    own->rank = trace->rank;
    own->ranks = trace->ranks;
}

void pl_packer_close(pl_packer *packer) {
    if (packer->file >= 0)
        close(packer->file);
    packer->file = -1;
    pl_block_free(&packer->block);
}
