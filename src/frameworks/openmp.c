/* OpenMP's runtimes, and TBB. */
#include "frameworks/framework.h"

const pl_framework pl_openmp = {
    .name = "OpenMP",
    .paths[PL_PATHS_THREAD_POOL] = "libgomp* libomp* libiomp* libtbb*",
    .names[PL_NAMES_C_OTHER_LIBRARY] = "omp_*",
};
