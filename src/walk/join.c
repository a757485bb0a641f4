#include "walk/join.h"

#include "walk/modules.h"
#include "walk/python_places.h"

/* Past this many entries a thread forgets its stacks and defines them again, to bound memory. */
enum {
    MOST_REMEMBERED = 1 << 17
};

static uint32_t intern_frame(pl_thread *thread, uint64_t key, uint64_t *fields, size_t count) {
    uint32_t id = (uint32_t)pl_map_get(&thread->frames, key);
    if (!id) {
        id = pl_new_id(PL_ID_STACK);
        fields[PL_FRAME_STACK] = id;
        pl_record_fields(thread, PL_RECORD_FRAME, fields, count);
        pl_map_put(&thread->frames, key, id);
    }
    return id;
}

static uint32_t push_native(pl_thread *thread, uint32_t caller, const pl_native_frame *frame) {
    uint64_t key = pl_hash(pl_hash(PL_FRAME_NATIVE, caller), frame->address);
    uint32_t id = (uint32_t)pl_map_get(&thread->frames, key);
    if (id)
        return id;
    pl_code_address code = pl_locate_code(thread, frame->address);
    if (code.is_torn)
        return 0;
    uint64_t fields[PL_FRAME_FIELDS + PL_NATIVE_FRAME_FIELDS] = {0, caller, PL_FRAME_NATIVE,
                                                                 code.module, code.offset};
    return intern_frame(thread, key, fields, PL_COUNT(fields));
}

static uint32_t push_python(pl_thread *thread, uint32_t caller, const pl_python_frame *frame) {
    uint64_t key = pl_hash(pl_hash(frame->identity, caller), frame->instruction);
    uint32_t id = (uint32_t)pl_map_get(&thread->frames, key);
    if (id)
        return id;
    pl_python_place place = pl_describe_python_frame(thread, frame);
    if (!place.file)
        return 0;
    uint64_t fields[PL_FRAME_FIELDS + PL_PYTHON_FRAME_FIELDS] = {
        0, caller, PL_FRAME_PYTHON, place.file, place.function, place.line, frame->instruction};
    return intern_frame(thread, key, fields, PL_COUNT(fields));
}

static uint32_t push_cut(pl_thread *thread) {
    uint64_t fields[PL_FRAME_FIELDS] = {0, 0, PL_FRAME_CUT};
    return intern_frame(thread, PL_FRAME_CUT, fields, PL_COUNT(fields));
}

/* Merges the two lists, which are innermost first, by stack address. A Python frame's `evaluator`
 * points into the native frame that runs it. Going inwards, the Python frame is placed right after
 * the first native frame whose `bottom` is at or below that address. */
static uint32_t join(pl_thread *thread, uint32_t id) {
    const pl_native_frame *native = thread->native_frames.items;
    const pl_python_frame *python = thread->python_frames.items;
    size_t natives = thread->native_frames.count, pythons = thread->python_frames.count;
    /* Mark the stack as cut, unless it has all its Python frames: then only the interpreter is
     * lost. */
    if (!id && ((pythons && thread->python_cut) || (natives && thread->native_cut && !pythons)))
        id = push_cut(thread);
    for (uintptr_t reached = UINTPTR_MAX; natives || pythons;) {
        if (pythons && (!natives || python[pythons - 1].evaluator >= reached)) {
            id = push_python(thread, id, &python[--pythons]);
        } else {
            id = push_native(thread, id, &native[--natives]);
            reached = native[natives].bottom;
        }
        if (!id)
            return 0;
    }
    return id;
}

uint32_t pl_join_stack(pl_thread *thread, uint64_t key) {
    return pl_join_stack_under(thread, 0, key);
}

uint32_t pl_join_stack_under(pl_thread *thread, uint32_t caller, uint64_t key) {
    uint32_t id = (uint32_t)pl_map_get(&thread->stacks, key);
    if (id)
        return id;
    if (pl_cache_is_full(thread->frames.count + thread->stacks.count, MOST_REMEMBERED)) {
        pl_map_free(&thread->frames);
        pl_map_free(&thread->stacks);
    }
    id = join(thread, caller);
    if (id)
        pl_map_put(&thread->stacks, key, id);
    return id;
}

uint32_t pl_caller_stack_id(pl_thread *thread, uintptr_t address) {
    return push_native(thread, push_cut(thread), &(pl_native_frame){.address = address});
}
