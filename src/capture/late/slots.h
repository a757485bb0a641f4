/* Reads and patches a loaded module's ELF tables: its exported functions, and its GOT slots. */
#ifndef PL_CAPTURE_LATE_SLOTS_H
#define PL_CAPTURE_LATE_SLOTS_H

#include "capture/modules.h"

/* The name lies in the module. */
typedef void pl_function_visitor(const char *name, void *function, void *argument);
void pl_visit_functions(const struct dl_phdr_info *module, pl_function_visitor *visit,
                        void *argument);

/* A PLT slot (`is_for_calls`) may not be bound yet, and then points back into its own module. */
typedef void pl_slot_visitor(const char *name, void **slot, bool is_for_calls, void *argument);
void pl_visit_slots(const struct dl_phdr_info *module, pl_slot_visitor *visit, void *argument);

/* Changes a slot if it still holds `old`, also where the linker has made it read-only. */
bool pl_exchange_slot(const struct dl_phdr_info *module, void **slot, void *old, void *wanted);

/* Makes the dynamic linker find another function under a name that the module exports. A look-up
 * in another thread meanwhile may find either. Returns false if it cannot. */
bool pl_redirect_export(const struct dl_phdr_info *module, const char *name, uintptr_t function);

#endif
