/* Emits the records that compaction kept, in their original order. */
#include "trace/compact/state.h"

/* A change to a space's live bytes by an object that is kept. */
typedef struct {
    uint64_t order, time, bytes;
    size_t level;
} shift;

typedef struct {
    pl_compaction *compaction;
    pl_kepts records, aggregates;
    PL_ARRAY(shift) shifts;
} output;

void pl_emit(const pl_compaction *compaction, uint64_t time, pl_record_kind kind,
             const uint64_t *fields, size_t count) {
    compaction->how->take(compaction->how->taker, &(pl_record){kind, time, fields, count, NULL, 0},
                          PL_NO_STREAM);
}

static void list(output *out, pl_kept *kept) {
    for (; kept; kept = kept->needs) {
        pl_push(&out->records, kept);
        if (kept->closer)
            pl_push(&out->records, kept->closer);
    }
}

static void add_life(output *out, const pl_level *level, const pl_kept *made, const pl_kept *ended,
                     uint64_t bytes) {
    pl_push(&out->shifts, (shift){made->order, made->time, bytes, level->index});
    if (ended)
        pl_push(&out->shifts, (shift){ended->order, ended->time, -bytes, level->index});
}

static void list_object(output *out, pl_compact_object *object) {
    if (object->is_listed)
        return;
    object->is_listed = true;
    list(out, object->made);
    list(out, object->ended);
    add_life(out, object->level, object->made, object->ended, object->bytes);
    PL_EACH (fact, &object->facts) {
        if ((*fact)->kind == PL_RECORD_ARRAY)
            add_life(out, object->array_level, *fact, (*fact)->closer,
                     pl_kept_field(*fact, PL_ARRAY_BYTES));
        list(out, *fact);
    }
}

static void list_all(output *out) {
    pl_compaction *compaction = out->compaction;
    const pl_map *const live[] = {&compaction->objects, &compaction->blocks, &compaction->segments};
    PL_EACH (kept, &compaction->definitions)
        list(out, *kept);
    for (size_t i = 0; i < PL_COUNT(live); i++)
        PL_EACH_ENTRY (entry, live[i])
            list_object(out, (pl_compact_object *)(uintptr_t)entry->value);
    PL_EACH (object, &compaction->nameless)
        list_object(out, *object);
    PL_EACH (level, &compaction->levels)
        PL_EACH (object, &(*level)->gone)
            list_object(out, *object);
    PL_EACH_ENTRY (entry, &compaction->open_steps)
        list(out, (pl_kept *)(uintptr_t)entry->value);
}

static int earliest_shift_first(const void *left, const void *right) {
    const shift *a = left, *b = right;
    return a->order != b->order ? PL_ORDER(a->order, b->order) : PL_ORDER(b->bytes, a->bytes);
}

static void add_aggregate(output *out, const pl_level *level, uint64_t time, uint64_t order,
                          uint64_t bytes) {
    pl_kept *aggregate = pl_keep_other(
        out->compaction, &(pl_record){PL_MEMBERS(AGGREGATE, level->part, level->space, bytes)});
    aggregate->stream = PL_NO_STREAM;
    aggregate->time = PL_MAX(time, level->first_time);
    aggregate->order = time <= level->first_time ? level->first_order : order;
    pl_push(&out->aggregates, aggregate);
    pl_push(&out->records, aggregate);
}

/* For each interval of the curve, emits an aggregate: the true high point minus that of the kept
 * objects. So the rebuilt curve never exceeds the true high points, and the peak has no
 * aggregate. */
static void fill(output *out, pl_level *level, uint64_t end) {
    const pl_compaction *compaction = out->compaction;
    pl_curve *kept = pl_allocate(sizeof *kept);
    PL_EACH (one, &out->shifts)
        if (one->level == level->index)
            pl_move_curve(compaction, kept, one->time, one->bytes);
    pl_move_curve(compaction, kept, end, 0);
    pl_move_curve(compaction, &level->curve, end, 0);
    uint64_t bytes = 0;
    for (size_t i = 0; i < kept->count; i++) {
        uint64_t high = level->curve.highs[i], lacking = high - PL_MIN(high, kept->highs[i]);
        if (lacking != bytes)
            add_aggregate(out, level, compaction->origin + (i << compaction->shift), 0,
                          bytes = lacking);
    }
    if (bytes)
        add_aggregate(out, level, end, UINT64_MAX, 0);
    pl_free(kept, 0);
}

/* Sorts by time and position. A tie is an aggregate, or a record that ends what the other begins,
 * and is broken by kind. */
static int earliest_first(const void *left, const void *right) {
    const pl_kept *a = *(const pl_kept *const *)left, *b = *(const pl_kept *const *)right;
    if (a->time != b->time || a->order != b->order)
        return a->time != b->time ? PL_ORDER(a->time, b->time) : PL_ORDER(a->order, b->order);
    return a->kind != b->kind ? PL_ORDER(b->kind, a->kind) : PL_ORDER((uintptr_t)a, (uintptr_t)b);
}

static void emit_thread(const pl_compaction *compaction, pl_compact_thread *thread, uint64_t time) {
    thread->is_emitted = true;
    if (thread->stream != PL_NO_STREAM)
        compaction->how->take(compaction->how->taker,
                              &(pl_record){PL_MEMBERS(THREAD, thread->tid), .time = time},
                              thread->stream);
}

static void emit_kept(const pl_compaction *compaction, const pl_kept *kept, uint64_t time) {
    compaction->how->take(compaction->how->taker,
                          &(pl_record){kept->kind, time, kept->fields, kept->field_count,
                                       (const char *)(kept->fields + kept->field_count),
                                       kept->text_size},
                          kept->stream);
}

static void emit_records(const output *out, uint64_t end) {
    pl_compaction *compaction = out->compaction;
    const pl_kept *previous = NULL;
    PL_EACH (kept, &out->records) {
        if (*kept == previous)
            continue;
        uint64_t time = compaction->how->cause == PL_FOR_RANGE ? end : (*kept)->time;
        pl_compact_thread *thread = pl_compact_thread_of(compaction, (*kept)->stream);
        if (!thread->is_emitted && previous)
            emit_thread(compaction, thread, time);
        emit_kept(compaction, *kept, time);
        if (!previous)
            pl_emit(compaction, time,
                    PL_RECORD(COMPACTED, end, compaction->dropped, compaction->failures,
                              compaction->how->cause,
                              compaction->how->cause == PL_FOR_SIZE ? end : compaction->gone_until,
                              compaction->drained_bytes));
        previous = *kept;
    }
}

/* THREAD records are emitted again after DETAIL. The loader then sees new threads, so the analysis
 * of control flow does not mix the sparse compacted events with the detailed ones. */
void pl_compact_emit(pl_compaction *compaction, uint64_t time) {
    output out = {.compaction = compaction};
    list_all(&out);
    pl_sort(&out.shifts, earliest_shift_first);
    for (size_t i = 0; compaction->how->cause != PL_FOR_RANGE && i < compaction->levels.count; i++)
        fill(&out, compaction->levels.items[i], time);
    pl_sort(&out.records, earliest_first);
    emit_records(&out, time);
    pl_note_step_peaks(compaction);
    pl_emit_totals(compaction, time);
    pl_emit_steps(compaction, time);
    pl_emit_uses(compaction, time);
    pl_emit(compaction, time, PL_RECORD_DETAIL, NULL, 0);
    PL_EACH (thread, &compaction->threads) {
        emit_thread(compaction, *thread, time);
        if ((*thread)->phase)
            emit_kept(compaction, (*thread)->phase, time);
        if (compaction->has_clock && (*thread)->tid && !(*thread)->shown_tid)
            pl_emit(compaction, time, PL_RECORD(CLOCK, (*thread)->tid));
    }
    PL_EACH (aggregate, &out.aggregates)
        pl_let_go(*aggregate);
    pl_array_free(&out.aggregates);
    pl_array_free(&out.records);
    pl_array_free(&out.shifts);
}
