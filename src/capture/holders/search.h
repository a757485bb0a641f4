/* One search for holders: the graph of what the program's variables lead to.
 *
 * It runs with the GIL held and the collector off, calls no Python code and takes no reference, so
 * nothing changes while it looks. It counts the references that it finds to each vertex. Where one
 * has more than that, something unseen holds it too, which is why a search may be cut short.
 *
 * variables.c finds where to start, walk.c follows references, claims.c works out who holds what,
 * paths.c names the way there, and cycles.c looks for what nothing leads to. */
#ifndef PL_CAPTURE_HOLDERS_SEARCH_H
#define PL_CAPTURE_HOLDERS_SEARCH_H

#include "capture/holders/interpreter.h"
#include "capture/recorder.h"
#include "trace/format_tensors.h"

typedef enum {
    PL_VERTEX_LEAF, /* It refers to nothing, but may be memory itself. */
    PL_VERTEX_OTHER,
    PL_VERTEX_DICT,
    PL_VERTEX_LIST,
    PL_VERTEX_TUPLE,
    PL_VERTEX_CELL,
    PL_VERTEX_FUNCTION,
    PL_VERTEX_MODULE,
    PL_VERTEX_TYPE,
    PL_VERTEX_FRAME, /* Or a generator. */
    PL_VERTEX_TRACEBACK,
    PL_VERTEX_ARRAY,
    PL_VERTEX_BYTEARRAY,
    PL_VERTEX_ADAPTED, /* From here on, the adapters' own kinds of Python object. */
    PL_VERTEX_TORCH = PL_VERTEX_ADAPTED,
    PL_VERTEX_CUPY = PL_VERTEX_TORCH + 3,
    PL_VERTEX_JAX = PL_VERTEX_CUPY + 3,
    PL_VERTEX_PYOPENCL = PL_VERTEX_JAX + 1,
    PL_VERTEX_MEMORY = 32, /* From here on, no Python object. */
    PL_VERTEX_NODE,        /* Of an autograd graph. */
    PL_VERTEX_NATIVE,      /* From here on, an adapter's own. */
} pl_vertex_kind;

typedef struct {
    const void *key;
    uint32_t expected, found; /* References. Where they are not counted, 0 are expected. */
    uint32_t first_edge, edge_count;
    uint32_t claims;    /* The latest, from 1. */
    uint32_t stamps[2]; /* The last variable that came by, directly and through a graph. */
    uint32_t object;    /* For memory, its id in the trace. */
    uint8_t kind, claim_count;
    uint8_t others; /* pl_other_holders */
    uint8_t role;   /* pl_role */
    uint8_t part;   /* For memory, its pl_held_part. */
    bool scalar, live, delicate;
} pl_vertex;

typedef struct {
    uint32_t vertex;
    unsigned flags; /* pl_variable_flags */
    bool is_cycle;
    const char *name, *file, *function;
    uint32_t first_line, id;
} pl_root;

/* That a variable leads to a vertex, and by which way. */
typedef struct {
    uint32_t vertex, variable;
    uint32_t parent, next; /* The claim one step back, and the vertex's previous one; from 1. */
    uint32_t path;         /* Its text's id, once that is known. */
    unsigned route;        /* pl_route */
} pl_claim;

typedef struct pl_holder_search pl_holder_search;

/* Lets a framework's probe lead the search through its own objects. */
typedef struct {
    uint64_t kinds; /* A bit for each kind of vertex that is its own. */
    /* The kind for a type that has a base of this name, or 0. */
    unsigned (*classify)(const char *base);
    /* Adds the edges of a vertex of one of the adapter's kinds, or of a node. */
    void (*expand)(pl_holder_search *search, uint32_t vertex);
    /* What to add to a path for the step from such a vertex, or NULL if it is Python's. */
    const char *(*label)(const pl_vertex *from, const pl_vertex *to);
    /* Whether the keys of the dictionary under this attribute read as attributes themselves. It may
     * be NULL. */
    bool (*is_transparent)(const char *attribute);
    void (*start)(pl_holder_search *search);
    void (*finish)(pl_holder_search *search); /* Once the claims are known. */
} pl_holder_adapter;

#define PL_KINDS_FROM(first, count) ((((uint64_t)1 << (count)) - 1) << (first))

/* In schedule.c. It needs the GIL, and adds each adapter only once. */
void pl_add_holder_adapter(const pl_holder_adapter *adapter);

typedef struct {
    const pl_holder_adapter *items[4];
    _Atomic size_t count;
} pl_holder_adapters;

extern pl_holder_adapters pl_adapters;

#define PL_EACH_ADAPTER(adapter)                                                                   \
    for (const pl_holder_adapter *const *adapter = pl_adapters.items;                              \
         adapter < pl_adapters.items + pl_adapters.count; adapter++)

/* NULL for a kind that is Python's own. */
static inline const pl_holder_adapter *pl_adapter_for(unsigned kind) {
    PL_EACH_ADAPTER (adapter)
        if ((*adapter)->kinds >> kind & 1)
            return *adapter;
    return NULL;
}

struct pl_holder_search {
    pl_thread *thread;
    PL_ARRAY(pl_vertex) vertices;
    pl_indexes edges, queue;
    PL_ARRAY(pl_root) variables;
    PL_ARRAY(pl_claim) claims;
    pl_map by_key, kinds, scopes;
    size_t expanded;      /* Vertices before this one have their edges. */
    size_t claimed;       /* So have the variables before this one their claims. */
    ssize_t steps_left;   /* Of the whole search. */
    size_t children_left; /* Of the vertex being expanded. */
    /* Of what has outlived a search, and so should have a holder by now. */
    uint64_t bytes_wanted[PL_HELD_PARTS], bytes_found[PL_HELD_PARTS];

    /* These outlast a search. */
    pl_map variable_ids;
    uint32_t variable_count;
};

/* Empties a map, and keeps its room for the next search. */
static inline void pl_map_clear(pl_map *map) {
    if (map->count)
        memset(map->entries, 0, map->capacity * sizeof *map->entries);
    map->count = 0;
}

/* In walk.c. The first two return PL_NONE for what is not worth a vertex. */
uint32_t pl_vertex_for(pl_holder_search *search, const void *key, unsigned kind, uint32_t expected);
uint32_t pl_python_vertex(pl_holder_search *search, pl_py_object *object);
unsigned pl_kind_of(pl_holder_search *search, pl_py_object *object);
/* Adds an edge from the vertex being expanded. `to` may be PL_NONE. */
void pl_add_edge(pl_holder_search *search, uint32_t to);
void pl_add_python_edges(pl_holder_search *search, pl_py_object *object);
void pl_walk(pl_holder_search *search);

/* In variables.c. The second does nothing for a library's module, or one that is known. */
void pl_find_variables(pl_holder_search *search);
void pl_add_globals(pl_holder_search *search, pl_py_object *globals);

/* In claims.c. The first serves the variables that have been added since it last ran. */
void pl_stake_claims(pl_holder_search *search);
/* Records the holders of some memory, unless `*known` says that they are as they were. A vertex of
 * PL_NONE stands for memory that was not found, which `others` then describes. */
void pl_record_holders(pl_holder_search *search, pl_held_part part, uint32_t object,
                       uint32_t vertex, unsigned others, uint64_t *known);

/* In paths.c. */
enum {
    PL_LONGEST_PATH = 240
};
void pl_write_path(pl_holder_search *search, uint32_t claim, char path[static PL_LONGEST_PATH]);

/* In cycles.c. Adds a variable for each cycle of garbage among the youngest objects, and returns
 * whether there was one. */
bool pl_find_cycles(pl_holder_search *search, size_t objects);

/* In blocks.c. */
uint32_t pl_block_vertex(pl_holder_search *search, const void *address);
/* Call it as a search starts. Returns the bytes of the large blocks that the last one met too. */
uint64_t pl_settle_blocks(void);
void pl_record_block_holders(pl_holder_search *search, bool is_complete);

#endif
