/* XLA's own threads, or a GPU, do a call's work after it has returned. They work in order, so
 * those threads' time and memory belong to the oldest call whose outputs are not ready. Readiness
 * is polled whenever the program calls or waits. Calls that end between two polls share that
 * interval. */
#include "base/clock.h"
#include "capture/control_block.h"
#include "probes/jax/state.h"

enum {
    MOST_PENDING = 64
};

/* A deleted array cannot be asked, so the work then loses its proxy. */
static bool is_ready(pl_jax_work *work) {
    pl_py_object *answer = work->proxy ? pl_py_call(pl_jax.is_ready, &work->proxy, 1) : NULL;
    work->proxy = answer ? work->proxy : NULL;
    return pl_py_take_truth(answer);
}

static void record_stretch(pl_jax_state *state, size_t count) {
    pl_thread *thread = pl_enter();
    if (!thread)
        return;
    uint64_t fields[PL_ATTRIBUTION_FIELDS + PL_SHARE_FIELDS * MOST_PENDING] = {
        thread->time - PL_MIN(state->pending_since, thread->time)};
    for (size_t i = 0; i < count; i++) {
        uint64_t *share = fields + PL_ATTRIBUTION_FIELDS + i * PL_SHARE_FIELDS;
        share[PL_SHARE_STACK] = state->pending.items[i].stack;
        share[PL_SHARE_WEIGHT] = state->pending.items[i].work;
    }
    pl_record_fields(thread, PL_RECORD_ATTRIBUTION, fields,
                     PL_ATTRIBUTION_FIELDS + count * PL_SHARE_FIELDS);
    state->pending_since = thread->time;
    pl_leave(thread);
}

static void retire(pl_jax_state *state, size_t count) {
    record_stretch(state, count);
    state->pending.count -= count;
    memmove(state->pending.items, state->pending.items + count,
            state->pending.count * sizeof(pl_jax_work));
}

void pl_jax_poll(pl_jax_state *state) {
    size_t ended = 0;
    for (size_t i = 0; i < state->pending.count; i++) {
        if (is_ready(&state->pending.items[i]))
            ended = i + 1;
        else if (state->pending.items[i].proxy)
            break;
    }
    if (ended)
        retire(state, ended);
}

void pl_jax_expect(pl_jax_state *state, pl_jax_work work) {
    if (state->pending.count == MOST_PENDING)
        retire(state, MOST_PENDING / 2);
    if (!state->pending.count)
        state->pending_since = work.began;
    pl_push(&state->pending, work);
}

void pl_jax_lose_proxy(pl_jax_state *state, const pl_jax_array *array) {
    PL_EACH (work, &state->pending)
        if (work->proxy == array->object)
            work->proxy = NULL;
}

void pl_jax_attribute(pl_jax_event *event, uint64_t since) {
    if (!event->state->pending.count)
        pl_record_fields(event->thread,
                         PL_RECORD(ATTRIBUTION,
                                   event->thread->time - PL_MIN(since, event->thread->time),
                                   event->stack, 1));
}

/* The proxy of the first call that must end before `call` does, and whose successor is from another
 * line. */
static pl_py_object *next_proxy(const pl_jax_state *state, uint64_t call) {
    const pl_jax_work *wanted = NULL;
    PL_EACH (work, &state->pending)
        wanted = work->call == call ? work : wanted;
    for (const pl_jax_work *work = state->pending.items; wanted && work < wanted; work++)
        if (work->proxy && work->thread == wanted->thread && work->space == wanted->space &&
            work->stack != work[1].stack)
            return work->proxy;
    return NULL;
}

pl_jax_wait pl_jax_begin_wait(pl_jax_state *state, uint64_t call) {
    pl_jax_wait wait = {0};
    if (call)
        pl_jax_poll(state);
    PL_EACH (work, &state->pending) {
        bool is_known = false;
        for (size_t i = 0; i < wait.count; i++)
            is_known |= wait.stacks[i] == work->stack;
        if (work->call <= call && !is_known && wait.count < PL_COUNT(wait.stacks))
            wait.stacks[wait.count++] = work->stack;
    }
    if (!wait.count)
        return wait;
    wait.began = pl_begin_device_wait();
    /* Wait for the earlier calls first. That takes no longer, and shows when each of them ends. */
    for (size_t left = state->pending.count; left--;) {
        pl_py_object *proxy = next_proxy(state, call);
        pl_py.Py_IncRef(proxy);
        pl_py_object *result = pl_py_call(pl_jax.block_until_ready, &proxy, 1);
        pl_jax_poll(state);
        pl_py.Py_DecRef(result);
        pl_py.Py_DecRef(proxy);
        if (!result)
            break;
    }
    return wait;
}

void pl_jax_end_wait(pl_jax_state *state, const pl_jax_wait *wait) {
    if (!wait->began)
        return;
    pl_end_device_wait();
    pl_jax_poll(state);
    pl_jax_event event;
    if (!pl_jax_enter(&event, state))
        return;
    uint64_t fields[PL_AWAIT_FIELDS + PL_COUNT(wait->stacks)] = {event.stack,
                                                                 pl_now() - wait->began};
    memcpy(fields + 2, wait->stacks, sizeof wait->stacks);
    pl_record_fields(event.thread, PL_RECORD_AWAIT, fields, PL_AWAIT_FIELDS + wait->count);
    pl_leave(event.thread);
}

/* The work of a program's last calls may go on until it ends. */
__attribute__((destructor)) static void attribute_the_rest(void) {
    pl_jax_state *state = pl_jax_last_state();
    if (state && state->pending.count)
        record_stretch(state, state->pending.count);
}
