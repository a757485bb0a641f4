/* A run: what one launch did. It owns its processes, which own their heaps, which have the spaces,
 * objects and events. builder.h makes one, and load/run.h reads one from a folder. */
#ifndef PL_MODEL_RUN_H
#define PL_MODEL_RUN_H

#include "model/heap.h"
#include "model/resident.h"
#include "model/steps.h"
#include "model/times.h"
#include "trace/notes.h"

/* Told how far a long piece of work has come, from 0 to 1. */
typedef void pl_progress(const char *task, double fraction);

/* The lines of a function that has a bare @profile. */
typedef struct {
    const char *file;
    uint64_t first_line, last_line;
} pl_focus;

typedef struct pl_run {
    pl_arena arena;
    const char *folder;
    PL_ARRAY(const char *) command;
    const char *host, *working_folder;
    uint32_t pid, parent;
    uint64_t start_time;     /* On the clock of the events. */
    uint64_t heard_at;       /* The time of the launcher's last record. */
    uint64_t started_at;     /* Nanoseconds since 1970. */
    uint64_t clock_error_ns; /* The maximum error of `started_at`, or PL_UNREAD. */
    uint64_t from, to;       /* The range that was asked for: 0 and UINT64_MAX for all. */
    uint32_t rank;           /* The one that all its processes belong to, or PL_NONE. */
    struct {
        /* Detail is loaded from `until`, and exists from `gone_until`. */
        uint64_t until, gone_until;
        uint64_t records, failures;
        uint64_t pending_bytes; /* Released bytes whose commands were pending at `until`. */
    } compacted;
    pl_ending ending;
    bool is_own;      /* It belongs to this user. */
    bool is_narrowed; /* Only one of the launcher's ranks was read. */
    bool is_running;  /* Its launcher is still at work. */
    bool complete; /* No events lost, and no process killed except by the program's own SIGTERM. */
    bool lacks_files; /* Some of the run's files are missing. */
    struct {
        uint32_t pid;
        int signal; /* 0 if none is known. */
    } unfinished;   /* The first child that makes it incomplete, if one does. */
    pl_notes notes;
    const char *unseen[PL_UNSEEN_KINDS]; /* The first note that says so of each, or NULL. */
    pl_user_code_filter user_code_filter;
    pl_symbols symbols;
    pl_residents residents;
    pl_times times;
    pl_step_runs steps;
    PL_ARRAY(pl_focus) focus;  /* If not empty, only these lines are reported. */
    const char *title;         /* What the program called a window, or NULL. */
    pl_map aliases;            /* From the files of a notebook's cells to their names. */
    bool has_unexamined_lines; /* The analysis skipped the lines that allocate least. */
    bool has_older_threads;    /* Native threads from before the recording went unsampled. */
    pl_gauges gauges;
    unsigned options;                 /* pl_recording_option */
    PL_ARRAY(pl_process *) processes; /* By their start. */
    /* All their heaps, in the order of analysis and of reports: those of the hosts come last. */
    PL_ARRAY(pl_heap *) heaps;
    size_t process_count; /* Distinct pids, including those that recorded nothing. */
} pl_run;

#define PL_EACH_PROCESS(process, run) PL_EACH_POINTER (pl_process, process, &(run)->processes)
#define PL_EACH_HEAP(heap, run) PL_EACH_POINTER (pl_heap, heap, &(run)->heaps)

#define PL_ADD_NOTE(run, ...)                                                                      \
    pl_notes_add(&(run)->notes, pl_intern_format(&(run)->arena, __VA_ARGS__))

/* For a note that says that some memory is not counted. The text must be interned. */
void pl_note_unseen(pl_run *run, pl_unseen what, const char *note);

/* What a user would call a command: the script or module if it starts Python, else the program. */
const char *pl_program_name(const char *const *command, size_t count);

/* The most that a process had resident, or 0 if that is unknown. */
uint64_t pl_peak_resident(const pl_run *run, const pl_process *process);

/* For how long a process ran. Its ending must be known. */
static inline uint64_t pl_wall_ns(const pl_run *run, const pl_process *process) {
    uint64_t start = process->pid == run->pid ? run->start_time : process->first_time;
    return process->ending.time - PL_MIN(start, process->ending.time);
}

/* Nanoseconds from the start of the run to a time on its clock. */
static inline uint64_t pl_run_time(const pl_run *run, uint64_t time) {
    return time - PL_MIN(time, run->start_time);
}

/* The time of the last thing known about the run. */
uint64_t pl_run_end_time(const pl_run *run);

/* For how long the program was measured, and how much of that its first thread spent starting. */
uint64_t pl_run_measured_ns(const pl_run *run);
uint64_t pl_run_startup_ns(const pl_run *run);

static inline bool pl_is_same_run(const pl_run *one, const pl_run *other) {
    return one->started_at == other->started_at && one->pid == other->pid;
}

/* If not, the recorded peak may be lower than that of a full run. */
static inline bool pl_run_succeeded(const pl_run *run) {
    return run->complete && run->ending.known && !run->ending.code && !run->ending.signal;
}

static inline bool pl_run_is_imported(const pl_run *run) {
    return run->options & PL_OPTION_IMPORTED;
}

/* An imported file without a history has no duration and no curve. */
static inline bool pl_run_is_one_moment(const pl_run *run) {
    return pl_run_is_imported(run) && !run->ending.time;
}

static inline bool pl_run_is_window(const pl_run *run) {
    return run->options & PL_OPTION_WINDOW;
}

static inline bool pl_run_has_range(const pl_run *run) {
    return run->from || run->to != UINT64_MAX;
}

static inline const char *pl_run_name(const pl_run *run) {
    return run->title ? run->title : pl_program_name(run->command.items, run->command.count);
}

static inline bool pl_run_saw_inside(const pl_run *run) {
    PL_EACH_HEAP (heap, run)
        if (heap->deep)
            return true;
    return false;
}

static inline bool pl_run_has_memory(const pl_run *run) {
    return !(run->options & PL_OPTION_CPU_ONLY);
}

/* The line that a stack's costs are reported at, or NULL. If the run has @profile functions, that
 * is the stack's innermost line within one of them, and `is_reported` is false if there is none. */
const pl_place *pl_reported_line(const pl_run *run, const pl_stack *stack, bool *is_reported);

void pl_run_free(pl_run *run);

#endif
