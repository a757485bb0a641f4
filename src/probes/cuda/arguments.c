#include "probes/cuda/deep.h"

enum {
    LONGEST_ARGUMENTS = 32764,
    MOST_EXTRAS = 16,
    NAME_BYTES_COMPARED = 64,
};

/* A kernel without parameters cannot be told from one that the driver will not describe. */
typedef PL_ARRAY(uint16_t) layout;

/* Reading by a stale layout could crash the program, so the name has to match as well. */
static uint64_t key_of(const pl_cu_arguments *arguments) {
    const char *name = arguments->name ? arguments->name : "";
    return pl_hash_bytes((uintptr_t)arguments->function, name, strnlen(name, NAME_BYTES_COMPARED));
}

static CUresult ask(CUfunction function, bool as_kernel, size_t index, size_t *size) {
    size_t offset = 0;
    if (as_kernel && pl_cu.cuKernelGetParamInfo)
        return pl_cu.cuKernelGetParamInfo((CUkernel)function, index, &offset, size);
    if (!as_kernel && pl_cu.cuFuncGetParamInfo)
        return pl_cu.cuFuncGetParamInfo(function, index, &offset, size);
    return CUDA_ERROR_NOT_SUPPORTED;
}

static layout ask_all(CUfunction function, bool as_kernel) {
    layout sizes = {0};
    size_t size = 0, total = 0;
    CUresult result;
    while ((result = ask(function, as_kernel, sizes.count, &size)) == CUDA_SUCCESS &&
           (total += PL_MAX(size, 1)) <= LONGEST_ARGUMENTS && pl_try_push(&sizes, (uint16_t)size))
        continue;
    if (result != CUDA_ERROR_INVALID_VALUE)
        pl_array_free(&sizes);
    return sizes;
}

/* A node may run when there are objects, although there are none yet. */
static bool arguments_matter(const pl_cu_state *state, bool is_node) {
    return is_node ? pl_cu_kept_pointers_matter(state) : state->watched > 0 || pl_cu_is_deep();
}

void pl_cu_learn_layout(pl_cu_call *call, const pl_cu_arguments *arguments, bool is_node) {
    pl_map *layouts = &call->state->layouts;
    if (!arguments_matter(call->state, is_node))
        return;
    if (call->state->libraries_reach_host)
        pl_cu_find_caller(call);
    if (!arguments->values || pl_map_get(layouts, key_of(arguments)))
        return;
    pl_cu_let_go(call);
    layout sizes = ask_all(arguments->function, false);
    if (!sizes.count)
        sizes = ask_all(arguments->function, true);
    pl_cu_take_back(call);
    layout *kept = pl_map_get(layouts, key_of(arguments))
                       ? NULL
                       : pl_cu_new_entry(layouts, key_of(arguments), sizeof *kept);
    if (kept)
        *kept = sizes;
    else
        pl_array_free(&sizes);
}

void pl_cu_forget_layouts(pl_cu_state *state) {
    for (size_t i = 0; i < state->layouts.capacity; i++) {
        layout *sizes = (layout *)(uintptr_t)state->layouts.entries[i].value;
        if (sizes) {
            pl_array_free(sizes);
            pl_free(sizes, sizeof *sizes);
        }
    }
    pl_map_free(&state->layouts);
}

typedef void visitor(pl_cu_command *command, const void *bytes, size_t size);

static bool visit_packed(pl_cu_command *command, void *const *extra, visitor *visit) {
    const void *buffer = NULL;
    const size_t *size = NULL;
    for (size_t i = 0; i < MOST_EXTRAS && extra[i] != CU_LAUNCH_PARAM_END; i += 2) {
        if (extra[i] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[i + 1];
        else if (extra[i] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = extra[i + 1];
        else
            return false;
    }
    if (!buffer || !size || *size > LONGEST_ARGUMENTS)
        return false;
    visit(command, buffer, *size);
    return true;
}

/* Returns false if they cannot be read. */
static bool visit_all(pl_cu_command *command, const pl_cu_arguments *arguments, visitor *visit) {
    if (!arguments->values)
        return arguments->extra && visit_packed(command, arguments->extra, visit);
    const layout *sizes = pl_map_get_pointer(&command->call->state->layouts, key_of(arguments));
    for (size_t i = 0; sizes && i < sizes->count; i++)
        visit(command, arguments->values[i], sizes->items[i]);
    return sizes && sizes->count;
}

/* The driver has not yet checked them, so they are read with care. */
static void note_words(pl_cu_command *command, const void *bytes, size_t size) {
    (void)command;
    pl_safe_reader memory = {.guarded = true};
    for (size_t at = 0; at + sizeof(uint64_t) <= size && !memory.failed; at += sizeof(uint64_t))
        pl_push(&pl_cu_own_watch()->arguments, pl_peek_word(&memory, (uintptr_t)bytes + at));
}

void pl_cu_note_arguments(pl_cu_call *call, const pl_cu_arguments *arguments) {
    pl_cu_let_go(call);
    pl_cu_own_watch()->cannot_use_tma = pl_cu_cannot_use_tma(arguments);
    pl_cu_take_back(call);
    pl_cu_learn_layout(call, arguments, false);
    visit_all(&(pl_cu_command){.call = call}, arguments, note_words);
}

void pl_cu_use_arguments(pl_cu_command *command, const pl_cu_arguments *arguments) {
    if (!arguments_matter(command->call->state, !command->queue) || pl_cu_use_seen(command))
        return;
    const pl_cu_state *state = command->call->state;
    if (state->kernels_reach_host ||
        (state->libraries_reach_host & pl_cu_library_bit(command->call->caller))) {
        pl_cu_use_host_memory(command);
        return;
    }
    if (visit_all(command, arguments, pl_cu_use_pointers))
        return;
    pl_cu_note_once(command->call, PL_CU_NOTE_UNREAD,
                    pl_cu.cuFuncGetParamInfo
                        ? "Some kernels have no arguments that can be read, so they are taken to "
                          "use every object"
                        : "Kernels' arguments cannot be read, so each is taken to use every "
                          "object: that needs a driver for CUDA 12.4 or later");
    pl_cu_use_everything(command);
}
