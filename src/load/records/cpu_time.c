/* Divides each thread's CPU time among its stacks, from two kinds of sample.
 *
 * Ticks come from the thread's own CPU clock. Their sum is exact, but they come only at the
 * kernel's timer interrupts, so work that is in phase with that timer can dodge them: a loop that
 * wakes every 4 ms, runs `a` and then `b`, may have every tick in `b`. External samples come from
 * the launcher at random moments, but show only stacks that do not change while they are read. So a
 * stack with many external samples gets the share that they show.
 *
 * External samples are uneven, though: none counts while the thread competes for a processor, which
 * may last for a whole phase of the program. So each is compared with the tick before it, and time
 * moves only away from a stack whose ticks they contradict. If half of the external samples after
 * ticks in `b` find the thread in `a`, then half of those ticks' time goes to `a`. */
#include "load/records/records.h"

enum {
    FEWEST_EXTERNAL = 32
};

/* A woken thread that still waits for a processor looks as if it were running where it slept. So
 * stacks that ever waited are left out of the comparison. */
static bool is_comparable(const pl_stack_time *at) {
    return pl_time_waiting(&at->time) == 0;
}

/* What the external samples say about one stack. */
typedef struct {
    double checked, external; /* The ns and count of external samples that follow a tick here. */
    double seen;              /* The CPU time that the external samples place here. */
    double elsewhere;         /* The part of its ticks' time that they place at other stacks. */
} verdict;

static int earliest_first(const void *left, const void *right) {
    const pl_running_sample *a = left, *b = right;
    return a->time != b->time ? PL_ORDER(a->time, b->time) : PL_ORDER(a->external, b->external);
}

/* Keeps the latest tick's stack in `ticked`. Returns true for an external sample that can be
 * compared with that tick. */
static bool checks_tick(const pl_thread_time *thread, const pl_running_sample *one,
                        uint32_t *ticked) {
    const pl_stack_time *stacks = thread->stacks.items;
    if (!one->external)
        *ticked = one->at;
    return one->external && *ticked != PL_NONE && is_comparable(&stacks[*ticked]) &&
           (one->at == PL_NONE || is_comparable(&stacks[one->at]));
}

/* The factor that scales external samples up to the CPU time of the ticks that they follow. With
 * only a few samples it is at most 1, so that chance cannot move much time. */
static double weight_of_samples(const pl_stack_time *ticked, const verdict *of) {
    double weight = (double)ticked->time.cpu / PL_MAX(of->checked, 1);
    return of->external >= FEWEST_EXTERNAL ? weight : PL_MIN(weight, 1);
}

static void weigh_samples(const pl_thread_time *thread, verdict *verdicts) {
    const pl_stack_time *stacks = thread->stacks.items;
    uint32_t ticked = PL_NONE;
    PL_EACH (one, &thread->running) {
        if (checks_tick(thread, one, &ticked)) {
            verdicts[ticked].checked += (double)one->ns;
            verdicts[ticked].external += one->external;
        }
    }
    ticked = PL_NONE;
    PL_EACH (one, &thread->running) {
        if (checks_tick(thread, one, &ticked) && one->at != PL_NONE &&
            stacks[one->at].steady_samples >= FEWEST_EXTERNAL) {
            double ns = (double)one->ns * weight_of_samples(&stacks[ticked], &verdicts[ticked]);
            verdicts[one->at].seen += ns;
            verdicts[ticked].elsewhere += one->at == ticked ? 0 : ns;
        }
    }
}

static double lacking_ns(const pl_stack_time *at, const verdict *of) {
    return PL_MAX(of->seen - (double)at->time.cpu, 0);
}

static double spare_ns(const pl_stack_time *at, const verdict *of) {
    return PL_MIN(PL_MAX((double)at->time.cpu - of->seen, 0), of->elsewhere);
}

static void correct_shares(pl_thread_time *thread) {
    pl_stack_time *stacks = thread->stacks.items;
    size_t count = thread->stacks.count;
    if (!count)
        return;
    verdict *verdicts = pl_allocate(count * sizeof *verdicts);
    pl_sort(&thread->running, earliest_first);
    weigh_samples(thread, verdicts);
    double lacking = 0, spare = 0;
    for (size_t i = 0; i < count; i++) {
        lacking += lacking_ns(&stacks[i], &verdicts[i]);
        spare += spare_ns(&stacks[i], &verdicts[i]);
    }
    double part = spare > lacking ? lacking / spare : 1;
    for (size_t i = 0; i < count; i++)
        stacks[i].time.cpu =
            (uint64_t)((double)stacks[i].time.cpu + lacking_ns(&stacks[i], &verdicts[i]) -
                       spare_ns(&stacks[i], &verdicts[i]) * part + 0.5);
    pl_free(verdicts, count * sizeof *verdicts);
}

static uint64_t sampled_ns(const pl_time *time) {
    return time->kinds[PL_PYTHON] + time->kinds[PL_NATIVE] + time->kinds[PL_SYSTEM];
}

/* To split a stack with no ticks into Python, native and system time, use the ticks of its line, or
 * else of its function, or else of the whole thread. */
static pl_time nearest_samples(const pl_thread_time *thread, const pl_place *place) {
    pl_time line = {0}, function = {0}, all = {0};
    PL_EACH (at, &thread->stacks) {
        const pl_place *other = pl_user_line(at->stack);
        if (at->starting || at->time.kinds_estimated)
            continue;
        pl_time_add(&all, &at->time);
        if (place && other && pl_function_key(place) == pl_function_key(other))
            pl_time_add(&function, &at->time);
        if (place && other && pl_place_key(place) == pl_place_key(other))
            pl_time_add(&line, &at->time);
    }
    return sampled_ns(&line) ? line : sampled_ns(&function) ? function : all;
}

static void divide_by_kind(const pl_thread_time *thread, pl_stack_time *at) {
    pl_time *time = &at->time, model = *time;
    if (time->cpu && !sampled_ns(time)) {
        model = nearest_samples(thread, pl_user_line(at->stack));
        time->kinds_estimated = sampled_ns(&model) > 0;
        time->kinds_unknown = !time->kinds_estimated;
    }
    for (size_t i = 0; i < PL_CPU_KINDS && sampled_ns(&model); i++)
        time->kinds[i] =
            (uint64_t)((double)time->cpu * (double)model.kinds[i] / (double)sampled_ns(&model));
}

/* Takes up to `*wanted` out of `*from`, and returns how much that was. */
static uint64_t take_from(uint64_t *from, uint64_t *wanted) {
    uint64_t taken = PL_MIN(*from, *wanted);
    *from -= taken;
    *wanted -= taken;
    return taken;
}

/* A driver waits by spinning or by sleeping. */
static void discount(pl_time *time, uint64_t *ns) {
    uint64_t spun = take_from(&time->kinds[PL_NATIVE], ns);
    spun += take_from(&time->kinds[PL_SYSTEM], ns);
    take_from(&time->cpu, &spun);
    for (size_t i = 0; i < PL_WAIT_KINDS; i++)
        if (i != PL_WAITS_DEVICE - PL_WAITS_IO)
            take_from(&time->waits[i], ns);
}

/* Takes the waits of launches out of the samples that fell within them. A framework's own thread
 * launches for a line of another's, so its samples are among those that have no line. */
static void discount_sampled_waits(pl_thread_time *thread) {
    uint64_t left = 0;
    PL_EACH (at, &thread->stacks) {
        discount(&at->time, &at->sampled_wait_ns);
        left += at->sampled_wait_ns;
    }
    PL_EACH (at, &thread->stacks)
        if (!at->stack->count && !at->starting && thread->tid != thread->pid)
            discount(&at->time, &left);
}

static void settle_thread(pl_thread_time *thread, bool unwatched) {
    double scale =
        thread->ran_ns ? (double)thread->ran_ns / (double)PL_MAX(thread->running_ns, 1) : 1;
    if (thread->clocked)
        correct_shares(thread);
    else
        PL_EACH (at, &thread->stacks)
            at->time.cpu = (uint64_t)((double)at->steady_ns * scale);
    pl_array_free(&thread->running);
    PL_EACH (at, &thread->stacks)
        divide_by_kind(thread, at);
    discount_sampled_waits(thread);
    PL_EACH (at, &thread->stacks) {
        if (at->starting)
            at->time = (pl_time){.import = pl_time_total(&at->time)};
        at->time.waits_unknown = unwatched;
        pl_time_add(&thread->time, &at->time);
    }
    thread->time.kinds_unknown |= !thread->clocked;
    thread->time.waits_unknown = unwatched;
}

static void find_shutdown(pl_thread_time *thread, uint64_t last_line) {
    PL_EACH (one, &thread->running)
        if (last_line && one->time > last_line && !one->external && one->at != PL_NONE)
            thread->stacks.items[one->at].shutdown_ns += one->ns;
}

static int busiest_first(const void *left, const void *right) {
    const pl_thread_time *a = left, *b = right;
    uint64_t first = a->time.cpu + a->time.import, second = b->time.cpu + b->time.import;
    return first != second ? PL_ORDER(second, first) : PL_ORDER(a->tid, b->tid);
}

void pl_settle_times(pl_times *times) {
    PL_EACH (thread, &times->threads) {
        if (thread->tid == thread->pid && thread->has_started)
            find_shutdown(thread, pl_map_get(&times->last_at_a_line, thread->pid));
        settle_thread(thread, pl_map_get(&times->unwatched, thread->pid));
    }
    pl_sort(&times->threads, busiest_first);
    pl_map_free(&times->by_tid);
}
