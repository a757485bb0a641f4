/* Writes JSON. Each function takes the member's name, or NULL within an array. */
#ifndef PL_REPORT_JSON_WRITER_H
#define PL_REPORT_JSON_WRITER_H

#include "model/gauges.h"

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

/* These put brackets around what the next statement writes. Do not jump out of that statement. */
#define PL_JSON_ARRAY(json, name)                                                                  \
    for (pl_json_open(json, name, '['); !(json)->has_items; pl_json_close(json, ']'))
#define PL_JSON_OBJECT(json, name)                                                                 \
    for (pl_json_open(json, name, '{'); !(json)->has_items; pl_json_close(json, '}'))

/* An array with what the next statement writes for each item, or with an object of that. */
#define PL_JSON_LIST(json, name, item, array)                                                      \
    PL_JSON_ARRAY (json, name)                                                                     \
        PL_EACH (item, array)
#define PL_JSON_OBJECTS(json, name, item, array)                                                   \
    PL_JSON_LIST (json, name, item, array)                                                         \
        PL_JSON_OBJECT (json, NULL)

void pl_json_null(pl_json *json, const char *name);
void pl_json_bool(pl_json *json, const char *name, bool value);
void pl_json_signed(pl_json *json, const char *name, int64_t value);
/* These two write null for PL_UNREAD. */
void pl_json_number(pl_json *json, const char *name, uint64_t value);
void pl_json_duration(pl_json *json, const char *name, uint64_t nanoseconds);
/* These write null unless the value is known. */
void pl_json_maybe(pl_json *json, const char *name, bool known, uint64_t value);
void pl_json_seconds(pl_json *json, const char *name, bool known, uint64_t nanoseconds);
void pl_json_decimal(pl_json *json, const char *name, bool known, double value);
/* NULL is written as null, and a byte that is not UTF-8 as U+FFFD. */
void pl_json_string(pl_json *json, const char *name, const char *value);

/* Opens an object for something that exists and returns true, or else writes null. */
static inline bool pl_json_open_for(pl_json *json, const char *name, const void *thing) {
    if (thing)
        pl_json_open(json, name, '{');
    else
        pl_json_null(json, name);
    return thing != NULL;
}

#endif
