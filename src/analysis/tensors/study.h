/* The patterns for tensors. Here the line to change is a holder's, and an object goes only when
 * every holder has, so they work together in three stages:
 *
 * 1. habits.c works out what holds each object, and for how long;
 * 2. deletion.c, unused_graph.c, collection.c, hoarding.c and old_gradients.c each propose edits;
 * 3. references.c says which reference intervals each edit ends, and keeps the edits that can free
 * something.
 *
 * The run proposes an edit, and the source decides on it. A line that could make it wrong becomes a
 * doubt, or where it very likely would, has the edit withheld (safety.c). */
#ifndef PL_ANALYSIS_TENSORS_STUDY_H
#define PL_ANALYSIS_TENSORS_STUDY_H

#include "analysis/findings/findings.h"
#include "analysis/holders/holder_names.h"
#include "analysis/tensors/source_index.h"

/* One holder of one object. */
typedef struct {
    const pl_holder *holder; /* NULL for anything but the user's variables. */
    bool through_graph;
    uint32_t until; /* The position by which it has let go, or the object's release. */
} pl_hold;

typedef PL_ARRAY(pl_hold) pl_holds;

/* What the run did with graphs under a line. */
typedef enum {
    PL_MAKES_NODES = 1,
    PL_MAKES_NODES_ITSELF = 2, /* Not only through a function of the user's. */
    PL_RUNS_BACKWARD = 4,      /* The same. */
} pl_graph_work;

typedef enum {
    PL_SEEN_MANY_VALUES = 1, /* A tensor of more than one element. */
    PL_SEEN_CONTAINER = 2,
} pl_seen_holding;

/* A place for `del`, and when it is passed. */
typedef struct pl_deletion {
    pl_edit *edit;
    pl_indexes executions;
    struct pl_deletion *next; /* For the same variable. */
} pl_deletion;

typedef struct {
    pl_analysis *analysis;
    const pl_heap *heap;
    const pl_tensors *tensors;
    pl_arena *arena;
    pl_visits visits;
    pl_source_index index;
    struct pl_typical_holders *typical_holders;
    pl_map completed; /* The allocation sites of which some object's whole life was seen. */
    pl_edits proposals;
    PL_ARRAY(pl_deletion *) deletions;
    pl_map deletions_by_variable;
    pl_map no_graph_by_site; /* The edit under which a site's operators would make no nodes. */
    pl_map collections;      /* By variable and container: the edit that stores less there. */
    pl_map aliases;          /* By two of those and a stack: 2 if they are one container, or 1. */
    pl_map effects;          /* By the name of a function. */
    pl_map graph_work;       /* By line: pl_graph_work. */
    pl_map seen_holding;     /* By the name of a variable: pl_seen_holding. */
    pl_map withheld;         /* By edit: the line that stands in its way, and why. */
    bool may_go_back;        /* A backward pass ran, or some line asks for one. */
    const pl_code *needs_graph; /* A line of a layer or a hook that may fail without one. */
} pl_study;

/* Finds every pattern but growth, and prepares the analysis for its plan. */
void pl_study_tensors(pl_analysis *analysis);

/* In study.c. A proposal becomes a finding if it turns out to free enough. */
pl_edit *pl_propose(pl_study *study, pl_action action, const pl_code *first, const pl_code *last,
                    bool after);
pl_insertion_point pl_insertion_at(pl_arena *arena, const pl_code *first, const pl_code *last,
                                   bool after);
/* Whether a line has one of the framework's attributes, or one for the backward pass or its
 * results. */
bool pl_names_word(const pl_study *study, const pl_code *code, pl_word word);
bool pl_names_backward(const pl_study *study, const pl_code *code);

/* In safety.c. A reason is a clause that follows the line: "which also reads x". */
void pl_doubt_line(pl_study *study, pl_edit *edit, const pl_code *code, const char *reason);
/* The edit still gets its reference intervals, to learn what it would have saved. The line may be
 * NULL. */
void pl_withhold_for(pl_study *study, pl_edit *edit, const pl_code *code, const char *reason);
static inline bool pl_is_withheld(const pl_study *study, const pl_edit *edit) {
    return pl_map_get(&study->withheld, (uintptr_t)edit);
}
/* Lists the withheld edits that would have saved much, and takes all of them out of the study. */
void pl_list_withheld(pl_study *study);
/* Doubts the early release of a pool's memory where the user's own code makes streams. */
void pl_doubt_streams(pl_study *study, pl_edit *edit);
/* `train.py:12` */
const char *pl_line_text(const pl_study *study, const pl_code *code);

/* In taint/. Doubts or withholds an edit for each line that could notice that graphs are missing:
 * those of the statements from `first` up to an index, or that of a stored value. */
void pl_trace_graphs(pl_study *study, pl_edit *edit, const pl_code *first, uint32_t end,
                     const pl_store *store);
/* Adds those statements' lines, and the lines of every function that they may call. */
void pl_lines_under(pl_study *study, pl_edit *edit, const pl_code *first, uint32_t end,
                    pl_codes *lines);

/* In reach.c. */
typedef enum {
    PL_GOES_BACK = 1,
    PL_MIGHT_GO_BACK = 2, /* By a call that never ran. */
    PL_READS_GRADIENTS = 4,
    PL_NEEDS_GRAPH = 8,
} pl_effect;

void pl_learn_effects(pl_study *study);
unsigned pl_effects_of(const pl_study *study, const pl_code *code);
/* A line of another file, or one that goes through `__main__`, that may read a file's global. */
const pl_code *pl_outside_reader(const pl_study *study, const pl_script *home, const char *name);

/* In habits.c. */
void pl_learn_typical_holders(pl_study *study);
void pl_holds_on(const pl_study *study, uint32_t object, pl_holds *holds);
void pl_forget_typical_holders(pl_study *study);

/* In deletion.c. Returns the first of a list, or NULL. */
const pl_deletion *pl_deletions_of(pl_study *study, const pl_variable *variable);

/* In unused_graph.c. */
void pl_propose_no_graph(pl_study *study);

/* In collection.c. The second returns NULL if the holder has no such edit. */
void pl_propose_detaching(pl_study *study);
pl_edit *pl_detaching_of(const pl_study *study, const pl_holder *holder);
uint64_t pl_container_key(pl_arena *arena, const pl_holder *holder);
/* The function to which a holder's container is local, or NULL. */
const pl_code *pl_home_of(const pl_study *study, const pl_holder *holder);
/* Whether a line, other than the store, looks at the container. An attribute may be read anywhere.
 */
bool pl_reads_container(const pl_code *code, const pl_store *store, const char *container,
                        const pl_code *home);
/* Whether a line wants more of the container than its length. */
bool pl_looks_inside(const pl_code *code, const char *container);
/* A line by which the container comes from elsewhere, and so has another name there, or NULL. */
const pl_code *pl_outside_source(pl_study *study, const pl_store *store, const char *container);
bool pl_is_name_character(char character);

/* In aliases.c. The edit that stores less in a holder's container, under this name or another, or
 * NULL. `holds` are all that the object has. */
pl_edit *pl_storing_less(pl_study *study, uint32_t object, const pl_holds *holds,
                         const pl_holder *holder);

/* In hoarding.c and donation.c. The second needs no reference intervals. */
void pl_propose_dropping_stores(pl_study *study);
void pl_propose_donation(pl_study *study);

/* In donation_reading.c. `made` is the line that compiles a function, and the sites call it.
 * Doubts or withholds the donation of the positional arguments that have a bit in `donated`. */
void pl_read_for_donation(pl_study *study, pl_edit *edit, const pl_code *made,
                          const pl_codes *sites, uint32_t donated);
/* NULL if the function has none. */
const char *pl_compiled_name(pl_study *study, const pl_code *made);

/* In old_gradients.c, which also adds the gradients' reference intervals. */
void pl_propose_clearing(pl_study *study);

/* In gradient_readers.c. These doubt or withhold moving a call that releases gradients to before a
 * statement, and repeating it after one. */
void pl_judge_moved_clearing(pl_study *study, pl_edit *edit, const pl_code *call,
                             const pl_code *forward);
void pl_judge_repeated_clearing(pl_study *study, pl_edit *edit, const pl_code *call,
                                const pl_code *step);

/* In references.c. Adds the reference intervals to the analysis, and gives each proposal an effect
 * for each one that it ends. */
void pl_find_reference_intervals(pl_study *study);
/* Returns, for each object, the position at which it is freed if every proposal that passes a test
 * is made. Without a test, all are. The caller frees the array. */
uint32_t *pl_earliest_ends(const pl_study *study,
                           bool (*is_made)(const pl_study *, const pl_edit *));

/* In module_state.c. A line of a module's `forward` that would not do the same if it ran a second
 * time, or NULL. */
const pl_code *pl_stateful_line(pl_scripts *scripts, const char *type);
/* The same for any forward hook. */
const pl_code *pl_stateful_hook(pl_scripts *scripts);

#endif
