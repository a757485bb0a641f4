/* What the files of the JSON report share. */
#ifndef PL_REPORT_JSON_PARTS_H
#define PL_REPORT_JSON_PARTS_H

#include "report/json/writer.h"
#include "report/report.h"

void pl_json_place(pl_json *json, const char *name, const pl_place *place);
void pl_json_stack(pl_json *json, const pl_stack *stack);

/* Each writes an item of the array that is open. */
void pl_json_process(pl_json *json, const pl_process_answer *process);
void pl_json_space(pl_json *json, const pl_answer *answer, const pl_space_answer *space);

/* Items for `processes` and `spaces`: those of the ranks that are not in the run. */
void pl_json_other_processes(pl_json *json, const pl_contrast *contrast, const pl_run *run);
void pl_json_other_spaces(pl_json *json, const pl_contrast *contrast, const pl_run *run);

/* These add members to the object that is open. */
void pl_json_place_members(pl_json *json, const pl_place *place);
void pl_json_space_advice(pl_json *json, const pl_answer *answer, const pl_space_answer *space);
void pl_json_failure(pl_json *json, const pl_failed_allocation *failure);
void pl_json_advice(pl_json *json, const pl_answer *answer);
void pl_json_time(pl_json *json, const pl_answer *answer);
void pl_json_job(pl_json *json, const pl_contrast *contrast);

#endif
