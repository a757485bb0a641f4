#include "capture/probes/table.h"

const pl_probe *const pl_probes[PL_PROBES] = {
#define PROBE(name) &pl_##name##_probe,
#include "capture/probes/probes.def"
};

PL_THREAD_LOCAL bool pl_cupy_is_hooked;
atomic_bool pl_pyopencl_is_watched;
PL_THREAD_LOCAL bool pl_pyopencl_is_in_pool;
