/* Advice as JSON: findings, the plan, steps to check, withheld edits, suggestions and verdicts. */
#include "report/json/parts.h"

static void put_statement(pl_json *json, const char *name, const pl_source_lines *statement) {
    if (!pl_json_open_for(json, name, statement))
        return;
    pl_json_place_members(json, &statement->first);
    pl_json_maybe(json, "last_line", statement->first.file, statement->last_line);
    pl_json_close(json, '}');
}

static void put_statements(pl_json *json, const char *name, const pl_source_lines_list *list) {
    PL_JSON_LIST (json, name, statement, list)
        put_statement(json, NULL, *statement);
}

static void put_buffer_members(pl_json *json, const pl_recipe *recipe) {
    put_statement(json, "allocation", recipe->allocation);
    put_statements(json, "moves", &recipe->moves);
    put_statements(json, "old_releases", &recipe->old_releases);
    PL_JSON_LIST (json, "wait_for", place, &recipe->wait_for)
        pl_json_place(json, NULL, *place);
    pl_json_bool(json, "keep_wait", recipe->keep_wait);
    pl_json_bool(json, "loop_ran_once", recipe->loop_ran_once);
    if (recipe->kept_bytes != PL_UNREAD)
        pl_json_number(json, "kept_bytes", recipe->kept_bytes);
    if (strcmp(recipe->action, "reuse") == 0)
        put_statement(json, "donor", recipe->donor);
    if (recipe->transfer_bytes != PL_UNREAD) {
        put_statement(json, "resume_before", recipe->resume_before);
        pl_json_number(json, "transfer_bytes", recipe->transfer_bytes);
        pl_json_duration(json, "transfer_s", recipe->transfer_ns);
    }
}

static void put_recipe(pl_json *json, const pl_recipe *recipe) {
    if (!pl_json_open_for(json, "edit", recipe))
        return;
    pl_json_string(json, "action", recipe->action);
    pl_json_string(json, "side", recipe->side);
    put_statement(json, "statement", recipe->statement);
    if (recipe->is_for_tensors) {
        pl_json_string(json, "code", recipe->code);
        pl_json_string(json, "replaces", recipe->replaces);
        put_statements(json, "moves", &recipe->moves);
    } else {
        put_buffer_members(json, recipe);
    }
    pl_json_close(json, '}');
}

static uint64_t number_of(const pl_answer *answer, const pl_advice *finding) {
    return (uint64_t)(finding - answer->findings.items);
}

static void put_finding(pl_json *json, const pl_answer *answer, const pl_advice *finding) {
    pl_json_number(json, "number", number_of(answer, finding));
    pl_json_string(json, "pattern", finding->pattern_name);
    pl_json_string(json, "space", finding->space->name);
    pl_json_number(json, "pid", finding->space->pid);
    pl_json_place(json, "made_at", pl_user_line(finding->stack));
    pl_json_place(json, "change_at", &finding->at);
    pl_json_string(json, "held_by", finding->held_by);
    pl_json_string(json, "name", finding->name);
    pl_json_number(json, "bytes", finding->bytes);
    pl_json_number(json, "count", finding->count);
    pl_json_number(json, "saves_bytes", finding->saves_bytes);
    pl_json_bool(json, "estimated", finding->is_estimated);
    pl_json_bool(json, "beside_plan", finding->beside_plan);
    pl_json_string(json, "safety", finding->safety);
    PL_JSON_OBJECTS (json, "doubts", doubt, &finding->doubts) {
        pl_json_string(json, "file", doubt->file);
        pl_json_maybe(json, "line", doubt->file, doubt->line);
        pl_json_string(json, "reason", doubt->reason);
    }
    pl_json_string(json, "evidence", finding->evidence);
    pl_json_string(json, "advice", finding->text);
    if (finding->bytes_per_second != PL_UNREAD)
        pl_json_number(json, "bytes_per_s", finding->bytes_per_second);
    if (finding->compile_ns != PL_UNREAD)
        pl_json_duration(json, "compile_s", finding->compile_ns);
    pl_json_stack(json, finding->stack);
    put_recipe(json, finding->recipe);
}

static void open_item(pl_json *json, const pl_space_answer *space) {
    pl_json_open(json, NULL, '{');
    pl_json_string(json, "space", space->name);
    pl_json_number(json, "pid", space->pid);
}

static void put_steps(pl_json *json, const pl_answer *answer, const char *name,
                      pl_advice_kind kind) {
    PL_JSON_LIST (json, name, space, &answer->spaces) {
        PL_EACH (entry, &space->sections[kind].entries) {
            if (entry->starts_step) {
                open_item(json, space);
                pl_json_open(json, "findings", '[');
            }
            pl_json_number(json, NULL, number_of(answer, entry->finding));
            if (entry->ends_step) {
                pl_json_close(json, ']');
                pl_json_number(json, "peak_bytes_after", entry->peak_after);
                pl_json_bool(json, "estimated", entry->is_estimated);
                pl_json_close(json, '}');
            }
        }
    }
}

static void put_patch(pl_json *json, const pl_answer *answer) {
    pl_json_string(json, "patch", answer->patch.diff);
    PL_JSON_OBJECTS (json, "unpatched", one, &answer->patch.left_out) {
        pl_json_number(json, "finding", number_of(answer, one->finding));
        pl_json_string(json, "reason", one->reason);
    }
}

void pl_json_advice(pl_json *json, const pl_answer *answer) {
    PL_JSON_OBJECTS (json, "findings", finding, &answer->findings)
        put_finding(json, answer, finding);
    put_steps(json, answer, "plan", PL_ADVICE_PLAN);
    put_patch(json, answer);
    put_steps(json, answer, "checks", PL_ADVICE_CHECKS);
    PL_JSON_LIST (json, "withheld", space, &answer->spaces) {
        PL_EACH (entry, &space->sections[PL_ADVICE_WITHHELD].entries) {
            open_item(json, space);
            pl_json_place(json, "at", entry->at);
            pl_json_number(json, "bytes", entry->bytes);
            pl_json_string(json, "reason", entry->text);
            pl_json_close(json, '}');
        }
    }
}

void pl_json_space_advice(pl_json *json, const pl_answer *answer, const pl_space_answer *space) {
    pl_json_open(json, "verdict", '{');
    pl_json_string(json, "kind", space->verdict.name);
    pl_json_string(json, "text", space->verdict.text);
    pl_json_close(json, '}');
    PL_JSON_OBJECTS (json, "suggestions", one, &space->suggestions) {
        pl_json_string(json, "remedy", one->remedy);
        pl_json_place(json, "at", one->at.file || one->at.module ? &one->at : NULL);
        pl_json_string(json, "advice", one->advice);
        pl_json_number(json, "peak_bytes_after", one->peak_bytes_after);
        pl_json_bool(json, "estimated", one->is_estimated);
        pl_json_string(json, "results", one->results);
        PL_JSON_LIST (json, "findings", finding, &one->findings)
            pl_json_number(json, NULL, number_of(answer, *finding));
    }
}
