/* The JSON report's findings, plan, steps to check and withheld edits. */
#include "analysis/edits/old_releases.h"
#include "analysis/findings/advice.h"
#include "report/json_tensors.h"

static void put_statement(pl_json *json, const char *name, const pl_node *statement) {
    if (!statement || statement->kind != PL_STATEMENT) {
        pl_json_null(json, name);
        return;
    }
    pl_place first = pl_insertion_place((pl_insertion_point){statement, false});
    pl_json_open(json, name, '{');
    pl_json_place_members(json, &first);
    pl_json_maybe(json, "last_line", first.file, statement->last_line);
    pl_json_close(json, '}');
}

static void put_statements(pl_json *json, const char *name, const pl_node *const *statements,
                           size_t count) {
    pl_json_open(json, name, '[');
    for (size_t i = 0; i < count; i++)
        if (pl_is_first_of_its_source(statements, i))
            put_statement(json, NULL, statements[i]);
    pl_json_close(json, ']');
}

static void put_edit(pl_json *json, const pl_analysis *analysis, pl_fix fix) {

    const pl_edit *edit = fix.edit;
    if (edit->change.action == PL_ADVISE || pl_changes_shared_line(edit)) {
        pl_json_null(json, "edit");
        return;
    }
    if (pl_acts_on_holders(edit)) {
        pl_json_holder_edit(json, edit);
        return;
    }
    pl_json_open(json, "edit", '{');
    pl_json_string(json, "action", pl_edit_traits(edit)->name);
    pl_json_string(json, "side", pl_edit_traits(edit)->side);
    put_statement(json, "statement", edit->change.insertion.statement);
    put_statement(json, "allocation", edit->group->named);
    put_statements(json, "moves", edit->change.moves.items, edit->change.moves.count);
    pl_statements releases = {0};
    if (edit->change.action == PL_RELEASE || edit->change.action == PL_REMOVE)
        pl_old_releases(&analysis->contexts, &edit->objects, &releases);
    put_statements(json, "old_releases", releases.items, releases.count);
    pl_array_free(&releases);
    pl_json_open(json, "wait_for", '[');
    PL_EACH (queue, &edit->effects.queues)
        if (fix.waits && (edit->change.must_wait || !edit->change.wait_moves))
            pl_json_place(json, NULL, pl_user_line(analysis->heap->queues.items[*queue].stack));
    pl_json_close(json, ']');
    pl_json_bool(json, "keep_wait", edit->change.keep_wait);
    pl_json_bool(json, "loop_ran_once", edit->premises.loop);
    if (edit->change.action == PL_SHRINK)
        pl_json_number(json, "kept_bytes", edit->change.kept_bytes);
    if (edit->change.action == PL_REUSE)
        put_statement(json, "donor", edit->change.donor->named);
    if (edit->change.action == PL_OFFLOAD) {
        uint64_t time = pl_transfer_ns(analysis->heap, edit);
        put_statement(json, "resume_before", edit->change.offload.resume.statement);
        pl_json_number(json, "transfer_bytes", edit->change.offload.transfer_bytes);
        pl_json_seconds(json, "transfer_s", time, time);
    }
    pl_json_close(json, '}');
}

static void put_doubts(pl_json *json, const pl_edit *edit) {
    pl_json_open(json, "doubts", '[');
    PL_EACH (doubt, &edit->doubts) {
        pl_json_open(json, NULL, '{');
        pl_json_string(json, "file", doubt->file);
        pl_json_maybe(json, "line", doubt->file, doubt->line);
        pl_json_string(json, "reason", doubt->reason);
        pl_json_close(json, '}');
    }
    pl_json_close(json, ']');
}

static void put_finding(pl_json *json, const pl_analysis *analysis, const pl_finding *finding) {
    const pl_edit *edit = finding->fix.edit;
    pl_place change = pl_insertion_place(edit->change.insertion);
    pl_json_open(json, NULL, '{');
    pl_json_string(json, "pattern", pl_pattern_name(finding->pattern));
    pl_json_string(json, "space", analysis->heap->spaces.items[finding->space].name);
    pl_json_number(json, "pid", analysis->heap->process->pid);
    pl_json_place(json, "made_at", pl_user_line(edit->group->stack));
    pl_json_place(json, "change_at", &change);
    pl_json_string(json, "held_by", finding->held_by);
    pl_json_string(json, "name", edit->group->name);
    pl_json_number(json, "bytes", finding->bytes);
    pl_json_number(json, "count", finding->count);
    pl_json_number(json, "saves_bytes", finding->saves_bytes);
    pl_json_bool(json, "beside_plan", finding->beside_plan);
    pl_json_string(json, "safety", pl_safety_name(edit));
    put_doubts(json, edit);
    pl_json_string(json, "evidence", pl_evidence_name(finding->evidence));
    pl_json_string(json, "advice", pl_full_advice(analysis->contexts.arena, finding));
    if (finding->pattern == PL_GROWTH)
        pl_json_number(json, "bytes_per_s", finding->bytes_per_second);
    if (finding->pattern == PL_RECOMPILATION)
        pl_json_seconds(json, "compile_s", true, finding->compile_ns);
    pl_json_stack(json, edit->group->stack);
    put_edit(json, analysis, finding->fix);
    pl_json_close(json, '}');
}

static void put_plan(pl_json *json, const pl_answer *answer, bool to_check) {
    size_t earlier_findings = 0;
    pl_json_open(json, to_check ? "checks" : "plan", '[');
    PL_EACH_ANALYSIS (analysis, answer) {
        const pl_plan *plan = to_check ? &analysis->checks : &analysis->plan;
        PL_EACH (step, plan) {
            pl_json_open(json, NULL, '{');
            pl_json_string(json, "space", analysis->heap->spaces.items[step->space].name);
            pl_json_number(json, "pid", analysis->heap->process->pid);
            pl_json_open(json, "findings", '[');
            PL_EACH (index, &step->findings)
                pl_json_number(json, NULL, earlier_findings + *index);
            pl_json_close(json, ']');
            pl_json_number(json, "peak_bytes_after", step->peak_bytes_after);
            pl_json_close(json, '}');
        }
        earlier_findings += analysis->findings.count;
    }
    pl_json_close(json, ']');
}

static void put_withheld(pl_json *json, const pl_analysis *analysis, const pl_withheld *withheld) {
    pl_json_open(json, NULL, '{');
    pl_json_string(json, "space", analysis->heap->spaces.items[withheld->space].name);
    pl_json_number(json, "pid", analysis->heap->process->pid);
    pl_json_place(json, "at", &withheld->at);
    pl_json_number(json, "bytes", withheld->bytes);
    pl_json_string(json, "reason", withheld->reason);
    pl_json_close(json, '}');
}

void pl_json_advice(pl_json *json, const pl_answer *answer) {
    pl_json_open(json, "findings", '[');
    PL_EACH_ANALYSIS (analysis, answer)
        PL_EACH (finding, &analysis->findings)
            put_finding(json, analysis, finding);
    pl_json_close(json, ']');
    put_plan(json, answer, false);
    put_plan(json, answer, true);
    pl_json_open(json, "withheld", '[');
    PL_EACH_ANALYSIS (analysis, answer)
        PL_EACH (withheld, &analysis->withheld)
            put_withheld(json, analysis, withheld);
    pl_json_close(json, ']');
}
