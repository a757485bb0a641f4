/* Says which executable or library a code address lies in, and describes each one in the trace
 * well enough for its symbols to be found later. It follows the dynamic linker's list without a
 * lock, so the safe reader must be a guarded one. */
#ifndef PL_WALK_MODULES_H
#define PL_WALK_MODULES_H

#include "walk/thread.h"

typedef struct {
    uintptr_t bias, name; /* The main program has no name. */
    uintptr_t headers;
    size_t header_count;
    uintptr_t start, end;
    uintptr_t unwind_index; /* .eh_frame_hdr, or 0. */
} pl_loaded_module;

bool pl_module_around(pl_safe_reader *memory, const pl_runtime_addresses *runtime_addresses,
                      uintptr_t address, pl_loaded_module *module);

static inline bool pl_module_spans(const pl_loaded_module *module, uintptr_t address) {
    return module->start <= address && address < module->end;
}

typedef struct {
    uint32_t module; /* 0 for generated code. */
    uintptr_t offset;
    bool is_torn; /* Its library was unloaded while it was read, so the rest means nothing. */
} pl_code_address;

/* Switches the thread's safe reader to guarded mode for the duration of the call. */
pl_code_address pl_locate_code(pl_thread *thread, uintptr_t address);

#endif
