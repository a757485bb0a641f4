/* The history in a snapshot of PyTorch, in order of time. `skip_actions` may have left any kind of
 * entry out of it, so what is missing is made up for where the rest allows that. */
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
    PL_HISTORY_FREE_COMPLETED, /* Never listed: it is dropped, or stands for the free. */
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
    bool lacks_allocations; /* So only its failures are listed. */
    bool lacks_frees;       /* So each block is freed at the latest moment that is possible. */
    bool lacks_segments;    /* Those that it has do not lead to the snapshot's own. */
} pl_history;

/* Free the entries afterwards. */
pl_history pl_read_history(const pl_pickled *snapshot);

static inline bool pl_block_is_alive(const pl_pickled *block) {
    return strcmp(pl_pickled_string(block, "state"), "active_allocated") == 0;
}

#endif
