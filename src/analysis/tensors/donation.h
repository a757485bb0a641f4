/* What the source says about donating arguments to a compiled function. donation.c proposes the
 * edit from the run, and these look for what would touch a donated array and left no event. */
#ifndef PL_ANALYSIS_TENSORS_DONATION_H
#define PL_ANALYSIS_TENSORS_DONATION_H

#include "analysis/tensors/study.h"

/* A CALL of the compiled function. */
typedef struct {
    const pl_ast *call;
    const pl_ast *partial; /* The `partial(step, model)` that gave its first arguments, or NULL. */
} pl_compiled_call;

typedef struct {
    pl_study *study;
    pl_edit *edit;
    PL_ARRAY(pl_compiled_call) calls;
    pl_map running; /* The statements, in any frame, under which the run made those calls. */
    pl_asts hooks;  /* The functions that can be called without being named. */
    pl_map visited;
} pl_donation;

/* Whether this is the first time that something is met in some setting. */
static inline bool pl_is_first_visit(pl_donation *donation, const void *what, const void *where) {
    uint64_t key = pl_hash((uintptr_t)what, (uintptr_t)where);
    return !pl_map_get(&donation->visited, key) && pl_map_put(&donation->visited, key, 1);
}

/* ---- In donation_calls.c ---- */

/* The decorator or the CALL by which a statement compiles a function. NULL if it has no single one.
 */
const pl_ast *pl_find_compiler(const pl_project *project, const pl_ast *statement);
/* The NAME or MEMBER that the compiled function is assigned to or defined as, or NULL. */
const pl_ast *pl_compiled_name(const pl_ast *compiler);
/* Whether a callee is surely a compiled or transformed function, which keeps no argument. */
bool pl_is_transformed(const pl_project *project, const pl_ast *callee);

/* Fills in `calls`. It withholds the edit if the function may also be called where the run did not
 * see it, since that caller may need its argument afterwards. */
void pl_find_compiled_calls(pl_donation *donation, const pl_ast *compiler);

/* ---- In donation_aliases.c ---- */

/* Doubts or withholds the edit for each line that could keep an array of the donated arguments,
 * which have a bit in `positions`. `holders` are the variables that the run saw hold one. */
void pl_check_donated_arguments(pl_donation *donation, const pl_call *call, uint32_t positions,
                                const pl_vars *holders);

/* Whether nothing reads a variable's present value once the innermost call of a path has begun. */
bool pl_is_dead_during(const pl_project *project, const pl_var *var, const pl_path *path);

#endif
