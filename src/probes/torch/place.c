/* Says where the program is: its stack, and the module whose call it is in.
 *
 * This runs for every operator and release, so a place is recognised by one quick pass over the
 * frames, and only a new one has its stack walked in full. */
#include "capture/memory.h"
#include "capture/python.h"
#include "capture/stack.h"
#include "probes/torch/state.h"

enum {
    LEAST_WORTH_A_SEARCH = 256 * 1024,
    MOST_NN_MODULES = 32,
    MOST_FRAMES = 256,
    MOST_REMEMBERED = 1 << 17,
    POINTER_TAGS = 7,
    FIRST_SHIM_OWNER = 3,
};

typedef struct {
    uint64_t key; /* A hash of the frames, or 0 if they could not be read. */
    size_t nn_module_count;
    const pl_py_object *instances[MOST_NN_MODULES]; /* The innermost first. */
} glance;

/* The code of the function through which every module is called. */
static const char *_Atomic module_call;

/* A cheaper pl_identify_code. From 3.12 it uses the code's version number. Before that it mixes the
 * addresses of the names and line table, which a later code object is unlikely to repeat. */
static uint64_t identity_of(pl_safe_reader *memory, const pl_python_layout *is, uintptr_t code) {
    if (is->code.version)
        return code ^ (uint64_t)pl_peek_int(memory, code + is->code.version) << 40;
    uintptr_t table = pl_peek_word(memory, code + is->code.line_table);
    return code + (pl_peek_word(memory, code + is->code.file) << 3) +
           (pl_peek_word(memory, code + is->code.name) << 7) + (table << 11) +
           ((uint64_t)pl_peek_int(memory, code + is->code.first_line) << 32) +
           (pl_peek_word(memory, table + is->string.size) << 52);
}

static uintptr_t object_at(pl_safe_reader *memory, uintptr_t address) {
    return pl_peek_word(memory, address) & ~(uintptr_t)POINTER_TAGS;
}

static uint64_t sum_up_frames(pl_safe_reader *memory, const pl_python_layout *is, uintptr_t frame,
                              glance *seen) {
    uintptr_t wanted = (uintptr_t)module_call;
    uint64_t key = (uintptr_t)memory; /* Each thread has stacks of its own. */
    for (size_t count = 0; frame && count < MOST_FRAMES && !memory->failed;
         count++, frame = pl_peek_word(memory, frame + is->frame.previous)) {
        uintptr_t code = object_at(memory, frame + is->frame.code);
        if (!code ||
            (is->minor >= 12 && pl_peek_byte(memory, frame + is->frame.owner) >= FIRST_SHIM_OWNER))
            continue;
        key = pl_hash(key ^ identity_of(memory, is, code),
                      (uint32_t)pl_peek_int(memory, frame + is->frame.instruction));
        uintptr_t instance = code == wanted ? object_at(memory, frame + pl_py.locals->locals) : 0;
        if (instance && seen->nn_module_count < MOST_NN_MODULES) {
            seen->instances[seen->nn_module_count++] = (const pl_py_object *)instance;
            key = pl_hash(key ^ instance, pl_peek_word(memory, instance + PL_PY_TYPE));
        }
    }
    if (memory->failed)
        seen->nn_module_count = 0;
    return frame || memory->failed ? 0 : key;
}

/* This thread's own frames keep everything that is read here alive, so no GIL is needed. */
static void take_glance(pl_thread *thread, glance *seen) {
    const pl_python_layout *is = pl_py.layout;
    pl_safe_reader *memory = &thread->memory;
    seen->key = seen->nn_module_count = 0;
    if (!is)
        return;
    if (memory->guarded)
        pl_count_python_reader(1);
    uintptr_t state = pl_py.is_finalizing() ? 0 : (uintptr_t)pl_py.PyGILState_GetThisThreadState();
    memory->failed = false;
    uintptr_t frame = state ? pl_current_frame(memory, is, state) : 0;
    if (frame)
        seen->key = sum_up_frames(memory, is, frame, seen);
    if (memory->guarded)
        pl_count_python_reader(-1);
}

static bool is_compiled(const char *file) {
    return strstr(file, "/torchinductor_") || strstr(file, "/torch/_inductor/") ||
           strstr(file, "/_aot_autograd/runtime_wrappers");
}

static pl_torch_place examine_stack(pl_thread *thread) {
    pl_native_frames native = pl_python_address() ? PL_NATIVE_NEVER : PL_NATIVE_IF_NO_PYTHON;
    pl_torch_place place = {.stack = pl_host_stack_id(thread, PL_ANCHOR, native)};
    pl_count_python_reader(1);
    for (size_t i = thread->python_frames.count;
         pl_py.layout && !pl_py.is_finalizing() && i-- > 0;) {
        const pl_python_frame *frame = &thread->python_frames.items[i];
        const char *code = (const char *)frame->code, *file = pl_py_file_of(code);
        if (strcmp(pl_py_name_of(code), "_wrapped_call_impl") == 0 &&
            strstr(file, "torch/nn/modules/module.py"))
            module_call = code;
        place.flags |= is_compiled(file) ? PL_TENSOR_COMPILED : 0;
        if (!pl_py_is_installed(file))
            place.position = pl_hash(place.position ^ (uintptr_t)code, frame->instruction);
    }
    pl_count_python_reader(-1);
    return place;
}

static uint32_t nn_module_within(pl_torch_state *state, pl_thread *thread, uint32_t outer,
                                 const pl_py_object *instance) {
    uint64_t key = pl_hash(pl_hash(outer, (uintptr_t)instance), (uintptr_t)pl_py_type(instance));
    uint32_t id = (uint32_t)pl_map_get(&state->nn_modules, key);
    if (id)
        return id;
    const char *name = pl_py_type_name(instance);
    id = ++state->nn_module_count;
    pl_record_text(thread, PL_RECORD(NN_MODULE, id, outer, (uintptr_t)instance), name,
                   strlen(name));
    pl_map_put(&state->nn_modules, key, id);
    pl_map_put(&state->unnamed_nn_modules, (uintptr_t)instance, 1);
    return id;
}

/* Walking a stack can take the dynamic linker's lock, so the state is unlocked meanwhile. */
static pl_torch_place learn_place(pl_torch_state *state, pl_thread *thread) {
    pl_torch_unlock(state);
    pl_torch_place place = examine_stack(thread);
    glance seen;
    take_glance(thread, &seen);
    pl_torch_lock();
    /* What other threads have defined meanwhile must come first in the trace. */
    pl_restamp(thread);
    while (seen.nn_module_count)
        place.nn_module = nn_module_within(state, thread, place.nn_module,
                                           seen.instances[--seen.nn_module_count]);
    if (state->places.count > MOST_REMEMBERED) {
        pl_map_free(&state->place_numbers);
        state->places.count = 0;
    }
    if (seen.key && pl_try_push(&state->places, place))
        pl_map_put(&state->place_numbers, seen.key, state->places.count);
    return place;
}

pl_torch_state *pl_torch_lock_at_place(pl_thread *thread, bool is_work) {
    pl_torch_thread *own = &pl_torch_own;
    if (own->has_place)
        return pl_torch_lock();
    glance seen;
    take_glance(thread, &seen);
    pl_torch_state *state = pl_torch_lock();
    if (!state)
        return NULL;
    uint64_t number = seen.key ? pl_map_get(&state->place_numbers, seen.key) : 0;
    pl_torch_place place = number ? state->places.items[number - 1] : learn_place(state, thread);
    own->stack = place.stack;
    own->nn_module = place.nn_module;
    own->flags = place.flags;
    own->has_place = is_work && own->depth;
    if (is_work && place.position && state->live_bytes >= LEAST_WORTH_A_SEARCH)
        pl_visit_position(&state->visits, place.position, place.nn_module);
    return state;
}
