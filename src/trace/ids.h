/* From a trace's ids to indexes. Ids mostly come one after another, but a compacted trace starts
 * with a scattered few, and a damaged one may have any. All zeros is an empty table. */
#ifndef PL_TRACE_IDS_H
#define PL_TRACE_IDS_H

#include "base/array.h"
#include "base/map.h"

typedef struct {
    uint64_t first;
    pl_indexes run; /* For the ids from `first` on. */
    size_t in_run;
    pl_map others; /* Each index plus 1. */
} pl_ids;

/* PL_NONE for an unknown id. */
static inline uint32_t pl_look_up(const pl_ids *table, uint64_t id) {
    return id - table->first < table->run.count && table->run.items[id - table->first] != PL_NONE
               ? table->run.items[id - table->first]
               : (uint32_t)pl_map_get(&table->others, id) - 1;
}

void pl_define_id(pl_ids *table, uint64_t id, size_t index);
void pl_forget_id(pl_ids *table, uint64_t id);
void pl_ids_free(pl_ids *table);

#endif
