/* The calling-context tree of a process: the tree of the user's calls, loops, branches and
 * statements through which its events were made. A function that is called from two places is in
 * the tree twice.
 *
 * Stacks give the calls, and the syntax trees give the rest. A function whose source is missing
 * holds its statements directly, in the order in which they were first seen.
 *
 * The host gets no edits, so where it has very many stacks its tree is abridged: it tells only in
 * which statement, and within which loop, each object was made. */
#ifndef PL_ANALYSIS_CONTEXTS_CONTEXTS_H
#define PL_ANALYSIS_CONTEXTS_CONTEXTS_H

#include "model/heap.h"
#include "source/dataflow/targets.h"

/* Statements hold blocks, and blocks hold statements. */
typedef enum {
    PL_STATEMENT,
    PL_BODY,  /* A call of a function. */
    PL_PLAIN, /* A block that runs once whenever its statement does. */
    PL_LOOP,
    PL_BRANCH,
    PL_REST, /* The statements of a block that come after a possible jump, or from a label on. */
    PL_THREAD,
    PL_LEAF, /* One call into a device's API that a statement leads to. */
} pl_node_kind;

typedef struct pl_node {
    pl_node_kind kind;
    struct pl_node *parent;
    PL_ARRAY(struct pl_node *) children; /* In the order in which they run. */
    uint64_t key;                  /* The same wherever this piece of source is in the tree. */
    struct pl_node *other_context; /* The next node with this key. */
    const pl_place *place;         /* A line within it. */
    /* Where the source is at hand, a statement has the first, and any block has the second. That of
     * a PL_REST is its first statement. */
    const pl_line_group *lines;
    const pl_ast *block;
    uint32_t first_line, last_line, serial;
    uint32_t open, close; /* When a walk of the tree enters and leaves it. */
    uint32_t first_event, last_event;
    bool is_old;  /* It lies in a stretch that was compacted. */
    bool erratic; /* A call or leaf that runs any number of times when its statement runs. */
    bool direct;  /* A call that runs exactly once when its statement runs. */
    bool once;    /* It cannot have run more than once. */
    bool sure;    /* It makes events whenever it runs, unless a loop in it is empty. */

    /* Statements. */
    bool in_parts;          /* Its line's calls are shared among several nodes. */
    const pl_ast *part;     /* What this node's call assigns to, or NULL for the other calls. */
    uint32_t visits;        /* How many separate stretches of events it made. */
    struct pl_group *makes; /* The objects that it makes itself. */

    /* Leaves. */
    uint8_t event_kind;
    bool opens; /* It has been the first thing that its statement did. */
    pl_indexes sites;
    pl_indexes events;               /* Empty unless the leaf can be used to count. */
    const struct pl_group *prepares; /* The one group that it only makes, binds or initialises. */
    bool works;                      /* It does something else. */
} pl_node;

typedef PL_ARRAY(const pl_node *) pl_statements;

/* A node for some lines, which is in no tree yet. */
static inline pl_node pl_statement_node(const pl_line_group *lines, const pl_place *place) {
    return (pl_node){.kind = PL_STATEMENT,
                     .key = (uintptr_t)lines,
                     .place = place,
                     .lines = lines,
                     .first_line = lines->first->line,
                     .last_line = lines->last->last_line};
}

/* The objects that one whole stack of the user's lines made. */
typedef struct pl_group {
    uint32_t index;
    const pl_node *made;  /* The innermost statement, or the thread if no line is the user's. */
    const pl_node *named; /* The statement that a user knows them by: a helper's caller. */
    bool movable;         /* That statement does nothing but prepare them. */
    pl_asts targets;      /* What that statement assigns to. */
    const char *name;     /* Those as they are written, or NULL if there are none. */
    const pl_stack *stack;
    pl_indexes objects;
} pl_group;

#define PL_EACH_OBJECT(object, heap, group)                                                        \
    PL_EACH (index_##object, &(group)->objects)                                                    \
        for (const pl_object *object = &(heap)->objects.items[*index_##object]; object;            \
             object = NULL)

typedef struct {
    const pl_heap *heap;
    pl_project *project;
    pl_arena *arena;
    PL_ARRAY(pl_node *) nodes; /* Parents come before their children. */
    PL_ARRAY(pl_node *) leaf_of_site;
    PL_ARRAY(pl_group *) groups; /* By their first object. */
    pl_indexes group_of_object;
    pl_map children, first_other_context, allocating_calls;
    bool is_abridged;
} pl_context_tree;

void pl_contexts_build(pl_context_tree *contexts, const pl_heap *heap, pl_project *project);
void pl_contexts_free(pl_context_tree *contexts);

static inline pl_node *pl_leaf_of(const pl_context_tree *contexts, uint32_t event) {
    return contexts->leaf_of_site.items[contexts->heap->events.items[event].site];
}

/* What was made at no line of the user's belongs to a node that has no place. */
static inline const pl_place *pl_place_or_blank(const pl_node *node) {
    static const pl_place blank;
    return node->place ? node->place : &blank;
}

static inline bool pl_node_holds(const pl_node *outer, const pl_node *inner) {
    return outer->open <= inner->open && inner->open < outer->close;
}

static inline uint32_t pl_object_index(const pl_context_tree *contexts, const pl_object *object) {
    return (uint32_t)(object - contexts->heap->objects.items);
}

static inline const pl_group *pl_group_of(const pl_context_tree *contexts, uint32_t object) {
    return contexts->groups.items[contexts->group_of_object.items[object]];
}

/* The nearest node of a kind, from `node` itself outwards, or NULL. */
const pl_node *pl_enclosing(const pl_node *node, pl_node_kind kind);

/* The statement on the way to `node` that lies in the same call as `beside`, or NULL. */
const pl_node *pl_statement_beside(const pl_node *node, const pl_node *beside);

static inline uint64_t pl_key_of_rest(const pl_ast *first_statement) {
    return pl_hash((uintptr_t)first_statement, PL_REST);
}

pl_node *pl_contexts_child(const pl_context_tree *contexts, const pl_node *parent, uint64_t key);

/* The first node with this key, or NULL. The others follow through `other_context`. */
const pl_node *pl_contexts_other_contexts(const pl_context_tree *contexts, uint64_t key);

#define PL_EACH_CONTEXT(other, contexts, node)                                                     \
    for (const pl_node *other = pl_contexts_other_contexts(contexts, (node)->key); other;          \
         other = other->other_context)
size_t pl_count_other_contexts(const pl_context_tree *contexts, const pl_node *node);

/* The node that lies under `other_context` as `node` lies under `ancestor`, or NULL. */
const pl_node *pl_contexts_mirror(const pl_context_tree *contexts, const pl_node *node,
                                  const pl_node *ancestor, const pl_node *other_context);

typedef bool pl_leaf_test(const pl_node *leaf, const void *argument);
bool pl_all_leaves(const pl_node *node, pl_leaf_test *test, const void *argument);

/* In parts.c. Every allocating call must be noted before a statement is split. */
void pl_note_allocating_call(pl_context_tree *contexts, const pl_line_group *lines,
                             const pl_place *place);
void pl_split_statement(const pl_context_tree *contexts, pl_node *statement);

/* In groups.c. */
void pl_contexts_find_groups(pl_context_tree *contexts);

/* A pl_leaf_test: whether a leaf does nothing but prepare the group that is its argument. */
bool pl_only_prepares(const pl_node *leaf, const void *group);

/* The statement to move or remove in place of `statement`: itself, or the call of the helper that
 * it lies in. NULL unless all of its leaves pass the test. `targets` are the object's names. */
const pl_node *pl_contexts_carrier(const pl_context_tree *contexts, const pl_node *statement,
                                   const pl_asts *targets, pl_leaf_test *test,
                                   const void *argument);

/* Whether the statement that makes an object also releases it, as a library does its scratch. */
bool pl_is_transient(const pl_context_tree *contexts, const pl_object *object);

#endif
