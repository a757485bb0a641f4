/* Tells mmap.c about mappings that were made before its hooks were installed. */
#ifndef PL_PROBES_HOST_MMAP_H
#define PL_PROBES_HOST_MMAP_H

#include "probes/host/page_samples.h"

/* Adds reserved address space, which `is_open` if it is writable. Known blocks are left alone. */
void pl_add_old_mapping(pl_extent extent, bool is_open);

#endif
