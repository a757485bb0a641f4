/* JAX, and the XLA runtime under it. */
#include "frameworks/framework.h"

const pl_framework pl_jax = {
    .name = "JAX",
    .space_prefix = "jax:",
    .parent_prefix = "",
    .paths[PL_PATHS_ASYNC_WORKER] = "*/jaxlib/*",
    .hints[PL_HINT_DONATION] =
        "A donated array is deleted by the call. The peak is an estimate: it allows for the scratch memory that XLA then needs, but XLA may also copy an array.",
    .names[PL_NAMES_TRANSPARENT_CONTEXT] = "jax",
    .names[PL_NAMES_TRANSFORMATION] = "grad jit pjit pmap value_and_grad vmap",
    .names[PL_NAMES_MAY_GIVE_RECEIVER] = "astype copy reshape",
    .names[PL_NAMES_COMPILER] = "jit pjit pmap",
    .names[PL_NAMES_INSPECTS_COMPILED] =
        "memory_analysis cost_analysis as_text eval_shape clear_cache _cache_size",
    .names[PL_NAMES_BINDS_ARGUMENTS] = "partial cached_partial",
    .names[PL_NAMES_SHARES_ARRAYS] =
        ("asarray device_get device_put block_until_ready leaves tree_leaves flatten tree_flatten "
         "unflatten tree_unflatten flatten_dict unflatten_dict freeze unfreeze FrozenDict replace "
         "_replace create state variables split merge clone pure to_pure_dict to_state_dict "
         "get_value partial"),
    .names[PL_NAMES_MAPS_ARRAYS] = "map tree_map",
    .names[PL_NAMES_DESCRIBES_ARRAY] = "shape dtype size ndim nbytes sharding apply_fn tx",
};
