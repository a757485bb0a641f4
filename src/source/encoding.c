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
static iconv_t open_converter(const char *name) {
    char dashed[LONGEST_NAME] = "", joined[LONGEST_NAME] = "";
    for (size_t i = 0, kept = 0; name[i]; i++) {
        dashed[i] = (char)(name[i] == '_' ? '-' : name[i]);
        if (isalnum((unsigned char)name[i]))
            joined[kept++] = name[i];
    }
    iconv_t converter = iconv_open("UTF-8", name);
    converter = is_open(converter) ? converter : iconv_open("UTF-8", dashed);
    return is_open(converter) ? converter : iconv_open("UTF-8", joined);
}

void pl_decode_source(pl_text *text) {
    static const char mark[] = "\xef\xbb\xbf";
    char name[LONGEST_NAME];
    if (pl_starts_with(pl_text_string(text), mark)) {
        text->count -= strlen(mark);
        memmove(text->items, text->items + strlen(mark), text->count + 1);
        return;
    }
    if (!find_declaration(pl_text_string(text), name))
        return;
    iconv_t converter = open_converter(name);
    pl_text converted = {0};
    if (is_open(converter) && pl_reserve(&converted, text->count * MOST_BYTES_PER_BYTE + 1)) {
        char *from = text->items, *to = converted.items;
        size_t left = text->count, room = converted.capacity - 1;
        if (iconv(converter, &from, &left, &to, &room) != (size_t)-1) {
            *to = '\0';
            converted.count = (size_t)(to - converted.items);
            pl_text original = *text;
            *text = converted;
            converted = original;
        }
    }
    if (is_open(converter))
        iconv_close(converter);
    pl_array_free(&converted);
}
