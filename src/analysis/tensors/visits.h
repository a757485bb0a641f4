/* The run as a sequence of visits to the user's statements, and from that the moments at which it
 * passed any point of the control-flow graph. Most statements leave no event. So a point counts as
 * passed where every path from one visit to the next goes through it. */
#ifndef PL_ANALYSIS_TENSORS_VISITS_H
#define PL_ANALYSIS_TENSORS_VISITS_H

#include "analysis/holders/places.h"
#include "model/tensors.h"

/* The statements of a stack, the outermost first. One that is not understood is NULL. */
typedef struct {
    const pl_ast **statements;
    size_t count;
    pl_indexes visits;
} pl_path;

typedef struct {
    uint32_t start;      /* Its first event. */
    uint32_t transition; /* How the run came to it. */
    pl_path *path;
} pl_visit;

typedef struct {
    const pl_path *from, *to;
    size_t kept;                 /* The outer frames that stay within one run of their statement. */
    bool from_leaves, to_leaves; /* The innermost line is a `with`, and it is ending. */
} pl_transition;

/* Where a lambda was called from when an operator ran under it. */
typedef enum {
    PL_UNDER_OWN_STATEMENT = 1, /* As in `x = residual(x, lambda y: attend(y, mask))`. */
    PL_UNDER_OTHER_STATEMENT = 2,
} pl_lambda_work;

typedef struct {
    const pl_heap *heap;
    pl_project *project;
    PL_ARRAY(pl_visit) all; /* Of the main thread. Other threads' events fall within them. */
    PL_ARRAY(pl_transition) transitions;
    PL_ARRAY(pl_path *) paths;
    pl_map path_by_stack, transition_by_key;
    pl_map working; /* The statements under which some operator ran. */
    pl_map lambdas; /* By statement: the pl_lambda_work of its lambdas. */
} pl_visits;

void pl_visits_build(pl_visits *visits, const pl_heap *heap, pl_project *project);
void pl_visits_free(pl_visits *visits);

pl_path *pl_path_of(pl_visits *visits, const pl_stack *stack);

static inline const pl_ast *pl_innermost(const pl_path *path) {
    return path->count ? path->statements[path->count - 1] : NULL;
}

/* Statements of one block, from the first to the last. */
typedef struct {
    const pl_ast *first, *last;
} pl_statement_range;

/* Whether a node lies in a range, and not in a function that the range defines. */
static inline bool pl_range_runs(pl_statement_range range, const pl_ast *node) {
    return node && range.first && node->tree == range.first->tree && range.first <= node &&
           node < range.last->limit && pl_function_of(node) == pl_function_of(range.first);
}

/* Whether one of the frames runs a statement of the range. */
bool pl_path_enters(const pl_path *path, pl_statement_range range);

/* The depth of the outermost frame, from `first` on, that runs a function or a file. It is the
 * path's count if there is none. */
size_t pl_frame_in(const pl_path *path, size_t first, const pl_ast *scope);

/* Whether an operator ran under the line of a node's statement. It is never known of the body in
 * `if done: save()`. */
static inline bool pl_did_work(const pl_visits *visits, const pl_ast *node) {
    return pl_map_get(&visits->working, (uintptr_t)pl_first_on_line(pl_statement_of(node)));
}

/* The visit that an event falls within. There is always one. */
uint32_t pl_visit_of(const pl_visits *visits, uint32_t event);

/* The position at which a visit starts, or that after the last event for one past the end. */
static inline uint32_t pl_visit_start(const pl_visits *visits, size_t visit) {
    return visit < visits->all.count ? visits->all.items[visit].start
                                     : (uint32_t)visits->heap->events.count;
}

/* Appends, in order, the positions at which one side of a statement was surely passed. */
void pl_find_executions(const pl_visits *visits, const pl_ast *statement, pl_cfg_side side,
                        pl_indexes *positions);

/* The last of some executions that lies after an event and at or before a position, or PL_NONE. */
uint32_t pl_last_execution(const pl_indexes *positions, uint32_t after, uint32_t until);

#endif
