/* The answer to "what filled memory, where did the time go, and what should change", as plain data.
 *
 * Every decision is made here, once: which spaces matter, the verdict, the order of things, and the
 * words of advice. Text, JSON, Markdown and the page only print it, so they cannot disagree. They
 * choose how many rows they have room for, and read the model only for bulk data such as curves. */
#ifndef PL_ANSWER_ANSWER_H
#define PL_ANSWER_ANSWER_H

#include "answer/patch.h"
#include "answer/space.h"
#include "answer/time.h"

/* What a budget or a comparison calls RSS, beside the names of the spaces. */
#define PL_RESIDENT "resident"

typedef enum {
    PL_AT_PEAK,
    PL_AT_EXIT,
    PL_AT_TIME,
    PL_AT_NOW, /* In an answer, this has become the end so far, or a finished run's peak. */
} pl_moment_kind;

typedef struct {
    pl_moment_kind kind;
    uint64_t nanoseconds; /* Since the program was started. */
} pl_moment;

/* How a run ended, in words that follow its name. */
typedef struct {
    const char *words;
    const char *aside; /* With a space before it, or empty. */
    bool is_bad;
    bool has_code; /* The program itself exited, so the run's code is its exit status. */
} pl_ending_words;

pl_ending_words pl_describe_ending(pl_arena *arena, const pl_run *run);

/* `exited 0` or `was killed by SIGKILL`. The ending must be known. */
const char *pl_exit_words(pl_arena *arena, const pl_ending *ending);

/* What is asked of a run. All zeros is the usual question. */
typedef struct {
    pl_moment at;
    bool lists; /* The objects of at least this size are wanted. */
    uint64_t least_bytes;
    bool every_line;     /* Also those outside the functions that have @profile. */
    bool without_advice; /* Only what is alive and who holds it, which is quick. */
} pl_question;

/* Whether a space's `at_moment` is more than its `at_peak` again. */
static inline bool pl_asks_for_moment(const pl_question *question) {
    return question->at.kind != PL_AT_PEAK || question->lists;
}

/* Any figure may be PL_UNREAD. */
typedef struct {
    uint32_t pid, parent, rank;
    const char *host;
    const char *ending; /* `exited 0`, or NULL if it is unknown. */
    uint64_t start_ns, wall_ns, cpu_ns, peak_bytes, peak_rss_bytes;
    const pl_residence *residence; /* Its highest reading, or NULL. */
} pl_process_answer;

/* What a device's monitor read. */
typedef struct {
    const pl_monitored *monitored;
    pl_notes summaries; /* `this program: 80% busy, 61 °C at most`, for each process and for all. */
} pl_device_answer;

typedef PL_ARRAY(const pl_space_answer *) pl_space_list;

typedef struct pl_answer {
    const pl_run *run;
    pl_question question;
    pl_ending_words ending;
    const pl_notes *notes; /* Sentences without their full stops. */

    PL_ARRAY(pl_space_answer) spaces; /* All of them, in the order of the run's heaps. */
    /* Those that were ever filled: the devices', the hosts' and then the minor ones, each with the
     * fullest first. */
    pl_space_list ranked;
    const pl_space_answer *fullest_host; /* NULL if no host was ever filled. */
    PL_ARRAY(const pl_failed_allocation *) failures;
    PL_ARRAY(pl_advice) findings; /* Of all spaces, in the order of the run's heaps. */
    pl_diff_answer
        patch; /* The plans of all spaces, in UTF-8. It has no diff if source is hidden. */

    pl_process_answer launched; /* Known from outside, even if it left no trace. */
    PL_ARRAY(pl_process_answer) processes;
    uint64_t resident_bytes;     /* The most that they had resident together, or 0 if unknown. */
    pl_remark resident_together; /* The same as a clause. It has no text for a single process. */

    pl_time_answer time;
    pl_step_totals steps;               /* The longest first. */
    PL_ARRAY(pl_device_answer) devices; /* Those that have readings. */

    pl_arena *arena;              /* It holds everything above. */
    struct pl_analyses *analyses; /* For src/answer alone. */
} pl_answer;

/* Analyses a run, which gains notes and must outlive the answer. `progress` may be NULL. */
void pl_answer_make(pl_answer *answer, pl_run *run, pl_question question, pl_progress *progress);

/* An answer of all zeros may be freed too. */
void pl_answer_free(pl_answer *answer);

/* The fullest of the spaces that have a name and were ever filled, or NULL. */
const pl_space_answer *pl_space_named(const pl_answer *answer, const char *name);

/* `opencl:0, host`, or `none`. */
const char *pl_space_names(const pl_answer *answer);

#endif
