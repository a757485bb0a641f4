/* A taint analysis: where can a tensor get to, once an edit has taken its graph away?
 *
 *     extra = aux(x).mean()       # To be wrapped in no_grad, so `extra` is tainted.
 *     if step >= 4:
 *         loss = loss + extra     # This line did not run. It taints `loss`.
 *     loss.backward()             # So the edit would stop `aux` from learning.
 *
 * A function's variables are followed along its control calling-context tree, so binding a name
 * again clears it. Attributes, and what is shared between functions, are tainted by name and for
 * the whole run. A call is matched with every function of its name, and with any that was passed
 * there as a value.
 *
 * facts.c has what is known and the work list, and the other files read a line. Outside this folder
 * only pl_trace_graphs and pl_lines_under are used. */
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
    uint64_t callbacks; /* The functions that the value may be: a bit for each, with wraparound. */
    const pl_code *unrun; /* The first line on its way that was not seen to run, or NULL. */
} pl_taint;

static inline uint8_t pl_graph_of(pl_taint taint) {
    return taint.own | taint.from_caller;
}

static inline pl_taint pl_taint_union(pl_taint left, pl_taint right) {
    return (pl_taint){left.own | right.own, left.from_caller | right.from_caller,
                      left.callbacks | right.callbacks, left.unrun ? left.unrun : right.unrun};
}

/* A variable or an attribute. Its name is NULL if there is none, as for `f(x)`. */
typedef struct {
    const char *name;
    const pl_code *owner; /* A local's function. */
    bool is_attribute;
} pl_location;

typedef enum {
    PL_FACT_AT_LINE,  /* A variable, as a line starts. */
    PL_FACT_IN_LINE,  /* The variable of a comprehension or a lambda. */
    PL_FACT_EVER,     /* A variable at some line, which is what other functions see. */
    PL_FACT_ALWAYS,   /* A location at every line. */
    PL_FACT_MUTATED,  /* What was put into the object at a location, and so into its aliases. */
    PL_FACT_RETURNED, /* By a function. */
    PL_FACT_FILLED,   /* What was put into the result of a function, by its name. */
} pl_taint_fact;

typedef struct {
    pl_study *study;
    pl_source_index *index;
    pl_edit *edit;
    /* The statements that are to run without graphs. `first` may be NULL. */
    const pl_code *first;
    uint32_t end;
    const pl_store *store; /* Or the value that is to be detached. */

    pl_map fact_numbers;
    PL_ARRAY(pl_taint) facts;
    size_t steps; /* Its work so far, which is bounded. */
    pl_codes queue;
    pl_map queued, callers, calls;
    pl_map entered;          /* The functions that those statements may call. */
    pl_codes *entered_lines; /* NULL unless only these are wanted. */
    uint64_t hooks;          /* Callbacks that any call of a model may run. */
} pl_tracer;

/* The reading of one line. */
typedef struct {
    pl_tracer *tracer;
    const pl_code *code;
    const pl_token *tokens; /* The array that is being read: the file's, or a field's. */
    bool ran;
    bool is_deferred; /* It runs later, as the body of a lambda does. */
    /* Where the line runs without graphs, the taint of whatever it makes. Otherwise all zeros. */
    pl_taint made;
    uint8_t operand_graph; /* How sure it is that any variable that it reads has a graph. */
    uint8_t result_graph;  /* The same for what a library's call returns. */
} pl_line_walk;

/* What is being called. */
typedef struct {
    const pl_token *name; /* NULL as in `handlers[0](x)`. */
    pl_taint taint;       /* Of the variable, or of a method's receiver. */
    pl_location receiver;
    bool is_method;
    bool is_on_self;
    pl_name_origin origin; /* Of the first name, as long as only dots have followed it. */
    bool makes_graphs;     /* Unless it follows `.detach()` or the like. */
    bool drops_graph;      /* As `torch.argmax` and `math.exp` do. */
    bool is_unread;        /* See pl_is_unread_library. */
    bool goes_back;
    bool is_statement; /* Its result is dropped. */
} pl_callee;

static inline const char *pl_word_at(const pl_line_walk *walk, const pl_token *token) {
    return pl_word_text(walk->tracer->study->arena, token);
}

/* In facts.c. */
pl_taint pl_taint_at(const pl_tracer *tracer, pl_taint_fact kind, pl_location at);
/* Returns whether that was news. The lines that it may affect are then read again. */
bool pl_add_taint(pl_tracer *tracer, pl_taint_fact kind, pl_location at, pl_taint taint);
/* Taints a variable from a point on, until it is bound again. */
void pl_spread_taint(pl_tracer *tracer, const pl_code *scope, uint32_t point, const char *name,
                     pl_taint taint);
void pl_queue_line(pl_tracer *tracer, const pl_code *code);
void pl_enter_function(pl_tracer *tracer, const pl_code *function);
/* These report a use of a value that would notice the edit. */
void pl_reaches_backward(const pl_line_walk *walk, pl_taint taint, const char *reason);
void pl_is_observed(const pl_line_walk *walk, pl_taint taint, const char *reason);

/* In statements.c. */
void pl_trace_line(pl_tracer *tracer, const pl_code *code);
pl_location pl_variable_at(const pl_line_walk *walk, const char *name);
/* The location that an operand names or is an item of, and moves `*token` past it. */
pl_location pl_location_of(const pl_line_walk *walk, const pl_token **token, const pl_token *limit);
void pl_taint_bind(const pl_line_walk *walk, pl_location at, pl_taint taint);
void pl_taint_mutate(const pl_line_walk *walk, pl_location at, pl_taint taint);

/* In aliases.c. The targets end with the `=` or the `in` that comes before the value. */
void pl_link_aliases(const pl_line_walk *walk, const pl_token *targets, const pl_token *value,
                     const pl_token *limit);
void pl_link_returned(const pl_line_walk *walk, const pl_token *first, const pl_token *limit);

/* In expressions.c. */
pl_taint pl_value_of(const pl_line_walk *walk, const pl_token *first, const pl_token *limit);
pl_taint pl_callback_value(const pl_tracer *tracer, const pl_code *function);
pl_taint pl_made_here(const pl_line_walk *walk, uint8_t graph);
/* Whether a line turns some tensor into a number, or takes its graph away. */
bool pl_drops_a_graph(const pl_code *code);

static inline const pl_token *pl_after(const pl_line_walk *walk, const pl_token *token) {
    return PL_MAX(token, walk->tokens + token->partner) + 1;
}

/* The first of some words outside brackets, or else the limit. */
const pl_token *pl_find_outer(const pl_line_walk *walk, const pl_token *first,
                              const pl_token *limit, const char *choices);

/* In calls.c. */
pl_taint pl_call_value(const pl_line_walk *walk, const pl_callee *callee, const pl_token *open);
void pl_decorate(const pl_line_walk *walk, pl_taint decorator, const pl_code *function);
void pl_pass_argument(pl_tracer *tracer, const pl_code *function, const pl_token *parameter,
                      pl_taint taint);

#endif
