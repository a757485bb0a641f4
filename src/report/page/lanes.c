/* The page's lanes: a space's large objects, each with its uses. */
#include "report/page/data.h"

enum {
    LARGE_SHARE = 2000, /* Of the peak. */
    FEWEST_LANES = 100,
    ITEMS_PER_LANE = 30,
};

/* How much of an object's use is known. */
typedef enum {
    NONE_KNOWN,
    PAST_KNOWN,
    ALL_KNOWN,
} knowledge;

typedef struct {
    uint32_t object;
    bool is_at_peak;
    uint64_t bytes, uses;
} lane;

typedef PL_ARRAY(lane) lanes;

static int weightiest_first(const void *left, const void *right) {
    const lane *a = left, *b = right;
    if (a->is_at_peak != b->is_at_peak)
        return PL_ORDER(b->is_at_peak, a->is_at_peak);
    return a->bytes != b->bytes ? PL_ORDER(b->bytes, a->bytes) : PL_ORDER(a->object, b->object);
}

static size_t choose(lanes *chosen, const pl_page_space *state) {
    const pl_heap *heap = state->of->heap;
    const pl_space *space = &heap->spaces.items[state->of->index];
    for (uint32_t i = 0; i < heap->objects.count; i++) {
        const pl_object *object = &heap->objects.items[i];
        bool is_large =
            object->bytes >= space->peak_bytes / LARGE_SHARE || heap->objects.count <= FEWEST_LANES;
        if (object->space == state->of->index && !object->sampled && is_large)
            pl_push(chosen, (lane){i, pl_is_alive(object, space->peak_event), object->bytes, 0});
    }
    size_t large = chosen->count;
    pl_sort(chosen, weightiest_first);
    chosen->count = PL_MIN(large, PL_MAX(state->budget / ITEMS_PER_LANE, FEWEST_LANES));
    PL_EACH (one, chosen)
        PL_EACH_USE (use, heap, &heap->objects.items[one->object])
            one->uses += use->mode != 0;
    return large;
}

/* The most ticks that a lane may have, for all to fit the budget. */
static uint64_t most_ticks(const lanes *chosen, size_t budget) {
    for (uint64_t most = budget;; most /= 2) {
        uint64_t total = 0;
        PL_EACH (one, chosen)
            total += PL_MIN(one->uses, most);
        if (total <= budget || most < 4)
            return PL_MAX(most, 2);
    }
}

static knowledge knowledge_of(const pl_heap *heap, const pl_object *object) {
    if (object->escape || object->shared || heap->limits & PL_USES_MAY_BE_MISSING)
        return NONE_KNOWN;
    return object->unknown_future ? PAST_KNOWN : ALL_KNOWN;
}

static int64_t or_minus_one(uint32_t event) {
    return event == PL_NONE ? -1 : (int64_t)event;
}

static void put_lane(pl_page_space *space, const lane *one, uint64_t most) {
    pl_json *json = &space->data->json;
    const pl_heap *heap = space->of->heap;
    const pl_object *object = &heap->objects.items[one->object];
    pl_json_open(json, NULL, '[');
    PL_PAGE_ROW(json, pl_page_kind(space, one->object, pl_telling_event(heap, object)),
                (int64_t)object->bytes, object->made, or_minus_one(object->ended),
                or_minus_one(object->first_use), or_minus_one(object->last_use),
                knowledge_of(heap, object), (int64_t)one->uses);
    uint64_t number = 0, stride = (one->uses + most - 1) / most;
    int64_t previous = object->made;
    PL_EACH_USE (use, heap, object) {
        if (!use->mode || (number++ % stride && number != one->uses))
            continue;
        bool only_reads = (use->mode & (PL_USE_READ | PL_USE_WRITE)) == PL_USE_READ;
        PL_PAGE_ROW(json, (use->event - previous) * 2 + only_reads);
        previous = use->event;
    }
    pl_json_close(json, ']');
}

void pl_page_lanes(pl_page_space *space) {
    pl_json *json = &space->data->json;
    lanes chosen = {0};
    pl_json_number(json, "largeCount", choose(&chosen, space));
    uint64_t most = most_ticks(&chosen, space->budget);
    PL_JSON_LIST (json, "lanes", one, &chosen)
        put_lane(space, one, most);
    pl_array_free(&chosen);
}
