/* The patterns of deep mode, and what they share. docs/deep.md defines them. */
#ifndef PL_ANALYSIS_PATTERNS_DEEP_DEEP_H
#define PL_ANALYSIS_PATTERNS_DEEP_DEEP_H

#include "analysis/findings/findings.h"
#include "model/deep.h"

/* Smaller objects are not worth a finding. */
enum {
    PL_LEAST_NOTABLE = PL_LEAST_SUMMARISED
};

/* Words only, for the statement of a leaf, or else for the one that makes the group. */
pl_edit *pl_deep_edit(const pl_context_tree *contexts, const pl_group *group, const pl_node *leaf);

/* What the edit's objects are called, for a reader who is looking at its line. */
const char *pl_subject_of(const pl_context_tree *contexts, const pl_edit *edit);

/* Adds a finding with this edit. One that has no objects yet is about all of its group's. */
void pl_add_deep_finding(pl_analysis *analysis, pl_edit *edit, pl_finding found);

/* Makes the edit one that the plan can simulate, where a line's size can simply be changed. */
void pl_shrink_to(const pl_context_tree *contexts, pl_edit *edit, uint64_t bytes);

/* Whether a group is the user's own, of some size, not to be removed, and without this finding. */
bool pl_is_worth_a_look(const pl_analysis *analysis, pl_pattern pattern, const pl_group *group);

/* Whether the whole life of an object has been seen. One that was alive when the run broke off
 * is skipped, so a finding then rests on the objects of earlier iterations. */
static inline bool pl_is_seen_whole(const pl_object *object) {
    return !object->unknown_future;
}

/* Something that needed some bytes of an object: a launch, a copy or a download.
 * Uploads and fills only prepare it. */
typedef void pl_need_visitor(void *argument, const pl_extents *extents, bool is_download);

/* Visits them in order. Returns false unless all are known, and there is a launch among them. */
bool pl_each_need(const pl_heap *heap, uint32_t object, pl_need_visitor *visit, void *argument);

/* A byte for each bucket of an object. Free it with pl_free. */
typedef struct {
    uint8_t *marks;
    uint64_t count;
    unsigned shift;
} pl_buckets;

pl_buckets pl_buckets_of(const pl_heap *heap, uint32_t object);
/* A pl_need_visitor, whose argument is the buckets. */
void pl_mark_buckets(void *buckets, const pl_extents *extents, bool is_download);

/* Whether there is a summary after each write to an object. */
bool pl_are_values_complete(const pl_heap *heap, uint32_t object);

#endif
