#include "trace/compact/state.h"

enum {
    FIRST_SHIFT = 20,
    RECORDS_PER_CALL = 1 << 15,
    /* CUDA's times come in batches, at least once a second. */
    LATEST_TIMING_NS = 2000 * 1000 * 1000,
    LONGEST_LOOK = 1 << 19,
};

pl_kept *pl_keep_other(const pl_thinner *thinner, const pl_record *record) {
    size_t size = record->field_count * sizeof(uint64_t);
    pl_kept *kept = pl_resize(NULL, 0, sizeof *kept + size + record->text_size);
    *kept = (pl_kept){1,
                      thinner->thread->stream,
                      thinner->order,
                      thinner->record->time,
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

pl_kept *pl_keep(pl_thinner *thinner) {
    if (!thinner->copy)
        thinner->copy = pl_keep_other(thinner, thinner->record);
    return pl_share(thinner->copy);
}

void pl_let_go(pl_kept *kept) {
    while (kept && !--kept->references) {
        pl_kept *needed = kept->needs;
        pl_let_go(kept->closer);
        pl_free(kept, 0);
        kept = needed;
    }
}

pl_thin_thread *pl_thin_thread_of(pl_thinner *thinner, uint32_t stream) {
    pl_thin_thread *thread = pl_map_get_pointer(&thinner->threads_by_stream, stream);
    if (!thread) {
        thread = pl_allocate(sizeof *thread);
        thread->stream = stream;
        pl_push(&thinner->threads, thread);
        pl_map_put_pointer(&thinner->threads_by_stream, stream, thread);
    }
    return thread;
}

static void define(pl_thinner *thinner) {
    pl_push(&thinner->definitions, pl_keep(thinner));
}

static void define_once(pl_thinner *thinner) {
    const pl_record *record = thinner->record;
    uint64_t key =
        pl_hash_bytes(record->kind, record->fields, record->field_count * sizeof(uint64_t));
    key = pl_hash_bytes(key, record->text, record->text_size);
    if (!pl_map_get(&thinner->defined, key))
        define(thinner);
    pl_map_put(&thinner->defined, key, 1);
}

static void define_queue(pl_thinner *thinner) {
    define(thinner);
    pl_thin_queue_record(thinner);
}

static void take_thread(pl_thinner *thinner) {
    thinner->thread->tid = pl_field(thinner->record, 0);
    thinner->thread->shown_tid = pl_shown_tid(thinner, thinner->thread->tid);
}

static void take_failure(pl_thinner *thinner) {
    thinner->failures++;
}

static void take_border(pl_thinner *thinner) {
    thinner->is_within_old = thinner->record->kind == (pl_record_kind)PL_RECORD_THINNED;
    thinner->dropped += pl_field(thinner->record, 1);
    thinner->failures += pl_field(thinner->record, 2);
    thinner->gone_until = PL_MAX(thinner->gone_until, pl_field(thinner->record, 4));
    thinner->drained_bytes = PL_MAX(thinner->drained_bytes, pl_field(thinner->record, 5));
}

/* A kind that is not here leaves nothing. */
static void (*const takers[UINT8_MAX + 1])(pl_thinner *) = {
    [PL_RECORD_TEXT] = define,
    [PL_RECORD_PROCESS] = define,
    [PL_RECORD_MODULE] = define,
    [PL_RECORD_FRAME] = define,
    [PL_RECORD_SPACE] = define,
    [PL_RECORD_DEVICE] = define,
    [PL_RECORD_EXIT] = define,
    [PL_RECORD_EXEC] = define,
    [PL_RECORD_SIGNAL] = define,
    [PL_RECORD_FRAMEWORK] = define,
    [PL_RECORD_TENSOR_SPACE] = define,
    [PL_RECORD_FORM] = define,
    [PL_RECORD_LAYER] = define,
    [PL_RECORD_VARIABLE] = define,
    [PL_RECORD_COMPILATION] = define,
    [PL_RECORD_ARRAY_FORM] = define,
    [PL_RECORD_LAZY_PAGES] = define,
    [PL_RECORD_NOTE] = define_once,
    [PL_RECORD_LIMITS] = define_once,
    [PL_RECORD_LAYER_NAME] = define_once,
    [PL_RECORD_FOCUS] = define_once,
    [PL_RECORD_OLDER_THREADS] = define_once,
    [PL_RECORD_QUEUE] = define_queue,
    [PL_RECORD_THREAD] = take_thread,
    [PL_RECORD_FAILURE] = take_failure,
    [PL_RECORD_TENSOR_FAILURE] = take_failure,
    [PL_RECORD_THINNED] = take_border,
    [PL_RECORD_DETAIL] = take_border,
    [PL_RECORD_ALLOCATE] = pl_thin_object_record,
    [PL_RECORD_RELEASE] = pl_thin_object_record,
    [PL_RECORD_TENSOR] = pl_thin_object_record,
    [PL_RECORD_TENSOR_RELEASE] = pl_thin_object_record,
    [PL_RECORD_BLOCK] = pl_thin_object_record,
    [PL_RECORD_BLOCK_RELEASE] = pl_thin_object_record,
    [PL_RECORD_ARRAY] = pl_thin_object_record,
    [PL_RECORD_ARRAY_RETURN] = pl_thin_object_record,
    [PL_RECORD_SEGMENT] = pl_thin_object_record,
    [PL_RECORD_FILLER] = pl_thin_object_record,
    [PL_RECORD_ESCAPE] = pl_thin_fact_record,
    [PL_RECORD_TENSOR_ESCAPE] = pl_thin_fact_record,
    [PL_RECORD_LABEL] = pl_thin_fact_record,
    [PL_RECORD_OPERATOR] = pl_thin_fact_record,
    [PL_RECORD_SAVE] = pl_thin_fact_record,
    [PL_RECORD_LOOSE] = pl_thin_fact_record,
    [PL_RECORD_NODE] = pl_thin_fact_record,
    [PL_RECORD_NODE_END] = pl_thin_fact_record,
    [PL_RECORD_ROLE] = pl_thin_fact_record,
    [PL_RECORD_PHASE] = pl_thin_fact_record,
    [PL_RECORD_SEARCH] = pl_thin_fact_record,
    [PL_RECORD_HELD] = pl_thin_fact_record,
    [PL_RECORD_OPERANDS] = pl_thin_use_record,
    [PL_RECORD_OLD_USE] = pl_thin_use_record,
    [PL_RECORD_COMMAND] = pl_thin_queue_record,
    [PL_RECORD_WAIT] = pl_thin_queue_record,
    [PL_RECORD_TIMING] = pl_thin_queue_record,
    [PL_RECORD_TICKET] = pl_thin_queue_record,
    [PL_RECORD_TICKET_TIMING] = pl_thin_queue_record,
    [PL_RECORD_CLOCK] = pl_thin_total_record,
    [PL_RECORD_SAMPLE] = pl_thin_total_record,
    [PL_RECORD_COPY] = pl_thin_total_record,
    [PL_RECORD_LEND] = pl_thin_total_record,
    [PL_RECORD_AWAIT] = pl_thin_total_record,
    [PL_RECORD_COLLECTIVE] = pl_thin_total_record,
    [PL_RECORD_TOTAL] = pl_thin_total_record,
    [PL_RECORD_STEP] = pl_thin_step_record,
    [PL_RECORD_STEP_END] = pl_thin_step_record,
    [PL_RECORD_STEP_TOTAL] = pl_thin_step_record,
};

static void take(pl_thinner *thinner, const pl_record *record, uint32_t stream) {
    thinner->record = record;
    thinner->origin = thinner->order++ ? thinner->origin : record->time;
    thinner->dropped += !thinner->is_within_old;
    if (!thinner->thread || thinner->thread->stream != stream)
        thinner->thread = pl_thin_thread_of(thinner, stream);
    while ((record->time - thinner->origin) >> thinner->shift >= PL_CURVE_POINTS)
        pl_widen_curves(thinner);
    if (takers[(uint8_t)record->kind])
        takers[(uint8_t)record->kind](thinner);
    pl_let_go(thinner->copy);
    thinner->copy = NULL;
}

/* An edit in a loop is accepted only if every pass finds its object. So the detail should begin
 * between two passes, where fewest objects are alive, even if some pile up. */
typedef struct {
    uint64_t look;
    size_t most, deepest;
} trough;

static bool is_place_to_cut(const pl_thinner *thinner, trough *seen, const pl_record *next,
                            uint64_t done) {
    uint64_t from = thinner->how->from;
    if (thinner->how->cause == PL_FOR_RANGE)
        return next->time >= from && !thinner->is_within_old;
    if (done + seen->look < from || thinner->is_within_old || !thinner->order)
        return false;
    size_t alive = thinner->objects.count + thinner->lingering;
    seen->most = PL_MAX(seen->most, alive);
    size_t depth = seen->most - alive;
    bool makes = next->kind == PL_RECORD_ALLOCATE || next->kind == (pl_record_kind)PL_RECORD_TENSOR;
    if (done < from && makes)
        seen->deepest = PL_MAX(seen->deepest, depth);
    return done >= from + seen->look ||
           (done >= from && (!seen->deepest || (makes && depth >= seen->deepest)));
}

static void free_threads(pl_thinner *thinner) {
    PL_EACH (thread, &thinner->threads) {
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
        pl_let_go(thinner->nodes[i].maker);
        for (size_t j = 0; j < PL_SAVES_KEPT; j++)
            pl_let_go(thinner->nodes[i].saves[j]);
    }
    pl_array_free(&thinner->threads);
    pl_free(thinner->nodes, 0);
}

static void free_thinner(pl_thinner *thinner) {
    pl_map *const maps[] = {&thinner->objects,
                            &thinner->blocks,
                            &thinner->segments,
                            &thinner->defined,
                            &thinner->threads_by_stream,
                            &thinner->levels_by_space,
                            &thinner->tids,
                            &thinner->queues_by_id,
                            &thinner->known_uses,
                            &thinner->totals_by_key};
    for (size_t i = 0; i < PL_COUNT(maps); i++) {
        PL_EACH_ENTRY (entry, maps[i])
            if (i < 3)
                pl_drop_object(thinner, (pl_thin_object *)(uintptr_t)entry->value);
        pl_map_free(maps[i]);
    }
    PL_EACH (object, &thinner->nameless)
        pl_drop_object(thinner, *object);
    PL_EACH (level, &thinner->levels) {
        PL_EACH (object, &(*level)->gone)
            pl_drop_object(thinner, *object);
        pl_array_free(&(*level)->gone);
        pl_free(*level, 0);
    }
    PL_EACH (queue, &thinner->queues)
        pl_array_free(&queue->pending);
    PL_EACH (kept, &thinner->definitions)
        pl_let_go(*kept);
    pl_let_go(thinner->search);
    free_threads(thinner);
    pl_free_steps(thinner);
    pl_array_free(&thinner->nameless);
    pl_array_free(&thinner->levels);
    pl_array_free(&thinner->queues);
    pl_array_free(&thinner->definitions);
    pl_array_free(&thinner->totals);
    pl_array_free(&thinner->uses);
    pl_free(thinner->commands, 0);
    pl_free(thinner->tickets, 0);
}

static void call_meanwhile(const pl_thinner *thinner, const pl_reader *reader) {
    const pl_reader_status *status = pl_reader_state(reader);
    if (status->done % RECORDS_PER_CALL == 1 && thinner->how->meanwhile)
        thinner->how->meanwhile(thinner->how->context,
                                (double)status->done / (double)(status->records + 1));
}

static void take_if_late(pl_thinner *thinner, const pl_record *record, uint32_t stream) {
    if (record->kind == PL_RECORD_TIMING || record->kind == PL_RECORD_TICKET_TIMING)
        take(thinner, record, stream);
}

/* The times of old commands may come much later, where nothing else will know whose they are. So
 * they are sought out now, for further totals. */
static pl_thinned go_past_cut(pl_thinner *thinner, pl_reader *reader, const pl_record *record,
                              uint32_t stream) {
    const pl_thinning *how = thinner->how;
    uint64_t time = 0;
    for (; record; record = pl_reader_next(reader, &stream)) {
        time = record->time;
        take_if_late(thinner, record, stream);
        how->take(how->taker, record, stream);
        if (how->cause != PL_FOR_SIZE || pl_reader_block_offset(reader))
            break;
    }
    pl_thinned told = {pl_reader_state(reader)->done, pl_reader_block_offset(reader)};
    while (how->cause != PL_FOR_RANGE && thinner->untimed &&
           (record = pl_reader_next(reader, &stream)) && record->time - time < LATEST_TIMING_NS) {
        take_if_late(thinner, record, stream);
        call_meanwhile(thinner, reader);
    }
    if (time) {
        pl_tell_totals(thinner, time);
        pl_tell_steps(thinner, time);
    }
    return told;
}

pl_thinned pl_thin(pl_reader *reader, const pl_thinning *how) {
    const pl_reader_status *status = pl_reader_state(reader);
    pl_thinner thinner = {.how = how,
                          .shift = FIRST_SHIFT,
                          .commands = pl_allocate(PL_RECENT * sizeof(pl_thin_command)),
                          .tickets = pl_allocate(PL_RECENT * sizeof(pl_thin_command)),
                          .nodes = pl_allocate(PL_RECENT * sizeof(pl_thin_node))};
    trough seen = {.look = PL_MIN(how->detail / 4, LONGEST_LOOK)};
    uint64_t time = 0;
    uint32_t stream = 0;
    bool has_ended = false;
    const pl_record *record;
    while ((record = pl_reader_next(reader, &stream)) &&
           !is_place_to_cut(&thinner, &seen, record, status->done)) {
        take(&thinner, record, stream);
        time = record->time;
        has_ended |= record->kind == PL_RECORD_EXIT;
        call_meanwhile(&thinner, reader);
    }
    bool is_over = how->cause == PL_FOR_RANGE && has_ended;
    if (thinner.order && thinner.thread) {
        thinner.record = &(pl_record){.time = time};
        thinner.order++;
        pl_thin_drain_all(&thinner);
        if (!is_over)
            pl_retell(&thinner, how->cause == PL_FOR_RANGE ? PL_MAX(how->from, time) : time);
    }
    thinner.is_cut = true;
    pl_thinned told = go_past_cut(&thinner, reader, is_over ? NULL : record, stream);
    free_thinner(&thinner);
    return told;
}
