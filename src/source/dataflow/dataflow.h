/* What the analysis of values and of order needs to know of variables and functions, on top of the
 * project's index. It knows nothing of runs. */
#ifndef PL_SOURCE_DATAFLOW_DATAFLOW_H
#define PL_SOURCE_DATAFLOW_DATAFLOW_H

#include "source/dataflow/targets.h"

/* All zeros is one that has not been started. */
typedef struct {
    pl_project *project;
    pl_asts launches;        /* The calls that launch a kernel with the arguments that it has. */
    pl_asts device_switches; /* Those after which allocations are made on another device. */
    pl_asts unseen_calls;    /* Of what may be the user's C functions, in files that are missing. */
    pl_asts pasting_macros;  /* Those that build names with `##`. */
    pl_asts gotos;
    pl_asts imports;                                /* The ALIASes of Python's IMPORTs. */
    pl_map callers, call_kinds, traits, references; /* What has been worked out so far. */
    pl_map marks; /* What order.c remembers, and for how many points. */
    size_t marked_points;
} pl_dataflow;

/* Parses all of the project's files. */
void pl_dataflow_start(pl_dataflow *flow, pl_project *project);
void pl_dataflow_free(pl_dataflow *flow);
void pl_forget_marks(pl_dataflow *flow);

/* The FUNCTION, MACRO, C++ LAMBDA or FILE that runs a node. A constructor runs its initialisers. */
const pl_ast *pl_runner_of(const pl_ast *node);

/* Whether it is a constructor, in Python or in C++. */
bool pl_builds_object(const pl_dataflow *flow, const pl_ast *function);

typedef struct {
    /* Each is a CALL, a constructor's DECLARATOR or NEW, or the NAME of a macro. The statements of
     * a Python module run within the ALIAS that imports it. */
    pl_asts calls;
    /* It is a callback, a generator or a destructor, or has no caller in sight. */
    bool runs_any_time;
} pl_callers;

const pl_callers *pl_callers_of(pl_dataflow *flow, const pl_ast *function);

/* What a call gives for a PARAMETER, without any keyword. NULL if that is unclear. */
const pl_ast *pl_argument_for(const pl_dataflow *flow, const pl_ast *call, const pl_ast *parameter);

typedef enum {
    PL_IS_DECLARED = 1, /* As a variable, which Python does by assigning to it. */
    PL_IS_PARAMETER = 2,
    PL_IS_REFERENCE = 4,
    PL_IS_DATA = 8, /* Anything but a number or a vendor's handle, so it may be written through. */
    PL_IS_NUMBER = 16, /* In C. */
    PL_IS_STATIC = 32,
    PL_IS_FIELD = 64, /* Of a C struct, or in the body of a class. */
    PL_IS_PROTOTYPE = 128,
} pl_trait;

typedef struct {
    const pl_var *var; /* NULL for a member of which no declaration is known. */
    /* The function of which each call has its own. NULL for a global, a static or a member. */
    const pl_ast *local_to;
    unsigned traits; /* pl_trait */
} pl_meaning;

/* Of a NAME or a MEMBER. Types are not known, so a C member means every field of that name. */
pl_meaning pl_meaning_of(pl_dataflow *flow, const pl_ast *mention);

/* Whether this is the NAME in a C declarator, or in a parameter of either language. */
bool pl_is_declared_here(const pl_ast *name);

#endif
