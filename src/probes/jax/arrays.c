/* Hooks tp_alloc and tp_dealloc of JAX's array type. An array is still empty when it is allocated,
 * so it is "settled" (described and recorded) later: when the wrapped call that made it ends. A
 * "stray", made outside any wrapped call, is settled at the next event or safe point. */
#include "probes/jax/state.h"

enum {
    TYPE_SIZE = 32,
    TYPE_ALLOCATE = 304,
    LONGEST_HEADER = 48, /* An array's bytes beyond this are zero until it is constructed. */
};

PL_THREAD_LOCAL pl_jax_call pl_jax_own_call;

static pl_py_object *(*allocate_array)(pl_py_object *type, ssize_t items);
static void (*deallocate_array)(pl_py_object *object);

static bool is_constructed(const pl_py_object *object) {
    size_t size = (size_t)pl_py_field(pl_jax.array_type, TYPE_SIZE);
    for (size_t at = LONGEST_HEADER; at + sizeof(void *) <= size; at += sizeof(void *))
        if (pl_py_field(object, at))
            return true;
    return false;
}

static void take_made(pl_jax_state *state, uint64_t call, pl_jax_arrays *made) {
    size_t kept = 0;
    PL_EACH (one, &state->unsettled) {
        pl_jax_array *array = *one;
        array->is_settled =
            array->call == call && is_constructed(array->object) && pl_try_push(made, array);
        if (array->is_settled)
            pl_py.Py_IncRef(array->object);
        else
            state->unsettled.items[kept++] = array;
    }
    state->unsettled.count = kept;
    PL_EACH (array, made)
        pl_jax_describe(state, *array);
}

void pl_jax_let_go(pl_jax_arrays *made) {
    PL_EACH (array, made)
        pl_py.Py_DecRef((*array)->object);
    pl_array_free(made);
}

void pl_jax_settle_strays(pl_jax_state *state) {
    if (!state->wants_settling)
        return;
    state->wants_settling = false;
    pl_jax_arrays made = {0};
    take_made(state, 0, &made);
    PL_EACH (array, &made) {
        pl_jax_event event;
        if (!pl_jax_enter_at(&event, state, (*array)->stack))
            break;
        pl_jax_give_buffers(&event, *array, NULL);
        pl_jax_add_operands(&event, &(pl_jax_arrays){array, 1, 1}, PL_USE_WRITE);
        pl_jax_record_operator(&event, NULL, 0);
        pl_leave(event.thread);
    }
    pl_jax_let_go(&made);
}

static int settle_at_safe_point(void *unused) {
    (void)unused;
    pl_jax_state *state = pl_jax_own_state();
    if (state)
        pl_jax_settle_strays(state);
    return 0;
}

void pl_jax_adopt(pl_jax_state *state, pl_py_object *object) {
    pl_jax_array *array = pl_jax_array_of(state, object);
    if (!array && (array = pl_allocate(sizeof *array))) {
        array->object = object;
        if (!pl_map_put_pointer(&state->arrays, (uintptr_t)object, array) ||
            !pl_try_push(&state->unsettled, array))
            array->is_settled = true;
    }
    if (!array || array->is_settled)
        return;
    array->call = pl_jax_own_call.number;
    pl_jax_event event;
    if (array->call || !pl_jax_enter(&event, state))
        return;
    array->stack = event.stack;
    pl_leave(event.thread);
    if (!state->wants_settling)
        pl_py.Py_AddPendingCall(settle_at_safe_point, NULL);
    state->wants_settling = true;
}

pl_jax_call pl_jax_begin_call(pl_jax_state *state) {
    pl_jax_settle_strays(state);
    pl_jax_call outer = pl_jax_own_call;
    pl_jax_own_call = (pl_jax_call){.number = ++state->calls};
    return outer;
}

pl_jax_call pl_jax_end_call(pl_jax_state *state, pl_jax_call outer, pl_jax_arrays *made) {
    pl_jax_call ended = pl_jax_own_call;
    pl_jax_own_call = outer;
    pl_jax_own_call.inner_compile_ns += ended.inner_compile_ns;
    take_made(state, ended.number, made);
    return ended;
}

static pl_py_object *allocate(pl_py_object *type, ssize_t items) {
    pl_py_object *object = allocate_array(type, items);
    pl_jax_state *state = object ? pl_jax_own_state() : NULL;
    if (state)
        pl_jax_adopt(state, object);
    return object;
}

static void forget(pl_jax_state *state, pl_jax_array *array) {
    pl_map_remove(&state->arrays, (uintptr_t)array->object);
    for (size_t i = state->unsettled.count; !array->is_settled && i-- > 0;)
        if (state->unsettled.items[i] == array)
            pl_remove(&state->unsettled, i);
    for (pl_jax_array *kept = array->first_kept; kept; kept = kept->next_kept)
        kept->holder = NULL;
    pl_jax_array **link = array->holder ? &array->holder->first_kept : NULL;
    while (link && *link != array)
        link = &(*link)->next_kept;
    if (link)
        *link = array->next_kept;
    pl_jax_forget_sharding(state, array);
    pl_jax_lose_proxy(state, array);

    pl_jax_event event = {state, NULL, 0};
    bool releases = false;
    PL_EACH (buffer, &array->buffers)
        releases |= (*buffer)->object && (*buffer)->sharers == 1;
    releases = releases && pl_jax_enter(&event, state);
    pl_jax_drop_buffers(&event, array);
    if (releases)
        pl_leave(event.thread);
    pl_free(array, sizeof *array);
}

/* No Python code may run here: it could see an object that is half deallocated. */
static void deallocate(pl_py_object *object) {
    pl_jax_state *state = pl_jax_own_state();
    pl_jax_array *array = state ? pl_jax_array_of(state, object) : NULL;
    if (array)
        forget(state, array);
    deallocate_array(object);
}

void pl_jax_watch_arrays(void) {
    pl_py_exchange_slot(pl_jax.array_type, TYPE_ALLOCATE, &allocate_array, allocate);
    pl_py_exchange_slot(pl_jax.array_type, PL_PY_TYPE_DEALLOCATE, &deallocate_array, deallocate);
}
