/* What passes between the probe, which is C and built once, and the shim, which is C++ and built
 * against the user's own torch. This file is installed beside the shim's source, so it includes
 * nothing of the project's but the trace's numbers. */
#ifndef PL_PROBES_TORCH_BRIDGE_H
#define PL_PROBES_TORCH_BRIDGE_H

#include "trace/format_tensors.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    PL_TORCH_READ = 1,
    PL_TORCH_WRITE = 2,
    PL_TORCH_DECLARED = 4,
};

typedef struct {
    unsigned depth; /* How many operators are running, counted from the outermost opaque one. */
    unsigned allocations; /* It only counts up. */
    unsigned saves;
    const void *newest_address; /* The latest allocation, which an operator's output often is. */
    uint32_t newest_object;
    bool has_place; /* The outermost operator's place has been found. */
    uint32_t stack, nn_module;
    unsigned flags; /* pl_tensor_flags */
} pl_torch_thread;

typedef struct {
    const char *name; /* It must last for as long as the process. */
    unsigned flags;   /* pl_operator_flags */
    uint64_t first_node, node_count;
} pl_torch_operator;

/* The probe's side. An object of 0 is memory that the probe does not know. */
typedef struct {
    pl_torch_thread *(*thread)(void);
    uint32_t (*object_at)(const void *address);
    /* The same for the storage of an operator's tensor. A new slice of a mapped file counts as
     * allocated now. A leaf is a tensor that requires a gradient and has no grad_fn. */
    uint32_t (*operand_at)(const void *address, size_t bytes, bool is_leaf);
    /* A type's name is known by its address. */
    uint32_t (*spec_of)(const char *type, const int64_t *sizes, size_t rank);
    /* `fields` holds pairs, as the records have them. */
    void (*operands)(const uint64_t *fields, size_t count);
    void (*operator_ended)(const pl_torch_operator *what, const uint64_t *fields, size_t count);
    /* Returns the object if it is worth watching for when only autograd holds it. Otherwise 0. */
    uint32_t (*saved)(const void *address, uint64_t node);
    /* The same for a tensor without a storage, by its Python object. */
    void (*wrapper_saved)(const void *python, uint64_t node);
    void (*autograd_only)(uint32_t object);
    void (*node_started)(uint64_t node, bool keeps);
    void (*node_ended)(void);
    void (*accumulated)(const void *gradient, const void *leaf);
    void (*phase)(pl_role role);
    /* NULL unless in deep mode. It follows the operator that wrote the storages at these addresses.
     */
    void (*written)(const char *name, const void *const *addresses, size_t count);
} pl_torch_recorder;

/* What one tensor refers to. Any pointer may be NULL. */
typedef struct {
    const void *address, *base, *gradient, *node, *python;
    uint32_t references;         /* To the tensor. */
    uint32_t storage_references; /* To its storage. */
    bool holds_python;           /* It has a reference to its own Python object. */
    bool python_counts;          /* That object is among the tensor's references. */
    bool scalar;
} pl_torch_tensor;

typedef struct {
    uint64_t number;
    size_t next_count;
    const void *leaf; /* The tensor whose gradient it accumulates, or NULL. */
} pl_torch_node;

/* The shim's side. None of these throws. */
typedef struct {
    /* Runs an operator that allocates and saves, so that the probe can test both hooks. */
    void (*exercise)(void);
    void (*variable_saved)(const void *saved_variable);
    void (*stop_watching)(void);
    /* The expected offset of the TensorImpl in a Python tensor, which torch's headers do not give
     * without Python's. owner_of confirms it, by returning a tensor's own Python object. */
    size_t tensor_offset, tensor_size;
    const void *(*owner_of)(const void *tensor);
    void (*describe_tensor)(const void *tensor, pl_torch_tensor *result);
    pl_torch_node (*describe_node)(const void *node);
    const void *(*next_node)(const void *node, size_t index);
    /* Turns the callbacks off, so that operators cost what they did without them, or on again. */
    void (*listen)(bool is_on);
} pl_torch_shim;

/* Registers the callbacks. Returns NULL if that fails. */
const pl_torch_shim *pl_torch_shim_start(const pl_torch_recorder *recorder);

#ifdef __cplusplus
}
#endif

#endif
