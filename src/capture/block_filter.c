#include "capture/block_filter.h"

#include "base/array.h"

_Atomic uint8_t pl_block_filter[1 << PL_FILTER_BITS];

/* Writes only nonzero entries, so that untouched pages of the filter do not become resident. */
void pl_clear_block_filter(void) {
    for (size_t i = 0; i < PL_COUNT(pl_block_filter); i++)
        if (atomic_load_explicit(&pl_block_filter[i], memory_order_relaxed))
            atomic_store_explicit(&pl_block_filter[i], 0, memory_order_relaxed);
}
