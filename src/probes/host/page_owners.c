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

/* Leaves CPU time out, since the kernel updates that only at ticks. */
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

/* Weighted reservoir sampling. Returns whether the new entrant replaces the current winner, with a
 * probability of its weight over the total so far. */
static bool enter(pl_page_owners *owners, pl_draw *draw, uint64_t weight) {
    draw->weight += weight;
    return weight && pl_random_below(&owners->random, draw->weight) < weight;
}

/* Squared, because one long call has usually written more of the pages than many short calls of the
 * same total length. Each long call is followed by its own scan. */
static uint64_t weight_of_writing(uint64_t cpu_ns) {
    uint64_t microseconds = PL_MIN(cpu_ns, RECENT_NS) / 1000;
    return microseconds * microseconds;
}

/* A fault takes about a microsecond, but one for a huge page takes hundreds. So also use CPU
 * time. */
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
    /* If Python's allocator is not wrapped, its own arenas may be counted by pages. */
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

/* Python may free an object while a frame is half torn down, so use a guarded read. */
static uint32_t own_python_stack(pl_thread *thread) {
    bool was_guarded = thread->memory.guarded;
    thread->memory.guarded = true;
    pl_peek_afresh(&thread->memory);
    uint32_t stack = pl_host_stack_id(thread, PL_ANCHOR, PL_NATIVE_NEVER);
    stack = thread->memory.failed ? 0 : pl_find_caller(thread, stack, &(pl_anchor){0}).stack;
    thread->memory.guarded = was_guarded;
    return stack;
}

/* Other threads' faults are credited to this call too, as those of a pool that worked for it. The
 * exception is when another line was just seen faulting: this thread may only have been
 * sleeping. */
void pl_owners_see_return(pl_page_owners *owners, pl_thread *thread, uint64_t began,
                          bool is_brief) {
    uint32_t tid = pl_own_tid();
    owners->sees_returns = true;
    uint64_t length = pl_rough_now() - began;
    usage used = take_own_usage();
    /* If the thread was preempted, the pause may not have been a call at all. */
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
    /* A call with no result is noticed only on the next line, so prefer a tick from within the
     * call. */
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
