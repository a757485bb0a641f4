/* Reads a file of jax.profiler.save_device_memory_profile: a pprof message, gzipped or not. The
 * file may be damaged or hostile. */
#ifndef PL_LOAD_IMPORT_PPROF_H
#define PL_LOAD_IMPORT_PPROF_H

#include "base/arena.h"

/* Stacks are interned: within one arena, equal stacks have the same address. */
typedef struct pl_pprof_frame {
    const struct pl_pprof_frame *outer;
    const char *file, *function;
    uint64_t line;
} pl_pprof_frame;

/* Some live buffers of one size. */
typedef struct {
    const pl_pprof_frame *stack; /* Or NULL. */
    const char *device;
    uint64_t count, bytes; /* `bytes` is the total of all `count` buffers. */
} pl_pprof_sample;

typedef struct {
    PL_ARRAY(pl_pprof_sample) samples;
    uint64_t code_bytes; /* Of compiled functions. */
} pl_pprof;

typedef enum {
    PL_PPROF_READ,
    PL_PPROF_UNREADABLE, /* errno says why. */
    PL_PPROF_FOREIGN,    /* It does not start as such a profile does. */
    PL_PPROF_DAMAGED,
} pl_pprof_result;

/* Free the samples afterwards, whatever the result. */
pl_pprof_result pl_pprof_read(pl_pprof *profile, pl_arena *arena, const char *path);

#endif
