/* What mmap.c is told of mappings that its hooks did not see being made. */
#ifndef PL_PROBES_HOST_MMAP_H
#define PL_PROBES_HOST_MMAP_H

#include "probes/host/page_samples.h"

/* It is reserved space, and `is_open` if it can be written. One that is known is left as it is. */
void pl_add_old_mapping(pl_extent extent, bool is_open);

#endif
