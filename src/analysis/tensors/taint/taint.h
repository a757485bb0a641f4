/* A taint analysis: where can a tensor get to, once an edit has taken its graph away?
 *
 *     extra = aux(x).mean()       # To be wrapped in no_grad, so `extra` is tainted.
 *     if step >= 4:
 *         loss = loss + extra     # This line did not run. It taints `loss`.
 *     loss.backward()             # So the edit would stop `aux` from learning.
 *
 * A function's variables are followed along its control-flow graph, so binding a name again clears
 * it. Attributes, and what is shared between functions, are tainted by name and for the whole run.
 * A call is matched with every function that its name may stand for, and with any that was passed
 * there as a value.
 *
 * Reading a statement looks facts up and adds others. A statement is read again whenever a fact
 * that it has looked up grows. facts.c has the facts and that work list, and the other files read a
 * statement. The rest of the analysis uses only what study.h declares. */
#ifndef PL_ANALYSIS_TENSORS_TAINT_TAINT_H
#define PL_ANALYSIS_TENSORS_TAINT_TAINT_H

#include "analysis/tensors/study.h"

/* How sure it is that a value has a graph. Each includes the bits of those before it. */
enum {
    PL_MAYBE_GRAPH = 1,
    PL_LIKELY_GRAPH = 3,
};

/* The user's functions share this many bits of a taint's `callbacks`. The last bit is a library's
 * function that runs a backward pass, as after `step = accelerator.backward if training else log`.
 */
enum {
    PL_CALLBACK_BITS = 63
};
#define PL_BACKWARD_CALLBACK ((uint64_t)1 << PL_CALLBACK_BITS)

typedef struct {
    /* A helper that training and evaluation both call must not pass one's taint to the other. So
     * what a function has only because of its caller is kept apart, and goes back only to a caller
     * that gave it some. */
    uint8_t own, from_caller;
    uint64_t callbacks;  /* The functions that the value may be: a bit for each, with wraparound. */
    const pl_ast *unrun; /* The first statement on its way that was not seen to run, or NULL. */
} pl_taint;

static inline uint8_t pl_graph_of(pl_taint taint) {
    return taint.own | taint.from_caller;
}

static inline bool pl_is_tainted(pl_taint taint) {
    return pl_graph_of(taint) || taint.callbacks;
}

static inline pl_taint pl_taint_union(pl_taint left, pl_taint right) {
    return (pl_taint){left.own | right.own, left.from_caller | right.from_caller,
                      left.callbacks | right.callbacks, left.unrun ? left.unrun : right.unrun};
}

/* Its graph, with no more than some certainty. */
static inline pl_taint pl_graph_part(pl_taint taint, uint8_t certainty) {
    return (pl_taint){taint.own & certainty, taint.from_caller & certainty, 0,
                      certainty ? taint.unrun : NULL};
}

/* What does not depend on the caller. */
static inline pl_taint pl_own_part(pl_taint taint) {
    return (pl_taint){.own = taint.own, .unrun = taint.own ? taint.unrun : NULL};
}

/* What a fact is about: a variable, an attribute, or with no name a function. Globals have no
 * owner, so that every file finds the same one. All zeros is the whole program. */
typedef struct {
    const char *name;
    const pl_ast *owner;
    bool is_attribute;
} pl_location;

typedef enum {
    /* Of a variable or an attribute. */
    PL_FACT_REACHING, /* A variable as a statement starts, which is then the location's owner. */
    PL_FACT_EVER,     /* A variable at some statement, which is what other functions see. */
    PL_FACT_ALWAYS,   /* At every statement. */
    PL_FACT_MUTATED,  /* What was put into its object, and so into that one's other names. */
    /* Of the whole program. */
    PL_FACT_RAISED,
    PL_FACT_MODEL_INPUT, /* What any `forward` or hook may get. */
    /* Of a function, or for the whole program of any `forward`. */
    PL_FACT_ENTERED, /* It may run without graphs. */
    PL_FACT_RETURNED,
    PL_FACT_FILLED,         /* What callers put into its result. */
    PL_FACT_RETURNED_WHOLE, /* By a `return` of anything but a tuple. */
    PL_FACT_RETURNED_ITEM,  /* The first of a tuple. The next items have the next numbers. */
} pl_fact;

typedef struct pl_tracer {
    pl_study *study;
    pl_asts callbacks; /* The FUNCTIONs and LAMBDAs that are used as values. */
    pl_map callback_numbers, working_files;
    pl_map fact_numbers;
    PL_ARRAY(pl_taint) facts, without_edit;
    pl_map readers, is_reader; /* By location, and by that and a statement. */
    pl_asts queue;
    pl_map queued;
    size_t work;       /* So far for this edit, which is bounded. */
    bool is_too_large; /* Even without an edit, it had to give up. */

    pl_edit *edit;              /* NULL while nothing is to be reported. */
    pl_statement_range wrapped; /* The statements that are to run without graphs, if any. */
    const pl_ast *detached;     /* Or the expression that is to be detached. */
    pl_asts entered;            /* The functions that those statements may call. */
} pl_tracer;

/* The reading of one statement. */
typedef struct {
    pl_tracer *tracer;
    const pl_project *project;
    const pl_ast *statement;
    bool ran;
    /* Where it runs without graphs, the taint of whatever it makes. Otherwise all zeros. */
    pl_taint made;
    uint8_t operand_graph; /* How sure it is that any variable that it reads has a graph. */
    uint8_t result_graph;  /* The same for what a library's call returns. */
} pl_reading;

/* ---- In facts.c ---- */

pl_taint pl_taint_at(const pl_reading *reading, pl_fact kind, pl_location at);
/* Returns whether that was news. */
bool pl_add_taint(pl_tracer *tracer, pl_fact kind, pl_location at, pl_taint taint);
/* Taints a variable from a point on, until it is bound again. NULL is what `locals()` sees. */
void pl_spread_taint(pl_tracer *tracer, const pl_cfg_point *from, const pl_var *var,
                     pl_taint taint);
void pl_enter_function(pl_tracer *tracer, const pl_ast *function);
/* Whether a call of any model may run a function. */
bool pl_is_model_code(const pl_tracer *tracer, const pl_ast *function);
/* A function as a value. */
pl_taint pl_callback_taint(const pl_reading *reading, const pl_ast *function);
/* Appends the functions that a NAME or a MEMBER may stand for. */
void pl_find_callees(const pl_reading *reading, const pl_ast *mention, pl_asts *functions);
/* These report a use of a value that would notice the edit. */
void pl_reaches_backward(const pl_reading *reading, pl_taint taint, const char *reason);
void pl_is_observed(const pl_reading *reading, pl_taint taint, const char *reason);

static inline pl_location pl_function_location(const pl_ast *function) {
    return (pl_location){.owner = function};
}

/* ---- In locations.c ---- */

/* That of a NAME or a MEMBER, or of the attribute that a STRING names. */
pl_location pl_location_of(const pl_reading *reading, const pl_ast *node);
/* It has the taints of all attributes, as `vars(x)` does. */
pl_location pl_any_attribute(const pl_reading *reading);
pl_taint pl_variable_taint(const pl_reading *reading, const pl_ast *name);
/* What a call such as `locals()` or `eval(text)` can see. */
pl_taint pl_taint_of_all_variables(const pl_reading *reading, const pl_ast *call);

/* A value that passes through a statement that did not run remembers that statement. */
pl_taint pl_passed_through(const pl_reading *reading, pl_taint taint);
/* Gives a NAME, a MEMBER or the attribute of a STRING a new value. */
void pl_taint_bind(const pl_reading *reading, const pl_ast *target, pl_taint taint);
/* Puts a value into the object that an expression is, or is an item of. */
void pl_taint_mutate(const pl_reading *reading, const pl_ast *expression, pl_taint taint);
/* Says that this was put into the objects that an expression gives, under some other name. */
void pl_share_mutation(const pl_reading *reading, const pl_ast *expression, pl_taint taint);
/* Makes the targets of an assignment or a loop other names of the objects in its value. */
void pl_link_aliases(const pl_reading *reading, const pl_ast *binder);

/* ---- In statements.c ---- */

void pl_read_statement(pl_tracer *tracer, const pl_ast *statement);
/* Reads a FOR, a GENERATOR, an ALIAS or an ASSIGN, and returns the taint of its value. */
pl_taint pl_read_binding(const pl_reading *reading, const pl_ast *binder);
void pl_read_defaults(const pl_reading *reading, const pl_ast *function);
/* Reads a RETURN, a YIELD or a LAMBDA, and returns the taint of its value. */
pl_taint pl_read_result(const pl_reading *reading, const pl_ast *node);

/* ---- In expressions.c ---- */

pl_taint pl_taint_of(const pl_reading *reading, const pl_ast *expression);
/* Whether a NAME or a MEMBER stands for a library's function that runs a backward pass. */
bool pl_is_backward_function(const pl_reading *reading, const pl_ast *node);
/* Whether a MEMBER is one such as `detach` or `shape`. */
bool pl_drops_graph(const pl_reading *reading, const pl_ast *member);

/* ---- In calls.c ---- */

pl_taint pl_call_taint(const pl_reading *reading, const pl_ast *call);
void pl_decorate(const pl_reading *reading, pl_taint decorator, const pl_ast *function);
/* With no PARAMETER, any of them may get it. */
void pl_pass_argument(const pl_reading *reading, const pl_ast *function, const pl_ast *parameter,
                      pl_taint taint);
/* Says that a function may run whenever a model is called. */
void pl_run_with_models(const pl_reading *reading, const pl_ast *function);

#endif
