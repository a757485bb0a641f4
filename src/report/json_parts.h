/* What the files of the JSON report share. */
#ifndef PL_REPORT_JSON_PARTS_H
#define PL_REPORT_JSON_PARTS_H

#include "report/json_writer.h"
#include "report/report.h"

/* These add members to the object that is open. */
void pl_json_place_members(pl_json *json, const pl_place *place);
void pl_json_time_members(pl_json *json, const pl_run *run, const pl_time *time);
void pl_json_footprint_members(pl_json *json, const pl_run *run, const pl_heap *heap,
                               uint32_t space);
void pl_json_census_members(pl_json *json, const pl_run *run, const pl_heap *heap, uint32_t space,
                            const pl_report_options *options);
void pl_json_pool_at(pl_json *json, const pl_run *run, const pl_heap *heap, uint32_t space,
                     pl_moment at);

void pl_json_place(pl_json *json, const char *name, const pl_place *place);
void pl_json_stack(pl_json *json, const pl_stack *stack);

/* The report's members `findings`, `plan`, `checks` and `withheld`. */
void pl_json_advice(pl_json *json, const pl_answer *answer);

/* Writes null if the space is no pool. */
void pl_json_pool(pl_json *json, const char *name, const pl_heap *heap, uint32_t space,
                  uint32_t event);

/* The report's members about time, other than `lines`; and about the monitored devices. */
void pl_json_times(pl_json *json, const pl_run *run);
void pl_json_devices(pl_json *json, const pl_run *run);
void pl_json_steps(pl_json *json, const pl_run *run);

#endif
