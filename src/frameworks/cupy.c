/* CuPy. */
#include "frameworks/framework.h"

const pl_framework pl_cupy = {
    .name = "CuPy",
    .space_prefix = "cupy:",
    .parent_prefix = "cuda:",
};
