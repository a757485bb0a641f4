/* An edit: a change to the user's source, what it would do to the objects of the run, and the
 * doubts about it. An edit acts every time that its line runs, in whichever call of its function.
 */
#ifndef PL_ANALYSIS_EDITS_EDIT_H
#define PL_ANALYSIS_EDITS_EDIT_H

#include "analysis/edits/change.h"
#include "analysis/simulator/effects.h"

/* A function that is called from two places makes two groups at one line. A binding is one of
 * those groups, and the range of the edit's executions that come in its calling context. */
typedef struct {
    const pl_group *group;
    uint32_t first_execution, execution_count;
} pl_binding;

/* What the run showed that an edit depends on. The safety review turns these into doubts, unless
 * the source shows that they always hold. */
typedef struct {
    const pl_node *loop;      /* A loop around the insertion point, in which it ran only once. */
    const pl_node *overwrite; /* For a dead write: the one leaf that overwrites it, or NULL. */
    bool one_context;         /* The statement is also reached in other ways, which must stay. */
    bool rests_on_input;      /* It holds because of what kernels were seen not to do. */
} pl_premises;

/* Something that could make an edit wrong, although it holds for what ran. */
typedef struct {
    const char *file; /* Interned. NULL where the doubt has no line, such as another input. */
    uint32_t line;
    /* Interned. With a line, a clause that follows "Check FILE:LINE, ", such as "which also uses
     * x". Without one, a whole sentence. */
    const char *reason;
} pl_doubt;

typedef struct {
    pl_source_change change;
    pl_effects effects;

    const pl_group *group;         /* By which the user knows its objects. */
    PL_ARRAY(pl_binding) bindings; /* That group in each calling context. */
    pl_indexes objects;            /* Those that it is about. */

    const char *why_estimated; /* A sentence, if its effects are only an estimate. Or NULL. */
    pl_premises premises;
    PL_ARRAY(pl_doubt) doubts;
} pl_edit;

typedef PL_ARRAY(pl_edit *) pl_edits;

pl_edit *pl_edit_new(pl_action action, const pl_group *group, pl_insertion_point insertion);
void pl_edit_free(pl_edit *edit);

static inline const pl_action_traits *pl_edit_traits(const pl_edit *edit) {
    return pl_traits_of(edit->change.action);
}

static inline bool pl_acts_on_holders(const pl_edit *edit) {
    return edit->change.action >= PL_DELETE;
}

/* Whether it moves or removes only some of a statement, such as `a = make(), b = make();`. */
static inline bool pl_changes_shared_line(const pl_edit *edit) {
    pl_action action = edit->change.action;
    return (action == PL_MAKE || action == PL_REMOVE || action == PL_REUSE) &&
           edit->group->named->in_parts;
}

/* Only a safe edit can be in the plan. Any other is one to `check`, and is shown beside it. */
static inline bool pl_edit_is_safe(const pl_edit *edit) {
    return !edit->doubts.count;
}

/* A doubt that the edit already has is not added again. */
void pl_edit_doubt(pl_edit *edit, const char *file, uint32_t line, const char *reason);

/* Makes the edit be about an object. Repeating the latest one changes nothing. */
void pl_edit_add_object(pl_edit *edit, uint32_t object);

/* Adds an effect, and its object. */
void pl_edit_add_effect(pl_edit *edit, pl_object_effect effect);

/* Finds the executions of an insertion point in all of its contexts, and the group that the edit
 * means in each. With `one_each`, gives up early where there are more executions than objects. */
bool pl_edit_bind(const pl_context_tree *contexts, pl_edit *edit, pl_insertion_point insertion,
                  bool one_each);

/* The first of a binding's executions that comes after an event, or PL_NONE. */
uint32_t pl_next_execution(const pl_edit *edit, const pl_binding *binding, uint32_t event);

/* The position of one of the edit's executions. PL_NONE gives PL_NONE. */
static inline uint32_t pl_execution_position(const pl_edit *edit, uint32_t execution) {
    return execution == PL_NONE ? PL_NONE : edit->effects.executions.items[execution].position;
}

/* Whether the edit has an effect of some kind at each of its executions. */
bool pl_edit_always_acts(const pl_edit *edit, pl_effect_kind kind);

/* Adds the queues on which an object's commands are pending at a position. */
void pl_edit_add_pending(const pl_heap *heap, pl_edit *edit, const pl_object *object,
                         uint32_t position);

/* Whether a wait may be added at all, and for so many queues. */
bool pl_edit_can_wait(const pl_heap *heap, const pl_edit *edit);

/* Whether a statement waits for commands that other statements enqueued. */
bool pl_waits_for_others(const pl_context_tree *contexts, const pl_node *statement);

#endif
