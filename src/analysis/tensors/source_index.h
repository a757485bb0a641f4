/* An index of the names in all of the user's Python files, and which of their lines surely ran.
 * Every name that is passed in must be interned. */
#ifndef PL_ANALYSIS_TENSORS_SOURCE_INDEX_H
#define PL_ANALYSIS_TENSORS_SOURCE_INDEX_H

#include "analysis/tensors/visits.h"
#include "source/script/syntax.h"

/* They put their arguments into their receiver. */
#define PL_STORING_METHODS                                                                         \
    "append appendleft extend extendleft insert add put put_nowait push update setdefault __setitem__"

typedef struct pl_code_list {
    const pl_code *code;
    const struct pl_code_list *next;
} pl_code_list;

#define PL_EACH_LISTED(item, list) for (const pl_code_list *item = (list); item; item = item->next)

typedef struct {
    const pl_visits *visits;
    pl_arena *arena;
    pl_map entries;
    /* The functions that are used as values, as in `callbacks = [learn]`, and the lines with a
     * lambda. Those can be called without being named. */
    pl_codes callbacks;
    pl_codes callback_uses; /* The lines at which they become values. */
    pl_codes forwards;      /* Each `forward` and `__call__`, in the files that did any work. */
} pl_source_index;

void pl_source_index_build(pl_source_index *index, const pl_visits *visits, pl_arena *arena);
void pl_source_index_free(pl_source_index *index);

void pl_code_list_add(pl_arena *arena, pl_map *lists, uint64_t key, const pl_code *code);

/* The lines that have a word, also after a dot or in an f-string. */
const pl_code_list *pl_lines_naming(const pl_source_index *index, const char *name);

/* The functions or the methods of a name. A class's name stands for its `__init__`. */
const pl_code_list *pl_functions_named(const pl_source_index *index, const char *name,
                                       bool are_methods);

const pl_format_field *pl_fields_of(const pl_source_index *index, const pl_code *code);

/* The position of a function among the callbacks, or PL_NONE. */
uint32_t pl_callback_number(const pl_source_index *index, const pl_code *function);

typedef enum {
    PL_NOT_IMPORTED,
    PL_FROM_USER,
    PL_FROM_LIBRARY,
} pl_name_origin;

pl_name_origin pl_origin_of_name(const pl_source_index *index, const pl_script *script,
                                 const char *name);

/* Whether a name is imported from a module that may do anything: the run does not have its source,
 * and it is none of the usual ones. */
bool pl_is_unread_library(const pl_source_index *index, const pl_script *script, const char *name);

/* Whether a global is also reached as an attribute, as in `module.name`. */
bool pl_is_module_member(const pl_source_index *index, const char *name);

/* As `keep` is after `keep = losses.append`. */
bool pl_is_bound_method(const pl_source_index *index, const char *name);

/* The function whose local a name is at a line, or NULL for a global. */
const pl_code *pl_owner_of(pl_source_index *index, const pl_code *code, const char *name);

/* Whether the run shows that all of a line ran. Most lines leave no event, so it may follow from a
 * neighbour that did. It never holds for `a if b else c`, of which only a part runs. */
bool pl_surely_ran(pl_source_index *index, const pl_code *code);

/* Whether a line is in a plain function that did no work, and that no other line names. */
bool pl_is_dead_code(const pl_source_index *index, const pl_code *code);

/* A `return` that was not seen to run, in a function of the user's that a line calls, or NULL. */
const pl_code *pl_unseen_return(pl_source_index *index, const pl_code *code);

#endif
