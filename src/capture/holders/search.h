/* One search for holders: the graph of everything that the program's variables refer to.
 *
 * It runs with the GIL held and the collector off, calls no Python code and takes no reference, so
 * nothing changes while it runs. It counts the references that it finds to each vertex. If the
 * reference count is higher, something unseen holds the vertex too. That makes it safe to cut a
 * search short.
 *
 * variables.c finds the roots, walk.c follows references, claims.c works out who holds what,
 * paths.c names the paths, and cycles.c looks for unreachable garbage. */
#ifndef PL_CAPTURE_HOLDERS_SEARCH_H
#define PL_CAPTURE_HOLDERS_SEARCH_H

#include "capture/holders/interpreter.h"
#include "capture/recorder.h"
#include "trace/format_tensors.h"

#include <limits.h>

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
    uint32_t expected, found; /* Its reference count (0 if not known), and the edges found. */
    uint32_t first_edge, edge_count;
    uint32_t claims;    /* Its latest claim's index plus 1. */
    uint32_t stamps[2]; /* The last variable to claim it, directly and through a graph. */
    uint32_t referrers; /* Scratch for mark_outlasting, and otherwise 0. */
    uint32_t object;    /* For memory, its id in the trace. */
    uint8_t kind, claim_count;
    uint8_t others; /* pl_other_holders */
    uint8_t role;   /* pl_role */
    uint8_t part;   /* For memory, its pl_held_part. */
    bool scalar, live, delicate;
    bool is_sample;      /* For a block: it stands for many small ones. */
    bool is_labels;      /* It is an Index of pandas. */
    bool has_columns;    /* See PL_VARIABLE_COLUMNS. */
    bool has_own_others; /* Some of its direct others do not come by a claimed field. */
} pl_vertex;

typedef struct {
    uint32_t vertex;
    unsigned flags; /* pl_variable_flags */
    bool is_cycle;
    bool has_second_way; /* It leads to some vertex twice. */
    const char *name, *file, *function;
    uint32_t first_line, id;
} pl_root;

/* The fact that a variable reaches a vertex, and by which path. */
typedef struct {
    uint32_t vertex, variable;
    /* The claim one step back on the path, and the vertex's previous claim. Each is an index plus
     * 1. */
    uint32_t parent, next;
    uint32_t path;        /* Its text's id, once that is known. */
    unsigned route;       /* pl_route */
    uint32_t last_python; /* The last vertex on the way that is a Python object. */
    bool has_rival;       /* The variable leads here by another way too. */
} pl_claim;

typedef struct pl_holder_search pl_holder_search;

/* Lets a framework's probe guide the search through the framework's own objects. */
typedef struct {
    uint64_t kinds; /* A bit for each kind of vertex that is its own. */
    /* The kind for a type that has a base of this name, or 0. */
    unsigned (*classify)(const char *base);
    /* Adds the edges of a vertex of one of the adapter's kinds, or of a node. */
    void (*expand)(pl_holder_search *search, uint32_t vertex);
    /* The text to add to a path for a step from such a vertex, or NULL to use Python's rules. */
    const char *(*label)(const pl_vertex *from, const pl_vertex *to);
    /* Whether the keys of the dictionary in this attribute are written as attributes: `m.fc` for
     * `m._modules["fc"]`. It may be NULL. */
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
    size_t claimed;       /* Variables before this one have their claims. */
    ssize_t steps_left;   /* Of the whole search. */
    size_t children_left; /* Of the vertex being expanded. */
    /* The bytes that have outlived a search and so should have a holder, and those that were
     * found. */
    uint64_t bytes_wanted[PL_HELD_PARTS], bytes_found[PL_HELD_PARTS];

    /* These outlast a search. */
    pl_map variable_ids;
    uint32_t variable_count;
    char main_file[PATH_MAX]; /* Python removes `__file__` from the script when that ends. */
};

/* Empties a map, and keeps its room for the next search. */
static inline void pl_map_clear(pl_map *map) {
    if (map->count)
        memset(map->entries, 0, map->capacity * sizeof *map->entries);
    map->count = 0;
}

/* In walk.c. pl_vertex_for and pl_python_vertex return PL_NONE if no vertex is made. */
uint32_t pl_vertex_for(pl_holder_search *search, const void *key, unsigned kind, uint32_t expected);
uint32_t pl_python_vertex(pl_holder_search *search, pl_py_object *object);
unsigned pl_kind_of(pl_holder_search *search, pl_py_object *object);
/* Adds an edge from the vertex being expanded. `to` may be PL_NONE. */
void pl_add_edge(pl_holder_search *search, uint32_t to);
void pl_add_python_edges(pl_holder_search *search, pl_py_object *object);
void pl_walk(pl_holder_search *search);

/* In variables.c. pl_add_globals skips a library's module, and one that was already added. */
void pl_find_variables(pl_holder_search *search);
void pl_add_globals(pl_holder_search *search, pl_py_object *globals);

/* In claims.c. pl_stake_claims handles the variables that were added since it last ran. */
void pl_stake_claims(pl_holder_search *search);
/* Records each of the user's variables that has PL_VARIABLE_COLUMNS, though it may hold no block.
 */
void pl_record_column_variables(pl_holder_search *search);
/* Records the holders of some memory, unless their hash equals `*known`, which it updates. For
 * memory that was not found, pass PL_NONE as the vertex, and describe its holders in `others`. */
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
/* Call it as a search starts. Returns the bytes of the large blocks from before the last search. */
uint64_t pl_settle_blocks(void);
void pl_record_block_holders(pl_holder_search *search, bool is_complete);

#endif
