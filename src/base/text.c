#include "base/text.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

void pl_text_add_list(pl_text *text, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (length > 0 && pl_reserve(text, (size_t)length + 1)) {
        vsnprintf(text->items + text->count, (size_t)length + 1, format, arguments);
        text->count += (size_t)length;
    }
}

void pl_text_add(pl_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    pl_text_add_list(text, format, arguments);
    va_end(arguments);
}

void pl_text_add_bytes(pl_text *text, const char *bytes, size_t size) {
    if (size && pl_reserve(text, size + 1)) {
        memcpy(text->items + text->count, bytes, size);
        text->count += size;
        text->items[text->count] = '\0';
    }
}

const char *pl_text_string(const pl_text *text) {
    return text->count ? text->items : "";
}

bool pl_text_add_file(pl_text *text, const char *path, size_t limit) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return false;
    struct stat status;
    size_t start = text->count;
    ssize_t got = -1;
    if (fstat(file, &status) == 0 && S_ISREG(status.st_mode))
        while (text->count - start <= limit && pl_reserve(text, 8193) &&
               (got = read(file, text->items + text->count, 8192)) > 0)
            text->count += (size_t)got;
    close(file);
    if (got != 0)
        text->count = start;
    if (text->items)
        text->items[text->count] = '\0';
    return got == 0;
}

pl_figure pl_size(uint64_t bytes) {
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    pl_figure figure;
    double value = (double)bytes / 1024;
    size_t unit = 0;
    for (; value >= 1023.95; unit++)
        value /= 1024;
    if (bytes < 1024)
        snprintf(figure.text, sizeof figure.text, "%" PRIu64 " B", bytes);
    else
        snprintf(figure.text, sizeof figure.text, "%.1f %s", value, units[unit]);
    return figure;
}

pl_figure pl_duration(uint64_t nanoseconds) {
    pl_figure figure;
    double value = (double)nanoseconds;
    if (value < 999.5e3)
        snprintf(figure.text, sizeof figure.text, "%.*f µs", value < 9.95e3, value / 1e3);
    else if (value < 999.5e6)
        snprintf(figure.text, sizeof figure.text, "%.*f ms", value < 9.95e6, value / 1e6);
    else
        snprintf(figure.text, sizeof figure.text, "%.*f s", value < 9.995e9 ? 2 : 1, value / 1e9);
    return figure;
}

bool pl_fail(pl_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (error)
        vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return false;
}

bool pl_starts_with(const char *string, const char *prefix) {
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool pl_ends_with(const char *string, const char *suffix) {
    size_t length = strlen(string), tail = strlen(suffix);
    return length >= tail && strcmp(string + length - tail, suffix) == 0;
}

const char *pl_base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

size_t pl_utf8_length(const char *string) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)string;
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4)
        return 0;
    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < smallest[length] || code > 0x10ffff || surrogate ? 0 : length;
}

uint32_t pl_code_point(const char *string) {
    const unsigned char *bytes = (const unsigned char *)string;
    size_t length = pl_utf8_length(string);
    uint32_t code = length == 1 ? bytes[0] : bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++)
        code = code << 6 | (bytes[i] & 0x3fU);
    return length ? code : 0xfffd;
}

/* The joiners U+200C and U+200D are not among these, since many scripts are spelled with them. */
bool pl_is_printable(const char *string) {
    static const struct {
        uint32_t first, last;
    } hidden[] = {
        {0x0000, 0x001f},   /* Controls. */
        {0x007f, 0x009f},   /* More controls. */
        {0x061c, 0x061c},   /* The Arabic letter mark. */
        {0x200b, 0x200b},   /* The zero-width space. */
        {0x200e, 0x200f},   /* Marks of direction. */
        {0x2028, 0x202e},   /* Separators of lines, and embeddings and overrides of direction. */
        {0x2060, 0x206f},   /* Invisible operators, and isolates of direction. */
        {0xfeff, 0xfeff},   /* The byte-order mark. */
        {0xfff9, 0xfffb},   /* Annotations. */
        {0xe0000, 0xe007f}, /* Tags, which can spell out text that no reader sees. */
    };
    uint32_t code = pl_code_point(string);
    for (size_t i = 0; i < PL_COUNT(hidden) && code >= hidden[i].first; i++)
        if (code <= hidden[i].last)
            return false;
    return pl_utf8_length(string) > 0;
}

void pl_text_add_printable(pl_text *text, const char *bytes, size_t size, const char *kept) {
    static const char replacement[] = "\xef\xbf\xbd";
    for (size_t at = 0, length; at < size && pl_reserve(text, 5); at += length) {
        length = PL_MAX(pl_utf8_length(bytes + at), 1);
        bool stays = pl_is_printable(bytes + at) || (bytes[at] && strchr(kept, bytes[at]));
        size_t added = stays ? length : strlen(replacement);
        memcpy(text->items + text->count, stays ? bytes + at : replacement, added);
        text->count += added;
        text->items[text->count] = '\0';
    }
}

size_t pl_line_length(const char *line) {
    return strcspn(line, "\r\n");
}

const char *pl_next_line(const char *line) {
    line += pl_line_length(line);
    return line + (line[0] == '\r' && line[1] == '\n') + (line[0] != '\0');
}

const char *pl_bare_name(const char *function, size_t *size) {
    const char *name = function;
    int depth = 0;
    *size = 0;
    for (const char *at = function; *at; at++) {
        if (*at == '(' && !depth && !pl_starts_with(at, "(anonymous"))
            break;
        depth += (*at == '<' || *at == '[') - (*at == '>' || *at == ']');
        if (depth || !(isalnum((unsigned char)*at) || *at == '_' || (unsigned char)*at >= 0x80))
            continue;
        if (at != name + *size) {
            name = at;
            *size = 0;
        }
        ++*size;
    }
    return name;
}
