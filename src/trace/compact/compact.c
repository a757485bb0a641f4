#include "trace/compact/state.h"

enum {
    FIRST_SHIFT = 20,
    RECORDS_PER_CALL = 1 << 15,
    /* CUDA's times come in batches, at least once a second. */
    LATEST_TIMING_NS = 2000 * 1000 * 1000,
    LONGEST_SPAN = 1 << 19,
};

pl_kept *pl_keep_other(const pl_compaction *compaction, const pl_record *record) {
    size_t size = record->field_count * sizeof(uint64_t);
    pl_kept *kept = pl_resize(NULL, 0, sizeof *kept + size + record->text_size);
    *kept = (pl_kept){1,
                      compaction->thread->stream,
                      compaction->order,
                      compaction->record->time,
                      NULL,
                      NULL,
                      (uint32_t)record->field_count,
                      (uint32_t)record->text_size,
                      (uint8_t)record->kind};
    if (size)
        memcpy(kept->fields, record->fields, size);
    if (record->text_size)
        memcpy(kept->fields + record->field_count, record->text, record->text_size);
    return kept;
}

pl_kept *pl_keep(pl_compaction *compaction) {
    if (!compaction->copy)
        compaction->copy = pl_keep_other(compaction, compaction->record);
    return pl_share(compaction->copy);
}

void pl_let_go(pl_kept *kept) {
    while (kept && !--kept->references) {
        pl_kept *needed = kept->needs;
        pl_let_go(kept->closer);
        pl_free(kept, 0);
        kept = needed;
    }
}

pl_compact_thread *pl_compact_thread_of(pl_compaction *compaction, uint32_t stream) {
    pl_compact_thread *thread = pl_map_get_pointer(&compaction->threads_by_stream, stream);
    if (!thread) {
        thread = pl_allocate(sizeof *thread);
        thread->stream = stream;
        pl_push(&compaction->threads, thread);
        pl_map_put_pointer(&compaction->threads_by_stream, stream, thread);
    }
    return thread;
}

void pl_take_nothing(pl_compaction *compaction, const pl_record *record) {
    (void)compaction;
    (void)record;
}

void pl_take_definition(pl_compaction *compaction, const pl_record *record) {
    (void)record;
    pl_push(&compaction->definitions, pl_keep(compaction));
}

void pl_take_definition_once(pl_compaction *compaction, const pl_record *record) {
    uint64_t key =
        pl_hash_bytes(record->kind, record->fields, record->field_count * sizeof(uint64_t));
    key = pl_hash_bytes(key, record->text, record->text_size);
    if (!pl_map_get(&compaction->defined, key))
        pl_take_definition(compaction, record);
    pl_map_put(&compaction->defined, key, 1);
}

void pl_take_thread(pl_compaction *compaction, const pl_record *record) {
    compaction->thread->tid = pl_field(record, PL_THREAD_TID);
    compaction->thread->shown_tid = pl_shown_tid(compaction, compaction->thread->tid);
}

void pl_take_failure(pl_compaction *compaction, const pl_record *record) {
    (void)record;
    compaction->failures++;
}

void pl_take_compacted(pl_compaction *compaction, const pl_record *record) {
    compaction->is_within_old = true;
    compaction->dropped += pl_field(record, PL_COMPACTED_RECORDS);
    compaction->failures += pl_field(record, PL_COMPACTED_FAILURES);
    compaction->gone_until =
        PL_MAX(compaction->gone_until, pl_field(record, PL_COMPACTED_GONE_UNTIL));
    compaction->drained_bytes =
        PL_MAX(compaction->drained_bytes, pl_field(record, PL_COMPACTED_PENDING_BYTES));
}

void pl_take_detail(pl_compaction *compaction, const pl_record *record) {
    (void)record;
    compaction->is_within_old = false;
}

/* By kind of record. Only a kind from a later release has no rule, and such a record is dropped. */
static pl_compaction_rule *const rules[UINT8_MAX + 1] = {
#define RECORD(name, number, topic, packing, compaction, window, fields, tail)                     \
    [number] = (compaction),
#define GROUP(name, fields)
#include "trace/records.def"
};

static void take(pl_compaction *compaction, const pl_record *record, uint32_t stream) {
    compaction->record = record;
    compaction->origin = compaction->order++ ? compaction->origin : record->time;
    compaction->dropped += !compaction->is_within_old;
    if (!compaction->thread || compaction->thread->stream != stream)
        compaction->thread = pl_compact_thread_of(compaction, stream);
    while ((record->time - compaction->origin) >> compaction->shift >= PL_CURVE_POINTS)
        pl_widen_curves(compaction);
    if (rules[(uint8_t)record->kind])
        rules[(uint8_t)record->kind](compaction, record);
    pl_let_go(compaction->copy);
    compaction->copy = NULL;
}

/* Chooses where the detail begins. Advice for a loop is given only if it suits every iteration, so
 * the detail should begin between two iterations and not in the middle of one. That is where the
 * count of live objects is furthest below its highest so far. For example, the count may run 12,
 * 30, 13, 31, 14 in a loop that leaks one object each time, and is then 17 below at each such
 * place. The deepest drop is learned during the `span` records before the requested place. The
 * detail begins at the first allocation after it that sees such a drop, or at the latest `span`
 * later. */
typedef struct {
    uint64_t span;
    size_t most, deepest;
} trough;

static bool begins_detail(const pl_compaction *compaction, trough *seen, const pl_record *next,
                          uint64_t done) {
    uint64_t from = compaction->how->from;
    if (compaction->how->cause == PL_FOR_RANGE)
        return next->time >= from && !compaction->is_within_old;
    if (done + seen->span < from || compaction->is_within_old || !compaction->order)
        return false;
    size_t alive = compaction->objects.count + compaction->lingering;
    seen->most = PL_MAX(seen->most, alive);
    size_t depth = seen->most - alive;
    bool makes = next->kind == PL_RECORD_ALLOCATE || next->kind == PL_RECORD_TENSOR;
    if (done < from && makes)
        seen->deepest = PL_MAX(seen->deepest, depth);
    return done >= from + seen->span ||
           (done >= from && (!seen->deepest || (makes && depth >= seen->deepest)));
}

static void free_threads(pl_compaction *compaction) {
    PL_EACH (thread, &compaction->threads) {
        pl_let_go((*thread)->phase);
        pl_let_go((*thread)->last_node);
        PL_EACH (node, &(*thread)->nodes)
            pl_let_go(*node);
        pl_array_free(&(*thread)->nodes);
        pl_array_free(&(*thread)->fresh);
        pl_array_free(&(*thread)->operands);
        pl_free(*thread, 0);
    }
    for (size_t i = 0; i < PL_RECENT; i++) {
        pl_let_go(compaction->nodes[i].maker);
        for (size_t j = 0; j < PL_SAVES_KEPT; j++)
            pl_let_go(compaction->nodes[i].saves[j]);
    }
    pl_array_free(&compaction->threads);
    pl_free(compaction->nodes, 0);
}

static void free_compaction(pl_compaction *compaction) {
    pl_map *const maps[] = {&compaction->objects,
                            &compaction->blocks,
                            &compaction->segments,
                            &compaction->defined,
                            &compaction->threads_by_stream,
                            &compaction->levels_by_space,
                            &compaction->tids,
                            &compaction->queues_by_id,
                            &compaction->known_uses,
                            &compaction->totals_by_key};
    for (size_t i = 0; i < PL_COUNT(maps); i++) {
        PL_EACH_ENTRY (entry, maps[i])
            if (i < 3)
                pl_drop_object(compaction, (pl_compact_object *)(uintptr_t)entry->value);
        pl_map_free(maps[i]);
    }
    PL_EACH (object, &compaction->nameless)
        pl_drop_object(compaction, *object);
    PL_EACH (level, &compaction->levels) {
        PL_EACH (object, &(*level)->gone)
            pl_drop_object(compaction, *object);
        pl_array_free(&(*level)->gone);
        pl_free(*level, 0);
    }
    PL_EACH (queue, &compaction->queues)
        pl_array_free(&queue->pending);
    PL_EACH (kept, &compaction->definitions)
        pl_let_go(*kept);
    pl_let_go(compaction->search);
    free_threads(compaction);
    pl_free_steps(compaction);
    pl_array_free(&compaction->nameless);
    pl_array_free(&compaction->levels);
    pl_array_free(&compaction->queues);
    pl_array_free(&compaction->definitions);
    pl_array_free(&compaction->totals);
    pl_array_free(&compaction->uses);
    pl_free(compaction->commands, 0);
    pl_free(compaction->correlation_ids, 0);
}

static void call_meanwhile(const pl_compaction *compaction, const pl_reader *reader) {
    const pl_reader_status *status = pl_reader_state(reader);
    if (status->done % RECORDS_PER_CALL == 1 && compaction->how->meanwhile)
        compaction->how->meanwhile(compaction->how->context,
                                   (double)status->done / (double)(status->records + 1));
}

static void take_if_late(pl_compaction *compaction, const pl_record *record, uint32_t stream) {
    if (record->kind == PL_RECORD_TIMING || record->kind == PL_RECORD_CORRELATION_ID_TIMING ||
        record->kind == PL_RECORD_CORRELATION_ID_WAIT)
        take(compaction, record, stream);
}

/* A compacted command's device time may be recorded well into the detail, where its command is no
 * longer known. So read ahead for such times now, and emit them as further totals. */
static pl_compacted go_into_detail(pl_compaction *compaction, pl_reader *reader,
                                   const pl_record *record, uint32_t stream) {
    const pl_compaction_request *how = compaction->how;
    uint64_t time = 0;
    for (; record; record = pl_reader_next(reader, &stream)) {
        time = record->time;
        take_if_late(compaction, record, stream);
        how->take(how->taker, record, stream);
        if (how->cause != PL_FOR_SIZE || pl_reader_block_offset(reader))
            break;
    }
    pl_compacted out = {pl_reader_state(reader)->done, pl_reader_block_offset(reader)};
    while (how->cause != PL_FOR_RANGE && compaction->untimed &&
           (record = pl_reader_next(reader, &stream)) && record->time - time < LATEST_TIMING_NS) {
        take_if_late(compaction, record, stream);
        call_meanwhile(compaction, reader);
    }
    if (time) {
        pl_emit_totals(compaction, time);
        pl_emit_steps(compaction, time);
    }
    return out;
}

pl_compacted pl_compact(pl_reader *reader, const pl_compaction_request *how) {
    const pl_reader_status *status = pl_reader_state(reader);
    pl_compaction compaction = {.how = how,
                                .shift = FIRST_SHIFT,
                                .commands = pl_allocate(PL_RECENT * sizeof(pl_compact_command)),
                                .correlation_ids =
                                    pl_allocate(PL_RECENT * sizeof(pl_compact_command)),
                                .nodes = pl_allocate(PL_RECENT * sizeof(pl_compact_node))};
    trough seen = {.span = PL_MIN(how->detail / 4, LONGEST_SPAN)};
    uint64_t time = 0;
    uint32_t stream = 0;
    bool has_ended = false;
    const pl_record *record;
    while ((record = pl_reader_next(reader, &stream)) &&
           !begins_detail(&compaction, &seen, record, status->done)) {
        take(&compaction, record, stream);
        time = record->time;
        has_ended |= record->kind == PL_RECORD_EXIT;
        call_meanwhile(&compaction, reader);
    }
    bool is_over = how->cause == PL_FOR_RANGE && has_ended;
    if (compaction.order && compaction.thread) {
        compaction.record = &(pl_record){.time = time};
        compaction.order++;
        pl_compact_drain_all(&compaction);
        if (!is_over)
            pl_compact_emit(&compaction,
                            how->cause == PL_FOR_RANGE ? PL_MAX(how->from, time) : time);
    }
    compaction.is_in_detail = true;
    pl_compacted out = go_into_detail(&compaction, reader, is_over ? NULL : record, stream);
    free_compaction(&compaction);
    return out;
}
