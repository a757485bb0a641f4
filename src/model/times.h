/* Where each thread's time went: the samples of a run, summed by thread and by stack. */
#ifndef PL_MODEL_TIMES_H
#define PL_MODEL_TIMES_H

#include "model/gauges.h"
#include "symbols/stacks.h"
#include "trace/pauses.h"

enum {
    PL_WAIT_KINDS = PL_WAITS_OTHER - PL_WAITS_IO + 1
};

typedef enum {
    PL_PYTHON,
    PL_NATIVE,
    PL_SYSTEM,
    PL_CPU_KINDS,
} pl_cpu_kind;

/* In nanoseconds. Start-up and imports are in `import` alone. */
typedef struct {
    uint64_t cpu, kinds[PL_CPU_KINDS];
    uint64_t waits[PL_WAIT_KINDS];
    uint64_t import;
    uint64_t awaited, tasks; /* Time with any task suspended here, and its sum over tasks. */
    /* The time that a reading of Neuron covers, how much of it the cores were busy, and the most
     * bytes read. */
    uint64_t neuron_read, neuron_busy, neuron_bytes;
    bool kinds_estimated; /* `kinds` is estimated from other lines. */
    bool kinds_unknown, waits_unknown;
} pl_time;

void pl_time_add(pl_time *sum, const pl_time *part);
uint64_t pl_time_waiting(const pl_time *time);

static inline uint64_t pl_time_total(const pl_time *time) {
    return time->cpu + pl_time_waiting(time) + time->import;
}

/* How many tasks were suspended here, on average, while any was. */
static inline uint64_t pl_mean_tasks(const pl_time *time) {
    return time->awaited ? (time->tasks + time->awaited / 2) / time->awaited : 0;
}

/* The kinds of waiting, as the JSON names them. */
extern const char *const pl_wait_names[PL_WAIT_KINDS];

typedef struct {
    const pl_stack *stack;
    bool starting; /* It is start-up or an import. */
    pl_time time;
    uint64_t shutdown_ns;               /* Main-thread CPU time after the user's last line ran. */
    uint64_t steady_ns, steady_samples; /* Running time and count, from external samples. */
    uint64_t sampled_wait_ns;           /* Device waits that its samples count too. */
} pl_stack_time;

/* A sample of a running thread: a tick of its own CPU clock, or external samples by the
 * launcher. */
typedef struct {
    uint64_t time, ns;
    uint32_t at;       /* An index in `stacks`, or PL_NONE if the stack kept changing. */
    uint32_t external; /* How many external samples it stands for. 0 for a tick. */
} pl_running_sample;

typedef struct {
    uint32_t pid, tid;
    bool clocked; /* Its CPU time was sampled from inside. */
    bool has_started;
    uint64_t running_ns;       /* Running time according to external samples. */
    uint64_t ready_ns, ran_ns; /* Time in the run queue and on a CPU, from the kernel. */
    PL_ARRAY(pl_stack_time) stacks;
    PL_ARRAY(pl_running_sample) running; /* Freed by pl_settle_times. */
    pl_map by_key;
    pl_time time;
} pl_thread_time;

/* All zeros means that nothing was measured. */
typedef struct {
    PL_ARRAY(pl_thread_time) threads; /* Busiest first, after pl_settle_times. */
    pl_map by_tid, unwatched;         /* `unwatched` has the pids whose waits were not sampled. */
    pl_map last_at_a_line;            /* By pid: the time of its last sample in the user's code. */
    pl_pauses pauses;
    const pl_monitored *neuron;
    uint64_t unplaced_ns;   /* CPU time that no sample accounts for. */
    uint64_t collective_ns; /* Time in the user's calls that wait for other ranks. */
    bool cpu_known, waits_known;
} pl_times;

static inline bool pl_waits_are_known(const pl_times *times, const pl_time *time) {
    return times->waits_known && !time->waits_unknown;
}

bool pl_was_paused(const pl_times *times, uint64_t time);
uint64_t pl_paused_ns(const pl_times *times, uint64_t end);

void pl_times_free(pl_times *times);

#endif
