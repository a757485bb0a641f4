/* The search for holders, as other probes see it. It runs at the interpreter's safe points, on the
 * main thread, within a share of the run's time. Everything here may be called inside malloc and
 * without the GIL. */
#ifndef PL_CAPTURE_HOLDERS_HOLDERS_H
#define PL_CAPTURE_HOLDERS_HOLDERS_H

#include "base/map.h"
#include "walk/thread.h"

/* Each reason has its own share of the time, so that one cannot starve another. */
typedef enum {
    PL_FOR_HOST_LINE,  /* A line makes a large host object. Only its first few runs are searched. */
    PL_FOR_HOST,       /* The host's memory is near a new high. */
    PL_FOR_HIGH_WATER, /* A framework's memory is near a new high. */
    PL_FOR_STATEMENT,  /* A user statement runs that has had few searches. */
    PL_FOR_FAILURE,    /* An allocation failed. Granted a few times, whatever the cost. */
    PL_REASONS,
} pl_search_reason;

/* Asks for a search at the next safe point. Returns whether there will be one. */
bool pl_request_search(pl_search_reason reason);

/* Whether under half of the statements' share is spent. The rest is kept for new statements. */
bool pl_has_searches_to_spare(void);

/* How often the user's code has reached each position, which is a hash of its frames'
 * instructions. */
typedef struct {
    pl_map counts, repeats;
    uint64_t position, calls;
    bool was_new; /* The latest statement had seldom run. */
} pl_visit_counts;

/* Inside an NN module the same lines run for every layer, so those searches use the smaller
 * share. */
void pl_visit_position(pl_visit_counts *all, uint64_t position, bool is_in_nn_module);
void pl_forget_visits(pl_visit_counts *all);

/* Reports work at the stack that the thread has just taken. It counts as a new visit if the last
 * work was at another position, or if `is_new_call` says that the user's code has called again. */
void pl_count_visit(const pl_thread *thread, uint32_t stack, bool is_new_call);

/* Follows a space's live bytes. All zeros is an empty space. */
typedef struct {
    uint64_t live, highest, searched;
} pl_water_mark;

static inline bool pl_is_high_water(pl_water_mark *mark) {
    mark->highest = mark->live > mark->highest ? mark->live : mark->highest;
    return mark->live > mark->searched + mark->searched / 32 &&
           mark->live >= mark->highest - mark->highest / 16;
}

/* For the host's probe, on each block that it records. Call them outside pl_enter. */
void pl_holders_see_block(const void *address, uint32_t block, uint64_t weight, bool is_sample);
void pl_holders_forget_block(uint32_t block);

#endif
