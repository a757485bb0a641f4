/* The forms of the answer. Each writes all of it to a stream, and decides nothing but its layout.
 */
#ifndef PL_REPORT_REPORT_H
#define PL_REPORT_REPORT_H

#include "answer/annotation.h"
#include "answer/check/check.h"
#include "answer/diff/comparison.h"

#include <stdio.h>

typedef struct {
    bool all; /* Everything, instead of one screen. */
    bool colour;
    unsigned width;
    const pl_contrast *job; /* That which the run is a part or all of, or NULL. */
    const char *saved_to;   /* To say at the end, or NULL. */
    bool is_newest;         /* That run would be found without being named. */
} pl_report_options;

void pl_report_text(FILE *out, const pl_answer *answer, const pl_report_options *options);
void pl_report_json(FILE *out, const pl_answer *answer, const pl_report_options *options);
void pl_report_markdown(FILE *out, const pl_answer *answer, const pl_report_options *options);

/* What is alive at the moment that was asked for, without advice. */
void pl_report_now(FILE *out, const pl_answer *answer, const pl_report_options *options,
                   unsigned most_lines);

void pl_report_source(FILE *out, const pl_annotated_source *file, const pl_report_options *options);
void pl_report_check_line(FILE *out, const pl_check_line *line, const pl_report_options *options);

void pl_comparison_text(FILE *out, const pl_comparison *comparison,
                        const pl_report_options *options);
void pl_comparison_json(FILE *out, const pl_comparison *comparison);

#endif
