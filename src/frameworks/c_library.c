/* The standard libraries of C and C++, and Boost. */
#include "frameworks/framework.h"

const pl_framework pl_c_library = {
    .name = "the C library",
    .paths[PL_PATHS_THREAD_STARTER] = "libc.* libc-* libpthread* libstdc++* libc++* ld-*",
    .paths[PL_PATHS_INSTALLED_HEADER] = "*/include/c++/* */boost/*",
};
