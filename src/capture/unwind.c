/* The fortified longjmp aborts on a jump within a coroutine's stack. */
#undef _FORTIFY_SOURCE
#include "capture/unwind.h"

#include "capture/modules.h"

#include <unwind.h>

/* thread->unwound maps the hash of a stack's inner frames to the bottom of the next frame outwards.
 * Equal return addresses at equal stack positions imply equal frames, except for a frame that uses
 * alloca. That shows up as two different answers for one hash, which is then marked STACK_VARIES
 * and always unwound in full. */
enum {
    STACK_ENDS = 1,
    STACK_VARIES = 2,
    MOST_REMEMBERED = 1 << 16,
};

#if defined(__x86_64__)
#define RETURN_ADDRESS_IS_BELOW_FRAME true
#else
#define RETURN_ADDRESS_IS_BELOW_FRAME false
#endif

static uintptr_t call_below(uintptr_t bottom) {
    return ((const uintptr_t *)bottom)[-1] - 1;
}

uint64_t pl_recognise_stack(const pl_thread *thread, pl_anchor anchor) {
    if (!RETURN_ADDRESS_IS_BELOW_FRAME)
        return 0;
    uint64_t hash = pl_hash(0, anchor.caller_bottom), bottom = anchor.caller_bottom;
    while (bottom > STACK_VARIES) {
        hash = pl_hash(hash, call_below(bottom));
        bottom = pl_map_get(&thread->unwound, hash);
    }
    return bottom == STACK_ENDS ? hash : 0;
}

typedef struct {
    pl_thread *thread;
    uintptr_t start;
} walk;

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument) {
    walk *state = argument;
    pl_thread *thread = state->thread;
    int interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
    pl_native_frame frame = {address - !interrupted, _Unwind_GetCFA(context)};
    if (!thread->native_frames.count && frame.bottom < state->start)
        return _URC_NO_REASON;
    bool more = address && pl_try_push(&thread->native_frames, frame) &&
                thread->native_frames.count < PL_DEEPEST_STACK;
    return more ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static PL_THREAD_LOCAL pl_thread *walking;

/* If an address has no unwind tables, libgcc reads the code there, which can crash: a coroutine's
 * outermost return address may be garbage. The linker's --wrap sends libgcc's look-up here, which
 * abandons the walk if the address lies in no module. */
const void *__real__Unwind_Find_FDE(void *address, void *bases);
const void *__wrap__Unwind_Find_FDE(void *address, void *bases);

const void *__wrap__Unwind_Find_FDE(void *address, void *bases) {
    const void *tables = __real__Unwind_Find_FDE(address, bases);
    if (!tables && !pl_same_module((uintptr_t)address, (uintptr_t)address))
        _longjmp(walking->way_out, 1);
    return tables;
}

__attribute__((noinline)) static void walk_stack(walk *state) {
    walking = state->thread;
    if (_setjmp(state->thread->way_out) == 0)
        _Unwind_Backtrace(add_frame, state);
}

/* Signal frames and switched stacks do not keep the return address just below the frame. */
static bool follows_on(const pl_native_frame *frame) {
    return frame[1].bottom > frame->bottom && frame[1].bottom - frame->bottom < 1U << 24 &&
           call_below(frame[1].bottom) == frame[1].address;
}

uint64_t pl_unwind(pl_thread *thread, pl_anchor anchor) {
    thread->native_frames.count = 0;
    walk_stack(&(walk){thread, anchor.caller_bottom});
    thread->native_cut = thread->native_frames.count == PL_DEEPEST_STACK;
    if (pl_cache_is_full(thread->unwound.count, MOST_REMEMBERED))
        pl_map_free(&thread->unwound);

    uint64_t hash = pl_hash(0, anchor.caller_bottom);
    bool remember = RETURN_ADDRESS_IS_BELOW_FRAME;
    PL_EACH (frame, &thread->native_frames) {
        hash = pl_hash(hash, frame->address);
        if (!remember)
            continue;
        uint64_t next = frame == pl_last(&thread->native_frames) ? STACK_ENDS
                        : follows_on(frame)                      ? frame[1].bottom
                                                                 : STACK_VARIES;
        uint64_t known = pl_map_get(&thread->unwound, hash);
        if (known && known != next)
            next = STACK_VARIES;
        remember = pl_map_put(&thread->unwound, hash, next) && next != STACK_VARIES;
    }
    return hash;
}
