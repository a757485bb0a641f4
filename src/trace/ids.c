#include "trace/ids.h"

enum {
    ROOM_PER_ID = 8,
    SPARE_ROOM = 64,
};

static void start_run(pl_ids *table, uint64_t id) {
    for (size_t i = 0; i < table->run.count; i++)
        if (table->run.items[i] != PL_NONE)
            pl_map_put(&table->others, table->first + i, table->run.items[i] + 1ULL);
    table->first = id;
    table->run.count = table->in_run = 0;
}

/* A thread takes an id before it writes the record, so id 7 may come after id 9. One that is a
 * little below the dense run goes into the map. One that is far from it starts a new run, so that a
 * damaged id such as 2^60 cannot make the array huge. */
void pl_define_id(pl_ids *table, uint64_t id, size_t index) {
    if (id < table->first && table->first - id < SPARE_ROOM) {
        pl_map_put(&table->others, id, index + 1);
        return;
    }
    if (id - table->first >= PL_MAX(table->run.count, table->in_run * ROOM_PER_ID + SPARE_ROOM))
        start_run(table, id);
    while (table->run.count <= id - table->first)
        pl_push(&table->run, PL_NONE);
    table->run.items[id - table->first] = (uint32_t)index;
    table->in_run++;
}

void pl_forget_id(pl_ids *table, uint64_t id) {
    if (id - table->first < table->run.count)
        table->run.items[id - table->first] = PL_NONE;
    pl_map_remove(&table->others, id);
}

void pl_ids_free(pl_ids *table) {
    pl_array_free(&table->run);
    pl_map_free(&table->others);
}
