/* Each space's peak: how high it was, when it came, what filled it, and the allocation that failed.
 */
#include "answer/build.h"
#include "model/arrays.h"
#include "model/estimates.h"

enum {
    LARGE_BYTES = 1 << 20 /* Unless the user says otherwise. */
};

pl_space_answer *pl_space_in(const pl_answer *answer, const pl_heap *heap, uint32_t index) {
    size_t first =
        PL_FIRST_WHERE(i, answer->spaces.count, answer->spaces.items[i].heap->index >= heap->index);
    return &answer->spaces.items[first + index];
}

const pl_space_answer *pl_counterpart(const pl_answer *answer, const pl_space_answer *space) {
    uint32_t index = space->index;
    const pl_heap *other = pl_paired_heap(space->heap, &index);
    return other ? pl_space_in(answer, other, index) : NULL;
}

uint32_t pl_asked_event(const pl_answer *answer, const pl_space_answer *space) {
    pl_moment at = answer->question.at;
    if (at.kind == PL_AT_PEAK)
        return space->peak_event;
    size_t count = at.kind == PL_AT_TIME
                       ? pl_count_events_by(space->heap, answer->run->start_time + at.nanoseconds)
                       : space->heap->events.count;
    return count ? (uint32_t)count - 1 : PL_NONE;
}

static const char *title_of(const pl_answer *answer, const pl_space_answer *space) {
    if (space->rank != answer->run->rank)
        return PL_WORDS_IN(answer, "%s of rank %u", space->numbered_name, space->rank);
    return space->pid == answer->run->pid ? space->name : space->numbered_name;
}

/* A driver's compiler or a wrapper's helpers are no reason to number the program's own host. */
static bool has_rivals(const pl_run *run, const pl_space_answer *space) {
    if (space->is_host)
        return space->pid != run->pid;
    PL_EACH_HEAP (other, run)
        if (other->process->pid != space->pid && other->kind != PL_HEAP_HOST &&
            (other->kind == PL_HEAP_TENSOR) == (space->heap->kind == PL_HEAP_TENSOR))
            return true;
    return false;
}

/* `at 1.2 s, in main solver.c:19`, or as much of that as is known. */
static const char *when_and_where(const pl_answer *answer, uint64_t ns, const pl_place *place) {
    const char *when =
        ns == PL_UNREAD ? ""
                        : PL_WORDS_IN(answer, "at %s%s", pl_duration(ns).text, place ? ", " : "");
    if (!place)
        return when;
    bool has_function = place->file && place->function && place->function[0] != '<';
    return PL_WORDS_IN(answer, "%sin %s%s%s", when, has_function ? place->function : "",
                       has_function ? " " : "", pl_place_text(answer->arena, place));
}

static uint64_t time_if_known(const pl_answer *answer, const pl_heap *heap, uint32_t event) {
    return event == PL_NONE || pl_run_is_one_moment(answer->run) ? PL_UNREAD
                                                                 : pl_time_of(answer, heap, event);
}

static void draw_outline(const pl_answer *answer, pl_space_answer *space) {
    const pl_heap *heap = space->heap;
    uint64_t *curve = pl_space_curve(heap, space->index), level = 0;
    uint64_t share = pl_run_time(answer->run, pl_run_end_time(answer->run)) / PL_OUTLINE_STEPS + 1;
    uint32_t event = 0;
    for (size_t step = 0; step < PL_OUTLINE_STEPS; step++) {
        space->outline[step] = level;
        for (; event < heap->events.count && pl_time_of(answer, heap, event) / share <= step;
             event++) {
            level = curve[event];
            space->outline[step] = PL_MAX(space->outline[step], level);
        }
    }
    pl_free(curve, 0);
}

static void describe_peak(const pl_answer *answer, pl_space_answer *space) {
    const pl_heap *heap = space->heap;
    space->peak_ns = time_if_known(answer, heap, space->peak_event);
    space->at_peak = pl_alive_at(answer, space, space->peak_event, 0);
    if (space->peak_ns == PL_UNREAD)
        return; /* It stayed empty, or is of one moment, in which no allocation came last. */
    const pl_group *last = pl_group_of(&pl_analysis_of(answer, heap)->contexts,
                                       heap->events.items[space->peak_event].subject);
    space->peak_when = when_and_where(answer, space->peak_ns, last->named->place);
    draw_outline(answer, space);
}

static void find_most_large(const pl_answer *answer, pl_space_answer *space) {
    const pl_heap *heap = space->heap;
    size_t count = heap->events.count;
    uint64_t *changes = pl_allocate((count + 1) * sizeof *changes), alive = 0;
    PL_EACH (object, &heap->objects) {
        if (object->space == space->index && pl_is_at_least(object, space->large_bytes)) {
            changes[object->made] += object->blocks;
            changes[PL_MIN(object->ended, count)] -= object->blocks;
        }
    }
    space->most_large_ns = PL_UNREAD;
    for (uint32_t event = 0; event < count; event++) {
        alive += changes[event];
        if (alive > space->most_large_count) {
            space->most_large_count = alive;
            space->most_large_ns = pl_time_of(answer, heap, event);
        }
    }
    pl_free(changes, 0);
}

static void count_objects(const pl_answer *answer, pl_space_answer *space) {
    const pl_question *question = &answer->question;
    const pl_heap *heap = space->heap;
    space->at_moment =
        pl_asks_for_moment(question)
            ? pl_alive_at(answer, space, pl_asked_event(answer, space), question->least_bytes)
            : space->at_peak;
    space->large_bytes = question->lists ? question->least_bytes : LARGE_BYTES;
    find_most_large(answer, space);
    PL_EACH (object, &heap->objects)
        if (object->space == space->index && object->ended == PL_NONE)
            space->last_bytes += object->bytes;
}

static bool has_same_objects(const pl_space_answer *space, uint32_t event, uint32_t other) {
    PL_EACH (object, &space->heap->objects)
        if (object->space == space->index &&
            pl_is_alive(object, event) != pl_is_alive(object, other))
            return false;
    return true;
}

static void describe_failure(pl_answer *answer, pl_space_answer *space, const pl_failure *last) {
    const pl_heap *heap = space->heap;
    const pl_stack *stack = pl_stack_of(heap, last->event);
    pl_failed_allocation *failure = pl_arena_new(answer->arena, pl_failed_allocation, 1);
    *failure = (pl_failed_allocation){.space = space,
                                      .event = last->event,
                                      .time_ns = time_if_known(answer, heap, last->event),
                                      .bytes = last->bytes,
                                      .count = heap->failures.count,
                                      .asked_at = pl_user_line(stack),
                                      .reason = last->reason,
                                      .alive = pl_alive_at(answer, space, last->event, 0),
                                      .pool = pl_kept_pool_at(answer, space, last->event)};
    pl_text text = {0};
    pl_text_add(&text, "%s", when_and_where(answer, failure->time_ns, failure->asked_at));
    if (stack->count > 1)
        pl_text_add(&text, " via %s",
                    pl_place_text(answer->arena, pl_frame_at(stack, stack->count - 2)));
    pl_text_add(&text, " (%s), with %s alive.", last->reason, pl_size(failure->alive.bytes).text);
    if (failure->count > 1)
        pl_text_add(&text, " It is the last of %zu failures.", heap->failures.count);
    failure->circumstances = pl_intern_text(answer->arena, &text);
    failure->summary = PL_WORDS_IN(answer, "An allocation of %s failed at %s (%s).",
                                   last->bytes ? pl_size(last->bytes).text : "unknown size",
                                   pl_place_text(answer->arena, failure->asked_at), last->reason);
    pl_word_failed_pool(answer, failure);

    space->failure = failure;
    if (pl_reports_failures(heap)) {
        pl_push(&answer->failures, failure);
        space->failure_has_rows = has_same_objects(space, space->peak_event, last->event);
    }
}

static pl_space_answer start_space(const pl_answer *answer, const pl_heap *heap, uint32_t index) {
    const pl_space *space = &heap->spaces.items[index];
    const pl_outlook *outlook = &pl_analysis_of(answer, heap)->outlooks.items[index];
    bool has_roles = pl_knows_roles(heap, index);
    return (pl_space_answer){
        .heap = heap,
        .index = index,
        .name = space->name,
        .device = space->device,
        .pid = heap->process->pid,
        .rank = heap->process->rank,
        .is_host = heap->kind == PL_HEAP_HOST,
        .peak_bytes = space->peak_bytes,
        .peak_error_bytes = pl_peak_error(heap, index),
        .peak_event = space->peak_event,
        .peak_aside = "",
        /* It counts what compiled code might use, where the plan may know better. */
        .floor_bytes = space->floor_known ? PL_MIN(space->floor_bytes, outlook->planned_peak_bytes)
                                          : PL_UNREAD,
        .planned_peak_bytes = outlook->planned_peak_bytes,
        .offloaded_peak_bytes = outlook->offloaded_peak_bytes,
        .checked_peak_bytes = outlook->checked_peak_bytes,
        /* An imported snapshot has tensors too, but neither their roles nor their holders. */
        .has_tensors = has_roles || space->is_bare,
        .has_roles = has_roles,
        .has_activations = has_roles && (heap->tensors->flags & PL_FRAMEWORK_GRAPHS),
        .has_parts = heap->kind == PL_HEAP_TENSOR || heap->arrays};
}

void pl_answer_spaces(pl_answer *answer) {
    PL_EACH_HEAP (heap, answer->run)
        for (uint32_t index = 0; index < heap->spaces.count; index++)
            pl_push(&answer->spaces, start_space(answer, heap, index));
    pl_keep(answer, &answer->spaces);
    PL_EACH (space, &answer->spaces) {
        const pl_heap *heap = space->heap;
        space->numbered_name = PL_WORDS_IN(answer, "%s in process %u", space->name, space->pid);
        space->title = title_of(answer, space);
        space->has_rivals = has_rivals(answer->run, space);
        describe_peak(answer, space);
        count_objects(answer, space);
        if (heap->failures.count && pl_last(&heap->failures)->space == space->index)
            describe_failure(answer, space, pl_last(&heap->failures));
    }
    pl_keep(answer, &answer->failures);
}
