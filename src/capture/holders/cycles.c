/* Finds reference cycles that wait for the garbage collector. It walks the collector's own lists,
 * youngest first, and reasons as the collector does: if all references to a set of objects come
 * from within that set, nothing else can reach them. That is true even for a part of the lists. */
#include "capture/holders/search.h"

enum {
    GENERATIONS = 3,
    STEPS_PER_OBJECT = 6,
    LINK_FLAGS = 3,
};

/* PyGC_Head, which lies just before its object, and gc_generation, which starts with a
 * PyGC_Head. */
typedef struct {
    uintptr_t next, previous;
} gc_link;

typedef struct {
    gc_link head;
    int threshold, count;
} generation;

static const gc_link *previous_link(const gc_link *of) {
    return (const gc_link *)(of->previous & ~(uintptr_t)LINK_FLAGS);
}

/* A new container is appended to the youngest generation, so its `next` link is that list's
 * head. */
static const generation *find_generations(void) {
    pl_py_object *newest = pl_py.PyList_New(0);
    if (!newest) {
        pl_py.PyErr_Clear();
        return NULL;
    }
    const gc_link *own = (const gc_link *)newest - 1;
    const generation *first = (const generation *)(own->next & ~(uintptr_t)LINK_FLAGS);
    bool is_head = first && previous_link(&first->head) == own;
    pl_py.Py_DecRef(newest);
    return is_head ? first : NULL;
}

static void add_young_objects(pl_holder_search *search, const generation *generations,
                              size_t left) {
    for (const generation *one = generations; one < generations + GENERATIONS; one++) {
        for (const gc_link *at = previous_link(&one->head); at && at != &one->head && left;
             at = previous_link(at), left--) {
            pl_py_object *object = (pl_py_object *)(at + 1);
            /* Skip objects that are being deallocated: they are not safe to look into. */
            if (pl_py_references(object) && pl_kind_of(search, object) != PL_VERTEX_MODULE)
                pl_python_vertex(search, object);
        }
    }
}

static void mark_live(pl_holder_search *search, uint32_t index) {
    if (!search->vertices.items[index].live) {
        search->vertices.items[index].live = true;
        pl_push(&search->queue, index);
    }
}

static void spread_life(pl_holder_search *search) {
    while (search->queue.count) {
        pl_vertex vertex = search->vertices.items[search->queue.items[--search->queue.count]];
        for (uint32_t i = 0; i < vertex.edge_count; i++)
            mark_live(search, search->edges.items[vertex.first_edge + i]);
    }
}

static void name_garbage(pl_holder_search *search, size_t first, bool instances_only) {
    for (size_t i = first; i < search->vertices.count; i++) {
        const pl_vertex *vertex = &search->vertices.items[i];
        if (vertex->live || vertex->kind >= PL_VERTEX_MEMORY ||
            (instances_only && vertex->kind != PL_VERTEX_OTHER))
            continue;
        pl_push(&search->variables, (pl_root){.vertex = (uint32_t)i,
                                              .flags = PL_VARIABLE_INSTALLED,
                                              .is_cycle = true,
                                              .name = pl_py_type_name(vertex->key),
                                              .file = "",
                                              .function = ""});
        mark_live(search, (uint32_t)i);
        spread_life(search);
    }
}

/* A vertex with no incoming edge is in no cycle, even if an adapter accounted for its
 * references. */
static void mark_unreached(pl_holder_search *search) {
    bool *is_reached = pl_allocate(search->vertices.count + 1);
    PL_EACH (to, &search->edges)
        if (is_reached)
            is_reached[*to] = true;
    for (uint32_t i = 0; i < search->vertices.count; i++)
        if (!is_reached || !is_reached[i])
            mark_live(search, i);
    pl_free(is_reached, search->vertices.count + 1);
}

bool pl_find_cycles(pl_holder_search *search, size_t objects) {
    const generation *generations = find_generations();
    size_t first = search->vertices.count;
    if (!generations || search->expanded < first)
        return false;
    add_young_objects(search, generations, objects);
    search->steps_left = (ssize_t)objects * STEPS_PER_OBJECT;
    pl_walk(search);
    size_t variables = search->variables.count;
    PL_EACH (variable, &search->variables)
        mark_live(search, variable->vertex);
    for (uint32_t i = 0; i < search->vertices.count; i++)
        if (search->vertices.items[i].expected > search->vertices.items[i].found)
            mark_live(search, i);
    mark_unreached(search);
    spread_life(search);
    /* Name cycles after class instances first, since a class's name says more than `dict` does. */
    name_garbage(search, first, true);
    name_garbage(search, first, false);
    return search->variables.count > variables;
}
