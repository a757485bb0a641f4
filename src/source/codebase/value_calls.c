/* What becomes of a value that is passed to a call. */
#include "source/codebase/library.h"
#include "source/codebase/tracing.h"

static void enter_functions(const pl_cursor *at, pl_identifier callee) {
    for (const pl_routine *routine = pl_routines_named(at->tracer->code, callee.key); routine;
         routine = routine->namesake) {
        pl_alias alias = {.name = pl_parameter_given(routine, callee, at->first),
                          .hold = at->hold,
                          .call = callee,
                          .outer = pl_reference_at(at)->outer,
                          .caller = at->hold.alias,
                          .calls_deep = pl_alias_at(at)->calls_deep + 1};
        /* A function that calls itself has been entered already. */
        bool is_recursive = pl_alias_at(at)->call.token &&
                            routine->body == pl_alias_at(at)->meaning.scope &&
                            alias.name.key == pl_alias_at(at)->name.key;
        if (!alias.name.token) {
            pl_reference_at(at)->callee = callee;
            pl_flag_reference(at, routine->namesake ||
                                          pl_routines_named(at->tracer->code, callee.key) != routine
                                      ? 0
                                      : PL_REF_PASSES);
        } else if (!is_recursive) {
            alias.hold.depth += routine->unit->python && pl_token_is(alias.name.token - 1, "*");
            alias.hold.is_address |=
                !at->hold.alias &&
                pl_meaning_of(at->tracer->code, alias.name).flags & PL_AS_REFERENCE;
            pl_add_alias(at->tracer, alias);
        }
    }
}

/* For a method such as `parts.append`, the `parts`. */
static pl_identifier object_of(pl_identifier method) {
    return pl_last_name(method.unit, (pl_token_range){pl_path_start(method), method.token - 1});
}

/* What the callers gave for a parameter, where some tokens are just that. */
static pl_token_range resolve(const pl_cursor *at, const pl_unit **unit, pl_token_range range) {
    const pl_codebase *code = at->tracer->code;
    *unit = at->unit;
    for (const pl_alias *alias = pl_alias_at(at);
         alias->call.token && range.limit == range.first + 1;
         alias = &at->tracer->aliases.items[alias->caller]) {
        pl_identifier name = pl_identifier_at(*unit, range.first);
        pl_meaning meaning = pl_meaning_of(code, name);
        if (!(meaning.flags & PL_AS_PARAMETER))
            break;
        range = pl_argument_for(pl_routine_of(code, meaning.scope), alias->call, name.key);
        *unit = alias->call.unit;
    }
    return range;
}

static void note_binding(const pl_cursor *at, pl_identifier callee, pl_identifier kernel,
                         uint32_t slot) {
    pl_reference_at(at)->callee = callee;
    pl_reference_at(at)->kernel = kernel;
    pl_reference_at(at)->slot = slot;
    pl_flag_reference(at, PL_REF_BINDS);
}

static void note_set_argument(const pl_cursor *at, pl_identifier callee) {
    pl_kernel_argument set = pl_kernel_argument_of(callee);
    const pl_unit *unit;
    uint32_t slot = set.slot.first == set.slot.limit
                        ? pl_argument_number(at->unit, at->first)
                        : pl_literal_number(resolve(at, &unit, set.slot));
    pl_token_range kernel = resolve(at, &unit, set.kernel);
    note_binding(at, callee, pl_last_name(unit, kernel), slot);
}

static bool is_launch(const pl_cursor *at, const pl_token *parenthesis) {
    if (!at->unit->python)
        return pl_token_is(parenthesis - 1, ">") && pl_token_is(parenthesis - 2, ">");
    pl_identifier queue = pl_last_name(at->unit, pl_nth_argument(at->unit, parenthesis, 0));
    return queue.token && (pl_token_has(queue.token, "queue") || pl_token_is(queue.token, "q")) &&
           pl_argument_number(at->unit, pl_partner_at(at, parenthesis) - 1) >= 3;
}

static void pass_to_library(const pl_cursor *at, pl_identifier callee,
                            const pl_token *parenthesis) {
    unsigned number = pl_argument_number(at->unit, at->first);
    bool is_input = at->tracer->mode == PL_TRACE_INPUT;
    bool is_event = pl_token_has(callee.token, "clenqueue") && pl_token_is(at->last + 1, ")");
    if (at->has_address && pl_token_has(callee.token, "malloc memalloc"))
        pl_reference_at(at)->flags = PL_REF_ASSIGNS | (at->hold.is_address ? PL_REF_RENAMES : 0);
    else if (pl_writes_argument(callee, number) ||
             (at->has_address && (is_event || pl_token_has(callee.token, "get create"))))
        pl_flag_reference(
            at, PL_REF_WRITES |
                    (at->hold.is_address && at->hold.depth && !is_input ? PL_REF_RENAMES : 0));
    else if (!is_input && ((at->hold.depth && pl_token_has(callee.token, "memcpy memmove")) ||
                           (number && pl_keeps_in_first_argument(callee))))
        pl_store_value(at, pl_last_name(at->unit, pl_nth_argument(at->unit, parenthesis, 0)), 0);
}

bool pl_follow_into_call(pl_cursor *at, const pl_token *parenthesis) {
    const pl_unit *unit = at->unit;
    pl_identifier callee = pl_callee_of(unit, parenthesis);
    pl_call_kind kind = pl_kind_of_call(at->tracer->code, callee);
    bool is_output = unit->python && pl_token_is(at->first - 1, "=") &&
                     pl_token_is(at->first - 2, "out ary dest");
    pl_flag_reference(at, is_output ? PL_REF_WRITES : 0);
    if (callee.token && pl_is_declarator(callee)) {
        pl_store_value(at, callee, 0); /* A C++ constructor's argument. */
        return false;
    }
    switch (kind) {
    case PL_CALL_USERS:
        enter_functions(at, callee);
        at->hold.depth++;
        return pl_meaning_of(at->tracer->code, callee).flags & PL_AS_CLASS;
    case PL_CALL_PURE:
    case PL_CALL_BORROWS:
        if (callee.token)
            pass_to_library(at, callee, parenthesis);
        return is_output;
    case PL_CALL_VIEWS:
        return true;
    case PL_CALL_PACKS:
        at->hold.depth++;
        return true;
    case PL_CALL_STORES:
        if (pl_routines_named(at->tracer->code, callee.key))
            enter_functions(at, callee);
        pl_store_value(at, object_of(callee), 1);
        return false;
    case PL_CALL_BINDS:
        note_set_argument(at, callee);
        return false;
    case PL_CALL_SWAPS:
        pl_flag_reference(at, PL_REF_WRITES | PL_REF_RENAMES);
        at->hold.depth -= at->has_address;
        for (unsigned i = 0; i < 3; i++)
            if (pl_last_name(unit, pl_nth_argument(unit, parenthesis, i)).token)
                pl_store_value(at, pl_last_name(unit, pl_nth_argument(unit, parenthesis, i)), 0);
        return false;
    case PL_CALL_UNKNOWN:
        break;
    }
    const pl_syntax *statement = pl_syntax_of((pl_identifier){unit, parenthesis, 0});
    if (callee.token && pl_writes_argument(callee, pl_argument_number(unit, at->first)))
        pl_flag_reference(at, PL_REF_WRITES);
    if (unit->python && is_launch(at, parenthesis))
        note_binding(at, callee, callee, pl_argument_number(unit, at->first) - 3);
    if (is_launch(at, parenthesis) ||
        (!statement->compound && at->tracer->work.did_work(at->tracer->work.context, statement)))
        return is_output;
    pl_reference_at(at)->callee = callee;
    pl_flag_reference(at, PL_REF_PASSES);
    return true;
}
