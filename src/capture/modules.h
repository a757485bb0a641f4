/* Asks the dynamic linker which executable or library a code address lies in. */
#ifndef PL_CAPTURE_MODULES_H
#define PL_CAPTURE_MODULES_H

#include "capture/recorder.h"

#include <limits.h>
#include <link.h>

bool pl_module_contains(const struct dl_phdr_info *module, uintptr_t address);

/* Before glibc 2.35, these two take the lock of the dynamic linker's list. */
bool pl_same_module(uintptr_t address, uintptr_t other);
bool pl_module_name_has(uintptr_t address, const char *part);

/* Each fills in a path, and returns whether that worked. pl_installed_file is for a file that is
 * installed beside this library. Both call the dynamic linker. */
bool pl_folder_around(const void *address, char folder[static PATH_MAX]);
bool pl_installed_file(const char *name, char path[static PATH_MAX]);

#endif
