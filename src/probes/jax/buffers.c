/* Records the memory behind arrays, and the operators that use it. */
#include "capture/stack.h"
#include "probes/jax/state.h"

enum {
    LEAST_WORTH_A_SEARCH = 256 * 1024,
    LARGEST_SCALAR = 16,
};

bool pl_jax_enter_at(pl_jax_event *event, pl_jax_state *state, uint32_t stack) {
    *event = (pl_jax_event){state, pl_enter(), stack};
    if (event->thread)
        event->thread->fields.count = 0;
    return event->thread != NULL;
}

bool pl_jax_enter(pl_jax_event *event, pl_jax_state *state) {
    if (!pl_jax_enter_at(event, state, 0))
        return false;
    event->stack = pl_host_stack_id(event->thread, PL_ANCHOR, PL_NATIVE_NEVER);
    event->thread->fields.count = 0;
    return true;
}

pl_jax_buffer *pl_jax_make_buffer(pl_jax_event *event, pl_jax_space *space, uint64_t bytes,
                                  unsigned flags, uint32_t sharding) {
    pl_jax_buffer *buffer = bytes ? pl_allocate(sizeof *buffer) : NULL;
    if (!buffer)
        return NULL;
    *buffer = (pl_jax_buffer){pl_new_id(PL_ID_OBJECT), 1, space, .bytes = bytes};
    pl_map_put_pointer(&event->state->buffers, buffer->object, buffer);
    event->state->live_bytes += bytes;
    space->mark.live += bytes;
    uint64_t reserved = space->reserved ? PL_MAX(space->reserved, space->mark.live) : 0;
    uint64_t fields[PL_TENSOR_FIELDS] = {buffer->object, space->id, event->stack, bytes,   0,
                                         flags,          0,         reserved,     sharding};
    size_t count = PL_COUNT(fields);
    while (!fields[count - 1])
        count--;
    pl_record_fields(event->thread, PL_RECORD_TENSOR, fields, count);
    if (pl_is_high_water(&space->mark) && space->mark.live >= LEAST_WORTH_A_SEARCH &&
        pl_request_search(PL_FOR_HIGH_WATER))
        space->mark.searched = space->mark.live;
    return buffer;
}

/* Finds a source's buffer to share. It compares the arrays' shard sizes, not the buffer's size,
 * since a view may be smaller than its buffer. */
static pl_jax_buffer *share(const pl_jax_arrays *sources, const pl_jax_space *space,
                            uint64_t bytes) {
    PL_EACH (source, sources) {
        PL_EACH (buffer, &(*source)->buffers) {
            if ((*buffer)->object && (*buffer)->space == space &&
                (*source)->layout->bytes == bytes) {
                (*buffer)->sharers++;
                return *buffer;
            }
        }
    }
    return NULL;
}

void pl_jax_give_buffers(pl_jax_event *event, pl_jax_array *array, const pl_jax_arrays *sources) {
    const pl_jax_layout *layout = array->layout;
    if (!layout || array->is_void || pl_jax_share_if_view(array) ||
        !pl_reserve(&array->buffers, layout->count))
        return;
    for (size_t i = 0; i < layout->count; i++) {
        pl_jax_buffer *buffer = sources ? share(sources, layout->spaces[i], layout->bytes) : NULL;
        if (!buffer)
            buffer =
                pl_jax_make_buffer(event, layout->spaces[i], layout->bytes, 0, layout->sharding);
        if (buffer)
            pl_push(&array->buffers, buffer);
    }
    pl_jax_locate_buffer(array);
}

void pl_jax_release(pl_jax_event *event, pl_jax_buffer *buffer) {
    if (!buffer->object)
        return;
    if (event->thread)
        pl_record_fields(event->thread, PL_RECORD(TENSOR_RELEASE, buffer->object, event->stack));
    pl_map_remove(&event->state->buffers, buffer->object);
    pl_jax_forget_address(buffer);
    event->state->live_bytes -= buffer->bytes;
    buffer->space->mark.live -= buffer->bytes;
    buffer->object = 0;
}

void pl_jax_drop_buffer(pl_jax_event *event, pl_jax_buffer *buffer) {
    if (--buffer->sharers)
        return;
    pl_jax_release(event, buffer);
    pl_free(buffer, sizeof *buffer);
}

void pl_jax_drop_buffers(pl_jax_event *event, pl_jax_array *array) {
    PL_EACH (buffer, &array->buffers)
        pl_jax_drop_buffer(event, *buffer);
    pl_array_free(&array->buffers);
    array->address = 0;
}

void pl_jax_delete_buffers(pl_jax_event *event, pl_jax_array *array) {
    if (array->buffers.count == 1 && array->buffers.items[0]->has_views)
        pl_jax_drop_buffers(event, array);
    PL_EACH (buffer, &array->buffers)
        pl_jax_release(event, *buffer);
}

/* Scalars are never marked as escaped: no advice worth giving depends on them. */
void pl_jax_escape(pl_jax_event *event, const pl_jax_array *array) {
    PL_EACH (one, &array->buffers) {
        pl_jax_buffer *buffer = *one;
        if (buffer->object && !buffer->escaped && buffer->bytes > LARGEST_SCALAR)
            pl_record_fields(event->thread, PL_RECORD(TENSOR_ESCAPE, buffer->object));
        buffer->escaped = true;
    }
}

void pl_jax_add_operand(pl_jax_event *event, const pl_jax_buffer *buffer, unsigned mode,
                        uint32_t spec) {
    if (!buffer->object || !pl_reserve(&event->thread->fields, PL_OPERAND_FIELDS))
        return;
    pl_push(&event->thread->fields, buffer->object);
    pl_push(&event->thread->fields, (mode | PL_USE_DECLARED) + (uint64_t)spec * PL_SPEC_FACTOR);
}

void pl_jax_add_operands(pl_jax_event *event, const pl_jax_arrays *arrays, unsigned mode) {
    PL_EACH (array, arrays)
        PL_EACH (buffer, &(*array)->buffers)
            pl_jax_add_operand(
                event, *buffer, mode,
                (mode & PL_USE_WRITE) && (*buffer)->sharers == 1 ? (*array)->layout->spec : 0);
}

void pl_jax_record_operator(pl_jax_event *event, const char *name, unsigned flags) {
    pl_thread *thread = event->thread;
    if (!thread->fields.count)
        return;
    pl_record_fields(thread, PL_RECORD_OPERANDS, thread->fields.items, thread->fields.count);
    thread->fields.count = 0;
    pl_record_fields(
        thread, PL_RECORD(OPERATOR, event->stack, 0, name ? pl_text_id(thread, name) : 0, flags));
}

void pl_jax_count_visit(const pl_jax_event *event, bool is_new_call) {
    if (event->state->live_bytes >= LEAST_WORTH_A_SEARCH)
        pl_count_visit(event->thread, event->stack, is_new_call);
}

/* XLA writes "allocating 123 bytes", "to allocate 123 bytes" or "to allocate 1.50GiB". */
static uint64_t bytes_named_in(const char *error) {
    const char *at = strstr(error, "allocat");
    at = at ? strchr(at, ' ') : NULL;
    if (!at)
        return 0;
    uint64_t digits = 0, divisor = 0;
    for (at++; (*at >= '0' && *at <= '9') || *at == '.'; at++) {
        digits = *at == '.' ? digits : digits * 10 + (uint64_t)(*at - '0');
        divisor = *at == '.' ? 1 : divisor * 10;
    }
    static const char units[] = "KMGT";
    const char *unit = *at ? strchr(units, *at) : NULL;
    return (digits << (unit ? 10 * (unit - units + 1) : 0)) / PL_MAX(divisor, 1);
}

static const pl_jax_space *fullest_space(const pl_jax_state *state) {
    const pl_jax_space *fullest = NULL;
    for (size_t i = 0; i < state->spaces.capacity; i++) {
        const pl_jax_space *space = (const void *)state->spaces.entries[i].value;
        if (space && (!fullest || space->mark.live > fullest->mark.live))
            fullest = space;
    }
    return fullest;
}

uint64_t pl_jax_bytes_refused(pl_py_error *error) {
    const char *type = error->type ? pl_py_field(error->type, PL_PY_TYPE_NAME) : "";
    if (!strstr(type, "RuntimeError") && strcmp(type, "ValueError") != 0)
        return PL_JAX_NOT_REFUSED;
    pl_py.PyErr_NormalizeException(&error->type, &error->value, &error->traceback);
    pl_py_object *string = pl_py.PyObject_Str(error->value);
    pl_py_dismiss_error();
    const char *text = pl_py_text(string), *found = text ? strstr(text, "Out of memory") : NULL;
    uint64_t bytes = found ? bytes_named_in(found) : PL_JAX_NOT_REFUSED;
    pl_py.Py_DecRef(string);
    return bytes;
}

void pl_jax_record_failure(pl_jax_state *state, pl_py_error *error, const pl_jax_space *likely) {
    static const void *last; /* One exception passes through several wrappers. */
    uint64_t bytes = pl_jax_bytes_refused(error);
    if (bytes == PL_JAX_NOT_REFUSED)
        return;
    const pl_jax_space *space = likely ? likely : fullest_space(state);
    pl_jax_event event;
    if (space && (error->value != last || !error->traceback) && pl_jax_enter(&event, state)) {
        static const char reason[] = "out of memory";
        pl_record_text(event.thread,
                       PL_RECORD(TENSOR_FAILURE, space->id, event.stack, bytes, space->mark.live,
                                 space->reserved),
                       reason, strlen(reason));
        pl_request_search(PL_FOR_FAILURE);
        pl_leave(event.thread);
        last = error->value;
    }
}

bool pl_jax_has_void(const pl_jax_arrays *arrays) {
    PL_EACH (array, arrays)
        if ((*array)->is_void)
            return true;
    return false;
}
