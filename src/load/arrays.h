/* Builds a process's part for arrays. A second loader is given the same queues, commands and waits
 * as the devices' own, but takes an object's id to mean the array that lies in it. A record that
 * refers to something unknown is passed over. */
#ifndef PL_LOAD_ARRAYS_H
#define PL_LOAD_ARRAYS_H

#include "load/tensors/tensors.h"
#include "model/arrays.h"

/* All zeros, apart from the first two members, is ready for the first record. It must not move. */
typedef struct {
    pl_loader *base; /* These have seen each record first. */
    pl_tensor_loader *searches;
    pl_loader own;
    pl_heap part;
    pl_ids spaces;      /* From the devices' part's to this one's. */
    pl_indexes beneath; /* For each array, the object that it lies in. */
    pl_map specs, bins, bin_of_segment;
    bool has_missed; /* Some arrays lie in objects that are not known. */
} pl_array_loader;

void pl_load_array_record(pl_array_loader *loader, const pl_record *record, uint32_t stream);

/* Replaces what stands for a space's untold arrays. `space` is the id of the device's. */
void pl_load_array_aggregate(pl_array_loader *loader, uint64_t time, uint64_t id, uint64_t space,
                             uint64_t bytes);

/* Frees the loader, and returns the part. It has no objects if there were no arrays. */
pl_heap pl_array_loader_finish(pl_array_loader *loader);

#endif
