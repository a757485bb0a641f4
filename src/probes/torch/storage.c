/* Hears of each storage from torch's allocators. The hooks have the mangled names of functions in
 * libc10, which torch's libraries call through the dynamic linker. */
#include "capture/exports.h"
#include "capture/memory.h"
#include "probes/torch/state.h"

#include <stdio.h>

#define ALLOCATE "_ZN3c109alloc_cpuEm"
#define FREE "_ZN3c108free_cpuEPv"
#define CPU_FAILED "_ZN3c1025ProfiledCPUMemoryReporter11OutOfMemoryEm"
#define REPORT "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define POOL_FAILED "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"

enum {
    DEVICE_CPU = 0,
    DEVICE_CUDA = 1,
    LEAST_WORTH_A_SEARCH = 256 * 1024,
    LEAST_SHARED_OUT = 1024 * 1024,
    MOST_SHARED_OUT = 256,
};

typedef struct {
    int8_t type, index;
} device;

PL_EXPORT void *pl_torch_allocate(size_t bytes) __asm__(ALLOCATE);
PL_EXPORT void pl_torch_free(void *address) __asm__(FREE);
PL_EXPORT void pl_torch_cpu_failed(void *reporter, size_t bytes) __asm__(CPU_FAILED);
PL_EXPORT void pl_torch_report(void *address, int64_t bytes, size_t allocated, size_t reserved,
                               device where) __asm__(REPORT);
PL_EXPORT void pl_torch_pool_failed(int64_t bytes, size_t allocated, size_t reserved,
                                    device where) __asm__(POOL_FAILED);

/* Finds the real function behind a hook. Only torch calls these hooks, so it always exists. */
#define NEXT(hook, name)                                                                           \
    static __typeof__(&hook) _Atomic known;                                                        \
    __typeof__(&hook) next = known;                                                                \
    if (!next) {                                                                                   \
        *(void **)&next = pl_find_later_function(name);                                            \
        known = next;                                                                              \
    }

PL_THREAD_LOCAL pl_torch_thread pl_torch_own;

static void forget_state(void *old) {
    pl_torch_state *state = old;
    for (size_t i = 0; i < state->storages.capacity; i++)
        pl_free((void *)state->storages.entries[i].value, sizeof(pl_torch_storage));
    pl_array_free(&state->mapped);
    PL_EACH (file, &state->files)
        pl_array_free(&file->slices);
    pl_array_free(&state->files);
    pl_array_free(&state->places);
    pl_map *const maps[] = {&state->storages, &state->specs, &state->nn_modules,
                            &state->unnamed_nn_modules, &state->place_numbers};
    pl_forget_visits(&state->visits);
    for (size_t i = 0; i < PL_COUNT(maps); i++)
        pl_map_free(maps[i]);
}

pl_torch_state *pl_torch_lock(void) {
    static void *_Atomic slot;
    pl_torch_state *state = pl_process_state_that_owns(&slot, sizeof *state, forget_state);
    if (state)
        pl_acquire(&state->lock);
    return state;
}

pl_torch_state *pl_torch_enter(pl_thread **thread, bool is_work) {
    *thread = pl_torch_wanted() ? pl_enter() : NULL;
    if (!*thread)
        return NULL;
    pl_torch_state *state = pl_torch_lock_at_place(*thread, is_work);
    if (!state)
        pl_leave(*thread);
    return state;
}

void pl_torch_leave(pl_torch_state *state, pl_thread *thread) {
    pl_torch_unlock(state);
    pl_leave(thread);
}

static pl_torch_space *space_at(pl_torch_state *state, pl_thread *thread, unsigned index) {
    pl_torch_space *space = &state->spaces[index];
    /* This thread may have waited for the lock while another recorded the space. */
    if (thread->time < space->time)
        pl_restamp(thread);
    if (space->id)
        return space;
    char name[32] = "torch:cpu";
    if (index)
        snprintf(name, sizeof name, "torch:cuda:%u", index - 1);
    if (!state->announced)
        pl_torch_announce(thread, 0);
    state->announced = true;
    space->id = pl_new_id(PL_ID_SPACE);
    space->time = thread->time;
    pl_record_text(thread, PL_RECORD(TENSOR_SPACE, space->id), name, strlen(name));
    return space;
}

pl_torch_storage *pl_torch_add_storage(pl_torch_state *state, pl_thread *thread,
                                       pl_torch_storage what, uint64_t reserved) {
    pl_torch_storage *storage = pl_allocate(sizeof *storage);
    if (!storage || !pl_map_put_pointer(&state->storages, (uintptr_t)what.address, storage)) {
        pl_free(storage, sizeof *storage);
        return NULL;
    }
    pl_torch_space *space = space_at(state, thread, what.space);
    *storage = what;
    storage->object = pl_new_id(PL_ID_OBJECT);
    storage->epoch = state->epoch;
    const pl_torch_thread *own = &pl_torch_own;
    unsigned flags = own->flags | (what.file ? PL_TENSOR_SLICE : 0);
    uint64_t fields[PL_TENSOR_FIELDS] = {
        storage->object,         space->id, own->stack, what.bytes, own->nn_module, flags,
        (uintptr_t)what.address, reserved};
    /* The count is the index of the first field that is left out. */
    pl_record_fields(thread, PL_RECORD_TENSOR, fields,
                     reserved && what.space ? PL_TENSOR_SHARDING : PL_TENSOR_ADDRESS);
    pl_torch_own.newest_address = what.address;
    pl_torch_own.newest_object = storage->object;
    state->live_bytes += what.bytes;
    space->mark.live += what.bytes;
    if (pl_is_high_water(&space->mark) && space->mark.live >= LEAST_WORTH_A_SEARCH &&
        pl_request_search(PL_FOR_HIGH_WATER))
        space->mark.searched = space->mark.live;
    return storage;
}

void pl_torch_remove_storage(pl_torch_state *state, pl_thread *thread, pl_torch_storage *storage,
                             uint64_t reserved) {
    for (size_t i = 0; storage->is_mapped && i < state->mapped.count; i++)
        if (state->mapped.items[i] == storage)
            pl_remove(&state->mapped, i);
    pl_map_remove(&state->storages, (uintptr_t)storage->address);
    state->live_bytes -= storage->bytes;
    state->spaces[storage->space].mark.live -= storage->bytes;
    uint64_t fields[PL_TENSOR_RELEASE_FIELDS] = {storage->object, pl_torch_own.stack, reserved};
    pl_record_fields(thread, PL_RECORD_TENSOR_RELEASE, fields,
                     reserved && storage->space ? PL_TENSOR_RELEASE_FIELDS
                                                : PL_TENSOR_RELEASE_REQUIRED);
    pl_free(storage, sizeof *storage);
}

static void made(unsigned index, const void *address, uint64_t bytes, uint64_t reserved,
                 bool is_mapped) {
    pl_thread *thread;
    pl_torch_own.allocations++;
    pl_torch_state *state = pl_torch_enter(&thread, true);
    if (!state)
        return;
    pl_torch_storage what = {address, bytes, .space = (uint8_t)index};
    /* While torch.profiler runs, the CPU allocator reports each storage a second time. */
    pl_torch_storage *storage = pl_torch_storage_at(state, address)
                                    ? NULL
                                    : pl_torch_add_storage(state, thread, what, reserved);
    if (storage && is_mapped && bytes >= LEAST_SHARED_OUT && state->mapped.count < MOST_SHARED_OUT)
        storage->is_mapped = pl_try_push(&state->mapped, storage);
    pl_torch_leave(state, thread);
    pl_torch_continue_set_up();
}

/* Call it before the block is freed: afterwards another thread may have the address. */
static void released(const void *address, uint64_t reserved, bool may_be_file) {
    pl_thread *thread;
    pl_torch_state *state = address ? pl_torch_enter(&thread, false) : NULL;
    if (!state)
        return;
    pl_torch_storage *storage = may_be_file && pl_torch_remove_file(state, thread, address)
                                    ? NULL
                                    : pl_map_get_pointer(&state->storages, (uintptr_t)address);
    if (storage)
        pl_torch_remove_storage(state, thread, storage, reserved);
    pl_torch_leave(state, thread);
}

static void failed(unsigned index, uint64_t bytes, uint64_t allocated, uint64_t reserved) {
    static const char error[] = "out of memory";
    pl_thread *thread;
    pl_torch_state *state = pl_torch_enter(&thread, true);
    if (!state)
        return;
    uint64_t fields[PL_TENSOR_FAILURE_FIELDS] = {space_at(state, thread, index)->id,
                                                 pl_torch_own.stack, bytes, allocated, reserved};
    pl_record_text(thread, PL_RECORD_TENSOR_FAILURE, fields,
                   index ? PL_TENSOR_FAILURE_FIELDS : PL_TENSOR_FAILURE_REQUIRED, error,
                   strlen(error));
    pl_request_search(PL_FOR_FAILURE);
    pl_torch_leave(state, thread);
}

/* On failure the next function throws, and the exception passes through this one. */
void *pl_torch_allocate(size_t bytes) {
    NEXT(pl_torch_allocate, ALLOCATE)
    void *address = next(bytes);
    if (address)
        made(0, address, bytes, 0, false);
    return address;
}

void pl_torch_free(void *address) {
    NEXT(pl_torch_free, FREE)
    released(address, 0, false);
    next(address);
}

void pl_torch_cpu_failed(void *reporter, size_t bytes) {
    NEXT(pl_torch_cpu_failed, CPU_FAILED)
    failed(0, bytes, 0, 0);
    next(reporter, bytes);
}

static PL_THREAD_LOCAL bool is_mapping_file;
static pl_py_definition original_from_file;

static pl_py_object *from_file(pl_py_object *self, pl_py_object *arguments,
                               pl_py_object *keywords) {
    is_mapping_file = true;
    pl_py_object *storage = original_from_file.function(self, arguments, keywords);
    is_mapping_file = false;
    return storage;
}

void pl_torch_watch_files(void) {
    pl_torch_exchange_function("StorageBase", "from_file", &original_from_file, from_file);
}

/* On the CPU, this is how storages in shared memory and mapped files arrive. */
void pl_torch_report(void *address, int64_t bytes, size_t allocated, size_t reserved,
                     device where) {
    NEXT(pl_torch_report, REPORT)
    bool is_known = where.type == DEVICE_CPU || (where.type == DEVICE_CUDA && where.index >= 0);
    bool is_file = is_mapping_file && where.type == DEVICE_CPU && bytes > 0 &&
                   pl_torch_add_file(address, (uint64_t)bytes);
    if (is_known && bytes > 0 && !is_file)
        made(where.type == DEVICE_CPU ? 0 : 1U + (unsigned)where.index, address, (uint64_t)bytes,
             reserved, where.type == DEVICE_CPU);
    else if (is_known && bytes < 0)
        released(address, reserved, where.type == DEVICE_CPU);
    next(address, bytes, allocated, reserved, where);
}

static bool chooses_async_back_end(const char *variable) {
    const char *settings = getenv(variable);
    return settings && strstr(settings, "cudaMallocAsync");
}

/* The back end cudaMallocAsync reports nothing, but each of its tensors is one call of the driver.
 * Under the native one, such a call could only be for a segment. */
void pl_torch_on_driver_storage(pl_driver_storage storage) {
    static atomic_bool is_async;
    if (!is_async)
        is_async = chooses_async_back_end("PYTORCH_CUDA_ALLOC_CONF") ||
                   chooses_async_back_end("PYTORCH_ALLOC_CONF");
    if (!is_async || storage.device + 1 >= PL_TORCH_SPACES)
        return;
    const void *address = (const void *)(uintptr_t)storage.address;
    if (storage.bytes > 0)
        made(1 + storage.device, address, (uint64_t)storage.bytes, 0, false);
    else
        released(address, 0, false);
}

void pl_torch_pool_failed(int64_t bytes, size_t allocated, size_t reserved, device where) {
    NEXT(pl_torch_pool_failed, POOL_FAILED)
    if (where.type == DEVICE_CUDA && where.index >= 0)
        failed(1U + (unsigned)where.index, (uint64_t)bytes, allocated, reserved);
    next(bytes, allocated, reserved, where);
}
