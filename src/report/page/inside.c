/* What deep mode saw, for the page: a heat map of each object, and the flow of data between lines.
 */
#include "answer/curves.h"
#include "base/keyed.h"
#include "model/deep.h"
#include "model/operations.h"
#include "report/page/data.h"

#include <math.h>

enum {
    MOST_MAPS = 48,
    MOST_COLUMNS = 240,
    ITEMS_PER_COLUMN = 16,
    MOST_NODES = 150,
    MOST_EDGES = 600,
};

typedef struct {
    uint32_t object;
    uint64_t bytes, launches;
} candidate;

static int largest_first(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    return a->bytes != b->bytes ? PL_ORDER(b->bytes, a->bytes) : PL_ORDER(a->object, b->object);
}

/* A column stands for `stride` launches, and has their sum. */
static void put_map(pl_page_space *space, const candidate *one, size_t most_columns) {
    const pl_heap *heap = space->of->heap;
    pl_json *json = &space->data->json;
    uint64_t stride = (one->launches + most_columns - 1) / most_columns, number = 0;
    double sums[2][PL_SLICES] = {0};
    pl_json_number(json, "kind",
                   pl_page_kind(space, one->object,
                                pl_telling_event(heap, &heap->objects.items[one->object])));
    pl_json_number(json, "bytes", one->bytes);
    pl_json_number(json, "sliceBytes", pl_inside_of(heap, one->object).slice_bytes);
    pl_json_number(json, "launches", one->launches);
    pl_json_number(json, "stride", stride);
    pl_json_bool(json, "isWhole",
                 !pl_was_within_unseen_reach(heap, &heap->objects.items[one->object]));
    PL_JSON_ARRAY (json, "columns")
        PL_EACH_ACCESS (access, heap, one->object) {
            for (size_t i = 0; i < 2 * (size_t)PL_SLICES; i++)
                sums[i / PL_SLICES][i % PL_SLICES] +=
                    access->halves[i / PL_SLICES].heat[i % PL_SLICES];
            if (!access->is_placed || (++number % stride && number < one->launches))
                continue;
            const pl_observation *seen = pl_observation_at(heap, access->observation);
            PL_PAGE_ROW(json, pl_page_text(space->data, seen->name),
                        pl_page_place(space->data, pl_user_line(seen->stack)));
            for (size_t i = 0; i < 2 * (size_t)PL_SLICES; i++)
                PL_PAGE_ROW(json, (int64_t)fmin(sums[i / PL_SLICES][i % PL_SLICES], 1e18));
            memset(sums, 0, sizeof sums);
        }
}

static uint32_t group_of(const pl_page_space *space, uint32_t object) {
    const pl_heap *heap = space->of->heap;
    return pl_describe_object(space->data->answer, heap, object, heap->objects.items[object].made)
        .group;
}

static void put_maps(pl_page_space *space) {
    const pl_heap *heap = space->of->heap;
    PL_ARRAY(candidate) chosen = {0};
    pl_map groups = {0};
    for (uint32_t i = 0; i < heap->objects.count; i++) {
        candidate one = {i, heap->objects.items[i].bytes, 0};
        uint64_t key = pl_hash(group_of(space, i), one.bytes);
        PL_EACH_ACCESS (access, heap, i)
            one.launches += access->is_placed;
        if (one.launches && heap->objects.items[i].space == space->of->index &&
            pl_map_add(&groups, key))
            pl_push(&chosen, one);
    }
    pl_sort(&chosen, largest_first);
    chosen.count = PL_MIN(chosen.count, MOST_MAPS);
    PL_JSON_OBJECTS (&space->data->json, "maps", one, &chosen)
        put_map(space, one,
                PL_MIN(space->budget / ITEMS_PER_COLUMN / chosen.count + 1, MOST_COLUMNS));
    pl_array_free(&chosen);
    pl_map_free(&groups);
}

/* Data goes from the line that wrote an object last to each that reads it, or else nowhere. */
typedef struct {
    uint32_t from, to; /* Events that stand for their nodes. The second may be PL_NONE. */
    uint32_t object;
    uint64_t count;
} edge;

typedef struct {
    pl_page_space *space;
    PL_ARRAY(edge) edges;
    pl_indexes nodes;
    pl_map node_numbers, edge_numbers;
} graph;

static uint64_t node_key(const pl_heap *heap, uint32_t event) {
    return event == PL_NONE
               ? 0
               : pl_hash(heap->events.items[event].site, (uintptr_t)pl_detail_of(heap, event).name);
}

static void add_edge(graph *all, uint32_t from, uint32_t to, uint32_t object) {
    const pl_heap *heap = all->space->of->heap;
    uint64_t key =
        pl_hash(pl_hash(node_key(heap, from), node_key(heap, to)), group_of(all->space, object));
    pl_item_for(&all->edges, &all->edge_numbers, key, (edge){from, to, object, 0})->count++;
}

static void follow(graph *all, uint32_t index) {
    const pl_heap *heap = all->space->of->heap;
    uint32_t writer = PL_NONE;
    bool was_read = false;
    PL_EACH_USE (use, heap, &heap->objects.items[index]) {
        if (!use->mode || !pl_is_operation(&heap->events.items[use->event]) || use->event == writer)
            continue;
        /* A write that another follows unread may still have its own bytes read later. */
        if (writer != PL_NONE && (use->mode & PL_USE_READ || !was_read))
            add_edge(all, writer, use->event, index);
        was_read = !(use->mode & PL_USE_WRITE);
        writer = was_read ? writer : use->event;
    }
    if (writer != PL_NONE && !was_read)
        add_edge(all, writer, PL_NONE, index);
}

static int64_t number_of(graph *all, uint32_t event) {
    uint64_t key = node_key(all->space->of->heap, event);
    const uint32_t *node =
        event == PL_NONE ? NULL : pl_item_for(&all->nodes, &all->node_numbers, key, event);
    return node ? node - all->nodes.items : -1;
}

static void put_graph(pl_page_space *space) {
    const pl_heap *heap = space->of->heap;
    pl_json *json = &space->data->json;
    graph all = {.space = space};
    size_t shown = 0;
    for (uint32_t i = 0; i < heap->objects.count; i++)
        if (heap->objects.items[i].space == space->of->index &&
            heap->objects.items[i].bytes >= heap->spaces.items[space->of->index].peak_bytes / 200)
            follow(&all, i);
    PL_JSON_ARRAY (json, "edges")
        for (; shown < PL_MIN(all.edges.count, MOST_EDGES) && all.nodes.count < MOST_NODES;
             shown++) {
            const edge *one = &all.edges.items[shown];
            int64_t from = number_of(&all, one->from), to = number_of(&all, one->to);
            const pl_advice *needless =
                pl_needless_write(space->data->answer, space->of, one->from, one->object);
            PL_PAGE_ROW(json, from, to, pl_page_kind(space, one->object, one->from),
                        (int64_t)heap->objects.items[one->object].bytes, (int64_t)one->count,
                        needless ? (int64_t)needless->number : -1);
        }
    pl_json_number(json, "edgesLeftOut", all.edges.count - shown);
    PL_JSON_LIST (json, "nodes", event, &all.nodes)
        PL_PAGE_ROW(json, *event, pl_page_text(space->data, pl_detail_of(heap, *event).name),
                    pl_page_stack(space->data, pl_stack_of(heap, *event)));
    pl_array_free(&all.edges);
    pl_array_free(&all.nodes);
    pl_map_free(&all.node_numbers);
    pl_map_free(&all.edge_numbers);
}

void pl_page_inside(pl_page_space *space) {
    if (!space->of->heap->deep)
        return;
    pl_json_open(&space->data->json, "inside", '{');
    put_maps(space);
    put_graph(space);
    pl_json_close(&space->data->json, '}');
}
