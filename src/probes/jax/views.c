/* Recognises memory that enters JAX without a copy. `jnp.from_dlpack(a)` and, on the CPU,
 * `jax.device_put(np.asarray(a))` each give a new array on the buffer of `a`. So a buffer's address
 * is noted when it leaves JAX or comes from outside. No other buffer is asked for its address,
 * since that would wait for its computation. */
#include "probes/jax/state.h"

enum {
    LEAST_WORTH_ASKING = 1024
};

void pl_jax_ask_address(pl_jax_array *array) {
    if (!array->address && array->layout && array->layout->count == 1 &&
        array->layout->bytes >= LEAST_WORTH_ASKING)
        array->address = pl_py_take_number(pl_py_call(pl_jax.address_of, &array->object, 1));
}

/* How many of a space's located buffers start at or below an address. */
static size_t count_up_to(const pl_jax_space *space, uint64_t address) {
    return PL_FIRST_WHERE(i, space->located.count, space->located.items[i]->address > address);
}

void pl_jax_locate_buffer(const pl_jax_array *array) {
    pl_jax_buffer *buffer = array->buffers.count == 1 ? array->buffers.items[0] : NULL;
    if (!array->address || !buffer || !buffer->object || buffer->address ||
        !pl_reserve(&buffer->space->located, 1))
        return;
    size_t at = count_up_to(buffer->space, array->address);
    pl_open_gap(&buffer->space->located, at);
    buffer->space->located.items[at] = buffer;
    buffer->address = array->address;
}

void pl_jax_forget_address(pl_jax_buffer *buffer) {
    for (size_t at = buffer->address ? count_up_to(buffer->space, buffer->address) : 0; at-- > 0;) {
        if (buffer->space->located.items[at] == buffer) {
            pl_remove(&buffer->space->located, at);
            break;
        }
    }
    buffer->address = 0;
}

bool pl_jax_share_if_view(pl_jax_array *array) {
    size_t below = array->address ? count_up_to(array->layout->spaces[0], array->address) : 0;
    pl_jax_buffer *buffer = below ? array->layout->spaces[0]->located.items[below - 1] : NULL;
    if (!buffer || array->address + array->layout->bytes > buffer->address + buffer->bytes ||
        !pl_try_push(&array->buffers, buffer))
        return false;
    buffer->sharers++;
    buffer->has_views = true;
    return true;
}
