#include "launch/compactor/files.h"

#include "base/clock.h"
#include "trace/writer.h"

#include <errno.h>
#include <stdio.h>

bool pl_run_file_open(pl_run_file *file, pl_arena *arena, const char *path, pid_t pid) {
    *file = (pl_run_file){.path = path,
                          .pack_path = pl_intern_format(arena, "%s" PL_PACK_SUFFIX, path),
                          .part_path = pl_intern_format(arena, "%s.part", path),
                          .pid = pid,
                          .file = pl_open_in_run(path),
                          .packer = {.file = -1}};
    file->header = file->file < 0 ? NULL : pl_map_header(path, true);
    if (!file->header)
        pl_run_file_close(file);
    return file->header != NULL;
}

bool pl_run_file_is_trace(const pl_run_file *file) {
    return pl_ends_with(file->path, PL_TRACE_SUFFIX);
}

uint64_t pl_run_file_stem(const pl_run_file *file) {
    return pl_hash_bytes(0, file->path, (size_t)(strrchr(file->path, '.') - file->path));
}

uint64_t pl_run_file_packed_bytes(const pl_run_file *file) {
    return file->is_packed ? file->ended_bytes : file->packer.file >= 0 ? file->packer.end : 0;
}

uint64_t pl_run_file_bytes(const pl_run_file *file) {
    if (!file->header)
        return file->ended_bytes;
    return PL_MAX(file->header->extent, file->header->reserved_size) +
           pl_run_file_packed_bytes(file);
}

static void list(const pl_run_file *file, pl_chunks *chunks) {
    pl_file_header header = {.first_chunk = file->header->first_chunk,
                             .extent = file->header->extent};
    pl_chunks_list(chunks, file->file, &header, header.extent);
    chunks->may_change = true;
}

/* Returns the time up to which it is safe to pack: the start of the newest chunk. Threads write
 * while their streams are read one by one, so a later record might be seen without its cause, such
 * as a release without its allocation. Every cause of an earlier record is already written. */
static uint64_t find_horizon(const pl_run_file *file) {
    pl_chunks chunks;
    uint64_t horizon = 0;
    list(file, &chunks);
    PL_EACH (chunk, &chunks.all)
        horizon = PL_MAX(horizon, chunk->first_time);
    pl_chunks_free(&chunks);
    return horizon;
}

static void hand_back(pl_run_file *file, const pl_chunks *chunks) {
    pl_spares *spares = pl_spares_of(file->header);
    PL_EACH (chunk, &chunks->all) {
        const pl_cursor *cursor = pl_cursor_of(&file->cursors, chunk->stream);
        uint64_t identity = pl_hash(chunk->stream, chunk->serial) | 1;
        if (!cursor || chunk->serial >= cursor->serial || chunk->size != PL_USUAL_CHUNK ||
            pl_map_get(&file->given, chunk->offset) == identity ||
            spares->given - spares->taken >= PL_MOST_SPARES)
            continue;
        pl_map_put(&file->given, chunk->offset, identity);
        spares->offsets[spares->given % PL_MOST_SPARES] = chunk->offset;
        spares->given++;
    }
}

/* Packs the records before `horizon`. After a failure, the next attempt starts from the same
 * place. */
static bool pack_until(pl_run_file *file, uint64_t horizon) {
    pl_packer *packer = &file->packer;
    if (packer->file < 0)
        pl_packer_start(packer, open(file->pack_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (packer->file < 0)
        return false;
    pl_chunks chunks;
    pl_cursors cursors = {0};
    uint32_t stream;
    list(file, &chunks);
    pl_chunks_start(&chunks, &file->cursors);
    for (const pl_record *record;
         (record = pl_chunks_next(&chunks, &stream)) && record->time < horizon;)
        pl_packer_put(packer, record, stream);
    PL_EACH (cursor, &file->cursors)
        pl_push(&cursors, *cursor);
    pl_chunks_tell(&chunks, &cursors);
    pl_packer_describe(packer, file->header);
    packer->error = chunks.damaged_at ? EBADMSG : packer->error;
    bool is_done = pl_packer_commit(packer, horizon == UINT64_MAX ? NULL : &cursors) == 0;
    if (is_done) {
        pl_array_free(&file->cursors);
        file->cursors = cursors;
        file->header->has_pack |= horizon != UINT64_MAX;
        hand_back(file, &chunks);
    } else {
        pl_array_free(&cursors);
        pl_packer_undo(packer);
    }
    pl_chunks_free(&chunks);
    return is_done;
}

void pl_run_file_pack(pl_run_file *file) {
    file->written = file->header->written;
    pack_until(file, find_horizon(file));
}

bool pl_run_file_has_ended(const pl_run_file *file) {
    if (!pl_run_file_is_trace(file))
        return file->header->closing == PL_CLOSED;
    return file->header->pid_space == pl_pid_space() && kill(file->pid, 0) != 0 && errno == ESRCH;
}

/* Packs the rest and renames the pack over the trace. A reader that has the old trace open is not
 * disturbed: it goes on with that file, and with the pack as it was. */
static bool take_over(pl_run_file *file) {
    pl_file_header before = file->packer.header;
    if (!pack_until(file, UINT64_MAX))
        return false;
    if (rename(file->pack_path, file->path) == 0)
        return true;
    file->packer.end = before.extent;
    pl_packer_commit(&file->packer, NULL);
    return false;
}

void pl_run_file_end(pl_run_file *file, uint64_t small) {
    bool is_packed = (file->packer.file >= 0 || pl_run_file_bytes(file) > small ||
                      file->header->reserved_size) &&
                     take_over(file);
    if (!is_packed && file->packer.file >= 0 && !file->header->has_pack)
        unlink(file->pack_path);
    file->ended_bytes = is_packed ? file->packer.end : pl_run_file_bytes(file);
    file->is_packed = is_packed;
    file->stands_alone = is_packed || !file->header->has_pack;
    file->rank = file->header->rank;
    file->ranks = file->header->ranks;
    file->ended_at = pl_now();
    pl_run_file_close(file);
}

static void write_compacted(pl_run_file *file, pl_packer *compacted, int old, double share,
                            pl_compaction_request how) {
    pl_reader *reader = pl_reader_adopt(dup(old), file->path, NULL);
    if (!reader) {
        compacted->error = EBADMSG;
        return;
    }
    const pl_reader_status *status = pl_reader_state(reader);
    how.cause = PL_FOR_SIZE;
    how.from = (uint64_t)((double)status->records * (1 - share));
    how.detail = status->records - how.from;
    how.take = pl_packer_put;
    how.taker = compacted;
    pl_compacted told = pl_compact(reader, &how);
    pl_packer_describe(compacted, &status->header);
    pl_packer_copy(compacted, old, told.block_offset, pl_run_file_packed_bytes(file));
    if (!pl_reader_finish(reader, NULL))
        compacted->error = EBADMSG;
}

void pl_run_file_compact(pl_run_file *file, double share, pl_compaction_request how) {
    const char *path = file->is_packed ? file->path : file->pack_path;
    int old = pl_open_in_run(path);
    pl_packer compacted;
    pl_packer_start(&compacted, open(file->part_path,
                                     O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600));
    write_compacted(file, &compacted, old, share, how);
    uint64_t before = pl_run_file_packed_bytes(file);
    bool is_done = !pl_packer_commit(&compacted, file->is_packed ? NULL : &file->cursors) &&
                   compacted.end < before && rename(file->part_path, path) == 0;
    if (old >= 0)
        close(old);
    if (!is_done || compacted.end > before - before / 8)
        file->irreducible_bytes = before;
    if (is_done) {
        pl_text digest = {0};
        pl_text_add(&digest, "%s" PL_DIGEST_SUFFIX, file->path);
        unlink(digest.items);
        pl_array_free(&digest);
        file->ended_bytes = compacted.end;
    } else {
        unlink(file->part_path);
    }
    pl_packer_close(is_done && !file->is_packed ? &file->packer : &compacted);
    if (is_done && !file->is_packed)
        file->packer = compacted;
}

void pl_run_file_close(pl_run_file *file) {
    if (file->header)
        pl_unmap_pages(file->header, sizeof *file->header);
    if (file->file >= 0)
        close(file->file);
    file->header = NULL;
    file->file = -1;
    pl_packer_close(&file->packer);
    pl_array_free(&file->cursors);
    pl_map_free(&file->given);
}
