#include "probes/host/page_owners.h"

#include "base/clock.h"
#include "base/random.h"
#include "capture/control_block.h"
#include "capture/python.h"
#include "capture/stack.h"

#include <sys/resource.h>

enum {
    /* A thread that is at work is sampled at least this often, as a rule. */
    RECENT_NS = 30 * 1000 * 1000,
    DOUBTFUL_CALL_NS = 20 * 1000,
};

typedef struct {
    uint64_t faults, cpu_ns, preemptions;
} usage;

static usage read_usage(int whose) {
    struct rusage now = {0};
    syscall(SYS_getrusage, whose, &now);
    uint64_t seconds = (uint64_t)(now.ru_utime.tv_sec + now.ru_stime.tv_sec);
    uint64_t microseconds = (uint64_t)(now.ru_utime.tv_usec + now.ru_stime.tv_usec);
    return (usage){(uint64_t)(now.ru_minflt + now.ru_majflt),
                   (seconds * 1000000 + microseconds) * 1000, (uint64_t)now.ru_nivcsw};
}

/* The counts start again in a forked child. */
static uint64_t take_rise(uint64_t *last, uint64_t now) {
    uint64_t rise = now - PL_MIN(*last, now);
    *last = now;
    return rise;
}

/* Its CPU time is left out: the kernel brings that up to date only at ticks. */
static usage take_own_usage(void) {
    static PL_THREAD_LOCAL usage last;
    usage now = read_usage(RUSAGE_THREAD);
    return (usage){take_rise(&last.faults, now.faults), 0,
                   take_rise(&last.preemptions, now.preemptions)};
}

static usage take_process_usage(pl_page_owners *owners) {
    usage now = read_usage(RUSAGE_SELF);
    usage rise = {take_rise(&owners->faults, now.faults), take_rise(&owners->cpu_ns, now.cpu_ns),
                  0};
    owners->has_faulted |= rise.faults > 0;
    return rise;
}

void pl_owners_see_faults(pl_page_owners *owners) {
    take_process_usage(owners);
}

/* Returns whether the entrant is now in the lead. Each is so with a chance that is its share of the
 * weight so far, which leaves every entrant a chance in proportion to its weight. */
static bool enter(pl_page_owners *owners, pl_draw *draw, uint64_t weight) {
    draw->weight += weight;
    return weight && pl_random_below(&owners->random, draw->weight) < weight;
}

/* Every call is followed by a look if it is long enough, so one long call has as a rule done more
 * than many short ones of the same total length. */
static uint64_t weight_of_writing(uint64_t cpu_ns) {
    uint64_t microseconds = PL_MIN(cpu_ns, RECENT_NS) / 1000;
    return microseconds * microseconds;
}

/* A fault takes about a microsecond, but one that brings in a huge page takes hundreds. */
static uint64_t weight_of_touching(uint64_t faults, uint64_t cpu_ns) {
    return faults ? PL_MAX(faults, cpu_ns / 1000) : 0;
}

static void note_writer(pl_page_owners *owners, uint32_t tid) {
    owners->has_several_writers |= owners->writer && owners->writer != tid;
    owners->writer = tid;
}

static bool is_recent(const pl_sighting *sighting) {
    return sighting->time && pl_rough_now() - sighting->time < RECENT_NS;
}

void pl_owners_see_work(pl_page_owners *owners, pl_charge charge, bool is_native) {
    uint64_t faults = take_own_usage().faults;
    usage all = take_process_usage(owners);
    /* Without its wrapper, Python's own allocator may be one of those that count by pages. */
    if (!is_native && (owners->sees_returns || !faults))
        return;
    pl_sighting now = {charge, pl_rough_now()};
    if (enter(owners, &owners->touching, weight_of_touching(faults, all.cpu_ns)))
        owners->touching.stack = charge.stack;
    if (faults)
        owners->last_faulting = now;
    owners->has_stray_writer |= !charge.tid;
    if (!charge.tid)
        return;
    owners->last_call = now;
    owners->has_seen_call = true;
    note_writer(owners, charge.tid);
    if (enter(owners, &owners->writing, weight_of_writing(all.cpu_ns)))
        owners->writing.stack = charge.stack;
}

/* An object may be freed while a frame is half taken down, so the reading is guarded. */
static uint32_t own_python_stack(pl_thread *thread) {
    bool was_guarded = thread->memory.guarded;
    thread->memory.guarded = true;
    pl_peek_afresh(&thread->memory);
    uint32_t stack = pl_host_stack_id(thread, PL_ANCHOR, PL_NATIVE_NEVER);
    stack = thread->memory.failed ? 0 : pl_find_caller(thread, stack, &(pl_anchor){0}).stack;
    thread->memory.guarded = was_guarded;
    return stack;
}

/* The faults of other threads are those of a pool that worked for this call, unless a thread has
 * just been seen faulting for another line or for none. This one may only have slept meanwhile. */
void pl_owners_see_return(pl_page_owners *owners, pl_thread *thread, uint64_t began,
                          bool is_brief) {
    uint32_t tid = pl_own_tid();
    owners->sees_returns = true;
    uint64_t length = pl_rough_now() - began;
    usage used = take_own_usage();
    /* A thread that was put off its processor may have paused without any call. */
    length = used.preemptions ? PL_MIN(length, DOUBTFUL_CALL_NS) : length;
    used.cpu_ns = is_brief ? length : 0;
    if (!is_brief) {
        usage all = take_process_usage(owners);
        if (owners->last_faulting.charge.tid == tid || !is_recent(&owners->last_faulting))
            used.faults = PL_MAX(used.faults, all.faults);
        if (owners->last_call.charge.tid == tid || !is_recent(&owners->last_call))
            used.cpu_ns = PL_MIN(all.cpu_ns, length);
    }
    if (used.cpu_ns)
        note_writer(owners, tid);
    bool has_touched =
             enter(owners, &owners->touching, weight_of_touching(used.faults, used.cpu_ns)),
         has_written = enter(owners, &owners->writing, weight_of_writing(used.cpu_ns));
    if (!has_touched && !has_written)
        return;
    /* A call that returns nothing is noticed only on the next line, so a tick within it knows best.
     */
    bool was_seen = owners->last_call.charge.tid == tid && owners->last_call.time > began;
    uint32_t stack = was_seen ? owners->last_call.charge.stack : own_python_stack(thread);
    owners->touching.stack = has_touched ? stack : owners->touching.stack;
    owners->writing.stack = has_written ? stack : owners->writing.stack;
}

uint32_t pl_owner_of_new_pages(pl_page_owners *owners, uint32_t otherwise) {
    pl_draw draw = owners->touching;
    owners->touching.weight = 0;
    owners->has_faulted = false;
    if (draw.weight)
        return draw.stack;
    bool knows_better = owners->last_faulting.time && !(otherwise && pl_python_address());
    return knows_better || is_recent(&owners->last_faulting) ? owners->last_faulting.charge.stack
                                                             : otherwise;
}

uint32_t pl_owner_of_written_pages(pl_page_owners *owners, bool *is_sure) {
    *is_sure = owners->writing.weight && !owners->has_several_writers &&
               (owners->has_seen_call || !owners->has_stray_writer);
    owners->writing.weight = owners->writer = 0;
    owners->has_several_writers = owners->has_stray_writer = owners->has_seen_call = false;
    return owners->writing.stack;
}
