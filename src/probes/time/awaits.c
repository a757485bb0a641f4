#include "probes/time/awaits.h"

#include "capture/control_block.h"
#include "walk/python_frames.h"

#include <errno.h>

enum {
    SEND_SLOT = 3, /* In PyAsyncMethods. */
    HAS_YIELDED = 1,
};

typedef int send_function(void *coroutine, void *value, void **result);

static send_function *original;
static PL_THREAD_LOCAL struct {
    PL_ARRAY(pl_suspended) list;
    pl_map positions; /* By address: the index in `list` plus 1. */
    pl_safe_reader *memory;
    bool within_task;
} own;

static void drop(uintptr_t coroutine) {
    size_t position = pl_map_get(&own.positions, coroutine);
    if (!position)
        return;
    pl_suspended last = own.list.items[--own.list.count];
    own.list.items[position - 1] = last;
    pl_map_slot(&own.positions, last.address)->value = position;
    pl_map_remove(&own.positions, coroutine);
}

static void put(uintptr_t coroutine) {
    const pl_runtime_addresses *runtime_addresses = &pl_own_control_block.runtime_addresses;
    own.memory = own.memory ? own.memory : pl_allocate(sizeof *own.memory);
    if (!own.memory)
        return;
    own.memory->guarded = true;
    /* A cancelled task leaves a stale entry, whose address an inner coroutine may now have. */
    uintptr_t inner = coroutine;
    for (size_t depth = 0; depth < PL_DEEPEST_STACK &&
                           (inner = pl_awaited_object(own.memory, runtime_addresses, inner));
         depth++)
        drop(inner);
    pl_suspended task = {coroutine,
                         pl_coroutine_code(own.memory, runtime_addresses->layout, coroutine)};
    size_t position = pl_map_get(&own.positions, coroutine);
    if (position)
        own.list.items[position - 1] = task;
    else if (pl_reserve(&own.list, 1) && pl_map_put(&own.positions, coroutine, own.list.count + 1))
        pl_push(&own.list, task);
}

/* Only the outermost call is a task: before 3.12, nested awaits go through this slot too. */
static int send(void *coroutine, void *value, void **result) {
    if (own.within_task || !pl_own_entry || !pl_recording_wanted())
        return original(coroutine, value, result);
    own.within_task = true;
    int outcome = original(coroutine, value, result);
    own.within_task = false;
    int saved_errno = errno;
    if (outcome == HAS_YIELDED)
        put((uintptr_t)coroutine);
    else
        drop((uintptr_t)coroutine);
    errno = saved_errno;
    if (pl_own_entry) {
        pl_own_entry->suspended = (uintptr_t)own.list.items;
        pl_own_entry->suspended_count = own.list.count;
    }
    return outcome;
}

void pl_watch_awaits(void) {
    const pl_runtime_addresses *runtime_addresses = &pl_own_control_block.runtime_addresses;
    if (!runtime_addresses->layout || !runtime_addresses->coroutine_type || original)
        return;
    send_function **methods = *(send_function ***)(runtime_addresses->coroutine_type +
                                                   runtime_addresses->layout->object.async_methods);
    original = methods ? methods[SEND_SLOT] : NULL;
    if (original)
        methods[SEND_SLOT] = send;
}

void pl_forget_awaits(void) {
    pl_array_free(&own.list);
    pl_map_free(&own.positions);
    pl_free(own.memory, sizeof *own.memory);
    own.memory = NULL;
    own.within_task = false;
}
