#include "source/encoding.h"

#include <ctype.h>
#include <iconv.h>
#include <stdio.h>

enum {
    LONGEST_NAME = 40,
    MOST_BYTES_PER_BYTE = 4,
};

static bool find_declaration(const char *text, char name[LONGEST_NAME]) {
    for (int line = 0; line < 2; line++) {
        text += strspn(text, " \t\f");
        size_t length = strcspn(text, "\r\n");
        if (length && *text != '#')
            return false;
        for (const char *at = text; (at = memmem(at, length - (size_t)(at - text), "coding", 6));
             at++)
            if ((at[6] == ':' || at[6] == '=') && sscanf(at + 7, " %39[-_.a-zA-Z0-9]", name) == 1)
                return true;
        text += length + pl_starts_with(text + length, "\r\n");
        text += *text != '\0';
    }
    return false;
}

static bool is_open(iconv_t converter) {
    return (intptr_t)converter != -1;
}

/* Python takes `latin-1`, `latin_1` and `latin1` alike, and iconv knows one of them. */
static iconv_t open_converter(const char *name, bool to_utf8) {
    char dashed[LONGEST_NAME] = "", joined[LONGEST_NAME] = "";
    for (size_t i = 0, kept = 0; name[i]; i++) {
        dashed[i] = (char)(name[i] == '_' ? '-' : name[i]);
        if (isalnum((unsigned char)name[i]))
            joined[kept++] = name[i];
    }
    const char *const names[] = {name, dashed, joined};
    for (size_t i = 0;; i++) {
        iconv_t converter = to_utf8 ? iconv_open("UTF-8", names[i]) : iconv_open(names[i], "UTF-8");
        if (is_open(converter) || i + 1 == PL_COUNT(names))
            return converter;
    }
}

static bool convert(pl_text *text, const char *declaring, bool to_utf8) {
    char name[LONGEST_NAME];
    if (!text->count || !find_declaration(declaring, name))
        return true;
    iconv_t converter = open_converter(name, to_utf8);
    if (!is_open(converter))
        return true;
    pl_text converted = {0};
    (void)pl_reserve(&converted, text->count * MOST_BYTES_PER_BYTE + 1);
    char *from = text->items, *to = converted.items;
    size_t left = text->count, room = converted.capacity - 1;
    bool is_converted = iconv(converter, &from, &left, &to, &room) != (size_t)-1;
    if (is_converted) {
        text->count = 0;
        pl_text_add_bytes(text, converted.items, (size_t)(to - converted.items));
    }
    iconv_close(converter);
    pl_array_free(&converted);
    return is_converted;
}

void pl_decode_source(pl_text *text) {
    if (pl_starts_with(pl_text_string(text), PL_BOM)) {
        text->count -= strlen(PL_BOM);
        memmove(text->items, text->items + strlen(PL_BOM), text->count + 1);
    } else {
        convert(text, pl_text_string(text), true);
    }
}

bool pl_encode_like(pl_text *text, const char *source) {
    return convert(text, source, false);
}
