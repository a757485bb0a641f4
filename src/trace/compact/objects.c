/* An object that ends is forgotten, unless it was alive at its space's highest peak so far. */
#include "trace/compact/state.h"

enum {
    MOST_LEVELS = 1024
};

/* Returns a space's state, creating it if needed. Returns NULL beyond MOST_LEVELS spaces. */
pl_level *pl_level_of(pl_compaction *compaction, pl_part part, uint64_t space) {
    pl_level *level = pl_map_get_pointer(&compaction->levels_by_space, space * PL_PARTS + part);
    if (level || compaction->levels.count == MOST_LEVELS)
        return level;
    level = pl_allocate(sizeof *level);
    level->part = part;
    level->space = space;
    level->index = compaction->levels.count;
    level->first_time = compaction->record->time;
    level->first_order = compaction->order;
    pl_push(&compaction->levels, level);
    pl_map_put_pointer(&compaction->levels_by_space, space * PL_PARTS + part, level);
    return level;
}

/* Adds `change` to the curve's bytes. A point is the highest value during its interval, so the
 * points that are passed on the way get the old value. The exception is an interval that begins at
 * exactly this time: the old value never held there. Aggregates change on such boundaries, so
 * without that exception each further compaction would widen a peak by one point. */
void pl_move_curve(const pl_compaction *compaction, pl_curve *curve, uint64_t time,
                   uint64_t change) {
    uint64_t since = time - compaction->origin;
    size_t point = PL_MIN(since >> compaction->shift, PL_CURVE_POINTS - 1);
    for (; curve->count <= point; curve->count++)
        curve->highs[curve->count] = curve->count << compaction->shift == since ? 0 : curve->bytes;
    curve->bytes += change;
    curve->highs[point] = PL_MAX(curve->highs[point], curve->bytes);
}

void pl_widen_curves(pl_compaction *compaction) {
    PL_EACH (level, &compaction->levels) {
        pl_curve *curve = &(*level)->curve;
        for (size_t i = 0; i < curve->count; i += 2)
            curve->highs[i / 2] =
                PL_MAX(curve->highs[i], i + 1 < curve->count ? curve->highs[i + 1] : 0);
        curve->count = (curve->count + 1) / 2;
    }
    compaction->shift++;
}

void pl_drop_object(pl_compaction *compaction, pl_compact_object *object) {
    PL_ASSERT(object->references > 0);
    if (--object->references)
        return;
    if (object->total && !(pl_kept_field(object->made, PL_BLOCK_FLAGS) & PL_BLOCK_REMAINDER)) {
        uint64_t *sums = compaction->totals.items[object->total - 1].fields;
        sums[PL_TOTAL_COUNT]++;
        sums[PL_TOTAL_BYTES] += object->bytes;
    }
    PL_EACH (fact, &object->facts)
        pl_let_go(*fact);
    pl_array_free(&object->facts);
    pl_let_go(object->made);
    pl_let_go(object->ended);
    pl_free(object, 0);
}

static void change(pl_compaction *compaction, pl_level *level, uint64_t bytes) {
    pl_move_curve(compaction, &level->curve, compaction->record->time, bytes);
    level->high = PL_MAX(level->high, level->curve.bytes);
    if (level->curve.bytes <= level->peak || compaction->how->cause == PL_FOR_RANGE)
        return;
    level->peak = level->curve.bytes;
    level->peak_order = compaction->order;
    PL_EACH (object, &level->gone)
        pl_drop_object(compaction, *object);
    level->gone.count = 0;
}

static void remember_if_at_peak(pl_level *level, pl_compact_object *object) {
    if (level && object->made->order <= level->peak_order) {
        object->references++;
        pl_push(&level->gone, object);
    }
}

static void end_array(pl_compaction *compaction, pl_compact_object *object,
                      const pl_record *closer) {
    if (!object->array_bytes)
        return;
    change(compaction, object->array_level, -object->array_bytes);
    object->array_bytes = 0;
    PL_EACH (fact, &object->facts)
        if ((*fact)->kind == PL_RECORD_ARRAY && !(*fact)->closer)
            (*fact)->closer = pl_keep_other(compaction, closer);
}

void pl_compact_end(pl_compaction *compaction, pl_compact_object *object) {
    change(compaction, object->level, -object->bytes);
    if (object->total)
        compaction->totals.items[object->total - 1].held -= object->bytes;
    if (object->ended) {
        object->ended->order = compaction->order;
        object->ended->time = compaction->record->time;
    }
    remember_if_at_peak(object->level, object);
    remember_if_at_peak(object->array_level, object);
    pl_drop_object(compaction, object);
}

static pl_compact_object *make(pl_compaction *compaction, pl_map *live, uint64_t id,
                               pl_level *level, uint64_t bytes) {
    if (!level || bytes > PL_LARGEST_OBJECT)
        return NULL;
    pl_compact_object *object = pl_resize(NULL, 0, sizeof *object),
                      *former = pl_map_get_pointer(live, id);
    *object = (pl_compact_object){
        .references = 1, .bytes = bytes, .level = level, .made = pl_keep(compaction)};
    if (former)
        pl_push(&compaction->nameless, former);
    pl_map_put_pointer(live, id, object);
    change(compaction, level, bytes);
    return object;
}

static void release(pl_compaction *compaction, pl_map *live, uint64_t id) {
    pl_compact_object *object = pl_map_get_pointer(live, id);
    if (!object)
        return;
    pl_map_remove(live, id);
    end_array(compaction, object, &(pl_record){PL_MEMBERS(ARRAY_RETURN, id)});
    if (object->queue || object->array_level || object->made->order <= object->level->peak_order)
        object->ended = pl_keep(compaction);
    /* The totals already count the time that this release blocked, so do not count it twice. */
    if (object->ended && object->ended->kind == PL_RECORD_RELEASE &&
        object->ended->field_count > PL_RELEASE_WAITED)
        object->ended->fields[PL_RELEASE_WAITED] = 0;
    if (!pl_compact_lingers(compaction, object))
        pl_compact_end(compaction, object);
}

void pl_compact_place(pl_compaction *compaction, pl_compact_object *object, uint64_t space) {
    pl_level *level = pl_level_of(compaction, PL_PART_DEVICES, space);
    PL_ASSERT(object->made->field_count > PL_ALLOCATE_FLAGS);
    object->made->fields[PL_ALLOCATE_FLAGS] &= ~(uint64_t)PL_ALLOCATION_FLOATING;
    if (!level || level == object->level)
        return;
    change(compaction, object->level, -object->bytes);
    object->made->fields[PL_ALLOCATE_SPACE] = space;
    change(compaction, object->level = level, object->bytes);
}

void pl_take_block(pl_compaction *compaction, const pl_record *record) {
    uint64_t size = pl_field(record, PL_BLOCK_BYTES), weight = pl_field(record, PL_BLOCK_WEIGHT);
    pl_compact_object *block =
        size ? make(compaction, &compaction->blocks, pl_field(record, PL_BLOCK_ID),
                    pl_level_of(compaction, PL_PART_HOST, 0), weight ? weight : size)
             : NULL;
    if (!block)
        return;
    pl_total *total = pl_total_of(
        compaction, (pl_field(record, PL_BLOCK_FLAGS) & PL_BLOCK_PYTHON) + (weight != 0),
        pl_field(record, PL_BLOCK_STACK), 0);
    block->total = (uint32_t)(total - compaction->totals.items) + 1;
    total->held += block->bytes;
    total->fields[PL_TOTAL_MOST_HELD] = PL_MAX(total->fields[PL_TOTAL_MOST_HELD], total->held);
}

void pl_take_array(pl_compaction *compaction, const pl_record *record) {
    pl_compact_object *object = pl_live_object(compaction, pl_field(record, PL_ARRAY_OBJECT));
    if (!object || pl_field(record, PL_ARRAY_BYTES) > object->bytes)
        return;
    end_array(
        compaction, object,
        &(pl_record){PL_RECORD_ARRAY_RETURN, 0, record->fields, PL_ARRAY_RETURN_FIELDS, NULL, 0});
    if (!object->array_level)
        object->array_level = pl_level_of(compaction, PL_PART_ARRAYS, object->level->space);
    if (!object->array_level || !pl_field(record, PL_ARRAY_BYTES))
        return;
    object->array_stack = pl_field(record, PL_ARRAY_STACK);
    change(compaction, object->array_level, object->array_bytes = pl_field(record, PL_ARRAY_BYTES));
    pl_add_changing_fact(object, pl_keep(compaction));
}

/* A segment is tracked as an object of 0 bytes. If it is released in other pieces than it was
 * reserved in, the records do not match up, and all of them are kept. */
void pl_take_segment(pl_compaction *compaction, const pl_record *record) {
    uint64_t key = pl_hash_bytes(0, record->fields,
                                 PL_MIN(record->field_count, PL_SEGMENT_CHANGE) * sizeof(uint64_t));
    if (pl_field(record, PL_SEGMENT_CHANGE) != PL_SEGMENT_GOES)
        make(compaction, &compaction->segments, key,
             pl_level_of(compaction, PL_PART_TENSORS, pl_field(record, PL_SEGMENT_SPACE)), 0);
    else if (pl_map_get(&compaction->segments, key))
        release(compaction, &compaction->segments, key);
    else
        pl_push(&compaction->definitions, pl_keep(compaction));
}

void pl_take_aggregate(pl_compaction *compaction, const pl_record *record) {
    pl_level *level = pl_level_of(compaction, pl_field(record, PL_AGGREGATE_PART) % PL_PARTS,
                                  pl_field(record, PL_AGGREGATE_SPACE));
    if (!level || pl_field(record, PL_AGGREGATE_BYTES) > PL_LARGEST_OBJECT)
        return;
    change(compaction, level, pl_field(record, PL_AGGREGATE_BYTES) - level->aggregate);
    level->aggregate = pl_field(record, PL_AGGREGATE_BYTES);
}

void pl_take_release(pl_compaction *compaction, const pl_record *record) {
    uint64_t held_up = pl_unless_paused(compaction, pl_field(record, PL_RELEASE_WAITED));
    if (held_up) {
        uint64_t *sums = pl_total_of(compaction, 0, pl_field(record, PL_RELEASE_STACK), 0)->fields;
        sums[PL_TOTAL_WAITED] += held_up;
        sums[PL_TOTAL_HIDDEN] += held_up;
    }
    release(compaction, &compaction->objects, pl_field(record, PL_RELEASE_OBJECT));
}

void pl_take_allocation(pl_compaction *compaction, const pl_record *record) {
    make(compaction, &compaction->objects, pl_field(record, PL_ALLOCATE_OBJECT),
         pl_level_of(compaction, PL_PART_DEVICES, pl_field(record, PL_ALLOCATE_SPACE)),
         pl_field(record, PL_ALLOCATE_BYTES));
}

void pl_take_tensor(pl_compaction *compaction, const pl_record *record) {
    pl_compact_object *object =
        make(compaction, &compaction->objects, pl_field(record, PL_TENSOR_OBJECT),
             pl_level_of(compaction, PL_PART_TENSORS, pl_field(record, PL_TENSOR_SPACE)),
             pl_field(record, PL_TENSOR_BYTES));
    if (object)
        pl_compact_new_tensor(compaction, object);
}

void pl_take_tensor_release(pl_compaction *compaction, const pl_record *record) {
    release(compaction, &compaction->objects, pl_field(record, PL_TENSOR_RELEASE_OBJECT));
}

void pl_take_block_release(pl_compaction *compaction, const pl_record *record) {
    release(compaction, &compaction->blocks, pl_field(record, PL_BLOCK_RELEASE_ID));
}

void pl_take_array_return(pl_compaction *compaction, const pl_record *record) {
    pl_compact_object *object =
        pl_live_object(compaction, pl_field(record, PL_ARRAY_RETURN_OBJECT));
    if (object)
        end_array(compaction, object, record);
}
