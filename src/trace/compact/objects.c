/* An object that ends is forgotten, unless it was alive at its space's highest peak so far. */
#include "trace/compact/state.h"

#include "model/process.h"

enum {
    MOST_LEVELS = 1024
};

/* Returns NULL for a space too many. */
pl_level *pl_level_of(pl_thinner *thinner, pl_part part, uint64_t space) {
    pl_level *level = pl_map_get_pointer(&thinner->levels_by_space, space * PL_PARTS + part);
    if (level || thinner->levels.count == MOST_LEVELS)
        return level;
    level = pl_allocate(sizeof *level);
    level->part = part;
    level->space = space;
    level->index = thinner->levels.count;
    level->first_time = thinner->record->time;
    level->first_order = thinner->order;
    pl_push(&thinner->levels, level);
    pl_map_put_pointer(&thinner->levels_by_space, space * PL_PARTS + part, level);
    return level;
}

/* What ends just as a stretch begins is not in it, or each thinning would smear the curve further.
 */
void pl_move_curve(const pl_thinner *thinner, pl_curve *curve, uint64_t time, uint64_t change) {
    uint64_t since = time - thinner->origin;
    size_t point = PL_MIN(since >> thinner->shift, PL_CURVE_POINTS - 1);
    for (; curve->count <= point; curve->count++)
        curve->highs[curve->count] = curve->count << thinner->shift == since ? 0 : curve->bytes;
    curve->bytes += change;
    curve->highs[point] = PL_MAX(curve->highs[point], curve->bytes);
}

void pl_widen_curves(pl_thinner *thinner) {
    PL_EACH (level, &thinner->levels) {
        pl_curve *curve = &(*level)->curve;
        for (size_t i = 0; i < curve->count; i += 2)
            curve->highs[i / 2] =
                PL_MAX(curve->highs[i], i + 1 < curve->count ? curve->highs[i + 1] : 0);
        curve->count = (curve->count + 1) / 2;
    }
    thinner->shift++;
}

void pl_drop_object(pl_thinner *thinner, pl_thin_object *object) {
    if (--object->references)
        return;
    if (object->total && !(pl_kept_field(object->made, 3) & PL_BLOCK_REMAINDER)) {
        uint64_t *sums = thinner->totals.items[object->total - 1].fields;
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

static void change(pl_thinner *thinner, pl_level *level, uint64_t bytes) {
    pl_move_curve(thinner, &level->curve, thinner->record->time, bytes);
    level->high = PL_MAX(level->high, level->curve.bytes);
    if (level->curve.bytes <= level->peak || thinner->how->cause == PL_FOR_RANGE)
        return;
    level->peak = level->curve.bytes;
    level->peak_order = thinner->order;
    PL_EACH (object, &level->gone)
        pl_drop_object(thinner, *object);
    level->gone.count = 0;
}

static void remember_if_at_peak(pl_level *level, pl_thin_object *object) {
    if (level && object->made->order <= level->peak_order) {
        object->references++;
        pl_push(&level->gone, object);
    }
}

static void end_array(pl_thinner *thinner, pl_thin_object *object, const pl_record *closer) {
    if (!object->array_bytes)
        return;
    change(thinner, object->array_level, -object->array_bytes);
    object->array_bytes = 0;
    PL_EACH (fact, &object->facts)
        if ((*fact)->kind == PL_RECORD_ARRAY && !(*fact)->closer)
            (*fact)->closer = pl_keep_other(thinner, closer);
}

void pl_thin_end(pl_thinner *thinner, pl_thin_object *object) {
    change(thinner, object->level, -object->bytes);
    if (object->total)
        thinner->totals.items[object->total - 1].held -= object->bytes;
    if (object->ended) {
        object->ended->order = thinner->order;
        object->ended->time = thinner->record->time;
    }
    remember_if_at_peak(object->level, object);
    remember_if_at_peak(object->array_level, object);
    pl_drop_object(thinner, object);
}

static pl_thin_object *make(pl_thinner *thinner, pl_map *live, uint64_t id, pl_level *level,
                            uint64_t bytes) {
    if (!level || bytes > PL_LARGEST_OBJECT)
        return NULL;
    pl_thin_object *object = pl_resize(NULL, 0, sizeof *object),
                   *former = pl_map_get_pointer(live, id);
    *object =
        (pl_thin_object){.references = 1, .bytes = bytes, .level = level, .made = pl_keep(thinner)};
    if (former)
        pl_push(&thinner->nameless, former);
    pl_map_put_pointer(live, id, object);
    change(thinner, level, bytes);
    return object;
}

static void release(pl_thinner *thinner, pl_map *live, uint64_t id) {
    pl_thin_object *object = pl_map_get_pointer(live, id);
    if (!object)
        return;
    pl_map_remove(live, id);
    end_array(thinner, object,
              &(pl_record){(pl_record_kind)PL_RECORD_ARRAY_RETURN, 0, PL_FIELDS(id), NULL, 0});
    if (object->queue || object->array_level || object->made->order <= object->level->peak_order)
        object->ended = pl_keep(thinner);
    /* The totals have the time for which the call held the host up. */
    if (object->ended && object->ended->kind == PL_RECORD_RELEASE && object->ended->field_count > 2)
        object->ended->fields[2] = 0;
    if (!pl_thin_lingers(thinner, object))
        pl_thin_end(thinner, object);
}

void pl_thin_place(pl_thinner *thinner, pl_thin_object *object, uint64_t space) {
    pl_level *level = pl_level_of(thinner, PL_PART_DEVICES, space);
    object->made->fields[4] &= ~(uint64_t)PL_ALLOCATION_FLOATING;
    if (!level || level == object->level)
        return;
    change(thinner, object->level, -object->bytes);
    object->made->fields[1] = space;
    change(thinner, object->level = level, object->bytes);
}

static void make_block(pl_thinner *thinner, const pl_record *record) {
    uint64_t size = pl_field(record, 2), weight = pl_field(record, 4);
    pl_thin_object *block =
        size ? make(thinner, &thinner->blocks, pl_field(record, 0),
                    pl_level_of(thinner, PL_PART_HOST, 0), weight ? weight : size)
             : NULL;
    if (!block)
        return;
    pl_total *total = pl_total_of(thinner, (pl_field(record, 3) & PL_BLOCK_PYTHON) + (weight != 0),
                                  pl_field(record, 1), 0);
    block->total = (uint32_t)(total - thinner->totals.items) + 1;
    total->held += block->bytes;
    total->fields[PL_TOTAL_MOST_HELD] = PL_MAX(total->fields[PL_TOTAL_MOST_HELD], total->held);
}

static void make_array(pl_thinner *thinner, const pl_record *record) {
    pl_thin_object *object = pl_map_get_pointer(&thinner->objects, pl_field(record, 0));
    if (!object || pl_field(record, 2) > object->bytes)
        return;
    end_array(thinner, object,
              &(pl_record){(pl_record_kind)PL_RECORD_ARRAY_RETURN, 0, record->fields, 2, NULL, 0});
    if (!object->array_level)
        object->array_level = pl_level_of(thinner, PL_PART_ARRAYS, object->level->space);
    if (!object->array_level || !pl_field(record, 2))
        return;
    object->array_stack = pl_field(record, 1);
    change(thinner, object->array_level, object->array_bytes = pl_field(record, 2));
    pl_add_fact(object, pl_keep(thinner));
}

/* A segment counts as an object without bytes. One that goes in other pieces than it came in stays.
 */
static void take_segment(pl_thinner *thinner, const pl_record *record) {
    uint64_t key =
        pl_hash_bytes(0, record->fields, PL_MIN(record->field_count, 3) * sizeof(uint64_t));
    if (pl_field(record, 3) != PL_SEGMENT_GOES)
        make(thinner, &thinner->segments, key,
             pl_level_of(thinner, PL_PART_TENSORS, pl_field(record, 0)), 0);
    else if (pl_map_get(&thinner->segments, key))
        release(thinner, &thinner->segments, key);
    else
        pl_push(&thinner->definitions, pl_keep(thinner));
}

static void take_filler(pl_thinner *thinner, const pl_record *record) {
    pl_level *level = pl_level_of(thinner, pl_field(record, 0) % PL_PARTS, pl_field(record, 1));
    if (!level || pl_field(record, 2) > PL_LARGEST_OBJECT)
        return;
    change(thinner, level, pl_field(record, 2) - level->filler);
    level->filler = pl_field(record, 2);
}

static void take_release(pl_thinner *thinner, const pl_record *record) {
    uint64_t held_up = pl_unless_paused(thinner, pl_field(record, 2));
    if (held_up) {
        uint64_t *sums = pl_total_of(thinner, 0, pl_field(record, 1), 0)->fields;
        sums[PL_TOTAL_WAITED] += held_up;
        sums[PL_TOTAL_HIDDEN] += held_up;
    }
    release(thinner, &thinner->objects, pl_field(record, 0));
}

void pl_thin_object_record(pl_thinner *thinner) {
    const pl_record *record = thinner->record;
    uint64_t id = pl_field(record, 0);
    pl_thin_object *object;
    switch ((unsigned)record->kind) {
    case PL_RECORD_ALLOCATE:
        make(thinner, &thinner->objects, id,
             pl_level_of(thinner, PL_PART_DEVICES, pl_field(record, 1)), pl_field(record, 3));
        break;
    case PL_RECORD_TENSOR:
        object =
            make(thinner, &thinner->objects, id,
                 pl_level_of(thinner, PL_PART_TENSORS, pl_field(record, 1)), pl_field(record, 3));
        if (object)
            pl_thin_new_tensor(thinner, object);
        break;
    case PL_RECORD_RELEASE:
        take_release(thinner, record);
        break;
    case PL_RECORD_TENSOR_RELEASE:
        release(thinner, &thinner->objects, id);
        break;
    case PL_RECORD_BLOCK:
        make_block(thinner, record);
        break;
    case PL_RECORD_BLOCK_RELEASE:
        release(thinner, &thinner->blocks, id);
        break;
    case PL_RECORD_ARRAY:
        make_array(thinner, record);
        break;
    case PL_RECORD_ARRAY_RETURN:
        if ((object = pl_map_get_pointer(&thinner->objects, id)))
            end_array(thinner, object, record);
        break;
    case PL_RECORD_SEGMENT:
        take_segment(thinner, record);
        break;
    default:
        take_filler(thinner, record);
        break;
    }
}
