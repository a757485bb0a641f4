#include "source/outline/mentions.h"

#include <ctype.h>

typedef struct {
    const char *text;
    size_t size;
} piece;

static bool is_literal(const char *subscript) {
    return isdigit((unsigned char)*subscript) || *subscript == '"' || *subscript == '\'';
}

/* Returns the last token of the name if it starts at this one, or NULL. Any index may mean the same
 * element, unless both are literals. */
static const pl_token *match(const pl_outline *outline, const pl_token *token, piece name) {
    const char *bracket = memchr(name.text, '[', name.size);
    size_t size = bracket ? (size_t)(bracket - name.text) : name.size;
    if (!token->is_word || strncmp(token->text, name.text, size) != 0 ||
        (token > outline->tokens.items && pl_token_is(token - 1, ". ->")))
        return NULL;
    const char *end = token->text + size;
    if (bracket && *end == '[' && is_literal(bracket + 1) && is_literal(end + 1) &&
        strncmp(end, bracket, strcspn(bracket, "]") + 1) != 0)
        return NULL;
    while (token->size && token->text + token->size < end)
        token++;
    return token->text + token->size == end ? token : NULL;
}

static const pl_token *match_any(const pl_outline *outline, const pl_token *token,
                                 const char *names) {
    for (const char *name = names; *name; name += strspn(name, ", ")) {
        size_t size = strcspn(name, ",");
        const pl_token *last = match(outline, token, (piece){name, size});
        if (last)
            return last;
        name += size;
    }
    return NULL;
}

#define EACH_TOKEN(token, passage)                                                                 \
    for (const pl_token *token = &(passage).outline->tokens.items[(passage).within->first_token];  \
         token <= &(passage).outline->tokens.items[(passage).within->last_token] &&                \
         token->line < (passage).before;                                                           \
         token++)                                                                                  \
        if (token->line > (passage).after)

uint32_t pl_find_mention(pl_passage passage, const char *name) {
    EACH_TOKEN (token, passage)
        if (match_any(passage.outline, token, name))
            return token->line;
    return 0;
}
