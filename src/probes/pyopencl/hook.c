/* Wraps PyOpenCL's pools. A pool that recycles a block makes no call to the driver, so the probe
 * wraps the pool's methods, and the deallocator of the blocks that it hands out. */
#include "capture/extensions/calls.h"
#include "probes/pyopencl/pyopencl.h"

#include <stdio.h>

typedef void deallocator(pl_py_object *object);

/* Buffers and SVM each have these classes. */
typedef struct {
    const char *pool_name, *block_name, *address_name;
    pl_py_object *pool, *block;
    /* The getters of properties, which no subclass can override. */
    pl_py_object *read_address, *read_active_bytes;
    deallocator *deallocate;
} flavour;

static flavour buffers = {.pool_name = "MemoryPool",
                          .block_name = "PooledBuffer",
                          .address_name = "int_ptr"},
               svm = {.pool_name = "SVMPool", .block_name = "PooledSVM", .address_name = "svm_ptr"};
static pl_py_object *buffer_type, *allocation_type;
static deallocator *deallocate_buffer;

const pl_pyopencl_driver *pl_pyopencl_arrays;

static uint64_t read_number(pl_py_object *getter, pl_py_object *object) {
    return pl_py_take_number(pl_py_call(getter, &object, 1));
}

static bool is_instance(const pl_py_object *object, const pl_py_object *type) {
    pl_py_object *bases = pl_py_field(pl_py_type(object), PL_PY_TYPE_MRO);
    for (ssize_t i = 0; bases && i < pl_py.PyTuple_Size(bases); i++)
        if (pl_py.PyTuple_GetItem(bases, i) == type)
            return true;
    return false;
}

static void note_misunderstanding(const char *what) {
    char note[256];
    snprintf(note, sizeof note,
             "This version of PyOpenCL is not understood (%s), so there is no pyopencl:N and its "
             "pools show only as segments: use PyOpenCL 2024.3 to 2026.1",
             what);
    pl_enter_and_note(note);
}

static void record_block(const flavour *of, pl_py_object *pool, pl_py_object *block,
                         uint64_t bytes) {
    void *address = (void *)(uintptr_t)read_number(of->read_address, block);
    if (address)
        pl_pyopencl_arrays->handed_out(pool, block, address, of == &svm, bytes);
}

/* Converting a size that is not an int could run the program's `__index__` a second time. For such
 * a size, use the change in the pool's `active_bytes` instead. */
static pl_py_object *hand_out(const flavour *of, const pl_py_request *request) {
    size_t given =
        request->count + (request->keywords ? (size_t)pl_py.PyTuple_Size(request->keywords) : 0);
    if (!pl_pyopencl_is_watched || !request->count || given != 2 ||
        !is_instance(request->arguments[0], of->pool))
        return pl_py_proceed(request);
    pl_py_object *pool = request->arguments[0], *size = request->arguments[1];
    bool is_int = pl_py_is(size, "int"), was_in_pool = pl_pyopencl_is_in_pool;
    uint64_t before = is_int ? 0 : read_number(of->read_active_bytes, pool);
    pl_pyopencl_is_in_pool = true;
    pl_py_object *block = pl_py_proceed(request);
    int overflow = 0;
    if (block && pl_py_type(block) == of->block)
        record_block(of, pool, block,
                     is_int ? (uint64_t)pl_py.PyLong_AsLongLongAndOverflow(size, &overflow)
                            : read_number(of->read_active_bytes, pool) - before);
    pl_pyopencl_is_in_pool = was_in_pool;
    return block;
}

static pl_py_object *hand_out_buffer(const pl_py_request *request) {
    return hand_out(&buffers, request);
}

static pl_py_object *hand_out_svm(const pl_py_request *request) {
    return hand_out(&svm, request);
}

/* Here and below, the return is recorded first, because after stop_holding() a pool releases the
 * segment at once. Recording makes no call into Python, where an exception may be propagating. */
static pl_py_object *give_back(const pl_py_request *request) {
    if (request->count == 1 && !request->keywords)
        pl_pyopencl_arrays->returned(request->arguments[0]);
    return pl_py_proceed(request);
}

static void end_pooled_buffer(pl_py_object *block) {
    pl_pyopencl_arrays->returned(block);
    buffers.deallocate(block);
}

static void end_pooled_svm(pl_py_object *block) {
    pl_pyopencl_arrays->returned(block);
    svm.deallocate(block);
}

static pl_py_object *allocate_svm(const pl_py_request *request) {
    pl_py_object *allocation = pl_py_proceed(request);
    void *address =
        (void *)(uintptr_t)read_number(allocation ? svm.read_address : NULL, allocation);
    if (address)
        pl_pyopencl_arrays->set_owner(address, allocation);
    return allocation;
}

static pl_py_object *release_buffer(const pl_py_request *request) {
    pl_py_object *result = pl_py_proceed(request);
    if (result && request->count && pl_py_type(request->arguments[0]) == buffer_type)
        pl_pyopencl_arrays->mark_released(request->arguments[0], true);
    return result;
}

static void end_buffer(pl_py_object *buffer) {
    pl_pyopencl_arrays->mark_released(buffer, false);
    deallocate_buffer(buffer);
}

bool pl_pyopencl_names_buffer(const char *type_name) {
    const pl_py_object *const types[] = {buffer_type, allocation_type, buffers.block, svm.block};
    for (size_t i = 0; i < PL_COUNT(types); i++)
        if (types[i] && pl_py_field(types[i], PL_PY_TYPE_NAME) == type_name)
            return true;
    return false;
}

/* Exact Buffers only: a subclass's instance may not be initialised yet, and reading it would
 * warn. */
void *pl_pyopencl_handle_of(pl_py_object *object) {
    if (pl_py_type(object) != buffer_type)
        return NULL;
    return (void *)(uintptr_t)read_number(buffers.read_address, object);
}

/* The references that these two return are never released. */
static pl_py_object *find_class(pl_py_object *module, const char *name) {
    pl_py_object *type = pl_py_get(module, name);
    const uintptr_t is_type = (uintptr_t)1 << 31;
    return type && ((uintptr_t)pl_py_field(pl_py_type(type), PL_PY_TYPE_FLAGS) & is_type) &&
                   !pl_py_is_built_in(type)
               ? type
               : NULL;
}

static pl_py_object *find_getter(pl_py_object *type, const char *name) {
    pl_py_object *property = pl_py_get(type, name), *getter = pl_py_get(property, "fget");
    pl_py.Py_DecRef(property);
    return getter;
}

static bool find_flavour(flavour *of, pl_py_object *module) {
    of->pool = find_class(module, of->pool_name);
    of->block = find_class(module, of->block_name);
    of->read_address = find_getter(of->block, of->address_name);
    of->read_active_bytes = find_getter(of->pool, "active_bytes");
    return of->read_address && of->read_active_bytes;
}

/* Returns what is not as expected, or NULL. After a failure, installed wrappers record nothing. */
static const char *watch(pl_py_object *module) {
    buffer_type = find_class(module, "Buffer");
    if (!buffer_type || !pl_py_wrap(find_class(module, "MemoryObject"), "release", release_buffer))
        return "its Buffer differs";
    pl_py_exchange_slot(buffer_type, PL_PY_TYPE_DEALLOCATE, &deallocate_buffer, end_buffer);
    if (!find_flavour(&buffers, module) || !pl_py_wrap(buffers.pool, "__call__", hand_out_buffer) ||
        !pl_py_wrap(buffers.pool, "allocate", hand_out_buffer) ||
        !pl_py_wrap(buffers.block, "release", give_back))
        return "its MemoryPool differs";
    pl_py_exchange_slot(buffers.block, PL_PY_TYPE_DEALLOCATE, &buffers.deallocate,
                        end_pooled_buffer);
    /* A build for OpenCL 1.2 has no SVM. */
    if (!find_class(module, svm.pool_name))
        return NULL;
    if (!find_flavour(&svm, module) || !pl_py_wrap(svm.pool, "__call__", hand_out_svm) ||
        !pl_py_wrap(svm.block, "release", give_back) ||
        !pl_py_wrap(svm.block, "enqueue_release", give_back) ||
        !pl_py_wrap(find_class(module, "SVMAllocator"), "__call__", allocate_svm))
        return "its SVMPool differs";
    allocation_type = find_class(module, "SVMAllocation");
    pl_py_exchange_slot(svm.block, PL_PY_TYPE_DEALLOCATE, &svm.deallocate, end_pooled_svm);
    return NULL;
}

static void on_import(pl_py_object *module) {
    pl_pyopencl_arrays = PL_ASK_PROBES(pyopencl_driver, );
    if (!pl_pyopencl_arrays)
        return;
    const char *difference = watch(module);
    pl_pyopencl_is_watched = !difference;
    if (difference)
        note_misunderstanding(difference);
}

const pl_probe pl_pyopencl_probe = {
    .extensions = {"pyopencl._cl"},
    .on_import = on_import,
    .pyopencl_library =
        &(const pl_pyopencl_library){pl_pyopencl_find_spec, pl_pyopencl_join_searches},
};
