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
    uintptr_t headers; /* The main program's. */
    size_t header_count;
    bool wants_native;              /* Native frames are to be joined to Python ones. */
    uintptr_t interpreter;          /* An address in Python's code, or 0. */
    const pl_python_layout *layout; /* NULL unless that Python is understood. */
    uint8_t minor;
    bool free_threaded;
    uintptr_t code_type, coroutine_type, generator_type, sender_type; /* The last two async. */
    uintptr_t runtime, runtime_size; /* _PyRuntime, within which the GIL lies. */
    uintptr_t thread_states;         /* Holds a pointer into the list of them. 0 until found. */
    /* Before 3.12, and only within the process: it counts from 1 the code objects that have died.
     */
    const _Atomic uint64_t *code_deaths;
} pl_runtime_addresses;

/* A coroutine that a task has left suspended. Its code tells it from a later one at its address. */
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

/* A trace's header has its address and its cookie. */
typedef struct {
    uint64_t cookie, size;
    pl_runtime_addresses runtime_addresses;
    _Atomic size_t thread_count; /* No later entry has been used. */
    pl_control_block_thread threads[PL_MOST_THREADS];
} pl_control_block;

#endif
