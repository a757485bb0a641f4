#include "analysis/tensors/study.h"

enum {
    /* An edit is a finding if what it frees in one iteration is this share of the peak. */
    LEAST_SHARE = 200
};

pl_insertion_point pl_insertion_at(pl_arena *arena, const pl_ast *first, const pl_ast *last,
                                   bool after) {
    pl_place *place = pl_arena_new(arena, pl_place, 1);
    *place = pl_place_of(first);
    pl_node *statement = pl_arena_new(arena, pl_node, 1);
    *statement = (pl_node){.kind = PL_STATEMENT,
                           .place = place,
                           .first_line = first->line,
                           .last_line = last->last_line};
    return (pl_insertion_point){statement, after};
}

pl_edit *pl_propose(pl_study *study, pl_action action, const pl_ast *first, const pl_ast *last,
                    bool after) {
    pl_edit *edit = pl_edit_new(action, NULL, pl_insertion_at(study->arena, first, last, after));
    edit->change.first = first;
    edit->change.last = last;
    pl_push(&study->proposals, edit);
    return edit;
}

static bool is_allocation(const pl_event *event) {
    return event->kind == PL_EVENT_ALLOCATE;
}

/* Gives each proposal the objects that it helps to free before some allocation. Letting go of an
 * object gains nothing while another holder is sure to have it, so each effect is also put off
 * until the others can have let go. */
static void share_out_objects(pl_study *study) {
    const pl_reference_intervals *intervals = &study->analysis->intervals;
    uint32_t *allocations = pl_count_events(study->heap, is_allocation);
    uint32_t *ends = pl_earliest_ends(study, NULL);
    PL_EACH (edit, &study->proposals) {
        PL_EACH (effect, &(*edit)->effects.on_objects) {
            if (effect->kind == PL_EFFECT_LEAVES)
                pl_edit_add_object(*edit, effect->object);
            if (effect->kind != PL_EFFECT_LETS_GO)
                continue;
            effect->at = PL_MAX(effect->at, ends[effect->object]);
            if (pl_events_between(study->heap, allocations, effect->at,
                                  intervals->items[effect->interval].until))
                pl_edit_add_object(*edit, effect->object);
        }
    }
    pl_free(ends, 0);
    pl_free(allocations, 0);
}

/* Each allocation site counts once, which is what one iteration frees, unless the edit stops them
 * piling up. */
static bool is_worth_telling(const pl_study *study, const pl_edit *edit) {
    const pl_heap *heap = study->heap;
    pl_map seen = {0};
    double share = 0;
    uint64_t bytes = 0;
    PL_EACH (index, &edit->objects) {
        const pl_object *object = &heap->objects.items[*index];
        const pl_space *space = &heap->spaces.items[object->space];
        uint64_t allocation_site = study->tensors->all.items[*index].allocation_site;
        if (!allocation_site || !pl_map_get(&seen, allocation_site) ||
            pl_is_alive(object, space->peak_event)) {
            share += (double)object->bytes / (double)PL_MAX(space->peak_bytes, 1);
            bytes += object->bytes;
        }
        pl_map_put(&seen, allocation_site, 1);
    }
    pl_map_free(&seen);
    return share * LEAST_SHARE >= 1 && bytes >= study->least_bytes;
}

static void add_finding(pl_study *study, pl_edit *edit) {
    const pl_heap *heap = study->heap;
    uint32_t largest = edit->objects.items[0];
    PL_EACH (index, &edit->objects)
        if (heap->objects.items[*index].bytes > heap->objects.items[largest].bytes)
            largest = *index;
    edit->group = pl_group_of(&study->analysis->contexts, largest);
    pl_action action = edit->change.action;
    const char *held_by = action == PL_MOVE_CALL || action == PL_REPEAT_CALL
                              ? "the parameters' gradients"
                              : edit->change.holder;
    if (!held_by) {
        const pl_object *object = &heap->objects.items[largest];
        uint32_t last = PL_MIN(object->released, (uint32_t)heap->events.count) - 1;
        held_by = pl_holder_name_at(study->analysis, largest, last).text;
    }
    pl_doubt_streams(study, edit);
    pl_pattern pattern = action == PL_NO_GRAPH || action == PL_DETACH ? PL_UNUSED_GRAPH
                         : action == PL_DONATE                        ? PL_UNDONATED_ARGUMENT
                                                                      : PL_LATE_DEALLOCATION;
    pl_add_finding(study->analysis,
                   (pl_finding){pattern, .options = pl_only_option(edit), .held_by = held_by});
}

/* What the statement that is running at the peak needs, or has made, is no use to the user. */
static void find_idle_bytes(pl_study *study) {
    const pl_heap *heap = study->heap;
    for (size_t i = 0; i < heap->objects.count; i++) {
        const pl_object *object = &heap->objects.items[i];
        uint32_t peak = heap->spaces.items[object->space].peak_event;
        if (pl_is_alive(object, peak) && study->tensors->all.items[i].role != PL_ROLE_PARAMETER &&
            study->tensors->all.items[i].role != PL_ROLE_STATE &&
            (object->escape ||
             object->needed_until <=
                 pl_visit_start(&study->visits, pl_visit_of(&study->visits, peak))))
            study->analysis->outlooks.items[object->space].idle_bytes += object->bytes;
    }
}

/* Whether a graph that looks unused may have a backward pass all the same: from code that has not
 * been written yet, as in a notebook, or a rare one in the part of the run that was compacted. */
static bool may_have_unseen_backward(const pl_heap *heap) {
    for (size_t i = 0; i < heap->objects.count; i++) {
        const pl_tensor *tensor = &heap->tensors->all.items[i];
        const pl_object *object = &heap->objects.items[i];
        if (tensor->saves && !tensor->role &&
            ((heap->process->goes_on && object->released == PL_NONE) ||
             object->escape == PL_ESCAPE_RARE_USE))
            return true;
    }
    return false;
}

void pl_study_free(pl_study *study) {
    pl_forget_typical_holders(study);
    pl_tracer_free(study->tracer);
    PL_EACH (deletion, &study->deletions)
        pl_array_free(&(*deletion)->executions);
    pl_array_free(&study->deletions);
    pl_map *const maps[] = {&study->completed,
                            &study->deletions_by_variable,
                            &study->deletions_by_field,
                            &study->judged_paths,
                            &study->no_graph_by_site,
                            &study->storing_edits,
                            &study->aliases,
                            &study->reached,
                            &study->graph_work,
                            &study->seen_holding,
                            &study->withheld};
    for (size_t i = 0; i < PL_COUNT(maps); i++)
        pl_map_free(maps[i]);
    pl_visits_free(&study->visits);
}

void pl_conclude_study(pl_study *study) {
    pl_list_withheld(study);
    share_out_objects(study);
    PL_EACH (edit, &study->proposals) {
        if ((*edit)->objects.count && is_worth_telling(study, *edit))
            add_finding(study, *edit);
        else if ((*edit)->change.action == PL_DETACH)
            pl_push(&study->analysis->edits, *edit); /* It may yet be the remedy for some growth. */
        else
            pl_edit_free(*edit);
    }
    pl_array_free(&study->proposals);
}

void pl_study_tensors(pl_analysis *analysis) {
    const pl_heap *heap = analysis->heap;
    pl_study study = {analysis,          heap,         heap->tensors, analysis->contexts.arena,
                      analysis->project, .visits = {0}};
    if (!heap->events.count || heap->process->lost_events)
        return;
    pl_project_parse_all(study.project, true);
    pl_visits_build(&study.visits, heap, analysis->project);
    for (size_t i = 0; i < heap->objects.count; i++)
        if (!heap->objects.items[i].unknown_future)
            pl_map_put(&study.completed, heap->tensors->all.items[i].allocation_site, 1);
    pl_learn_graph_work(&study);
    if (!may_have_unseen_backward(heap)) {
        pl_propose_no_graph(&study);
        pl_propose_detaching(&study);
    }
    pl_propose_dropping_stores(&study);
    pl_propose_clearing(&study);
    pl_learn_typical_holders(&study);
    pl_find_reference_intervals(&study);
    pl_propose_donation(&study);
    pl_conclude_study(&study);
    find_idle_bytes(&study);
    pl_study_free(&study);
}
