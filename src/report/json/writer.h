/* Writes JSON. Each function takes the member's name, or NULL within an array. */
#ifndef PL_REPORT_JSON_WRITER_H
#define PL_REPORT_JSON_WRITER_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct {
    FILE *out;
    unsigned depth;
    bool compact;   /* Without white space. */
    bool has_items; /* In the innermost open object or array. */
} pl_json;

/* `bracket` is '{' or '[' to open, and '}' or ']' to close. */
void pl_json_open(pl_json *json, const char *name, char bracket);
void pl_json_close(pl_json *json, char bracket);

void pl_json_null(pl_json *json, const char *name);
void pl_json_bool(pl_json *json, const char *name, bool value);
void pl_json_number(pl_json *json, const char *name, uint64_t value);
void pl_json_signed(pl_json *json, const char *name, int64_t value);
/* These write null unless the value is known. */
void pl_json_maybe(pl_json *json, const char *name, bool known, uint64_t value);
void pl_json_seconds(pl_json *json, const char *name, bool known, uint64_t nanoseconds);
void pl_json_decimal(pl_json *json, const char *name, bool known, double value);
/* NULL is written as null, and a byte that is not UTF-8 as U+FFFD. */
void pl_json_string(pl_json *json, const char *name, const char *value);

#endif
