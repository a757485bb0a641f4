#include "probes/cuda/blocks.h"

#include "probes/cuda/cupy_arrays.h"
#include "probes/cuda/deep.h"

enum {
    ALLOCATION_FLAGS = PL_ALLOCATION_UNGUARDED | PL_ALLOCATION_IMMEDIATE | PL_ALLOCATION_FIXED |
                       PL_ALLOCATION_SCANNED,
};

static void release_orphans(pl_cu_call *call) {
    PL_EACH (object, &call->state->orphans) {
        pl_record_fields(call->thread, PL_RECORD(ESCAPE, *object, PL_ESCAPE_CONTEXT));
        pl_record_fields(call->thread, PL_RECORD(RELEASE, *object, 0));
    }
    call->state->orphans.count = 0;
}

uint32_t pl_cu_record_object(pl_cu_call *call, const pl_cu_request *request) {
    static const char error[] = "CUDA_ERROR_OUT_OF_MEMORY";
    pl_thread *thread = call->thread;
    if (!request->space)
        return 0;
    release_orphans(call);
    if (call->result == CUDA_ERROR_OUT_OF_MEMORY && !call->pool_reports_failures)
        pl_record_text(thread, PL_RECORD(FAILURE, request->space, call->stack, request->bytes),
                       error, strlen(error));
    if (call->result != CUDA_SUCCESS)
        return 0;
    uint32_t object = pl_new_id(PL_ID_OBJECT);
    pl_record_fields(thread, PL_RECORD(ALLOCATE, object, request->space, call->stack,
                                       request->bytes, ALLOCATION_FLAGS, request->reuse_class));
    if (request->escape)
        pl_record_fields(thread, PL_RECORD(ESCAPE, object, request->escape));
    return object;
}

static size_t count_ended_by(const pl_cu_blocks *blocks, uint64_t address) {
    return PL_FIRST_WHERE(i, blocks->count,
                          blocks->items[i]->start + blocks->items[i]->size > address);
}

pl_cu_block *pl_cu_block_from(const pl_cu_blocks *blocks, uint64_t address) {
    size_t at = count_ended_by(blocks, address);
    return at < blocks->count ? blocks->items[at] : NULL;
}

pl_cu_block *pl_cu_block_at(const pl_cu_blocks *blocks, uint64_t address) {
    pl_cu_block *block = pl_cu_block_from(blocks, address);
    return block && block->start <= address ? block : NULL;
}

pl_cu_block *pl_cu_object_at(const pl_cu_state *state, uint64_t address) {
    pl_cu_block *block = pl_cu_block_at(&state->blocks, address);
    pl_cu_block *array =
        block && block->is_cupy_segment ? pl_cu_block_at(&state->carved, address) : NULL;
    return array ? array : block;
}

pl_cu_block *pl_cu_object_meant(const pl_cu_state *state, uint64_t word) {
    const pl_cu_blocks *blocks = &state->blocks;
    if (!blocks->count || word < blocks->items[0]->start ||
        word > (*pl_last(blocks))->start + (*pl_last(blocks))->size)
        return NULL;
    pl_cu_block *block = pl_cu_object_at(state, word);
    pl_cu_block *ended = !block || block->is_cupy_segment ? pl_cu_object_at(state, word - 1) : NULL;
    return ended ? ended : block;
}

pl_cu_block *pl_cu_insert_block(pl_cu_state *state, pl_cu_blocks *blocks,
                                const pl_cu_block *block) {
    pl_cu_block *kept = pl_reserve(blocks, 1) ? pl_allocate(sizeof *kept) : NULL;
    if (!kept) {
        pl_cu_require(false);
        return NULL;
    }
    *kept = *block;
    kept->escaped |= !block->object;
    state->watched += !kept->escaped;
    size_t at = count_ended_by(blocks, block->start);
    pl_open_gap(blocks, at);
    return blocks->items[at] = kept;
}

void pl_cu_remove_block(pl_cu_state *state, pl_cu_blocks *blocks, pl_cu_block *block) {
    size_t at = count_ended_by(blocks, block->start);
    pl_remove(blocks, at);
    state->watched -= !block->escaped;
    pl_free(block, sizeof *block);
}

static void forget(pl_cu_call *call, pl_cu_block *block) {
    if (block->is_cupy_segment)
        pl_cupy_drop_segment(call, block);
    pl_cu_remove_block(call->state, &call->state->blocks, block);
}

void pl_cu_release_block(pl_cu_call *call, pl_cu_block *block, uint32_t stack, uint64_t waited) {
    if (block->object)
        pl_record_fields(call->thread, PL_RECORD(RELEASE, block->object, stack, waited));
    forget(call, block);
}

/* Another thread may be given an address before the call that frees it has returned. */
void pl_cu_make_room(pl_cu_call *call, uint64_t start, uint64_t size) {
    for (pl_cu_block *old;
         (old = pl_cu_block_from(&call->state->blocks, start)) && old->start < start + size;) {
        if (!old->is_leaving)
            pl_cu_escape(call, old, PL_ESCAPE_CONTEXT);
        pl_cu_release_block(call, old, old->leaving_stack, 0);
    }
}

void pl_cu_add_block(pl_cu_call *call, const pl_cu_block *block) {
    if (!block->size)
        return;
    pl_cu_make_room(call, block->start, block->size);
    pl_cu_insert_block(call->state, &call->state->blocks, block);
}

void pl_cu_escape(pl_cu_call *call, pl_cu_block *block, pl_escape reason) {
    if (!block || block->escaped)
        return;
    if (block->is_carved)
        pl_record_fields(call->thread, PL_RECORD(TENSOR_ESCAPE, block->object));
    else
        pl_record_fields(call->thread, PL_RECORD(ESCAPE, block->object, reason));
    block->escaped = true;
    call->state->watched -= block->start != 0;
}

void pl_cu_escape_address(pl_cu_call *call, uint64_t address, pl_escape reason) {
    pl_cu_note_touch(address, PL_CU_MAY_USE);
    pl_cu_escape(call, pl_cu_object_meant(call->state, address), reason);
}

void pl_cu_expose_host_block(pl_cu_state *state, const pl_cu_block *block) {
    uint32_t library = block ? pl_cu_library_bit(block->maker) : 0;
    state->libraries_reach_host |= library;
    state->kernels_reach_host |= !library;
}

bool pl_cu_store_word(pl_cu_call *call, uint64_t word) {
    pl_cu_block *block = pl_cu_object_meant(call->state, word);
    if (!block)
        return false;
    if (block->kind != PL_CU_DEVICE)
        pl_cu_expose_host_block(call->state, block);
    pl_cu_escape(call, block, PL_ESCAPE_INDIRECT);
    return true;
}

void pl_cu_escape_all(pl_cu_call *call, pl_escape reason) {
    for (size_t i = 0; call->state->watched && i < call->state->blocks.count; i++)
        pl_cu_escape(call, call->state->blocks.items[i], reason);
    for (size_t i = 0; call->state->watched && i < call->state->carved.count; i++)
        pl_cu_escape(call, call->state->carved.items[i], reason);
}

void pl_cu_orphan_blocks(pl_cu_call *call, const pl_cu_context *context) {
    pl_cu_state *state = call->state;
    for (size_t i = state->blocks.count; i-- > 0;) {
        pl_cu_block *block = state->blocks.items[i];
        if (block->context != context)
            continue;
        if (block->object)
            pl_cu_require(pl_try_push(&state->orphans, block->object));
        forget(call, block);
    }
    for (size_t i = 0; i < state->arrays.capacity; i++) {
        pl_cu_block *array = (pl_cu_block *)(uintptr_t)state->arrays.entries[i].value;
        if (array && array->context == context && array->object) {
            pl_cu_require(pl_try_push(&state->orphans, array->object));
            *array = (pl_cu_block){.escaped = true};
        }
    }
}
