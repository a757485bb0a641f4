/* Decides when to search for holders, and runs each search. */
#include "base/clock.h"
#include "capture/holders/holders.h"
#include "capture/holders/search.h"
#include "capture/memory.h"
#include "capture/stack.h"

enum {
    /* One search follows at least and at most this many references. */
    FEWEST_STEPS = 30000,
    MOST_STEPS = 300000,
    NANOSECONDS_PER_STEP = 60,
    BYTES_PER_STEP = 128, /* At most, in the search's own tables. */
    FEWEST_SWEPT = 256,
    MOST_SWEPT = 16384,
    NANOSECONDS_PER_SWEPT = 600,
    /* Without this, a short script would end before it had earned a search. */
    HEAD_START_NS = 200 * 1000 * 1000,
    MOST_FOR_FAILURES = 4,
    MOST_FOR_A_LINE = 3,
    MOST_LINES = 4096,
    /* The interpreter runs up to 32 pending calls at each safe point. */
    MOST_POSTPONEMENTS = 32 * 48,
};

#define MOST_INHERITED_NS 3000000000U

/* Thousandths of the run's time, without a framework and with one. Each row adds up to 1%. */
static const unsigned shares[2][PL_REASONS] = {
    {[PL_FOR_HOST_LINE] = 6, [PL_FOR_HOST] = 4},
    {[PL_FOR_HOST] = 2, [PL_FOR_HIGH_WATER] = 2, [PL_FOR_STATEMENT] = 6}};

typedef struct {
    _Atomic uint64_t started, spent[PL_REASONS];
    atomic_uint pending; /* The requested search's reason plus 1, or 0. */
    atomic_uint failures;
    /* The rest belongs to the main thread. */
    uint64_t position; /* The user's position at a search that awaits a follow-up. */
    unsigned postponements;
    uint64_t last_line;   /* The latest position at which the host asked for a search. */
    pl_map line_searches; /* By position: how many there have been. */
    unsigned sweeps_to_skip, fruitless_sweeps;
    pl_holder_search search;
} schedule;

pl_holder_adapters pl_adapters;

void pl_add_holder_adapter(const pl_holder_adapter *adapter) {
    PL_EACH_ADAPTER (known)
        if (*known == adapter)
            return;
    if (pl_adapters.count < PL_COUNT(pl_adapters.items)) {
        pl_adapters.items[pl_adapters.count] = adapter;
        pl_adapters.count++;
    }
}

static void forget_schedule(void *state) {
    pl_holder_search *search = &((schedule *)state)->search;
    pl_map_free(&((schedule *)state)->line_searches);
    pl_array_free(&search->vertices);
    pl_array_free(&search->edges);
    pl_array_free(&search->queue);
    pl_array_free(&search->variables);
    pl_array_free(&search->claims);
    pl_map *const maps[] = {&search->by_key, &search->kinds, &search->scopes,
                            &search->variable_ids};
    for (size_t i = 0; i < PL_COUNT(maps); i++)
        pl_map_free(maps[i]);
}

static schedule *own_schedule(void) {
    static void *_Atomic slot;
    static _Atomic uint64_t first_start;
    schedule *state = pl_process_state_that_owns(&slot, sizeof *state, forget_schedule);
    if (state && !state->started) {
        uint64_t now = pl_now();
        first_start = first_start ? first_start : now;
        /* A forked child or a late recording earned no budget during the imports, so backdate
         * it. */
        state->started = now - PL_MIN(now - first_start, MOST_INHERITED_NS);
        if (pl_recording_options() & PL_OPTION_LATE)
            state->started = now - PL_MIN(now - 1, MOST_INHERITED_NS);
    }
    return state;
}

__attribute__((constructor)) static void start_the_clock(void) {
    if (pl_py.layout && pl_recording_wanted())
        own_schedule();
}

static int64_t credit(const schedule *state, pl_search_reason reason) {
    uint64_t share = shares[pl_adapters.count > 0][reason];
    uint64_t elapsed = pl_now() - state->started + HEAD_START_NS + pl_head_start_ns();
    return (int64_t)(elapsed / 1000 * share) - (int64_t)state->spent[reason];
}

/* A hash of the innermost user frame's position, or 0 during a library's import. */
static uint64_t user_position(void) {
    uint64_t position = 1;
    for (const char *frame = pl_py_innermost_frame(pl_py.PyThreadState_Get()); frame;
         frame = pl_py_outer_frame(frame)) {
        const char *code = pl_py_code_of(frame), *file = code ? pl_py_file_of(code) : "<>";
        if (strncmp(file, "<frozen importlib", strlen("<frozen importlib")) == 0)
            return 0;
        if (!pl_py_is_installed(file))
            return pl_hash((uintptr_t)frame,
                           *(const uint32_t *)(frame + pl_py.layout->frame.instruction));
    }
    return position;
}

/* Looks for garbage cycles if over a third of the bytes have no holder. That is slow, so back off
 * exponentially while it finds nothing. */
static void sweep_if_much_is_missing(schedule *state, pl_search_reason reason) {
    pl_holder_search *search = &state->search;
    pl_held_part part = reason == PL_FOR_HOST ? PL_HELD_BLOCK : PL_HELD_TENSOR;
    int64_t objects = credit(state, reason == PL_FOR_STATEMENT ? PL_FOR_HIGH_WATER : reason) / 2 /
                      NANOSECONDS_PER_SWEPT;
    if (objects < FEWEST_SWEPT || (reason == PL_FOR_HOST && pl_adapters.count) ||
        search->bytes_found[part] >= search->bytes_wanted[part] / 3 * 2 ||
        (state->sweeps_to_skip && state->sweeps_to_skip--))
        return;
    uint64_t before = search->bytes_found[part], start = pl_read_clock(CLOCK_THREAD_CPUTIME_ID);
    bool found = pl_find_cycles(search, (size_t)PL_MIN(objects, MOST_SWEPT)) &&
                 search->bytes_found[part] > before;
    state->fruitless_sweeps = found ? 0 : PL_MIN(state->fruitless_sweeps + 1, 10);
    state->sweeps_to_skip = (1U << state->fruitless_sweeps) / 4;
    /* A sweep only names holders, so charge it to another share than the one that advice needs. */
    uint64_t cost = reason == PL_FOR_STATEMENT ? pl_read_clock(CLOCK_THREAD_CPUTIME_ID) - start : 0;
    state->spent[PL_FOR_HIGH_WATER] += cost;
    state->spent[PL_FOR_STATEMENT] -= cost;
}

static void start_search(pl_holder_search *search, pl_thread *thread, int64_t nanoseconds) {
    search->thread = thread;
    search->vertices.count = search->edges.count = search->queue.count = 0;
    search->variables.count = search->claims.count = search->expanded = search->claimed = 0;
    pl_map_clear(&search->by_key);
    pl_map_clear(&search->kinds);
    pl_map_clear(&search->scopes);
    search->steps_left =
        PL_MIN(PL_MAX(nanoseconds / NANOSECONDS_PER_STEP, FEWEST_STEPS), MOST_STEPS);
    search->steps_left =
        PL_MIN(search->steps_left, (ssize_t)(pl_memory_allowance() / BYTES_PER_STEP));
    memset(search->bytes_found, 0, sizeof search->bytes_found);
    search->bytes_wanted[PL_HELD_TENSOR] = 0;
    search->bytes_wanted[PL_HELD_BLOCK] = pl_settle_blocks();
    PL_EACH_ADAPTER (adapter)
        (*adapter)->start(search);
}

static void search_now(schedule *state, pl_thread *thread, pl_search_reason reason) {
    pl_holder_search *search = &state->search;
    /* Naming an attribute can allocate, and a collection would run the program's finalizers. */
    bool was_collecting = pl_py.PyGC_Disable();
    start_search(search, thread, reason == PL_FOR_FAILURE ? INT64_MAX : credit(state, reason));
    pl_find_variables(search);
    pl_walk(search);
    bool is_complete = search->steps_left > 0;
    sweep_if_much_is_missing(state, reason);
    pl_stake_claims(search);
    uint32_t stack = pl_host_stack_id(thread, PL_ANCHOR, PL_NATIVE_NEVER);
    pl_record_fields(thread, PL_RECORD(SEARCH, stack));
    search->steps_left = MOST_STEPS;
    PL_EACH_ADAPTER (adapter)
        (*adapter)->finish(search);
    pl_record_block_holders(search, is_complete);
    pl_record_column_variables(search);
    if (was_collecting)
        pl_py.PyGC_Enable();
}

/* A library's call makes many objects, and one search serves for all of that run of the line. */
static bool is_new_line(schedule *state, uint64_t position) {
    uint64_t count = pl_map_get(&state->line_searches, position);
    bool is_new = position && position != state->last_line && count < MOST_FOR_A_LINE &&
                  state->line_searches.count < MOST_LINES;
    state->last_line = position;
    return is_new && pl_map_put(&state->line_searches, position, count + 1);
}

/* A new object has no name until its statement ends: in `a = np.ones(n)` the peak comes before `a`
 * is bound. So a search for the host is repeated once the user's code has moved on. */
static int at_safe_point(void *unused) {
    (void)unused;
    schedule *state = own_schedule();
    if (!state || !state->pending)
        return 0;
    pl_search_reason reason = state->pending - 1;
    bool can_search =
        !pl_py.is_finalizing() && pl_py.PyInterpreterState_Get() == pl_py.PyInterpreterState_Main();
    uint64_t position = can_search && reason <= PL_FOR_HOST ? user_position() : can_search;
    if (state->position && position == state->position && state->postponements-- &&
        pl_py.Py_AddPendingCall(at_safe_point, NULL) == 0)
        return 0;
    if (reason <= PL_FOR_HOST && !is_new_line(state, position) && reason == PL_FOR_HOST_LINE) {
        /* Another thread may have asked for a weightier search meanwhile. */
        unsigned pending = reason + 1;
        return atomic_compare_exchange_strong(&state->pending, &pending, 0) ? 0
                                                                            : at_safe_point(NULL);
    }
    uint64_t start = pl_read_clock(CLOCK_THREAD_CPUTIME_ID);
    pl_thread *thread = position ? pl_enter() : NULL;
    if (thread) {
        search_now(state, thread, reason);
        pl_leave(thread);
    }
    state->spent[reason] += pl_read_clock(CLOCK_THREAD_CPUTIME_ID) - start;
    bool follows = thread && reason == PL_FOR_HOST && !state->position && !pl_adapters.count;
    state->position = follows ? position : 0;
    state->postponements = MOST_POSTPONEMENTS;
    if (!follows || pl_py.Py_AddPendingCall(at_safe_point, NULL) != 0) {
        state->position = 0;
        state->pending = 0;
    }
    return 0;
}

bool pl_has_searches_to_spare(void) {
    const schedule *state = pl_py.layout ? own_schedule() : NULL;
    return state && credit(state, PL_FOR_STATEMENT) > (int64_t)state->spent[PL_FOR_STATEMENT];
}

bool pl_request_search(pl_search_reason reason) {
    schedule *state = pl_py.layout ? own_schedule() : NULL;
    if (!state || !pl_py.Py_IsInitialized() || pl_py.is_finalizing())
        return false;
    if (reason == PL_FOR_FAILURE ? state->failures++ >= MOST_FOR_FAILURES
                                 : credit(state, reason) <= 0)
        return false;
    unsigned pending = 0;
    if (!atomic_compare_exchange_strong(&state->pending, &pending, reason + 1)) {
        /* One search serves both requests, and is charged to the higher reason. */
        if (pending < reason + 1)
            atomic_compare_exchange_strong(&state->pending, &pending, reason + 1);
        return true;
    }
    if (pl_py.Py_AddPendingCall(at_safe_point, NULL) == 0)
        return true;
    state->pending = 0;
    return false;
}
