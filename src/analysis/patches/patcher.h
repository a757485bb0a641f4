/* What the files that write patches share. A function that returns false has said why. */
#ifndef PL_ANALYSIS_PATCHES_PATCHER_H
#define PL_ANALYSIS_PATCHES_PATCHER_H

#include "analysis/patches/patches.h"
#include "frameworks/device_calls.h"
#include "source/dataflow/dataflow.h"
#include "source/semantics/values.h"

typedef struct {
    const pl_context_tree *contexts;
    const pl_heap *heap;
    pl_project *project;
    pl_arena *arena;
    const pl_edit *edit;
    const pl_source_change *change;
    bool waits;
    const pl_patch *earlier;
    pl_edit_patch *result;
    pl_patch *patch; /* The result's steps. */
    pl_error *why;
} pl_patcher;

/* Where new code goes. */
typedef struct {
    const pl_ast *statement;
    pl_placement placement;
} pl_anchor;

#define PL_CODE_FOR(patcher, ...) pl_intern_format((patcher)->arena, __VA_ARGS__)

/* ---- One function for each action ---- */

bool pl_patch_holders(const pl_patcher *patcher); /* All of them but donation. */
bool pl_patch_donation(const pl_patcher *patcher);
bool pl_patch_release(const pl_patcher *patcher);
bool pl_patch_make(const pl_patcher *patcher);
bool pl_patch_removal(const pl_patcher *patcher);
bool pl_patch_wait(const pl_patcher *patcher);
bool pl_patch_reuse(const pl_patcher *patcher);
bool pl_patch_offload(const pl_patcher *patcher);
bool pl_patch_dropped_write(const pl_patcher *patcher);

/* ---- Statements and names, in names.c ---- */

bool pl_anchor_at(const pl_patcher *patcher, pl_insertion_point insertion, pl_anchor *anchor);

/* The one statement of a node that mentions an expression, or else its only one, or else NULL. */
const pl_ast *pl_statement_about(const pl_node *node, const pl_ast *expression);
/* The first expression below a node that is spelled like another, or NULL. */
const pl_ast *pl_find_same(const pl_ast *within, const pl_ast *expression);

/* Whether each name in some code is declared at an anchor, and is the same variable there. Those
 * that the code itself declares are not counted. */
bool pl_means_the_same_at(const pl_patcher *patcher, const pl_ast *code, pl_anchor anchor);
/* Whether the variables in some code get one value and keep it. `but` and its like are skipped. */
bool pl_keeps_its_value(const pl_patcher *patcher, const pl_ast *code, const pl_ast *but);

/* The DECLARATOR or PARAMETER of the variable or member that a C expression names, or NULL. */
const pl_ast *pl_declarator_of(const pl_patcher *patcher, const pl_ast *expression);
/* Its TYPE. */
const pl_ast *pl_declared_type(const pl_ast *declarator);
/* "std::vector" for `const std::vector<cl_mem>`. For such a template, `of_item` gives "cl_mem". */
const char *pl_type_name(const pl_ast *type, bool of_item);
/* Whether the variable itself cannot be given another value, as `T *const p` cannot. */
bool pl_is_const(const pl_patcher *patcher, const pl_ast *expression);
/* The kind of buffer or queue that it is declared as, or NULL. */
const pl_device_calls *pl_kind_by_declaration(const pl_patcher *patcher, const pl_ast *expression,
                                              bool is_queue);

/* The expression that a target is given: the `f()` of `a = f()` and of `T a = f();`, or NULL. */
const pl_ast *pl_value_given(const pl_ast *target);

/* A node's source, with its later lines indented as if its statement stood at the margin. */
const char *pl_code_of(const pl_ast *node);
/* Code with an expression in the place of each `@`. */
const char *pl_fill_in(pl_arena *arena, const char *code, const pl_ast *expression);

/* ---- Buffers, in buffers.c ---- */

/* The source's view of a group's objects. */
typedef struct {
    const pl_group *group;
    const pl_ast *statement; /* That which makes them, or NULL if its line has several. */
    const pl_ast *name;      /* The target that gets them. It is a TUPLE in `a, b = f()`. */
    const pl_ast *maker;     /* The call of the API, which may lie in a helper, or NULL. */
    /* The API's kind of object, if that is what the name holds. It is NULL where a helper wraps the
     * object in something of the program's own. */
    const pl_device_calls *kind;
} pl_buffer_source;

bool pl_find_buffer(const pl_patcher *patcher, const pl_group *group, pl_buffer_source *buffer);
void pl_claim(const pl_patcher *patcher, const pl_group *group, pl_action action);

/* ---- In release.c ---- */

/* Releases some objects of a buffer at an anchor, and no longer where they were released. */
bool pl_release_at(const pl_patcher *patcher, const pl_buffer_source *buffer,
                   const pl_indexes *objects, pl_anchor anchor);
bool pl_remove_old_releases(const pl_patcher *patcher, const pl_buffer_source *buffer,
                            const pl_indexes *objects);

/* ---- In wait.c ---- */

bool pl_wait_at(const pl_patcher *patcher, const pl_indexes *queues, pl_anchor anchor);
/* What OpenCL's functions are given for a queue at an anchor, or NULL. */
const char *pl_queue_handle(const pl_patcher *patcher, uint32_t queue, pl_anchor anchor);
/* Where a statement that goes has kept other commands in order, puts a wait in its place. */
bool pl_keep_wait_of(const pl_patcher *patcher, const pl_node *node, const pl_ast *statement);

/* ---- In make.c ---- */

/* The statement after an allocation that only checks its status, as `CHECK(err);` does, or NULL. */
const pl_ast *pl_status_check_after(const pl_patcher *patcher, const pl_ast *statement);

#endif
