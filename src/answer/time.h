/* Where the time went: what each line, function and thread ran and waited for. */
#ifndef PL_ANSWER_TIME_H
#define PL_ANSWER_TIME_H

#include "answer/lines.h"
#include "answer/remark.h"

typedef struct {
    const pl_place *place; /* Its earliest line that was seen. */
    pl_time own;           /* At its own lines. */
    uint64_t total_ns;     /* With the user's functions that it called. */
} pl_function;

typedef PL_ARRAY(pl_function) pl_functions;

/* The one with most time of its own comes first. Free the list with pl_array_free. */
void pl_functions_collect(pl_functions *functions, const pl_times *times);

/* The outermost of the user's functions under which a thread spent most time, or NULL. */
const pl_place *pl_thread_function(const pl_thread_time *thread);

/* A time as every form gives it. What was not measured is PL_UNREAD, and not 0. */
typedef struct {
    uint64_t cpu_ns, kind_ns[PL_CPU_KINDS], waiting_ns, import_ns;
} pl_time_figures;

pl_time_figures pl_figures_of(const pl_run *run, const pl_time *time);

/* The same for a line, with the wait in each of the threads that waited there. */
pl_time_figures pl_figures_of_line(const pl_run *run, const pl_line *line);

/* PL_UNREAD if the line's operations were not timed. */
uint64_t pl_line_device_ns(const pl_run *run, const pl_line *line);

typedef struct {
    const char *label;
    const char *remark; /* `waits for I/O`. It may be NULL or empty. */
    pl_priority priority;
    pl_time_figures figures;
    bool has_estimated_kinds;
    /* A line's time on a device, a function's with what it called, or a thread's in imports. It may
     * be PL_UNREAD. */
    uint64_t last_ns;
    const pl_place *place; /* Only for a line, and NULL if that is no line of the user's. */
} pl_time_row;

typedef PL_ARRAY(pl_time_row) pl_time_rows;

typedef struct {
    pl_lines lines;         /* All that ran, waited, enqueued or allocated, the costliest first. */
    pl_functions functions; /* All of them. */

    /* The same, and the threads, as far as they took any time worth a row. */
    pl_time_rows line_rows, function_rows, thread_rows;
    /* The line that keeps a device busiest, if that is for much of the run. It is shown however
     * many lines cost more, as they do when many threads run and wait. Otherwise NULL. */
    const pl_time_row *busiest;
    PL_ARRAY(pl_remark) imports; /* `1.2 s at train.py:3`, the slowest first. */
    uint64_t ready_ns;  /* The busiest thread's wait for a processor, or 0 if that is little. */
    uint64_t length_ns; /* What the rows are shares of. It is never 0. */
    bool has_kinds;     /* Running time is divided into Python, native and system. */
    bool has_python, has_device;
} pl_time_answer;

#endif
