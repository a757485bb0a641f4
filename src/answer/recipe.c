/* Describes an edit by its statements, for a program to follow. */
#include "analysis/edits/old_releases.h"
#include "analysis/findings/advice.h"
#include "answer/build.h"

static const pl_source_lines *lines_of(const pl_answer *answer, const pl_node *statement) {
    if (!statement || statement->kind != PL_STATEMENT)
        return NULL;
    pl_source_lines *lines = pl_arena_new(answer->arena, pl_source_lines, 1);
    *lines = (pl_source_lines){pl_insertion_place((pl_insertion_point){statement, false}),
                               statement->last_line};
    return lines;
}

/* A statement that is reached by several calls is listed once. */
static pl_source_lines_list list_of(const pl_answer *answer, const pl_statements *statements) {
    pl_source_lines_list list = {0};
    for (size_t i = 0; i < statements->count; i++)
        if (pl_is_first_of_its_source(statements->items, i))
            pl_push(&list, lines_of(answer, statements->items[i]));
    pl_keep(answer, &list);
    return list;
}

static void describe_buffer_edit(const pl_answer *answer, const pl_analysis *analysis, pl_fix fix,
                                 pl_recipe *recipe) {
    const pl_edit *edit = fix.edit;
    recipe->allocation = lines_of(answer, edit->group->named);
    pl_statements releases = {0};
    if (edit->change.action == PL_RELEASE || edit->change.action == PL_REMOVE)
        pl_old_releases(&analysis->contexts, &edit->objects, &releases);
    recipe->old_releases = list_of(answer, &releases);
    pl_array_free(&releases);
    PL_EACH (queue, &edit->effects.queues)
        if (fix.waits && (edit->change.must_wait || !edit->change.wait_moves))
            pl_push(&recipe->wait_for, pl_user_line(analysis->heap->queues.items[*queue].stack));
    pl_keep(answer, &recipe->wait_for);
    recipe->keep_wait = edit->change.keep_wait;
    recipe->loop_ran_once = edit->premises.loop;
    if (edit->change.action == PL_SHRINK)
        recipe->kept_bytes = edit->change.kept_bytes;
    if (edit->change.action == PL_REUSE)
        recipe->donor = lines_of(answer, edit->change.donor->named);
    if (edit->change.action == PL_OFFLOAD) {
        uint64_t ns = pl_transfer_ns(analysis->heap, edit);
        recipe->resume_before = lines_of(answer, edit->change.offload.resume.statement);
        recipe->transfer_bytes = edit->change.offload.transfer_bytes;
        recipe->transfer_ns = ns ? ns : PL_UNREAD;
    }
}

const pl_recipe *pl_recipe_of(const pl_answer *answer, const pl_analysis *analysis,
                              const pl_finding *finding) {
    const pl_edit *edit = finding->fix.edit;
    if (edit->change.action == PL_ADVISE || pl_changes_shared_line(edit))
        return NULL;
    pl_recipe *recipe = pl_arena_new(answer->arena, pl_recipe, 1);
    *recipe = (pl_recipe){.action = pl_edit_traits(edit)->name,
                          .side = pl_edit_traits(edit)->side,
                          .statement = lines_of(answer, edit->change.insertion.statement),
                          .moves = list_of(answer, &edit->change.moves),
                          .is_for_tensors = pl_acts_on_holders(edit),
                          .code = edit->change.code,
                          .replaces = edit->change.replaces,
                          .kept_bytes = PL_UNREAD,
                          .transfer_bytes = PL_UNREAD,
                          .transfer_ns = PL_UNREAD};
    if (!recipe->is_for_tensors)
        describe_buffer_edit(answer, analysis, finding->fix, recipe);
    return recipe;
}
