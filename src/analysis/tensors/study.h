/* The patterns for tensors. Here the line to change is a holder's, and an object goes only when
 * every holder has, so they work together in three stages:
 *
 * 1. habits.c works out what holds each object, and for how long;
 * 2. deletion.c, unused_graph.c, collection.c, hoarding.c and old_gradients.c each propose edits;
 * 3. gripping.c says which grips each edit cuts, and keeps the edits that can free something. */
#ifndef PL_ANALYSIS_TENSORS_STUDY_H
#define PL_ANALYSIS_TENSORS_STUDY_H

#include "analysis/findings.h"
#include "analysis/keeper.h"
#include "analysis/tensors/visits.h"

/* One holder of one object. */
typedef struct {
    const pl_holder *holder; /* NULL for anything but the user's variables. */
    bool through_graph;
    uint32_t until; /* The gap by which it has let go, or the object's release. */
} pl_hold;

typedef PL_ARRAY(pl_hold) pl_holds;

/* A place for `del`, and when it is passed. */
typedef struct pl_deletion {
    pl_edit *edit;
    pl_indexes passes;
    struct pl_deletion *next; /* For the same variable. */
} pl_deletion;

typedef struct {
    pl_analysis *analysis;
    const pl_process *process;
    const pl_tensors *tensors;
    pl_arena *arena;
    pl_visits visits;
    struct pl_habits *habits;
    pl_map completed; /* The families of which some object's whole life was seen. */
    PL_ARRAY(pl_deletion *) deletions;
    pl_map deletions_by_variable;
    pl_map no_graph_by_site; /* The edit under which a site's operators would make no nodes. */
    pl_map collections;      /* By variable and container: the edit that stores less there. */
    pl_map aliases;          /* By two of those and a stack: 2 if they are one container, or 1. */
    pl_map effects;          /* By the name of a function. */
    pl_map followed;         /* By line: 2 if pl_backward_may_follow, or 1. */
    bool always_needs_graph; /* A layer or a hook may fail without one. */
} pl_study;

/* Finds every pattern but growth, and prepares the analysis for its plan. */
void pl_study_tensors(pl_analysis *analysis);

/* In study.c. A proposal becomes a finding if it turns out to free enough. */
pl_edit *pl_propose(pl_study *study, pl_action action, const pl_code *first, const pl_code *last,
                    bool after);
pl_spot pl_spot_at(pl_arena *arena, const pl_code *first, const pl_code *last, bool after);
/* Whether a line has one of the framework's attributes, or one for the backward pass or its
 * results. */
bool pl_names_word(const pl_study *study, const pl_code *code, pl_word word);
bool pl_names_backward(const pl_study *study, const pl_code *code);

/* In reach.c. */
typedef enum {
    PL_GOES_BACK = 1,
    PL_MIGHT_GO_BACK = 2, /* By a call that never ran. */
    PL_READS_GRADIENTS = 4,
    PL_NEEDS_GRAPH = 8,
} pl_effect;

void pl_learn_effects(pl_study *study);
unsigned pl_effects_of(const pl_study *study, const pl_code *code);
/* Whether a call of the backward pass that never ran can follow a line, in its function. */
bool pl_backward_may_follow(pl_study *study, const pl_code *code);
/* The same in any of its callers, or in the rest of a line, as in `update(forward(x))`. */
bool pl_backward_may_follow_path(pl_study *study, const pl_path *path);
/* Whether a file's global may be read by another file, or through `__main__`. */
bool pl_is_read_from_outside(const pl_study *study, const pl_script *home, const char *name);

/* In habits.c. */
void pl_learn_habits(pl_study *study);
void pl_holds_on(const pl_study *study, uint32_t object, pl_holds *holds);
void pl_forget_habits(pl_study *study);

/* In deletion.c. Returns the first of a list, or NULL. */
const pl_deletion *pl_deletions_of(pl_study *study, const pl_variable *variable);

/* In unused_graph.c. */
void pl_propose_no_graph(pl_study *study);

/* In collection.c. The second returns NULL if the holder has no such edit. */
void pl_propose_detaching(pl_study *study);
pl_edit *pl_detaching_of(const pl_study *study, const pl_holder *holder);
uint64_t pl_container_key(pl_arena *arena, const pl_holder *holder);
/* The function to which a holder's container is local, or NULL. */
const pl_code *pl_home_of(const pl_study *study, const pl_holder *holder);
/* Whether a line, other than the store, looks at the container. An attribute may be read anywhere.
 */
bool pl_reads_container(const pl_code *code, const pl_store *store, const char *container,
                        const pl_code *home);
bool pl_is_name_character(char character);

/* In aliases.c. The edit that stores less in a holder's container, under this name or another, or
 * NULL. `holds` are all that the object has. */
pl_edit *pl_storing_less(pl_study *study, uint32_t object, const pl_holds *holds,
                         const pl_holder *holder);

/* In hoarding.c and donation.c. The second needs no grips. */
void pl_propose_dropping_stores(pl_study *study);
void pl_propose_donation(pl_study *study);

/* In donation_reading.c. `made` is the line that compiles a function, and the sites call it. */
typedef struct {
    bool is_safe;
    const char *name;     /* The function's, or NULL. */
    const pl_code *doubt; /* A line that might keep an argument, or NULL. */
} pl_donation_reading;

pl_donation_reading pl_read_for_donation(pl_study *study, const pl_code *made,
                                         const pl_codes *sites);

/* In old_gradients.c, which also adds the gradients' grips. */
void pl_propose_clearing(pl_study *study);

/* In gripping.c. */
void pl_find_grips(pl_study *study);

/* In recompute.c. Call it once the plan has been made. */
void pl_find_recomputes(pl_analysis *analysis, uint32_t space);

#endif
