/* JAX, and the XLA runtime under it. */
#include "frameworks/framework.h"

const pl_framework pl_jax = {
    .name = "JAX",
    .space_prefix = "jax:",
    .parent_prefix = "",
    .paths[PL_PATHS_ASYNC_WORKER] = "*/jaxlib/*",
    .hints[PL_HINT_DONATION] =
        "A donated array is deleted by the call. XLA may then need more scratch memory, so the peak may fall by less.",
    .names[PL_NAMES_TRANSPARENT_CONTEXT] = "jax",
    .names[PL_NAMES_TRANSFORMATION] = "grad jit pmap value_and_grad vmap",
    .names[PL_NAMES_MAY_GIVE_RECEIVER] = "astype",
};
