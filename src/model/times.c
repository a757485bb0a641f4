#include "model/times.h"

/* Keeps sums from wrapping around, whatever a damaged file says. */
#define LONGEST_SAMPLE ((uint64_t)1 << 54)

const char *const pl_wait_names[PL_WAIT_KINDS] = {"io",    "sleep", "lock",   "gil",
                                                  "child", "await", "device", "other"};

void pl_time_add(pl_time *sum, const pl_time *part) {
    sum->cpu += part->cpu;
    for (size_t i = 0; i < PL_CPU_KINDS; i++)
        sum->kinds[i] += part->kinds[i];
    for (size_t i = 0; i < PL_WAIT_KINDS; i++)
        sum->waits[i] += part->waits[i];
    sum->import += part->import;
    sum->awaited += part->awaited;
    sum->tasks += part->tasks;
    sum->neuron_read += part->neuron_read;
    sum->neuron_busy += part->neuron_busy;
    sum->neuron_bytes = PL_MAX(sum->neuron_bytes, part->neuron_bytes);
    sum->kinds_estimated |= part->kinds_estimated;
    sum->waits_unknown |= part->waits_unknown;
    sum->kinds_unknown |= part->kinds_unknown;
}

uint64_t pl_time_waiting(const pl_time *time) {
    uint64_t sum = 0;
    for (size_t i = 0; i < PL_WAIT_KINDS; i++)
        sum += time->waits[i];
    return sum;
}

static pl_thread_time *thread_of(pl_times *times, uint32_t pid, uint32_t tid) {
    uint64_t key = (uint64_t)pid << 32 | tid;
    if (!pl_map_get(&times->by_tid, key)) {
        pl_push(&times->threads, (pl_thread_time){.pid = pid, .tid = tid});
        pl_map_put(&times->by_tid, key, times->threads.count);
    }
    return &times->threads.items[pl_map_get(&times->by_tid, key) - 1];
}

static pl_stack_time *stack_of(pl_thread_time *thread, const pl_stack *stack, bool starting) {
    uint64_t key = pl_hash(stack->count ? stack->key : (uintptr_t)stack->library.module, starting);
    if (!pl_map_get(&thread->by_key, key)) {
        pl_push(&thread->stacks, (pl_stack_time){.stack = stack, .starting = starting});
        pl_map_put(&thread->by_key, key, thread->stacks.count);
    }
    return &thread->stacks.items[pl_map_get(&thread->by_key, key) - 1];
}

static void add_sample(pl_stack_time *to, uint64_t activity, uint64_t ns, uint64_t added) {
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

static void add_glimpse(pl_thread_time *thread, const pl_record *record, uint32_t at) {
    uint64_t activity = pl_field(record, PL_SAMPLE_ACTIVITY),
             ns = PL_MIN(pl_field(record, PL_SAMPLE_NS), LONGEST_SAMPLE);
    uint32_t looks = activity == PL_RUNNING ? (uint32_t)pl_field(record, PL_SAMPLE_ADDED) : 0;
    if (record->kind == PL_RECORD_SAMPLE &&
        (looks || activity == PL_IN_PYTHON || activity == PL_IN_NATIVE))
        pl_push(&thread->glimpses, (pl_glimpse){record->time, ns, at, looks});
}

/* A reading is shared by the lines that its process was at during its period. */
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

void pl_times_load(pl_times *times, const pl_stack *stack, uint32_t pid, const pl_record *record) {
    pl_thread_time *thread = thread_of(times, pid, (uint32_t)pl_field(record, PL_SAMPLE_TID));
    if (record->kind == PL_RECORD_CLOCK) {
        times->cpu_known = thread->clocked = true;
        return;
    }
    uint64_t id = pl_field(record, PL_SAMPLE_STACK),
             activity = pl_field(record, PL_SAMPLE_ACTIVITY);
    uint64_t ns = PL_MIN(pl_field(record, PL_SAMPLE_NS), LONGEST_SAMPLE);
    thread->running_ns += activity == PL_RUNNING ? ns : 0;
    thread->ready_ns += activity == PL_READY ? ns : 0;
    thread->ran_ns +=
        activity == PL_READY ? PL_MIN(pl_field(record, PL_SAMPLE_ADDED), LONGEST_SAMPLE) : 0;
    if (activity == PL_RUNNING && !id)
        add_glimpse(thread, record, PL_NONE);
    if (activity == PL_READY || (activity == PL_RUNNING && !id))
        return;
    /* The interpreter sets itself up before it runs any Python. */
    bool starting = stack->importing || (activity == PL_IN_PYTHON && !stack->python &&
                                         !thread->has_started && thread->tid == pid);
    thread->has_started |= stack->python && stack->count;
    /* A daemon thread may go on waiting at its line while the interpreter shuts down. */
    if (stack->count && (thread->tid == pid || activity < PL_WAITS_IO))
        pl_map_put(&times->last_at_a_line, pid,
                   PL_MAX(record->time, pl_map_get(&times->last_at_a_line, pid)));
    pl_stack_time *at = stack_of(thread, stack, starting);
    add_sample(at, activity, ns, pl_field(record, PL_SAMPLE_ADDED));
    add_glimpse(thread, record, (uint32_t)(at - thread->stacks.items));
    if (stack->communicates && stack->count && activity != PL_RUNNING && activity != PL_SUSPENDED)
        times->collective_ns += ns;
    if (times->neuron && record->kind == PL_RECORD_SAMPLE && activity != PL_RUNNING &&
        activity != PL_SUSPENDED)
        add_neuron(&at->time, times->neuron, pid, record->time - PL_MIN(ns, record->time),
                   record->time);
}

void pl_times_add_device_wait(pl_times *times, uint32_t pid, uint32_t tid, const pl_stack *stack,
                              uint64_t ns) {
    add_sample(stack_of(thread_of(times, pid, tid), stack, false), PL_WAITS_DEVICE, ns, 0);
}

void pl_times_switch(pl_times *times, bool paused, uint64_t time) {
    pl_pause *last = times->pauses.count ? pl_last(&times->pauses) : NULL;
    if (paused && (!last || last->to != UINT64_MAX))
        pl_push(&times->pauses, (pl_pause){last ? PL_MAX(time, last->to) : time, UINT64_MAX});
    else if (!paused && last && last->to == UINT64_MAX)
        last->to = PL_MAX(time, last->from);
}

bool pl_was_paused(const pl_times *times, uint64_t time) {
    return pl_is_in_pause(&times->pauses, time);
}

uint64_t pl_paused_ns(const pl_times *times, uint64_t end) {
    uint64_t sum = 0;
    PL_EACH (pause, &times->pauses)
        sum += PL_MIN(pause->to, end) - PL_MIN(pause->from, end);
    return sum;
}

void pl_times_free(pl_times *times) {
    PL_EACH (thread, &times->threads) {
        pl_array_free(&thread->stacks);
        pl_array_free(&thread->glimpses);
        pl_map_free(&thread->by_key);
    }
    pl_array_free(&times->threads);
    pl_array_free(&times->pauses);
    pl_map_free(&times->by_tid);
    pl_map_free(&times->unwatched);
    pl_map_free(&times->last_at_a_line);
}
