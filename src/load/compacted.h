/* Loads the records that stand for a compacted stretch. */
#ifndef PL_LOAD_COMPACTED_H
#define PL_LOAD_COMPACTED_H

#include "load/arrays.h"
#include "load/deep.h"
#include "model/run.h"

/* The keys of two stacks. The second is 0 for an escape. */
typedef struct {
    uint64_t maker, user;
} pl_old_use;

/* All that one trace is loaded into. It must not move. */
typedef struct {
    pl_run *run;
    pl_heap devices, host;
    pl_loader base;
    pl_tensor_loader tensors;
    pl_array_loader arrays;
    pl_deep_loader deep[3];
    PL_ARRAY(pl_old_use) old_uses[PL_PARTS];
} pl_loaders;

/* The other loaders have seen the record first. */
void pl_load_compact_record(pl_loaders *all, const pl_record *record);

/* Keeps advice away from objects whose like had a use that the detail lacks. */
void pl_spare_rarely_used(pl_loaders *all);

/* Whether an old operator's nodes ran is not known, so nothing must be concluded from them. */
void pl_forget_old_graphs(pl_heap *tensors);

/* Notes what was compacted. Fails if the range that was asked for lies in what is gone. */
bool pl_note_compaction(pl_run *run, pl_error *error);

#endif
