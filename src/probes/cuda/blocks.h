/* The memory that the driver has handed out: by address, and for arrays by handle. */
#ifndef PL_PROBES_CUDA_BLOCKS_H
#define PL_PROBES_CUDA_BLOCKS_H

#include "probes/cuda/callers.h"
#include "probes/cuda/queue.h"

typedef enum {
    PL_CU_DEVICE,
    PL_CU_MANAGED,
    PL_CU_PINNED,
} pl_cu_memory_kind;

struct pl_cu_block {
    uint64_t start, size;
    uint64_t pitch, rows, element; /* Of an array, in bytes, rows of a slice, and bytes. */
    const pl_cu_context *context;  /* The one that it goes with, or NULL. */
    const pl_cu_queue *ordered_by; /* Only ever compared. */
    uint64_t physical;             /* The handle of what a mapping shows. */
    uint32_t object;               /* 0 for what is counted elsewhere, or is not this process's. */
    uint32_t ordinal;              /* Of its device, if it is CuPy's or a tensor of PyTorch's. */
    uint32_t leaving_stack;
    uint32_t serial; /* Of the latest command that may use it. */
    pl_cu_memory_kind kind;
    pl_cu_caller maker;
    bool escaped, is_leaving;
    /* For CuPy's segments and arrays. */
    bool is_cupy_segment, is_carved;
    uint32_t vertex;  /* In the search that is running, from 1. */
    uint64_t holders; /* As they were last recorded. */
};

typedef struct {
    uint32_t space;
    uint64_t bytes;
    uint32_t reuse_class;
    pl_escape escape; /* Or 0. */
} pl_cu_request;

/* Returns the new object. If the call failed, it returns 0, and records a lack of memory. */
uint32_t pl_cu_record_object(pl_cu_call *call, const pl_cu_request *request);

/* Keeps a copy of `block`, and releases whatever was still thought to lie there. */
void pl_cu_add_block(pl_cu_call *call, const pl_cu_block *block);
void pl_cu_make_room(pl_cu_call *call, uint64_t start, uint64_t size);

/* The block around an address, and the first that ends after it. Either may be NULL. */
pl_cu_block *pl_cu_block_at(const pl_cu_blocks *blocks, uint64_t address);
pl_cu_block *pl_cu_block_from(const pl_cu_blocks *blocks, uint64_t address);

/* What an address, or a word that may be a pointer, means: an array of CuPy's rather than its
 * segment. A pointer may point just past the end. */
pl_cu_block *pl_cu_object_at(const pl_cu_state *state, uint64_t address);
pl_cu_block *pl_cu_object_meant(const pl_cu_state *state, uint64_t word);

/* These only keep the lists. The first returns its copy of the block, or NULL. */
pl_cu_block *pl_cu_insert_block(pl_cu_state *state, pl_cu_blocks *blocks, const pl_cu_block *block);
void pl_cu_remove_block(pl_cu_state *state, pl_cu_blocks *blocks, pl_cu_block *block);

/* Forgets a block that has an address, and releases its object. */
void pl_cu_release_block(pl_cu_call *call, pl_cu_block *block, uint32_t stack, uint64_t waited);

/* `block` may be NULL. */
void pl_cu_escape(pl_cu_call *call, pl_cu_block *block, pl_escape reason);
void pl_cu_escape_address(pl_cu_call *call, uint64_t address, pl_escape reason);
void pl_cu_escape_all(pl_cu_call *call, pl_escape reason);

/* Kernels can reach this managed or pinned memory from now on, with no argument that points there.
 * If a library made it for itself, only that library's kernels can. `block` may be NULL. */
void pl_cu_expose_host_block(pl_cu_state *state, const pl_cu_block *block);

/* For a word that goes into device memory. Returns whether it may be a pointer. */
bool pl_cu_store_word(pl_cu_call *call, uint64_t word);

/* The runtime destroys its contexts at exit, which must not hide a leak. So their objects are
 * released only if the program goes on to allocate. */
void pl_cu_orphan_blocks(pl_cu_call *call, const pl_cu_context *context);

#endif
