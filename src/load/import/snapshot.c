#include "load/import/snapshot.h"

#include "load/import/history.h"
#include "load/import/records.h"

#include <stdio.h>

enum {
    NS_PER_US = 1000,
    DEEPEST = 4096,
};

typedef struct {
    uint32_t space;
    uint64_t reserved;
    pl_map objects; /* By address. */
    uint32_t last_stack;
} device;

typedef struct {
    pl_importer to;
    pl_history history;
    device devices[PL_MOST_SNAPSHOT_DEVICES];
    bool has_earlier_blocks;
} importer;

/* A snapshot mixes native frames with Python's, and only the file name tells them apart. */
static bool is_python(const char *file) {
    return pl_ends_with(file, ".py") || file[0] == '<';
}

/* A backward pass runs on autograd's thread, whose stack lacks the user's frames. It follows the
 * line that called backward(), so it is placed under the device's previous stack. */
static uint32_t stack_of(importer *state, device *on, const pl_pickled *holder) {
    const pl_pickled *frames = pl_pickled_member(holder, "frames", PL_PICKLED_LIST);
    uint32_t stack = 0;
    bool in_backward = false;
    for (size_t i = PL_MIN(frames->parts.count, DEEPEST); i-- > 0;) {
        const pl_pickled *frame = frames->parts.items[i];
        const char *file = pl_pickled_string(frame, "filename"),
                   *name = pl_pickled_string(frame, "name");
        uint64_t line = pl_pickled_number(frame, "line");
        in_backward |= pl_starts_with(name, "torch::autograd::Engine::thread_");
        if (!is_python(file))
            continue;
        stack = stack || !in_backward ? stack : on->last_stack;
        stack = pl_import_frame(&state->to, stack, file, name, line);
    }
    if (stack && !in_backward)
        on->last_stack = stack;
    return stack || !in_backward ? stack : on->last_stack;
}

static device *device_at(importer *state, uint64_t index) {
    device *on = &state->devices[index % PL_MOST_SNAPSHOT_DEVICES];
    if (!on->space) {
        char name[32];
        snprintf(name, sizeof name, "torch:cuda:%u", (unsigned)(index % PL_MOST_SNAPSHOT_DEVICES));
        on->space = pl_import_space(&state->to, name);
    }
    return on;
}

static void release(importer *state, device *on, uint64_t address, uint32_t stack) {
    uint64_t object = pl_map_get(&on->objects, address);
    if (object)
        pl_import_record(&state->to, PL_RECORD(TENSOR_RELEASE, object, stack, on->reserved), "");
    pl_map_remove(&on->objects, address);
}

static void allocate(importer *state, device *on, uint64_t address, uint64_t bytes,
                     uint32_t stack) {
    release(state, on, address, 0);
    pl_map_put(&on->objects, address, ++state->to.last_id);
    pl_import_record(
        &state->to,
        PL_RECORD(TENSOR, state->to.last_id, on->space, stack, bytes, 0, 0, address, on->reserved),
        "");
}

static void change_segment(importer *state, device *on, uint64_t address, uint64_t bytes,
                           pl_segment_change change) {
    if (state->history.lacks_segments)
        return;
    on->reserved += change == PL_SEGMENT_GOES ? -bytes : bytes;
    pl_import_record(&state->to, PL_RECORD(SEGMENT, on->space, address, bytes, change), "");
}

static pl_segment_change change_of(const pl_history_entry *one) {
    if (one->action < PL_HISTORY_SEGMENT_ALLOCATE)
        return 0;
    return one->action == PL_HISTORY_SEGMENT_ALLOCATE ? PL_SEGMENT_COMES
           : one->action == PL_HISTORY_SEGMENT_MAP    ? PL_SEGMENT_GROWS
                                                      : PL_SEGMENT_GOES;
}

/* The segments at the start are those at the end, with the history undone. */
static void write_first_segments(importer *state, const pl_pickled *snapshot) {
    PL_EACH_PICKLED (segment, snapshot, "segments")
        change_segment(
            state, device_at(state, pl_pickled_number(*segment, "device")),
            pl_pickled_number(*segment, "address"), pl_pickled_number(*segment, "total_size"),
            pl_pickled_number(*segment, "is_expandable") ? PL_SEGMENT_GROWS : PL_SEGMENT_COMES);
    for (size_t i = state->history.entries.count; i-- > 0;) {
        const pl_history_entry *one = &state->history.entries.items[i];
        pl_segment_change undoing = change_of(one) != PL_SEGMENT_GOES         ? PL_SEGMENT_GOES
                                    : one->action == PL_HISTORY_SEGMENT_UNMAP ? PL_SEGMENT_GROWS
                                                                              : PL_SEGMENT_COMES;
        if (change_of(one))
            change_segment(state, device_at(state, one->device), one->address, one->bytes, undoing);
    }
}

/* Allocates the blocks from before the history: those whose first entry is a free, and those that
 * are alive in the snapshot and have no entry. */
static void write_first_blocks(importer *state, const pl_pickled *snapshot) {
    pl_map named = {0};
    PL_EACH (one, &state->history.entries) {
        uint64_t key = pl_hash(one->device, one->address);
        if (one->action == PL_HISTORY_FREE && !pl_map_get(&named, key))
            allocate(state, device_at(state, one->device), one->address, one->bytes, 0);
        if (one->action == PL_HISTORY_FREE || one->action == PL_HISTORY_ALLOCATE)
            pl_map_put(&named, key, 1);
    }
    PL_EACH_PICKLED (segment, snapshot, "segments") {
        uint64_t index = pl_pickled_number(*segment, "device"),
                 address = pl_pickled_number(*segment, "address");
        PL_EACH_PICKLED (block, *segment, "blocks") {
            uint64_t size = pl_pickled_number(*block, "size"),
                     asked = pl_pickled_number(*block, "requested_size");
            const pl_pickled *older = pl_pickled_member(*block, "history", PL_PICKLED_LIST);
            device *on = device_at(state, index);
            if (pl_block_is_alive(*block) && !pl_map_get(&named, pl_hash(index, address)))
                allocate(state, on, address, asked ? asked : size,
                         stack_of(state, on, older->parts.count ? older->parts.items[0] : *block));
            on->last_stack = 0;
            address += size;
        }
    }
    for (size_t i = 0; i < PL_MOST_SNAPSHOT_DEVICES; i++)
        state->has_earlier_blocks |= state->devices[i].objects.count > 0;
    pl_map_free(&named);
}

static void write_entry(importer *state, const pl_history_entry *one) {
    device *on = device_at(state, one->device);
    if (change_of(one)) {
        change_segment(state, on, one->address, one->bytes, change_of(one));
    } else if (one->action == PL_HISTORY_FREE) {
        release(state, on, one->address, 0);
    } else if (one->action == PL_HISTORY_ALLOCATE) {
        allocate(state, on, one->address, one->bytes, stack_of(state, on, one->source));
    } else if (one->action == PL_HISTORY_FAILURE) {
        uint32_t stack = stack_of(state, on, one->source);
        pl_import_record(&state->to,
                         PL_RECORD(TENSOR_FAILURE, on->space, stack, one->bytes, 0, on->reserved),
                         "out of memory");
    }
}

static void write_notes(importer *state) {
    pl_import_note(
        &state->to,
        "A snapshot has lifetimes, and no uses or holders, so there is no plan: for one, use `peakline run`");
    if (state->history.lacks_allocations)
        pl_import_note(
            &state->to,
            "The snapshot's history has no allocations, so the peak is only what was "
            "alive when it was taken: leave \"alloc\" out of skip_actions, or raise max_entries");
    else if (!state->history.entries.count)
        pl_import_note(
            &state->to,
            "The snapshot has no history, so the peak is only what was alive when it was taken: call "
            "torch.cuda.memory._record_memory_history() at the start");
    else if (state->has_earlier_blocks)
        pl_import_note(
            &state->to,
            "Some blocks are older than the snapshot's history. They may have no line, and an earlier peak is unknown");
    if (state->history.lacks_frees)
        pl_import_note(&state->to,
                       "The snapshot's history has no frees, so the peak is only an upper bound: "
                       "leave \"free_completed\" out of skip_actions");
    if (state->history.lacks_segments)
        pl_import_note(&state->to, "The snapshot's history lacks some segments, so the pool's size "
                                   "is unknown: leave the segment actions out of skip_actions");
    if (!state->to.is_one_moment && !pl_last(&state->history.entries)->time)
        pl_import_note(&state->to,
                       "The snapshot has no times, so each event stands for a microsecond");
}

bool pl_is_snapshot(const pl_pickled *value) {
    return pl_pickled_member(value, "segments", PL_PICKLED_LIST)->kind == PL_PICKLED_LIST;
}

int pl_write_snapshot(pl_stream *stream, const pl_pickled *snapshot, uint64_t *end) {
    importer *state = pl_allocate(sizeof *state);
    state->history = pl_read_history(snapshot);
    bool is_one_moment = !state->history.entries.count || state->history.lacks_allocations;
    state->to = pl_start_import(stream, is_one_moment);
    write_first_segments(state, snapshot);
    write_first_blocks(state, snapshot);
    PL_EACH (one, &state->history.entries) {
        uint64_t microseconds = pl_last(&state->history.entries)->time
                                    ? one->time - state->history.entries.items[0].time
                                    : one->order;
        if (!is_one_moment)
            state->to.time = PL_MAX(state->to.time, microseconds * NS_PER_US);
        write_entry(state, one);
    }
    write_notes(state);
    int error = pl_finish_import(&state->to, end);
    for (size_t i = 0; i < PL_MOST_SNAPSHOT_DEVICES; i++)
        pl_map_free(&state->devices[i].objects);
    pl_array_free(&state->history.entries);
    pl_free(state, sizeof *state);
    return error;
}
