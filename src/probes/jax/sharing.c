/* Follows the calls that make arrays from other arrays' buffers, that copy to or from a device,
 * that wait, and that delete. Asking JAX which arrays share a buffer would wait for it. So a new
 * array is assumed to share a source's buffer if their shards have the same size and device. */
#include "capture/holders/attributes.h"
#include "probes/jax/state.h"

enum {
    TYPE_BUFFER_METHODS = 160,
    NUMPY_DATA = 16,
    XLA_ALIGNMENT = 64,
};

typedef enum {
    KEEPS = 1,  /* A source holds a reference to the result. */
    COPIES = 2, /* Nothing is shared. */
    PAIRS = 4,  /* Each result comes from the source at its place in the first argument. */
    READS = 8,  /* It is recorded as an operator. */
    WAITS = 16,
    ESCAPES = 32, /* The sources' addresses leave JAX. */
    LENDS = 64,   /* The same, but only on the CPU, where nothing is copied. */
    DELETES = 128,
    CONSTRUCTS = 256, /* The first argument is the array being constructed. */
    REPLACES = 512,   /* The first argument takes the second's buffers. */
    IMPORTS = 1024,   /* The result may use the memory that was passed in. */
    FROM_NUMPY = 2048,
} trait;

/* Asking an array for its address may make it create and keep an array for its only shard. */
typedef struct {
    pl_jax_array *array, *owner;
} shard;

typedef struct {
    pl_jax_state *state;
    const char *name;
    unsigned traits;
    pl_py_object *const *arguments;
    size_t count;
    pl_jax_call outer;
    pl_jax_wait wait;
    PL_ARRAY(shard) shards;
} transfer;

static pl_py_object *item_of(pl_py_object *sequence, size_t index) {
    if (sequence && pl_py_is(sequence, "list") && (ssize_t)index < pl_py.PyList_Size(sequence))
        return pl_py.PyList_GetItem(sequence, (ssize_t)index);
    if (sequence && pl_py_is(sequence, "tuple") && (ssize_t)index < pl_py.PyTuple_Size(sequence))
        return pl_py.PyTuple_GetItem(sequence, (ssize_t)index);
    return NULL;
}

static void add_source(const transfer *it, pl_jax_arrays *sources, const pl_py_object *object) {
    pl_jax_array *array = pl_jax_array_of(it->state, object);
    if (array && array->layout)
        pl_push(sources, array);
}

static pl_jax_arrays find_sources(const transfer *it) {
    pl_jax_arrays sources = {0};
    for (size_t i = 0; i < it->count; i++) {
        add_source(it, &sources, it->arguments[i]);
        pl_py_object *item;
        for (size_t at = 0; (item = item_of(it->arguments[i], at)); at++)
            add_source(it, &sources, item);
    }
    return sources;
}

static void begin(transfer *it) {
    uint64_t latest = 0;
    if ((it->traits & WAITS) && it->state->pending.count) {
        pl_jax_arrays sources = find_sources(it);
        PL_EACH (source, &sources)
            latest = PL_MAX(latest, (*source)->holder ? (*source)->holder->call : (*source)->call);
        pl_array_free(&sources);
    }
    if (it->traits & READS)
        PL_TELL_PROBES(on_dispatch,
                       (strcmp(it->name, "device_get") == 0 ? PL_DOWNLOAD : PL_UPLOAD));
    it->wait = pl_jax_begin_wait(it->state, latest);
    it->outer = pl_jax_begin_call(it->state);
    if ((it->traits & CONSTRUCTS) && it->count)
        pl_jax_adopt(it->state, it->arguments[0]);
}

/* The fourth argument has an ArrayCopySemantics for each array. Its first value is ALWAYS_COPY. */
static void give_paired_buffers(pl_jax_event *event, const transfer *it, pl_py_object *results) {
    pl_py_object *result;
    for (size_t i = 0; it->count >= 4 && (result = item_of(results, i)); i++) {
        pl_jax_array *array = pl_jax_array_of(it->state, result);
        pl_jax_array *source = pl_jax_array_of(it->state, item_of(it->arguments[0], i));
        pl_py_object *how = pl_py_entry(pl_py_attributes(item_of(it->arguments[3], i)), "_name_");
        bool shares = source && strcmp(pl_py_latin(how), "ALWAYS_COPY") != 0;
        if (array && !array->buffers.count)
            pl_jax_give_buffers(event, array, shares ? &(pl_jax_arrays){&source, 1, 1} : NULL);
    }
}

static void keep(const pl_jax_arrays *sources, pl_jax_array *array) {
    PL_EACH (source, sources) {
        PL_EACH (buffer, &(*source)->buffers) {
            if (array->holder || !array->buffers.count || *buffer != array->buffers.items[0])
                continue;
            array->holder = *source;
            array->next_kept = (*source)->first_kept;
            (*source)->first_kept = array;
        }
    }
}

static void replace(pl_jax_event *event, const pl_jax_arrays *sources) {
    if (sources->count != 2 || sources->items[0] == sources->items[1])
        return;
    pl_jax_drop_buffers(event, sources->items[0]);
    pl_jax_give_buffers(event, sources->items[0], &(pl_jax_arrays){sources->items + 1, 1, 1});
}

static bool gives_address(const transfer *it, const pl_jax_array *source) {
    bool is_on_cpu = source->layout->count && source->layout->spaces[0]->is_cpu;
    return (it->traits & ESCAPES) || ((it->traits & LENDS) && is_on_cpu);
}

static void record(pl_jax_event *event, const transfer *it, pl_py_object *result,
                   const pl_jax_arrays *made, const pl_jax_arrays *sources) {
    if (it->traits & PAIRS)
        give_paired_buffers(event, it, result);
    PL_EACH (array, made) {
        /* Skip the shards of an unsettled array: its buffers are counted when it is settled. */
        if (!(*array)->buffers.count && (sources->count || !(it->traits & KEEPS)))
            pl_jax_give_buffers(event, *array, it->traits & COPIES ? NULL : sources);
        if (it->traits & KEEPS)
            keep(sources, *array);
    }
    if (it->traits & READS) {
        pl_jax_add_operands(event, sources, PL_USE_READ);
        pl_jax_add_operands(event, made, it->traits & KEEPS ? PL_USE_READ : PL_USE_WRITE);
        pl_jax_record_operator(event, it->name,
                               it->outer.is_compiled_call ? PL_OPERATOR_PREPARES : 0);
    }
    if ((it->traits & READS) && !it->outer.is_compiled_call)
        pl_jax_count_visit(event, false);
    if (it->traits & REPLACES)
        replace(event, sources);
    PL_EACH (source, sources) {
        if (gives_address(it, *source)) {
            pl_jax_escape(event, *source);
            pl_jax_locate_buffer(*source);
        }
        if (it->traits & DELETES)
            pl_jax_delete_buffers(event, *source);
    }
}

/* A source that was donated to a copy on its own device lives on in that copy. */
static void drop_donated(pl_jax_state *state, const pl_jax_arrays *sources) {
    PL_EACH (source, sources) {
        pl_jax_event event;
        if (pl_py_take_truth(pl_py_call(pl_jax.is_deleted, &(*source)->object, 1)) &&
            pl_jax_enter(&event, state)) {
            pl_jax_drop_buffers(&event, *source);
            pl_leave(event.thread);
        }
    }
}

static void ask_address(transfer *it, pl_jax_array *array) {
    pl_jax_arrays made = {0};
    pl_jax_call outer = pl_jax_begin_call(it->state);
    pl_jax_ask_address(array);
    pl_jax_end_call(it->state, outer, &made);
    PL_EACH (one, &made)
        if (!pl_try_push(&it->shards, (shard){*one, array}))
            pl_py.Py_DecRef((*one)->object);
    pl_array_free(&made);
}

static void share_with_shards(pl_jax_event *event, transfer *it) {
    PL_EACH (one, &it->shards) {
        pl_jax_arrays owner = {&one->owner, 1, 1};
        one->array->is_void = one->owner->is_void;
        pl_jax_give_buffers(event, one->array, &owner);
        keep(&owner, one->array);
    }
}

/* Finds the addresses of arrays that enter or leave JAX. NumPy's are shared only on the CPU. */
static void ask_addresses(transfer *it, const pl_jax_arrays *made) {
    PL_EACH (array, made) {
        const pl_jax_layout *layout = (*array)->layout;
        if ((it->traits & IMPORTS) && layout && layout->count &&
            (layout->spaces[0]->is_cpu || !(it->traits & FROM_NUMPY)))
            ask_address(it, *array);
    }
    pl_jax_array *source = it->count ? pl_jax_array_of(it->state, it->arguments[0]) : NULL;
    if (source && source->layout && gives_address(it, source))
        ask_address(it, source);
}

static void end(transfer *it, pl_py_object *result, bool has_failed) {
    pl_py_error error = pl_py_set_error_aside();
    pl_jax_end_wait(it->state, &it->wait);
    pl_jax_arrays made = {0};
    pl_jax_end_call(it->state, it->outer, &made);
    if (has_failed)
        it->traits &= KEEPS;
    ask_addresses(it, &made);
    pl_jax_arrays sources = find_sources(it);
    bool has_void = pl_jax_has_void(&sources);
    PL_EACH (array, &made)
        (*array)->is_void = has_void;
    pl_jax_event event;
    if ((made.count || (sources.count && (it->traits & ~(KEEPS | WAITS)))) &&
        pl_jax_enter(&event, it->state)) {
        record(&event, it, result, &made, &sources);
        share_with_shards(&event, it);
        pl_leave(event.thread);
    }
    if (it->traits & PAIRS)
        drop_donated(it->state, &sources);
    pl_array_free(&sources);
    if (!has_void)
        pl_jax_record_failure(it->state, &error, NULL);
    PL_EACH (one, &it->shards)
        pl_py.Py_DecRef(one->array->object);
    pl_array_free(&it->shards);
    pl_jax_let_go(&made);
    pl_py_restore_error(error);
}

static pl_py_object *follow(const pl_py_request *request, const char *name, unsigned traits) {
    size_t keywords = request->keywords ? (size_t)pl_py.PyTuple_Size(request->keywords) : 0;
    transfer it = {pl_jax_own_state(), name, traits, request->arguments,
                   .count = request->count + keywords};
    if (!it.state)
        return pl_py_proceed(request);
    begin(&it);
    pl_py_object *result = pl_py_proceed(request);
    end(&it, result, !result);
    return result;
}

/* XLA copies an unaligned array on its own threads, and asking for the copy's address would
 * wait. */
static bool is_aligned_numpy_array(pl_py_object *object) {
    /* Some versions of JAX pass it in a wrapper. */
    if (object && strcmp(pl_py_type_name(object), "TypedNdArray") == 0 &&
        !pl_py_has_base(object, "numpy.ndarray")) {
        object = pl_py_get(object, "val");
        pl_py.Py_DecRef(object); /* The wrapper still has it. */
    }
    return object && pl_py_has_base(object, "numpy.ndarray") &&
           (uintptr_t)pl_py_field(object, NUMPY_DATA) % XLA_ALIGNMENT == 0;
}

/* The third argument of batched_device_put lists the shards. The sixth, `force_copy`, says whether
 * to copy what is on the device already. */
static pl_py_object *put(const pl_py_request *request) {
    pl_py_object *copies = request->count > 5 ? request->arguments[5] : NULL;
    for (ssize_t i = 0; request->keywords && i < pl_py.PyTuple_Size(request->keywords); i++)
        if (strcmp(pl_py_latin(pl_py.PyTuple_GetItem(request->keywords, i)), "force_copy") == 0)
            copies = request->arguments[request->count + (size_t)i];
    pl_py.Py_IncRef(copies);
    unsigned traits = pl_py_take_truth(copies) ? COPIES : 0;
    if (!traits && request->count > 2 && is_aligned_numpy_array(item_of(request->arguments[2], 0)))
        traits = IMPORTS | FROM_NUMPY;
    return follow(request, "device_put", READS | traits);
}

/* The columns: the class (NULL for the module), the function, its operator's name, its traits. */
#define EACH_FUNCTION(X)                                                                           \
    X("ArrayImpl", __init__, NULL, CONSTRUCTS)                                                     \
    X("ArrayImpl", _arrays, NULL, KEEPS)                                                           \
    X("ArrayImpl", _fully_replicated_shard, NULL, KEEPS)                                           \
    X("ArrayImpl", _rewrap_with_aval_and_sharding, NULL, 0)                                        \
    X("ArrayImpl", clone, NULL, 0)                                                                 \
    X("ArrayImpl", _replace_with, NULL, REPLACES)                                                  \
    X("ArrayImpl", delete, NULL, DELETES)                                                          \
    X("ArrayImpl", block_until_ready, NULL, WAITS)                                                 \
    X("ArrayImpl", _copy_single_device_array_to_host_async, "device_get", KEEPS | READS)           \
    X("ArrayImpl", _single_device_array_to_np_array_did_copy, "device_get",                        \
      KEEPS | READS | WAITS | LENDS)                                                               \
    X("ArrayImpl", _to_np_array_did_copy, "device_get", KEEPS | READS | WAITS | LENDS)             \
    X("ArrayImpl", unsafe_raw_buffer, NULL, KEEPS | ESCAPES)                                       \
    X("ArrayImpl", unsafe_buffer_pointer, NULL, KEEPS | ESCAPES)                                   \
    X("ArrayImpl", __cuda_array_interface__, NULL, KEEPS | ESCAPES)                                \
    X("ResultHandler", __call__, NULL, 0)                                                          \
    X(NULL, batched_block_until_ready, NULL, WAITS)                                                \
    X(NULL, batched_copy_array_to_devices_with_sharding, "device_put", PAIRS | READS)              \
    X(NULL, batched_copy_to_host_async, "device_get", KEEPS | READS)                               \
    X(NULL, shard_args, "device_put", READS)                                                       \
    X(NULL, reorder_shards, "device_put", READS)                                                   \
    X(NULL, dlpack_managed_tensor_to_buffer, "from_dlpack", READS | IMPORTS)                       \
    X(NULL, cuda_array_interface_to_buffer, "asarray", READS | IMPORTS)                            \
    X(NULL, buffer_to_dlpack_managed_tensor, NULL, ESCAPES)

#define DEFINE(owner, function, name, traits)                                                      \
    static pl_py_object *around_##function(const pl_py_request *request) {                         \
        return follow(request, name, traits);                                                      \
    }
EACH_FUNCTION(DEFINE)

static int (*get_buffer)(pl_py_object *array, void *view, int flags);

static int lend_buffer(pl_py_object *array, void *view, int flags) {
    transfer it = {pl_jax_own_state(), "device_get", READS | WAITS | ESCAPES, &array, .count = 1};
    if (!it.state)
        return get_buffer(array, view, flags);
    begin(&it);
    int result = get_buffer(array, view, flags);
    end(&it, NULL, result != 0);
    return result;
}

static void wrap(pl_py_object *module, const char *owner, const char *name, pl_py_wrapper *with) {
    pl_py_wrap(owner ? pl_py_entry(pl_py_attributes(module), owner) : module, name, with);
}

bool pl_jax_watch_sharing(pl_py_object *module) {
    if (!pl_py_wrap(module, "batched_device_put", put))
        return false;
#define WRAP(owner, function, name, traits) wrap(module, owner, #function, around_##function);
    EACH_FUNCTION(WRAP)
    void *methods = pl_py_field(pl_jax.array_type, TYPE_BUFFER_METHODS);
    if (methods && pl_py_field(methods, 0))
        pl_py_exchange_slot(methods, 0, &get_buffer, lend_buffer);
    return true;
}
