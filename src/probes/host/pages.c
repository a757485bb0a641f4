#include "probes/host/pages.h"

#include "base/clock.h"
#include "capture/allowance.h"
#include "capture/holders/holders.h"
#include "capture/memory.h"
#include "capture/python.h"
#include "probes/host/page_owners.h"
#include "probes/host/page_writes.h"
#include "probes/host/returns.h"
#include "probes/host/sampling.h"

enum {
    /* How long to watch returns after a non-arena mapping, such as OpenBLAS's, is made or grows. */
    ALERT_NS = 500 * 1000 * 1000,
    BRIEF_RETURNS_NS = 100 * 1000 * 1000,
    /* Each granule that a scan finds excuses this much of its cost. */
    NS_PER_FIND = 2000,
    MOST_UNSURE_TICKS = 3,
    FEWEST_WORTH_PROTECTING = 16,
    FEWEST_WORTH_A_SEARCH = 64,
    FEWEST_WORTH_A_NOTE = 256,
};

#define LARGEST_WATCHED ((size_t)1 << 40)

typedef struct {
    pl_lock lock;
    bool is_ready, has_arena;
    bool has_grown; /* Since the last scan at the end of a call. */
    int windows;
    uint64_t alert_until;
    uint32_t last_mapper; /* The stack that made the latest mapping. */
    pl_allowance new_pages, written_pages, brief_returns;
    pl_page_owners owners;
    pl_page_writes writes;
    PL_ARRAY(pl_extent) doubtful;
    pl_page_samples samples;
} table;

typedef struct {
    table *all;
    pl_thread *thread;
    uint64_t mask;
} session;

/* These outlast a fork, since the child goes on using its parent's mappings. */
static atomic_bool is_in_use, has_doubts;
static struct {
    pl_map groups;
    bool has_arena;
    atomic_bool is_whole; /* No thread is changing the map. */
} bequest;

static void forget_table(void *state) {
    pl_samples_free(&((table *)state)->samples);
    pl_array_free(&((table *)state)->doubtful);
}

static table *own_table(void) {
    static void *_Atomic slot;
    return pl_process_state_that_owns(&slot, sizeof(table), forget_table);
}

static void bequeath(const table *all) {
    bequest.groups = all->samples.groups;
    bequest.has_arena = all->has_arena;
    bequest.is_whole = true;
}

static void inherit(table *all) {
    all->is_ready = true;
    if (!bequest.is_whole)
        return;
    all->has_arena = bequest.has_arena;
    all->writes.skips_old = true;
    pl_samples_inherit(&all->samples, bequest.groups);
}

static void after_locking(table *all, pl_thread *thread) {
    pl_restamp(thread);
    if (!all->is_ready)
        inherit(all);
}

static bool begin(session *in) {
    if (!is_in_use || !pl_host_is_recorded())
        return false;
    in->mask = pl_hold_signals();
    in->thread = pl_enter();
    in->all = in->thread ? own_table() : NULL;
    if (in->all) {
        pl_acquire(&in->all->lock);
        after_locking(in->all, in->thread);
        return true;
    }
    if (in->thread)
        pl_leave(in->thread);
    pl_restore_signals(in->mask);
    return false;
}

static void end(session *in) {
    pl_release(&in->all->lock);
    pl_leave(in->thread);
    pl_restore_signals(in->mask);
}

/* Taking a native stack may take the dynamic linker's lock, so release ours meanwhile. */
static pl_charge charge_for_hook(session *in, pl_anchor anchor) {
    pl_release(&in->all->lock);
    pl_charge charge = pl_charge_for_hook(in->thread, anchor);
    pl_acquire(&in->all->lock);
    pl_restamp(in->thread);
    return charge;
}

static void be_alert(table *all, uint64_t now) {
    all->alert_until = now + ALERT_NS;
    pl_returns_are_wanted = true;
}

/* A scan after a longer call may use more of the allowance, since it attributes more pages. Routine
 * scans get an eighth. A call that took over 25 times the scan's cost always gets one. */
static bool can_afford(const pl_allowance *allowance, uint64_t now, uint64_t call_ns) {
    uint64_t cost = allowance->last_cost + 1, eighths = PL_MIN(1 + 2 * call_ns / cost, 8);
    return call_ns > PL_TIME_PER_COST / 2 * cost ||
           pl_owes_less_than(allowance, now, PL_BURST_NS / 8 * eighths);
}

static uint64_t cpu_now(void) {
    return pl_read_clock(CLOCK_THREAD_CPUTIME_ID);
}

/* Without Python, only ticks identify lines, and the last writer would always be the loop that
 * works on the data. So pages then stay with the line that first touched them. */
static void look_for_written_pages(table *all, pl_thread *thread) {
    uint64_t began = cpu_now();
    bool is_sure;
    uint32_t stack = pl_owner_of_written_pages(&all->owners, &is_sure);
    pl_samples_find_gone(&all->samples, thread);
    if (pl_python_is_understood())
        pl_recount_written_pages(&all->samples, &all->writes, thread, stack, !is_sure);
    pl_spend(&all->written_pages, thread->time, cpu_now() - began);
}

/* In the middle of a call, one new page is left for the next scan. That delays the peak until the
 * call ends, by when the pages that it reused have been attributed to it too. */
static void look_for_new_pages(table *all, pl_thread *thread, uint32_t otherwise, bool is_midway) {
    uint64_t began = cpu_now();
    size_t count =
        pl_samples_find_new(&all->samples, thread, pl_owner_of_new_pages(&all->owners, otherwise),
                            is_midway && all->owners.last_call.time);
    uint64_t cost = cpu_now() - began;
    pl_spend(&all->new_pages, thread->time, cost - PL_MIN(count * NS_PER_FIND, cost));
    if (!count)
        return;
    all->has_grown = true;
    be_alert(all, thread->time);
    pl_brief_returns_until = pl_rough_now() + BRIEF_RETURNS_NS;
}

static void look_at_everything(table *all, pl_thread *thread) {
    if (all->owners.writing.weight)
        look_for_written_pages(all, thread);
    look_for_new_pages(all, thread, all->last_mapper, false);
}

void pl_pages_on_tick(pl_thread *thread, pl_charge charge, bool is_native) {
    static PL_THREAD_LOCAL unsigned unsure_ticks;
    /* A stale caller may have returned long ago. Leave the pages for a later scan. */
    if (charge.is_unsure && charge.tid)
        return;
    /* The caller may have been preempted just before it began to wait, so give it a few ticks. */
    unsure_ticks = charge.is_unsure ? unsure_ticks + 1 : 0;
    if (!is_in_use || !pl_host_is_recorded() || (unsure_ticks && unsure_ticks <= MOST_UNSURE_TICKS))
        return;
    /* A call has just returned. Leave its faults for the scan that is about to follow it. */
    if (!is_native && pl_return_is_pending())
        return;
    table *all = own_table();
    if (!all || !atomic_compare_exchange_strong(&all->lock, &(unsigned){0}, 1))
        return;
    after_locking(all, thread);
    pl_owners_see_work(&all->owners, charge, is_native);
    all->samples.is_same_call &= is_native && pl_python_address();
    if (is_native && can_afford(&all->written_pages, thread->time, 0) &&
        (all->owners.writing.weight || !pl_python_is_understood()))
        look_for_written_pages(all, thread);
    if (all->owners.has_faulted && can_afford(&all->new_pages, thread->time, 0))
        look_for_new_pages(all, thread, charge.stack, is_native);
    pl_release(&all->lock);
    if (!is_native)
        pl_ignore_pause();
}

static void look_after_call(table *all, pl_thread *thread, uint64_t call_ns) {
    if (all->owners.writing.weight && can_afford(&all->written_pages, thread->time, call_ns))
        look_for_written_pages(all, thread);
    if ((all->owners.has_faulted || all->has_grown) &&
        can_afford(&all->new_pages, thread->time, call_ns)) {
        look_for_new_pages(all, thread, all->owners.writing.stack, false);
        pl_fingerprint_new_pages(&all->samples, &all->writes);
        all->has_grown = false;
    }
    /* Advice needs to know which variables have the library's columns. */
    if (all->samples.resident_count >= FEWEST_WORTH_A_SEARCH)
        pl_request_search(PL_FOR_HOST_LINE);
}

void pl_pages_on_return(uint64_t began, bool is_brief) {
    session in;
    uint64_t returned = pl_rough_now();
    if (!begin(&in))
        return;
    table *all = in.all;
    uint64_t now = in.thread->time;
    pl_owners_see_return(&all->owners, in.thread, began, is_brief);
    if (is_brief)
        pl_spend(&all->brief_returns, now, pl_rough_now() - returned);
    else
        look_after_call(all, in.thread, returned - began);
    all->samples.is_same_call = false;
    if (!pl_owes_less_than(&all->brief_returns, now, PL_BURST_NS / 4))
        pl_brief_returns_until = 0;
    if (!all->has_arena && now > all->alert_until)
        pl_returns_are_wanted = false;
    end(&in);
}

static void watch(session *in, pl_extent extent, unsigned flags) {
    table *all = in->all;
    bequest.is_whole = false;
    pl_samples_watch(&all->samples, extent, flags & PL_WATCH_OLD);
    all->has_arena |= (flags & PL_WATCH_ARENA) != 0;
    bequeath(all);
    if ((flags & PL_WATCH_DOUBTFUL) && pl_try_push(&all->doubtful, extent))
        has_doubts = true;
    /* With MAP_POPULATE, its faults came before it was watched. */
    all->owners.has_faulted = true;
    be_alert(all, in->thread->time);
}

void pl_pages_watch(pl_anchor anchor, pl_extent extent, unsigned flags) {
    session in;
    is_in_use = true;
    if (extent.end - extent.start > LARGEST_WATCHED || !begin(&in))
        return;
    if (!pl_python_address() || (flags & PL_WATCH_MOVED))
        in.all->last_mapper = charge_for_hook(&in, anchor).stack;
    watch(&in, extent, flags);
    if (flags & PL_WATCH_MOVED)
        pl_samples_find_new(&in.all->samples, in.thread, in.all->last_mapper, 0);
    end(&in);
}

void pl_pages_take_over(pl_extent extent, uint32_t stack) {
    session in;
    is_in_use = true;
    if (extent.end - extent.start > LARGEST_WATCHED || !begin(&in))
        return;
    look_for_new_pages(in.all, in.thread, in.all->last_mapper, false);
    watch(&in, extent, PL_WATCH_ARENA);
    pl_samples_find_new(&in.all->samples, in.thread, in.all->last_mapper = stack, 0);
    end(&in);
}

/* Without Python, the line that releases pages is seldom the one that touched them, so the latest
 * mapping's stack is the fallback. */
bool pl_pages_before_release(pl_anchor anchor, pl_extent extent) {
    session in;
    if (!begin(&in))
        return false;
    table *all = in.all;
    bool is_covered = pl_samples_cover(&all->samples, extent);
    uint64_t worth_ns = (extent.end - extent.start) / PL_GRANULE * NS_PER_FIND * PL_TIME_PER_COST;
    if (is_covered && can_afford(&all->new_pages, in.thread->time, worth_ns)) {
        uint64_t began = cpu_now();
        pl_charge charge = pl_python_address() ? charge_for_hook(&in, anchor) : (pl_charge){0};
        if (charge.tid)
            pl_owners_see_work(&all->owners, charge, true);
        else
            pl_owners_see_faults(&all->owners);
        pl_spend(&all->new_pages, in.thread->time, cpu_now() - began);
        if (all->owners.has_faulted && all->owners.writing.weight &&
            can_afford(&all->written_pages, in.thread->time, 0))
            look_for_written_pages(all, in.thread);
        /* Skip the scan if unsure: this may be the allocator's own thread, while a pool is at
         * work. */
        if (all->owners.has_faulted && (charge.tid || !charge.is_unsure))
            look_for_new_pages(all, in.thread, charge.tid ? charge.stack : all->last_mapper, false);
    }
    end(&in);
    return is_covered;
}

static void forget_doubts(table *all, pl_extent gone) {
    for (size_t i = all->doubtful.count; i-- > 0;) {
        pl_extent whole = all->doubtful.items[i];
        if (whole.end <= gone.start || gone.end <= whole.start)
            continue;
        pl_remove(&all->doubtful, i);
        if (whole.start < gone.start)
            pl_push(&all->doubtful, (pl_extent){whole.start, gone.start});
        if (gone.end < whole.end)
            pl_push(&all->doubtful, (pl_extent){gone.end, whole.end});
    }
    has_doubts = all->doubtful.count > 0;
}

static void release(session *in, pl_extent extent, pl_page_fate fate) {
    bequest.is_whole = fate != PL_PAGES_UNMAPPED;
    pl_samples_release(&in->all->samples, in->thread, extent, fate);
    bequeath(in->all);
    if (fate == PL_PAGES_UNMAPPED)
        forget_doubts(in->all, extent);
}

void pl_pages_release(pl_extent extent, pl_page_fate fate) {
    session in;
    if (begin(&in)) {
        release(&in, extent, fate);
        end(&in);
    }
}

/* Write protection splits a kernel mapping, and mremap fails on a split one, so remove it first. */
void pl_pages_before_moving(void) {
    session in;
    if (begin(&in)) {
        if (in.all->writes.file)
            look_for_written_pages(in.all, in.thread);
        pl_end_protection(&in.all->samples, &in.all->writes);
        end(&in);
    }
}

void pl_pages_see_block(const void *address) {
    session in;
    if (!has_doubts || !begin(&in))
        return;
    PL_EACH (extent, &in.all->doubtful) {
        if (extent->start <= (uintptr_t)address && (uintptr_t)address < extent->end) {
            release(&in, *extent, PL_PAGES_UNMAPPED);
            break;
        }
    }
    end(&in);
}

static void protect_old_pages(table *all, pl_thread *thread) {
    uint64_t count = all->samples.resident_count;
    if (count >= FEWEST_WORTH_PROTECTING &&
        !pl_protect_sampled_pages(&all->samples, &all->writes) && count >= FEWEST_WORTH_A_NOTE)
        pl_record_note(thread,
                       "Libraries had memory from before peakline.record(). Where its block wrote "
                       "the very same bytes there again, that is not counted, because the kernel "
                       "will not tell of writes: record the first time that the work is done");
}

void pl_pages_mark_window(int change) {
    session in;
    if (!begin(&in))
        return;
    table *all = in.all;
    pl_owners_see_faults(&all->owners);
    look_at_everything(all, in.thread);
    pl_fingerprint_new_pages(&all->samples, &all->writes);
    PL_EACH_GROUP (group, &all->samples)
        group->old |= change > 0 ? group->resident : 0;
    all->windows = PL_MAX(all->windows + change, 0);
    if (change > 0)
        protect_old_pages(all, in.thread);
    else if (!all->windows)
        pl_end_protection(&all->samples, &all->writes);
    end(&in);
}

void pl_pages_start_late(void) {
    bequest.is_whole = is_in_use = has_doubts = false;
}

void pl_pages_stop_late(void) {
    pl_pages_before_moving();
    pl_returns_are_wanted = false;
}

__attribute__((destructor)) static void count_last_pages(void) {
    session in;
    if (begin(&in)) {
        look_for_new_pages(in.all, in.thread, in.all->last_mapper, false);
        end(&in);
    }
}
