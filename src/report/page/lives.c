/* What is alive at each moment that the page keeps. A *life* is some objects of one *kind*, from
 * one moment to another. An object whose holder changes goes on as another kind. */
#include "base/keyed.h"
#include "report/page/data.h"

typedef struct {
    uint32_t place, stack, words, holder, flags;
} kind;

enum {
    IS_INFERRED = 1,
    IS_SAMPLED = 2,
    FEWEST_MOMENTS = 16,
};

typedef struct {
    uint32_t kind, first, end;
    uint64_t bytes, count;
} life;

typedef struct {
    pl_page_space *space;
    PL_ARRAY(life) lives;
    pl_map numbers;
    uint32_t object;
    life open; /* The object's latest. */
} census;

uint32_t pl_page_kind(pl_page_space *space, uint32_t index, uint32_t event) {
    pl_page_data *data = space->data;
    const pl_heap *heap = space->of->heap;
    const pl_object *object = &heap->objects.items[index];
    pl_description is = pl_describe_object(data->answer, heap, index, event);
    const char *holder = object->released <= event          ? "its pending commands"
                         : object->escape == PL_ESCAPE_POOL ? "a pool"
                                                            : is.held_by;
    unsigned flags =
        (holder == is.held_by && is.is_inferred) * IS_INFERRED | object->sampled * IS_SAMPLED;
    uint64_t key = pl_hash(pl_hash(is.stack->key, is.group),
                           pl_hash((uintptr_t)holder, flags * PL_ROLES + is.role));
    key = pl_hash(key, pl_hash((uintptr_t)is.spec, (uintptr_t)is.label));
    uint32_t number = (uint32_t)pl_map_get(&space->kinds.numbers, key);
    if (number)
        return number - 1;
    kind *added = pl_arena_new(&data->arena, kind, 1);
    *added = (kind){pl_page_place(data, is.made_at), pl_page_stack(data, is.stack),
                    pl_page_text(data, pl_description_words(&data->arena, &is)),
                    pl_page_text(data, holder), flags};
    return pl_page_number(&space->kinds, key, added) - 1;
}

void pl_page_kinds(pl_page_space *space) {
    pl_json *json = &space->data->json;
    PL_JSON_LIST (json, "kinds", item, &space->kinds.all) {
        const kind *one = *item;
        PL_PAGE_ROW(json, one->place, one->stack, one->words, one->holder, one->flags);
    }
}

static uint32_t kind_at(const census *state, uint32_t moment) {
    return pl_page_kind(state->space, state->object, state->space->moments.items[moment]);
}

static void close_life(census *state, uint32_t end) {
    const pl_object *object = &state->space->of->heap->objects.items[state->object];
    uint64_t key = pl_hash(pl_hash(state->open.kind, state->open.first), end);
    life *same = pl_item_for(&state->lives, &state->numbers, key,
                             (life){state->open.kind, state->open.first, end, 0, 0});
    same->bytes += object->bytes;
    same->count += object->blocks;
}

/* Finds, by halving, each change of kind after one moment and up to another. */
static void follow(census *state, uint32_t from, uint32_t to) {
    uint32_t last = kind_at(state, to);
    while (state->open.kind != last) {
        uint32_t changed = to, now = last;
        while (from + 1 < changed) {
            uint32_t middle = from + (changed - from) / 2, there = kind_at(state, middle);
            if (there == state->open.kind) {
                from = middle;
            } else {
                changed = middle;
                now = there;
            }
        }
        close_life(state, changed);
        state->open = (life){.kind = now, .first = changed};
        from = changed;
    }
}

static uint32_t moment_from(const pl_page_space *space, uint32_t event) {
    return (uint32_t)pl_count_below(space->moments.items, space->moments.count, event);
}

/* Halving would miss a holder that comes and goes, so the peak is looked at for itself. */
static void add_object(census *state, uint32_t peak) {
    const pl_object *object = &state->space->of->heap->objects.items[state->object];
    uint32_t first = moment_from(state->space, object->made),
             end = moment_from(state->space, object->ended);
    if (first >= end)
        return;
    state->open = (life){.kind = kind_at(state, first), .first = first};
    const uint32_t stops[] = {peak, end - 1};
    for (size_t i = 0; i < PL_COUNT(stops); i++) {
        if (first < stops[i] && stops[i] < end) {
            follow(state, first, stops[i]);
            first = stops[i];
        }
    }
    close_life(state, end);
}

static bool take_census(census *state, size_t most) {
    pl_page_space *space = state->space;
    const pl_heap *heap = space->of->heap;
    uint32_t peak = moment_from(space, heap->spaces.items[space->of->index].peak_event);
    state->lives.count = 0;
    pl_map_free(&state->numbers);
    pl_page_table_free(&space->kinds);
    for (state->object = 0; state->object < heap->objects.count && state->lives.count <= most;
         state->object++)
        if (heap->objects.items[state->object].space == space->of->index)
            add_object(state, peak);
    return state->lives.count <= most;
}

static int earliest_first(const void *left, const void *right) {
    const life *a = left, *b = right;
    return a->first != b->first ? PL_ORDER(a->first, b->first) : PL_ORDER(a->kind, b->kind);
}

void pl_page_lives(pl_page_space *space) {
    pl_json *json = &space->data->json;
    census state = {.space = space};
    size_t most = PL_MIN(space->budget, space->of->heap->events.count);
    do {
        pl_page_choose_moments(space, most);
        most /= 3;
    } while (!take_census(&state, most < FEWEST_MOMENTS ? SIZE_MAX : 2 * space->budget));
    pl_sort(&state.lives, earliest_first);
    int64_t previous = 0;
    PL_JSON_LIST (json, "lives", one, &state.lives) {
        PL_PAGE_ROW(json, one->first - previous, one->end - one->first, one->kind,
                    (int64_t)one->bytes, (int64_t)one->count);
        previous = one->first;
    }
    pl_array_free(&state.lives);
    pl_map_free(&state.numbers);
}
