/* Follows memory objects from their creation until their last reference and view are gone.
 * Functions that take a pl_cl_call must be called within pl_cl_begin, and the others outside it. */
#ifndef PL_PROBES_OPENCL_MEMORY_H
#define PL_PROBES_OPENCL_MEMORY_H

#include "probes/opencl/state.h"

typedef struct {
    pl_anchor anchor;
    cl_context context;
    cl_mem_flags flags;
    uint64_t size;
    const void *host;
    cl_mem parent;   /* For a view. */
    uint64_t offset; /* Within the parent. */
    bool is_svm;
    bool is_plain; /* It is a run of bytes with no layout of its own. */
} pl_cl_request;

/* Properties come from extensions, which mostly share the memory, so treat it as the host's. */
static inline cl_mem_flags pl_cl_flags_with(const cl_mem_properties *list, cl_mem_flags flags) {
    return list && *list ? flags | CL_MEM_USE_HOST_PTR : flags;
}

/* Records what came of a request: a new object, a view, or a failure. */
void pl_cl_made(const pl_cl_request *request, const void *handle, cl_int status);

pl_cl_memory *pl_cl_find_memory(const pl_cl_state *state, cl_mem handle);
/* Finds the SVM allocation that an address lies in. */
pl_cl_memory *pl_cl_find_svm(const pl_cl_state *state, const void *address);
pl_cl_memory *pl_cl_root(pl_cl_memory *memory);

/* `memory` may be gone when this returns. */
void pl_cl_mention(pl_cl_call *call, pl_anchor anchor, pl_cl_memory *memory, pl_mention kind);
void pl_cl_escape(pl_cl_call *call, pl_cl_memory *memory, pl_escape reason);

/* Drops one reference. The call must have its stack. */
void pl_cl_drop(pl_cl_call *call, pl_cl_memory *memory);

#endif
