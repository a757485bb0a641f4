#include "source/codebase/codebase.h"

#include "base/text.h"
#include "source/codebase/library.h"

#include <ctype.h>

const pl_identifiers *pl_occurrences(const pl_codebase *code, uint64_t key) {
    static const pl_identifiers none;
    const pl_identifiers *words = pl_map_get_pointer(&code->words_by_key, key);
    return words ? words : &none;
}

const pl_identifiers *pl_occurrences_of(const pl_codebase *code, bool python, const char *name) {
    return pl_occurrences(code, pl_identifier_key(python, name, strlen(name)));
}

const pl_routine *pl_routine_of(const pl_codebase *code, const pl_syntax *node) {
    while (node->kind != PL_BODY || !pl_map_get(&code->routine_of_body, (uintptr_t)node))
        node = node->parent;
    return pl_map_get_pointer(&code->routine_of_body, (uintptr_t)node);
}

const pl_routine *pl_routines_named(const pl_codebase *code, uint64_t key) {
    return pl_map_get_pointer(&code->routines_by_name, key);
}

static void add_word(pl_codebase *code, pl_identifier word) {
    pl_identifiers *words = pl_map_get_pointer(&code->words_by_key, word.key);
    if (!words) {
        words = pl_arena_new(code->arena, pl_identifiers, 1);
        pl_map_put_pointer(&code->words_by_key, word.key, words);
        pl_push(&code->word_lists, words);
    }
    pl_push(words, word);
}

static size_t name_length(const char *text) {
    size_t size = 0;
    while (isalnum((unsigned char)text[size]) || text[size] == '_' ||
           (unsigned char)text[size] >= 0x80)
        size++;
    return size;
}

static void add_words_of_f_string(pl_codebase *code, const pl_unit *unit, const pl_token *string) {
    int braces = 0;
    for (const char *at = string->text; at < string->text + string->size;) {
        size_t size = name_length(at);
        braces += (*at == '{') - (*at == '}');
        if (size && braces > 0)
            add_word(code, (pl_identifier){unit, string, pl_identifier_key(true, at, size)});
        at += PL_MAX(size, 1);
    }
}

/* Finds the parameters of the function that has this body, and says whether it is a body that runs
 * only when it is called. That of a class or a namespace is not. */
static bool read_header(const pl_unit *unit, const pl_syntax *body, pl_routine *routine) {
    const pl_syntax *statement = body->parent, *around = statement->parent;
    const pl_token *first = unit->tokens + statement->first_token;
    const pl_token *end = unit->tokens + body->first_token;
    if (!statement->defines)
        return true;
    if (unit->python && pl_token_is(first, "class"))
        return false;
    for (const pl_token *at = first; at->size && at < end; at = pl_skip(unit, at)) {
        /* Several definitions may share a line, and so a statement. */
        if (!unit->python && pl_token_is(at, "; {")) {
            routine->parameters = NULL;
            first = at;
        } else if (!routine->parameters && pl_token_is(at, "(") &&
                   !pl_token_is(pl_token_before(unit, at),
                                "__attribute__ __launch_bounds__ alignas")) {
            routine->parameters = at;
        }
    }
    if (!routine->parameters)
        return pl_token_is(end - 1, "="); /* An initialiser, such as a table of callbacks. */
    routine->name = pl_callee_of(unit, routine->parameters);
    around = around->kind == PL_REST ? around->parent : around;
    routine->is_method =
        around->parent && pl_token_is(unit->tokens + around->parent->first_token, "class");
    const pl_token *name = routine->name.token;
    routine->runs_any_time =
        name && (pl_token_is(pl_token_before(unit, name), "~") || pl_token_is(first, "async"));
    for (const pl_token *at = routine->parameters; at < end; at++)
        unit->owners[at - unit->tokens] = body;
    return true;
}

static void add_routine(pl_codebase *code, const pl_unit *unit, const pl_syntax *body) {
    pl_routine found = {.unit = unit, .body = body};
    if (body->parent && !read_header(unit, body, &found))
        return;
    pl_routine *routine = pl_arena_new(code->arena, pl_routine, 1);
    *routine = found;
    pl_push(&code->routines, routine);
    pl_map_put_pointer(&code->routine_of_body, (uintptr_t)body, routine);
    if (!routine->name.token) {
        routine->runs_any_time = body->parent != NULL;
        return;
    }
    if (routine->is_method && pl_token_is(routine->name.token, "__init__ __post_init__"))
        routine->name = pl_identifier_at(
            unit, unit->tokens + pl_outline_body(body->parent)->parent->first_token + 1);
    routine->namesake = pl_map_get_pointer(&code->routines_by_name, routine->name.key);
    pl_map_put_pointer(&code->routines_by_name, routine->name.key, routine);
}

static const pl_token *with_margins(pl_arena *arena, const pl_tokens *tokens) {
    size_t count = tokens->count + 2 * (size_t)PL_TOKEN_MARGIN;
    pl_token *copy = pl_arena_new(arena, pl_token, count);
    for (size_t at = 0; at < count; at++)
        copy[at].text = "";
    return memcpy(copy + PL_TOKEN_MARGIN, tokens->items, tokens->count * sizeof *copy);
}

static void add_unit(pl_codebase *code, const pl_outline *outline, const char *path,
                     uint32_t macro_line) {
    size_t count = outline->tokens.count, room = count + PL_TOKEN_MARGIN;
    pl_unit *unit = pl_arena_new(code->arena, pl_unit, 1);
    *unit = (pl_unit){outline,
                      path,
                      macro_line,
                      outline->python,
                      with_margins(code->arena, &outline->tokens),
                      pl_arena_new(code->arena, const pl_syntax *, room),
                      pl_arena_new(code->arena, const pl_token *, room)};
    pl_push(&code->units, unit);
    pl_map_put_pointer(&code->unit_of_outline, (uintptr_t)outline, unit);
    for (size_t at = 0; at < room; at++)
        unit->owners[at] = outline->nodes.items[0];
    const pl_token *opener = NULL;
    for (size_t at = 0; at < count; at++) {
        const pl_token *token = unit->tokens + at;
        unit->openers[at] = opener = token->partner < at ? unit->openers[token->partner] : opener;
        opener = token->partner > at ? token : opener;
        if (token->is_word)
            add_word(code, pl_identifier_at(unit, token));
        else if (unit->python && at && pl_token_is(token - 1, "f F rf fr") &&
                 (*token->text == '"' || *token->text == '\''))
            add_words_of_f_string(code, unit, token);
    }
    PL_EACH (node, &outline->nodes)
        for (uint32_t at = (*node)->first_token; at <= (*node)->last_token; at++)
            unit->owners[at] = *node;
    PL_EACH (node, &outline->nodes)
        if ((*node)->kind == PL_BODY)
            add_routine(code, unit, *node);
    pl_find_declarations(code, unit);
}

/* `#define TWICE(x) 2 * x` is read as `static void TWICE(x) { return 2 * x; }`. */
static void add_macro(pl_codebase *code, const char *path, uint32_t line, const char *name,
                      size_t size) {
    size_t head = name_length(name);
    bool has_parameters = name[head] == '(';
    head += has_parameters ? strcspn(name + head, ")") + 1 : 0;
    if (!head || head > size)
        return;
    const char *body = pl_intern_bytes(code->arena, name + head, size - head);
    const char *text =
        pl_intern_format(code->arena, "static void %.*s%s {\n%s%s\n;\n}\n", (int)head, name,
                         has_parameters ? "" : "()", strchr(body, ';') ? "" : "return ", body);
    pl_outline *outline = pl_arena_new(code->arena, pl_outline, 1);
    if (pl_outline_parse(outline, path, text, false, code->arena))
        add_unit(code, outline, path, line);
}

void pl_codebase_add(pl_codebase *code, const pl_outline *outline, const char *path,
                     const char *text) {
    add_unit(code, outline, path, 0);
    for (uint32_t line = 1; *text && !outline->python; text = pl_next_line(text), line++) {
        const char *at = text + strspn(text, " \t");
        if (*at != '#')
            continue;
        at += 1 + strspn(at + 1, " \t");
        if (!pl_starts_with(at, "define"))
            continue;
        at += strlen("define");
        at += strspn(at, " \t");
        uint32_t first_line = line;
        for (; pl_line_length(text) && text[pl_line_length(text) - 1] == '\\'; line++)
            text = pl_next_line(text);
        add_macro(code, path, first_line, at, (size_t)(text + pl_line_length(text) - at));
    }
}

static bool is_decorated(const pl_routine *routine) {
    const pl_unit *unit = routine->unit;
    uint32_t first = routine->body->parent->first_token;
    const pl_token *line = first ? unit->tokens + unit->owners[first - 1]->first_token : NULL;
    return line && pl_token_is(line, "@") && !pl_token_is(line + 1, "staticmethod classmethod");
}

/* A mention that is no call hands the function to something that may call it at any time. */
static void note_mention(const pl_codebase *code, pl_routine *routine, pl_identifier word) {
    const pl_unit *unit = word.unit;
    const pl_syntax *owner = pl_syntax_of(word);
    const pl_token *previous = pl_token_before(unit, word.token),
                   *next = pl_token_after(unit, word.token);
    const pl_token *start = unit->tokens + owner->first_token;
    pl_meaning meaning = pl_meaning_of(code, word);
    bool is_class = meaning.flags & PL_AS_CLASS;
    if (word.token == routine->name.token || meaning.scope || pl_token_is(previous, "def class ~"))
        return;
    if (unit->python && pl_token_is(start, "import from")) {
        routine->runs_any_time |= pl_token_is(next, "as");
    } else if (owner->defines) {
        /* A subclass, or an initialiser. A prototype is neither. */
        routine->runs_any_time |= unit->python || pl_token_is(previous, "= & public");
    } else if (pl_arguments_of(word) || routine->unit->macro_line || !word.token->is_word ||
               (is_class && !unit->python && (next->is_word || pl_token_is(next, "{ >")))) {
        pl_push(&routine->calls, word);
    } else if (!is_class && !pl_token_is(next, "=")) {
        routine->runs_any_time |=
            pl_is_member(word) ? unit->python && (routine->is_method || unit != routine->unit)
                               : !routine->is_method;
    }
}

static void find_calls(const pl_codebase *code, pl_routine *routine) {
    const pl_unit *unit = routine->unit;
    PL_EACH (word, pl_occurrences(code, routine->name.key))
        note_mention(code, routine, *word);
    bool is_private = pl_token_is(unit->tokens + routine->body->parent->first_token, "static");
    bool is_entry = !unit->python && pl_token_is(routine->name.token, "main");
    routine->runs_any_time |= (!routine->calls.count && !is_private && !is_entry) ||
                              (unit->python && is_decorated(routine));
}

void pl_codebase_link(pl_codebase *code) {
    PL_EACH (routine, &code->routines)
        if ((*routine)->name.token)
            find_calls(code, *routine);
    PL_EACH (word, pl_occurrences_of(code, true, "yield"))
        ((pl_routine *)pl_routine_of(code, pl_syntax_of(*word)))->runs_any_time = true;
    PL_EACH (unit, &code->units)
        for (const pl_token *token = (*unit)->tokens; !(*unit)->python && token->size; token++)
            if (token->is_word && pl_may_be_users(code, pl_identifier_at(*unit, token)))
                pl_push(&code->foreign_calls, pl_identifier_at(*unit, token));
}

void pl_codebase_free(pl_codebase *code) {
    PL_EACH (unit, &code->units)
        if ((*unit)->macro_line)
            pl_outline_free((pl_outline *)(*unit)->outline);
    PL_EACH (routine, &code->routines)
        pl_array_free(&(*routine)->calls);
    PL_EACH (words, &code->word_lists)
        pl_array_free(*words);
    pl_array_free(&code->units);
    pl_array_free(&code->routines);
    pl_array_free(&code->word_lists);
    pl_array_free(&code->foreign_calls);
    pl_map *const maps[] = {&code->unit_of_outline, &code->routine_of_body, &code->routines_by_name,
                            &code->words_by_key,    &code->declarations,    &code->traced};
    for (size_t i = 0; i < PL_COUNT(maps); i++)
        pl_map_free(maps[i]);
}
