#include "load/import/history.h"

#include "base/map.h"

#define LATEST_US ((uint64_t)1 << 52)

static pl_history_action action_named(const char *name) {
    static const struct {
        const char *name;
        pl_history_action action;
    } actions[] = {
        {"alloc", PL_HISTORY_ALLOCATE},
        {"free_requested", PL_HISTORY_FREE},
        {"free", PL_HISTORY_FREE},
        {"free_completed", PL_HISTORY_FREE_COMPLETED},
        {"oom", PL_HISTORY_FAILURE},
        {"segment_alloc", PL_HISTORY_SEGMENT_ALLOCATE},
        {"segment_free", PL_HISTORY_SEGMENT_FREE},
        {"segment_map", PL_HISTORY_SEGMENT_MAP},
        {"segment_unmap", PL_HISTORY_SEGMENT_UNMAP},
    };
    for (size_t i = 0; i < PL_COUNT(actions); i++)
        if (strcmp(name, actions[i].name) == 0)
            return actions[i].action;
    return PL_HISTORY_OTHER;
}

static int by_time(const void *left, const void *right) {
    const pl_history_entry *a = left, *b = right;
    return a->time != b->time ? PL_ORDER(a->time, b->time) : PL_ORDER(a->order, b->order);
}

/* Returns a bit for each action that occurs. */
static unsigned list_entries(pl_history_entries *entries, const pl_pickled *snapshot) {
    uint32_t device = 0;
    unsigned actions = 0;
    PL_EACH_PICKLED (trace, snapshot, "device_traces") {
        uint64_t time = 0;
        PL_EACH (entry, &(*trace)->parts) {
            pl_history_action action = action_named(pl_pickled_string(*entry, "action"));
            time = PL_MAX(time, pl_pickled_number(*entry, "time_us") % LATEST_US);
            actions |= 1U << action;
            pl_push(entries, (pl_history_entry){*entry, action, pl_pickled_number(*entry, "addr"),
                                                pl_pickled_number(*entry, "size"), time, device,
                                                (uint32_t)entries->count});
        }
        if (++device == PL_MOST_SNAPSHOT_DEVICES)
            break;
    }
    pl_sort(entries, by_time);
    return actions;
}

static void keep_actions(pl_history_entries *entries, unsigned actions) {
    size_t kept = 0;
    PL_EACH (entry, entries)
        if (actions >> entry->action & 1)
            entries->items[kept++] = *entry;
    entries->count = kept;
}

static void add_free(pl_history *history, pl_history_entry block, uint64_t time) {
    block.action = PL_HISTORY_FREE;
    block.time = time;
    pl_push(&history->entries, block);
    history->lacks_frees = true;
}

static bool lies_before(const pl_history_entry *block, const pl_history_entry *range) {
    return block->device != range->device ? block->device < range->device
                                          : block->address + block->bytes <= range->address;
}

/* Frees the live blocks that `range` overlaps, and returns the index at which `range` belongs.
 * `live` is sorted by device and address. */
static size_t free_overlapped(pl_history *history, pl_history_entries *live,
                              const pl_history_entry *range) {
    size_t low = PL_FIRST_WHERE(i, live->count, !lies_before(&live->items[i], range));
    while (low < live->count && live->items[low].device == range->device &&
           live->items[low].address < range->address + range->bytes) {
        add_free(history, live->items[low], range->time);
        pl_remove(live, low);
    }
    return low;
}

static void find_last_blocks(const pl_pickled *snapshot, pl_map *alive) {
    PL_EACH_PICKLED (segment, snapshot, "segments") {
        uint64_t address = pl_pickled_number(*segment, "address");
        PL_EACH_PICKLED (block, *segment, "blocks") {
            if (pl_block_is_alive(*block))
                pl_map_put(alive, pl_hash(pl_pickled_number(*segment, "device"), address), 1);
            address += pl_pickled_number(*block, "size");
        }
    }
}

/* A block must have been freed by the time that its memory is used again or given back, or else by
 * the end, unless the snapshot shows it alive. */
static void infer_frees(pl_history *history, const pl_pickled *snapshot) {
    pl_history_entries given = history->entries, live = {0};
    pl_map alive = {0};
    history->entries = (pl_history_entries){0};
    PL_EACH (entry, &given) {
        bool allocates = entry->action == PL_HISTORY_ALLOCATE;
        bool gives_back =
            entry->action == PL_HISTORY_SEGMENT_FREE || entry->action == PL_HISTORY_SEGMENT_UNMAP;
        size_t at = allocates || gives_back ? free_overlapped(history, &live, entry) : 0;
        if (allocates && pl_reserve(&live, 1)) {
            pl_open_gap(&live, at);
            live.items[at] = *entry;
        }
        pl_push(&history->entries, *entry);
    }
    find_last_blocks(snapshot, &alive);
    PL_EACH (block, &live)
        if (!pl_map_get(&alive, pl_hash(block->device, block->address)))
            add_free(history, *block, pl_last(&given)->time);
    pl_map_free(&alive);
    pl_array_free(&live);
    pl_array_free(&given);
}

/* Replays the segment entries backwards from the snapshot. A segment must exist when its allocation
 * is undone, and must not exist when its free is undone. */
static bool segments_add_up(const pl_history_entries *entries, const pl_pickled *snapshot) {
    pl_map exists = {0};
    PL_EACH_PICKLED (segment, snapshot, "segments")
        pl_map_put(
            &exists,
            pl_hash(pl_pickled_number(*segment, "device"), pl_pickled_number(*segment, "address")),
            1);
    bool adds_up = true;
    for (size_t i = entries->count; adds_up && i-- > 0;) {
        const pl_history_entry *entry = &entries->items[i];
        bool is_made = entry->action == PL_HISTORY_SEGMENT_ALLOCATE;
        if (!is_made && entry->action != PL_HISTORY_SEGMENT_FREE)
            continue;
        uint64_t key = pl_hash(entry->device, entry->address);
        adds_up = (pl_map_get(&exists, key) != 0) == is_made;
        if (is_made)
            pl_map_remove(&exists, key);
        else
            pl_map_put(&exists, key, 1);
    }
    pl_map_free(&exists);
    return adds_up;
}

pl_history pl_read_history(const pl_pickled *snapshot) {
    const unsigned completions = 1U << PL_HISTORY_FREE_COMPLETED, frees = 1U << PL_HISTORY_FREE;
    const unsigned allocations = 1U << PL_HISTORY_ALLOCATE, failures = 1U << PL_HISTORY_FAILURE;
    const unsigned others = 1U << PL_HISTORY_OTHER;
    pl_history history = {0};
    unsigned actions = list_entries(&history.entries, snapshot);
    PL_EACH (entry, &history.entries)
        if (entry->action == PL_HISTORY_FREE_COMPLETED && !(actions & frees))
            entry->action = PL_HISTORY_FREE;
    history.lacks_allocations = !(actions & allocations) && (actions & ~others);
    keep_actions(&history.entries, actions & allocations ? ~completions : failures);
    if (!(actions & (frees | completions)))
        infer_frees(&history, snapshot);
    history.lacks_segments = !segments_add_up(&history.entries, snapshot);
    return history;
}
