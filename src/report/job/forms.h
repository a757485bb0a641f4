/* What the forms of the answer say of a job as a whole. */
#ifndef PL_REPORT_JOB_FORMS_H
#define PL_REPORT_JOB_FORMS_H

#include "answer/job/compare.h"
#include "report/json_writer.h"
#include "report/screen.h"

/* It goes above the answer for the rank that is shown. */
void pl_show_job(pl_screen *screen, const pl_contrast *contrast);

/* The member `job`, which is null without a contrast. */
void pl_json_job(pl_json *json, const pl_contrast *contrast);

/* Items for `heaps` and `spaces`, of the ranks that are not in the run. */
void pl_json_other_processes(pl_json *json, const pl_contrast *contrast, const pl_run *run);
void pl_json_other_spaces(pl_json *json, const pl_contrast *contrast, const pl_run *run);

#endif
