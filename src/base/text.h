/* Strings: building them, testing them, and writing sizes and times for people.
 * For the peakline program only. */
#ifndef PL_BASE_TEXT_H
#define PL_BASE_TEXT_H

#include "base/array.h"

#include <stdarg.h>

/* A growing string, terminated whenever it is not empty. Free it with pl_array_free. */
typedef PL_ARRAY(char) pl_text;

void pl_text_add(pl_text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The same for the next item of a list: the separator goes before it, unless the text is empty. */
#define pl_text_add_item(text, separator, ...)                                                     \
    ((text)->count ? pl_text_add(text, "%s", separator) : (void)0, pl_text_add(text, __VA_ARGS__))
void pl_text_add_list(pl_text *text, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
void pl_text_add_bytes(pl_text *text, const char *bytes, size_t size);
const char *pl_text_string(const pl_text *text);

/* Appends a whole regular file of at most `limit` bytes, and says whether that worked. */
bool pl_text_add_file(pl_text *text, const char *path, size_t limit);

/* Returned by value, so `pl_size(n).text` can stand among printf's arguments. */
typedef struct {
    char text[32];
} pl_figure;

pl_figure pl_size(uint64_t bytes);
pl_figure pl_duration(uint64_t nanoseconds);

/* What failed, on what, and what to do next: one line, without the program's name. */
typedef struct {
    char message[4608];
} pl_error;

/* Fills in the error, unless that is NULL, and returns false. */
bool pl_fail(pl_error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

bool pl_starts_with(const char *string, const char *prefix);
bool pl_ends_with(const char *string, const char *suffix);
const char *pl_base_name(const char *path);

/* The length of the well-formed UTF-8 character at the start of `string`, or 0. */
size_t pl_utf8_length(const char *string);

/* That character's number, or U+FFFD if it is not well-formed. */
uint32_t pl_code_point(const char *string);

/* Whether that character may be shown as it is: it is well-formed, is no control character, and
 * can neither hide text nor change its direction. */
bool pl_is_printable(const char *string);

/* Appends bytes, with U+FFFD for each character that is neither printable nor among `kept`. */
void pl_text_add_printable(pl_text *text, const char *bytes, size_t size, const char *kept);

/* The length of a line of a text, and where the next begins. That is at the zero after the last. */
size_t pl_line_length(const char *line);
const char *pl_next_line(const char *line);

/* Finds `make` in `void (anonymous namespace)::pool<float>::make<int>(size_t)`. */
const char *pl_bare_name(const char *function, size_t *size);

#endif
