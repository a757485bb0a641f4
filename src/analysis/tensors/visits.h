/* The run as a sequence of visits to the user's statements, and from that the moments at which it
 * passed any point of a script. Most statements leave no event. So a point counts as passed where
 * every way from one visit to the next goes through it. */
#ifndef PL_ANALYSIS_TENSORS_VISITS_H
#define PL_ANALYSIS_TENSORS_VISITS_H

#include "model/tensors.h"
#include "source/script/script.h"

/* The lines of a stack, the outermost first. One that is not understood is NULL. */
typedef struct {
    const pl_code **codes;
    size_t count;
    pl_indexes visits;
} pl_path;

typedef struct {
    uint32_t start; /* Its first event. */
    uint32_t step;  /* How the run came to it. */
    pl_path *path;
} pl_visit;

typedef struct {
    const pl_path *from, *to;
    size_t kept;                 /* The outer frames that stay within one run of their statement. */
    bool from_leaves, to_leaves; /* The innermost line is a `with`, and it is ending. */
} pl_transition;

typedef struct {
    const pl_heap *heap;
    pl_scripts *scripts;
    PL_ARRAY(pl_visit) all; /* Of the main thread. Other threads' events fall within them. */
    PL_ARRAY(pl_transition) steps;
    PL_ARRAY(pl_path *) paths;
    pl_map path_by_stack, step_by_key;
    pl_map working; /* The lines under which some operator ran. */
} pl_visits;

void pl_visits_build(pl_visits *visits, const pl_heap *heap, pl_scripts *scripts);
void pl_visits_free(pl_visits *visits);

pl_path *pl_path_of(pl_visits *visits, const pl_stack *stack);

static inline const pl_code *pl_innermost(const pl_path *path) {
    return path->count ? path->codes[path->count - 1] : NULL;
}

static inline bool pl_code_works(const pl_visits *visits, const pl_code *code) {
    return pl_map_get(&visits->working, (uintptr_t)code);
}

/* The visit that an event falls within. There is always one. */
uint32_t pl_visit_of(const pl_visits *visits, uint32_t event);

/* The position at which a visit starts, or that after the last event for one past the end. */
static inline uint32_t pl_visit_start(const pl_visits *visits, size_t visit) {
    return visit < visits->all.count ? visits->all.items[visit].start
                                     : (uint32_t)visits->heap->events.count;
}

/* Appends, in order, the positions at which one side of a statement was surely passed. */
void pl_find_executions(const pl_visits *visits, const pl_code *statement, pl_side side,
                        pl_indexes *positions);

/* The last of some passes that lies after an event and at or before a position, or PL_NONE. */
uint32_t pl_last_execution(const pl_indexes *positions, uint32_t after, uint32_t until);

#endif
