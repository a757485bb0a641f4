/* The statement that puts objects into a holder's container, and what else uses that container. */
#ifndef PL_ANALYSIS_HOLDERS_STORES_H
#define PL_ANALYSIS_HOLDERS_STORES_H

#include "analysis/holders/places.h"

/* The name under which a path is first indexed, or else its last: `history` for
 * `self.history[3]["loss"]`. */
const char *pl_container_of(pl_arena *arena, const pl_holder *holder);

/* The key under which a holder's path enters an inner container: `val` for `history["val"][3]`.
 * NULL if there is none. */
const char *pl_inner_key_of(pl_arena *arena, const pl_holder *holder);

/* The function to which a holder's container is local, or NULL. */
const pl_ast *pl_home_of(pl_project *project, const pl_holder *holder);

typedef enum {
    PL_STORES_ITEM,  /* `kept.append(x)`, `kept[i] = x` */
    PL_STORES_ITEMS, /* `kept.extend(x)` */
    PL_STORES_TERM,  /* `total += x`, `total = total + x` */
    PL_STORES_SUM,   /* `mean = 0.9 * mean + 0.1 * x`, where the value is the whole sum. */
} pl_store_kind;

/* A statement that adds to a container or a running total. */
typedef struct {
    const pl_ast *statement; /* NULL if there is none, or no telling which. */
    const pl_ast *container; /* Its NAME or MEMBER. */
    const pl_ast *value;
    pl_store_kind kind;
    bool is_nested; /* The tensor is only a part of the value. */
} pl_store;

/* The store, if any, that a NAME or a MEMBER is the container of. */
pl_store pl_store_into(const pl_ast *container);

/* The one store that is nearest to the code that made an object. */
pl_store pl_find_store(pl_project *project, const pl_holder *holder, const pl_stack *made);

/* Appends the mentions of the container that read it in other statements. `home` may be NULL. */
void pl_find_container_readers(const pl_project *project, const pl_store *store, const pl_ast *home,
                               pl_asts *readers);

/* Whether such a mention wants more of the container than its length. */
bool pl_looks_inside(const pl_ast *reader);

/* A node by which the container comes from elsewhere, and so has another name there, or NULL. */
const pl_ast *pl_outside_source(const pl_project *project, const pl_store *store);

#endif
