/* The patterns for tensors. Here the line to change is a holder's, and an object goes only when
 * every holder has let go, so they work together in three stages:
 *
 * 1. unused_graph.c, retained_graph.c, growing_container.c, old_gradients.c and donation.c each
 *    propose edits, and deletion.c and dead_fields.c do so for each holder that is asked about;
 * 2. typical_holders.c works out what holds each object, and for how long;
 * 3. references.c says which reference intervals each edit ends, and the edits that can free
 *    something become findings.
 *
 * The run proposes an edit, and the source decides on it. A line that could make it wrong becomes a
 * doubt, or where it very likely would, has the edit withheld (safety.c). */
#ifndef PL_ANALYSIS_TENSORS_STUDY_H
#define PL_ANALYSIS_TENSORS_STUDY_H

#include "analysis/findings/findings.h"
#include "analysis/holders/holder_names.h"
#include "analysis/holders/stores.h"
#include "analysis/tensors/visits.h"
#include "source/semantics/values.h"

/* One holder of one object. */
typedef struct {
    const pl_holder *holder; /* NULL for anything but the user's variables. */
    bool through_graph;
    uint32_t until; /* The position by which it has let go, or the object's release. */
    bool is_heir;   /* It got the object from a container, which had been all that held it. */
    bool is_sole;   /* It was always seen at one path, and by no other. */
    bool is_proxy; /* It stands for unknown holders of the object that has the path's last field. */
} pl_hold;

typedef PL_ARRAY(pl_hold) pl_holds;

/* What a statement has to do with graphs. */
typedef enum {
    /* In the run, under its line. */
    PL_MAKES_NODES = 1,
    PL_MAKES_NODES_ITSELF = 2, /* Not only through a function of the user's. */
    PL_RUNS_BACKWARD = 4,      /* The same. */
    /* In the source, by itself or through the user's functions. */
    PL_GOES_BACK = 8,
    PL_MIGHT_GO_BACK = 16, /* By a call that never ran. */
    PL_NEEDS_GRAPH = 32,
} pl_graph_work;

typedef enum {
    PL_SEEN_TENSOR = 1,
    PL_SEEN_MANY_VALUES = 2, /* A tensor of more than one element. */
    PL_SEEN_CONTAINER = 4,
} pl_seen_holding;

/* A place for `del`, and when it is passed. */
typedef struct pl_deletion {
    pl_edit *edit;
    pl_indexes executions;
    struct pl_deletion *next; /* For the same variable. */
} pl_deletion;

typedef PL_ARRAY(pl_deletion *) pl_deletions;

typedef struct {
    pl_analysis *analysis;
    const pl_heap *heap;
    const pl_tensors *tensors;
    pl_arena *arena;
    pl_project *project; /* All of its Python files are parsed. */
    pl_visits visits;
    struct pl_typical_holders *typical_holders;
    struct pl_tracer *tracer; /* NULL until it is needed. */
    pl_map completed;         /* The allocation sites of which some object's whole life was seen. */
    pl_edits proposals;
    uint64_t least_bytes; /* A proposal that frees less is not worth telling. */
    pl_deletions deletions;
    pl_map deletions_by_variable, deletions_by_field;
    pl_map judged_paths;       /* By deletion and the path of a holder that it ends. */
    pl_map no_graph_by_site;   /* The edit under which a site's operators would make no nodes. */
    pl_map storing_edits;      /* By container, and by store: the edit that stores less there. */
    pl_map aliases;            /* By two containers and a stack: 2 if they are the same, or 1. */
    pl_map reached;            /* By statement: 2 if the run surely came to it, or 1. */
    pl_map graph_work;         /* By statement, and by a function's body: pl_graph_work. */
    pl_map seen_holding;       /* By the name of a variable: pl_seen_holding. */
    pl_map withheld;           /* By edit: the line that stands in its way, and why. */
    bool may_go_back;          /* A backward pass ran, or some line asks for one. */
    const pl_ast *needs_graph; /* A line of a layer or a hook that may fail without one. */
} pl_study;

/* ---- In study.c ---- */

/* Finds every pattern but growth, and prepares the analysis for its plan. */
void pl_study_tensors(pl_analysis *analysis);
/* Makes findings of the proposals that free enough, and frees the rest. */
void pl_conclude_study(pl_study *study);
/* Frees all but the proposals. */
void pl_study_free(pl_study *study);

/* A proposal becomes a finding if it turns out to free enough. */
pl_edit *pl_propose(pl_study *study, pl_action action, const pl_ast *first, const pl_ast *last,
                    bool after);
pl_insertion_point pl_insertion_at(pl_arena *arena, const pl_ast *first, const pl_ast *last,
                                   bool after);

/* ---- In host.c and host_columns.c ---- */

/* Finds the dead variables that hold the host's arrays and data frames. */
void pl_study_host(pl_analysis *analysis);
/* Adds the reference intervals of the pages in which Arrow and polars keep their columns. */
void pl_find_column_intervals(pl_study *study);

/* ---- In safety.c ---- */

/* A reason is a clause that follows the line of the node's statement: "which also reads x". */
void pl_doubt_line(pl_study *study, pl_edit *edit, const pl_ast *node, const char *reason);
/* The edit still gets its reference intervals, to learn what it would have saved. The node may be
 * NULL. */
void pl_withhold_for(pl_study *study, pl_edit *edit, const pl_ast *node, const char *reason);
static inline bool pl_is_withheld(const pl_study *study, const pl_edit *edit) {
    return pl_map_get(&study->withheld, (uintptr_t)edit);
}
/* Lists the withheld edits that would have saved much, and takes all of them out of the study. */
void pl_list_withheld(pl_study *study);
/* Doubts the early release of a pool's memory where the user's own code makes streams. */
void pl_doubt_streams(pl_study *study, pl_edit *edit);
/* `train.py:12` */
const char *pl_line_text(const pl_study *study, const pl_ast *node);

/* ---- In coverage.c ---- */

/* Whether the run shows that all of a node's statement ran. Most statements leave no event, so it
 * may follow from a neighbour that did. It never holds for `a if b else c`, of which a part runs.
 */
bool pl_surely_ran(pl_study *study, const pl_ast *node);
/* Whether an operator ran under any statement that lies in a node. */
bool pl_has_work(const pl_study *study, const pl_ast *node);
/* Whether a node is in a plain function that did no work, and that nothing names. */
bool pl_is_dead_code(const pl_study *study, const pl_ast *node);

/* ---- In graph_work.c ---- */

void pl_learn_graph_work(pl_study *study);
/* The pl_graph_work of a statement. */
unsigned pl_graph_work_of(const pl_study *study, const pl_ast *statement);
/* Whether a node is, or in a string names, one of the framework's attributes. */
bool pl_is_word(const pl_study *study, const pl_ast *node, pl_word word);
/* The same for any node of a statement's own code. */
bool pl_has_word(const pl_study *study, const pl_ast *statement, pl_word word);

/* ---- In taint/ ---- */

/* These doubt or withhold an edit for each line that could notice that graphs are missing: those
 * that a range of statements makes, or that of one expression's value. */
void pl_trace_unbuilt_graphs(pl_study *study, pl_edit *edit, pl_statement_range range);
void pl_trace_detached_value(pl_study *study, pl_edit *edit, const pl_ast *value);
/* Appends the FUNCTIONs and LAMBDAs that a range may call, in any way. */
void pl_find_functions_under(pl_study *study, pl_edit *edit, pl_statement_range range,
                             pl_asts *functions);
void pl_tracer_free(struct pl_tracer *tracer);

/* ---- In typical_holders.c ---- */

void pl_learn_typical_holders(pl_study *study);
void pl_holds_on(const pl_study *study, uint32_t object, pl_holds *holds);
void pl_forget_typical_holders(pl_study *study);

/* ---- The patterns, each in its file ---- */

/* In deletion.c. Proposes some code after a statement, and appends that to a list. */
pl_edit *pl_add_deletion(pl_study *study, pl_deletion **last, const pl_ast *statement,
                         const char *holder, const char *code);
/* Returns the first of a list, or NULL. */
const pl_deletion *pl_deletions_of(pl_study *study, const pl_variable *variable);

/* In dead_fields.c. Appends the deletions of attributes and entries that end one of an object's
 * holds. */
void pl_find_field_deletions(pl_study *study, const pl_holds *holds, const pl_hold *hold,
                             pl_deletions *found);

void pl_propose_no_graph(pl_study *study);        /* In unused_graph.c. */
void pl_propose_detaching(pl_study *study);       /* In retained_graph.c. */
void pl_propose_dropping_stores(pl_study *study); /* In growing_container.c. */
/* In old_gradients.c, which also adds the gradients' reference intervals. */
void pl_propose_clearing(pl_study *study);
/* In donation.c. It needs no reference intervals. */
void pl_propose_donation(pl_study *study);

/* ---- In aliases.c ---- */

uint64_t pl_container_key(pl_arena *arena, const pl_holder *holder);
/* The same, but `history["train"]` is another container than `history["val"]`. */
uint64_t pl_inner_container_key(pl_arena *arena, const pl_holder *holder);
/* The edit that stores less in a holder's container, or NULL. */
pl_edit *pl_storing_edit_of(const pl_study *study, const pl_holder *holder);
/* The same for one of an object's holds: through the container under any of its names, or through
 * what has been taken out of that. */
pl_edit *pl_storing_less(pl_study *study, uint32_t object, const pl_holds *holds,
                         const pl_hold *held);

/* ---- In gradient_readers.c ---- */

/* These doubt or withhold moving a call that releases gradients to before a statement, and
 * repeating it after one. */
void pl_judge_moved_clearing(pl_study *study, pl_edit *edit, const pl_ast *call,
                             const pl_ast *forward);
void pl_judge_repeated_clearing(pl_study *study, pl_edit *edit, const pl_ast *call,
                                const pl_ast *step);

/* ---- In references.c ---- */

/* Adds the reference intervals to the analysis, and gives each proposal an effect for each one that
 * it ends. */
void pl_find_reference_intervals(pl_study *study);
/* Returns, for each object, the position at which it is freed if every proposal that passes a test
 * is made. Without a test, all are. The caller frees the array. */
uint32_t *pl_earliest_ends(const pl_study *study,
                           bool (*is_made)(const pl_study *, const pl_edit *));

/* ---- In module_state.c ---- */

/* Whether a node, which may be NULL, is in the `forward` of a class of module, or of a base. */
bool pl_is_in_forward_of(const pl_project *project, const pl_ast *node, const char *type);

/* A statement of a module's `forward` that would not do the same if it ran a second time, or NULL.
 */
const pl_ast *pl_stateful_line(const pl_project *project, const char *type);
/* The same for any forward hook. */
const pl_ast *pl_stateful_hook(const pl_project *project);

#endif
