/* What a program marks itself, through peakline.h or the Python package. None of it changes
 * errno. */
#ifndef PL_PROBES_MARKS_MARKS_H
#define PL_PROBES_MARKS_MARKS_H

#include "capture/label.h"
#include "peakline.h"

/* The arguments are the fields of PL_RECORD_STEP. */
void pl_begin_step(const char *name, bool nests, uint64_t key);
void pl_end_step(bool nests, uint64_t key);

/* Names whatever the probes know by an address or a handle. Returns whether any did. */
bool pl_label(const void *address, const char *name);

/* In pools.c. pl_pool_object_at returns 0 if no pool has an object there. */
uint32_t pl_pool_object_at(const void *address);
void pl_pool_allocate(const peakline_pool *pool, const void *address, size_t size);
void pl_pool_release(const peakline_pool *pool, const void *address);
void pl_pool_operation(const peakline_pool *pool, const char *name, const peakline_use *uses,
                       size_t count);

#endif
