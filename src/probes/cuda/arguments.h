/* Finds the objects that a kernel's arguments point into. */
#ifndef PL_PROBES_CUDA_ARGUMENTS_H
#define PL_PROBES_CUDA_ARGUMENTS_H

#include "probes/cuda/command.h"

typedef struct {
    CUfunction function; /* Or a CUkernel. */
    const char *name;    /* May be NULL. */
    void **values, **extra;
    unsigned shared_bytes; /* Those that the launch asks for, beyond the static ones. */
} pl_cu_arguments;

/* Learns what pl_cu_use_arguments needs: the sizes of a new kernel's parameters, and which library
 * launches it. It lets go of the lock. */
void pl_cu_learn_layout(pl_cu_call *call, const pl_cu_arguments *arguments, bool is_node);

/* For deep mode, before the launch. It lets go of the lock. */
void pl_cu_note_arguments(pl_cu_call *call, const pl_cu_arguments *arguments);

/* If they cannot be read, the kernel may use everything. */
void pl_cu_use_arguments(pl_cu_command *command, const pl_cu_arguments *arguments);

/* Call it when code is unloaded, after which its handles may mean other kernels. */
void pl_cu_forget_layouts(pl_cu_state *state);

#endif
