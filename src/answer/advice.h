/* What to change in a space: findings in words, the sections in which they are read, suggestions
 * and the verdict. */
#ifndef PL_ANSWER_ADVICE_H
#define PL_ANSWER_ADVICE_H

#include "answer/remark.h"
#include "model/tensors.h"

/* A statement of the user's, from its first line to its last. */
typedef struct {
    pl_place first;
    uint32_t last_line;
} pl_source_lines;

typedef PL_ARRAY(const pl_source_lines *) pl_source_lines_list;

/* An edit for a program to follow. docs/json.md says what each member means for each action. Any
 * pointer but the action may be NULL, and any figure PL_UNREAD. */
typedef struct {
    const char *action, *side;
    const pl_source_lines *statement;
    pl_source_lines_list moves;

    bool is_for_tensors; /* Then it has these two, and none of the rest. */
    const char *code, *replaces;

    const pl_source_lines *allocation, *donor, *resume_before;
    pl_source_lines_list old_releases;
    PL_ARRAY(const pl_place *) wait_for;
    bool keep_wait, loop_ran_once;
    uint64_t kept_bytes, transfer_bytes, transfer_ns;
} pl_recipe;

/* Something that could make an edit wrong, although it holds for what ran. */
typedef struct {
    const char *file; /* NULL where the doubt has no line. */
    uint32_t line;
    const char *reason;
} pl_advice_doubt;

/* A finding, with its words. */
typedef struct {
    const struct pl_space_answer *space;
    uint32_t number;  /* Among those of its heap. */
    unsigned pattern; /* A pl_pattern. */
    const char *pattern_name, *safety, *evidence;
    pl_place at;                 /* The line to change, or beside which to add one. */
    const pl_stack *stack;       /* That made the objects. */
    const pl_place *assigned_at; /* The statement that gives them their name. */
    const char *name, *held_by;  /* Either may be NULL. */
    uint64_t bytes, count, saves_bytes;
    /* Of growth and of recompilation. Otherwise PL_UNREAD. */
    uint64_t bytes_per_second, compile_ns;

    size_t step;         /* In the plan, from 1. Otherwise 0. */
    bool to_check;       /* It is in a step that may follow the plan once its doubts are cleared. */
    bool beside_plan;    /* An offload that lowers the planned peak, or an edit it needs. */
    bool is_estimated;   /* What it saves is. A caution says why. */
    bool rests_on_input; /* Deep mode saw it, so it holds for this run's values. */
    bool is_alarming;    /* A leak or growth that is large or fast enough to matter. */
    bool needs_release_hint; /* It asks for a release or a wait with the vendor's own call. */

    const char *summary; /* The edit in a few words, without a full stop. */
    pl_notes cautions;   /* Whatever else it takes to make the edit safely, in sentences. */
    const char *text;    /* Both together. */
    PL_ARRAY(pl_advice_doubt) doubts;
    const pl_recipe *recipe; /* NULL if only the words say what to do. */
} pl_advice;

/* How a use is known, from its PL_USE_OBSERVED and PL_USE_DECLARED bits. */
const char *pl_evidence_name(unsigned mode);

/* In the order in which they are read. Each finding is in one of them. */
typedef enum {
    PL_ADVICE_PLAN,
    PL_ADVICE_CHECKS,      /* Steps that go on from the plan, once their doubts are cleared. */
    PL_ADVICE_BESIDE,      /* Offloads, which are one step on top of the plan. */
    PL_ADVICE_CHECKPOINTS, /* Alternatives to one another, the best first. */
    PL_ADVICE_POOL,
    PL_ADVICE_GROWTH,
    PL_ADVICE_RECOMPILATION,
    PL_ADVICE_INSIDE,
    PL_ADVICE_WITHHELD,
    PL_ADVICE_OTHER,
    PL_ADVICE_KINDS,
} pl_advice_kind;

typedef struct {
    const pl_advice *finding; /* NULL for a checkpoint, and for an edit that is withheld. */
    const pl_place *at;       /* NULL if the text says where. */
    const char *text;         /* Without a full stop. */
    const char *warning;      /* A sentence, or NULL. */
    pl_priority priority;

    /* Entries that lower the peak only together are one step. The first of them has the step's
     * label, such as `2`, and the others have `+`. Only the last has the figure. */
    const char *label;
    const char *figure; /* `24.0 → 16.0 MiB`, or whatever the section's column is. May be NULL. */
    uint32_t step;      /* From 1, or 0 in a section without steps. */
    bool starts_step, ends_step;
    bool is_estimated; /* The peak after its step is, because of that step or an earlier one. */
    uint64_t peak_before, peak_after; /* Of the whole step. */
    uint64_t bytes;                   /* What a withheld edit would save at most. */
} pl_entry;

typedef struct {
    const char *heading, *figure_heading;
    /* A minor space has these entries too, so they are left out wherever that one is shown. */
    bool is_borrowed;
    PL_ARRAY(pl_entry) entries;
} pl_advice_section;

/* A change that is not in the plan because it costs time, changes results, or is to a setting. */
typedef struct {
    const char *remedy; /* `checkpoint`, `offload` or `pool` */
    pl_place at;
    const char *advice;
    uint64_t peak_bytes_after; /* PL_UNREAD if unknown. */
    bool is_estimated;
    const char *results;                  /* `same`, `changes` or `unchecked` */
    PL_ARRAY(const pl_advice *) findings; /* Those that make it up. */

    /* For a checkpoint: the first of how many modules, and why results change, if they do. */
    const pl_nn_module *nn_module;
    uint32_t module_count;
    const char *reason;
    uint64_t peak_bytes_alone; /* With the plan, but without `findings`. */
} pl_suggestion;

/* Of those that hold, the first is given. */
typedef enum {
    PL_VERDICT_PLAN,         /* Safe edits lower the peak. */
    PL_VERDICT_CHECK,        /* Edits lower it, once their doubts are cleared. */
    PL_VERDICT_ELSEWHERE,    /* Its objects have their advice under another space. */
    PL_VERDICT_ALL_NEEDED,   /* No object can be freed sooner. There may be suggestions. */
    PL_VERDICT_ADVICE,       /* There is no plan, but a suggestion or a remedy for growth. */
    PL_VERDICT_NOT_EXAMINED, /* It is a host, where uses are not seen. */
    PL_VERDICT_NONE_FOUND,
    PL_VERDICTS,
} pl_verdict_kind;

typedef struct {
    pl_verdict_kind kind;
    const char *name; /* As the JSON has it. */
    /* Whole sentences on what was examined and how low the peak could go; and fewer, for a space
     * that follows another on the same screen. The second is NULL if the screen needs none. */
    const char *text, *brief;
    const char *rest; /* `3 more findings do not lower the peak`, or NULL. */
} pl_verdict;

#endif
