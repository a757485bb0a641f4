/* CuPy. */
#include "frameworks/framework.h"

const pl_framework pl_cupy = {
    .name = "CuPy",
    .space_prefix = "cupy:",
    .parent_prefix = "cuda:",
    .names[PL_NAMES_RAW_ADDRESS] = "ptr",
    .names[PL_NAMES_STREAM] = "Stream",
};
