/* Records what the shim, or the dispatch mode, tells of operators and of the autograd graph. */
#include "capture/exports.h"
#include "capture/holders/attributes.h"
#include "probes/torch/state.h"

#define SAVE "_ZN5torch8autograd13SavedVariableC1ERKN2at6TensorEbb"
#define SAVE_OPTIONAL "_ZN5torch8autograd13SavedVariableC1ERKSt8optionalIN2at6TensorEEbb"

enum {
    HIGHEST_RANK = 16,
    MOST_OPERAND_FIELDS = 64,
    LEAST_WORTH_WATCHING = 1024,
};

_Static_assert(PL_TORCH_READ == (int)PL_USE_READ && PL_TORCH_WRITE == (int)PL_USE_WRITE &&
                   PL_TORCH_DECLARED == (int)PL_USE_DECLARED,
               "The shim's modes go into the trace as they are.");

static pl_torch_thread *own_thread(void) {
    return &pl_torch_own;
}

static void record(pl_record_kind kind, const uint64_t *fields, size_t count) {
    pl_thread *thread = pl_enter();
    if (thread) {
        pl_record_fields(thread, kind, fields, count);
        pl_leave(thread);
    }
}

static uint32_t object_at(const void *address) {
    pl_torch_state *state = address ? pl_torch_lock() : NULL;
    if (!state)
        return 0;
    const pl_torch_storage *storage = pl_torch_storage_at(state, address);
    uint32_t object = storage ? storage->object : 0;
    pl_torch_unlock(state);
    return object;
}

static uint32_t operand_at(const void *address, size_t bytes, bool is_leaf) {
    pl_torch_state *state = pl_torch_lock();
    if (!state)
        return 0;
    pl_torch_storage *storage = pl_torch_storage_at(state, address);
    uint32_t object = storage ? storage->object : 0;
    if (storage)
        storage->is_leaf |= is_leaf;
    bool lacks_slice = state->files.count && pl_torch_lacks_slice(state, storage, address, bytes);
    pl_torch_unlock(state);
    return lacks_slice ? pl_torch_add_slice(address, bytes) : object;
}

static uint32_t spec_of(const char *type, const int64_t *sizes, size_t rank) {
    uint64_t key = pl_hash(rank, (uintptr_t)type);
    for (size_t i = 0; i < rank; i++)
        key = pl_hash(key, (uint64_t)sizes[i]);
    pl_torch_state *state = rank <= HIGHEST_RANK ? pl_torch_lock() : NULL;
    if (!state)
        return 0;
    uint32_t id = (uint32_t)pl_map_get(&state->specs, key);
    uint64_t fields[PL_SPEC_FIELDS + HIGHEST_RANK];
    fields[PL_SPEC_ID] = id ? id : pl_new_id(PL_ID_SPEC);
    pl_torch_unlock(state);
    pl_thread *thread = id ? NULL : pl_enter();
    if (!thread)
        return id;
    for (size_t i = 0; i < rank; i++)
        fields[PL_SPEC_FIELDS + i] = (uint64_t)sizes[i];
    pl_record_text(thread, PL_RECORD_SPEC, fields, PL_SPEC_FIELDS + rank, type, strlen(type));
    pl_leave(thread);
    state = pl_torch_lock();
    pl_map_put(&state->specs, key, fields[PL_SPEC_ID]);
    pl_torch_unlock(state);
    return (uint32_t)fields[PL_SPEC_ID];
}

static void operands(const uint64_t *fields, size_t count) {
    record(PL_RECORD_OPERANDS, fields, count);
}

/* Each stream has its own texts, and a name's address is quicker to look up than its characters. */
static uint32_t name_id(pl_thread *thread, const char *name) {
    uint64_t key = pl_hash(PL_RECORD_OPERATOR, (uintptr_t)name);
    uint32_t id = (uint32_t)pl_map_get(&thread->texts, key);
    if (!id) {
        id = pl_text_id(thread, name);
        pl_map_put(&thread->texts, key, id);
    }
    return id;
}

static void operator_ended(const pl_torch_operator *what, const uint64_t *pairs, size_t count) {
    pl_thread *thread = pl_enter();
    if (!thread)
        return;
    const pl_torch_thread *own = &pl_torch_own;
    pl_torch_state *state = own->has_place ? NULL : pl_torch_lock_at_place(thread, true);
    if (state)
        pl_torch_unlock(state);
    uint64_t fields[PL_OPERATOR_FIELDS + MOST_OPERAND_FIELDS];
    fields[PL_OPERATOR_STACK] = own->stack;
    fields[PL_OPERATOR_NN_MODULE] = own->nn_module;
    fields[PL_OPERATOR_NAME] = name_id(thread, what->name);
    fields[PL_OPERATOR_FLAGS] =
        what->flags | (own->flags & PL_TENSOR_COMPILED ? PL_OPERATOR_HIDES_USES : 0);
    fields[PL_OPERATOR_NODE_COUNT] = what->node_count;
    fields[PL_OPERATOR_FIRST_NODE] = what->first_node;
    count = PL_MIN(count, MOST_OPERAND_FIELDS);
    for (size_t i = 0; i < count; i++)
        fields[PL_OPERATOR_FIELDS + i] = pairs[i];
    pl_record_fields(thread, PL_RECORD_OPERATOR, fields, PL_OPERATOR_FIELDS + count);
    pl_leave(thread);
}

static uint32_t saved(const void *address, uint64_t node) {
    pl_torch_own.saves++;
    pl_torch_state *state = address ? pl_torch_lock() : NULL;
    if (!state)
        return 0;
    pl_torch_storage *storage = pl_torch_storage_at(state, address);
    uint32_t object = storage && storage->role != PL_ROLE_PARAMETER ? storage->object : 0;
    /* A tensor from before the last backward node is long-lived, and will not become
     * autograd-only. */
    bool worth_watching =
        object && storage->bytes >= LEAST_WORTH_WATCHING && storage->epoch == state->epoch;
    if (object) {
        for (size_t i = PL_TORCH_KEPT_SAVES - 1; i > 0; i--)
            storage->nodes[i] = storage->nodes[i - 1];
        storage->nodes[0] = node;
        state->pending_nodes[pl_torch_node_bit(node) / 8] |= 1U << pl_torch_node_bit(node) % 8;
    }
    pl_torch_unlock(state);
    if (object)
        record(PL_RECORD(SAVE, object, node));
    return worth_watching ? object : 0;
}

static int save_inner_tensor(pl_py_object *value, void *node) {
    const void *address = pl_torch_address_in(value);
    if (address)
        saved(address, *(uint64_t *)node);
    return 0;
}

/* For a wrapper such as a DTensor, records its inner tensors as saved. An operator runs without the
 * GIL, so only `__slots__` can be read. The wrapper keeps their values alive. */
static void wrapper_saved(const void *python, uint64_t node) {
    if (pl_py.layout && !pl_py.is_finalizing())
        pl_py_visit_slots((pl_py_object *)python, save_inner_tensor, &node);
}

static void autograd_only(uint32_t object) {
    record(PL_RECORD(AUTOGRAD_ONLY, object));
}

static void node_started(uint64_t node, bool keeps) {
    pl_thread *thread = pl_enter();
    if (!thread)
        return;
    pl_torch_state *state = pl_torch_lock_at_place(thread, true);
    pl_record_fields(thread, PL_RECORD(NODE, node, pl_torch_own.stack, keeps));
    if (state) {
        state->epoch++;
        if (node && !keeps)
            state->pending_nodes[pl_torch_node_bit(node) / 8] &=
                ~(1U << pl_torch_node_bit(node) % 8);
        pl_torch_unlock(state);
    }
    pl_leave(thread);
}

static void node_ended(void) {
    record(PL_RECORD_NODE_END, NULL, 0);
}

void pl_torch_give_role(pl_thread *thread, pl_torch_storage *storage, pl_role role,
                        uint32_t owner) {
    if (storage && (storage->role < role || (owner && storage->role == role))) {
        storage->role = role;
        pl_record_fields(thread, PL_RECORD(ROLE, storage->object, role, owner));
    }
}

static void accumulated(const void *gradient, const void *leaf) {
    pl_thread *thread = pl_enter();
    pl_torch_state *state = thread ? pl_torch_lock() : NULL;
    if (state) {
        pl_torch_storage *owner = pl_torch_storage_at(state, leaf);
        pl_torch_give_role(thread, pl_torch_storage_at(state, gradient), PL_ROLE_GRADIENT,
                           owner ? owner->object : 0);
        pl_torch_unlock(state);
    }
    if (thread)
        pl_leave(thread);
}

static void phase(pl_role role) {
    record(PL_RECORD(PHASE, role));
}

pl_torch_recorder pl_torch_recording = {
    own_thread,    object_at,     operand_at,   spec_of,    operands,    operator_ended, saved,
    wrapper_saved, autograd_only, node_started, node_ended, accumulated, phase,          NULL,
};

/* The two constructors of a SavedVariable. One may call the other. */
typedef void constructor(void *self, const void *tensor, bool is_output, bool is_inplace_on_view);
PL_EXPORT constructor pl_torch_save __asm__(SAVE);
PL_EXPORT constructor pl_torch_save_optional __asm__(SAVE_OPTIONAL);

static PL_THREAD_LOCAL const void *last_constructed;

static void construct(constructor *_Atomic *known, const char *name, void *self, const void *tensor,
                      bool is_output, bool is_inplace_on_view) {
    constructor *next = *known;
    if (!next) {
        *(void **)&next = pl_find_later_function(name);
        *known = next;
    }
    last_constructed = NULL;
    next(self, tensor, is_output, is_inplace_on_view);
    const pl_torch_shim *shim = pl_torch.shim;
    if (shim && last_constructed != self)
        shim->variable_saved(self);
    last_constructed = self;
}

void pl_torch_save(void *self, const void *tensor, bool is_output, bool is_inplace_on_view) {
    static constructor *_Atomic next;
    construct(&next, SAVE, self, tensor, is_output, is_inplace_on_view);
}

void pl_torch_save_optional(void *self, const void *tensor, bool is_output,
                            bool is_inplace_on_view) {
    static constructor *_Atomic next;
    construct(&next, SAVE_OPTIONAL, self, tensor, is_output, is_inplace_on_view);
}
