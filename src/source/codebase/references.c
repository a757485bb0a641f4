#include "source/codebase/library.h"
#include "source/codebase/tracing.h"

#include <ctype.h>

enum {
    MOST_REFERENCES = 50000,
    DEEPEST_CALLS = 8,
    DEEPEST_MACROS = 4,
};

void pl_add_alias(pl_reference_search *tracer, pl_alias alias) {
    alias.meaning = pl_meaning_of(tracer->code, alias.name);
    alias.is_member = pl_is_member(alias.name);
    alias.hold.depth = PL_MIN(alias.hold.depth, PL_DEEPEST_HOLD);
    if (!alias.meaning.scope)
        alias.call = alias.outer = (pl_identifier){0};
    uint64_t key = pl_hash(pl_hash(alias.name.key, (uintptr_t)alias.meaning.scope),
                           pl_hash((uintptr_t)alias.call.token, (uintptr_t)alias.outer.token));
    key = pl_hash(key, alias.is_member);
    /* It is followed again only if it now holds more. */
    if (pl_map_get(&tracer->seen, key) > alias.hold.depth)
        return;
    pl_map_put(&tracer->seen, key, alias.hold.depth + 1);
    alias.hold.alias = (uint32_t)tracer->aliases.count;
    alias.hold.element = PL_NONE;
    pl_push(&tracer->aliases, alias);
    tracer->found.reaches_member |= alias.is_member || alias.meaning.flags & PL_AS_FIELD;
    tracer->found.reaches_global |= !alias.meaning.scope && !alias.is_member &&
                                    !(alias.meaning.flags & (PL_AS_STATIC | PL_AS_FIELD));
}

static const pl_token *literal_subscript(pl_identifier word) {
    const pl_token *bracket = pl_token_after(word.unit, word.token);
    return pl_token_is(bracket, "[") && pl_token_is(bracket + 2, "]") &&
                   (isdigit((unsigned char)*bracket[1].text) || strchr("\"'", *bracket[1].text))
               ? bracket + 1
               : NULL;
}

/* `parts[0]` is not `parts[1]`, but either may be `parts[i]`. */
static bool is_other_element(pl_identifier name, pl_identifier word) {
    const pl_token *own = literal_subscript(name), *other = literal_subscript(word);
    size_t quotes = own && !isdigit((unsigned char)*own->text);
    return own && other && !pl_is_declarator(word) && own->size > 2 * quotes &&
           (own->size != other->size ||
            memcmp(own->text + quotes, other->text + quotes, own->size - 2 * quotes) != 0);
}

/* Whether a macro is expanded in a function, and so can name that function's variables. */
static bool is_expanded_in(const pl_codebase *code, const pl_routine *macro,
                           const pl_routine *function, int depth) {
    if (!macro->unit->macro_line || macro == function)
        return macro == function;
    PL_EACH (call, &macro->calls)
        if (depth == DEEPEST_MACROS ||
            is_expanded_in(code, pl_routine_of(code, pl_syntax_of(*call)), function, depth + 1))
            return true;
    return false;
}

static bool may_mean(const pl_codebase *code, const pl_alias *alias, pl_identifier word) {
    const pl_unit *unit = word.unit;
    if (!word.token->is_word)
        return !alias->meaning.scope || pl_meaning_of(code, word).scope == alias->meaning.scope;
    pl_meaning meaning = pl_meaning_of(code, word);
    bool is_member = pl_is_member(word);
    if (alias->meaning.scope)
        return meaning.scope == alias->meaning.scope ||
               (unit->macro_line && !meaning.scope && !is_member &&
                is_expanded_in(code, pl_routine_of(code, pl_syntax_of(word)),
                               pl_routine_of(code, alias->meaning.scope), 0));
    if (meaning.scope || (!unit->python && pl_syntax_of(word)->defines))
        return false;
    /* C++ reaches a member by its bare name, and Python another module's global as a member. */
    if (!unit->python)
        return is_member == alias->is_member || meaning.flags & PL_AS_FIELD ||
               !(meaning.flags & PL_DECLARED);
    if (alias->is_member || unit == alias->name.unit)
        return is_member == alias->is_member || unit != alias->name.unit;
    return is_member || !(meaning.flags & PL_DECLARED);
}

/* `f(size=1)` names a parameter, and no variable. */
static bool is_keyword_argument(pl_identifier word) {
    return word.unit->python && pl_opener_of(word.unit, word.token) &&
           pl_token_is(word.token + 1, "=") && !pl_is_declarator(word);
}

static void add_sources_in(pl_reference_search *tracer, pl_hold hold, const pl_unit *unit,
                           pl_token_range range) {
    if (tracer->mode != PL_TRACE_INPUT) {
        pl_identifier other = pl_last_name(unit, range);
        if (other.token && pl_path_start(other) <= range.first + !unit->python &&
            !pl_token_is(other.token, "None") && !pl_is_upper_case(other.token))
            pl_add_alias(tracer, (pl_alias){.name = other, .hold = hold, .is_source = true});
        return;
    }
    for (const pl_token *at = range.first; at < range.limit && at->size; at++) {
        pl_identifier word = pl_identifier_at(unit, at);
        const pl_token *arguments = pl_arguments_of(word);
        pl_call_kind kind = arguments ? pl_kind_of_call(tracer->code, word) : PL_CALL_UNKNOWN;
        if (pl_token_is(at, "[") && pl_is_postfix(unit, at))
            at = unit->tokens + at->partner;
        else if (kind == PL_CALL_PURE || kind == PL_CALL_BORROWS || kind == PL_CALL_USERS)
            at = unit->tokens + arguments->partner;
        else if (at->is_word && !arguments && !pl_token_is(at, "self this") &&
                 (pl_is_member(word) ? !pl_is_plain_member(word)
                                     : pl_meaning_of(tracer->code, word).flags & PL_AS_DATA))
            pl_add_alias(tracer, (pl_alias){.name = word, .is_source = true});
    }
}

/* After `row = table[i]`, a write to `table` changes `row`. So does one to a parameter's argument.
 */
static void add_sources(pl_reference_search *tracer, pl_alias alias, pl_identifier word) {
    const pl_unit *unit = word.unit;
    const pl_token *sign = pl_token_after(unit, word.token), *last = sign;
    if (alias.meaning.flags & PL_AS_PARAMETER && pl_is_declarator(word)) {
        const pl_routine *routine = pl_routine_of(tracer->code, alias.meaning.scope);
        PL_EACH (call, &routine->calls)
            add_sources_in(tracer, alias.hold, call->unit,
                           pl_argument_for(routine, *call, word.key));
    } else if (pl_token_is(sign, "=")) {
        for (const pl_token *at = sign; at->size && !pl_token_is(at, "; , ) }");
             at = pl_skip(unit, at))
            last = PL_MAX(at, unit->tokens + at->partner);
        add_sources_in(tracer, alias.hold, unit, (pl_token_range){sign + 1, last + 1});
    }
}

/* `static char *cursor = data;` outside any function links two globals before anything runs. So it
 * gives aliases, and is no reference itself. */
static void follow_initialiser(pl_reference_search *tracer, pl_alias alias, pl_identifier word,
                               bool has_sources) {
    const pl_token *outer = word.token;
    while (pl_opener_of(word.unit, outer))
        outer = pl_opener_of(word.unit, outer);
    const pl_token *sign = pl_level_start(word.unit, outer);
    while (sign->size && sign < outer && !pl_token_is(sign, "="))
        sign = pl_skip(word.unit, sign);
    if (pl_token_is(word.token + 1, "=")) {
        if (has_sources)
            add_sources(tracer, alias, word);
    } else if (sign < outer) {
        pl_push(&tracer->found.all, (pl_reference){.word = word, .outer = word});
        pl_follow_value(tracer, word.unit, pl_path_start(word), word.token, alias.hold);
        tracer->found.all.count--;
    }
}

static void follow_alias(pl_reference_search *tracer, uint32_t index) {
    const pl_alias alias = tracer->aliases.items[index];
    const pl_routine *top =
        alias.meaning.scope ? pl_routine_of(tracer->code, alias.meaning.scope) : NULL;
    bool has_sources =
        (alias.is_source || (!index && (tracer->mode == PL_TRACE_INPUT || alias.hold.depth))) &&
        (alias.is_member || alias.meaning.flags & PL_AS_DATA);
    tracer->found.is_cut |= alias.calls_deep > DEEPEST_CALLS;
    PL_EACH (word, pl_occurrences(tracer->code, alias.name.key)) {
        tracer->found.is_cut |= tracer->found.all.count > MOST_REFERENCES;
        if (tracer->found.is_cut)
            return;
        if (!word->unit->python && !alias.meaning.scope && !alias.is_member &&
            pl_syntax_of(*word)->defines)
            follow_initialiser(tracer, alias, *word, has_sources);
        if (!may_mean(tracer->code, &alias, *word) || is_keyword_argument(*word) ||
            (!index && is_other_element(alias.name, *word)))
            continue;
        pl_push(&tracer->found.all, (pl_reference){.word = *word,
                                                   .outer = alias.outer.token ? alias.outer : *word,
                                                   .top = top,
                                                   .is_alias = index > 0});
        if (has_sources)
            add_sources(tracer, alias, *word);
        const pl_token *start = word->unit->tokens + pl_syntax_of(*word)->first_token;
        bool only_declares =
            word->unit->python
                ? pl_is_declarator(*word) || pl_token_is(start, "global nonlocal")
                : pl_is_declarator(*word) && !pl_token_is(word->token + 1, "= ( { :");
        if (!word->token->is_word)
            pl_last(&tracer->found.all)->flags = PL_REF_USES;
        else if (!only_declares)
            pl_follow_value(tracer, word->unit, pl_path_start(*word), word->token, alias.hold);
    }
}

bool pl_stores_in_own_object(const pl_codebase *code, pl_identifier target, bool is_element) {
    const pl_token *root = pl_path_start(target);
    pl_meaning meaning = pl_meaning_of(code, pl_identifier_at(target.unit, root));
    pl_identifier function = pl_routine_of(code, pl_syntax_of(target))->name;
    if (!(meaning.flags & (PL_AS_PARAMETER | PL_AS_FIELD)) && !pl_token_is(root, "this"))
        return meaning.scope && root != target.token;
    return (function.token && pl_meaning_of(code, function).flags & PL_AS_CLASS) ||
           (!target.unit->python && (!is_element || (meaning.scope && root == target.token)));
}

static unsigned count_subscripts(pl_identifier name) {
    unsigned count = 0;
    for (const pl_token *at = pl_token_after(name.unit, name.token); pl_token_is(at, "[");
         at = pl_skip(name.unit, at))
        count++;
    return count;
}

const pl_references *pl_find_references(pl_codebase *code, pl_identifier name, pl_trace_mode mode,
                                        pl_work_test work) {
    pl_meaning meaning = pl_meaning_of(code, name);
    const pl_token *element = literal_subscript(name);
    unsigned depth =
        mode == PL_TRACE_INPUT ? 0 : count_subscripts(name) + (mode == PL_TRACE_CONTAINER);
    uint64_t key =
        pl_hash(pl_hash(name.key, meaning.scope ? (uintptr_t)meaning.scope : (uintptr_t)name.unit),
                pl_hash((uintptr_t)work.context, depth << 8 | mode << 1 | pl_is_member(name)));
    key = element ? pl_hash_bytes(key, element->text, element->size) : key;
    pl_references *known = pl_map_get_pointer(&code->traced, key);
    if (known)
        return known;

    pl_reference_search tracer = {.code = code, .mode = mode, .work = work};
    pl_add_alias(&tracer,
                 (pl_alias){.name = name, .hold = {.depth = depth, .is_address = depth > 0}});
    for (uint32_t i = 0; i < tracer.aliases.count; i++)
        follow_alias(&tracer, i);
    size_t count = tracer.found.all.count;
    known = pl_arena_new(code->arena, pl_references, 1);
    *known = tracer.found;
    known->all.items = pl_arena_new(code->arena, pl_reference, count + 1);
    for (size_t i = 0; i < count; i++)
        known->all.items[i] = tracer.found.all.items[i];
    pl_map_put_pointer(&code->traced, key, known);
    pl_array_free(&tracer.found.all);
    pl_array_free(&tracer.aliases);
    pl_map_free(&tracer.seen);
    return known;
}
