// Reports each operator, node and saved tensor to the probe, through the callbacks that torch
// offers only in C++. It never takes a strong reference to a tensor: that can need the GIL, and
// would change which gradients autograd may steal without a copy.
#include "bridge.h"
#include "watch.hpp"

#include <ATen/SequenceNumber.h>
#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>
#include <ATen/ops/mul.h>
#include <ATen/ops/ones.h>
#include <ATen/record_function.h>
#include <torch/csrc/autograd/functions/accumulate_grad.h>
#include <torch/csrc/autograd/graph_task.h>

#include <atomic>
#include <cstring>
#include <exception>
#include <string_view>

namespace {

using namespace peakline;

const pl_torch_recorder *recorder;

// These two members are private, and their accessors make copies. An explicit template
// instantiation may name private members. A torch without them then fails to compile, and cannot
// crash at run time.
template <typename Tag, auto member> struct Opener {
    friend auto member_of(Tag /*tag*/) {
        return member;
    }
};
struct SavedData {};
struct Callee {};
auto member_of(SavedData tag);
auto member_of(Callee tag);
template struct Opener<SavedData, &torch::autograd::SavedVariable::data_>;
template struct Opener<Callee, &at::RecordFunction::fn_>;

// What an operator's schema says, worked out once.
struct Schema {
    const void *key;
    std::string name;
    bool exists = false;
    // Operators that it calls touch no other tensors, so they are not recorded.
    bool is_opaque = false;
    bool only_views = false; // Unless it allocates, as `reshape` may.
    bool reads_nothing = false;
    bool sets_storage = false, reshapes = false;
    bool passes_gradient = false;      // Gradient accumulation uses this operator.
    uint64_t written = 0, outputs = 0; // A bit for each argument.
};

bool starts_with(std::string_view text, std::string_view start) {
    return text.substr(0, start.size()) == start;
}

const Schema *read_schema(const c10::FunctionSchema *schema) {
    auto *result = new Schema{schema, schema->name(), true};
    std::string_view name = result->name;
    result->is_opaque = starts_with(name, "aten::");
    result->reads_nothing = starts_with(name, "aten::new_") ||
                            (result->is_opaque && name.find("_like") != std::string_view::npos);
    uint64_t bit = 1;
    for (const auto &argument : schema->arguments()) {
        const auto *alias = argument.alias_info();
        result->written |= alias && alias->isWrite() ? bit : 0;
        result->outputs |= argument.is_out() ? bit : 0;
        result->only_views |= alias && !alias->isWrite();
        bit <<= 1;
    }
    result->only_views = (result->only_views && !result->written) || name == "aten::_unsafe_view";
    if (name == "aten::copy_" || name == "aten::fill_" || name == "aten::zero_")
        result->outputs = 1;
    result->sets_storage = name == "aten::set_";
    result->reshapes = name == "aten::view" || name == "aten::reshape";
    for (const char *one : {"detach", "clone", "copy_", "add", "add_", "_indices", "_values"})
        result->passes_gradient |= result->is_opaque && name.substr(strlen("aten::")) == one;
    return result;
}

// The table takes no lock, because a fork may come at any time.
const Schema *schema_of(const at::RecordFunction &call) {
    constexpr size_t size = 1 << 14;
    static std::atomic<const Schema *> table[size];
    static const Schema &none = *new Schema{nullptr, "a custom function"};
    static const Schema &unknown = *new Schema{nullptr, "an operator", true};
    const auto *reference = std::get_if<1>(&(call.*member_of(Callee{})));
    if (!reference)
        return &none;
    const c10::FunctionSchema *key = &reference->get();
    size_t start = (reinterpret_cast<uintptr_t>(key) * 0x9e3779b97f4a7c15U) >> 50;
    for (size_t i = 0; i < 64; i++) {
        auto &slot = table[(start + i) % size];
        const Schema *known = slot.load(std::memory_order_acquire);
        if (!known) {
            known = read_schema(key);
            slot.store(known, std::memory_order_release);
            return known;
        }
        // A library's operators can be unloaded, and others then take their addresses.
        if (known->key == key && (known->is_opaque || known->name == key->name()))
            return known;
    }
    return &unknown;
}

// The outermost operator of a thread. It has no constructor, so using it costs no check.
struct Running {
    pl_torch_thread *thread;
    const Schema *schema;
    uint64_t first_sequence;
    unsigned flags, allocations, described, polled;
    int exceptions;
    bool is_watching;
    size_t count;
    uint64_t fields[64];
    size_t written_count;
    const void *written[32];
    const void *raw_slice; // A file's newest slice, while its dtype is still uint8.
    bool is_accumulating;
    size_t gradient_part_count;
    const void *gradient_parts[4]; // The data of the wrapper or sparse tensor being accumulated.
};

thread_local Running own_running;

Running &running() {
    Running &state = own_running;
    if (!state.thread)
        state.thread = recorder->thread();
    return state;
}

uint64_t node_number(uint64_t sequence, uint64_t thread) {
    return (sequence + 1) * PL_NODE_STRIDE + thread % PL_NODE_STRIDE;
}

template <typename Action> void each_tensor(const c10::IValue &value, const Action &action) {
    if (value.isTensor()) {
        if (value.toTensor().defined())
            action(*value.unsafeToTensorImpl());
    } else if (value.isList()) {
        for (const auto &item : value.toListRef())
            each_tensor(item, action);
    }
}

// As Python spells it.
const char *type_name(c10::ScalarType type) {
    static const char *const names[] = {"uint8",     "int8",      "int16",      "int32",
                                        "int64",     "float16",   "float32",    "float64",
                                        "complex32", "complex64", "complex128", "bool"};
    auto index = static_cast<size_t>(type);
    return index < std::size(names)            ? names[index]
           : type == c10::ScalarType::BFloat16 ? "bfloat16"
                                               : c10::toString(type);
}

void add_operand(Running &state, const c10::TensorImpl &tensor, unsigned mode, bool with_spec) {
    const void *address = address_of(tensor);
    const pl_torch_thread &thread = *state.thread;
    bool is_newest = address == thread.newest_address && state.allocations != thread.allocations;
    uint32_t object =
        !address    ? 0
        : is_newest ? thread.newest_object
                    : recorder->operand_at(address, storage_bytes_of(tensor), is_leaf(tensor));
    if (!object)
        return;
    const unsigned writes = PL_TORCH_DECLARED | PL_TORCH_WRITE;
    if (recorder->written && (mode & writes) == writes &&
        state.written_count < std::size(state.written))
        state.written[state.written_count++] = address;
    uint64_t spec = 0;
    if (with_spec && !tensor.is_python_dispatch() && !tensor.is_nested() &&
        !tensor.has_symbolic_sizes_strides()) {
        auto sizes = tensor.sizes();
        spec = recorder->spec_of(type_name(c10::typeMetaToScalarType(tensor.dtype())), sizes.data(),
                                 sizes.size());
    }
    if (state.count == std::size(state.fields)) {
        recorder->operands(state.fields, state.count);
        state.count = 0;
    }
    state.fields[state.count++] = object;
    state.fields[state.count++] = mode + spec * PL_SPEC_FACTOR;
}

// Returns whether some input is a wrapper, whose own tensors only the operators within will show.
bool add_inputs(Running &state, const at::RecordFunction &call, const Schema &schema) {
    bool wraps = false;
    uint64_t bit = 1;
    for (const auto &input : call.inputs()) {
        unsigned mode = !schema.is_opaque      ? PL_TORCH_READ | PL_TORCH_WRITE
                        : schema.outputs & bit ? PL_TORCH_DECLARED | PL_TORCH_WRITE
                        : schema.written & bit ? PL_TORCH_DECLARED | PL_TORCH_WRITE | PL_TORCH_READ
                                               : PL_TORCH_DECLARED | PL_TORCH_READ;
        each_tensor(input, [&](const c10::TensorImpl &tensor) {
            // Asking a wrapper for its device or its sizes could run Python.
            if (tensor.is_python_dispatch())
                wraps = true;
            if (!tensor.is_python_dispatch() && !tensor.has_storage() && !tensor.is_meta())
                state.flags |= PL_OPERATOR_HIDES_USES;
            else if (!schema.reads_nothing)
                add_operand(state, tensor, mode, false);
        });
        bit <<= 1;
    }
    return wraps;
}

template <typename Action> void each_output(const at::RecordFunction &call, const Action &action) {
    for (const auto &output : call.outputs())
        each_tensor(output, action);
}

void add_outputs(Running &state, const at::RecordFunction &call, unsigned mode) {
    each_output(call,
                [&](const c10::TensorImpl &tensor) { add_operand(state, tensor, mode, true); });
    state.described = state.thread->allocations;
}

// A slice of a mapped file is first seen when aten::set_ points a tensor at it.
void find_slice(Running &state, const at::RecordFunction &call) {
    each_output(call, [&](const c10::TensorImpl &tensor) {
        const void *address = address_of(tensor);
        if (address)
            recorder->operand_at(address, storage_bytes_of(tensor), false);
        if (state.allocations != state.thread->allocations)
            state.raw_slice = tensor.dtype() == at::kByte ? address : nullptr;
    });
}

// safetensors then calls `bytes.view(dtype).reshape(shape)`, which gives the real dtype and shape.
void describe_slice(Running &state, const at::RecordFunction &call) {
    each_output(call, [&](const c10::TensorImpl &tensor) {
        if (address_of(tensor) == state.raw_slice &&
            tensor.numel() * tensor.itemsize() == storage_bytes_of(tensor))
            add_operand(state, tensor, 0, true);
    });
    if (!state.count || state.schema->name == "aten::reshape")
        state.raw_slice = nullptr;
}

// A DTensor or a sparse gradient has no storage of its own. The operators that accumulate it work
// on the plain tensors within, and so show where its data is.
void note_gradient_parts(Running &state, const at::RecordFunction &call) {
    each_output(call, [&](const c10::TensorImpl &tensor) {
        if (state.gradient_part_count < std::size(state.gradient_parts))
            state.gradient_parts[state.gradient_part_count++] = address_of(tensor);
    });
}

void add_results(Running &state, const at::RecordFunction &call) {
    const Schema &schema = *state.schema;
    if (schema.sets_storage)
        find_slice(state, call);
    if (state.is_accumulating && schema.passes_gradient)
        note_gradient_parts(state, call);
    if (state.allocations != state.thread->allocations) {
        add_outputs(state, call, PL_TORCH_DECLARED | PL_TORCH_WRITE);
    } else if (schema.only_views) {
        state.count = 0;
        if (state.raw_slice && schema.reshapes)
            describe_slice(state, call);
    }
}

void finish(Running &state, const char *name, uint64_t first_sequence) {
    pl_torch_operator what{name, state.flags, 0, at::sequence_number::peek() - first_sequence};
    if (what.node_count)
        what.first_node = node_number(first_sequence, at::RecordFunction::currentThreadId());
    if (state.count || what.node_count || what.flags ||
        state.allocations != state.thread->allocations)
        recorder->operator_ended(&what, state.fields, state.count);
    if (state.written_count && state.count && state.thread->depth)
        recorder->written(name, state.written, state.written_count);
    state.count = state.written_count = state.flags = 0;
    state.allocations = state.thread->allocations;
    state.thread->has_place = false;
}

// An operator whose parts are recorded in their own right. Its end may come on another thread.
struct Transparent : at::ObserverContext {
    const Schema *schema;
    uint64_t first_sequence, thread;
    bool is_silent;
};

std::unique_ptr<at::ObserverContext> transparent(const Schema &schema, bool is_silent) {
    auto context = std::make_unique<Transparent>();
    context->schema = &schema;
    context->first_sequence = at::sequence_number::peek();
    context->thread = at::RecordFunction::currentThreadId();
    context->is_silent = is_silent;
    return context;
}

std::unique_ptr<at::ObserverContext> operator_starts(const at::RecordFunction &call) {
    Running &state = running();
    pl_torch_thread &thread = *state.thread;
    const Schema &schema = *schema_of(call);
    if (state.is_watching && (!thread.depth || state.polled != thread.allocations)) {
        state.polled = thread.allocations;
        state.is_watching = poll_watches(recorder->autograd_only);
    }
    if (!schema.exists && (thread.depth || starts_with(call.name(), "autograd::engine")))
        return transparent(schema, true);
    if (thread.depth) {
        thread.depth++;
        return nullptr;
    }
    state.schema = &schema;
    state.first_sequence = at::sequence_number::peek();
    state.allocations = state.described = thread.allocations;
    state.exceptions = std::uncaught_exceptions();
    if (!add_inputs(state, call, schema) && schema.is_opaque) {
        thread.depth = 1;
        return nullptr;
    }
    // A custom function makes its node before this callback, so include that node.
    finish(state, schema.name.c_str(),
           state.first_sequence -
               (!schema.exists && call.seqNr() >= 0 &&
                static_cast<uint64_t>(call.seqNr()) + 1 == state.first_sequence));
    return transparent(schema, false);
}

void operator_ends(const at::RecordFunction &call, at::ObserverContext *context) {
    const auto *outer = static_cast<const Transparent *>(context);
    if (outer && (outer->is_silent || outer->thread != at::RecordFunction::currentThreadId()))
        return;
    Running &state = running();
    pl_torch_thread &thread = *state.thread;
    if (outer && !thread.depth) {
        add_outputs(state, call, PL_TORCH_READ | PL_TORCH_WRITE);
        finish(state, outer->schema->name.c_str(), outer->first_sequence);
    } else if (!outer && thread.depth > 1) {
        thread.depth--;
        if (state.described != thread.allocations)
            add_outputs(state, call, 0);
    } else if (!outer && thread.depth) {
        add_results(state, call);
        if (std::uncaught_exceptions() > state.exceptions)
            state.flags |= PL_OPERATOR_FAILED;
        finish(state, state.schema->name.c_str(), state.first_sequence);
        thread.depth = 0;
    }
}

std::unique_ptr<at::ObserverContext> node_starts(const at::RecordFunction &call) {
    poll_watches(recorder->autograd_only);
    stop_watching();
    // A node that accumulates a gradient has no number, and nor has one that is called by hand.
    bool in_pass = torch::autograd::get_current_graph_task_id() >= 0;
    own_running.is_accumulating = call.seqNr() < 0;
    own_running.gradient_part_count = 0;
    recorder->node_started(
        call.seqNr() < 0 ? 0
                         : node_number(static_cast<uint64_t>(call.seqNr()), call.forwardThreadId()),
        !in_pass || torch::autograd::get_current_graph_task_keep_graph());
    return nullptr;
}

const c10::TensorImpl *gradient_of(const c10::TensorImpl &tensor) {
    const auto *meta = static_cast<const torch::autograd::AutogradMeta *>(tensor.autograd_meta());
    return meta && meta->grad_.defined() ? meta->grad_.unsafeGetTensorImpl() : nullptr;
}

const c10::TensorImpl *leaf_of(const torch::autograd::Node *node) {
    const auto *end = node && node->next_edges().empty()
                          ? dynamic_cast<const torch::autograd::AccumulateGrad *>(node)
                          : nullptr;
    return end && end->variable.defined() ? end->variable.unsafeGetTensorImpl() : nullptr;
}

void node_ends(const at::RecordFunction &call, at::ObserverContext * /*context*/) {
    Running &state = own_running;
    const auto *leaf =
        call.seqNr() < 0 ? leaf_of(torch::autograd::get_current_node().get()) : nullptr;
    const auto *gradient = leaf ? gradient_of(*leaf) : nullptr;
    if (gradient && address_of(*gradient))
        recorder->accumulated(address_of(*gradient), address_of(*leaf));
    else if (gradient)
        for (size_t i = 0; i < state.gradient_part_count; i++)
            recorder->accumulated(state.gradient_parts[i], address_of(*leaf));
    state.is_accumulating = false;
    recorder->node_ended();
}

// torch marks these two stretches for its own profiler.
pl_role role_in(const at::RecordFunction &range) {
    return starts_with(range.name(), "Optimizer.step#")          ? PL_ROLE_STATE
           : starts_with(range.name(), "enumerate(DataLoader)#") ? PL_ROLE_INPUT
                                                                 : PL_ROLE_TEMPORARY;
}

std::unique_ptr<at::ObserverContext> range_starts(const at::RecordFunction &range) {
    if (pl_role role = role_in(range))
        recorder->phase(role);
    return nullptr;
}

void range_ends(const at::RecordFunction &range, at::ObserverContext * /*context*/) {
    if (role_in(range))
        recorder->phase(PL_ROLE_TEMPORARY);
}

void variable_saved(const void *saved_variable) {
    // It stays undefined if a hook has packed the tensor some other way.
    const auto &tensor = static_cast<const torch::autograd::SavedVariable *>(saved_variable)
                             ->*member_of(SavedData{});
    if (!tensor.defined())
        return;
    uint64_t node =
        node_number(at::sequence_number::peek() - 1, at::RecordFunction::currentThreadId());
    c10::TensorImpl &saved = *tensor.unsafeGetTensorImpl();
    if (saved.is_python_dispatch() && !address_of(saved) && holds_its_python_object(saved))
        recorder->wrapper_saved(python_object_of(saved), node);
    if (uint32_t object = recorder->saved(address_of(saved), node)) {
        watch(object, saved);
        own_running.is_watching = true;
    }
}

void exercise() try {
    at::AutoGradMode with_graph(true);
    at::Tensor leaf = at::ones({2}).set_requires_grad(true);
    at::mul(leaf, leaf);
} catch (...) {
    // The probe will notice which hook was not called.
}

// Up to torch 2.9 the TensorImpl pointer follows a flag. From 2.10 it directly follows
// PyObject_HEAD.
constexpr size_t tensor_offset = sizeof(void *) * (TORCH_HAS_SHARED_OWNERSHIP ? 2 : 3);

const void *owner_of(const void *tensor) {
    return python_object_of(*static_cast<const c10::TensorImpl *>(tensor));
}

void describe_tensor(const void *pointer, pl_torch_tensor *result) try {
    const auto &tensor = *static_cast<const c10::TensorImpl *>(pointer);
    const auto *meta = static_cast<const torch::autograd::AutogradMeta *>(tensor.autograd_meta());
    result->address = address_of(tensor);
    result->base = base_of(tensor);
    result->gradient = gradient_of(tensor);
    result->node = meta ? meta->grad_fn_.get() : nullptr;
    result->references = references_to(tensor);
    result->storage_references = storage_references_of(tensor);
    result->holds_python = holds_its_python_object(tensor);
    result->python = python_object_of(tensor);
    result->python_counts = TORCH_HAS_SHARED_OWNERSHIP || !result->holds_python;
    result->scalar =
        !tensor.is_python_dispatch() && !tensor.has_symbolic_sizes_strides() && tensor.numel() == 1;
} catch (...) {
    *result = {};
}

pl_torch_node describe_node(const void *pointer) {
    const auto *node = static_cast<const torch::autograd::Node *>(pointer);
    return {node_number(node->sequence_nr(), node->thread_id()), node->next_edges().size(),
            leaf_of(node)};
}

const void *next_node(const void *node, size_t index) {
    return static_cast<const torch::autograd::Node *>(node)->next_edges()[index].function.get();
}

at::CallbackHandle callbacks[3];

void listen(bool is_on) try {
    for (at::CallbackHandle callback : callbacks)
        (is_on ? at::reenableCallback : at::disableCallback)(callback);
} catch (...) {
    // They stay as they were.
}

} // namespace

extern "C" __attribute__((visibility("default"))) const pl_torch_shim *
pl_torch_shim_start(const pl_torch_recorder *probe) try {
    static const pl_torch_shim shim{
        exercise, variable_saved,  stop_watching, tensor_offset, sizeof(c10::TensorImpl),
        owner_of, describe_tensor, describe_node, next_node,     listen};
    using at::RecordFunctionCallback;
    using at::RecordScope;
    recorder = probe;
    callbacks[0] = at::addGlobalCallback(RecordFunctionCallback(operator_starts, operator_ends)
                                             .needsInputs(true)
                                             .needsOutputs(true)
                                             .scopes({RecordScope::FUNCTION}));
    callbacks[1] = at::addGlobalCallback(
        RecordFunctionCallback(node_starts, node_ends).scopes({RecordScope::BACKWARD_FUNCTION}));
    callbacks[2] = at::addGlobalCallback(
        RecordFunctionCallback(range_starts, range_ends).scopes({RecordScope::USER_SCOPE}));
    return &shim;
} catch (...) {
    return nullptr;
}
