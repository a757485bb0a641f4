#include "model/times.h"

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
        pl_array_free(&thread->running);
        pl_map_free(&thread->by_key);
    }
    pl_array_free(&times->threads);
    pl_array_free(&times->pauses);
    pl_map_free(&times->by_tid);
    pl_map_free(&times->unwatched);
    pl_map_free(&times->last_at_a_line);
}
