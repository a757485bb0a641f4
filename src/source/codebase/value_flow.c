/* Follows a value outwards from one mention, to wherever it ends up. In `keep(&pair[0], [a])`, the
 * `a` is put in a list, which is passed to `keep`, whose second parameter is then an alias. */
#include "source/codebase/library.h"
#include "source/codebase/tracing.h"

/* A store into a parameter's elements, or through a reference, lands in a variable of the caller.
 */
void pl_store_value(const pl_cursor *at, pl_identifier target, unsigned deeper) {
    if (!target.token) {
        pl_flag_reference(at, PL_REF_ESCAPES);
        return;
    }
    const pl_codebase *code = at->tracer->code;
    pl_meaning meaning = pl_meaning_of(code, target);
    pl_alias alias = *pl_alias_at(at);
    alias.name = target;
    alias.hold = at->hold;
    alias.hold.depth += deeper;
    alias.is_source = deeper > 0;
    if (at->tracer->mode == PL_TRACE_LEAKS) {
        if (pl_stores_in_own_object(code, target, deeper))
            return;
    } else if (meaning.flags & PL_AS_PARAMETER && (deeper || meaning.flags & PL_AS_REFERENCE)) {
        pl_flag_reference(at, PL_REF_ESCAPES);
    }
    pl_add_alias(at->tracer, alias);
}

/* Stores the value in each target between two tokens, or in the one that matches its place. */
static void store_in_targets(const pl_cursor *at, const pl_token *first, const pl_token *limit) {
    const pl_unit *unit = at->unit;
    bool is_tuple = false, has_star = false;
    for (const pl_token *token = first; token->size && token < limit;
         token = pl_skip(unit, token)) {
        is_tuple |= pl_token_is(token, ",");
        has_star |= pl_token_is(token, "* =");
    }
    uint32_t number = 0;
    for (const pl_token *token = first, *start = first; token->size && token <= limit;
         token = pl_skip(unit, token)) {
        if (token != limit && !pl_token_is(token, ", = :"))
            continue;
        bool matches =
            !is_tuple || has_star || at->hold.element == PL_NONE || at->hold.element == number;
        bool is_type = unit->python && start > first && pl_token_is(start - 1, ":");
        if (matches && !is_type && start < token && unit->python && pl_token_is(start, "( [")) {
            pl_cursor inner = *at;
            inner.hold.element = PL_NONE;
            store_in_targets(&inner, start + 1, pl_partner_at(at, start));
        } else if (matches && !is_type && start < token) {
            pl_identifier name = pl_last_name(unit, (pl_token_range){start, token});
            bool is_declared = name.token && pl_is_declarator(name);
            pl_store_value(
                at, name, !is_declared && (pl_token_is(token - 1, "]") || pl_token_is(start, "*")));
        }
        number++;
        start = token + 1;
    }
}

static void follow_result(const pl_cursor *at, pl_identifier call, pl_hold hold) {
    const pl_token *arguments = pl_arguments_of(call);
    if (call.token->is_word)
        pl_follow_value(at->tracer, call.unit, pl_path_start(call),
                        arguments ? call.unit->tokens + arguments->partner : call.token, hold);
}

/* It goes back to the call that gave it, or else to every call. */
static void follow_return(const pl_cursor *at) {
    pl_reference_search *tracer = at->tracer;
    const pl_alias alias = *pl_alias_at(at);
    const pl_routine *routine =
        pl_routine_of(tracer->code, pl_syntax_of((pl_identifier){at->unit, at->first, 0}));
    uint64_t key = pl_hash(pl_hash((uintptr_t)at->first, at->hold.alias),
                           PL_MIN(at->hold.depth, PL_DEEPEST_HOLD));
    if (pl_map_get(&tracer->seen, key) ||
        (tracer->mode == PL_TRACE_LEAKS && !alias.call.token && alias.meaning.scope))
        return;
    pl_map_put(&tracer->seen, key, 1);
    pl_hold hold = at->hold;
    if (alias.call.token) {
        hold.alias = alias.caller;
        follow_result(at, alias.call, hold);
        return;
    }
    if (routine->runs_any_time)
        pl_flag_reference(at, PL_REF_ESCAPES);
    PL_EACH (call, &routine->calls)
        follow_result(at, *call, hold);
}

/* Looks to the left, within the same brackets, for what takes the value. */
static void follow_to_targets(pl_cursor *at) {
    const pl_unit *unit = at->unit;
    const pl_token *start = pl_level_start(unit, at->first), *sign = NULL, *loop = NULL;
    const pl_token *opener = pl_opener_of(unit, at->first), *next = pl_token_after(unit, at->last);
    uint32_t commas = 0;
    for (const pl_token *token = start; token->size && token < at->first;
         token = pl_skip(unit, token)) {
        commas += pl_token_is(token, ",");
        if (!unit->python && pl_token_is(token, ",")) {
            start = token + 1;
            sign = NULL;
        } else if (pl_token_is(token, "for")) {
            loop = start = token + 1;
        } else if (pl_token_is(token, ":= return yield") || (loop && pl_token_is(token, "in")) ||
                   (pl_token_is(token, "= += |=") && !(unit->python && opener)) ||
                   (pl_token_is(token, ":") && opener &&
                    pl_token_is(pl_token_before(unit, opener), "for"))) {
            sign = token;
            commas = 0;
        }
    }
    if (unit->python && !opener && (commas || pl_token_is(next, ",")))
        at->hold.element = commas;
    if (pl_token_is(next, "as") && next[1].is_word)
        pl_store_value(at, pl_identifier_at(unit, next + 1), 0);
    /* The names that the patterns of a `match` capture are not followed. */
    if (unit->python && !opener && !sign && start < at->first && pl_token_is(start, "match"))
        pl_flag_reference(at, PL_REF_ESCAPES);
    if (!sign || sign < start)
        return;
    if (pl_token_is(sign, "return yield")) {
        follow_return(at);
        return;
    }
    pl_cursor stored = *at;
    if (pl_token_is(sign, "in :")) {
        stored.hold.depth -= stored.hold.depth > 0;
        stored.hold.element = PL_NONE;
    }
    /* `total += a` computes, while `parts += [a]` stores. */
    if (!pl_token_is(sign, "+= |=") || at->hold.depth)
        store_in_targets(&stored, start, sign);
}

static bool is_unary(const pl_cursor *at, const pl_token *sign) {
    const pl_token *previous = pl_token_before(at->unit, sign);
    bool is_cast =
        pl_token_is(previous, ")") && (pl_token_is(previous - 1, "*") || pl_token_is(sign, "&"));
    /* As in `if (ready) *p = 1;`. */
    bool follows_condition =
        pl_token_is(previous, ")") &&
        pl_token_is(pl_token_before(at->unit, pl_partner_at(at, previous)), "if for while");
    return is_cast || follows_condition || pl_token_is(previous, "return else do") ||
           (!previous->is_word && !pl_token_is(previous, ") ]") &&
            !strchr("0123456789", previous->size ? *previous->text : 'x'));
}

static void dereference(pl_cursor *at) {
    /* In Python, part of an array is a view of it. */
    at->is_content |= !at->hold.depth && !at->unit->python;
    at->hold.depth -= at->hold.depth > 0;
    at->hold.element = PL_NONE;
    at->is_indirect = true;
}

static void take_member(pl_cursor *at, pl_identifier member) {
    const pl_token *arguments = pl_arguments_of(member);
    bool is_plain = pl_is_plain_member(member) && (!at->hold.depth || !at->unit->python);
    pl_call_kind kind = pl_kind_of_call(at->tracer->code, member);
    if (arguments && !is_plain && kind != PL_CALL_VIEWS && kind != PL_CALL_USERS)
        pl_flag_reference(at, PL_REF_USES | PL_REF_WRITES);
    if (arguments && at->hold.is_address && at->hold.depth && !is_plain && kind != PL_CALL_VIEWS &&
        !pl_token_is(member.token, "append push_back emplace_back get items keys values"))
        pl_flag_reference(at, PL_REF_RENAMES);
    at->is_content |= is_plain;
    at->is_member = true;
    at->last = arguments ? pl_partner_at(at, arguments) : member.token;
}

/* Takes in the subscripts, members, casts and unary signs around the expression. */
static void widen(pl_cursor *at) {
    const pl_unit *unit = at->unit;
    bool is_c = !unit->python;
    for (;;) {
        const pl_token *next = pl_token_after(unit, at->last),
                       *previous = pl_token_before(unit, at->first);
        if (pl_token_is(next, "[ (")) {
            if (pl_token_is(next, "["))
                dereference(at);
            at->last = pl_partner_at(at, next);
        } else if (pl_token_is(next, ". ->") && next[1].is_word) {
            take_member(at, pl_identifier_at(unit, next + 1));
        } else if (is_c && pl_token_is(previous, "&") && is_unary(at, previous)) {
            at->hold.is_address |= !at->hold.alias && !at->is_content;
            at->hold.depth += !at->is_content;
            at->has_address = true;
            at->is_content = false;
            at->first = previous;
        } else if (is_c && pl_token_is(previous, "*") && is_unary(at, previous) &&
                   !pl_is_declarator(pl_identifier_at(unit, at->first))) {
            dereference(at);
            at->first = previous;
        } else if (is_c && pl_token_is(previous, ")") &&
                   !pl_token_is(pl_token_before(unit, pl_partner_at(at, previous)),
                                "if for while")) {
            at->first = pl_partner_at(at, previous);
        } else {
            return;
        }
    }
}

static bool is_doubled(const pl_token *sign) {
    return pl_token_is(sign, "+ -") && sign->text[1] == sign->text[0];
}

/* As in `file >> x[i]`, but not in `size = total >> n` or `vector<vector<int>> rows`. */
static bool is_read_from_stream(const pl_cursor *at) {
    const pl_unit *unit = at->unit;
    if (!pl_token_is(at->first - 1, ">") || !pl_token_is(at->first - 2, ">"))
        return false;
    const pl_token *start = pl_level_start(unit, at->first);
    for (const pl_token *token = start; token->size && token < at->first;
         token = pl_skip(unit, token))
        if (pl_token_is(token, "= < , return"))
            return false;
    return start->is_word && !pl_is_upper_case(start) &&
           !(pl_meaning_of(at->tracer->code, pl_identifier_at(unit, start)).flags & PL_AS_NUMBER);
}

/* C++ changes the data with `delete[] p`, and with `v = 0` after `for (auto &v : values)`. */
static bool writes_without_subscript(const pl_cursor *at, bool stores) {
    const pl_token *previous = at->first - 1;
    if (pl_token_is(pl_token_is(previous, "]") ? previous - 2 : previous, "delete"))
        return true;
    return stores && at->hold.alias && pl_alias_at(at)->meaning.flags & PL_AS_REFERENCE &&
           !at->unit->macro_line && !pl_is_declarator(pl_identifier_at(at->unit, at->first));
}

/* Returns whether the expression is only stored to. */
static bool note_store(const pl_cursor *at) {
    const pl_unit *unit = at->unit;
    const pl_token *next = pl_token_after(unit, at->last),
                   *previous = pl_token_before(unit, at->first);
    bool updates =
        pl_token_is(next, "+= -= *= /= %= &= |= ^= @=") ||
        (pl_token_is(next, "< > / *") && next[1].size == 2 && next[1].text[1] == '=') ||
        (!unit->python && (is_doubled(next) || is_read_from_stream(at) ||
                           (previous->size && is_doubled(pl_token_before(unit, previous)))));
    bool assigns = unit->python ? pl_is_python_target((pl_identifier){unit, at->first, 0})
                                : pl_token_is(next, "=") || pl_token_is(previous, "delete") ||
                                      pl_is_declarator(pl_identifier_at(unit, at->first));
    if (!unit->python && writes_without_subscript(at, updates || assigns))
        pl_flag_reference(at, PL_REF_WRITES);
    if (!updates && !assigns)
        return false;
    bool is_own = !at->is_indirect && !at->is_member && !(updates && unit->python);
    bool was_held =
        pl_alias_at(at)->hold.depth > 0 && at->is_indirect && !at->is_member && !at->is_content;
    bool renames = is_own ? !at->hold.alias || (at->hold.is_address &&
                                                pl_alias_at(at)->meaning.flags & PL_AS_REFERENCE)
                          : was_held && at->hold.is_address && !(updates && unit->python);
    unsigned flags = is_own || was_held                  ? PL_REF_ASSIGNS
                     : at->is_member && !at->is_indirect ? PL_REF_SETS_MEMBER | PL_REF_USES
                                                         : PL_REF_USES;
    flags |= is_own || (at->is_member && !at->is_indirect) ? 0 : PL_REF_WRITES;
    pl_flag_reference(at, flags | (renames ? PL_REF_RENAMES : 0) | (updates ? PL_REF_USES : 0));
    return true;
}

static bool is_tested(const pl_cursor *at) {
    const pl_token *next = pl_token_after(at->unit, at->last),
                   *previous = pl_token_before(at->unit, at->first);
    if (at->unit->python)
        return pl_token_is(next, "is") || pl_token_is(previous, "is");
    return pl_token_is(next, "== != ? && ||") || pl_token_is(previous, "== != ! && || sizeof") ||
           (pl_token_is(previous, "(") && pl_token_is(next, ")") &&
            pl_token_is(pl_token_before(at->unit, previous), "if while sizeof assert"));
}

/* Whether an operator makes something new of it. */
static bool is_operand(const pl_cursor *at) {
    static const char signs[] = "+ - * / % @ & | ^ ~ < > <= >= == !=";
    return at->unit->python && !at->hold.depth &&
           (pl_token_is(pl_token_after(at->unit, at->last), signs) ||
            (pl_token_is(pl_token_before(at->unit, at->first), signs) &&
             !pl_token_is(pl_token_before(at->unit, at->first - 1), "( ,")));
}

static bool is_number(const pl_cursor *at) {
    const pl_alias *alias = pl_alias_at(at);
    return at->tracer->mode == PL_TRACE_INPUT && !at->hold.depth &&
           (alias->meaning.flags & (PL_DECLARED | PL_AS_DATA)) == PL_DECLARED;
}

/* An element is copied where it goes, except by `float &v = x[i]`, `swap(x[i], y)`, and a function
 * that takes it by reference. */
static bool is_taken_by_reference(const pl_cursor *at) {
    const pl_codebase *code = at->tracer->code;
    if (at->unit->python || at->tracer->mode != PL_TRACE_INPUT ||
        !pl_token_is(at->last + 1, "; , )"))
        return false;
    if (pl_token_is(at->first - 1, "="))
        return pl_token_is(at->first - 3, "& &&");
    const pl_token *opener = pl_opener_of(at->unit, at->first);
    if (!opener || !pl_token_is(opener, "(") || !pl_token_is(at->first - 1, "( ,"))
        return false;
    pl_identifier callee = pl_callee_of(at->unit, opener);
    pl_call_kind kind = pl_kind_of_call(code, callee);
    for (const pl_routine *routine = kind == PL_CALL_USERS ? pl_routines_named(code, callee.key)
                                                           : NULL;
         routine; routine = routine->namesake) {
        pl_identifier parameter = pl_parameter_given(routine, callee, at->first);
        if (parameter.token && pl_token_is(parameter.token - 1, "& &&"))
            return true;
    }
    return kind == PL_CALL_SWAPS;
}

/* Steps out of the brackets around the expression. Returns false where the value goes no further.
 */
static bool leave_brackets(pl_cursor *at) {
    const pl_unit *unit = at->unit;
    const pl_token *opener = pl_opener_of(unit, at->first);
    if (!opener || pl_syntax_of((pl_identifier){unit, opener, 0})->kind == PL_BODY) {
        /* A parameter's default value, or a member that a constructor initialises. */
        if (opener && unit->python)
            pl_flag_reference(at, PL_REF_ESCAPES);
        else if (opener && pl_token_is(at->first - 1, "("))
            pl_store_value(at, pl_last_name(unit, (pl_token_range){at->first - 2, at->first - 1}),
                           0);
        return false;
    }
    pl_identifier callee = {unit, NULL, 0};
    if (pl_is_postfix(unit, opener)) {
        if (pl_token_is(opener, "[") || !pl_follow_into_call(at, opener))
            return false;
        callee = pl_callee_of(unit, opener);
        at->is_member = at->is_indirect = false;
    } else if (!pl_token_is(opener, "(") ||
               (unit->python && pl_argument_number(unit, pl_partner_at(at, opener) - 1) +
                                    pl_token_is(pl_partner_at(at, opener) - 1, ","))) {
        at->hold.depth++;
        at->hold.is_address &= at->has_address;
        if (!unit->python && pl_token_before(unit, opener)->is_word &&
            !pl_token_is(opener - 1, "return"))
            pl_store_value(at, pl_identifier_at(unit, opener - 1), 0); /* `pair both{a, b}` */
    }
    at->first = callee.token ? pl_path_start(callee) : opener;
    at->last = pl_partner_at(at, opener);
    at->hold.element = PL_NONE;
    return true;
}

void pl_follow_value(pl_reference_search *tracer, const pl_unit *unit, const pl_token *first,
                     const pl_token *last, pl_hold hold) {
    pl_cursor at = {.tracer = tracer, .unit = unit, .first = first, .last = last, .hold = hold};
    do {
        widen(&at);
        if (note_store(&at))
            return;
        if (is_tested(&at)) {
            pl_flag_reference(&at, at.is_content || (at.is_member && unit->python) ? PL_REF_USES
                                                                                   : PL_REF_TESTS);
            return;
        }
        pl_flag_reference(&at, PL_REF_USES);
        if ((at.is_content && !is_taken_by_reference(&at)) || is_operand(&at) || is_number(&at))
            return;
        follow_to_targets(&at);
    } while (leave_brackets(&at));
}
