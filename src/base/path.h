/* Finds programs and folders. For the peakline program only. */
#ifndef PL_BASE_PATH_H
#define PL_BASE_PATH_H

#include "base/arena.h"

#include <dirent.h>

bool pl_is_executable(const char *path);

/* Searches as a shell would. Returns NULL if there is no such executable. */
const char *pl_find_program(pl_arena *arena, const char *name);

/* TMPDIR, if that is a whole path, or else /tmp. */
const char *pl_temporary_folder(void);

/* Each entry of a folder, `.` and `..` too. One that cannot be read has none. `folder` names the
 * open DIR, which is closed after the last entry or a `break`, so do not return from the loop. */
#define PL_EACH_FILE(entry, folder, path)                                                          \
    for (DIR *folder = opendir(path); folder; closedir(folder), folder = NULL)                     \
        for (const struct dirent *entry; (entry = readdir(folder));)

#endif
