/* Guides the search for holders through tensors, modules, optimizers and autograd graphs. */
#include "capture/holders/attributes.h"
#include "capture/holders/search.h"
#include "capture/memory.h"
#include "probes/torch/state.h"

enum {
    PYTHON_TENSOR = PL_VERTEX_TORCH,
    MODULE,
    OPTIMIZER,
    TENSOR = PL_VERTEX_NATIVE,
};

#define MIXED UINT64_MAX

/* A storage as it was when the search began. Other threads go on allocating meanwhile. */
typedef struct {
    pl_torch_storage storage;
    uint32_t vertex;
    bool is_saved;
} snapshot;

typedef struct {
    uint32_t snapshot, next; /* The next save for the same node, from 1. */
} save;

typedef struct {
    PL_ARRAY(snapshot) storages;
    PL_ARRAY(save) saves;
    pl_indexes mapped;
    pl_map by_address, by_node;
    pl_map holders_by_file; /* A hash of the variables that hold its slices, or MIXED. */
    bool has_leaves;        /* Other than parameters. */
} survey;

static const pl_torch_shim *reader;

static void forget_survey(void *state) {
    survey *all = state;
    pl_array_free(&all->storages);
    pl_array_free(&all->saves);
    pl_array_free(&all->mapped);
    pl_map_free(&all->by_address);
    pl_map_free(&all->by_node);
    pl_map_free(&all->holders_by_file);
}

static survey *own_survey(void) {
    static void *_Atomic slot;
    return pl_process_state_that_owns(&slot, sizeof(survey), forget_survey);
}

static unsigned classify(const char *base) {
    return strcmp(base, PL_TORCH_TENSOR_TYPE) == 0 ? PYTHON_TENSOR
           : strcmp(base, "Module") == 0           ? MODULE
           : strcmp(base, "Optimizer") == 0        ? OPTIMIZER
                                                   : 0;
}

/* Returns the TensorImpl in a Python tensor. The offset is a guess, so the pointer is checked for
 * readability until one tensor has pointed back at its Python object. */
static const void *unwrap(const pl_py_object *object) {
    static bool is_confirmed;
    const char *tensor = pl_py_field(object, reader->tensor_offset);
    if (!tensor || !reader->owner_of)
        return tensor;
    if (!is_confirmed) {
        pl_safe_reader memory = {.guarded = true};
        pl_peek_byte(&memory, (uintptr_t)tensor);
        pl_peek_byte(&memory, (uintptr_t)tensor + reader->tensor_size - 1);
        if (memory.failed)
            return NULL;
    }
    bool is_its_own = reader->owner_of(tensor) == object;
    is_confirmed |= is_its_own;
    return is_its_own ? tensor : NULL;
}

const void *pl_torch_address_in(pl_py_object *object) {
    const void *within =
        reader && pl_py_has_base(object, PL_TORCH_TENSOR_TYPE) ? unwrap(object) : NULL;
    pl_torch_tensor tensor = {0};
    if (within)
        reader->describe_tensor(within, &tensor);
    return tensor.address;
}

static void start(pl_holder_search *search) {
    survey *all = own_survey();
    pl_torch_state *state = all ? pl_torch_lock() : NULL;
    if (!state)
        return;
    all->storages.count = all->saves.count = all->mapped.count = 0;
    pl_map_clear(&all->by_address);
    pl_map_clear(&all->by_node);
    all->has_leaves = false;
    for (size_t i = 0; i < state->storages.capacity; i++) {
        const pl_torch_storage *storage = (const void *)state->storages.entries[i].value;
        if (!storage || !pl_try_push(&all->storages, (snapshot){*storage, PL_NONE, false}))
            continue;
        uint32_t index = (uint32_t)all->storages.count - 1;
        pl_map_put(&all->by_address, (uintptr_t)storage->address, index + 1);
        /* Count only storages seen by an earlier search: a new one may have no name yet. */
        search->bytes_wanted[PL_HELD_TENSOR] += storage->holders ? storage->bytes : 0;
        if (storage->is_mapped)
            pl_push(&all->mapped, index);
        all->has_leaves |= storage->is_leaf && storage->role != PL_ROLE_PARAMETER;
        for (const uint64_t *node = storage->nodes; node < storage->nodes + PL_TORCH_KEPT_SAVES;
             node++) {
            if (!pl_torch_node_is_pending(state, *node) ||
                !pl_try_push(&all->saves, (save){index, pl_map_get(&all->by_node, *node)}))
                continue;
            pl_map_put(&all->by_node, *node, all->saves.count);
            all->storages.items[index].is_saved = true;
        }
    }
    pl_torch_unlock(state);
}

static snapshot *snapshot_at(const survey *all, const void *address) {
    uint64_t number = pl_map_get(&all->by_address, (uintptr_t)address);
    for (size_t i = 0; address && !number && i < all->mapped.count; i++) {
        snapshot *one = &all->storages.items[all->mapped.items[i]];
        if ((uintptr_t)address - (uintptr_t)one->storage.address < one->storage.bytes)
            return one;
    }
    return number ? &all->storages.items[number - 1] : NULL;
}

static uint32_t storage_vertex(pl_holder_search *search, snapshot *one) {
    if (one->vertex != PL_NONE)
        return one->vertex;
    /* The storage's address may also be a host block's, so use the snapshot's address as the
     * key. */
    one->vertex = pl_vertex_for(search, one, PL_VERTEX_MEMORY, 0);
    if (one->vertex != PL_NONE) {
        pl_vertex *vertex = &search->vertices.items[one->vertex];
        vertex->part = PL_HELD_TENSOR;
        vertex->role = one->storage.role == PL_ROLE_PARAMETER ? PL_ROLE_PARAMETER : 0;
        search->bytes_found[PL_HELD_TENSOR] += one->storage.holders ? one->storage.bytes : 0;
    }
    return one->vertex;
}

static uint32_t tensor_vertex(pl_holder_search *search, const void *tensor) {
    return tensor ? pl_vertex_for(search, tensor, TENSOR, 0) : PL_NONE;
}

static uint32_t node_vertex(pl_holder_search *search, const void *node) {
    return node ? pl_vertex_for(search, node, PL_VERTEX_NODE, 0) : PL_NONE;
}

static void give_role(pl_holder_search *search, uint32_t vertex, pl_role role) {
    if (vertex != PL_NONE)
        search->vertices.items[vertex].role = PL_MAX(search->vertices.items[vertex].role, role);
}

static int add_python_edge(pl_py_object *to, void *search) {
    pl_add_edge(search, pl_python_vertex(search, to));
    return 0;
}

static void expand_python_tensor(pl_holder_search *search, uint32_t index) {
    pl_py_object *object = (pl_py_object *)search->vertices.items[index].key;
    const void *tensor = unwrap(object);
    pl_torch_tensor is = {0};
    if (tensor)
        reader->describe_tensor(tensor, &is);
    search->vertices.items[index].found += is.holds_python && is.address;
    if (strcmp(pl_py_type_name(object), "Parameter") == 0)
        give_role(search, index, PL_ROLE_PARAMETER);
    pl_add_edge(search, tensor_vertex(search, tensor));
    if (is.address)
        return;
    /* A wrapper, such as a DTensor, keeps its data in attributes. */
    pl_py_visit_slots(object, add_python_edge, search);
    pl_py_object *attributes = pl_py_attributes(object);
    if (attributes)
        add_python_edge(attributes, search);
}

/* Reference counts are not checked for a saved tensor, since its nodes' references cannot be
 * seen. */
static void expand_tensor(pl_holder_search *search, uint32_t index) {
    survey *all = own_survey();
    pl_torch_tensor is = {0};
    reader->describe_tensor(search->vertices.items[index].key, &is);
    snapshot *one = snapshot_at(all, is.address);
    uint32_t storage = one ? storage_vertex(search, one) : PL_NONE;
    pl_add_edge(search, storage);
    search->vertices.items[index].scalar = is.scalar;
    if (storage != PL_NONE && !one->is_saved && !one->storage.is_mapped) {
        search->vertices.items[storage].expected = is.storage_references;
        search->vertices.items[index].expected = is.references;
    } else if (!is.address) {
        search->vertices.items[index].expected = is.references;
    }
    /* A wrapper's data is in its Python object. And a view's base and its Python object may keep
     * each other, with no variable for either. */
    if (is.python && is.holds_python && !is.address)
        add_python_edge((pl_py_object *)is.python, search);
    else if (is.python && is.python_counts)
        pl_python_vertex(search, (pl_py_object *)is.python);
    uint32_t base = tensor_vertex(search, is.base), gradient = tensor_vertex(search, is.gradient);
    pl_add_edge(search, base);
    pl_add_edge(search, gradient);
    if (!one || one->storage.role == PL_ROLE_PARAMETER)
        give_role(search, gradient, PL_ROLE_GRADIENT);
    pl_add_edge(search, node_vertex(search, is.node));
}

/* A graph keeps its leaves and their gradients even after its backward pass. Parameters are
 * skipped: every graph reaches them, which says nothing about who holds them. */
static void add_leaf(pl_holder_search *search, const void *leaf) {
    pl_torch_tensor is = {0};
    reader->describe_tensor(leaf, &is);
    const snapshot *one = snapshot_at(own_survey(), is.address);
    if (one && one->storage.role != PL_ROLE_PARAMETER)
        pl_add_edge(search, tensor_vertex(search, leaf));
}

static void expand_node(pl_holder_search *search, uint32_t index) {
    survey *all = own_survey();
    const void *node = search->vertices.items[index].key;
    pl_torch_node is = reader->describe_node(node);
    for (uint64_t at = pl_map_get(&all->by_node, is.number); at; at = all->saves.items[at - 1].next)
        pl_add_edge(search, storage_vertex(
                                search, &all->storages.items[all->saves.items[at - 1].snapshot]));
    if (is.leaf && all->has_leaves)
        add_leaf(search, is.leaf);
    for (size_t i = 0; (all->saves.count || all->has_leaves) && i < is.next_count; i++)
        pl_add_edge(search, node_vertex(search, reader->next_node(node, i)));
}

static void mark_attribute(pl_holder_search *search, pl_py_object *attributes, const char *name,
                           pl_role role) {
    pl_py_object *value = pl_py_entry(attributes, name);
    uint32_t vertex = value ? pl_python_vertex(search, value) : PL_NONE;
    give_role(search, vertex, role);
    /* What has the model itself is not to be deleted. What only shares its tensors, as a loaded
     * checkpoint may, can be. */
    if (vertex != PL_NONE)
        search->vertices.items[vertex].delicate = true;
}

static void expand(pl_holder_search *search, uint32_t index) {
    unsigned kind = search->vertices.items[index].kind;
    if (kind == PYTHON_TENSOR) {
        expand_python_tensor(search, index);
    } else if (kind == TENSOR) {
        expand_tensor(search, index);
    } else if (kind == PL_VERTEX_NODE) {
        expand_node(search, index);
    } else {
        pl_py_object *object = (pl_py_object *)search->vertices.items[index].key;
        pl_py_object *attributes = pl_py_attributes(object);
        mark_attribute(search, attributes, kind == MODULE ? "_parameters" : "param_groups",
                       PL_ROLE_PARAMETER);
        mark_attribute(search, attributes, kind == MODULE ? "_buffers" : "state",
                       kind == MODULE ? PL_ROLE_PARAMETER : PL_ROLE_STATE);
        pl_add_python_edges(search, object);
    }
}

static const char *label(const pl_vertex *from, const pl_vertex *to) {
    if (from->kind != TENSOR)
        return NULL;
    pl_torch_tensor is = {0};
    reader->describe_tensor(from->key, &is);
    return to->key == is.gradient ? ".grad" : "";
}

static bool is_transparent(const char *attribute) {
    return strcmp(attribute, "_modules") == 0 || strcmp(attribute, "_parameters") == 0 ||
           strcmp(attribute, "_buffers") == 0;
}

static bool takes_name(uintptr_t instance) {
    pl_torch_state *state = pl_torch_lock();
    bool is_unnamed = pl_map_get(&state->unnamed_nn_modules, instance);
    if (is_unnamed)
        pl_map_remove(&state->unnamed_nn_modules, instance);
    pl_torch_unlock(state);
    return is_unnamed;
}

static void name_nn_modules(pl_holder_search *search) {
    PL_EACH (vertex, &search->vertices) {
        if (vertex->kind != MODULE || !vertex->claims || !takes_name((uintptr_t)vertex->key))
            continue;
        uint32_t first = vertex->claims;
        while (search->claims.items[first - 1].next)
            first = search->claims.items[first - 1].next;
        char path[PL_LONGEST_PATH];
        pl_write_path(search, first, path);
        pl_record_text(search->thread, PL_RECORD(NN_MODULE_NAME, (uintptr_t)vertex->key), path,
                       strlen(path));
    }
}

static uint64_t hash_of_holders(const pl_holder_search *search, uint32_t vertex) {
    uint64_t hash = 1;
    for (uint32_t at = search->vertices.items[vertex].claims; at;
         at = search->claims.items[at - 1].next)
        hash = pl_hash(hash, search->claims.items[at - 1].variable);
    return hash;
}

/* A file is unmapped only when its last slice goes. If `a` and `b` each hold one, deleting `a`
 * frees nothing. So slices count as held by others unless all have the same holders. */
static void compare_slices(const pl_holder_search *search, survey *all) {
    pl_map_clear(&all->holders_by_file);
    PL_EACH (index, &all->mapped) {
        const snapshot *one = &all->storages.items[*index];
        if (!one->storage.file || one->vertex == PL_NONE)
            continue;
        uint64_t own = hash_of_holders(search, one->vertex);
        uint64_t known = pl_map_get(&all->holders_by_file, (uintptr_t)one->storage.file);
        pl_map_put(&all->holders_by_file, (uintptr_t)one->storage.file,
                   known && known != own ? MIXED : own);
    }
}

static unsigned unseen_holders_of(const survey *all, const snapshot *one) {
    if (one->vertex == PL_NONE)
        return one->is_saved ? PL_OTHERS_GRAPH : PL_OTHERS_DIRECT;
    const void *file = one->storage.file;
    return file && pl_map_get(&all->holders_by_file, (uintptr_t)file) == MIXED ? PL_OTHERS_DIRECT
                                                                               : 0;
}

static void finish(pl_holder_search *search) {
    survey *all = own_survey();
    pl_torch_state *state = all ? pl_torch_lock() : NULL;
    if (!state)
        return;
    pl_torch_unlock(state);
    name_nn_modules(search);
    compare_slices(search, all);
    PL_EACH (one, &all->storages)
        pl_record_holders(search, PL_HELD_TENSOR, one->storage.object, one->vertex,
                          unseen_holders_of(all, one), &one->storage.holders);
    pl_torch_lock();
    PL_EACH (one, &all->storages) {
        pl_torch_storage *storage = pl_torch_storage_at(state, one->storage.address);
        if (!storage || storage->object != one->storage.object)
            continue;
        storage->holders = one->storage.holders;
        if (one->vertex != PL_NONE)
            pl_torch_give_role(search->thread, storage, search->vertices.items[one->vertex].role,
                               0);
    }
    pl_torch_unlock(state);
}

void pl_torch_lead_searches(const pl_torch_shim *with) {
    static const pl_holder_adapter adapter = {PL_KINDS_FROM(PYTHON_TENSOR, 3) |
                                                  PL_KINDS_FROM(PL_VERTEX_NODE, 2),
                                              classify,
                                              expand,
                                              label,
                                              is_transparent,
                                              start,
                                              finish};
    reader = with;
    pl_add_holder_adapter(&adapter);
}
