/* Finds exported symbols without dlsym. dlsym takes the loader's lock, so it can deadlock with a
 * library's constructor or destructor that waits for this thread. It also clears the program's
 * dlerror. */
#ifndef PL_CAPTURE_EXPORTS_H
#define PL_CAPTURE_EXPORTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Both search the modules in load order, RTLD_LOCAL ones included, and return NULL if none has the
 * name. pl_find_later_function starts after Peakline's library, and finds only functions. */
void *pl_find_export(const char *name);
void *pl_find_later_function(const char *name);
size_t pl_export_size(const char *name);

/* Whether this library was loaded after the C library, and so interposes nothing.
 * pl_find_later_function then searches every other module. */
bool pl_is_loaded_late(void);

/* Changes whenever a module is loaded. */
uint64_t pl_modules_loaded(void);

/* Makes the module around an address outlast any dlclose. This one does call the dynamic linker. */
void pl_keep_loaded(const void *address);

#endif
