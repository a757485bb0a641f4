/* What a process tells about itself, so that its stacks can be walked without calling into it: from
 * a signal handler, or from the launcher. The launcher and the capture library come from one build,
 * and the control block's size tells if they do not. */
#ifndef PL_WALK_RUNTIME_ADDRESSES_H
#define PL_WALK_RUNTIME_ADDRESSES_H

#include "walk/python_layout.h"

#include <stddef.h>

enum {
    PL_MOST_THREADS = 4096
};

typedef struct {
    uintptr_t loader;  /* The dynamic linker's r_debug. */
    uintptr_t headers; /* The main program's ELF program headers. */
    size_t header_count;
    bool wants_native;              /* Native frames are to be joined to Python ones. */
    uintptr_t interpreter;          /* An address in Python's code, or 0. */
    const pl_python_layout *layout; /* NULL unless that Python is understood. */
    uint8_t minor;
    bool free_threaded;
    /* `generator_type` and `sender_type` are the async ones. */
    uintptr_t code_type, coroutine_type, generator_type, sender_type;
    uintptr_t runtime, runtime_size; /* _PyRuntime, within which the GIL lies. */
    /* The address of a pointer into the PyThreadState list. 0 until found. */
    uintptr_t thread_states;
    /* 1 plus the number of code objects freed so far. Only before 3.12, and only within the
     * process. */
    const _Atomic uint64_t *code_deaths;
} pl_runtime_addresses;

/* A task's suspended coroutine. `code` tells it from a later coroutine at the same address. */
typedef struct {
    uintptr_t address, code;
} pl_suspended;

typedef struct {
    _Atomic uint32_t tid; /* 0 for a free entry. */
    _Atomic uint32_t waits_for_device;
    uintptr_t pthread;
    uint64_t born, cpu_at_birth;
    uintptr_t suspended; /* An array of pl_suspended. */
    size_t suspended_count;
} pl_control_block_thread;

/* What the launcher reads from a process's memory. The trace's header has its address and
 * cookie. */
typedef struct {
    uint64_t cookie, size;
    pl_runtime_addresses runtime_addresses;
    _Atomic size_t thread_count; /* Entries from this index on have never been used. */
    pl_control_block_thread threads[PL_MOST_THREADS];
} pl_control_block;

#endif
