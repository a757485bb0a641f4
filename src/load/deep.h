/* Builds what deep mode saw of one part. A record that refers to something unknown is passed over.
 */
#ifndef PL_LOAD_DEEP_H
#define PL_LOAD_DEEP_H

#include "load/load.h"
#include "model/deep.h"

typedef struct {
    pl_loader *base; /* For texts, stacks and the thread. */
    pl_heap *part;
    const pl_ids *objects;
    const pl_ids *commands; /* NULL in the part for tensors. */
    pl_map latest;          /* By thread: its observation, from 1. */
} pl_deep_loader;

void pl_load_deep_record(pl_deep_loader *loader, const pl_record *record);
void pl_deep_loader_finish(pl_deep_loader *loader);

/* Makes it if need be. */
pl_inside *pl_make_inside(pl_heap *part, uint32_t object);

#endif
