/* The records of what deep mode saw. Each heap takes those about its own objects. */
#include "load/records/loader.h"
#include "symbols/kernels.h"

enum {
    WIDEST_SHIFT = 40,
    LONGEST_SEARCH = 4096,
};

static pl_deep *deep_of(pl_heap *heap) {
    if (!heap->deep)
        heap->deep = pl_allocate(sizeof *heap->deep);
    return heap->deep;
}

pl_inside *pl_make_inside(pl_heap *heap, uint32_t object) {
    pl_deep *deep = deep_of(heap);
    while (deep->insides.count <= object)
        pl_push(&deep->insides, (pl_inside){0});
    return &deep->insides.items[object];
}

static void load_observation(pl_heap_loader *loader, const pl_record *record) {
    pl_heap *heap = loader->heap;
    pl_loader *base = loader->base;
    uint32_t event = heap->kind != PL_HEAP_TENSOR
                         ? pl_look_up(&loader->commands, pl_field(record, PL_OBSERVATION_COMMAND))
                         : (uint32_t)heap->events.count;
    pl_map_remove(&loader->observations, base->thread);
    if (event == PL_NONE || !heap->events.count)
        return;
    const char *name = pl_text_field(&base->texts, record, PL_OBSERVATION_NAME);
    pl_observation seen = {pl_stack_field(base, record, PL_OBSERVATION_STACK),
                           name ? pl_kernel_name(base->texts.arena, name) : NULL, event,
                           (uint8_t)pl_field(record, PL_OBSERVATION_KIND),
                           (uint8_t)pl_field(record, PL_OBSERVATION_FLAGS)};
    pl_deep *deep = deep_of(heap);
    deep->launch_count += seen.kind == PL_LAUNCH;
    if (seen.flags & PL_OBSERVATION_SKIPPED)
        pl_push(&deep->skipped, event);
    pl_push(&deep->observations, seen);
    pl_map_put(&loader->observations, base->thread, deep->observations.count);
}

/* Loads an access's reads or writes. Returns false if the runs overlap or exceed
 * PL_MOST_BUCKETS. */
static bool load_half(pl_deep *deep, pl_access *access, int half, const pl_record *record,
                      size_t *at) {
    if (!(access->halves[half].count = pl_field(record, (*at)++)))
        return true;
    access->mode |= half == PL_READ_HALF ? PL_USE_READ : PL_USE_WRITE;
    for (size_t i = 0; i < PL_SLICES; i++)
        access->halves[half].heat[i] = (float)pl_field(record, (*at)++);
    access->halves[half].first_run = (uint32_t)deep->runs.count;
    for (uint64_t left = pl_field(record, (*at)++), end = 0; left;
         left--, *at += PL_BUCKET_RUN_FIELDS) {
        uint64_t position = pl_field(record, *at + PL_BUCKET_RUN_GAP),
                 length = pl_field(record, *at + PL_BUCKET_RUN_LENGTH),
                 repeats = pl_field(record, *at + PL_BUCKET_RUN_REPEATS),
                 stride = pl_field(record, *at + PL_BUCKET_RUN_STRIDE);
        if (PL_MAX(PL_MAX(position, length), PL_MAX(repeats, stride)) > PL_MOST_BUCKETS ||
            !length || !repeats || (repeats > 1 && stride < length))
            return false;
        pl_push(&deep->runs, (pl_bucket_run){(uint32_t)(end + position), (uint32_t)length,
                                             (uint32_t)repeats, (uint32_t)stride});
        access->halves[half].run_count++;
        end += position + (repeats - 1) * stride + length;
        if (end > PL_MOST_BUCKETS)
            return false;
    }
    return true;
}

static void load_access(pl_heap_loader *loader, const pl_record *record, uint32_t observation,
                        uint32_t object) {
    pl_deep *deep = loader->heap->deep;
    pl_inside *inside = pl_make_inside(loader->heap, object);
    const pl_access *first = pl_access_at(loader->heap, inside->first_access);
    const char *type = pl_text_field(&loader->base->texts, record, PL_ACCESS_TYPE);
    uint64_t shift = pl_field(record, PL_ACCESS_SHIFT) - 1;
    size_t at = PL_ACCESS_FIELDS;
    pl_access access = {observation, object, .shift = (uint8_t)shift, .is_placed = true};
    if (shift > WIDEST_SHIFT || (first && first->is_placed && first->shift != shift) ||
        !load_half(deep, &access, PL_READ_HALF, record, &at) ||
        !load_half(deep, &access, PL_WRITE_HALF, record, &at))
        access = (pl_access){observation, object,
                             .mode = shift > WIDEST_SHIFT
                                         ? pl_field(record, PL_ACCESS_SLICE_BYTES_OR_MODE) & 3
                                         : PL_USE_READ | PL_USE_WRITE};
    if (access.is_placed)
        inside->slice_bytes =
            PL_MIN(pl_field(record, PL_ACCESS_SLICE_BYTES_OR_MODE), PL_LARGEST_OBJECT);
    pl_push(&deep->accesses, access);
    *(inside->last_access ? &deep->accesses.items[inside->last_access - 1].next
                          : &inside->first_access) = (uint32_t)deep->accesses.count;
    inside->last_access = (uint32_t)deep->accesses.count;
    inside->type = type && (!first || inside->type == type) ? type
                   : first && (type || inside->type)        ? ""
                                                            : NULL;
}

static void load_values(pl_heap_loader *loader, const pl_record *record, uint32_t observation,
                        uint32_t object) {
    pl_deep *deep = loader->heap->deep;
    pl_inside *inside = pl_make_inside(loader->heap, object);
    pl_push(&deep->values,
            (pl_values){observation, object, .traits = (uint32_t)pl_field(record, PL_VALUES_TRAITS),
                        .hash = pl_field(record, PL_VALUES_HASH),
                        .distinct = {(uint8_t)pl_field(record, PL_VALUES_DISTINCT_2),
                                     (uint8_t)pl_field(record, PL_VALUES_DISTINCT_4),
                                     (uint8_t)pl_field(record, PL_VALUES_DISTINCT_8)}});
    for (unsigned kind = 0; kind < PL_NUMBER_KINDS; kind++) {
        size_t at = PL_VALUES_FIELDS + kind * PL_EXTREMES_FIELDS;
        uint64_t zigzag = pl_field(record, at + PL_EXTREMES_LEAST),
                 least = zigzag >> 1 ^ -(zigzag & 1);
        pl_last(&deep->values)->ranges[kind] = (pl_value_range){
            (int64_t)least, (int64_t)(least + pl_field(record, at + PL_EXTREMES_SPAN))};
    }
    *(inside->last_values ? &deep->values.items[inside->last_values - 1].next
                          : &inside->first_values) = (uint32_t)deep->values.count;
    inside->last_values = (uint32_t)deep->values.count;
}

void pl_load_deep_record(pl_heap_loader *loader, const pl_record *record) {
    pl_record_kind kind = record->kind;
    if (kind == PL_RECORD_OBSERVATION)
        load_observation(loader, record);
    if ((kind != PL_RECORD_ACCESS && kind != PL_RECORD_VALUES) ||
        pl_field(record, PL_ACCESS_IS_TENSOR) != (loader->heap->kind == PL_HEAP_TENSOR))
        return;
    uint64_t number = pl_map_get(&loader->observations, loader->base->thread);
    uint32_t object = pl_look_up(&loader->objects, pl_field(record, PL_ACCESS_OBJECT));
    if (number && object != PL_NONE)
        (kind == PL_RECORD_ACCESS ? load_access : load_values)(loader, record, (uint32_t)number - 1,
                                                               object);
}

/* An operator is recorded when it ends. So for a kernel within an operator, take the next operator
 * event. For anything else, such as the values that an operator wrote, take the previous one. */
static uint32_t operator_of(const pl_heap *heap, const pl_observation *seen) {
    bool is_ahead = seen->flags & PL_OBSERVATION_WITHIN;
    for (uint32_t i = 0, at = seen->event - !is_ahead;
         i < LONGEST_SEARCH && at < heap->events.count; i++, at += is_ahead ? 1 : -1U)
        if (heap->events.items[at].kind == PL_EVENT_OPERATOR)
            return at;
    return PL_NONE;
}

void pl_place_tensor_observations(pl_heap *heap) {
    if (heap->deep)
        PL_EACH (seen, &heap->deep->observations)
            seen->event = operator_of(heap, seen);
}
