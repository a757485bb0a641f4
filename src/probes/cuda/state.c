#include "probes/cuda/state.h"

#include "capture/memory.h"
#include "probes/cuda/blocks.h"

#include <errno.h>

pl_cu_state *pl_cu_own_state(void) {
    static void *_Atomic slot;
    return pl_process_state(&slot, sizeof(pl_cu_state));
}

/* Under a framework the native frames are all its own, and many. */
static uint32_t stack_of(const pl_cu_call *call) {
    return call->state->has_pool
               ? pl_host_stack_id(call->thread, call->anchor, PL_NATIVE_IF_NO_PYTHON)
               : pl_stack_id(call->thread, call->anchor);
}

bool pl_cu_begin(pl_cu_call *call, bool with_stack) {
    call->thread = pl_enter();
    if (!call->thread)
        return false;
    call->state = pl_cu_own_state();
    if (!pl_cu_require(call->state)) {
        pl_leave(call->thread);
        return false;
    }
    call->stack = with_stack ? stack_of(call) : 0;
    pl_cu_take_back(call);
    return true;
}

void pl_cu_end(pl_cu_call *call) {
    pl_cu_let_go(call);
    pl_leave(call->thread);
}

void pl_cu_let_go(pl_cu_call *call) {
    pl_release(&call->state->lock);
}

void pl_cu_take_back(pl_cu_call *call) {
    pl_acquire(&call->state->lock);
    pl_restamp(call->thread);
}

void pl_cu_take_stack(pl_cu_call *call) {
    pl_cu_let_go(call);
    call->stack = stack_of(call);
    pl_cu_take_back(call);
}

bool pl_cu_require(bool succeeded) {
    if (!succeeded)
        pl_recording_failed(ENOMEM);
    return succeeded;
}

void *pl_cu_new_entry(pl_map *map, uint64_t key, size_t size) {
    void *entry = pl_allocate(size);
    if (pl_cu_require(entry && pl_map_put_pointer(map, key, entry)))
        return entry;
    pl_free(entry, size);
    return NULL;
}

void pl_cu_add_limit(pl_cu_call *call, pl_limits limit) {
    if (!(call->state->limits & limit))
        pl_record_fields(call->thread, PL_RECORD(LIMITS, limit));
    call->state->limits |= limit;
    /* CuPy's arrays are in another part of the process, on which the limit does not bear. */
    for (size_t i = 0; limit == PL_LIMIT_HIDDEN_USES && i < call->state->carved.count; i++)
        pl_cu_escape(call, call->state->carved.items[i], PL_ESCAPE_INDIRECT);
}

void pl_cu_lose_sight(pl_cu_call *call, const char *note) {
    if (!(call->state->limits & PL_LIMIT_HIDDEN_USES))
        pl_record_note(call->thread, note);
    pl_cu_add_limit(call, PL_LIMIT_HIDDEN_USES);
}

void pl_cu_note_once(pl_cu_call *call, pl_cu_note_kind kind, const char *note) {
    if (!(atomic_fetch_or(&call->state->notes, kind) & kind))
        pl_record_note(call->thread, note);
}
