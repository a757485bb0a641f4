/* What the files that make an answer share. Nothing outside src/answer includes this. */
#ifndef PL_ANSWER_BUILD_H
#define PL_ANSWER_BUILD_H

#include "analysis/analyse.h"
#include "analysis/holders/holder_names.h"
#include "answer/answer.h"

#define PL_WORDS_IN(answer, ...) pl_intern_format((answer)->arena, __VA_ARGS__)

/* Moves a finished array's items into the answer's arena, so that it needs no freeing. Nothing may
 * be added to it afterwards. */
#define pl_keep(answer, array)                                                                     \
    ((array)->items = pl_keep_items(answer, (array)->items, (array)->count * pl_item_size(array),  \
                                    (array)->capacity * pl_item_size(array)),                      \
     (void)((array)->capacity = 0))
void *pl_keep_items(const pl_answer *answer, void *items, size_t size, size_t allocated);

static inline const pl_analysis *pl_analysis_of(const pl_answer *answer, const pl_heap *heap) {
    return &answer->analyses->of_heaps[heap->index];
}

/* Nanoseconds from the start of the run to an event. */
static inline uint64_t pl_time_of(const pl_answer *answer, const pl_heap *heap, uint32_t event) {
    return pl_run_time(answer->run, heap->events.items[event].time);
}

pl_space_answer *pl_space_in(const pl_answer *answer, const pl_heap *heap, uint32_t index);

/* The space of the arrays on a device, or of the device under some arrays. Otherwise NULL. */
const pl_space_answer *pl_counterpart(const pl_answer *answer, const pl_space_answer *space);

/* Each of these fills in its own members, and may read those of the ones before it. */
void pl_answer_spaces(pl_answer *answer);
void pl_answer_pools(const pl_answer *answer, pl_space_answer *space);
void pl_answer_findings(pl_answer *answer);
void pl_answer_ranking(pl_answer *answer);
void pl_answer_rss(const pl_answer *answer, pl_space_answer *host);
void pl_answer_sections(const pl_answer *answer, pl_space_answer *space);
void pl_answer_suggestions(const pl_answer *answer, pl_space_answer *space);
void pl_answer_verdicts(pl_answer *answer);
void pl_answer_patch(pl_answer *answer);
void pl_answer_processes(pl_answer *answer);
void pl_answer_time(pl_answer *answer);
void pl_answer_steps(pl_answer *answer);
void pl_answer_devices(pl_answer *answer);

/* A sample of the host's stands for several blocks, and it is their size that counts. */
static inline bool pl_is_at_least(const pl_object *object, uint64_t bytes) {
    return object->bytes / PL_MAX(object->blocks, 1) >= bytes;
}

/* Lists the objects of at least a size that are alive just after an event. */
pl_alive pl_alive_at(const pl_answer *answer, const pl_space_answer *space, uint32_t event,
                     uint64_t least);

/* What holdings.c knows of a row's objects, beyond what the row says. */
typedef struct {
    pl_holding row;
    const pl_group *group; /* The first, where several threads ran the same stack. */
    uint32_t first_object;
    pl_indexes objects;                /* Only of tensors and arrays. */
    uint64_t lingering_bytes;          /* Released, with commands pending. */
    uint64_t python_bytes, page_bytes; /* The second are of a library's own allocator. */
    bool pooled, escaped, in_backward;
    uint32_t last_use;          /* The latest of any of them, or PL_NONE. */
    bool unused;                /* None is ever used, and that is certain. */
    pl_holder_name holder_name; /* That of the largest which has one. */
    uint64_t held_bytes, largest_held;
} pl_holding_tally;

/* Fills in the row's words. */
void pl_word_holding(const pl_answer *answer, const pl_space_answer *space,
                     pl_holding_tally *tally);

pl_footprint pl_footprint_at_peak(const pl_run *run, const pl_heap *heap, uint32_t space);

/* NULL if the space is no pool. */
const pl_pool *pl_kept_pool_at(const pl_answer *answer, const pl_space_answer *space,
                               uint32_t event);
void pl_word_failed_pool(const pl_answer *answer, pl_failed_allocation *failure);

/* The last event at or before the question's moment, or PL_NONE. */
uint32_t pl_asked_event(const pl_answer *answer, const pl_space_answer *space);

/* Of the bytes at a space's peak that are not a pool's segments, those that are arrays, or else
 * those that are not. */
uint64_t pl_unpooled_bytes(const pl_space_answer *space, bool are_arrays);

/* Whether so many bytes, which are still rising at a rate or are never released, matter in a space
 * with this peak. The rate is 0 for a leak. */
bool pl_loss_matters(uint64_t bytes, uint64_t bytes_per_second, uint64_t peak_bytes);

/* NULL if only words say what to do. */
const pl_recipe *pl_recipe_of(const pl_answer *answer, const pl_analysis *analysis,
                              const pl_finding *finding);

/* The analysis refers to a space's findings by their numbers within the heap. */
const pl_advice *pl_advice_numbered(const pl_space_answer *space, uint32_t number);

static inline const pl_finding *pl_finding_of(const pl_answer *answer, const pl_advice *advice) {
    return &pl_analysis_of(answer, advice->space->heap)->findings.items[advice->number];
}

#endif
