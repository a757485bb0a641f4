/* One program that ran under one pid. An exec ends it, and starts another with the same pid. */
#ifndef PL_MODEL_PROCESS_H
#define PL_MODEL_PROCESS_H

#include <stdbool.h>
#include <stdint.h>

/* A process's memory is split into heaps by allocator, so that the host's many samples do not sit
 * between a device's events. Traces store these numbers. */
typedef enum {
    PL_HEAP_DEVICE, /* The drivers' objects, and the pools that the program itself reports. */
    PL_HEAP_TENSOR, /* A framework's tensors: see tensors.h. */
    PL_HEAP_ARRAY,  /* Arrays that each fill one of a driver's objects: see arrays.h. */
    PL_HEAP_HOST,   /* Blocks from malloc and Python, in the one space `host`. */
    PL_HEAP_KINDS,
} pl_heap_kind;

/* How a process ended. Everything else means nothing unless `known` is set. */
typedef struct {
    bool known;
    int code, signal;
    uint64_t time, cpu_ns, peak_rss_bytes;
} pl_ending;

typedef struct {
    uint32_t pid, parent;
    uint32_t rank;    /* PL_NONE outside a job. */
    const char *host; /* The machine's name. */
    uint64_t first_time, last_time;
    pl_ending ending;
    bool replaced; /* It called exec. */
    bool goes_on;  /* It ran on past the end of the window or range. */
    bool is_last;  /* No later program with its pid left a trace. */
    bool lost_events;
    struct pl_heap *heaps[PL_HEAP_KINDS]; /* NULL for a kind that recorded nothing. */
} pl_process;

#endif
