/* Learns and caches the layout of an array or an executable. A reference to a sharding would keep
 * its devices and their pools alive, so a sharding is known only by its address, and only while an
 * array uses it. */
#include "probes/jax/state.h"

#include <stdio.h>

enum {
    MOST_TYPES = 4096,
    POOL_STEP = 32,
};

typedef struct {
    uint64_t hash, arrays;
} known_sharding;

static pl_py_object *ask(const char *question, pl_py_object *first, pl_py_object *second) {
    pl_py_object *arguments[] = {first, second};
    return pl_py_call(pl_py_entry(pl_jax.describer, question), arguments, second ? 2 : 1);
}

static uint64_t number_in(pl_py_object *tuple, ssize_t index) {
    pl_py_object *number = pl_py.PyTuple_GetItem(tuple, index);
    pl_py.Py_IncRef(number);
    return pl_py_take_number(number);
}

static const char *text_in(pl_py_object *tuple, ssize_t index) {
    const char *text = pl_py_text(pl_py.PyTuple_GetItem(tuple, index));
    return text ? text : "";
}

static pl_jax_space *space_for(pl_jax_state *state, pl_thread *thread, pl_py_object *pair) {
    static const char hint[] = "JAX takes that at its start, unless "
                               "XLA_PYTHON_CLIENT_PREALLOCATE=false; only other users of the "
                               "device lack it";
    const char *name = text_in(pair, 0);
    uint64_t key = pl_hash_bytes(0, name, strlen(name));
    pl_jax_space *space = pl_map_get_pointer(&state->spaces, key);
    if (space || !(space = pl_allocate(sizeof *space)))
        return space;
    *space = (pl_jax_space){pl_new_id(PL_ID_SPACE), .is_cpu = number_in(pair, 1)};
    snprintf(space->name, sizeof space->name, "%s", name);
    pl_map_put_pointer(&state->spaces, key, space);
    pl_record_text(thread,
                   PL_RECORD(TENSOR_SPACE, space->id, PL_FRAMEWORK_USES | PL_FRAMEWORK_BARE,
                             pl_text_id(thread, hint)),
                   name, strlen(name));
    return space;
}

static size_t count_spaces(pl_py_object *answer) {
    return (size_t)pl_py.PyTuple_Size(pl_py.PyTuple_GetItem(answer, 0));
}

static bool fill_spaces(pl_jax_state *state, pl_thread *thread, pl_py_object *answer,
                        pl_jax_space **spaces) {
    pl_py_object *pairs = pl_py.PyTuple_GetItem(answer, 0);
    for (size_t i = 0; i < count_spaces(answer); i++)
        if (!(spaces[i] = space_for(state, thread, pl_py.PyTuple_GetItem(pairs, (ssize_t)i))))
            return false;
    return true;
}

uint32_t pl_jax_spec(pl_jax_state *state, pl_thread *thread, const char *type, pl_jax_shape shape) {
    uint64_t fields[PL_SPEC_FIELDS + PL_JAX_HIGHEST_RANK] = {0};
    size_t count = 1 + shape.rank;
    memcpy(fields + 1, shape.lengths, sizeof shape.lengths);
    uint64_t key =
        pl_hash_bytes(pl_hash_bytes(0, type, strlen(type)), fields, count * sizeof *fields);
    if (!pl_map_get(&state->specs, key)) {
        fields[PL_SPEC_ID] = pl_new_id(PL_ID_SPEC);
        pl_map_put(&state->specs, key, fields[PL_SPEC_ID]);
        pl_record_text(thread, PL_RECORD_SPEC, fields, count, type, strlen(type));
    }
    return (uint32_t)pl_map_get(&state->specs, key);
}

static pl_jax_shape shape_in(pl_py_object *tuple) {
    pl_jax_shape shape = {.rank = PL_MIN((size_t)pl_py.PyTuple_Size(tuple), PL_JAX_HIGHEST_RANK)};
    for (size_t i = 0; i < shape.rank; i++)
        shape.lengths[i] = number_in(tuple, (ssize_t)i);
    return shape;
}

static const pl_jax_layout *intern_layout(pl_jax_state *state, pl_thread *thread,
                                          pl_py_object *answer) {
    size_t size = sizeof(pl_jax_layout) + count_spaces(answer) * sizeof(pl_jax_space *);
    pl_jax_layout *layout = pl_allocate(size);
    if (!layout || !fill_spaces(state, thread, answer, layout->spaces))
        return NULL;
    layout->count = count_spaces(answer);
    layout->bytes = number_in(answer, 1);
    layout->spec =
        pl_jax_spec(state, thread, text_in(answer, 2), shape_in(pl_py.PyTuple_GetItem(answer, 3)));
    const char *sharding = text_in(answer, 4);
    uint64_t key = pl_hash_bytes(pl_hash_bytes(0, layout, size), sharding, strlen(sharding));
    layout->sharding = *sharding ? pl_text_id(thread, sharding) : 0;
    pl_jax_layout *known = pl_map_get_pointer(&state->layouts, key);
    if (known)
        pl_free(layout, size);
    else
        pl_map_put_pointer(&state->layouts, key, layout);
    return known ? known : layout;
}

/* Keeps a reference to the abstract value, which is small, so that its address cannot be reused. */
static void remember(pl_jax_state *state, pl_py_object *type, uint64_t key,
                     const pl_jax_layout *layout) {
    if (state->types.count == MOST_TYPES) {
        pl_map_free(&state->layouts_by_type);
        __typeof__(state->types) old = state->types;
        memset(&state->types, 0, sizeof state->types);
        PL_EACH (one, &old)
            pl_py.Py_DecRef(*one);
        pl_array_free(&old);
    }
    if (pl_try_push(&state->types, type)) {
        pl_py.Py_IncRef(type);
        pl_map_put_pointer(&state->layouts_by_type, key, layout);
    }
}

static const pl_jax_layout *layout_of(pl_jax_state *state, pl_py_object *type,
                                      pl_py_object *sharding, uint64_t hash) {
    uint64_t key = pl_hash(hash, (uintptr_t)type);
    const pl_jax_layout *layout = pl_map_get_pointer(&state->layouts_by_type, key);
    if (layout)
        return layout;
    pl_py_object *answer = ask("layout", type, sharding);
    pl_thread *thread = answer ? pl_enter() : NULL;
    if (thread) {
        layout = intern_layout(state, thread, answer);
        pl_leave(thread);
    }
    if (layout)
        remember(state, type, key, layout);
    pl_py.Py_DecRef(answer);
    return layout;
}

static known_sharding *use_sharding(pl_jax_state *state, pl_py_object *sharding) {
    known_sharding *known = pl_map_get_pointer(&state->shardings, (uintptr_t)sharding);
    ssize_t hash = known ? 0 : pl_py.PyObject_Hash(sharding);
    if (hash == -1) {
        pl_py_dismiss_error();
        return NULL;
    }
    known = pl_map_get_pointer(&state->shardings, (uintptr_t)sharding);
    if (!known && (known = pl_allocate(sizeof *known))) {
        known->hash = (uint64_t)hash;
        if (!pl_map_put_pointer(&state->shardings, (uintptr_t)sharding, known))
            return NULL;
    }
    if (known)
        known->arrays++;
    return known;
}

void pl_jax_forget_sharding(pl_jax_state *state, const pl_jax_array *array) {
    known_sharding *known = pl_map_get_pointer(&state->shardings, (uintptr_t)array->sharding);
    if (known && !--known->arrays) {
        pl_map_remove(&state->shardings, (uintptr_t)array->sharding);
        pl_free(known, sizeof *known);
    }
}

/* A pool that was not preallocated grows with the arrays. */
static void ask_pool(pl_jax_space *space, pl_py_object *sharding, uint64_t more) {
    uint64_t live = space->mark.live + more;
    if (space->is_cpu || live <= space->reserved_for + space->reserved_for / POOL_STEP)
        return;
    space->reserved_for = live;
    pl_py_object *name = pl_py.Py_BuildValue("s", space->name);
    space->reserved = name ? pl_py_take_number(ask("reserved", sharding, name)) : 0;
    pl_py.Py_DecRef(name);
    pl_py_dismiss_error();
}

void pl_jax_describe(pl_jax_state *state, pl_jax_array *array) {
    pl_py_object *type = pl_py_get(array->object, "aval");
    pl_py_object *sharding = pl_py_get(array->object, "_sharding");
    const known_sharding *known = type && sharding ? use_sharding(state, sharding) : NULL;
    array->sharding = known ? sharding : NULL;
    array->layout = known ? layout_of(state, type, sharding, known->hash) : NULL;
    for (size_t i = 0; array->layout && i < array->layout->count; i++)
        ask_pool(array->layout->spaces[i], sharding, array->layout->bytes);
    if (!array->layout)
        pl_jax_note_misunderstanding(state);
    pl_py.Py_DecRef(type);
    pl_py.Py_DecRef(sharding);
}

pl_jax_program *pl_jax_program_of(pl_jax_state *state, pl_py_object *executable, bool is_users) {
    pl_jax_program *program = pl_map_get_pointer(&state->programs, (uintptr_t)executable);
    if (program)
        return program;
    pl_py_object *answer = ask("program", executable, NULL);
    size_t count = answer ? count_spaces(answer) : 0;
    program = pl_allocate(sizeof *program + count * sizeof(pl_jax_space *));
    pl_thread *thread = answer && program ? pl_enter() : NULL;
    if (thread) {
        *program =
            (pl_jax_program){number_in(answer, 1), number_in(answer, 2), number_in(answer, 3),
                             number_in(answer, 4), .work = number_in(answer, 5)};
        program->count = fill_spaces(state, thread, answer, program->spaces) ? count : 0;
        pl_leave(thread);
    }
    if (!answer)
        pl_jax_note_misunderstanding(state);
    pl_py.Py_DecRef(answer);
    if (thread && is_users)
        program->donated_scratch = pl_py_take_number(ask("donated_scratch", executable, NULL));
    if (program)
        pl_map_put_pointer(&state->programs, (uintptr_t)executable, program);
    return program;
}
