/* Tells the user's own code from installed packages and system libraries, by where it lies. */
#ifndef PL_SYMBOLS_ORIGIN_H
#define PL_SYMBOLS_ORIGIN_H

#include "base/notes.h"

/* The patterns of --include and --exclude. Each is a substring of a path, or a glob for a whole
 * path. */
typedef struct {
    pl_notes includes, excludes;
} pl_user_code_filter;

/* Whether a file is the user's. `otherwise` applies if no pattern matches. --exclude wins. */
bool pl_user_code_filter_admits(const pl_user_code_filter *user_code_filter, const char *path,
                                bool otherwise);
void pl_user_code_filter_free(pl_user_code_filter *user_code_filter);

/* Looks at this machine's folders, so the answer is saved with the run's symbols. */
bool pl_module_is_installed(const char *path);
/* A driver that runs kernels on the CPU, or a kernel that it has compiled. */
bool pl_module_is_cpu_device(const char *path);

/* For a header, or a runtime's source, whose functions were compiled into the user's binary. */
bool pl_header_is_installed(const char *path);

bool pl_python_file_is_installed(const char *path);

/* The length of the path up to and including `site-packages/PACKAGE/`, or 0. */
size_t pl_python_package_length(const char *path);

#endif
