/* The questions about the source that the reviews of all kinds of edit are made of. */
#ifndef PL_ANALYSIS_SAFETY_REVIEW_H
#define PL_ANALYSIS_SAFETY_REVIEW_H

#include "analysis/safety/safety.h"
#include "source/codebase/precedence.h"
#include "source/codebase/references.h"

/* One group of an edit, as the source has it. */
typedef struct {
    const pl_context_tree *contexts;
    pl_codebase *code;
    pl_edit *edit;
    const pl_group *group;
    const char *name;     /* For messages. */
    pl_identifiers names; /* Where its statement assigns to each. */
    PL_ARRAY(pl_reference) references;
    bool reaches_global, reaches_member;
    const pl_routine *top; /* The function that its name is local to, or NULL. */
    pl_positions making;   /* Its statement, and the calls that are sure to run that. */
    pl_statements releases;
    const char *obstacle; /* Why the edit is sure to be wrong. */
} pl_review;

/* Returns false, having added a doubt, if the source or the name is missing. End it either way. */
bool pl_review_start(pl_review *review, pl_analysis *analysis, pl_edit *edit,
                     const pl_group *group);
void pl_review_end(pl_review *review);

void pl_doubt_word(const pl_review *review, pl_identifier word, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void pl_doubt_node(const pl_review *review, const pl_node *node, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

const pl_references *pl_review_references(const pl_review *review, pl_identifier name,
                                          pl_trace_mode mode);

bool pl_word_is_in(pl_identifier word, const pl_node *statement);
bool pl_word_is_among(pl_identifier word, const pl_statements *statements);

pl_position pl_position_of_node(const pl_review *review, const pl_node *statement);
pl_position pl_position_of_insertion(const pl_review *review, pl_insertion_point insertion);

/* A position at a statement, and the calls around it that cannot finish without passing there. For
 * an insertion point, those are the positions after the calls, so that they also end a stretch that
 * began within them. */
pl_positions pl_barriers_at(const pl_review *review, const pl_node *statement,
                            pl_position position);

/* What can keep a node from running exactly once when another does: the branch, loop, early return
 * or conditional call that only the first lies in. NULL if there is none. */
const pl_node *pl_guard_of(const pl_node *node, const pl_node *other);

/* Whether a word can run after one position, and before the insertion point that ends the stretch.
 */
bool pl_may_lie_between(const pl_review *review, pl_identifier word, pl_position from,
                        pl_insertion_point to);

/* A stretch of the program, on all its paths, in which nothing may need the object. */
typedef struct {
    pl_position from;
    const pl_positions *until; /* Barriers. NULL for the rest of the program. */
    bool object_is_gone;       /* The name stays as it was, so it may be tested or assigned. */
    bool spares_releases;      /* The old releases may stay, or are taken away. */
    bool is_fatal;             /* In Python, to name it there is an error. */
} pl_dead_stretch;

/* In uses.c. Adds a doubt for each line in the stretch that may reach the object. */
void pl_doubt_uses(pl_review *review, pl_dead_stretch stretch);
/* Adds a doubt if the name may mean another object, or none, at an insertion point. */
void pl_doubt_name(pl_review *review, pl_insertion_point insertion);

/* In launches.c. The same for launches of a kernel whose argument is still the object. */
void pl_doubt_launches(const pl_review *review, const pl_reference *binding,
                       const pl_dead_stretch *stretch);
/* For a binding that moves to the insertion point: lines on the way that set the same argument. */
void pl_doubt_rebinding(const pl_review *review, const pl_reference *binding);

/* In effects.c. Adds doubts about what else a statement does, if it moves to an insertion point or,
 * with NULL, is taken away. */
void pl_doubt_effects(pl_review *review, const pl_node *statement, const pl_insertion_point *to);

#endif
