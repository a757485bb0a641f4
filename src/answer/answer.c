#include "answer/build.h"

void *pl_keep_items(const pl_answer *answer, void *items, size_t size, size_t allocated) {
    void *kept = size ? memcpy(pl_arena_allocate(answer->arena, size), items, size) : NULL;
    pl_free(items, allocated);
    return kept;
}

void pl_answer_make(pl_answer *answer, pl_run *run, pl_question question, pl_progress *progress) {
    if (question.at.kind == PL_AT_NOW)
        question.at.kind = run->is_running ? PL_AT_EXIT : PL_AT_PEAK;
    *answer = (pl_answer){.run = run, .question = question, .notes = &run->notes};
    answer->arena = pl_allocate(sizeof *answer->arena);
    answer->analyses = pl_arena_new(answer->arena, pl_analyses, 1);
    if (question.without_advice)
        pl_survey(answer->analyses, run);
    else
        pl_analyse(answer->analyses, run, progress);
    if (question.every_line)
        pl_array_free(&run->focus);

    answer->ending = pl_describe_ending(answer->arena, run);

    pl_answer_spaces(answer);
    PL_EACH (space, &answer->spaces)
        pl_answer_pools(answer, space);
    pl_answer_findings(answer);
    pl_answer_ranking(answer);
    PL_EACH (space, &answer->spaces) {
        pl_answer_sections(answer, space);
        pl_answer_suggestions(answer, space);
    }
    pl_answer_verdicts(answer);
    pl_answer_patch(answer);

    pl_answer_processes(answer);
    pl_answer_time(answer);
    pl_answer_devices(answer);
    pl_answer_steps(answer);
}

void pl_answer_free(pl_answer *answer) {
    if (!answer->run)
        return;
    pl_step_totals_free(&answer->steps);
    pl_lines_free(&answer->time.lines);
    pl_analyses_free(answer->analyses);
    pl_arena_free(answer->arena);
    pl_free(answer->arena, sizeof *answer->arena);
    *answer = (pl_answer){0};
}
