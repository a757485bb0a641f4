/* A change to the user's source, as data. The words of advice and the patch are both made from it.
 */
#ifndef PL_ANALYSIS_EDITS_CHANGE_H
#define PL_ANALYSIS_EDITS_CHANGE_H

#include "analysis/contexts/insertions.h"
#include "source/tree.h"

typedef enum {
    PL_ADVISE, /* No particular change is sure to help, so the pattern gives words only. */

    /* These change how a device's objects are made, filled and released. */
    PL_RELEASE,
    PL_MAKE,
    PL_REMOVE,
    PL_WAIT, /* For objects that were released while commands were pending. */
    PL_REUSE,
    PL_OFFLOAD,
    PL_DROP_WRITE,
    PL_TRIM_WRITE,
    PL_SHRINK,

    /* These change what holds tensors. */
    PL_DELETE,
    PL_NO_GRAPH,
    PL_DETACH,
    PL_MOVE_CALL, /* The call that releases gradients. */
    PL_REPEAT_CALL,
    PL_DROP_STORE,
    PL_DONATE,
    PL_ACTIONS,
} pl_action;

/* How the plan treats an action. */
typedef enum {
    PL_NOT_PLANNED, /* It does not change how much memory is held. */
    PL_PLANNED,
    PL_PLANNED_LAST,    /* Only where the others cannot save as much. */
    PL_BESIDE_THE_PLAN, /* It costs time. */
} pl_planning;

typedef struct {
    const char *name; /* In JSON. NULL for PL_ADVISE. */
    const char *side; /* Of its statement, where the new code goes. NULL if that is changed. */
    pl_planning planning;
    int preference; /* Where two edits save the same, the plan keeps the higher. */
} pl_action_traits;

const pl_action_traits *pl_traits_of(pl_action action);

typedef enum {
    PL_SIMPLE_STATEMENT,
    PL_LOOP_STATEMENT,
    PL_BLOCK_STATEMENT,
} pl_statement_shape;

typedef struct {
    pl_action action;
    pl_insertion_point insertion; /* For a change that adds no line, the statement to change. */
    pl_statements moves;          /* Statements that move to the insertion point, or are removed. */

    /* For changes to a device's objects. The queues to wait for are among the edit's effects. */
    bool must_wait;  /* The wait is needed for correctness, not only to save memory. */
    bool wait_moves; /* The wait is part of a statement that moves: a blocking upload. */
    bool keep_wait;  /* A statement that moves or goes has been keeping other commands in order. */
    bool moves_upload; /* One of the statements that move reads the host's memory. */
    bool is_renamed;   /* The object's name may mean another object at the insertion point. */

    /* For changes to holders. Any may be NULL. */
    const char *holder;          /* The variable or container, as in `self.history`. */
    const char *code, *replaces; /* What is to be written, and in place of what. */
    const pl_ast *first, *last;  /* The statements of the insertion point. */
    const pl_ast *moved;         /* The statement of PL_MOVE_CALL and PL_REPEAT_CALL. */
    const pl_ast *value;         /* The expression to change, if that is known. */

    /* Only the member of the action is valid. */
    union {
        const pl_group *donor; /* PL_REUSE */
        uint64_t kept_bytes;   /* PL_SHRINK: the size that is enough for each object. */
        struct {
            pl_insertion_point resume; /* Where the object comes back. */
            uint64_t transfer_bytes;   /* Over the whole run. */
        } offload;
        pl_statement_shape deletes_after; /* PL_DELETE */
        struct {
            const char *context;    /* `torch.no_grad()`, in the names that the file has. */
            const char *usual;      /* Its usual spelling if the file lacks that import, or NULL. */
            const char *first_call; /* It keeps some layers computing as they did, or is NULL. */
        } no_graph;
        struct {
            const char *container, *method; /* `losses` and `.item()` */
            bool keeps_graph;               /* Otherwise only the stored tensors pile up. */
            bool needs_no_brackets;         /* The method can follow the stored expression. */
            bool may_be_number;             /* What is stored is not always a tensor. */
        } detach;
        struct {
            uint32_t reader_line; /* The line that needs something of what is stored, or 0. */
            bool is_counted;      /* Some line needs the container's length. */
        } drop_store;
        struct {
            const char *function; /* NULL if it has no name. */
            uint32_t added, all;  /* A bit for each positional argument. Some may be donated now. */
        } donate;
    };
} pl_source_change;

/* "0, 2" for the bits 0 and 2. */
const char *pl_argument_numbers(pl_arena *arena, uint32_t bits);

#endif
