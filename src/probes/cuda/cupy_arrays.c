#include "probes/cuda/cupy_arrays.h"

#include <stdio.h>

enum {
    LEAST_WORTH_A_SEARCH = 256 * 1024
};

static pl_cu_cupy_pool *pool_of(pl_cu_call *call, uint64_t ordinal) {
    pl_cu_state *state = call->state;
    pl_cu_cupy_pool *pool = ordinal < PL_COUNT(state->cupy) ? &state->cupy[ordinal] : NULL;
    if (!pool || pool->space)
        return pool;
    state->has_cupy = true;
    char name[32];
    snprintf(name, sizeof name, "cupy:%u", (unsigned)ordinal);
    pool->space = pl_new_id(PL_ID_SPACE);
    pl_record_text(call->thread,
                   PL_RECORD(TENSOR_SPACE, pool->space, PL_FRAMEWORK_USES | PL_FRAMEWORK_BARE),
                   name, strlen(name));
    return pool;
}

static void count_visit(const pl_cu_call *call) {
    if (call->state->cupy_bytes >= LEAST_WORTH_A_SEARCH)
        pl_count_visit(call->thread, call->stack, false);
}

static void release(pl_cu_call *call, pl_cu_block *array, uint32_t stack) {
    pl_cu_cupy_pool *pool = &call->state->cupy[array->ordinal];
    pool->mark.live -= array->size;
    call->state->cupy_bytes -= array->size;
    pl_record_fields(call->thread, PL_RECORD(TENSOR_RELEASE, array->object, stack, pool->reserved));
    pl_cu_remove_block(call->state, &call->state->carved, array);
}

/* These were released unheard: before the hook came in, or by another thread. */
static void release_within(pl_cu_call *call, uint64_t start, uint64_t size) {
    for (pl_cu_block *old;
         (old = pl_cu_block_from(&call->state->carved, start)) && old->start < start + size;) {
        pl_cu_escape(call, old, PL_ESCAPE_CONTEXT);
        release(call, old, 0);
    }
}

static void record_failure(pl_cu_call *call, const pl_cu_cupy_pool *pool, uint64_t bytes) {
    static const char error[] = "out of memory";
    pl_record_text(
        call->thread,
        PL_RECORD(TENSOR_FAILURE, pool->space, call->stack, bytes, pool->mark.live, pool->reserved),
        error, strlen(error));
    pl_request_search(PL_FOR_FAILURE);
}

/* A start of 0 is a failure. */
static void make_array(pl_cu_call *call, uint64_t ordinal, uint64_t start, uint64_t bytes) {
    pl_cu_state *state = call->state;
    pl_cu_cupy_pool *pool = bytes ? pool_of(call, ordinal) : NULL;
    if (pool && !start)
        record_failure(call, pool, bytes);
    if (!pool || !start)
        return;
    release_within(call, start, bytes);
    const pl_cu_block *segment = pl_cu_block_at(&state->blocks, start);
    pl_cu_block *array = pl_cu_insert_block(
        state, &state->carved,
        &(pl_cu_block){start, bytes, .object = pl_new_id(PL_ID_OBJECT), .ordinal = ordinal,
                       .kind = segment ? segment->kind : PL_CU_MANAGED, .is_carved = true});
    if (!array)
        return;
    pl_record_fields(call->thread, PL_RECORD(TENSOR, array->object, pool->space, call->stack, bytes,
                                             0, 0, start, pool->reserved));
    /* The model takes what no operator touches for one whose uses cannot be seen. */
    pl_record_fields(call->thread,
                     PL_RECORD(OPERANDS, array->object, PL_USE_WRITE | PL_USE_DECLARED));
    pl_record_fields(call->thread, PL_RECORD(OPERATOR, call->stack, 0, 0, 0, 0, 0));
    if (array->kind != PL_CU_DEVICE || (state->limits & PL_LIMIT_HIDDEN_USES))
        pl_cu_escape(call, array, PL_ESCAPE_HOST_POINTER);
    state->cupy_bytes += bytes;
    pool->mark.live += bytes;
    count_visit(call);
    if (pl_is_high_water(&pool->mark) && pool->mark.live >= LEAST_WORTH_A_SEARCH &&
        pl_request_search(PL_FOR_HIGH_WATER))
        pool->mark.searched = pool->mark.live;
}

static void note_other_thread(pl_cu_call *call) {
    pl_cu_note_once(call, PL_CU_NOTE_CUPY_THREAD,
                    "CuPy tells only of the main thread's arrays, and another thread uses it too, "
                    "so the peak of cupy:N may be wrong: go by that of cuda:N");
}

/* The hook can come in only after the first allocation. But a new segment is exactly one array. */
void pl_cupy_add_segment(pl_cu_call *call, uint64_t start) {
    pl_cu_block *segment = pl_cu_block_at(&call->state->blocks, start);
    pl_cu_cupy_pool *pool = segment ? pool_of(call, call->context->ordinal) : NULL;
    if (!pool)
        return;
    uint64_t bytes = segment->size;
    segment->ordinal = call->context->ordinal;
    segment->is_cupy_segment = true;
    pool->reserved += bytes;
    if (pl_cupy_is_hooked)
        return;
    if (syscall(SYS_gettid) != getpid())
        note_other_thread(call);
    PL_ASK_PROBES(cupy_library, )->request_hook(call->thread);
    pl_cu_take_stack(call);
    make_array(call, call->context->ordinal, start, bytes);
}

void pl_cupy_drop_segment(pl_cu_call *call, const pl_cu_block *segment) {
    call->state->cupy[segment->ordinal].reserved -= segment->size;
    release_within(call, segment->start, segment->size);
}

void pl_cupy_record_operator(pl_cu_call *call, uint32_t name, bool uses_everything) {
    pl_cu_state *state = call->state;
    if (!state->operands.count && !(uses_everything && state->carved.count))
        return;
    if (!pl_cupy_is_hooked && syscall(SYS_gettid) != getpid())
        note_other_thread(call);
    pl_record_fields(call->thread, PL_RECORD_OPERANDS, state->operands.items,
                     state->operands.count);
    uint64_t fields[PL_OPERATOR_FIELDS] = {[PL_OPERATOR_STACK] = call->stack,
                                           [PL_OPERATOR_NAME] = name,
                                           [PL_OPERATOR_FLAGS] =
                                               uses_everything ? PL_OPERATOR_HIDES_USES : 0};
    pl_record_fields(call->thread, PL_RECORD_OPERATOR, fields, PL_COUNT(fields));
    count_visit(call);
}

static bool begin(pl_cu_call *call) {
    const pl_cu_state *state = pl_cu_own_state();
    return state && state->has_cupy && pl_cu_begin(call, true);
}

static void made(pl_anchor anchor, uint64_t ordinal, uint64_t start, uint64_t bytes) {
    pl_cu_call call = {.anchor = anchor};
    if (!begin(&call))
        return;
    make_array(&call, ordinal, start, bytes);
    pl_cu_end(&call);
}

static void released(pl_anchor anchor, uint64_t start) {
    pl_cu_call call = {.anchor = anchor};
    if (!begin(&call))
        return;
    pl_cu_block *array = pl_cu_block_at(&call.state->carved, start);
    if (array)
        release(&call, array, call.stack);
    pl_cu_end(&call);
}

static void reach(pl_holder_search *search, uint64_t start) {
    pl_cu_state *state = pl_cu_own_state();
    pl_acquire(&state->lock);
    pl_cu_block *array = pl_cu_block_at(&state->carved, start);
    uint32_t vertex = array ? pl_vertex_for(search, array, PL_VERTEX_MEMORY, 0) : PL_NONE;
    if (vertex != PL_NONE) {
        search->vertices.items[vertex].part = PL_HELD_TENSOR;
        search->bytes_found[PL_HELD_TENSOR] += array->holders && !array->vertex ? array->size : 0;
        array->vertex = vertex + 1;
    }
    pl_release(&state->lock);
    pl_add_edge(search, vertex);
}

static void start_search(pl_holder_search *search) {
    pl_cu_state *state = pl_cu_own_state();
    pl_acquire(&state->lock);
    PL_EACH (array, &state->carved) {
        (*array)->vertex = 0;
        search->bytes_wanted[PL_HELD_TENSOR] += (*array)->holders ? (*array)->size : 0;
    }
    pl_release(&state->lock);
}

/* Naming a path may allocate, so the state is not locked meanwhile. */
static void finish_search(pl_holder_search *search) {
    pl_cu_state *state = pl_cu_own_state();
    pl_acquire(&state->lock);
    for (pl_cu_block *array = pl_cu_block_from(&state->carved, 0); array;) {
        pl_cu_block copy = *array;
        pl_release(&state->lock);
        pl_record_holders(search, PL_HELD_TENSOR, copy.object, copy.vertex - 1,
                          copy.vertex ? 0 : PL_OTHERS_DIRECT, &copy.holders);
        pl_acquire(&state->lock);
        array = pl_cu_block_at(&state->carved, copy.start);
        if (array && array->object == copy.object)
            array->holders = copy.holders;
        array = pl_cu_block_from(&state->carved, copy.start + copy.size);
    }
    pl_release(&state->lock);
}

const pl_cupy_driver pl_cu_cupy_driver = {made, released, reach, start_search, finish_search};
