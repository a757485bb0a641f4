#include "report/json/writer.h"

#include "base/text.h"

#include <inttypes.h>

/* JSON spells what lies above U+FFFF as a surrogate pair. */
static void put_escape(FILE *out, uint32_t code) {
    if (code > 0xffff)
        fprintf(out, "\\u%04x\\u%04x", 0xd800 + ((code - 0x10000) >> 10), 0xdc00 + (code & 0x3ff));
    else
        fprintf(out, "\\u%04x", code);
}

static void put_string(FILE *out, const char *text) {
    fputc('"', out);
    for (size_t length; *text; text += PL_MAX(length, 1)) {
        length = pl_utf8_length(text);
        if (!length)
            fputs("\\ufffd", out);
        else if (*text == '"' || *text == '\\')
            fprintf(out, "\\%c", *text);
        else if (!pl_is_printable(text))
            put_escape(out, pl_code_point(text));
        else
            fwrite(text, 1, length, out);
    }
    fputc('"', out);
}

static void start_value(pl_json *json, const char *name) {
    if (json->depth && json->has_items)
        fputc(',', json->out);
    if (json->depth && !json->compact)
        fprintf(json->out, "\n%*s", (int)json->depth * 2, "");
    json->has_items = true;
    if (name) {
        put_string(json->out, name);
        fputs(json->compact ? ":" : ": ", json->out);
    }
}

void pl_json_open(pl_json *json, const char *name, char bracket) {
    start_value(json, name);
    fputc(bracket, json->out);
    json->depth++;
    json->has_items = false;
}

void pl_json_close(pl_json *json, char bracket) {
    json->depth--;
    if (json->has_items && !json->compact)
        fprintf(json->out, "\n%*s", (int)json->depth * 2, "");
    fprintf(json->out, "%c%s", bracket, json->depth ? "" : "\n");
    json->has_items = true;
}

void pl_json_null(pl_json *json, const char *name) {
    start_value(json, name);
    fputs("null", json->out);
}

void pl_json_bool(pl_json *json, const char *name, bool value) {
    start_value(json, name);
    fputs(value ? "true" : "false", json->out);
}

void pl_json_number(pl_json *json, const char *name, uint64_t value) {
    pl_json_maybe(json, name, value != PL_UNREAD, value);
}

void pl_json_duration(pl_json *json, const char *name, uint64_t nanoseconds) {
    pl_json_seconds(json, name, nanoseconds != PL_UNREAD, nanoseconds);
}

void pl_json_signed(pl_json *json, const char *name, int64_t value) {
    start_value(json, name);
    fprintf(json->out, "%" PRId64, value);
}

void pl_json_maybe(pl_json *json, const char *name, bool known, uint64_t value) {
    start_value(json, name);
    fprintf(json->out, known ? "%" PRIu64 : "null", value);
}

void pl_json_seconds(pl_json *json, const char *name, bool known, uint64_t nanoseconds) {
    pl_json_maybe(json, name, known, nanoseconds / 1000000000);
    if (known)
        fprintf(json->out, ".%09" PRIu64, nanoseconds % 1000000000);
}

void pl_json_decimal(pl_json *json, const char *name, bool known, double value) {
    start_value(json, name);
    fprintf(json->out, known ? "%.15g" : "null", value);
}

void pl_json_string(pl_json *json, const char *name, const char *value) {
    start_value(json, name);
    if (value)
        put_string(json->out, value);
    else
        fputs("null", json->out);
}
