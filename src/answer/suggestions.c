/* The changes beyond the plan, each as one thing that a user or a program can try. */
#include "analysis/tensors/recompute.h"
#include "analysis/tensors/study.h"
#include "answer/build.h"

static bool is_within(const pl_nn_module *inner, const pl_nn_module *nn_module) {
    while (inner && inner != nn_module)
        inner = inner->outer;
    return inner != NULL;
}

/* The innermost of the user's lines under which the whole of a module's first call ran. If that
 * call's operators have the stacks main:30 > forward:12 and main:30 > forward:13, it is main:30.
 * A `forward` of one line is in all those stacks too, and only the source shows whose it is. */
static pl_place call_of(const pl_analysis *analysis, const pl_nn_module *nn_module) {
    const pl_heap *heap = analysis->heap;
    const pl_stack *first = NULL;
    size_t shared = 0;
    PL_EACH (one, &heap->tensors->operators) {
        bool is_its_own = !one->in_backward && is_within(one->nn_module, nn_module);
        if (!is_its_own && first)
            break;
        if (!is_its_own)
            continue;
        const pl_stack *stack = pl_stack_of(heap, one->first_event);
        shared = first ? PL_MIN(shared, stack->count) : stack->count;
        first = first ? first : stack;
        for (size_t depth = 0; depth < shared; depth++)
            if (pl_place_key(pl_frame_at(stack, depth)) != pl_place_key(pl_frame_at(first, depth)))
                shared = depth;
    }
    size_t outer_forwards = 0; /* Those of modules of the same class that contain this one. */
    for (const pl_nn_module *outer = nn_module->outer; outer; outer = outer->outer)
        outer_forwards += outer->type == nn_module->type;
    for (size_t depth = 0; depth < shared; depth++) {
        const pl_ast *line = pl_statement_at_place(analysis->project, pl_frame_at(first, depth));
        if (pl_is_in_forward_of(analysis->project, line, nn_module->type) && !outer_forwards--)
            shared = depth;
    }
    return shared ? *pl_frame_at(first, shared - 1) : (pl_place){0};
}

static void add_checkpoints(const pl_answer *answer, pl_space_answer *space) {
    const pl_analysis *analysis = pl_analysis_of(answer, space->heap);
    const pl_entry *entry = space->sections[PL_ADVICE_CHECKPOINTS].entries.items;
    PL_EACH (one, &analysis->recomputes) {
        if (one->space != space->index)
            continue;
        pl_push(
            &space->suggestions,
            (pl_suggestion){.remedy = "checkpoint",
                            .at = call_of(analysis, one->first),
                            .advice = PL_WORDS_IN(answer, "put %s around %s.%s%s",
                                                  space->heap->tensors->words[PL_WORD_RECOMPUTE],
                                                  entry->text, entry->warning ? " " : "",
                                                  entry->warning ? entry->warning : ""),
                            .peak_bytes_after = one->further_peak_bytes,
                            .peak_bytes_alone = one->peak_bytes_after,
                            .is_estimated = true,
                            .results = entry->warning ? "changes" : "same",
                            .nn_module = one->first,
                            .module_count = one->count,
                            .reason = pl_recompute_effect(analysis, one)});
        PL_EACH (index, &one->further)
            pl_push(&pl_last(&space->suggestions)->findings, pl_advice_numbered(space, *index));
        pl_keep(answer, &pl_last(&space->suggestions)->findings);
        entry++;
    }
}

/* Makes one suggestion of some entries that are to be followed together. */
static pl_suggestion *add_entries(const pl_answer *answer, pl_space_answer *space,
                                  const char *remedy, const pl_entry *entries, size_t count) {
    pl_suggestion made = {remedy, *entries->at, .results = "same"};
    pl_text advice = {0};
    for (const pl_entry *entry = entries; entry < entries + count; entry++) {
        if (entry != entries)
            pl_text_add(&advice, " And at %s, ", pl_place_text(answer->arena, entry->at));
        pl_text_add(&advice, "%s", entry->finding->text);
        pl_push(&made.findings, entry->finding);
        made.results = entry->finding->doubts.count ? "unchecked" : made.results;
    }
    made.advice = pl_intern_text(answer->arena, &advice);
    pl_keep(answer, &made.findings);
    pl_push(&space->suggestions, made);
    return pl_last(&space->suggestions);
}

static void add_beside(const pl_answer *answer, pl_space_answer *space) {
    const pl_advice_section *section = &space->sections[PL_ADVICE_BESIDE];
    if (!section->entries.count)
        return;
    pl_suggestion *made =
        add_entries(answer, space, "offload", section->entries.items, section->entries.count);
    made->peak_bytes_after = space->offloaded_peak_bytes;
}

static void add_pool(const pl_answer *answer, pl_space_answer *space) {
    const pl_advice_section *section = &space->sections[PL_ADVICE_POOL];
    for (size_t i = 0; !section->is_borrowed && i < section->entries.count; i++) {
        const pl_entry *entry = &section->entries.items[i];
        const pl_finding *found = pl_finding_of(answer, entry->finding);
        add_entries(answer, space, "pool", entry, 1)->peak_bytes_after =
            found->saves_bytes ? found->peak_with_plan : PL_UNREAD;
    }
}

void pl_answer_suggestions(const pl_answer *answer, pl_space_answer *space) {
    add_beside(answer, space);
    add_checkpoints(answer, space);
    add_pool(answer, space);
    pl_keep(answer, &space->suggestions);
}
