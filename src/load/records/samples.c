/* Sums each thread's samples by stack. cpu_time.c finishes the job once all are loaded. */
#include "base/keyed.h"
#include "load/records/loader.h"

/* Keeps sums from wrapping around, whatever a damaged file says. */
#define LONGEST_SAMPLE ((uint64_t)1 << 54)

static pl_thread_time *thread_of(pl_times *times, uint32_t pid, uint32_t tid) {
    return pl_item_for(&times->threads, &times->by_tid, (uint64_t)pid << 32 | tid,
                       (pl_thread_time){.pid = pid, .tid = tid});
}

static pl_stack_time *stack_of(pl_thread_time *thread, const pl_stack *stack, bool starting) {
    uint64_t key = pl_hash(stack->count ? stack->key : (uintptr_t)stack->library.module, starting);
    return pl_item_for(&thread->stacks, &thread->by_key, key,
                       (pl_stack_time){.stack = stack, .starting = starting});
}

static void add_time(pl_stack_time *to, uint64_t activity, uint64_t ns, uint64_t added) {
    if (activity == PL_IN_PYTHON || activity == PL_IN_NATIVE) {
        to->time.cpu += ns;
        to->time.kinds[PL_SYSTEM] += PL_MIN(added, ns);
        to->time.kinds[activity == PL_IN_PYTHON ? PL_PYTHON : PL_NATIVE] += ns - PL_MIN(added, ns);
    } else if (activity == PL_RUNNING) {
        to->steady_ns += ns;
        to->steady_samples += added;
    } else if (activity == PL_SUSPENDED) {
        to->time.awaited += ns;
        to->time.tasks += added;
    } else if (activity >= PL_WAITS_IO) {
        to->time.waits[PL_MIN(activity, PL_WAITS_OTHER) - PL_WAITS_IO] += ns;
    }
}

/* Keeps a sample of a running thread for cpu_time.c. `at` is its index in `stacks`, or PL_NONE. */
static void keep_if_running(pl_thread_time *thread, const pl_thread_sample *sample, uint32_t at) {
    uint32_t external = sample->activity == PL_RUNNING ? (uint32_t)sample->added : 0;
    if (!sample->is_sum &&
        (external || sample->activity == PL_IN_PYTHON || sample->activity == PL_IN_NATIVE))
        pl_push(&thread->running, (pl_running_sample){sample->time, sample->ns, at, external});
}

/* A Neuron reading covers a period. Each line that ran in that period gets the overlapping part. */
static void add_neuron(pl_time *to, const pl_monitored *neuron, uint32_t pid, uint64_t from,
                       uint64_t until) {
    for (size_t i = pl_reading_after(neuron, from); i < neuron->readings.count; i++) {
        const pl_gauge_reading *reading = &neuron->readings.items[i];
        uint64_t start = PL_MAX(reading->time - reading->span_ns, from),
                 end = PL_MIN(reading->time, until);
        if (start >= until)
            break;
        if (reading->pid != pid)
            continue;
        if (reading->time <= until && reading->values[PL_GAUGE_BYTES] != PL_UNREAD)
            to->neuron_bytes = PL_MAX(to->neuron_bytes, reading->values[PL_GAUGE_BYTES]);
        if (reading->values[PL_GAUGE_BUSY] != PL_UNREAD) {
            double busy = (double)reading->values[PL_GAUGE_BUSY] / (100.0 * PL_BUSY_PER_PERCENT);
            to->neuron_read += end - start;
            to->neuron_busy += (uint64_t)((double)(end - start) * PL_MIN(busy, 1));
        }
    }
}

static void add_sample(pl_times *times, uint32_t pid, const pl_thread_sample *sample) {
    pl_thread_time *thread = thread_of(times, pid, sample->tid);
    const pl_stack *stack = sample->stack;
    uint64_t activity = sample->activity, ns = sample->ns;
    if (activity == PL_READY) {
        thread->ready_ns += ns;
        thread->ran_ns += PL_MIN(sample->added, LONGEST_SAMPLE);
        return;
    }
    thread->running_ns += activity == PL_RUNNING ? ns : 0;
    if (activity == PL_RUNNING && !sample->has_stack) {
        keep_if_running(thread, sample, PL_NONE);
        return;
    }
    /* Interpreter code on the main thread before the first Python frame is start-up. */
    bool starting = stack->importing || (activity == PL_IN_PYTHON && !stack->python &&
                                         !thread->has_started && thread->tid == pid);
    thread->has_started |= stack->python && stack->count;
    /* A daemon thread may still wait at its line during shutdown, so its waits do not count
     * here. */
    if (stack->count && (thread->tid == pid || activity < PL_WAITS_IO))
        pl_map_put(&times->last_at_a_line, pid,
                   PL_MAX(sample->time, pl_map_get(&times->last_at_a_line, pid)));
    pl_stack_time *at = stack_of(thread, stack, starting);
    add_time(at, activity, ns, sample->added);
    keep_if_running(thread, sample, (uint32_t)(at - thread->stacks.items));
    /* These two activities overlap other samples, so they must not add to the totals below. */
    if (activity == PL_RUNNING || activity == PL_SUSPENDED)
        return;
    if (stack->communicates && stack->count)
        times->collective_ns += ns;
    if (times->neuron && !sample->is_sum)
        add_neuron(&at->time, times->neuron, pid, sample->time - PL_MIN(ns, sample->time),
                   sample->time);
}

void pl_load_sample(pl_loader *loader, pl_thread_sample sample) {
    bool needs_caller = loader->has_async_workers && sample.activity <= PL_RUNNING &&
                        sample.tid != loader->process->pid && pl_may_be_async_worker(sample.stack);
    if (needs_caller && !loader->has_ended) {
        pl_push(&loader->unattributed, sample);
        return;
    }
    if (needs_caller)
        sample.stack =
            pl_attributed_caller_at(&loader->attribution, sample.stack, sample.time, true);
    sample.ns = PL_MIN(sample.ns, LONGEST_SAMPLE);
    add_sample(&loader->run->times, loader->process->pid, &sample);
}

void pl_load_clock(pl_loader *loader, uint32_t tid) {
    pl_times *times = &loader->run->times;
    times->cpu_known = thread_of(times, loader->process->pid, tid)->clocked = true;
}

void pl_load_device_wait(pl_loader *loader, uint32_t tid, const pl_stack *stack, uint64_t ns,
                         bool was_sampled) {
    pl_thread_time *thread = thread_of(&loader->run->times, loader->process->pid, tid);
    pl_stack_time *at = stack_of(thread, stack, false);
    add_time(at, PL_WAITS_DEVICE, ns, 0);
    at->sampled_wait_ns += was_sampled ? ns : 0;
}
