/* Finds objects that stay allocated, while other work runs, after their last use. */
#include "analysis/patterns.h"

#include "analysis/release.h"

/* The objects are released in time, but nothing waits for their commands. */
static pl_edit *try_wait(const pl_flow *flow, const pl_group *group, pl_spot spot,
                         const void *search) {
    const pl_process *process = flow->process;
    pl_edit *edit = pl_edit_new(PL_WAIT, group, spot);
    edit->only_lingers = true;
    if (!pl_edit_bind(flow, edit, spot, false))
        edit->bindings.count = 0;
    edit->loop = NULL; /* Waiting more often does no harm. */
    PL_EACH (binding, &edit->bindings) {
        PL_EACH_OBJECT (object, process, binding->group) {
            uint32_t pass = pl_next_pass(edit, binding, object->released);
            uint32_t gap = pass == PL_NONE ? PL_NONE : edit->passes.items[pass].gap;
            uint32_t work = pl_work_while_lingering(process, search, object, gap);
            if (!work || object->unknown_future)
                continue;
            pl_push(&edit->changes, (pl_change){pl_object_index(flow, object), pass});
            pl_edit_add_pending(process, edit, object, gap);
            edit->gain += (double)object->bytes * work;
        }
    }
    if (edit->queues.count && pl_edit_can_wait(process, edit))
        return edit;
    pl_edit_free(edit);
    return NULL;
}

void pl_find_late_deallocation(pl_analysis *analysis) {
    const pl_flow *flow = &analysis->flow;
    const pl_process *process = analysis->process;
    pl_release_search search = pl_release_search_new(process, true);
    PL_EACH (entry, &flow->groups) {
        const pl_group *group = *entry;
        if (pl_is_settled(analysis, PL_LATE_DEALLOCATION, group) ||
            pl_is_settled(analysis, PL_UNUSED_ALLOCATION, group) ||
            pl_is_settled(analysis, PL_MEMORY_LEAK, group))
            continue;
        bool is_late = false;
        pl_indexes lingering = {0};
        PL_EACH_OBJECT (object, process, group) {
            is_late |= object->first_use != PL_NONE &&
                       pl_work_while_held(process, &search, object, object->needed_until) &&
                       pl_thread_works_between(process, object->last_use, object->released);
            if (pl_work_while_lingering(process, &search, object, 0))
                pl_suggest_event(flow, &lingering, object->released);
        }
        pl_options options =
            is_late ? pl_choose_release(analysis, group, &search) : (pl_options){0};
        if (!options.strongest)
            options = pl_choose_spot(analysis, group, &lingering, true, try_wait, &search);
        pl_add_finding(analysis, PL_LATE_DEALLOCATION, options);
        pl_array_free(&lingering);
    }
    pl_release_search_free(&search);
}
