/* Finds the arrays in a call's arguments. Flattening them as JAX does would run the program's own
 * pytree functions a second time, so this follows references as the garbage collector does. Finding
 * too many arrays is safe. */
#include "probes/jax/state.h"

enum {
    SLOT_TRAVERSE = 71,
    DEEPEST = 24,
    /* A static argument may refer to the whole heap, so each array found earns only a few steps. */
    FIRST_STEPS = 512,
    STEPS_PER_ARRAY = 16,
    IS_TYPE = 31, /* A bit of a type's flags. */
    /* In NumPy's binary interface. */
    NUMPY_RANK = 24,
    NUMPY_SHAPE = 32,
};

typedef struct {
    pl_jax_state *state;
    pl_jax_arguments *found;
} scan;

/* Code and descriptions of structure lead to much, and to no argument. A training state has both: a
 * model's `apply` method, say, or the GraphDef of Flax's NNX. */
static bool leads_away(const pl_py_object *object) {
    static const char *const static_types[] = {"PjitFunction", "PyTreeDef",  "GraphDef",
                                               "NodeDef",      "custom_jvp", "custom_vjp"};
    const char *name = pl_py_type_name(object), *dot = strrchr(name, '.');
    for (size_t i = 0; i < PL_COUNT(static_types); i++)
        if (strcmp(dot ? dot + 1 : name, static_types[i]) == 0)
            return true;
    return (uintptr_t)pl_py_field(pl_py_type(object), PL_PY_TYPE_FLAGS) >> IS_TYPE & 1 ||
           pl_py_is(object, "function") || pl_py_is(object, "method") || pl_py_is(object, "module");
}

static void add_leaf(pl_jax_arguments *found, pl_py_object *leaf) {
    bool is_value = pl_py_is(leaf, "int") || pl_py_is(leaf, "float") || pl_py_is(leaf, "str");
    found->specs = pl_hash(found->specs, (uintptr_t)pl_py_type(leaf));
    found->values =
        pl_hash(found->values, is_value ? (uint64_t)pl_py.PyObject_Hash(leaf) : (uintptr_t)leaf);
}

pl_jax_shape pl_jax_host_shape(const pl_py_object *array) {
    int rank;
    memcpy(&rank, (const char *)array + NUMPY_RANK, sizeof rank);
    pl_jax_shape shape = {.rank = PL_MIN((size_t)rank, PL_JAX_HIGHEST_RANK)};
    if (rank)
        memcpy(shape.lengths, pl_py_field(array, NUMPY_SHAPE), shape.rank * sizeof *shape.lengths);
    return shape;
}

/* NumPy's arrays are uploaded by the call, and their shapes choose the executable. */
static void add_host_array(pl_jax_arguments *found, pl_py_object *array) {
    pl_jax_shape shape = pl_jax_host_shape(array);
    found->specs = pl_hash_bytes(found->specs, shape.lengths, shape.rank * sizeof *shape.lengths);
    pl_push(&found->host_arrays, array);
    found->host_bytes += pl_py_take_number(pl_py_get(array, "nbytes"));
}

static int visit(pl_py_object *object, void *argument) {
    const scan *with = argument;
    pl_jax_arguments *found = with->found;
    if (pl_py_type(object) == pl_jax.array_type) {
        pl_jax_array *array = pl_jax_array_of(with->state, object);
        if (array && array->layout) {
            pl_push(&found->arrays, array);
            found->specs = pl_hash(found->specs, (uintptr_t)array->layout);
        }
    } else if (pl_py_is(object, "numpy.ndarray")) {
        add_host_array(found, object);
    } else if (!pl_py.PyObject_IS_GC(object) || leads_away(object)) {
        add_leaf(found, object);
    } else if (strstr(pl_py_type_name(object), "Tracer")) {
        found->has_tracers = true;
    } else if (found->depth == DEEPEST ||
               found->steps > FIRST_STEPS + STEPS_PER_ARRAY * found->arrays.count) {
        found->is_cut = true;
    } else {
        int (*traverse)(pl_py_object *, pl_py_visit *, void *);
        *(void **)&traverse = pl_py.PyType_GetSlot(pl_py_type(object), SLOT_TRAVERSE);
        found->steps++;
        found->depth++;
        if (traverse)
            traverse(object, visit, argument);
        found->depth--;
    }
    return 0;
}

void pl_jax_scan(pl_jax_state *state, pl_jax_arguments *found, pl_py_object *argument) {
    found->steps = STEPS_PER_ARRAY * found->arrays.count;
    visit(argument, &(scan){state, found});
}
