// Watches saved tensors for the moment at which nothing but the autograd graph holds them, which is
// when they would go if no graph were built. That shows only in their reference counts. A watch has
// weak references, so it keeps no memory alive.
#ifndef PL_PROBES_TORCH_WATCH_HPP
#define PL_PROBES_TORCH_WATCH_HPP

#include <torch/csrc/autograd/variable.h>
#include <torch/version.h>

// From torch 2.10 a tensor and its Python object each count a reference to the other. Before that,
// one owned the other.
#define TORCH_HAS_SHARED_OWNERSHIP (TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 10)

namespace peakline {

inline const void *address_of(const c10::TensorImpl &tensor) {
    c10::StorageImpl *storage = tensor.unsafe_storage().unsafeGetStorageImpl();
    return storage ? storage->_mutable_data_ptr_no_checks().get() : nullptr;
}

inline size_t storage_bytes_of(const c10::TensorImpl &tensor) {
    return tensor.unsafe_storage().unsafeGetStorageImpl()->nbytes();
}

inline bool is_leaf(const c10::TensorImpl &tensor) {
    const auto *meta = static_cast<const torch::autograd::AutogradMeta *>(tensor.autograd_meta());
    return meta && meta->requires_grad_ && !meta->grad_fn_;
}

inline uint32_t references_to(const c10::TensorImpl &tensor) {
    return c10::raw::intrusive_ptr::use_count(const_cast<c10::TensorImpl *>(&tensor));
}

inline const void *python_object_of(const c10::TensorImpl &tensor) {
#if TORCH_HAS_SHARED_OWNERSHIP
    return tensor.pyobj_slot()->load_pyobj();
#else
    return tensor.pyobj_slot()->_unchecked_untagged_pyobj();
#endif
}

inline bool holds_its_python_object(const c10::TensorImpl &tensor) {
#if TORCH_HAS_SHARED_OWNERSHIP
    return python_object_of(tensor) && references_to(tensor) > 1;
#else
    return const_cast<c10::TensorImpl &>(tensor).pyobj_slot()->owns_pyobj();
#endif
}

// A storage that has once had a Python object, as each that torch.load makes has, keeps that alive.
// If nothing else does, the object's reference to the storage is not a holder's.
inline uint32_t storage_references_of(const c10::TensorImpl &tensor) {
    const c10::Storage &storage = tensor.unsafe_storage();
    if (!storage)
        return 0;
#if TORCH_HAS_SHARED_OWNERSHIP
    const void *python = storage.unsafeGetStorageImpl()->pyobj_slot()->load_pyobj();
    if (python && *static_cast<const uint32_t *>(python) == 1)
        return static_cast<uint32_t>(storage.use_count()) - 1;
#endif
    return static_cast<uint32_t>(storage.use_count());
}

inline c10::TensorImpl *base_of(const c10::TensorImpl &tensor) {
    const auto *meta = static_cast<const torch::autograd::AutogradMeta *>(tensor.autograd_meta());
    if (!meta || !meta->is_view_)
        return nullptr;
    const auto *view = static_cast<const torch::autograd::DifferentiableViewMeta *>(meta);
    return view->has_bw_view() ? view->get_backward_view().base_.unsafeGetTensorImpl() : nullptr;
}

// One of the tensors on a storage: a saved one, or the base that a saved view keeps.
struct Member {
    c10::TensorImpl *tensor;
    uint32_t known_references; // The references that saves and views account for.
};

struct Watch {
    uint32_t object, count;
    Member members[6];
};

struct Watches {
    size_t count;
    Watch items[128];
};

inline thread_local Watches own_watches;

inline void drop_watch(Watches &watches, size_t index) {
    Watch &gone = watches.items[index];
    for (uint32_t i = 0; i < gone.count; i++)
        c10::raw::weak_intrusive_ptr::decref(gone.members[i].tensor);
    std::copy(&gone + 1, watches.items + watches.count--, &gone);
}

inline void stop_watching() {
    Watches &watches = own_watches;
    while (watches.count)
        drop_watch(watches, watches.count - 1);
}

// Returns whether the tensor is new to the watch. If there is no room for it, the storage is never
// reported as autograd-only.
inline bool add_reference(Watch &watch, c10::TensorImpl &tensor) {
    for (uint32_t i = 0; i < watch.count; i++) {
        if (watch.members[i].tensor == &tensor) {
            watch.members[i].known_references++;
            return false;
        }
    }
    if (watch.count < std::size(watch.members)) {
        c10::raw::weak_intrusive_ptr::incref(&tensor);
        watch.members[watch.count++] = {&tensor, 1};
    }
    return true;
}

inline void watch(uint32_t object, c10::TensorImpl &saved) {
    c10::TensorImpl *base = base_of(saved);
    if (is_leaf(base ? *base : saved))
        return;
    Watches &watches = own_watches;
    size_t index = watches.count;
    while (index > 0 && watches.items[index - 1].object != object)
        index--;
    if (!index && watches.count == std::size(watches.items))
        drop_watch(watches, 0);
    if (!index) {
        watches.items[watches.count] = Watch{object, 0, {}};
        index = ++watches.count;
    }
    if (add_reference(watches.items[index - 1], saved) && base)
        add_reference(watches.items[index - 1], *base);
}

enum class Hold {
    by_others,
    by_graph,
    by_nothing,
};

inline Hold hold_on(const Watch &watch) {
    uint32_t alive = 0, on_storage = 0;
    for (const Member *member = watch.members; member < watch.members + watch.count; member++) {
        const c10::TensorImpl &tensor = *member->tensor;
        uint32_t references = references_to(tensor);
        if (!references)
            continue;
        const void *object = python_object_of(tensor);
        bool held = object && holds_its_python_object(tensor);
        // A Python object starts with its reference count.
        if (object && (!held || *static_cast<const uint32_t *>(object) > 1))
            return Hold::by_others;
        if (references - (held && TORCH_HAS_SHARED_OWNERSHIP) > member->known_references)
            return Hold::by_others;
        alive++;
        on_storage = storage_references_of(tensor);
    }
    return !alive ? Hold::by_nothing : on_storage > alive ? Hold::by_others : Hold::by_graph;
}

// Returns whether any are left.
inline bool poll_watches(void (*on_autograd_only)(uint32_t object)) {
    Watches &watches = own_watches;
    for (size_t i = watches.count; i-- > 0;) {
        Hold hold = hold_on(watches.items[i]);
        if (hold == Hold::by_graph)
            on_autograd_only(watches.items[i].object);
        if (hold != Hold::by_others)
            drop_watch(watches, i);
    }
    return watches.count > 0;
}

} // namespace peakline

#endif
