/* Follows references from Python objects, as the garbage collector does. Modules, classes and the
 * globals of functions lead to everything, so of those only the user's own are entered. */
#include "capture/block_filter.h"
#include "capture/holders/search.h"

enum {
    MOST_CHILDREN = 4096,
    SLOT_TRAVERSE = 71,
    SLOT_FINALIZE = 80,
    /* NumPy's binary interface. */
    ARRAY_DATA = 16,
    ARRAY_BASE = 48,
    /* An object may lie this far into its block, after the GC header and the managed dict. */
    HEADER_STEP = 16,
    LONGEST_HEADER = 32,
    /* A type's traits. */
    KIND = 0xff,
    SKIP_IF_EMPTY = 0x100,
    FINALIZES = 0x200,
    HAS_COLUMNS = 0x400,
    IS_OF_PANDAS = 0x800,
};

static unsigned kind_for_base(const char *name) {
    static const struct {
        const char *name;
        pl_vertex_kind kind;
    } bases[] = {
        {"dict", PL_VERTEX_DICT},           {"list", PL_VERTEX_LIST},
        {"tuple", PL_VERTEX_TUPLE},         {"cell", PL_VERTEX_CELL},
        {"function", PL_VERTEX_FUNCTION},   {"module", PL_VERTEX_MODULE},
        {"type", PL_VERTEX_TYPE},           {"frame", PL_VERTEX_FRAME},
        {"generator", PL_VERTEX_FRAME},     {"coroutine", PL_VERTEX_FRAME},
        {"traceback", PL_VERTEX_TRACEBACK}, {"numpy.ndarray", PL_VERTEX_ARRAY},
        {"bytearray", PL_VERTEX_BYTEARRAY},
    };
    for (size_t i = 0; i < PL_COUNT(bases); i++)
        if (strcmp(name, bases[i].name) == 0)
            return bases[i].kind;
    unsigned kind = 0;
    PL_EACH_ADAPTER (adapter)
        kind = kind ? kind : (*adapter)->classify(name);
    return kind;
}

static bool is_type_of_columns(const char *name) {
    static const char *const ends[] = {"pyarrow.lib.Table",
                                       "pyarrow.lib.RecordBatch",
                                       "pyarrow.lib.ChunkedArray",
                                       "pyarrow.lib.Array",
                                       "PyDataFrame",
                                       "PySeries"};
    size_t size = strlen(name);
    for (size_t i = 0; i < PL_COUNT(ends); i++)
        if (size >= strlen(ends[i]) && strcmp(name + size - strlen(ends[i]), ends[i]) == 0)
            return true;
    return false;
}

static unsigned classify(pl_py_object *object) {
    if (pl_py_is(object, "dict") || pl_py_is(object, "collections.OrderedDict"))
        return PL_VERTEX_DICT | SKIP_IF_EMPTY;
    pl_py_object *type = pl_py_type(object), *bases = pl_py_field(type, PL_PY_TYPE_MRO);
    unsigned finalizes = pl_py.PyType_GetSlot(type, SLOT_FINALIZE) ? FINALIZES : 0;
    for (ssize_t i = bases ? pl_py.PyTuple_Size(bases) : 0; i-- > 0;) {
        pl_py_object *base = pl_py.PyTuple_GetItem(bases, i);
        unsigned kind = kind_for_base(pl_py_field(base, PL_PY_TYPE_NAME));
        if (is_type_of_columns(pl_py_field(base, PL_PY_TYPE_NAME)))
            return PL_VERTEX_OTHER | HAS_COLUMNS | finalizes;
        if (kind >= PL_VERTEX_ADAPTED)
            return kind;
        if (kind && (kind == PL_VERTEX_ARRAY || pl_py_is_built_in(base)))
            return kind | finalizes;
    }
    const char *module = pl_py_latin(pl_py_entry(pl_py_field(type, PL_PY_TYPE_DICT), "__module__"));
    return (pl_py.PyObject_IS_GC(object) || finalizes ? PL_VERTEX_OTHER : PL_VERTEX_LEAF) |
           finalizes | (strncmp(module, "pandas", strlen("pandas")) == 0 ? IS_OF_PANDAS : 0);
}

/* Whether freeing the object may do more than free memory, such as close a file: it has a finalizer
 * or weak references. Those of pandas, to all its frames and blocks, only save it copies. */
static bool is_delicate(const pl_py_object *object, unsigned traits) {
    ssize_t weak_list = (ssize_t)pl_py_field(pl_py_type(object), PL_PY_TYPE_WEAK_LIST);
    return (traits & FINALIZES) || ((traits & (KIND | IS_OF_PANDAS)) == PL_VERTEX_OTHER &&
                                    weak_list && pl_py_field((const char *)object + weak_list, 0));
}

static unsigned traits_of(pl_holder_search *search, pl_py_object *object) {
    uintptr_t type = (uintptr_t)pl_py_type(object);
    unsigned traits = (unsigned)pl_map_get(&search->kinds, type);
    if (!traits) {
        traits = classify(object) + 1;
        pl_map_put(&search->kinds, type, traits);
    }
    return traits - 1;
}

unsigned pl_kind_of(pl_holder_search *search, pl_py_object *object) {
    return traits_of(search, object) & KIND;
}

uint32_t pl_vertex_for(pl_holder_search *search, const void *key, unsigned kind,
                       uint32_t expected) {
    /* An object can share its address with its block, so tag the key's unused top bits with the
     * kind. */
    uint64_t tagged = (uintptr_t)key ^ (uint64_t)(kind >= PL_VERTEX_MEMORY ? kind : 0) << 56;
    uint32_t number = (uint32_t)pl_map_get(&search->by_key, tagged);
    if (number)
        return number - 1;
    if (!pl_reserve(&search->vertices, 1) ||
        !pl_map_put(&search->by_key, tagged, search->vertices.count + 1))
        return PL_NONE;
    pl_push(&search->vertices, (pl_vertex){.key = key, .expected = expected, .kind = kind});
    return (uint32_t)search->vertices.count - 1;
}

uint32_t pl_python_vertex(pl_holder_search *search, pl_py_object *object) {
    unsigned traits = traits_of(search, object), kind = traits & KIND;
    if (kind == PL_VERTEX_LEAF)
        return pl_may_be_recorded(object) && pl_block_vertex(search, object) != PL_NONE
                   ? pl_vertex_for(search, object, kind, pl_py_references(object))
                   : PL_NONE;
    if (kind == PL_VERTEX_TYPE ||
        ((traits & SKIP_IF_EMPTY) && !pl_py_field(object, PL_PY_DICT_SIZE)))
        return PL_NONE;
    uint32_t index = pl_vertex_for(search, object, kind, pl_py_references(object));
    if (index != PL_NONE) {
        search->vertices.items[index].delicate |= is_delicate(object, traits);
        search->vertices.items[index].has_columns = traits & HAS_COLUMNS;
        search->vertices.items[index].is_labels =
            traits & IS_OF_PANDAS && strstr(pl_py_type_name(object), "Index");
    }
    return index;
}

void pl_add_edge(pl_holder_search *search, uint32_t to) {
    search->steps_left--;
    if (to != PL_NONE && pl_try_push(&search->edges, to))
        search->vertices.items[to].found++;
}

static int visit(pl_py_object *child, void *argument) {
    pl_holder_search *search = argument;
    pl_add_edge(search, pl_python_vertex(search, child));
    return --search->children_left == 0;
}

/* Recognises a module's globals or the built-ins by their first key, `__name__`. */
static bool is_namespace(pl_holder_search *search, pl_py_object *object) {
    pl_py_object *first, *value;
    ssize_t at = 0;
    return pl_kind_of(search, object) == PL_VERTEX_DICT &&
           pl_py.PyDict_Next(object, &at, &first, &value) &&
           strcmp(pl_py_latin(first), "__name__") == 0;
}

static int visit_from_code(pl_py_object *child, void *search) {
    return is_namespace(search, child) ? 0 : visit(child, search);
}

static void traverse(pl_holder_search *search, pl_py_object *object, pl_py_visit *visitor) {
    int (*slot)(pl_py_object *, pl_py_visit *, void *);
    *(void **)&slot = pl_py.PyType_GetSlot(pl_py_type(object), SLOT_TRAVERSE);
    search->children_left = MOST_CHILDREN;
    if (slot && pl_py.PyObject_IS_GC(object))
        slot(object, visitor, search);
}

void pl_add_python_edges(pl_holder_search *search, pl_py_object *object) {
    traverse(search, object, visit);
}

static void add_block(pl_holder_search *search, const void *address) {
    if (address && pl_may_be_recorded(address))
        pl_add_edge(search, pl_block_vertex(search, address));
}

static void expand_array(pl_holder_search *search, pl_py_object *array) {
    pl_py_object *base = pl_py_field(array, ARRAY_BASE);
    if (base)
        pl_add_edge(search, pl_python_vertex(search, base));
    else
        add_block(search, pl_py_field(array, ARRAY_DATA));
}

/* From 3.15 its bytes lie within a bytes object. */
static void expand_bytearray(pl_holder_search *search, const char *bytes) {
    add_block(search,
              bytes && pl_py.layout->minor >= 15 ? bytes - pl_py.layout->string.bytes : bytes);
}

static void expand_python(pl_holder_search *search, pl_py_object *object, unsigned kind) {
    for (size_t header = 0; header <= LONGEST_HEADER; header += HEADER_STEP)
        if (!header || kind != PL_VERTEX_LEAF)
            add_block(search, (const char *)object - header);
    if (kind == PL_VERTEX_LIST)
        add_block(search, pl_py_field(object, PL_PY_LIST_ITEMS));
    else if (kind == PL_VERTEX_BYTEARRAY)
        expand_bytearray(search, pl_py_field(object, PL_PY_BYTEARRAY_BYTES));
    else if (kind == PL_VERTEX_ARRAY)
        expand_array(search, object);
    else if (kind == PL_VERTEX_FUNCTION)
        pl_add_globals(search, pl_py.PyFunction_GetGlobals(object));

    if (kind == PL_VERTEX_MODULE)
        pl_add_globals(search, pl_py.PyModule_GetDict(object));
    else if (kind == PL_VERTEX_TYPE)
        pl_add_edge(search, pl_python_vertex(search, pl_py_field(object, PL_PY_TYPE_DICT)));
    else
        traverse(search, object,
                 kind == PL_VERTEX_FUNCTION || kind == PL_VERTEX_FRAME ? visit_from_code : visit);
}

void pl_walk(pl_holder_search *search) {
    for (; search->expanded < search->vertices.count && search->steps_left > 0;
         search->expanded++) {
        uint32_t index = (uint32_t)search->expanded, first = (uint32_t)search->edges.count;
        pl_vertex vertex = search->vertices.items[index];
        /* Skip globals: they are roots already, though a notebook's shell also refers to their
         * dict. */
        if (vertex.kind == PL_VERTEX_DICT && pl_map_get(&search->scopes, (uintptr_t)vertex.key))
            continue;
        if (vertex.kind < PL_VERTEX_ADAPTED)
            expand_python(search, (pl_py_object *)vertex.key, vertex.kind);
        else if (vertex.kind != PL_VERTEX_MEMORY)
            pl_adapter_for(vertex.kind)->expand(search, index);
        search->vertices.items[index].first_edge = first;
        search->vertices.items[index].edge_count = (uint32_t)search->edges.count - first;
    }
}
