/* An edit to the user's source, and what it would do to each object of the run.
 * An edit acts every time that its line runs, in whichever call of its function. */
#ifndef PL_ANALYSIS_EDITS_EDIT_H
#define PL_ANALYSIS_EDITS_EDIT_H

#include "analysis/contexts/insertions.h"

typedef enum {
    PL_ADVISE, /* Words only: there is no line that is sure to mend it. */
    PL_RELEASE,
    PL_MAKE,
    PL_REMOVE,
    PL_WAIT, /* For objects that were released while commands were pending. */
    PL_REUSE,
    PL_OFFLOAD,
    PL_DROP_WRITE,
    PL_TRIM_WRITE,
    PL_SHRINK,
    /* The rest act on holders. */
    PL_DELETE,
    PL_NO_GRAPH,
    PL_DETACH,
    PL_MOVE_CALL, /* The call that releases gradients. */
    PL_REPEAT_CALL,
    PL_DROP_STORE,
    PL_DONATE,
} pl_action;

typedef struct {
    uint32_t object;
    /* The pass at which the edit acts on it; for PL_REUSE, the donor. For PL_OFFLOAD, changes come
     * in pairs, leaving and returning, and PL_NONE is never returning. For an edit that acts on
     * holders, the position at which the object goes if every edit is made. */
    uint32_t other;
} pl_change;

/* One of the groups that an edit acts on, and which of its passes are in that group's context. */
typedef struct {
    const pl_group *group;
    uint32_t first_execution, execution_count;
} pl_binding;

/* Something that could make an edit wrong, although it holds for what ran. */
typedef struct {
    const char *file; /* Interned. NULL where the doubt has no line, such as another input. */
    uint32_t line;
    /* Interned. With a line, a clause that follows "Check FILE:LINE, ", such as "which also uses
     * x". Without one, a whole sentence. */
    const char *reason;
} pl_doubt;

typedef struct {
    pl_action action;
    uint32_t index; /* Among the edits of its analysis. */
    const pl_group *group;
    pl_insertion_point insertion; /* For an edit that adds no line, the statement to change. */
    pl_insertion_point resume;    /* Where an offloaded object comes back. */
    PL_ARRAY(pl_binding) bindings;
    pl_executions executions;
    PL_ARRAY(pl_change) changes;
    /* For PL_MAKE in Python: objects that the moved statement releases, by rebinding a name. */
    PL_ARRAY(pl_change) delays;
    uint32_t *ticks; /* For each pass. The replay fills them in. */

    pl_indexes queues; /* To wait for at the insertion point. */
    bool must_wait;    /* The wait is needed for correctness, not only to save memory. */
    bool wait_moves;   /* The wait is part of a statement that moves: a blocking upload. */
    bool keep_wait;    /* A statement that goes has been keeping other commands in order. */
    bool moves_upload;
    bool rests_on_input; /* It is safe because of what kernels were seen not to do. */
    pl_statements moves; /* Statements that move or go with the allocation. */

    double gain;       /* Bytes times the work that they no longer sit through. */
    bool makes_room;   /* A release that comes before some allocation which the old one does not. */
    bool only_lingers; /* All of that comes from waiting. */
    const pl_node *loop; /* A loop around the insertion point, in which it ran only once. */
    bool one_context;    /* The statement is also reached in other ways, which must stay. */
    bool is_renamed;     /* Its name may mean another object at the insertion point. */
    PL_ARRAY(pl_doubt) doubts;
    const pl_group *donor;
    const pl_node *overwrite;  /* For a dead write: the one leaf that overwrites it, or NULL. */
    uint64_t bytes_per_second; /* Of growth. */
    uint64_t compile_ns;
    uint64_t kept_bytes;     /* For PL_SHRINK: the size that is enough for each. */
    uint64_t wasted_bytes;   /* Written in vain, over the whole run. */
    uint64_t transfer_bytes; /* That offloading would move, over the whole run. */

    /* An edit that knows a holder has its words from the start. Any may be NULL. */
    const char *summary, *caution, *held_by;
    const char *code, *replaces; /* What is to be written, and in place of what. */
} pl_edit;

static inline bool pl_acts_on_holders(const pl_edit *edit) {
    return edit->action >= PL_DELETE;
}

/* Whether it moves or removes one part of a statement, such as `a = make(), b = make();`. */
static inline bool pl_changes_shared_line(const pl_edit *edit) {
    return (edit->action == PL_MAKE || edit->action == PL_REMOVE || edit->action == PL_REUSE) &&
           edit->group->named->in_parts;
}

pl_edit *pl_edit_new(pl_action action, const pl_group *group, pl_insertion_point insertion);
void pl_edit_free(pl_edit *edit);

/* Only a safe edit can be in the plan. Any other is one to `check`, and is shown beside it. */
static inline bool pl_edit_is_safe(const pl_edit *edit) {
    return !edit->doubts.count;
}

/* A doubt that the edit already has is not added again. */
void pl_edit_doubt(pl_edit *edit, const char *file, uint32_t line, const char *reason);

/* Finds the passes of an insertion point in all of its contexts, and the group that the edit means
 * in each. With `one_each`, gives up early where there are more passes than objects. */
bool pl_edit_bind(const pl_context_tree *contexts, pl_edit *edit, pl_insertion_point insertion,
                  bool one_each);

/* The first of a binding's passes that comes after an event, or PL_NONE. */
uint32_t pl_next_execution(const pl_edit *edit, const pl_binding *binding, uint32_t event);

/* Whether the edit finds an object to act on at every pass. */
bool pl_edit_always_acts(const pl_edit *edit);

/* Adds the queues on which an object's commands are pending at a position. */
void pl_edit_add_pending(const pl_heap *heap, pl_edit *edit, const pl_object *object,
                         uint32_t position);

/* Whether a wait may be added at all, and for so many queues. */
bool pl_edit_can_wait(const pl_heap *heap, const pl_edit *edit);

/* Whether a statement waits for commands that other statements enqueued. */
bool pl_waits_for_others(const pl_context_tree *contexts, const pl_node *statement);

#endif
