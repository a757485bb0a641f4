/* Requests a search on the first few visits to each user statement, and then at each power of two.
 * A long run keeps only its latest part in detail, so each statement is also searched again in
 * every round of CALLS_PER_ROUND calls. */
#include "capture/holders/holders.h"
#include "capture/holders/interpreter.h"
#include "capture/memory.h"
#include "capture/python.h"

enum {
    VISITS_ALWAYS_SEARCHED = 3,
    CALLS_PER_ROUND = 1 << 16,
    REPEATS_PER_ROUND = 2,
    MOST_REMEMBERED = 1 << 17,
};

typedef struct {
    pl_lock lock;
    pl_map positions;
    pl_visit_counts visits;
} table;

/* Where the user's own code has got to. */
static uint64_t position_of(table *all, const pl_thread *thread, uint32_t stack) {
    uint64_t position = pl_map_get(&all->positions, stack);
    if (position || !pl_py.layout || pl_py.is_finalizing())
        return position;
    pl_count_python_reader(1);
    PL_EACH (frame, &thread->python_frames)
        if (!pl_py_is_installed(pl_py_file_of((const char *)frame->code)))
            position = pl_hash(position ^ (uintptr_t)frame->code, frame->instruction);
    pl_count_python_reader(-1);
    if (all->positions.count > MOST_REMEMBERED)
        pl_map_free(&all->positions);
    pl_map_put(&all->positions, stack, position | 1);
    return position | 1;
}

static void search_again(pl_visit_counts *all) {
    uint64_t due = all->calls / CALLS_PER_ROUND * REPEATS_PER_ROUND;
    uint64_t done = pl_map_get(&all->repeats, all->position);
    if (done < due && pl_has_searches_to_spare() && pl_request_search(PL_FOR_STATEMENT))
        pl_map_put(&all->repeats, all->position, PL_MAX(done, due - REPEATS_PER_ROUND) + 1);
}

void pl_visit_position(pl_visit_counts *all, uint64_t position, bool is_in_nn_module) {
    all->calls++;
    if (position == all->position)
        return;
    all->position = position;
    uint64_t visits = pl_map_get(&all->counts, position) + 1;
    bool is_new = visits <= VISITS_ALWAYS_SEARCHED;
    /* What a statement makes has no name until it ends, so also search at the statement after
     * it. */
    bool is_due = is_new || (!is_in_nn_module && (all->was_new || !(visits & (visits - 1))));
    if (!is_in_nn_module)
        all->was_new = is_new;
    /* If the search was refused, do not count the visit, so that the next one tries again. */
    if (!is_due || pl_request_search(is_in_nn_module ? PL_FOR_HIGH_WATER : PL_FOR_STATEMENT))
        pl_map_put(&all->counts, position, visits);
    if (!is_due && !is_in_nn_module)
        search_again(all);
}

void pl_forget_visits(pl_visit_counts *all) {
    pl_map_free(&all->counts);
    pl_map_free(&all->repeats);
}

static void forget_table(void *state) {
    pl_map_free(&((table *)state)->positions);
    pl_forget_visits(&((table *)state)->visits);
}

void pl_count_visit(const pl_thread *thread, uint32_t stack, bool is_new_call) {
    static void *_Atomic slot;
    table *all = pl_process_state_that_owns(&slot, sizeof *all, forget_table);
    if (!all)
        return;
    pl_acquire(&all->lock);
    if (is_new_call)
        all->visits.position = 0;
    pl_visit_position(&all->visits, position_of(all, thread, stack), false);
    pl_release(&all->lock);
}
