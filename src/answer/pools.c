/* All that a process has of a device beyond what is live: a pool's free blocks, other libraries'
 * objects and the driver's own memory.
 *
 * PyOpenCL's arrays have a space that lies on the device's. The first screen tells each thing once:
 * without a pool the device's space speaks for both, and with one the arrays' does. */
#include "answer/build.h"
#include "model/arrays.h"

#include <inttypes.h>

enum {
    NOTABLE_SHARE = 10
};

static const pl_pool *keep_pool(const pl_answer *answer, pl_pool *pool) {
    pl_keep(answer, &pool->pins);
    return memcpy(pl_arena_new(answer->arena, pl_pool, 1), pool, sizeof *pool);
}

const pl_pool *pl_kept_pool_at(const pl_answer *answer, const pl_space_answer *space,
                               uint32_t event) {
    pl_pool pool;
    return pl_pool_at(&pool, space->heap, space->index, event) ? keep_pool(answer, &pool) : NULL;
}

/* A pool of arrays also shrinks between their events, so it is looked up by the time. */
static const pl_pool *asked_pool(const pl_answer *answer, const pl_space_answer *space) {
    pl_moment at = answer->question.at;
    if (at.kind == PL_AT_PEAK)
        return space->pool;
    if (space->heap->kind != PL_HEAP_ARRAY)
        return pl_kept_pool_at(answer, space, pl_asked_event(answer, space));
    pl_pool pool;
    uint64_t time = at.kind == PL_AT_EXIT ? UINT64_MAX : answer->run->start_time + at.nanoseconds;
    return pl_array_pools_at(&pool, space->heap, space->index, time) ? keep_pool(answer, &pool)
                                                                     : NULL;
}

uint64_t pl_unpooled_bytes(const pl_space_answer *space, bool are_arrays) {
    uint64_t bytes = 0;
    PL_EACH (object, &space->heap->objects)
        if (object->space == space->index && object->escape != PL_ESCAPE_POOL &&
            object->is_plain_array == are_arrays && pl_is_alive(object, space->peak_event))
            bytes += object->bytes;
    return bytes;
}

static uint64_t or_zero(uint64_t bytes) {
    return bytes == PL_UNREAD ? 0 : bytes;
}

static void add_term(pl_text *text, const char *name, uint64_t bytes) {
    if (or_zero(bytes))
        pl_text_add(text, " + %s %s", name, pl_size(bytes).text);
}

/* `device 9 GiB = tensors 6 GiB + cached 2 GiB + context 1 GiB` */
static const char *footprint_words(const pl_answer *answer, const pl_space_answer *space) {
    const pl_footprint *has = &space->footprint;
    const pl_pool *pool = space->pool;
    uint64_t total = (pool ? pool->reserved_bytes : space->peak_bytes) + or_zero(has->other_bytes) +
                     or_zero(has->context_bytes);
    pl_text text = {0};
    pl_text_add(&text, "%s %s = %s %s",
                has->context_bytes != PL_UNREAD ? "device"
                : has->other_bytes != PL_UNREAD ? "allocated"
                                                : "reserved",
                pl_size(total).text, pool ? "tensors" : "allocated",
                pl_size(space->peak_bytes).text);
    if (pool) {
        add_term(&text, pool->segments_known ? "cached" : "cached or fragmented",
                 pl_cached_bytes(pool));
        add_term(&text, "fragmented", pool->fragmented_bytes);
    }
    add_term(&text, "other libraries", has->other_bytes);
    add_term(&text, "context", has->context_bytes);
    return pl_intern_text(answer->arena, &text);
}

/* `opencl:0 has 20 MiB = arrays 12 MiB + cached 8 MiB` */
static const char *array_pool_words(const pl_answer *answer, const pl_space_answer *arrays,
                                    const pl_space_answer *device) {
    const pl_pool *pool = arrays->pool;
    uint64_t total = arrays->peak_bytes + pool->reserved_bytes - pool->live_bytes +
                     or_zero(arrays->footprint.other_bytes);
    pl_text text = {0};
    pl_text_add(&text, "%s has %s = arrays %s", device->name, pl_size(total).text,
                pl_size(arrays->peak_bytes).text);
    add_term(&text, "rounding", pool->fragmented_bytes);
    add_term(&text, "cached", pl_cached_bytes(pool));
    add_term(&text, "others", arrays->footprint.other_bytes);
    if (strcmp(pl_size(device->peak_bytes).text, pl_size(total).text) != 0)
        pl_text_add(&text, ", and peaks at %s", pl_size(device->peak_bytes).text);
    return pl_intern_text(answer->arena, &text);
}

static const char *census_words(const pl_answer *answer, const pl_space_answer *arrays) {
    uint64_t count = arrays->at_peak.count;
    const char *text =
        PL_WORDS_IN(answer, "%" PRIu64 " %s alive", count, count == 1 ? "array" : "arrays");
    if (!arrays->most_large_count)
        return text;
    return PL_WORDS_IN(answer, "%s; at most %" PRIu64 " of %s or more at once, at %s", text,
                       arrays->most_large_count, pl_size(arrays->large_bytes).text,
                       pl_duration(arrays->most_large_ns).text);
}

void pl_answer_pools(const pl_answer *answer, pl_space_answer *space) {
    const pl_heap *heap = space->heap;
    space->footprint = pl_footprint_at_peak(answer->run, heap, space->index);
    space->pool = pl_kept_pool_at(answer, space, space->peak_event);
    space->largest_pool = pl_kept_pool_at(answer, space, pl_pool_peak(heap, space->index));
    space->pool_at_moment = asked_pool(answer, space);

    const pl_space_answer *other = pl_counterpart(answer, space);
    if (heap->kind == PL_HEAP_ARRAY) {
        if (other)
            pl_push(&space->pool_words, census_words(answer, space));
        if (other && space->pool)
            pl_push(&space->pool_words, array_pool_words(answer, space, other));
    } else if (pl_has_array_pool(heap, space->index)) {
        space->arrays_have_rows =
            pl_unpooled_bytes(space, false) <= space->peak_bytes / NOTABLE_SHARE;
    } else {
        if (other && other->peak_bytes)
            space->arrays_aside =
                PL_WORDS_IN(answer, "%s peaks at %s, with %s", other->name,
                            pl_size(other->peak_bytes).text, census_words(answer, other));
        if (space->pool || space->footprint.context_bytes != PL_UNREAD)
            pl_push(&space->pool_words, footprint_words(answer, space));
    }
    pl_keep(answer, &space->pool_words);
}

void pl_word_failed_pool(const pl_answer *answer, pl_failed_allocation *failure) {
    const pl_pool *pool = failure->pool;
    if (!pool)
        return;
    failure->pool_words = PL_WORDS_IN(
        answer, "The pool had %s, of which %s was free%s%s.", pl_size(pool->reserved_bytes).text,
        pl_size(pl_cached_bytes(pool) + pool->fragmented_bytes).text,
        pool->segments_known ? ", and its largest free block was " : "",
        pool->segments_known ? pl_size(pool->largest_free_bytes).text : "");
    PL_EACH (pin, &pool->pins)
        pl_push(&failure->pin_words,
                PL_WORDS_IN(answer, "%s was pinned by %s ×%" PRIu64 " from %s.",
                            pl_size(pin->pinned_bytes).text, pl_size(pin->bytes).text, pin->count,
                            pl_place_text(answer->arena, pl_user_line(pin->stack))));
    pl_keep(answer, &failure->pin_words);
}
