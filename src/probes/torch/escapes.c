/* Sees a tensor's address leave torch: to NumPy, through DLPack, or as a number. None of these is
 * an operator. Where torch takes the address only to read or fill the tensor, as `torch.save` and
 * `torch.load` do, that is recorded as a use and not as an escape. */

#include "capture/python.h"
#include "probes/torch/state.h"

typedef enum {
    ITSELF,
    ITS_NUMBER, /* The address alone, which some callers are known not to keep. */
    ITS_ARGUMENT,
    SWAP, /* Not an escape, but it fails on a tensor that watch.hpp refers to weakly. */
} subject;

#define EACH_FUNCTION(X)                                                                           \
    X(numpy, "TensorBase", ITSELF)                                                                 \
    X(data_ptr, "TensorBase", ITS_NUMBER)                                                          \
    X(const_data_ptr, "TensorBase", ITS_NUMBER)                                                    \
    X(untyped_storage, "TensorBase", ITSELF)                                                       \
    X(_to_dlpack, NULL, ITS_ARGUMENT)                                                              \
    X(_to_dlpack_versioned, NULL, ITS_ARGUMENT)                                                    \
    X(_swap_tensor_impl, NULL, SWAP)

static void record_escape(pl_thread *thread, pl_torch_storage *storage) {
    if (!storage->escaped)
        pl_record_fields(thread, PL_RECORD(TENSOR_ESCAPE, storage->object));
    storage->escaped = true;
}

void pl_torch_graph_captured(pl_thread *thread) {
    pl_torch_state *state = pl_torch_lock();
    if (!state)
        return;
    pl_restamp(thread);
    for (size_t i = 0; i < state->storages.capacity; i++) {
        pl_torch_storage *storage = (void *)state->storages.entries[i].value;
        if (storage && storage->space)
            record_escape(thread, storage);
    }
    pl_torch_unlock(state);
}

/* Whether the user's line is in a call of a library that has no use for an address afterwards. */
static bool is_only_borrowed(void) {
    static const char *const borrowers[] = {"/torch/serialization.py", "/safetensors/torch.py",
                                            "/copy.py", "/torch/_dynamo/convert_frame.py"};
    for (const char *frame = pl_py.layout ? pl_py_innermost_frame(pl_py.PyThreadState_Get()) : NULL;
         frame; frame = pl_py_outer_frame(frame)) {
        const char *code = pl_py_code_of(frame), *file = code ? pl_py_file_of(code) : "<>";
        if (!pl_py_is_installed(file))
            return false;
        for (size_t i = 0; i < PL_COUNT(borrowers); i++)
            if (strstr(file, borrowers[i]))
                return true;
    }
    return false;
}

static void escapes(pl_py_object *tensor) {
    const void *address = tensor ? pl_torch_address_in(tensor) : NULL;
    pl_thread *thread = address ? pl_enter() : NULL;
    pl_torch_state *state = thread ? pl_torch_lock() : NULL;
    pl_torch_storage *storage = state ? pl_torch_storage_at(state, address) : NULL;
    if (storage)
        record_escape(thread, storage);
    if (state)
        pl_torch_unlock(state);
    if (thread)
        pl_leave(thread);
}

/* Triton passes an address to the kernel that it is launching, and Inductor checks its alignment.
 * Neither keeps it, unlike Inductor's code for CUDA graphs. Both call through functions that they
 * make with exec, whose frames are passed over. */
static bool is_called_by_launcher(void) {
    static const char *const launchers[] = {"/triton/runtime/jit.py",
                                            "/triton/backends/",
                                            "/triton/tools/tensor_descriptor.py",
                                            "/torch/_inductor/utils.py",
                                            "/torch/_inductor/runtime/",
                                            "/torchinductor_"};
    const char *file = NULL;
    for (const char *frame = pl_py.layout ? pl_py_innermost_frame(pl_py.PyThreadState_Get()) : NULL;
         frame && (!file || strcmp(file, "<string>") == 0); frame = pl_py_outer_frame(frame))
        file = pl_py_code_of(frame) ? pl_py_file_of(pl_py_code_of(frame)) : NULL;
    for (size_t i = 0; file && i < PL_COUNT(launchers); i++)
        if (strstr(file, launchers[i]))
            return true;
    return false;
}

/* What follows is no operator of torch's, so this stands for it. */
static void is_used(pl_py_object *tensor, const char *name, unsigned mode) {
    uint64_t operand[] = {pl_torch_recording.object_at(pl_torch_address_in(tensor)), mode};
    if (operand[0])
        pl_torch_recording.operator_ended(&(pl_torch_operator){.name = name}, operand,
                                          PL_COUNT(operand));
}

static void before(const pl_py_definition *original, subject which, pl_py_object *self,
                   pl_py_object *arguments) {
    if (which == ITS_NUMBER && is_called_by_launcher())
        is_used(self, "a compiled kernel", PL_TORCH_READ | PL_TORCH_WRITE);
    else if ((which == ITSELF || which == ITS_NUMBER) && is_only_borrowed())
        is_used(self, "a direct read", PL_TORCH_READ);
    else if (which == ITSELF || which == ITS_NUMBER)
        escapes(self);
    else if (which == ITS_ARGUMENT && (original->flags & PL_TORCH_TAKES_ONE))
        escapes(arguments);
    else if (which == ITS_ARGUMENT && pl_py.PyTuple_Size(arguments) > 0)
        escapes(pl_py.PyTuple_GetItem(arguments, 0));
    else if (which == SWAP && pl_torch.shim)
        pl_torch.shim->stop_watching();
}

#define DEFINE(name, owner, which)                                                                 \
    static pl_py_definition original_##name;                                                       \
    static pl_py_object *around_##name(pl_py_object *self, pl_py_object *arguments,                \
                                       pl_py_object *keywords) {                                   \
        before(&original_##name, which, self, arguments);                                          \
        return original_##name.function(self, arguments, keywords);                                \
    }
EACH_FUNCTION(DEFINE)

bool pl_torch_watch_escapes(void) {
    if (!pl_py_entry(pl_py_module("torch._C"), "TensorBase"))
        return false;
#define EXCHANGE(name, owner, which)                                                               \
    pl_torch_exchange_function(owner, #name, &original_##name, around_##name);
    EACH_FUNCTION(EXCHANGE)
    if (!original_numpy.function || !original_data_ptr.function || !original__to_dlpack.function)
        pl_torch_note("This torch does not show when a tensor is shared with NumPy or DLPack, so "
                      "the floor may be too low");
    return true;
}
