/* Secrets that are known by the name that they are given to. The text may be source in any
 * language, a shell's command, JSON or a URL, so this knows forms that they share and no grammar.
 */
#include "base/text.h"
#include "source/privacy/names.h"
#include "source/privacy/secrets.h"

#include <ctype.h>
#include <strings.h>

#define SMALL_LETTERS "abcdefghijklmnopqrstuvwxyz"

typedef struct {
    const char *start, *end; /* Without the dashes of an option. */
    char before;             /* The character before those, or 0. */
    bool is_option;
    pl_secrecy secrecy;
} name;

static bool is_quote(char letter) {
    return letter == '"' || letter == '\'';
}

static bool is_in_name(char letter) {
    return isalnum((unsigned char)letter) || letter == '_' || letter == '-';
}

static const char *after_blanks(const char *at) {
    return at + strspn(at, " \t");
}

/* `key="loss"` and `token="<pad>"` are everywhere in ordinary programs. */
static bool is_ordinary(const name *of, const char *value, const char *end) {
    bool is_bare_key = of->end - of->start == 3 && pl_starts_with(of->start, "key") &&
                       !of->is_option && of->before && !strchr("?&", of->before) && *of->end != '"';
    return of->secrecy == PL_PROBABLY_SECRET &&
           (*value == '<' || *value == '[' ||
            (is_bare_key && value + strspn(value, SMALL_LETTERS "_.") >= end));
}

/* Takes the string that starts here, if one does, and returns its end. Otherwise returns NULL. */
static const char *take_string(pl_secrets *found, const name *of, const char *at) {
    size_t prefix = strspn(at, "bfruBFRUL");
    const char *quote = at + prefix;
    if (prefix > 2 || !is_quote(*quote))
        return NULL;
    size_t size = quote[1] == *quote && quote[2] == *quote ? 3 : 1;
    const char *value = quote + size, *end = value;
    while (*end && strncmp(end, quote, size) != 0 && (size == 3 || *end != '\n'))
        end += *end == '\\' && end[1] ? 2 : 1;
    if (!is_quote(*end))
        return NULL;
    if (!is_ordinary(of, value, end) && !(of->is_option && *value == '-'))
        pl_push(found, (pl_secret){value, end});
    return end + size;
}

/* One string, or within brackets all of them: `("user", "password")`, or a long key in parts. */
static bool take_strings(pl_secrets *found, const name *of, const char *at) {
    bool is_list = *at && strchr("([{", *at), has_any = false;
    const char *between = is_list ? " \t\r\n," : " \t";
    for (at += is_list; (at = take_string(found, of, at + strspn(at, between)));)
        has_any = true;
    return has_any;
}

/* A value without quotes. One that starts with `$`, `%` or `{` is filled in later. */
static void take_word(pl_secrets *found, const name *of, const char *at) {
    static const char *const schemes[] = {"bearer ", "basic ", "token "};
    for (size_t i = 0; i < PL_COUNT(schemes); i++)
        at += strncasecmp(at, schemes[i], strlen(schemes[i])) == 0 ? strlen(schemes[i]) : 0;
    bool is_in_query = of->before == '?' || of->before == '&';
    const char *end = at + strcspn(at, is_in_query ? " \t\r\n\"'&" : " \t\r\n\"'");
    if (end > at && !strchr("$%{", *at) && !is_ordinary(of, at, end))
        pl_push(found, (pl_secret){at, end});
}

/* In `add_argument("--token", type=str, default="…")`. */
static void take_default(pl_secrets *found, const name *of, const char *at) {
    const char *word = memmem(at, strcspn(at, ")"), "default", strlen("default"));
    if (word)
        take_string(found, of, word + strlen("default") + strspn(word + strlen("default"), " ="));
}

/* After a name that is a whole string, as in `getenv("TOKEN", "…")`, `getenv("TOKEN") or "…"` and
 * `["--token", "…"]`. Only options and names in capitals count, or every list of words would. */
static void take_next_argument(pl_secrets *found, const name *of, const char *at) {
    bool is_in_capitals = of->start + strcspn(of->start, SMALL_LETTERS "\"'") >= of->end;
    if (of->is_option)
        take_default(found, of, at);
    if ((of->is_option || is_in_capitals) && *at == ',')
        take_string(found, of, at + 1 + strspn(at + 1, " \t\r\n"));
    else if (is_in_capitals && pl_starts_with(at, ") or "))
        take_string(found, of, at + strlen(") or "));
}

/* Passes what may stand between a name and its sign: the `]` that it is within, an array's `[64]`
 * or a subscript, and the `: str` of an annotation. */
static const char *after_declaration(const char *at) {
    at += *at == '[' ? strcspn(at, "]\r\n") : 0;
    at = after_blanks(at + (*at == ']'));
    if (*at != ':' || !isalpha((unsigned char)*after_blanks(at + 1)))
        return at;
    const char *sign = at + strcspn(at, "=,)\"'\r\n");
    return *sign == '=' && is_quote(*after_blanks(sign + 1)) ? sign : at;
}

static void take_value(pl_secrets *found, const name *of) {
    const char *at = of->end;
    /* The name may be the end of a longer string, as in `{"s3.secret": "…"}`. */
    bool is_string = is_quote(*at) && (*at == of->before || at[1] == ':' || at[1] == ']');
    bool is_sure = of->secrecy == PL_SURELY_SECRET;
    if (is_string)
        take_next_argument(found, of, ++at);
    const char *sign = after_declaration(at);
    const char *value = after_blanks(sign + strspn(sign, "=:!>"));
    if (take_strings(found, of, value) || is_string)
        return;
    /* With blanks around its sign, a word is code: `token = next_token`. */
    bool is_assigned = *at == '=' && value == at + 1;
    bool is_header = *at == ':' && (is_sure || memchr(of->start, '-', (size_t)(at - of->start)));
    bool is_argument = *at == ' ' && value == sign && *value != '-' &&
                       (of->is_option || pl_starts_with(of->start, "Bearer "));
    if (is_assigned || is_header || is_argument)
        take_word(found, of, value);
}

void pl_find_named_secrets(pl_secrets *found, const char *text) {
    for (const char *at = text; *at;) {
        if (!is_in_name(*at)) {
            at++;
            continue;
        }
        name one = {.start = at + strspn(at, "-"), .before = (char)(at > text ? at[-1] : 0)};
        one.is_option = one.start > at;
        while (is_in_name(*at))
            at++;
        one.end = at;
        one.secrecy = pl_secrecy_of(one.start, (size_t)(one.end - one.start));
        if (one.secrecy)
            take_value(found, &one);
    }
}
