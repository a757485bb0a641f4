/* Finds objects that stay allocated, while other work runs, after their last use. */
#include "analysis/buffers/release.h"
#include "analysis/buffers/search.h"

/* The objects are released in time, but nothing waits for their commands. */
static pl_candidate try_wait(const pl_context_tree *contexts, const pl_group *group,
                             pl_insertion_point insertion, const void *search) {
    const pl_heap *heap = contexts->heap;
    pl_edit *edit = pl_edit_new(PL_WAIT, group, insertion);
    pl_candidate one = {edit, .only_lingers = true};
    if (!pl_edit_bind(contexts, edit, insertion, false))
        edit->bindings.count = 0;
    edit->premises.loop = NULL; /* Waiting more often does no harm. */
    PL_EACH (binding, &edit->bindings) {
        PL_EACH_OBJECT (object, heap, binding->group) {
            uint32_t execution = pl_next_execution(edit, binding, object->released);
            uint32_t position = pl_execution_position(edit, execution);
            uint32_t work = pl_work_while_lingering(heap, search, object, position);
            if (!work || object->unknown_future)
                continue;
            pl_edit_add_effect(edit, (pl_object_effect){PL_EFFECT_IS_AWAITED,
                                                        pl_object_index(contexts, object),
                                                        .at = execution});
            pl_edit_add_pending(heap, edit, object, position);
            one.gain += (double)object->bytes * work;
        }
    }
    return pl_candidate_if(one, edit->effects.queues.count && pl_edit_can_wait(heap, edit));
}

void pl_find_late_deallocation(pl_analysis *analysis) {
    const pl_context_tree *contexts = &analysis->contexts;
    const pl_heap *heap = analysis->heap;
    pl_release_search search = pl_release_search_new(heap, true);
    PL_EACH (entry, &contexts->groups) {
        const pl_group *group = *entry;
        if (pl_is_settled(analysis, PL_LATE_DEALLOCATION, group) ||
            pl_is_settled(analysis, PL_UNUSED_ALLOCATION, group) ||
            pl_is_settled(analysis, PL_MEMORY_LEAK, group))
            continue;
        bool is_late = false;
        pl_indexes lingering = {0};
        PL_EACH_OBJECT (object, heap, group) {
            is_late |= object->first_use != PL_NONE &&
                       pl_work_while_held(heap, &search, object, object->needed_until) &&
                       pl_thread_works_between(heap, object->last_use, object->released);
            if (pl_work_while_lingering(heap, &search, object, 0))
                pl_suggest_event(contexts, &lingering, object->released);
        }
        pl_options options =
            is_late ? pl_choose_release(analysis, group, &search) : (pl_options){0};
        if (!options.strongest.edit)
            options = pl_choose_insertion(analysis, group, &lingering, true, try_wait, &search);
        pl_add_finding(analysis, (pl_finding){PL_LATE_DEALLOCATION, .options = options});
        pl_array_free(&lingering);
    }
    pl_release_search_free(&search);
}
