/* Sums the runs of each step. A run that is still open where the detail begins keeps its record. */
#include "trace/compact/state.h"

enum {
    MOST_NAMES = 4096,
    MOST_SETS = 1 << 16,
};

static uint32_t step_named(pl_compaction *compaction, uint64_t name) {
    name = pl_map_get(&compaction->steps_by_name, name) || compaction->steps.count < MOST_NAMES
               ? name
               : 0;
    if (!pl_map_get(&compaction->steps_by_name, name)) {
        pl_push(&compaction->steps, (pl_compact_step){.name = name});
        pl_map_put(&compaction->steps_by_name, name, compaction->steps.count);
    }
    return (uint32_t)pl_map_get(&compaction->steps_by_name, name) - 1;
}

static void raise_peak(pl_step_work_done *work, size_t level, uint64_t bytes) {
    while (work->peaks.count <= level)
        pl_push(&work->peaks, 0);
    work->peaks.items[level] = PL_MAX(work->peaks.items[level], bytes);
}

void pl_note_step_peaks(pl_compaction *compaction) {
    PL_EACH (level, &compaction->levels) {
        if (compaction->step_set)
            raise_peak(&compaction->step_sets.items[compaction->step_set - 1].work, (*level)->index,
                       (*level)->high);
        (*level)->high = (*level)->curve.bytes;
    }
}

static void choose_set(pl_compaction *compaction) {
    uint64_t key = 0;
    PL_EACH (step, &compaction->open_names)
        key ^= pl_hash(1, *step);
    if (key && !pl_map_get(&compaction->step_sets_by_key, key) &&
        compaction->step_sets.count < MOST_SETS) {
        pl_step_set set = {0};
        PL_EACH (step, &compaction->open_names)
            pl_push(&set.steps, *step);
        pl_push(&compaction->step_sets, set);
        pl_map_put(&compaction->step_sets_by_key, key, compaction->step_sets.count);
    }
    compaction->step_set = (uint32_t)pl_map_get(&compaction->step_sets_by_key, key);
}

/* An open run refers to the one that it nests in, so that both are kept if it stays open. */
static void begin(pl_compaction *compaction, uint64_t key, const pl_record *record) {
    pl_kept *run = pl_keep(compaction);
    run->needs = pl_map_get_pointer(&compaction->open_steps, key);
    pl_map_put_pointer(&compaction->open_steps, key, run);
    uint32_t step = step_named(compaction, pl_field(record, PL_STEP_NAME));
    if (!pl_field(record, PL_STEP_IS_PAUSED) && !compaction->steps.items[step].open++)
        pl_push(&compaction->open_names, step);
}

static void end(pl_compaction *compaction, uint64_t key, const pl_record *record) {
    pl_kept *run = pl_map_get_pointer(&compaction->open_steps, key);
    if (!run)
        return;
    pl_map_remove(&compaction->open_steps, key);
    if (run->needs)
        pl_map_put_pointer(&compaction->open_steps, key, pl_share(run->needs));
    uint32_t index = step_named(compaction, pl_kept_field(run, PL_STEP_NAME));
    pl_compact_step *step = &compaction->steps.items[index];
    if (!pl_kept_field(run, PL_STEP_IS_PAUSED)) {
        pl_spread_join(&step->spread, pl_spread_of(record->time - run->time));
        PL_ASSERT(step->open > 0);
        step->open--;
    }
    for (size_t i = compaction->open_names.count; !step->open && i-- > 0;)
        if (compaction->open_names.items[i] == index)
            pl_remove(&compaction->open_names, i);
    pl_let_go(run);
}

pl_spread pl_spread_in(const pl_record *record) {
    uint64_t count = pl_field(record, PL_STEP_TOTAL_COUNT) & UINT64_MAX >> 16;
    double deviation = (double)pl_field(record, PL_STEP_TOTAL_DEVIATION);
    return (pl_spread){
        count, pl_field(record, PL_STEP_TOTAL_NS), pl_field(record, PL_STEP_TOTAL_SHORTEST),
        pl_field(record, PL_STEP_TOTAL_LONGEST), deviation * deviation * (double)count};
}

static void take_total(pl_compaction *compaction, const pl_record *record) {
    uint32_t index = step_named(compaction, pl_field(record, PL_STEP_TOTAL_NAME));
    pl_compact_step *step = &compaction->steps.items[index];
    pl_spread_join(&step->spread, pl_spread_in(record));
    step->work.operations += pl_field(record, PL_STEP_TOTAL_OPERATIONS);
    step->work.timed += pl_field(record, PL_STEP_TOTAL_TIMED);
    step->work.device_ns += pl_field(record, PL_STEP_TOTAL_DEVICE_NS);
    for (size_t at = PL_STEP_TOTAL_FIELDS; at + PL_SPACE_PEAK_FIELDS <= record->field_count;
         at += PL_SPACE_PEAK_FIELDS) {
        const pl_level *level =
            pl_level_of(compaction, record->fields[at + PL_SPACE_PEAK_PART] % PL_PARTS,
                        record->fields[at + PL_SPACE_PEAK_SPACE]);
        if (level)
            raise_peak(&step->work, level->index, record->fields[at + PL_SPACE_PEAK_BYTES]);
    }
}

void pl_take_step(pl_compaction *compaction, const pl_record *record) {
    uint64_t key = pl_hash(pl_field(record, PL_STEP_NESTS) ? compaction->thread->stream + 1ULL : 0,
                           pl_field(record, PL_STEP_KEY));
    pl_note_step_peaks(compaction);
    if (record->kind == PL_RECORD_STEP)
        begin(compaction, key, record);
    else if (record->kind == PL_RECORD_STEP_END)
        end(compaction, key, record);
    else
        take_total(compaction, record);
    choose_set(compaction);
}

static void empty(pl_step_work_done *work) {
    pl_array_free(&work->peaks);
    *work = (pl_step_work_done){0};
}

static void emit_step(const pl_compaction *compaction, const pl_compact_step *step, uint64_t time) {
    const pl_spread *spread = &step->spread;
    const uint64_t fixed[PL_STEP_TOTAL_FIELDS] = {
        step->name,          spread->count,        spread->total_ns,      spread->shortest_ns,
        spread->longest_ns,  pl_deviation(spread), step->work.operations, step->work.timed,
        step->work.device_ns};
    PL_ARRAY(uint64_t) fields = {0};
    for (size_t i = 0; i < PL_STEP_TOTAL_FIELDS; i++)
        pl_push(&fields, fixed[i]);
    for (size_t i = 0; i < step->work.peaks.count; i++) {
        pl_push(&fields, compaction->levels.items[i]->part);
        pl_push(&fields, compaction->levels.items[i]->space);
        pl_push(&fields, step->work.peaks.items[i]);
    }
    pl_emit(compaction, time, PL_RECORD_STEP_TOTAL, fields.items, fields.count);
    pl_array_free(&fields);
}

void pl_emit_steps(pl_compaction *compaction, uint64_t time) {
    PL_EACH (set, &compaction->step_sets) {
        PL_EACH (index, &set->steps) {
            pl_step_work_done *sum = &compaction->steps.items[*index].work;
            sum->operations += set->work.operations;
            sum->timed += set->work.timed;
            sum->device_ns += set->work.device_ns;
            for (size_t i = 0; i < set->work.peaks.count; i++)
                raise_peak(sum, i, set->work.peaks.items[i]);
        }
        empty(&set->work);
    }
    PL_EACH (step, &compaction->steps) {
        if (compaction->how->cause != PL_FOR_RANGE &&
            (step->spread.count || step->work.operations || step->work.timed ||
             step->work.peaks.count))
            emit_step(compaction, step, time);
        step->spread = (pl_spread){0};
        empty(&step->work);
    }
}

void pl_free_steps(pl_compaction *compaction) {
    PL_EACH_ENTRY (entry, &compaction->open_steps)
        pl_let_go((pl_kept *)(uintptr_t)entry->value);
    PL_EACH (set, &compaction->step_sets) {
        pl_array_free(&set->steps);
        empty(&set->work);
    }
    PL_EACH (step, &compaction->steps)
        empty(&step->work);
    pl_array_free(&compaction->steps);
    pl_array_free(&compaction->step_sets);
    pl_array_free(&compaction->open_names);
    pl_map_free(&compaction->steps_by_name);
    pl_map_free(&compaction->step_sets_by_key);
    pl_map_free(&compaction->open_steps);
}
