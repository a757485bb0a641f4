/* The history in a PyTorch memory snapshot, in order of time. `skip_actions` can leave any kind of
 * entry out, so missing frees are inferred, and other gaps are flagged. */
#ifndef PL_LOAD_IMPORT_HISTORY_H
#define PL_LOAD_IMPORT_HISTORY_H

#include "load/import/pickle.h"

enum {
    PL_MOST_SNAPSHOT_DEVICES = 256
};

typedef enum {
    PL_HISTORY_OTHER,
    PL_HISTORY_ALLOCATE,
    PL_HISTORY_FREE,
    PL_HISTORY_FREE_COMPLETED, /* Dropped, or turned into a FREE if the history has none. */
    PL_HISTORY_FAILURE,
    PL_HISTORY_SEGMENT_ALLOCATE,
    PL_HISTORY_SEGMENT_FREE,
    PL_HISTORY_SEGMENT_MAP,
    PL_HISTORY_SEGMENT_UNMAP,
} pl_history_action;

typedef struct {
    const pl_pickled *source; /* It has the frames. */
    pl_history_action action;
    uint64_t address, bytes;
    uint64_t time; /* In microseconds, or 0. */
    uint32_t device, order;
} pl_history_entry;

typedef PL_ARRAY(pl_history_entry) pl_history_entries;

typedef struct {
    pl_history_entries entries;
    bool lacks_allocations; /* Then only failures are listed. */
    bool lacks_frees;       /* Then each block is freed at the latest possible moment. */
    bool lacks_segments;    /* The segment entries do not add up to the final segments. */
} pl_history;

/* Free the entries afterwards. */
pl_history pl_read_history(const pl_pickled *snapshot);

static inline bool pl_block_is_alive(const pl_pickled *block) {
    return strcmp(pl_pickled_string(block, "state"), "active_allocated") == 0;
}

#endif
