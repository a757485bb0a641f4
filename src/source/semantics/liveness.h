/* What statements do with a variable, and where it is dead. Python's bytecode would say the same,
 * but differs in every version and does not say where a line can be added. Where the source cannot
 * be sure, the variable is taken to be read. */
#ifndef PL_SOURCE_SEMANTICS_LIVENESS_H
#define PL_SOURCE_SEMANTICS_LIVENESS_H

#include "source/semantics/cfg.h"

/* ---- In liveness.c ---- */

typedef enum {
    PL_VAR_READ = 1,
    PL_VAR_SURELY_READ = 2, /* The statement would fail if the variable were unbound. */
    /* Along its PL_EDGE_NORMAL edges, the old value is gone. `x += 1` may keep the same object, and
     * `(x := 1)` may be skipped, so neither counts. */
    PL_VAR_REPLACED = 4,
    PL_VAR_STORED = 8,   /* In any way, those two included. */
    PL_VAR_UNBOUND = 16, /* By `del`, or at the end of `except ... as name`. */
} pl_var_use;

/* The pl_var_use of one NAME, and of all of a variable's NAMEs in a statement's own code. */
unsigned pl_use_by(const pl_ast *name);
unsigned pl_uses_in(const pl_project *project, const pl_ast *statement, const pl_var *var);

/* Appends each statement after which `del` can be added. There the variable is bound, and no path
 * reads it before it is bound again. Any number of them can be added together. Hidden readers are
 * not considered, and nor are the statements in `ignored`, which may be NULL. */
void pl_find_last_uses(const pl_project *project, const pl_var *var, const pl_asts *ignored,
                       pl_asts *statements);
/* The same for `x = None`, which can also go where x may be unbound, or is deleted later. */
void pl_find_last_reads(const pl_project *project, const pl_var *var, pl_asts *statements);

/* Whether anything may read a variable's value after a statement has read it once. In `y = f(x)`
 * followed by `g(x)`, x is live. After `x = f(x)` its old value is not, unless a handler reads
 * x. */
bool pl_is_live_after(const pl_project *project, const pl_var *var, const pl_ast *statement);

/* ---- In hidden_readers.c ---- */

/* A node that may read a variable where the control-flow graph does not show it, or NULL: a mention
 * in a closure, a `locals()` that can run once it is bound, or for a global a mention in another
 * file. A variable with such a reader is never dead. */
const pl_ast *pl_find_hidden_reader(const pl_project *project, const pl_var *var);
/* The same, but only among those that read variables without naming them. */
const pl_ast *pl_find_reflective_reader(const pl_project *project, const pl_var *var);

/* A call that can follow a statement, of a name that an `exec` in the same file may have defined,
 * or NULL. What it calls is in no source, and could read any global. */
const pl_ast *pl_find_call_of_unseen_code(const pl_project *project, const pl_ast *statement);

/* How a node gets at variables without naming them, as `globals()` and `eval(text)` do. */
typedef struct {
    bool sees_locals, sees_globals; /* Those of its own function, and of its own file. */
    bool runs_code;
    bool lasts; /* What it gives can read them later too, as after `hooks.append(globals())`. */
} pl_reflection;

pl_reflection pl_reflection_of(const pl_project *project, const pl_ast *node);

#endif
