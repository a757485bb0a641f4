/* What the files of the JSON report share. */
#ifndef PL_REPORT_JSON_PARTS_H
#define PL_REPORT_JSON_PARTS_H

#include "report/json/writer.h"
#include "report/report.h"

/* These write null for PL_UNREAD. */
void pl_json_figure(pl_json *json, const char *name, uint64_t value);
void pl_json_duration(pl_json *json, const char *name, uint64_t nanoseconds);

void pl_json_strings(pl_json *json, const char *name, const char *const *strings, size_t count);
void pl_json_place(pl_json *json, const char *name, const pl_place *place);
void pl_json_stack(pl_json *json, const pl_stack *stack);

/* These are items of the array that is open. */
void pl_json_space(pl_json *json, const pl_answer *answer, const pl_space_answer *space);
void pl_json_failure(pl_json *json, const pl_failed_allocation *failure);

/* So are these, for `processes` and `spaces`: those of the ranks that are not in the run. */
void pl_json_other_processes(pl_json *json, const pl_contrast *contrast, const pl_run *run);
void pl_json_other_spaces(pl_json *json, const pl_contrast *contrast, const pl_run *run);

/* These add members to the object that is open. */
void pl_json_place_members(pl_json *json, const pl_place *place);
void pl_json_space_advice(pl_json *json, const pl_answer *answer, const pl_space_answer *space);
void pl_json_advice(pl_json *json, const pl_answer *answer);
void pl_json_time(pl_json *json, const pl_answer *answer);
void pl_json_job(pl_json *json, const pl_contrast *contrast);

#endif
