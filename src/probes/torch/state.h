/* What the files of the PyTorch probe share.
 *
 * storage.c hooks torch's allocators, and needs nothing else. startup.c loads the C++ shim, or else
 * dispatch_mode.py through fallback.c, and operators.c records what they report. place.c finds the
 * program's stack and module, and tensors.c guides the search for holders through tensors and
 * graphs. mapped_files.c counts the slices of files. Through bindings.c, escapes.c sees addresses
 * leave torch, and parameters.c sees parameters being set.
 *
 * A CUDA allocator calls in with its own mutex held, so nothing here waits for the GIL. */
#ifndef PL_PROBES_TORCH_STATE_H
#define PL_PROBES_TORCH_STATE_H

#include "capture/holders/holders.h"
#include "capture/holders/interpreter.h"
#include "capture/probes/table.h"
#include "capture/recorder.h"
#include "probes/torch/runtime/bridge.h"

#define PL_TORCH_TENSOR_TYPE "torch._C.TensorBase"

enum {
    PL_TORCH_TAKES_ONE = 8, /* METH_O */
    PL_TORCH_SPACES = 129,  /* The CPU, and then each CUDA device. */
    PL_TORCH_KEPT_SAVES = 3,
    PL_TORCH_NODE_BITS = 1 << 22,
};

typedef struct {
    const void *address;
    uint64_t bytes;
    uint64_t holders;                    /* A hash of its holders as last recorded. */
    uint64_t nodes[PL_TORCH_KEPT_SAVES]; /* The latest nodes that it was saved for, or 0. */
    const void *file; /* The start of the mapped file that it is a slice of, or NULL. */
    uint32_t object;
    uint32_t epoch; /* How many nodes had run when it was made. */
    uint8_t space, role;
    bool escaped, is_mapped;
    bool is_leaf; /* A graph may hold it, to give it a gradient. */
} pl_torch_storage;

typedef struct {
    const char *address;
    uint64_t bytes;
    PL_ARRAY(pl_torch_storage *) slices; /* In order. */
} pl_torch_file;

typedef struct {
    uint32_t id;   /* 0 until it has been recorded. */
    uint64_t time; /* Of that record. */
    pl_water_mark mark;
} pl_torch_space;

typedef struct {
    uint32_t stack, nn_module;
    unsigned flags;    /* pl_tensor_flags */
    uint64_t position; /* A hash of the user frames' instructions, or 0. */
} pl_torch_place;

/* All zeros in the child of a fork. */
typedef struct {
    pl_lock lock; /* Guards the rest. Take it after pl_enter, if both are needed. */
    bool announced;
    pl_map storages; /* By address. */
    /* Large mappings that count whole, though a library may hand out parts of them. */
    PL_ARRAY(pl_torch_storage *) mapped;
    PL_ARRAY(pl_torch_file) files; /* Mapped files that count by their slices. */
    pl_torch_space spaces[PL_TORCH_SPACES];
    uint64_t live_bytes;
    uint32_t epoch, nn_module_count;
    pl_map specs, nn_modules;
    pl_map unnamed_nn_modules; /* Their instances. */
    PL_ARRAY(pl_torch_place) places;
    pl_map place_numbers;
    pl_visit_counts visits;
    /* A bit for each node that still holds its saved tensors. */
    uint8_t pending_nodes[PL_TORCH_NODE_BITS / 8];
} pl_torch_state;

/* These outlast a fork. */
typedef struct {
    const pl_torch_shim *_Atomic shim;
    atomic_uint flags; /* pl_framework_flags */
    atomic_bool wants_fallback, wants_escapes;
} pl_torch_setup;

extern pl_torch_setup pl_torch;
extern PL_THREAD_LOCAL pl_torch_thread pl_torch_own;

/* Returns NULL if there is no memory for the state. */
pl_torch_state *pl_torch_lock(void);

static inline void pl_torch_unlock(pl_torch_state *state) {
    pl_release(&state->lock);
}

/* In storage.c. pl_torch_enter starts an event at the program's current place, with the state
 * locked, or returns NULL. */
pl_torch_state *pl_torch_enter(pl_thread **thread, bool is_work);
void pl_torch_leave(pl_torch_state *state, pl_thread *thread);
/* Both record the event. pl_torch_add_storage assigns the object's id, and may return NULL. */
pl_torch_storage *pl_torch_add_storage(pl_torch_state *state, pl_thread *thread,
                                       pl_torch_storage what, uint64_t reserved);
void pl_torch_remove_storage(pl_torch_state *state, pl_thread *thread, pl_torch_storage *storage,
                             uint64_t reserved);
void pl_torch_on_driver_storage(pl_driver_storage storage);
/* With the GIL. From then on, the files that Python code maps count by their slices. */
void pl_torch_watch_files(void);

/* In mapped_files.c. Those that take no state lock it themselves. */
bool pl_torch_add_file(const void *address, uint64_t bytes);
/* Returns false if there is no file at the address. */
bool pl_torch_remove_file(pl_torch_state *state, pl_thread *thread, const void *address);
pl_torch_storage *pl_torch_slice_at(const pl_torch_state *state, const void *address);
/* Whether a range lies in a file, beyond the storage that was `found` at its start, if any was. */
bool pl_torch_lacks_slice(const pl_torch_state *state, const pl_torch_storage *found,
                          const void *address, uint64_t bytes);
/* Returns the object that the range starts in, or 0. */
uint32_t pl_torch_add_slice(const void *address, uint64_t bytes);

static inline pl_torch_storage *pl_torch_storage_at(const pl_torch_state *state,
                                                    const void *address) {
    pl_torch_storage *storage = pl_map_get_pointer(&state->storages, (uintptr_t)address);
    for (size_t i = 0; !storage && i < state->mapped.count; i++)
        if ((uintptr_t)address - (uintptr_t)state->mapped.items[i]->address <
            state->mapped.items[i]->bytes)
            return state->mapped.items[i];
    return storage || !state->files.count ? storage : pl_torch_slice_at(state, address);
}

static inline size_t pl_torch_node_bit(uint64_t node) {
    return (node / PL_NODE_STRIDE + node % PL_NODE_STRIDE * 0x9e3779b1U) % PL_TORCH_NODE_BITS;
}

static inline bool pl_torch_node_is_pending(const pl_torch_state *state, uint64_t node) {
    size_t bit = pl_torch_node_bit(node);
    return node && (state->pending_nodes[bit / 8] >> bit % 8 & 1);
}

/* In startup.c. */
bool pl_torch_wanted(void);
void pl_torch_announce(pl_thread *thread, uint64_t set_up_ns);
void pl_torch_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Has the rest of the set-up done at the interpreter's next safe point, if any is left. */
void pl_torch_continue_set_up(void);

/* In build.c. It fills in a path, and says whether that worked. It may wait for a compiler, and on
 * failure leaves the path of its log, or "". */
bool pl_torch_find_shim(const void *in_c10, char path[static PATH_MAX], bool *built);

/* In place.c. Like pl_torch_lock, and also sets the stack, module and flags of pl_torch_own. */
pl_torch_state *pl_torch_lock_at_place(pl_thread *thread, bool is_work);

/* In operators.c. */
extern pl_torch_recorder pl_torch_recording;
void pl_torch_give_role(pl_thread *thread, pl_torch_storage *storage, pl_role role, uint32_t owner);

/* In contents.c. It visits with the probe's lock held. */
void pl_torch_each_device_storage(pl_storage_visitor *visit, void *argument);

/* In escapes.c. A CUDA graph keeps addresses and no references, and its replay is no operator. So
 * every tensor that is on a device escapes. */
void pl_torch_graph_captured(pl_thread *thread);

/* In escapes.c and fallback.c. They need the GIL, and return false to be called again later. */
bool pl_torch_watch_escapes(void);
bool pl_torch_start_fallback(void);

/* In bindings.c and parameters.c, with the GIL. An owner is a class of torch._C, or NULL for that
 * module itself. `original` stays empty if there is nothing to exchange. */
typedef int pl_torch_setter(pl_py_object *self, pl_py_object *value, void *closure);
void pl_torch_exchange_function(const char *owner, const char *name, pl_py_definition *original,
                                pl_py_function *around);
void pl_torch_exchange_setter(const char *name, pl_torch_setter **original,
                              pl_torch_setter *around);
void pl_torch_watch_parameters(void);

/* In tensors.c. `reader` is the shim, or the fallback's partial version of it. */
void pl_torch_lead_searches(const pl_torch_shim *reader);
/* The data of the storage of one of torch's Python objects, or NULL. It needs the GIL, unless the
 * object cannot go away. */
const void *pl_torch_address_in(pl_py_object *object);

#endif
