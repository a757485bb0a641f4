/* Python's built-ins and its standard library. */
#include "frameworks/framework.h"

const pl_framework pl_python = {
    .name = "Python",
    .paths[PL_PATHS_FORK] = "popen_fork.py",
};
